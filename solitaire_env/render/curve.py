"""The curve of winning chances that goes under a replay."""

from collections.abc import Mapping, Sequence

from . import art
from .shapes import Box, Label, Point, Scene, Shape, Stamp, circle, line

_HEIGHT = 116


class Curve:
    """`chances` gives the chance of winning at some steps, of a game that has `last` moves."""

    def __init__(self, width: int, chances: Mapping[int, float], last: int) -> None:
        self._width, self._chances, self._last = width, chances, last
        #: The plot, from the start to the last move and from certain to hopeless.
        self.plot = Box(60, 32, width - 76, _HEIGHT - 42)

    def point(self, step: int) -> Point:
        return self._x(step), self.plot.y + self.plot.height * (1 - self._chances[step])

    def draw(self, mistakes: Sequence[int], step: int, caption: str) -> Scene:
        """With a red dot at each step in `mistakes`, and a gold line at `step`."""
        plot, points = self.plot, [self.point(step) for step in self._chances]
        right, bottom = plot.x + plot.width, plot.y + plot.height
        area = line((points[0][0], bottom), *points, (points[-1][0], bottom)) + "Z"
        shapes = (
            Shape(area, art.CHALK, opacity=0.6),
            Shape(line((plot.x, plot.centre[1]), (right, plot.centre[1])), stroke=art.CHALK),
            Shape(line(points[0], *points), stroke=art.PAPER, width=2),
            Shape(line((self._x(step), plot.y), (self._x(step), bottom)), stroke=art.GOLD, width=3),
            *(Shape(circle(*self.point(m), 6), art.ALARM, art.RAIL, 1.5) for m in mistakes),
        )
        items: list[Stamp | Label] = [
            art.plate(Box(0, 0, self._width, _HEIGHT), art.RAIL),
            art.plate(plot, art.LANE),
            Stamp(shapes),
            Label(caption, 16, 13, 15, art.PALE, "start"),
        ]
        for text, y in (("100%", plot.y + 4), ("50%", plot.centre[1]), ("0%", bottom - 4)):
            items.append(Label(text, plot.x - 8, y, 14, art.PALE, "end"))
        return Scene(self._width, _HEIGHT, art.RAIL, caption, items)

    def _x(self, step: int) -> float:
        return self.plot.x + self.plot.width * step / self._last
