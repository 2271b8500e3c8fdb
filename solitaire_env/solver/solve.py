"""Whether a position can be won, and which of its actions keep the win."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from ..encodings.numbering import ActionNumbering
from ..engine import board, calls
from ..engine.state import Array
from ..errors import SolitaireError
from ..game import Game, rewound, state_of
from ..moves import Move
from ..repeats import visited
from ..rules import Rules
from ..support.checks import brief
from .searcher import DEFAULT_MEMORY, Searcher, Verdict, hashes_along, shortened

_SIGNS = {"winnable": 1, "unwinnable": -1, "unknown": 0}


@dataclasses.dataclass(frozen=True)
class Solution:
    """What `solve` found."""

    #: "winnable", "unwinnable" (a proof), or "unknown" if a limit came first.
    verdict: Verdict
    #: A line that wins, if the verdict is "winnable".
    moves: list[Move] = dataclasses.field(repr=False)
    #: How many different positions were reached.
    states: int
    #: Whether there were cards in the stock. The solver knows their order, as no player does.
    saw_stock: bool

    def __str__(self) -> str:
        line = f" in {len(self.moves)} moves" if self.verdict == "winnable" else ""
        seeing = ", seeing the stock" if self.saw_stock else ""
        return f"{self.verdict}{line} ({self.states:,} positions searched{seeing})"


def solve(
    game: Game,
    max_seconds: float | None = None,
    max_states: int | None = None,
    max_memory: int = DEFAULT_MEMORY,
    *,
    avoid_repeats: bool = False,
) -> Solution:
    """Find a win from the game's position, or prove that there is none.

    The verdict is "unknown" if a limit comes first. With neither `max_seconds` nor `max_states`
    the limit is 10 seconds; `max_states` alone gives the same answer every time. `max_memory`
    is in bytes. With `avoid_repeats`, a win counts only if it goes back to no position of
    `game.history`, so that the default env's mask allows every move of it.
    """
    game = snapshot("solve", game)
    states, searcher = state_of(game), Searcher(game.rules, max_seconds, max_states, max_memory)
    if avoid_repeats:
        searcher.closed.add(_visited_hashes(game))
    found = searcher.search(states)
    moves = board.to_moves(states, shortened(states, found.line))
    return Solution(found.verdict, moves, found.states, len(board.stock_of(states)) > 0)


def action_verdicts(
    game: Game,
    max_seconds: float | None = None,
    max_states: int | None = None,
    max_memory: int = DEFAULT_MEMORY,
    *,
    avoid_repeats: bool = False,
) -> NDArray[np.int8]:
    """For each of the env's actions: 1 if it keeps a win, -1 if it loses, 0 if masked or undecided.

    The limits are those of `solve`, for each action. With `avoid_repeats` the mask is the default
    env's after `game.history`, and only wins that it allows count. Like `solve`, it sees the stock.
    """
    game = snapshot("action_verdicts", game)
    states, searcher = state_of(game), Searcher(game.rules, max_seconds, max_states, max_memory)
    masked = _visited_hashes(game) if avoid_repeats else np.zeros(0, np.int64)
    searcher.closed.add(masked)
    # The position itself comes first: a proof settles every action, and a win shortens the rest.
    whole = searcher.search(states, remember=True).verdict
    signs = {hashes_along(states)[0]: _SIGNS[whole]} | dict.fromkeys(masked, 0)

    def sign_after(code: int) -> int:
        child = board.clone(states)
        calls.try_move(child, code)
        [key] = hashes_along(child)
        if key not in signs:
            lost = whole == "unwinnable"
            signs[key] = -1 if lost else _SIGNS[searcher.search(child, remember=True).verdict]
        return signs[key]

    numbering = ActionNumbering(game.rules)
    codes = board.legal_codes(states, every_empty_pile=False)
    verdicts = np.zeros(numbering.size, np.int8)
    verdicts[numbering.of_codes(states, codes)] = [sign_after(code) for code in codes.tolist()]
    return verdicts


def winning_line(rules: Rules, states: Array, max_states: int) -> list[int]:
    """The codes of moves that win from an engine state, or none if the search finds no win.

    Internal: it is `solve` for code that works on the engine's records.
    """
    return shortened(states, Searcher(rules, max_states=max_states).search(states).line)


def snapshot(caller: str, game: Game) -> Game:
    """A copy of the caller's game, which another thread may go on playing during a long search."""
    if not isinstance(game, Game):
        raise SolitaireError(f"{caller} takes a Game, not {brief(game)}")
    return rewound(game, len(game.history))


def _visited_hashes(game: Game) -> Array:
    return np.concatenate([hashes_along(states) for states in visited(game)])
