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
from .advisers import as_adviser, odds
from .hindsight import Hindsight
from .mistakes import Mistake
from .table import Button, Description, GameLike, TableWidget, as_game, failure
from .turns import Turns
from .words import counted, name_move

_MOST_ARROWS = 4
_LEAST_SHOWN = 0.02
_ENDINGS = {"won": "The game is won.", "lost": "No move is left.", None: "The record ends here."}
# The most letters that the text under the table has, so that it can keep one height.
_LETTERS = {"review": 310, "analysis": 70, "policy": 170}


class ReplayWidget(TableWidget):
    """A game or a record to scrub through.

    `policy` is a function from a game to a dict of each move's probability, an object with such a
    `probabilities` method, or any player of `evaluate` that has odds, such as a torch module.

    `review` is the game's `Review`, or True to make one now; the replay then opens on the losing
    move, if there is one. Without it, a button makes one. The solver has `max_seconds` for each
    position that it tries. With `avoid_repeats` it counts only the moves that the default env
    allows, which is the default for a record that names an "agent", as those of `evaluate` do.

    `analysis` is what `solitaire_agents.analyse` returns for the game. It adds the curve of winning
    chances, and the replay then opens on the worst mistake.
    """

    step = traitlets.CInt(0, help="How many moves have been played; settable.").tag(sync=True)
    #: How many moves of the better line at `step` the table shows, or None while it shows the game.
    _line_step = traitlets.Int(None, allow_none=True).tag(sync=True)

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
        judge = as_adviser("policy", policy, "probabilities")
        max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        turns = None if analysis is None else Turns(game, analysis)
        super().__init__()
        self._game, self._moves = game, game.history
        self._policy, self._max_seconds, self._avoid_repeats = judge, max_seconds, avoid_repeats
        self._hindsight: Hindsight | None = None
        self._turns = turns
        self._verdict = ""  # what the review found, in words
        if turns and turns.mistakes:
            self.step = turns.mistakes[0].start
        if review:
            self._show_review(review)
        if step is not None:
            self.step = step
        self._check_policy()
        self.observe(self._on_step, "step")
        self.observe(lambda _: self._refresh(), "_line_step")
        self._refresh()

    @property
    def game(self) -> Game:
        """A copy of the game as it stood at `step`."""
        return rewound(self._game, self.step)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        return whole_number("step", proposal["value"], 0, len(self._moves))

    def _check_policy(self) -> None:
        try:
            self._chances(rewound(self._game, 0) if self.game.outcome else self.game)
        except Exception as error:
            raise SolitaireError(f"the policy gives no odds here. {failure(error)}") from error

    def _on_step(self, _change: object) -> None:
        self._message = ""
        if self._line_step is None:
            self._refresh()
        self._line_step = None  # a change refreshes

    def _show_review(self, given: Review | bool) -> None:
        """Go to the losing move, after making a review if `given` is True and there is none."""
        if self._hindsight is None:
            advice = "Review it again with a larger limit"
            if given is True:
                given = review_game(
                    self._game, self._max_seconds, avoid_repeats=self._avoid_repeats
                )
                advice = (
                    f"It had {counted(self._max_seconds, 'second')} a position: "
                    f"try max_seconds={10 * self._max_seconds:g}"
                )
            if not isinstance(given, Review):
                raise SolitaireError(f"review must be True, False or a Review, not {brief(given)}")
            if not given.is_of(self._game):
                raise SolitaireError("the review is of another game")
            self._hindsight = Hindsight(self._game, given)
            if self._turns and self._turns.mistakes:
                advice += ", or press Worst mistake for an estimate"
            elif not self._turns and self._game.rules.name == "marie-rose":
                advice += ", or analysis=analyse(game) for an estimate"
            self._verdict = self._hindsight.story(f"{advice}.")
        if self._hindsight.turning_point is not None:
            self.step = self._hindsight.turning_point
        self._message = self._verdict

    def _act(self, event: dict[str, Any]) -> None:
        step, turns, mistake = self.step, self._turns, self._mistake()
        line_step, self._line_step, self._message = self._line_step, None, ""
        match event["action"]:
            case "review":
                self._show_review(True)
            case "go":
                self.step = event["step"]
            case "worst" if turns:
                self.step = turns.mistakes[0].start
            case "previous" if turns:
                self.step = turns.mistake_before(step).start
            case "next" if turns:
                self.step = turns.mistake_after(step).start
            # These two go to their line's end, and from there to its start.
            case "played" if mistake:
                at_end = line_step is None and step == mistake.end
                self.step = mistake.start if at_end else mistake.end
            case "better" if mistake:
                last = len(mistake.positions) - 1
                self.step = mistake.start
                self._line_step = 0 if line_step == last else last

    def _mistake(self) -> Mistake | None:
        return self._turns.mistake_at(self.step) if self._turns else None

    def _describe(self) -> Description:
        turns, known, mistake = self._turns, self._hindsight, self._mistake()
        line_step = self._line_step if mistake else None
        replay: dict[str, Any] = {"review": None}
        arrows = {}
        if mistake and self.step == mistake.start and line_step != len(mistake.better) - 1:
            move = mistake.better[line_step or 0]
            arrows[move] = Arrow(move, art.LIME, "better")
        if mistake and line_step is not None:
            game, last = mistake.positions[line_step], len(mistake.positions) - 1
            replay |= {"trait": "_line_step", "step": line_step, "last": last}
            note = f"On the better line. Next: {name_move(game, mistake.better[line_step])}."
            if line_step == last:
                note = "The better line draws here. Play runs it, and Better goes to its start."
            compared = line_step in (0, last)
        else:
            game, compared = self.game, True
            replay |= {"trait": "step", "step": self.step, "last": len(self._moves)}
            if known:
                losing = known.turning_point if known.exact else None
                replay["review"] = {"winnable": known.winnable, "lost": known.lost, "flag": losing}
                arrows |= known.arrows(self.step)
            note = self._annotate(game, arrows)

        overview = self._verdict or (turns.story(None) if turns else "")
        parts = {"review": True, "analysis": turns, "policy": self._policy}
        more = {
            "replay": replay,
            "message": self._message or (turns.story(mistake) if turns and mistake else overview),
            "note": note,
            "letters": sum(_LETTERS[part] for part, present in parts.items() if present),
        }
        return Description(
            game,
            list(arrows.values()),
            self._buttons(mistake, line_step is not None),
            more,
            curve=functools.partial(turns.curve, self.step) if turns and turns.chances else None,
            remarks=mistake.remarks if mistake and compared else None,
        )

    def _buttons(self, mistake: Mistake | None, on_line: bool) -> list[Button]:
        known, unsure = self._hindsight, "Go to the uncertain moves"
        if known is None:
            busy = f"Solving, for up to {counted(self._max_seconds, 'second')} a position…"
            buttons = [Button("review", "Find the losing move", busy=busy, longest=unsure)]
        else:
            label = "Go to the losing move" if known.exact else unsure
            buttons = [Button("review", label, known.turning_point is not None, longest=unsure)]
        if not (self._turns and self._turns.mistakes):
            return buttons
        played, better = "Played", "Better"
        if mistake:
            played, better = f"Played: {mistake.played_chance}", f"Better: {mistake.better_chance}"
        there = mistake is not None
        return [
            *buttons,
            Button("worst", "Worst mistake"),
            Button("previous", "Previous"),
            Button("next", "Next mistake"),
            Button("played", played, there, there and not on_line, longest="Played: 100%"),
            Button("better", better, there, on_line, longest="Better: 100%"),
        ]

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
        allowed = set(game.legal_moves) - (repeating_moves(game) if self._avoid_repeats else set())
        ranked = sorted(odds(self._policy, game).items(), key=lambda item: -item[1])
        return {move: chance for move, chance in ranked if move in allowed and 0 <= chance <= 1.001}
