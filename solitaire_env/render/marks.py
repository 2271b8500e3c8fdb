"""What is drawn over the table to talk about moves: rings and arrows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..moves import Move
from . import art
from .places import Places
from .scene import tag
from .shapes import Box, Label, Point, Shape, Stamp, circle, curve, line

_TAG_SIZE = 13
_BENDS = (1, -1, 2, -2, 3, -3)
_CLEAR = 30


class Arrow(NamedTuple):
    """A legal move, pointed out."""

    move: Move
    colour: str
    text: str = ""
    width: float = 5


def draw_selection(places: Places, held: Box, moves: Sequence[Move]) -> list[Stamp]:
    """The cards in hand, and everywhere that they may go."""
    targets = [places.destination(move) for move in moves]
    return [
        *(art.plate(box, art.LIME, art.CORNER, opacity=0.25) for box in targets),
        *(art.ring(box, art.LIME, 4) for box in targets),
        art.ring(held, art.SKY, 4),
    ]


def draw_arrows(places: Places, arrows: Sequence[Arrow]) -> list[Stamp | Label]:
    """The first arrow is on top. Each one, and its text, keeps clear of the others if it can."""
    paths: list[list[Point]] = []
    for arrow in arrows:
        others = [point for path in paths for point in path]
        paths.append(max(_flights(places, arrow.move), key=lambda p: _clearance(p[2:-2], others)))

    strokes: list[Stamp] = []
    tags: list[Stamp | Label] = []
    taken: list[Box] = []
    for arrow, path in zip(arrows, paths, strict=True):
        strokes.insert(0, _stroke(path, arrow))
        if arrow.text:
            width = 14 + 0.56 * _TAG_SIZE * len(arrow.text)
            boxes = [_tag_box(places, path[step], width) for step in (6, 7, 5, 8, 4, 9, 3)]
            lines = [_around(p) for other in paths if other is not path for p in other]
            box = min(boxes, key=lambda b: [sum(map(b.overlaps, each)) for each in (taken, lines)])
            taken.append(box)
            tags[:0] = tag(box, arrow.text, arrow.colour, art.BLACK, _TAG_SIZE)
    return [*strokes, *tags]


def _flights(places: Places, move: Move) -> list[list[Point]]:
    """Bows from where the cards are to where they go. The first bends gently inwards."""
    start, end = places.origin(move).centre, places.destination(move).centre
    (x0, y0), (x1, y1) = start, end
    length = math.dist(start, end)
    bend = max(0.14 * length, 70 - 0.2 * length) / length
    felt = Box(0, 0, places.layout.width, places.layout.height - places.layout.footer)

    def control(side: float) -> Point:
        return (x0 + x1) / 2 + side * bend * (y0 - y1), (y0 + y1) / 2 + side * bend * (x1 - x0)

    inwards = min((1, -1), key=lambda side: math.dist(control(side), felt.centre))
    first, *others = ([start, *curve(start, control(inwards * b), end)] for b in _BENDS)
    return [first, *(bow for bow in others if felt.grown(-14).overlaps(_around(bow[6])))]


def _around(point: Point) -> Box:
    return Box(*point, 0, 0).grown(6)


def _clearance(points: list[Point], others: list[Point]) -> float:
    """How far the points keep from the others, with nothing gained by more than enough."""
    return sum(min([_CLEAR, *(math.dist(point, other) for other in others)]) for point in points)


def _stroke(path: list[Point], arrow: Arrow) -> Stamp:
    size = 9 + 1.6 * arrow.width
    x, y = tip = path[-1]
    shaft = [point for point in path if math.dist(point, tip) > size] or path[:1]
    angle = math.atan2(y - shaft[-1][1], x - shaft[-1][0])

    def behind(distance: float, turn: float = 0) -> Point:
        return x - distance * math.cos(angle + turn), y - distance * math.sin(angle + turn)

    body = line(*shaft, behind(0.7 * size))
    ends = line(tip, behind(size, 0.5), behind(size, -0.5)) + "Z" + circle(*path[0], arrow.width)
    return Stamp(
        (
            Shape(body, stroke=art.BLACK, width=arrow.width + 2.5),
            Shape(ends, arrow.colour, art.BLACK, 1.5),
            Shape(body, stroke=arrow.colour, width=arrow.width),
        )
    )


def _tag_box(places: Places, centre: Point, width: float) -> Box:
    x = min(max(centre[0] - width / 2, 2), places.layout.width - width - 2)
    return Box(round(x), round(centre[1] - 10), round(width), 20)
