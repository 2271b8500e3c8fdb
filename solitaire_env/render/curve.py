"""A curve that goes under a replay: of winning chances, or of a network's value."""

import math
from typing import TypeAlias

import numpy as np

from . import art
from .layout import Layout
from .shapes import Box, Label, Point, Scene, Shape, Stamp, circle, line

ByStep: TypeAlias = dict[int, float]


class Curve:
    """A line through the `heights`. `losses` has the cost of each mistake, largest first.

    The `knots` are evenly spaced, from step 0 to the last. An analysis makes its draws the knots,
    since mistakes often come in turns of one move, which would crowd together.
    """

    def __init__(self, table: Layout, heights: ByStep, losses: ByStep, knots: list[int]) -> None:
        self._heights, self._losses, self._text = heights, losses, table.text
        self._width, self._height = table.width, 5 * table.text + 24
        highest = max(height + losses.get(step, 0) for step, height in heights.items())
        self._low = min(0, *heights.values())
        self._top = max(highest, self._low + 0.01)
        left, top = 4 * table.text + 8, 1.8 * table.text
        self.plot = Box(left, top, table.width - left - 16, self._height - top - 12)
        xs = np.linspace(left, left + self.plot.width, len(knots))
        #: Where each step lies, from the start to the last move.
        self.xs: list[float] = np.interp(range(knots[-1] + 1), knots, xs).round(2).tolist()

    def dot(self, step: int) -> Box:
        """Round a mistake's dot, whose area is in proportion to the loss."""
        return Box(*self._point(step), 0, 0).grown(self._text * math.sqrt(self._losses[step]))

    def draw(self, step: int, caption: str, shown: int | None = None, scale: str = ".0%") -> Scene:
        """With a gold line at `step`. The mistake `shown` has a green dot at its better chance."""
        plot, size, points = self.plot, self._text, [*map(self._point, self._heights)]
        bottom = plot.y + plot.height
        area = line((points[0][0], bottom), *points, (points[-1][0], bottom)) + "Z"
        shapes = [
            Shape(area, art.CHALK, opacity=0.6),
            Shape(line(points[0], *points), stroke=art.PAPER, width=2),
            Shape(line((self.xs[step], plot.y), (self.xs[step], bottom)), stroke=art.GOLD, width=2),
        ]
        if shown is not None:
            better = self._point(shown, self._losses[shown])
            shapes.append(Shape(line(self._point(shown), better), stroke=art.LIME, width=3))
            shapes.append(Shape(circle(*better, size / 4), art.LIME, art.RAIL, 1.5))
        for mistake in self._losses:
            box, edge = self.dot(mistake), art.PAPER if mistake == shown else art.RAIL
            shapes.append(Shape(circle(*box.centre, box.width / 2), art.ALARM, edge, 1.5))
        items: list[Stamp | Label] = [
            art.plate(Box(0, 0, self._width, self._height), art.RAIL),
            art.plate(plot, art.LANE),
            Stamp(tuple(shapes)),
            Label(caption, 16, 0.7 * size, size, art.PALE, "start"),
            Label(f"{self._top:{scale}}", plot.x - 10, plot.y + size / 3, size, art.PALE, "end"),
            Label(f"{self._low:{scale}}", plot.x - 10, bottom - size / 3, size, art.PALE, "end"),
        ]
        return Scene(self._width, self._height, art.RAIL, caption, items)

    def _point(self, step: int, gain: float = 0) -> Point:
        share = (self._heights[step] + gain - self._low) / (self._top - self._low)
        return self.xs[step], self.plot.y + self.plot.height * (1 - share)
