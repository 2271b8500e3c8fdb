"""What an analysis says of each position of its game."""

from collections.abc import Mapping
from typing import Any

from ..errors import IllegalMoveError, SolitaireError
from ..game import Game, rewound
from ..moves import Move
from ..render.curve import Curve
from ..render.shapes import Box, Scene
from ..support.checks import brief
from .words import counted, name_move

_MOVES_NAMED = 4  # a better line can run to fifty, which would push the table out of view


class Mistake:
    """A turn that had a better line. Positions are counted in moves played, as `step` is."""

    def __init__(self, game: Game, turn_start: int, row: Mapping[str, Any]) -> None:
        #: The position where the game and the better line part, and the one where the player drew.
        self.start, self.end = turn_start, row["move_number"] - 1
        #: The better line from `start`, which ends in a draw, and the position before each move.
        self.better = [Move.parse(token) for token in row["better"]]
        history = game.history
        while self.start < self.end and history[self.start] == self.better[0]:
            self.start, self.better = self.start + 1, self.better[1:]
        self.positions = [rewound(game, self.start)]
        for move in self.better[:-1]:
            self.positions.append(self.positions[-1].copy())
            self.positions[-1].play(move)
        first = self.start + 1
        moves = f"Moves {first} to {self.end + 1}" if self.end > self.start else f"Move {first}"
        self.cost = f"{moves} cost about {counted(round(100 * row['loss']), 'point')}"

    def __str__(self) -> str:
        line = zip(self.positions, self.better, strict=True)
        names = [name_move(game, move, short=True) for game, move in line]
        if len(names) > _MOVES_NAMED + 1:
            names[_MOVES_NAMED:] = [f"and {len(names) - _MOVES_NAMED} more moves"]
        return f"{self.cost} of winning chance. Better: {', '.join(names)}."


class Turns:
    """Reads the `rows` and `mistakes` of what `solitaire_agents.analyse` returns."""

    def __init__(self, game: Game, analysis: Any) -> None:
        if not (hasattr(analysis, "rows") and hasattr(analysis, "mistakes")):
            raise SolitaireError(
                f"analysis must be what solitaire_agents.analyse returns, not {brief(analysis)}"
            )
        self._last = len(game.history)
        draws = [number for number, move in enumerate(game.history, 1) if move.kind == "draw"]
        if draws != [row["move_number"] for row in analysis.rows]:
            raise SolitaireError("the analysis is of another game: its draws are other moves")
        #: By the position in which the player drew. A game with no draw has none.
        self.chances = {row["move_number"] - 1: float(row["win_chance"]) for row in analysis.rows}
        starts = dict(zip(draws, [0, *draws], strict=False))
        try:
            #: Worst first.
            self.mistakes = [Mistake(game, starts[m["move_number"]], m) for m in analysis.mistakes]
        except IllegalMoveError:
            raise SolitaireError(
                "the analysis is of another game: its better moves cannot be played"
            ) from None

    def mistake_at(self, step: int) -> Mistake | None:
        return next((each for each in self.mistakes if each.start <= step <= each.end), None)

    def mistake_after(self, step: int) -> Mistake:
        """After the last, the first."""
        return min(self.mistakes, key=lambda each: (each.start <= step, each.start))

    def story(self, step: int) -> str:
        if mistake := self.mistake_at(step):
            return str(mistake)
        if not self.chances:
            return "The game has no draw, so the analysis has no curve."
        if not self.mistakes:
            return "The analysis found no clear mistake."
        return f"The analysis found {counted(len(self.mistakes), 'mistake')}, marked in red."

    def curve(self, step: int, width: int) -> tuple[Scene, dict[str, Any]]:
        """The picture, and where on it the plot and the mistakes are."""
        coming = next((chance for end, chance in self.chances.items() if end >= step), None)
        now = "no draw follows" if coming is None else f"{coming:.0%} at the next draw"
        curve = Curve(width, self.chances, self._last)
        mistakes = sorted(self.mistakes, key=lambda each: each.start)
        scene = curve.draw([m.end for m in mistakes], step, f"Estimated chance of winning: {now}")
        dots = [
            {"step": m.start, "label": m.cost, "box": Box(*curve.point(m.end), 0, 0).grown(12)}
            for m in mistakes
        ]
        return scene, {"plot": curve.plot, "mistakes": dots}
