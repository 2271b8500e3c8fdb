"""The object that people hold."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from .cards import NAMES
from .deals import check_deal
from .engine import board, calls
from .engine.state import SLOTS, Array
from .errors import SolitaireError
from .formats.boards import parse_board
from .formats.positions import check_position
from .formats.records import RECORD_FORMAT, as_move, play_through
from .formats.text_board import write_text_board
from .moves import Move
from .render.scene import compose
from .render.shapes import Scene
from .render.svg import to_html, to_svg
from .render.text import draw_text
from .rules import Rules, RulesLike, as_rules
from .support.checks import as_generator, brief


class Game:
    """A game in progress, with its history. Make one with a `from_` method."""

    def __init__(
        self, rules: Rules, start: Array, deal: int | None = None, codes: Sequence[int] = ()
    ) -> None:
        """Internal: `start` is the engine's state, and `codes` are its moves."""
        if not isinstance(start, np.ndarray):
            raise TypeError("make a Game with from_deal, from_position, from_text or from_record")
        self._rules = rules
        self._deal = deal
        self._start = start  # never written to, so copies share it
        self._codes = list(codes)
        self._state = self._after(self._codes)

    @classmethod
    def from_deal(cls, rules: RulesLike, deal: int) -> "Game":
        """The numbered deal: the same cards on every machine."""
        rules, deal = as_rules(rules), check_deal(deal)
        return cls(rules, board.dealt(rules, deal), deal)

    @classmethod
    def from_position(cls, rules: RulesLike, position: Mapping[str, Any]) -> "Game":
        """The game at a position, such as `position()` returns."""
        rules = as_rules(rules)
        return cls(rules, board.from_position(rules, check_position(rules, position)))

    @classmethod
    def from_text(cls, rules: RulesLike, text: str | bytes) -> "Game":
        """The game at a text board: one pile a line, buried card first. See docs/formats.md."""
        rules = as_rules(rules)
        return cls(rules, board.from_position(rules, parse_board(rules, text)))

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Game":
        """The game after all the moves of a record."""
        return cls(*play_through(record))

    @property
    def rules(self) -> Rules:
        """The variant that is being played."""
        return self._rules

    @property
    def deal(self) -> int | None:
        """The deal number, or None for a game that began from a position."""
        return self._deal

    @property
    def legal_moves(self) -> list[Move]:
        """Every move that the rules allow, those to each empty pile included."""
        piles = board.piles_of(self._state)
        codes = board.legal_codes(self._state, every_empty_pile=True)
        return [board.to_move(piles, code) for code in codes.tolist()]

    @property
    def history(self) -> list[Move]:
        """The moves played, oldest first."""
        return board.to_moves(self._start, self._codes)

    @property
    def cards_home(self) -> int:
        """How many cards are on the foundations."""
        return int(self._state["home"][0])

    @property
    def outcome(self) -> Literal["won", "lost"] | None:
        """None while there is a legal move."""
        if self.cards_home == self._rules.cards:
            return "won"
        return None if len(board.legal_codes(self._state, every_empty_pile=False)) else "lost"

    def play(self, move: Move | str) -> None:
        """Play a move or a token. An illegal one raises IllegalMoveError and changes nothing."""
        # On a copy: whoever else is reading the state never sees half of a move.
        state = board.clone(self._state)
        code = board.play(state, as_move(move))
        self._state = state
        self._codes.append(code)

    def undo(self) -> Move:
        """Take back the last move, and return it."""
        if not self._codes:
            raise SolitaireError("there is no move to undo")
        self._state = self._after(self._codes[:-1])
        code = self._codes.pop()
        return board.to_move(board.piles_of(self._state), code)

    def copy(self) -> "Game":
        """An independent game with the same history."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self), _codes=self._codes.copy(), _state=board.clone(self._state))
        return twin

    def determinize(self, rng: np.random.Generator | int | None = None) -> "Game":
        """A copy with the unseen cards reshuffled. Their true order has no effect on it."""
        unseen = as_generator(rng).permutation(np.sort(board.stock_of(self._state)))
        start = board.clone(self._start)
        start["cards"][0, SLOTS - len(unseen) :] = unseen
        return type(self)(self._rules, start, None if len(unseen) else self._deal, self._codes)

    def key(self) -> Hashable:
        """Equal for positions that look the same to a player, pile order aside."""
        *tableau, waste = board.piles_of(self._state)
        s = self._state[0]
        return tuple(sorted(tableau)), waste, s["foundation"].tobytes(), int(s["merci"])

    def position(self) -> dict[str, Any]:
        """The position as JSON values, the stock's order included."""
        return board.to_position(self._state)

    def to_text(self) -> str:
        """The text board that `from_text` reads. Unlike `str(game)`, it lists the stock."""
        return write_text_board(self._rules, self.position())

    def to_record(self) -> dict[str, Any]:
        """The rules, the start and the moves, as JSON values."""
        dealt = self._deal is not None
        return {
            "format": RECORD_FORMAT,
            "rules": self._rules.name or self._rules.to_dict(),
            **({"deal": self._deal} if dealt else {"start": board.to_position(self._start)}),
            "moves": [str(move) for move in self.history],
        }

    def _after(self, codes: Sequence[int]) -> Array:
        state = board.clone(self._start)
        if codes:
            calls.replay(state, np.array(codes, np.int32))
        return state

    def _last_move(self) -> Move | None:
        """The last move for a picture to mark, so a move home names its card too."""
        move = board.played_move(self._state, self._codes[-1]) if self._codes else None
        if move is None or move.kind != "home":
            return move
        piles = board.piles_of(self._after(self._codes[:-1]))
        pile = piles[-1 if move.source is None else move.source - 1]
        return dataclasses.replace(move, card=NAMES[pile[-1]])

    def __copy__(self) -> "Game":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        # A record outlives changes to the engine's layout; the state's bytes would not.
        return type(self).from_record, (self.to_record(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Game":
        return self.copy()

    def __str__(self) -> str:
        return draw_text(self._rules, self.position(), self._last_move())

    def _scene(self, narrow: bool = False) -> Scene:
        return compose(self._rules, self.position(), self._last_move(), narrow=narrow)

    def _repr_html_(self) -> str:
        # JupyterLab neither shrinks an SVG to fit its output, nor has a way to lay it out anew.
        return to_html(self._scene(), self._scene(narrow=True))

    def _repr_svg_(self) -> str:
        return to_svg(self._scene())

    def _repr_png_(self) -> bytes:
        # JupyterLab hides SVG in a notebook that is not yet trusted.
        from .render.raster import to_png

        return to_png(self._scene())

    def __repr__(self) -> str:
        start = "from a position" if self._deal is None else f"deal {self._deal}"
        return f"<Game {self._rules}, {start}, {len(self._codes)} moves, {self.cards_home} home>"


GameLike: TypeAlias = Game | Mapping[str, Any]


def as_game(game: GameLike) -> Game:
    """A copy of a game, or the game of a record."""
    if isinstance(game, Game):
        return game.copy()
    if isinstance(game, Mapping):
        return Game.from_record(game)
    raise SolitaireError(
        f'expected a Game, such as Game.from_deal("marie-rose", 1), or a record, not {brief(game)}'
    )


def state_of(game: Game) -> Array:
    """The engine's record of a game's position, for kernels to read. Internal: do not change it."""
    return game._state


def rewound(game: Game, moves: int) -> Game:
    """A copy of a game as it stood after its first `moves` moves."""
    return type(game)(game._rules, game._start, game._deal, game._codes[:moves])
