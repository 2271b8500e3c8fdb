"""The widget that steps through a game."""

import functools
from collections.abc import Mapping
from typing import Any

import traitlets

from ..errors import SolitaireError
from ..game import Game, rewound
from ..moves import Move
from ..render import art
from ..render.marks import Arrow
from ..repeats import repeating_moves
from ..solver.review import Review
from ..solver.review import review as review_game
from ..support.checks import brief, finite_number, whole_number
from .hindsight import Hindsight
from .table import Button, Description, GameLike, TableWidget, as_game, failure, method_or_callable
from .turns import Turns
from .words import name_move

_MOST_ARROWS = 4
_LEAST_SHOWN = 0.02
_ENDINGS = {"won": "The game is won.", "lost": "No move is left.", None: "The record ends here."}


class ReplayWidget(TableWidget):
    """A game or a record to scrub through.

    `policy` is a function from a game to a dict of each move's probability, or an object with such
    a `probabilities` method, as the built-in policies are. `review` is the game's `Review`, or True
    to make one now; the replay then opens on the losing move, if there is one. Without it, a button
    makes one. The solver has `max_seconds` for each position that it tries. With `avoid_repeats`
    it counts only the moves that the default env allows, which is the default for a record that
    names an "agent", as those of `evaluate` do.

    `analysis` is what `solitaire_agents.analyse` returns for the game. It adds the curve of winning
    chances, and the replay then opens on the worst mistake.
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
        analysis: Any = None,
    ) -> None:
        if avoid_repeats is None:
            avoid_repeats = isinstance(game, Mapping) and "agent" in game
        elif not isinstance(avoid_repeats, bool):
            raise SolitaireError(f"avoid_repeats must be True or False, not {brief(avoid_repeats)}")
        game = as_game(game)
        judge = method_or_callable("policy", policy, "probabilities")
        max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        turns = None if analysis is None else Turns(game, analysis)
        super().__init__()
        self._game, self._moves = game, game.history
        self._policy, self._max_seconds, self._avoid_repeats = judge, max_seconds, avoid_repeats
        self._hindsight: Hindsight | None = None
        self._turns = turns
        self._better_played = 0  # how many moves of a better line the table shows
        if turns and turns.mistakes:
            self.step = turns.mistakes[0].start
        if review:
            self._show_review(review)
        if step is not None:
            self.step = step
        self.observe(self._on_step, "step")
        self._refresh()

    @property
    def game(self) -> Game:
        """A copy of the game as it stood at `step`."""
        return rewound(self._game, self.step)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        return whole_number("step", proposal["value"], 0, len(self._moves))

    def _on_step(self, _change: object) -> None:
        self._better_played = 0
        self._refresh()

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
        played, self._better_played = self._better_played, 0
        turns = self._turns
        if event["action"] == "review":
            self._show_review(True)
        elif event["action"] == "mistake" and turns and turns.mistakes:
            self.step = turns.mistake_after(self.step).start
        elif event["action"] == "better" and turns and (mistake := turns.mistake_at(self.step)):
            self.step = mistake.start
            self._better_played = (played + 1) % len(mistake.better)

    def _describe(self) -> Description:
        step, turns, known, played = self.step, self._turns, self._hindsight, self._better_played
        mistake = turns.mistake_at(step) if turns else None
        arrows = {}
        if mistake and step == mistake.start:
            arrows[mistake.better[played]] = Arrow(mistake.better[played], art.LIME, "better")
        if mistake and played:
            game = mistake.positions[played]
            note = f"This is the better line, after {played} of its {len(mistake.better)} moves."
        else:
            game = self.game
            arrows |= known.arrows(step) if known else {}
            note = self._annotate(game, arrows)

        replay: dict[str, Any] = {"step": step, "last": len(self._moves), "review": None}
        buttons = []
        if turns and turns.mistakes:
            length = len(mistake.better) if mistake else 0
            label = "Back to the game" if 0 < played == length - 1 else "Play a better move"
            buttons += [Button("mistake", "Next mistake"), Button("better", label, length > 1)]
        if known is None:
            buttons.append(Button("review", "Find the losing move", busy="Solving…"))
        else:
            losing = known.turning_point if known.exact else None
            replay["review"] = {"winnable": known.winnable, "lost": known.lost, "mistake": losing}
            label = "Go to the losing move" if known.exact else "Go to the uncertain moves"
            buttons.append(Button("review", label, known.turning_point is not None))
        more = {"replay": replay, "note": note}
        if turns:
            more["message"] = f"{turns.story(step)} {self._message}".strip()
        curve = functools.partial(turns.curve, step) if turns and turns.chances else None
        return Description(game, list(arrows.values()), buttons, more, curve=curve)

    def _annotate(self, game: Game, arrows: dict[Move, Arrow]) -> str:
        """Add the move played and the policy's to the arrows, and say what they are."""
        played = self._moves[self.step] if self.step < len(self._moves) else None
        notes = [self._hindsight.verdict(self.step)] if self._hindsight and not game.outcome else []
        if played:
            notes.append(f"Next: {name_move(game, played)}.")
        elif not game.outcome and repeating_moves(game) == set(game.legal_moves):
            return " ".join([*notes, "Every move left repeats a position."])
        else:
            notes.append(_ENDINGS[game.outcome])
        try:
            chances = self._chances(game)
        except Exception as error:
            chances = {}
            notes.append(f"The policy failed: {failure(error)}")
        likely = {m: p for m, p in list(chances.items())[:_MOST_ARROWS] if p >= _LEAST_SHOWN}
        if likely:
            picks = (f"{name_move(game, move)} ({chance:.0%})" for move, chance in likely.items())
            notes.append(f"How often the policy picks: {', '.join(picks)}.")

        # A verdict keeps its own arrow, since a percentage there would read as a chance of winning.
        for move in [played, *likely] if played and (chances or arrows) else likely:
            words = ["played"] if move == played else []
            words += [f"policy {chances[move]:.0%}"] if move in chances else []
            colour, width = art.PAPER if move == played else art.SKY, 3 + 5 * chances.get(move, 0.4)
            arrows.setdefault(move, Arrow(move, colour, ", ".join(words), width))
        return " ".join(notes)

    def _chances(self, game: Game) -> dict[Move, float]:
        """The policy's moves among those that the player had, likeliest first."""
        if self._policy is None or game.outcome:
            return {}
        given = {Move.parse(str(m)): float(p) for m, p in self._policy(game.copy()).items()}
        allowed = set(game.legal_moves) - (repeating_moves(game) if self._avoid_repeats else set())
        ranked = sorted(given.items(), key=lambda item: -item[1])
        return {move: chance for move, chance in ranked if move in allowed and 0 <= chance <= 1.001}
