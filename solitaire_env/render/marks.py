"""What is drawn over the table to talk about moves: rings and arrows."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..moves import Move
from . import art
from .layout import Places
from .scene import tag
from .shapes import Box, Label, Point, Shape, Stamp, circle, curve, line

_CLEAR = 30


class Arrow(NamedTuple):
    """A legal move, pointed out."""

    move: Move
    colour: str
    text: str = ""
    width: float = 5


#: A part of the table to ring, and a word or two to put inside its foot.
Remark: TypeAlias = tuple[Box, str]


def draw_selection(places: Places, held: Box, moves: Sequence[Move]) -> list[Stamp]:
    """The cards in hand, and everywhere that they may go."""
    targets = [places.destination(move) for move in moves]
    return [
        *(art.plate(box, art.LIME, art.CORNER, opacity=0.25) for box in targets),
        *(art.ring(box, art.LIME, 4) for box in targets),
        art.ring(held, art.SKY, 4),
    ]


def draw_arrows(
    places: Places, arrows: Sequence[Arrow], remarks: Sequence[Remark] = ()
) -> list[Stamp | Label]:
    """The first arrow is on top. Those that share an end bow apart. No text hides a rank."""
    ends = [(places.origin(arrow.move), places.destination(arrow.move)) for arrow in arrows]
    rivals = [sum(not {*pair}.isdisjoint(o) for o in ends[:n]) for n, pair in enumerate(ends)]
    paths = [_flight(places, arrow.move, n) for arrow, n in zip(arrows, rivals, strict=True)]

    strokes: list[Stamp] = []
    tags: list[Stamp | Label] = []
    taken = places.inscriptions() + [_around(end) for path in paths for end in (path[0], path[-1])]
    for ringed, text in remarks:
        taken.append(_remark_box(places, ringed, text))
        tags += tag(taken[-1], text, art.LIME, art.BLACK, places.layout.text)
    for arrow, path in zip(arrows, paths, strict=True):
        strokes.insert(0, _stroke(path, arrow))
        if arrow.text:
            middle = path[3:-3]
            crossed = [_around(point) for other in paths if other is not path for point in other]
            box = _tag_box(places, middle, arrow.text, taken, crossed)
            taken.append(box)
            nearest = min(middle, key=lambda point: math.dist(point, box.centre))
            strokes.append(Stamp((Shape(line(nearest, box.centre), stroke=arrow.colour, width=2),)))
            tags[:0] = tag(box, arrow.text, arrow.colour, art.BLACK, places.layout.text)
    return [*(art.ring(ringed, art.LIME, 4) for ringed, _ in remarks), *strokes, *tags]


def _flight(places: Places, move: Move, rivals: int) -> list[Point]:
    """A bow that bends gently inwards. After each rival it changes side, or bends further."""
    start, end = places.origin(move).centre, places.destination(move).centre
    (x0, y0), (x1, y1) = start, end
    length = math.dist(start, end)
    gentle = 0.02 if move.kind == "draw" else 0.14  # a draw keeps off the piles' numbers
    bend = max(gentle * length, 70 - 0.2 * length) / length
    felt = Box(0, 0, places.layout.width, places.layout.height - places.layout.footer)

    def control(side: float) -> Point:
        return (x0 + x1) / 2 + side * bend * (y0 - y1), (y0 + y1) / 2 + side * bend * (x1 - x0)

    inwards = min((1, -1), key=lambda side: math.dist(control(side), felt.centre))
    x, y = control(inwards * (-1) ** rivals * (1 + rivals // 2))
    return [start, *curve(start, (np.clip(x, 0, felt.width), np.clip(y, 0, felt.height)), end)]


def _around(point: Point) -> Box:
    return Box(*point, 0, 0).grown(6)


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


def _tag_size(places: Places, text: str) -> tuple[int, int]:
    return round(16 + 0.54 * places.layout.text * len(text)), places.layout.text + 6


def _remark_box(places: Places, box: Box, text: str) -> Box:
    width, height = _tag_size(places, text)
    x = min(box.centre[0] - width / 2, places.layout.width - width - 2)
    return Box(max(x, 2), box.y + box.height - height - 2, width, height)


def _tag_box(
    places: Places, path: list[Point], text: str, taken: list[Box], arrows: list[Box]
) -> Box:
    """The free place nearest to the path. One that lies across other `arrows` counts as further."""
    layout, (width, height) = places.layout, _tag_size(places, text)
    xs = np.arange(2, layout.width - width - 2, 8)
    ys = np.arange(2, layout.height - layout.footer - height, 4)

    def overlaps(boxes: list[Box]) -> NDArray[np.float32]:
        """How many of the boxes a tag at each x and y would touch."""
        left, top, across, down = np.reshape(boxes, (-1, 4, 1)).transpose(1, 0, 2)
        columns = (xs <= left + across) & (xs + width >= left)
        rows = (ys <= top + down) & (ys + height >= top)
        return columns.T.astype(np.float32) @ rows

    distances = [np.hypot(xs[:, None] + width / 2 - x, ys + height / 2 - y) for x, y in path]
    cost = np.min(distances, axis=0) + _CLEAR * overlaps(arrows) + layout.width * overlaps(taken)
    column, row = np.unravel_index(cost.argmin(), cost.shape)
    return Box(int(xs[column]), int(ys[row]), width, height)
