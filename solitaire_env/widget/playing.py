"""The widget that a person plays in."""

import random
import re
from typing import Any

from ..deals import TRAINING_DEALS
from ..errors import SolitaireError
from ..game import Game
from ..moves import Move
from ..render import art
from ..render.marks import Arrow
from ..solver.solve import solve
from ..support.checks import brief, finite_number
from .hand import Hand
from .table import Button, Description, GameLike, TableWidget, as_game, method_or_callable
from .words import counted, name_last_move, name_move

_WELCOME = "Drag a card, or click it to see where it may go. A double click sends it home."
_ENDINGS = {"won": "You have won!", "lost": "No move is left. Undo, or take a new deal.", None: ""}


class PlayWidget(TableWidget):
    """A card table to play on, by mouse, finger or keyboard.

    It plays a copy of `game`, which may be a record. `hint` is a function from a game to a move or
    a token, or an object with such a `hint` method, as the built-in agents are. The solver has
    `max_seconds` to say whether the game can still be won.
    """

    _notice = (
        "This is a still picture. Running the cell starts the game again. "
        "To go on with a game that the kernel still holds, run its widget's variable in a new cell."
    )

    def __init__(self, game: GameLike, *, hint: Any = None, max_seconds: float = 10) -> None:
        game = as_game(game)
        adviser = method_or_callable("hint", hint, "hint")
        max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        super().__init__()
        self._adviser, self._max_seconds = adviser, max_seconds
        self._adviser_peeks = bool(getattr(hint, "sees_stock", False))
        self._earlier: list[Game] = []
        self._proved_lost: list[dict[str, Any]] = []  # records
        self._just_moved = False
        self.game = game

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
        self._hinted: Move | None = None
        self._message = _ENDINGS[game.outcome] or message

    def _act(self, event: dict[str, Any]) -> None:
        hinted, self._hinted = self._hinted, None
        moved, self._just_moved = self._just_moved, False
        match event["action"]:
            case "click" if event.get("double"):
                # If the first click finished a move, the second must not make another.
                if not moved or event["spot"] == "stock":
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
            case "hint":
                self._answer(hinted) if hinted else self._advise()
            case "solve":
                self._message = self._verdict()
            case "new":
                self._deal(random.SystemRandom().choice(TRAINING_DEALS[:8_000_000]))
            case "deal":
                self._deal(_deal_number(event["text"]))

    def _answer(self, answer: Move | str | None) -> None:
        if isinstance(answer, Move):
            self._game.play(answer)
            self._settle(self._game)
            self._just_moved = True
        elif answer is not None:
            self._message = _ENDINGS[self._game.outcome] or answer

    def _undo(self) -> None:
        if self._earlier and not self._game.history:
            self._settle(self._earlier.pop(), "Back in the game before.")
        else:
            move = self._game.undo()
            self._settle(self._game, f"Took back {name_move(self._game, move)}.")

    def _deal(self, number: int) -> None:
        game = Game.from_deal(self._game.rules, number)
        self._earlier.append(self._game)
        self._settle(game, f"Deal {number}. Undo goes back to the game before.")

    def _advise(self) -> None:
        if self._adviser is None:
            raise SolitaireError("this widget was given no hint")
        trial = self.game
        trial.play(self._adviser(self.game))
        message = f"Hint: {name_last_move(trial)}."
        if self._adviser_peeks and self._game.position()["stock"]:
            message += " It has seen the stock."
        if any(_continues(self._game.to_record(), lost) for lost in self._proved_lost):
            message += " It cannot help: the solver has proved that nothing wins from here."
        self._settle(self._game, message)
        self._hinted = trial.history[-1]

    def _verdict(self) -> str:
        solution = solve(self._game, max_seconds=self._max_seconds)
        if solution.verdict == "winnable":
            how = ", looking at the order of the stock" if solution.saw_stock else ""
            return f"Yes: the solver found a win in {counted(len(solution.moves), 'move')}{how}."
        if solution.verdict == "unwinnable":
            self._proved_lost.append(self._game.to_record())
            return "No: the solver has proved that nothing wins from here."
        return f"The solver could not tell in {counted(self._max_seconds, 'second')}."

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
            buttons.append(Button("hint", label, playing, busy="Thinking…"))
        buttons.append(Button("solve", "Can this still be won?", playing, busy="Solving…"))
        buttons.append(Button("new", "New deal"))
        # As text, since JavaScript's numbers would round a large deal.
        deal = "" if game.deal is None else str(game.deal)
        arrows = [Arrow(self._hinted, art.SKY)] if self._hinted else []
        return Description(
            game, arrows, buttons, {"deal": deal, "holding": not hand.is_empty}, hand
        )


def _continues(record: dict[str, Any], earlier: dict[str, Any]) -> bool:
    return record | {"moves": record["moves"][: len(earlier["moves"])]} == earlier


def _deal_number(text: str) -> int:
    digits = re.sub(r"[\s,_]", "", text).removeprefix("#")
    if not digits.isdecimal() or len(digits) > 30:
        raise SolitaireError(f"a deal is a whole number such as 17, not {brief(text)}")
    return int(digits)
