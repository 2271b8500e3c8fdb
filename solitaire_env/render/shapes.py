"""What a picture is made of. The SVG and Pillow back ends draw these values and nothing else."""

import dataclasses
import math
import re
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

Point: TypeAlias = tuple[float, float]

_CURVE_STEPS = 12
_ARC = 0.5523  # how far along its tangents a cubic's handles lie when it follows a quarter circle


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def grown(self, margin: float) -> "Box":
        return Box(
            self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin
        )

    def overlaps(self, other: "Box") -> bool:
        both = self.joined(other)
        return both.width < self.width + other.width and both.height < self.height + other.height

    def joined(self, other: "Box") -> "Box":
        x, y = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        bottom = max(self.y + self.height, other.y + other.height)
        return Box(x, y, right - x, bottom - y)


class Shape(NamedTuple):
    """An SVG path of absolute M, L, C and Z commands. Strokes have round ends and corners."""

    path: str
    fill: str | None = None
    stroke: str | None = None
    width: float = 1
    opacity: float = 1


class Stamp(NamedTuple):
    """A piece of art, scaled and then moved."""

    art: "Art"
    x: float = 0
    y: float = 0
    scale: float = 1


#: A drawing that may be used many times, back to front. Back ends cache it by value.
Art: TypeAlias = tuple[Shape | Stamp, ...]


class Label(NamedTuple):
    """A line of text whose middle is at height `y`."""

    text: str
    x: float
    y: float
    size: int
    colour: str
    anchor: Literal["start", "middle", "end"] = "middle"

    @property
    def baseline(self) -> int:
        return round(self.y + 0.35 * self.size)


@dataclasses.dataclass
class Scene:
    width: int
    height: int
    background: str
    description: str
    items: list[Stamp | Label] = dataclasses.field(default_factory=list)

    def above(self, other: "Scene") -> "Scene":
        """One picture of both, on this one's background."""
        lowered = [item._replace(y=item.y + self.height) for item in other.items]
        height = self.height + other.height
        return dataclasses.replace(self, height=height, items=self.items + lowered)


def line(*points: Point) -> str:
    return "M" + "L".join(f"{x:.4g} {y:.4g}" for x, y in points)


def rounded(box: Box, radius: float) -> str:
    left, top, right, bottom = box.x, box.y, box.x + box.width, box.y + box.height
    r, h = radius, radius * (1 - _ARC)
    corners = [
        [(right - r, top), (right - h, top), (right, top + h), (right, top + r)],
        [(right, bottom - r), (right, bottom - h), (right - h, bottom), (right - r, bottom)],
        [(left + r, bottom), (left + h, bottom), (left, bottom - h), (left, bottom - r)],
        [(left, top + r), (left, top + h), (left + h, top), (left + r, top)],
    ]
    sides = ("{:.5g} {:.5g}C{:.5g} {:.5g} {:.5g} {:.5g} {:.5g} {:.5g}",) * 4
    return "M" + "L".join(sides).format(*(n for c in corners for point in c for n in point)) + "Z"


def circle(x: float, y: float, radius: float) -> str:
    return rounded(Box(x, y, 0, 0).grown(radius), radius)


def flatten(path: str) -> list[list[Point]]:
    """Each subpath as a polyline. A closed one ends where it began."""
    lines: list[list[Point]] = []
    for command, arguments in re.findall(r"([MLCZ])([^MLCZ]*)", path):
        numbers = [float(number) for number in arguments.split()]
        points = list(zip(numbers[::2], numbers[1::2], strict=True))
        if command == "M":
            lines.append(points)
        elif command == "L":
            lines[-1] += points
        elif command == "C":
            lines[-1] += curve(lines[-1][-1], *points)
        else:
            lines[-1].append(lines[-1][0])
    return lines


def curve(*controls: Point) -> list[Point]:
    """Points along a Bézier curve, its start left out."""
    degree, t = len(controls) - 1, np.linspace(0, 1, _CURVE_STEPS + 1)[1:]
    weights = [math.comb(degree, i) * t**i * (1 - t) ** (degree - i) for i in range(degree + 1)]
    return [(x, y) for x, y in (np.transpose(weights) @ np.array(controls)).tolist()]
