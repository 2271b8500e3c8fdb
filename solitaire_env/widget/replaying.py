"""The widget that steps through a game."""

from typing import TYPE_CHECKING, Any

import traitlets

from ..errors import SolitaireError
from ..game import Game, rewound
from ..moves import Move
from ..render import art
from ..render.marks import Arrow, draw_arrows
from ..render.places import Places
from ..render.scene import compose
from ..render.shapes import Scene
from ..support.checks import brief, finite_number, whole_number
from .table import Button, GameLike, TableWidget, as_game, method_or_callable, sentence

if TYPE_CHECKING:
    from ..solver.review import Review

_MOST_ARROWS = 4
_LEAST_SHOWN = 0.02


class ReplayWidget(TableWidget):
    """A game or a record to scrub through.

    `policy` is a function from a game to a dict of each move's probability, or an object with such
    a `probabilities` method, as the built-in policies are. `review` is the game's `Review`, or True
    to make one now; the replay then opens on the losing move, if there is one. Without it, a button
    makes one. The solver has `max_seconds` for each position that it tries.
    """

    step = traitlets.CInt(0, help="How many moves have been played; settable.").tag(sync=True)

    def __init__(
        self,
        game: GameLike,
        *,
        policy: Any = None,
        review: "Review | bool" = False,
        step: int | None = None,
        max_seconds: float = 2,
    ) -> None:
        game = as_game(game)
        judge = method_or_callable("policy", policy, "probabilities")
        max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        super().__init__()
        self._game, self._moves = game, game.history
        self._policy, self._max_seconds = judge, max_seconds
        self._review: Review | None = None
        self._mistake: int | None = None  # the step before the losing move
        if review:
            self._take_review(review)
        self.step = (self._mistake or 0) if step is None else step
        self.observe(lambda _: self._refresh(), "step")
        self._refresh()

    @property
    def game(self) -> Game:
        """A copy of the game as it stood at `step`."""
        return rewound(self._game, self.step)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        return whole_number("step", proposal["value"], 0, len(self._moves))

    def _take_review(self, given: "Review | bool") -> None:
        from ..solver.review import Review, review

        found = review(self._game, max_seconds=self._max_seconds) if given is True else given
        if not isinstance(found, Review):
            raise SolitaireError(f"review must be True, False or a Review, not {brief(given)}")
        if found.move_number:
            if self._moves[found.move_number - 1 : found.move_number] != [found.move]:
                raise SolitaireError("the review is of another game")
            self._mistake = found.move_number - 1
        self._review, self._message = found, sentence(str(found))

    def _act(self, event: dict[str, Any]) -> None:
        if self._review is None:
            self._take_review(True)
        if self._mistake is not None:
            self.step = self._mistake

    def _describe(self) -> tuple[Scene, list[Button], dict[str, Any]]:
        game = self.game
        position = game.position()
        played = self._moves[self.step] if self.step < len(self._moves) else None
        note = f"Next: {played}." if played else "The record ends here."
        try:
            chances = self._chances(game)
        except Exception as error:
            chances, note = {}, f"{note} The policy failed: {type(error).__name__}: {error}"

        scene = compose(game.rules, position, game._last_move())
        scene.items += draw_arrows(Places(game.rules, position), self._arrows(played, chances))
        if self._review is None:
            buttons = [Button("review", "Find the losing move", busy="Solving…")]
        else:
            buttons = [Button("review", "Go to the losing move", self._mistake is not None)]
        likeliest = (f"{move} {chance:.0%}" for move, chance in chances.items())
        if chances:
            note += " Policy: " + ", ".join(list(likeliest)[:_MOST_ARROWS]) + "."
        replay = {"step": self.step, "last": len(self._moves), "mistake": self._mistake}
        return scene, buttons, {"replay": replay, "note": note}

    def _chances(self, game: Game) -> dict[Move, float]:
        """The policy's legal moves, likeliest first."""
        if self._policy is None or game.outcome:
            return {}
        given = {Move.parse(str(m)): float(p) for m, p in self._policy(game.copy()).items()}
        legal = set(game.legal_moves)
        ranked = sorted(given.items(), key=lambda item: -item[1])
        return {move: chance for move, chance in ranked if move in legal and 0 <= chance <= 1.001}

    def _arrows(self, played: Move | None, chances: dict[Move, float]) -> list[Arrow]:
        styles: dict[Move, tuple[str, str]] = {}
        if played and self._review and self.step == self._mistake:
            styles[played] = art.ALARM, "loses" if self._review.exact else "may lose"
            if self._review.better:
                styles[self._review.better] = art.LIME, "wins"
        elif played and chances:
            styles[played] = art.PAPER, "played"
        for move, chance in list(chances.items())[:_MOST_ARROWS]:
            if chance >= _LEAST_SHOWN:
                styles.setdefault(move, (art.SKY, ""))
        return [
            Arrow(move, colour, f"{word} {chances[move]:.0%}".strip(), 3 + 5 * chances[move])
            if move in chances
            else Arrow(move, colour, word)
            for move, (colour, word) in styles.items()
        ]
