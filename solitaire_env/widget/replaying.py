"""The widget that steps through a game."""

from collections.abc import Mapping
from typing import Any

import traitlets

from ..errors import SolitaireError
from ..game import Game, rewound
from ..moves import Move
from ..render import art
from ..render.marks import Arrow
from ..solver.review import Review
from ..solver.review import review as review_game
from ..support.checks import brief, finite_number, whole_number
from .hindsight import Hindsight
from .table import Button, Description, GameLike, TableWidget, as_game, failure, method_or_callable
from .words import name_move

_MOST_ARROWS = 4
_LEAST_SHOWN = 0.02


class ReplayWidget(TableWidget):
    """A game or a record to scrub through.

    `policy` is a function from a game to a dict of each move's probability, or an object with such
    a `probabilities` method, as the built-in policies are. `review` is the game's `Review`, or True
    to make one now; the replay then opens on the losing move, if there is one. Without it, a button
    makes one. The solver has `max_seconds` for each position that it tries. With `avoid_repeats`
    it counts only the moves that the default env allows, which is the default for a record that
    names an "agent", as those of `evaluate` do.
    """

    step = traitlets.CInt(0, help="How many moves have been played; settable.").tag(sync=True)

    def __init__(
        self,
        game: GameLike,
        *,
        policy: Any = None,
        review: Review | bool = False,
        step: int | None = None,
        max_seconds: float = 2,
        avoid_repeats: bool | None = None,
    ) -> None:
        if avoid_repeats is None:
            avoid_repeats = isinstance(game, Mapping) and "agent" in game
        elif not isinstance(avoid_repeats, bool):
            raise SolitaireError(f"avoid_repeats must be True or False, not {brief(avoid_repeats)}")
        game = as_game(game)
        judge = method_or_callable("policy", policy, "probabilities")
        max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        super().__init__()
        self._game, self._moves = game, game.history
        self._policy, self._max_seconds, self._avoid_repeats = judge, max_seconds, avoid_repeats
        self._hindsight: Hindsight | None = None
        if review:
            self._show_review(review)
        if step is not None:
            self.step = step
        self.observe(lambda _: self._refresh(), "step")
        self._refresh()

    @property
    def game(self) -> Game:
        """A copy of the game as it stood at `step`."""
        return rewound(self._game, self.step)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        return whole_number("step", proposal["value"], 0, len(self._moves))

    def _show_review(self, given: Review | bool) -> None:
        """Go to the losing move, after making a review if `given` is True and there is none."""
        if self._hindsight is None:
            if given is True:
                given = review_game(
                    self._game, self._max_seconds, avoid_repeats=self._avoid_repeats
                )
            if not isinstance(given, Review):
                raise SolitaireError(f"review must be True, False or a Review, not {brief(given)}")
            if not given.is_of(self._game):
                raise SolitaireError("the review is of another game")
            self._hindsight = Hindsight(self._game, given)
        self._message = str(self._hindsight)
        if self._hindsight.turning_point is not None:
            self.step = self._hindsight.turning_point

    def _act(self, event: dict[str, Any]) -> None:
        self._show_review(True)

    def _describe(self) -> Description:
        game, step, last, known = self.game, self.step, len(self._moves), self._hindsight
        played = self._moves[step] if step < last else None
        notes = [known.verdict(step)] if known and not game.outcome else []
        notes.append(f"Next: {name_move(game, played)}." if played else "The record ends here.")
        try:
            chances = self._chances(game)
        except Exception as error:
            chances = {}
            notes.append(f"The policy failed: {failure(error)}")
        likely = {m: p for m, p in list(chances.items())[:_MOST_ARROWS] if p >= _LEAST_SHOWN}
        if likely:
            picks = (f"{name_move(game, move)} ({chance:.0%})" for move, chance in likely.items())
            notes.append(f"How often the policy picks: {', '.join(picks)}.")

        # A verdict carries no percentage, which would read as a chance of winning.
        arrows = known.arrows(step) if known else {}
        for move in [played, *likely] if played and chances else likely:
            words = ["played"] if move == played else []
            words += [f"policy {chances[move]:.0%}"] if move in chances else []
            colour, width = art.PAPER if move == played else art.SKY, 3 + 5 * chances.get(move, 0.4)
            arrows.setdefault(move, Arrow(move, colour, ", ".join(words), width))

        replay: dict[str, Any] = {"step": step, "last": last, "review": None}
        if known is None:
            button = Button("review", "Find the losing move", busy="Solving…")
        else:
            mistake = known.turning_point if known.exact else None
            replay["review"] = {"winnable": known.winnable, "lost": known.lost, "mistake": mistake}
            label = "Go to the losing move" if known.exact else "Go to the uncertain moves"
            button = Button("review", label, known.turning_point is not None)
        more = {"replay": replay, "note": " ".join(notes)}
        return Description(game, list(arrows.values()), [button], more)

    def _chances(self, game: Game) -> dict[Move, float]:
        """The policy's legal moves, likeliest first."""
        if self._policy is None or game.outcome:
            return {}
        given = {Move.parse(str(m)): float(p) for m, p in self._policy(game.copy()).items()}
        legal = set(game.legal_moves)
        ranked = sorted(given.items(), key=lambda item: -item[1])
        return {move: chance for move, chance in ranked if move in legal and 0 <= chance <= 1.001}
