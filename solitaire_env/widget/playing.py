"""The widget that a person plays in."""

import random
import re
from collections.abc import Hashable, Sequence
from typing import Any

from IPython.core.getipython import get_ipython

from ..deals import TRAINING_DEALS
from ..errors import SolitaireError
from ..game import Game, GameLike, as_game, rewound
from ..moves import Move
from ..render import art
from ..render.marks import Arrow
from ..repeats import is_within_tableau
from ..solver.solve import solve
from ..support.checks import brief, counted, finite_number
from .advisers import as_adviser
from .hand import Hand
from .shortcuts import positions_along
from .table import Button, Description, TableWidget
from .words import name_last_move, name_move

_WELCOME = "Drag a card, or click it to see where it may go. A double click sends it home."
_ENDINGS = {"won": "You have won!", "lost": "No move is left. Undo, or take a new deal.", None: ""}
_NO_HINT = "The hint has nothing left to offer: {}. Try a move of your own, or Undo."
_KEPT = "Previous game goes back to the one that you were playing."
_STILL = (
    "This is a still picture. Running the cell starts the game again. "
    "To go on with a game that the kernel still holds, run its widget's variable in a new cell."
)
#: How many hints in a row may only move cards between piles.
_MOST_SHUFFLES = 60

#: The tables that each run of each notebook cell made.
_made_by_cells: dict[str, dict[str, list["PlayWidget"]]] = {}


class PlayWidget(TableWidget):
    """A card table to play on, by mouse, finger or keyboard.

    It plays a copy of `game`, which may be a record. `hint` is a function from a game to a move or
    a token, an object with such a `hint` method, or any player that `evaluate` takes. The solver
    has `max_seconds` to say whether the game can still be won.
    """

    def __init__(self, game: GameLike, *, hint: Any = None, max_seconds: float = 10) -> None:
        game = as_game(game)
        adviser = as_adviser("hint", hint, "hint")
        max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        super().__init__()
        self._adviser, self._max_seconds = adviser, max_seconds
        #: None if it does not say. A function is given the whole game, and may look or not.
        self._hint_sees_stock = adviser and getattr(adviser.source, "sees_stock", None)
        self._proved_lost: list[dict[str, Any]] = []  # records
        self._win: dict[str, Any] | None = None  # the record of the last win that the solver found
        self._just_moved = False
        #: The games that have left the table, oldest first, each with its moves to redo.
        self._earlier: list[tuple[Game, list[Move]]] = []
        wiped = [kept for table in _replaced_by(self) for kept in table._games()]
        self._begin(game, wiped, "The cell ran again.")
        self._refresh()

    @property
    def game(self) -> Game:
        """A copy of the game as it stands. Assign one to put it on the table."""
        return self._game.copy()

    @game.setter
    def game(self, game: GameLike) -> None:
        self._begin(as_game(game), self._games(), "Here is the game that was assigned.")
        self._refresh()

    def _games(self) -> list[tuple[Game, list[Move]]]:
        return [*self._earlier, (self.game, self._undone)]

    def _begin(self, game: Game, earlier: list[tuple[Game, list[Move]]], news: str) -> None:
        distinct = {repr((old.to_record(), undone)): (old, undone) for old, undone in earlier}
        distinct.pop(repr((game.to_record(), [])), None)
        self._earlier = list(distinct.values())
        self._settle(game, f"{news} {_KEPT}" if self._earlier else _WELCOME)

    def _settle(self, game: Game, message: str = "", undone: Sequence[Move] = ()) -> None:
        self._game, self._hand, self._undone = game, Hand(game), list(undone)
        self._arrow: Arrow | None = None  # of a hint, or of the solver's win
        self._shuffled: list[Hashable] = []  # the positions that hints have just gone through
        self._message = _ENDINGS[game.outcome] or message

    def _act(self, event: dict[str, Any]) -> None:
        arrow, self._arrow = self._arrow, None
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
            case "draw" | "merci" as button:
                self._answer(self._hand.click("stock" if button == "draw" else "merci"))
            case "undo":
                undone = [*self._undone, self._game.undo()]
                self._settle(self._game, f"Took back {name_move(self._game, undone[-1])}.", undone)
            case "redo":
                self._redo()
            case "restart":
                undone = self._undone + self._game.history[::-1]
                self._begin(rewound(self._game, 0), self._games(), "Back at the start.")
                self._undone = undone
            case "finish":
                self._settle(_finished(self._game) or self._game, "More than moves home are left.")
            case "hint" if arrow and arrow.colour == art.SKY:
                shuffled = [*self._shuffled, self._game.key()]
                self._answer(arrow.move, f"Played the hint: {name_move(self._game, arrow.move)}.")
                self._shuffled = shuffled if is_within_tableau(arrow.move) else []
            case "hint":
                self._advise()
            case "solve" if self._winning_moves():
                self._follow_win(arrow)
            case "solve":
                self._message = self._verdict()
            case "new":
                self._deal(random.SystemRandom().choice(TRAINING_DEALS[:8_000_000]))
            case "deal":
                self._deal(_deal_number(event["text"]))
            case "earlier" if self._earlier:
                *others, (game, undone), current = self._games()
                self._earlier = [current, *others]
                self._settle(game.copy(), "Back in the game before.", undone)

    def _answer(self, answer: Move | str | None, message: str = "") -> None:
        if isinstance(answer, Move):
            self._game.play(answer)
            self._settle(self._game, message)
            self._just_moved = True
        elif answer is not None:
            self._message = _ENDINGS[self._game.outcome] or answer

    def _redo(self) -> None:
        if not self._undone:
            raise SolitaireError("there is no move to redo")
        *undone, move = self._undone
        self._answer(move, f"Played {name_move(self._game, move)} again.")
        self._undone = undone

    def _deal(self, number: int) -> None:
        self._begin(Game.from_deal(self._game.rules, number), self._games(), f"Deal {number}.")

    def _advise(self) -> None:
        if self._adviser is None:
            raise SolitaireError("this widget was given no hint")
        trial = self.game
        trial.play(self._adviser.ask(self.game))
        move = trial.history[-1]
        if trial.key() in self._shuffled:
            raise SolitaireError(_NO_HINT.format("it would only go round in a circle"))
        if len(self._shuffled) >= _MOST_SHUFFLES and is_within_tableau(move):
            raise SolitaireError(_NO_HINT.format(f"its last {_MOST_SHUFFLES} moves only shuffled"))
        message = f"Hint: {name_last_move(trial)}."
        if self._hint_sees_stock and self._game.position()["stock"]:
            message += " It has seen the stock."
        if any(_continues(self._game.to_record(), lost) for lost in self._proved_lost):
            message += " It cannot help: the solver has proved that nothing wins from here."
        self._hand, self._arrow, self._message = Hand(self._game), Arrow(move, art.SKY), message

    def _winning_moves(self) -> list[str]:
        """The rest of the solver's win, for as long as the game keeps to it."""
        if self._win and _continues(self._win, self._game.to_record()):
            return list(self._win["moves"][len(self._game.history) :])
        return []

    def _follow_win(self, shown: Arrow | None) -> None:
        if shown and shown.colour == art.LIME:
            self._answer(shown.move)
        if moves := self._winning_moves():
            self._hand = Hand(self._game)
            self._arrow = Arrow(Move.parse(moves[0]), art.LIME, "wins")
            name = name_move(self._game, self._arrow.move)
            self._message = f"The solver wins in {counted(len(moves), 'move')}. Next: {name}."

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
        self._win = self._game.to_record()
        self._win["moves"] += map(str, solution.moves)
        if seen and self._hint_sees_stock is False:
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
        colour = self._arrow and self._arrow.colour
        buttons.append(Button("undo", "Undo", bool(game.history)))
        buttons.append(Button("redo", "Redo", bool(self._undone)))
        if self._adviser:
            label = "Play the hint" if colour == art.SKY else "Hint"
            buttons.append(Button("hint", label, playing, None, "Thinking…", "Play the hint"))
        solve = Button("solve", "Can this still be won?", playing, busy="Solving…")
        if self._winning_moves():
            solve = Button("solve", "Play the next move" if colour == art.LIME else "Show the win")
        buttons += [
            solve._replace(longest="Can this still be won?"),
            Button("finish", "Finish", playing and _finished(game) is not None),
            Button("restart", "Restart", bool(game.history)),
            Button("earlier", "Previous game", bool(self._earlier)),
            Button("new", "New deal"),
        ]
        # As text, since JavaScript's numbers would round a large deal.
        deal = "" if game.deal is None else str(game.deal)
        arrows = [self._arrow] if self._arrow else []
        holding = bool(arrows) or not hand.is_empty  # whether Escape has something to put away
        more = {"deal": deal, "holding": holding}
        return Description(game, arrows, buttons, _STILL, more, hand)


def _finished(game: Game) -> Game | None:
    """The game won by moves home alone, if any. Only which copy of a card goes first can matter."""
    games, seen = [game], set[Hashable]()
    while games and games[-1].outcome != "won":
        game = games.pop()
        if game.key() not in seen:
            seen.add(game.key())
            ends = [positions_along(game, [m])[-1] for m in game.legal_moves if m.kind == "home"]
            homes = [end.position()["foundations"] for end in ends]
            games += [end for end, home in zip(ends, homes, strict=True) if home == homes[0]]
    return games[-1] if games else None


def _replaced_by(widget: PlayWidget) -> list[PlayWidget]:
    """The tables that the running cell made last time, and has now wiped."""
    request = getattr(get_ipython(), "parent_header", None) or {}
    if not (cell := request.get("metadata", {}).get("cellId")):
        return []
    runs = _made_by_cells.setdefault(cell, {})
    before = [tables for run, tables in runs.items() if run != request["msg_id"]]
    runs.setdefault(request["msg_id"], []).append(widget)
    return before[-1] if before else []


def _continues(record: dict[str, Any], earlier: dict[str, Any]) -> bool:
    return record | {"moves": record["moves"][: len(earlier["moves"])]} == earlier


def _deal_number(text: str) -> int:
    """Commas, spaces and underscores may set off the thousands, and nothing else."""
    number = re.fullmatch(r"\s*#?\s*(\d{1,30}|\d{1,3}([\s,_]\d{3}){1,9})\s*", text)
    if not number:
        raise SolitaireError(f"a deal is a whole number such as 17, not {brief(text)}")
    return int(re.sub(r"\D", "", number[1]))
