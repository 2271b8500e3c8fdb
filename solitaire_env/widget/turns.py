"""What an analysis says of each position of its game."""

from typing import Any

from ..errors import SolitaireError
from ..game import Game
from ..render.curve import Curve
from ..render.layout import Layout
from ..render.shapes import Scene
from ..support.checks import brief, counted
from .mistakes import Mistake


class Turns:
    """Reads what `solitaire_agents.analyse` returns."""

    def __init__(self, game: Game, analysis: Any) -> None:
        if not all(hasattr(analysis, name) for name in ("rows", "mistakes", "is_of")):
            raise SolitaireError(
                f"analysis must be what solitaire_agents.analyse returns, not {brief(analysis)}"
            )
        if not analysis.is_of(game):
            raise SolitaireError("the analysis is of another game: give analyse the one to replay")
        #: By the position in which the player drew. A game with no draw has none.
        self.chances = {row["move_number"] - 1: float(row["win_chance"]) for row in analysis.rows}
        draws = [row["move_number"] for row in analysis.rows]
        starts = dict(zip(draws, [0, *draws], strict=False))
        #: Worst first.
        self.mistakes = [Mistake(game, starts[m["move_number"]], m) for m in analysis.mistakes]

    def mistake_at(self, step: int) -> Mistake | None:
        return next((each for each in self.mistakes if each.start <= step <= each.end), None)

    def mistake_for(self, button: str, step: int) -> Mistake:
        """Where a button leads. After the last mistake comes the first."""
        return {
            "worst": self.mistakes[0],
            "next": min(self.mistakes, key=lambda each: (each.start <= step, each.start)),
            "previous": max(self.mistakes, key=lambda each: (each.end < step, each.start)),
        }[button]

    def story(self, mistake: Mistake | None) -> str:
        count = len(self.mistakes)
        if mistake:
            place = f"Mistake {self.mistakes.index(mistake) + 1} of {count} by size"
            if mistake is self.mistakes[0]:
                place = f"The worst of {count} mistakes" if count > 1 else "The only mistake"
            return f"{place}. {mistake}"
        if not self.chances:
            return "The game has no draw, so the analysis has no curve."
        if not count:
            return "The analysis found no clear mistake."
        return f"The analysis found {counted(count, 'mistake')}. A larger red dot is a larger loss."

    def curve(self, step: int, table: Layout, knots: list[int]) -> tuple[Scene, dict[str, Any]]:
        """The picture, and where on it the steps and the mistakes are. Later dots lie on top."""
        shown = self.mistake_at(step)
        coming = next((chance for end, chance in self.chances.items() if end >= step), None)
        if shown:
            caption = f"Chance of winning: {shown.chances}"
        elif coming is None:
            caption = "The chance of winning is estimated only up to the last draw"
        else:
            caption = f"Estimated chance of winning: {coming:.0%} at the next draw"
        curve = Curve(table, self.chances, {m.end: m.loss for m in self.mistakes}, knots)
        dots = [{"step": m.start, "label": m.cost, "box": curve.dot(m.end)} for m in self.mistakes]
        picture = curve.draw(step, caption, shown.end if shown else None)
        return picture, {"xs": curve.xs, "mistakes": dots}
