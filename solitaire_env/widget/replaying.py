"""The widget that steps through games."""

import functools
from typing import Any

import traitlets

from ..errors import SolitaireError
from ..game import Game, as_game, rewound
from ..moves import Move
from ..render import art
from ..render.curve import Curve
from ..render.layout import Layout
from ..render.marks import Arrow
from ..render.shapes import Scene
from ..repeats import repeating_moves
from ..solver.review import Review
from ..solver.review import review as review_game
from ..support.checks import brief, counted, finite_number, whole_number
from .advisers import as_adviser, odds, values
from .background import Search
from .games import Games
from .hindsight import Hindsight
from .mistakes import Mistake
from .table import Button, Description, TableWidget, failure
from .turns import Turns
from .words import name_move

_MOST_ARROWS = 4
_LEAST_SHOWN = 0.02
_ENDINGS = {"won": "The game is won.", "lost": "No move is left.", None: "The record ends here."}
_STILL = "This is a still picture. Run the cell to bring the table to life."
_BROWSING = {"back-game": "Previous game", "next-game": "Next game", "lost-game": "Next lost game"}
_MISTAKES = {"worst": "Worst mistake", "previous": "Previous", "next": "Next mistake"}


class ReplayWidget(TableWidget):
    """A game or a record to scrub through, or a list of them, or a report with records.

    `policy` is a function from a game to a dict of each move's probability, an object with such a
    `probabilities` method, or any player of `evaluate` that has odds, such as a torch module. If it
    has a `value`, a curve shows that.

    `review` is the first game's `Review`, or True to review each game. Without it or a report's, a
    button makes one. A reviewed game opens on its losing move. The solver has `max_seconds` for
    each position that it tries. With `avoid_repeats` it counts only the moves that the default env
    allows, which is the default for a record that names an "agent", as those of `evaluate` do.

    `analysis` is the function `solitaire_agents.analyse`, or what it returned for the first game.
    It adds the curve of winning chances, and a game then opens on its worst mistake.
    """

    step = traitlets.CInt(0, help="How many moves have been played; settable.").tag(sync=True)
    #: How many moves of the better line at `step` the table shows, or None while it shows the game.
    _line_step = traitlets.Int(None, allow_none=True).tag(sync=True)

    def __init__(
        self,
        game: Any,
        *,
        policy: Any = None,
        review: Review | bool = False,
        step: int | None = None,
        max_seconds: float = 2,
        avoid_repeats: bool | None = None,
        analysis: Any = None,
    ) -> None:
        if not isinstance(avoid_repeats, bool | None):
            raise SolitaireError(f"avoid_repeats must be True or False, not {brief(avoid_repeats)}")
        games, judge = Games(game), as_adviser("policy", policy, "probabilities")
        max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        super().__init__()
        self._games, self._policy, self._max_seconds = games, judge, max_seconds
        self._review, self._analysis, self._masking = review, analysis, avoid_repeats
        self._reviewed: dict[int, Hindsight] = {}
        self._search: Search | None = None
        self._open(0)
        if review is True and not self._hindsight:
            self._show_review(self._make_review())
        if step is not None:
            self.step = step
        try:
            self._chances(rewound(self._game, 0) if self.game.outcome else self.game)
        except Exception as error:
            raise SolitaireError(f"the policy gives no odds here. {failure(error)}") from error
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

    def _open(self, index: int) -> None:
        self._stop()
        self._index = index = index % self._games.count  # first, so that a bad record can be passed
        record, review = self._games.entry(index)
        if index == 0 and not isinstance(self._review, bool | None):
            review = self._review
        game, analysis = as_game(record), self._analysis if index == 0 else None
        analysis = self._analysis(game) if callable(self._analysis) else analysis
        self._turns = turns = None if analysis is None else Turns(game, analysis)
        self._game, self._moves, self._hindsight = game, game.history, self._reviewed.get(index)
        self._title = self._games.title(index, record, game)
        self._avoid_repeats = "agent" in record if self._masking is None else self._masking
        self._go(turns.mistakes[0].start if turns and turns.mistakes else 0)
        if review or self._hindsight:
            self._show_review(review, "Review it again with a larger limit")
        try:
            self._values = values(self._policy, game)
        except Exception as error:
            self._values, self._message = {}, f"The policy's value failed: {failure(error)}"

    def _go(self, step: int, line_step: int | None = None, *, to_review: bool = False) -> None:
        """Where a mistake and the solver's win both lie, `to_review` says which line is meant."""
        self.step, self._line_step, self._to_review, self._message = step, line_step, to_review, ""

    def _on_step(self, _change: object) -> None:
        self._message = ""
        if self._line_step is None:
            self._refresh()
        self._line_step = None  # a change refreshes

    def _make_review(self) -> Review:
        return review_game(self._game, self._max_seconds, avoid_repeats=self._avoid_repeats)

    def _show_review(self, review: Any = None, advice: str = "") -> None:
        """Go to the losing move, by the game's review or else by this one."""
        if self._hindsight is None:
            had, more = counted(self._max_seconds, "second"), 10 * self._max_seconds
            advice = advice or f"It had {had} a position: try max_seconds={more:g}"
            if self._turns and self._turns.mistakes:
                advice += ", or press Worst mistake for an estimate"
            elif not self._turns and self._game.rules.name == "marie-rose":
                advice += ", or analysis=solitaire_agents.analyse for an estimate"
            self._hindsight = Hindsight(self._game, review, f"{advice}.")
        self._reviewed[self._index] = known = self._hindsight
        self._go(self.step if known.turning_point is None else known.turning_point, to_review=True)
        self._message = known.story

    def _act(self, event: dict[str, Any]) -> None:
        action, line, turns = event["action"], self._line(), self._turns
        match action:
            case "back-game" | "next-game":
                self._open(self._index + (1 if action == "next-game" else -1))
            case "lost-game":
                self._open(self._games.lost_after(self._index))
            case "review" if self._search:
                self._stop()
                self._message = "Stopped. A smaller max_seconds gives an answer sooner."
            case "review":
                self._find_losing_move()
            case "go":
                self._go(event["step"])
            case "worst" | "previous" | "next" if turns:
                self._go(turns.mistake_for(action, self.step).start)
            # For a mistake, these two go to their line's end, and from there to its start.
            case "played" if isinstance(line, Mistake):
                at_end = self._line_step is None and self.step == line.end
                self._go(line.start if at_end else line.end)
            case "played" if line:
                self._go(line.start, to_review=True)
            case "better" if isinstance(line, Mistake):
                last = len(line.positions) - 1
                self._go(line.start, 0 if self._line_step == last else last)
            # A win is shown from its start, since it ends on an empty table.
            case "better" if isinstance(line, Hindsight):
                work = functools.partial(line.solve_line, 5 * self._max_seconds)
                self._solve(work, lambda _: self._go(line.start, 0, to_review=True), 10)
        if action in _BROWSING and self._review is True:
            self._find_losing_move()
        if (search := self._search) and not search.is_alive():
            self._search = None
            search.then(search.answer.result())

    def _find_losing_move(self) -> None:
        if self._hindsight:
            self._show_review()
        else:  # a review solves both ends, bisects twice, and may check one more position
            self._solve(self._make_review, self._show_review, 3 + 2 * len(self._moves).bit_length())

    def _solve(self, work: Any, then: Any, positions: int) -> None:
        """Unless the answer comes at once, the page goes on asking for it."""
        self._stop()
        self._search, self._message = Search(work, then, positions * self._max_seconds), ""
        self._search.join(1)

    def _stop(self) -> None:
        if self._search:
            self._search.stop()
        self._search = None

    def _line(self) -> Mistake | Hindsight | None:
        """What Played and Better compare: the mistake at this step, or else the solver's win."""
        mistake, known = self._turns.mistake_at(self.step) if self._turns else None, self._hindsight
        if not known or known.start < 0 or self._game.outcome == "won":
            return mistake
        return known if not mistake or (self._to_review and self.step == known.start) else mistake

    def _describe(self) -> Description:
        turns, known, line = self._turns, self._hindsight, self._line()
        mistake = line if isinstance(line, Mistake) else None
        line_step = self._line_step if line and line.positions else None
        replay: dict[str, Any] = {"review": None, "solving": self._search is not None}
        arrows = {}
        if line and line_step is not None:
            game, last, note = line.positions[line_step], len(line.positions) - 1, line.ending
            replay |= {"trait": "_line_step", "step": line_step, "last": last}
            notice = f"This position is on the {line.name}, not in the game as played. {_STILL}"
            if line_step < last:
                move = line.better[line_step]
                arrows[move] = Arrow(move, art.LIME, "better" if mistake else "wins")
                note = f"On the {line.name}. Next: {name_move(game, move)}."
        else:
            game, notice = self.game, f"{self._title}. {_STILL}"
            replay |= {"trait": "step", "step": self.step, "last": len(self._moves)}
            if mistake and self.step == mistake.start:
                arrows[mistake.better[0]] = Arrow(mistake.better[0], art.LIME, "better")
            if known:
                losing = known.turning_point if known.exact else None
                replay["review"] = {"winnable": known.winnable, "lost": known.lost, "flag": losing}
                arrows |= known.arrows(self.step)
            note = self._annotate(game, arrows)

        story = turns.story(mistake) if turns and (mistake or not known) else known and known.story
        more = {
            "replay": replay,
            "title": self._title,
            "message": str(self._search or self._message or story or ""),
            "note": note,
        }
        return Description(
            game,
            list(arrows.values()),
            self._buttons(line, line_step is not None),
            notice,
            more,
            curve=self._curve if self._values or (turns and turns.chances) else None,
            remarks=functools.partial(mistake.remarks, game) if mistake else None,
        )

    def _curve(self, table: Layout) -> tuple[Scene, dict[str, Any]]:
        """The winning chances, the policy's value, or the one above the other."""
        chances, scenes = self._turns.chances if self._turns else {}, []
        knots = sorted({0, *chances, len(self._moves)})
        if self._turns and chances:
            scene, more = self._turns.curve(self.step, table, knots)
            scenes.append(scene)
        if self._values:
            curve, value = Curve(table, self._values, {}, knots), self._values.get(self.step)
            here = "" if value is None else f": {value:.3g} before move {self.step + 1}"
            scenes.append(curve.draw(self.step, f"The network's own value{here}", scale=".2g"))
            more = more if chances else {"xs": curve.xs, "mistakes": []}
        return functools.reduce(Scene.above, scenes), more

    def _buttons(self, line: Mistake | Hindsight | None, on_line: bool) -> list[Button]:
        known, unsure = self._hindsight, "Go to the uncertain moves"
        label, enabled = "Stop" if self._search else "Find the losing move", True
        if known and not self._search:
            label = "Go to the losing move" if known.exact else unsure
            enabled = known.turning_point is not None
        won = self._game.outcome == "won"
        buttons = [] if won else [Button("review", label, enabled, None, "Solving…", unsure)]
        if self._games.count > 1:
            buttons += [Button(*each, busy="Opening the game…") for each in _BROWSING.items()]
        if self._turns and self._turns.mistakes:
            buttons += [Button(*each) for each in _MISTAKES.items()]
        elif won and self._games.count == 1:
            return buttons
        played, better, there = "Played", "Better", line is not None
        if isinstance(line, Mistake):
            played, better = f"Played: {line.played_chance}", f"Better: {line.better_chance}"
        return [
            *buttons,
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
