"""The widget that a person plays in."""

import json
import random
import re
from collections.abc import Hashable
from typing import Any

from IPython.core.getipython import get_ipython

from ..deals import TRAINING_DEALS
from ..errors import SolitaireError
from ..game import Game
from ..moves import Move
from ..render import art
from ..render.marks import Arrow
from ..repeats import repeating_moves
from ..solver.solve import solve
from ..support.checks import brief, finite_number
from .advisers import as_adviser
from .hand import Hand
from .table import Button, Description, GameLike, TableWidget, as_game
from .words import counted, name_last_move, name_move

_WELCOME = "Drag a card, or click it to see where it may go. A double click sends it home."
_ENDINGS = {"won": "You have won!", "lost": "No move is left. Undo, or take a new deal.", None: ""}
_CIRCLING = (
    "The hint has nothing left to offer: it would only go round in a circle. "
    "Try a move of your own, or Undo."
)
_LONGEST_MESSAGE = 160

#: The last table that each notebook cell made for each game.
_made_by_cells: dict[tuple[str, str], "PlayWidget"] = {}


class PlayWidget(TableWidget):
    """A card table to play on, by mouse, finger or keyboard.

    It plays a copy of `game`, which may be a record. `hint` is a function from a game to a move or
    a token, an object with such a `hint` method, or any player that `evaluate` takes. The solver
    has `max_seconds` to say whether the game can still be won.
    """

    _notice = (
        "This is a still picture. Running the cell starts the game again. "
        "To go on with a game that the kernel still holds, run its widget's variable in a new cell."
    )

    def __init__(self, game: GameLike, *, hint: Any = None, max_seconds: float = 10) -> None:
        game = as_game(game)
        adviser = as_adviser("hint", hint, "hint")
        max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        super().__init__()
        self._adviser, self._max_seconds = adviser, max_seconds
        self._earlier: list[Game] = []
        self._advised: dict[Hashable, Hashable] = {}  # where the hint led, from each position
        self._proved_lost: list[dict[str, Any]] = []  # records
        self._just_moved = False
        before = _replaced_by(self, game)
        if before and before._game.to_record() != game.to_record():
            self._earlier = [*before._earlier, before.game]
        elif before:
            self._earlier = before._earlier.copy()
        again = "The cell ran again. Undo goes back to the game that you were playing."
        self._settle(game, again if self._earlier else _WELCOME)
        self._refresh()

    @property
    def game(self) -> Game:
        """A copy of the game as it stands. Assign one to put it on the table."""
        return self._game.copy()

    @game.setter
    def game(self, game: GameLike) -> None:
        self._settle(as_game(game), _WELCOME)
        self._refresh()

    def _settle(self, game: Game, message: str = "") -> None:
        self._game, self._hand = game, Hand(game)
        self._undone: list[Move] = []
        self._hinted: Move | None = None
        self._message = _ENDINGS[game.outcome] or message

    def _act(self, event: dict[str, Any]) -> None:
        hinted, self._hinted = self._hinted, None
        moved, self._just_moved = self._just_moved, False
        match event["action"]:
            case "click" if event.get("double"):
                # The second click must not follow a move with another, or put the merci back.
                if event["spot"] == "stock" or not (moved or event["spot"] == "merci"):
                    self._answer(self._hand.double_click(event["spot"]))
            case "click":
                self._answer(self._hand.click(event["spot"]))
            case "lift":
                self._answer(self._hand.lift(event["spot"]))
            case "drop":
                self._answer(self._hand.drop(event["spot"]))
            case "draw":
                self._answer(self._hand.click("stock"))
            case "merci":
                self._answer(self._hand.click("merci"))
            case "undo":
                self._undo()
            case "redo":
                self._redo()
            case "hint" if hinted:
                self._answer(hinted, f"Played the hint: {name_move(self._game, hinted)}.")
            case "hint":
                self._advise()
            case "solve":
                self._message = self._verdict()
            case "new":
                self._deal(random.SystemRandom().choice(TRAINING_DEALS[:8_000_000]))
            case "deal":
                self._deal(_deal_number(event["text"]))

    def _answer(self, answer: Move | str | None, message: str = "") -> None:
        if isinstance(answer, Move):
            self._game.play(answer)
            self._settle(self._game, message)
            self._just_moved = True
        elif answer is not None:
            self._message = _ENDINGS[self._game.outcome] or answer

    def _undo(self) -> None:
        if self._earlier and not self._game.history:
            self._settle(self._earlier.pop(), "Back in the game before.")
        else:
            undone = [*self._undone, self._game.undo()]
            self._settle(self._game, f"Took back {name_move(self._game, undone[-1])}.")
            self._undone = undone

    def _redo(self) -> None:
        if not self._undone:
            raise SolitaireError("there is no move to redo")
        *undone, move = self._undone
        self._answer(move, f"Played {name_move(self._game, move)} again.")
        self._undone = undone

    def _deal(self, number: int) -> None:
        game = Game.from_deal(self._game.rules, number)
        self._earlier.append(self._game)
        self._settle(game, f"Deal {number}. Undo goes back to the game before.")

    def _advise(self) -> None:
        if self._adviser is None:
            raise SolitaireError("this widget was given no hint")
        trial = self.game
        trial.play(self._adviser.ask(self.game))
        self._advised[self._game.key()] = trial.key()
        if trial.history[-1] in repeating_moves(self._game) and self._hints_lead_back():
            raise SolitaireError(_CIRCLING)
        message = f"Hint: {name_last_move(trial)}."
        if self._adviser.sees_stock and self._game.position()["stock"]:
            message += " It has seen the stock."
        if any(_continues(self._game.to_record(), lost) for lost in self._proved_lost):
            message += " It cannot help: the solver has proved that nothing wins from here."
        self._hand, self._hinted, self._message = Hand(self._game), trial.history[-1], message

    def _hints_lead_back(self) -> bool:
        """Whether the hints given lead from here to here. One may take the player's move back."""
        here = position = self._game.key()
        for _ in self._advised:
            if (position := self._advised.get(position)) in (here, None):
                break
        return position == here

    def _verdict(self) -> str:
        solution = solve(self._game, max_seconds=self._max_seconds)
        if solution.verdict == "unknown":
            return (
                f"The solver could not tell in {counted(self._max_seconds, 'second')}. "
                "A larger max_seconds gives it longer."
            )
        seen = " It saw the order of the stock." if solution.saw_stock else ""
        if solution.verdict == "unwinnable":
            self._proved_lost.append(self._game.to_record())
            return f"No: the solver has proved that nothing wins from here.{seen}"
        if seen and self._adviser and self._adviser.sees_stock is False:
            seen += " The hints do not see it, so they may still lose."
        return f"Yes: the solver found a win in {counted(len(solution.moves), 'move')}.{seen}"

    def _describe(self) -> Description:
        game, hand = self._game, self._hand
        playing = game.outcome is None
        buttons = []
        if game.rules.stock_size:
            buttons.append(Button("draw", "Draw", bool(game.position()["stock"])))
        if game.rules.merci:
            buttons.append(Button("merci", "Merci", hand.has_merci, hand.using_merci))
        buttons.append(Button("undo", "Undo", bool(game.history or self._earlier)))
        if self._adviser:
            label = "Play the hint" if self._hinted else "Hint"
            buttons.append(Button("hint", label, playing, None, "Thinking…", "Play the hint"))
        buttons.append(Button("solve", "Can this still be won?", playing, busy="Solving…"))
        buttons.append(Button("new", "New deal"))
        # As text, since JavaScript's numbers would round a large deal.
        deal = "" if game.deal is None else str(game.deal)
        arrows = [Arrow(self._hinted, art.SKY)] if self._hinted else []
        more = {"deal": deal, "holding": not hand.is_empty, "letters": _LONGEST_MESSAGE}
        return Description(game, arrows, buttons, more, hand)


def _replaced_by(widget: PlayWidget, game: Game) -> PlayWidget | None:
    """The table that the running cell made for this game last time, and has now wiped."""
    request = getattr(get_ipython(), "parent_header", None) or {}
    if not (cell := request.get("metadata", {}).get("cellId")):
        return None
    key = cell, json.dumps(game.to_record())
    before, _made_by_cells[key] = _made_by_cells.get(key), widget
    return before


def _continues(record: dict[str, Any], earlier: dict[str, Any]) -> bool:
    return record | {"moves": record["moves"][: len(earlier["moves"])]} == earlier


def _deal_number(text: str) -> int:
    """Commas, spaces and underscores may set off the thousands, and nothing else."""
    number = re.fullmatch(r"\s*#?\s*(\d{1,30}|\d{1,3}([\s,_]\d{3}){1,9})\s*", text)
    if not number:
        raise SolitaireError(f"a deal is a whole number such as 17, not {brief(text)}")
    return int(re.sub(r"\D", "", number[1]))
