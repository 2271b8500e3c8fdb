"""Runs the search within its limits."""

import dataclasses
import time
from typing import Literal, TypeAlias

import numpy as np

from ..engine import board
from ..engine.moves import MOST_MOVES
from ..engine.state import Array
from ..engine.table import rehash
from ..errors import SolitaireError
from ..game import Game, state_of
from ..moves import Move
from ..rules import Rules
from ..support.checks import brief, finite_number, whole_number
from . import search
from .heuristic import weights_for

__all__ = ["DEFAULT_MEMORY", "DEFAULT_SECONDS", "Solution", "solve", "winning_line"]

Verdict: TypeAlias = Literal["winnable", "unwinnable", "unknown"]

DEFAULT_SECONDS = 10.0
DEFAULT_MEMORY = 1 << 30
_MOST_STATES = 2**31 - 2**20
# Kernels cannot be interrupted, so the clock and Ctrl-C are seen after this many states.
_SLICE = 4096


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
) -> Solution:
    """Find a win from the game's position, or prove that there is none.

    The verdict is "unknown" if a limit comes first. With neither `max_seconds` nor `max_states`
    the limit is 10 seconds; `max_states` alone gives the same answer every time. `max_memory`
    is in bytes.
    """
    if not isinstance(game, Game):
        raise SolitaireError(f"solve takes a Game, not {brief(game)}")
    if max_seconds is None:
        seconds = DEFAULT_SECONDS if max_states is None else np.inf
    else:
        seconds = finite_number("max_seconds", max_seconds, positive=True)
    states = _MOST_STATES if max_states is None else whole_number("max_states", max_states, 1)
    run = SolverRun(game, min(states, _MOST_STATES), whole_number("max_memory", max_memory, 1))
    run.search_for(seconds)
    verdicts: dict[int, Verdict] = {search.FOUND: "winnable", search.EXHAUSTED: "unwinnable"}
    return Solution(
        verdicts.get(run.status, "unknown"),
        board.to_moves(state_of(game), run.winning_line()),
        run.states,
        len(board.stock_of(state_of(game))) > 0,
    )


def winning_line(rules: Rules, states: Array, max_states: int) -> list[int]:
    """The codes of moves that win from an engine state, or none if the search finds no win.

    Internal: it is `solve` for code that works on the engine's records.
    """
    run = SolverRun(Game(rules, states), max_states, DEFAULT_MEMORY)
    run.search_for(np.inf)
    return run.winning_line()


class SolverRun:
    """One search and its memory. Tests switch `prune` off to check the pruning."""

    def __init__(self, game: Game, max_states: int, max_memory: int, prune: bool = True) -> None:
        self._searches = np.zeros(1, search.SEARCH)
        self._z = z = self._searches[0]
        z["weights"], z["prune"], z["limit"] = weights_for(game.rules), prune, max_states
        self._searches["start"] = state_of(game)
        self._max_memory = max_memory
        self._queues = np.zeros((int(state_of(game)["stock"][0]) + 1, search.PRIORITIES), np.int32)
        self._moves = np.empty(MOST_MOVES, np.int32)
        self._nodes = np.zeros(0, search.NODE)
        self._saved = np.zeros((0, search.row_size(state_of(game))), np.int8)
        self._table = np.zeros(1 << 15, np.int64)

    @property
    def status(self) -> int:
        return int(self._z["status"])

    @property
    def states(self) -> int:
        return int(self._z["nodes"])

    def search_for(self, seconds: float) -> None:
        deadline = np.inf
        while self.status == search.RUNNING and time.monotonic() < deadline and self._make_room():
            memory = (self._nodes, self._saved, self._table, self._queues, self._moves)
            search.advance(self._searches, *memory, _SLICE)
            # The clock starts after the first slice, so that compiling does not count.
            deadline = min(deadline, time.monotonic() + seconds)

    def winning_line(self) -> list[int]:
        if self.status != search.FOUND:
            return []
        parents, moves = self._nodes["parent"], self._nodes["move"]
        node, backwards = self.states, []
        while parents[node]:
            backwards.append(moves[node])
            node = parents[node]
        line = np.array(backwards[::-1], np.int32)
        hashes = np.empty(len(line), np.int64)
        return line[: search.shorten(self._searches, line, hashes, self._moves)].tolist()

    def _make_room(self) -> bool:
        """Grow what the next slice could fill. False if that would pass the memory limit."""
        nodes = _grown(len(self._nodes), self.states + _SLICE + MOST_MOVES)
        rows = _grown(len(self._saved), int(self._z["rows"]) + _SLICE + 1)
        slots = len(self._table)
        if 3 * (self.states + _SLICE + MOST_MOVES) > 2 * slots:
            slots *= 2
        # While the table is rehashed, the old one is still held.
        table = 8 * slots + (self._table.nbytes if slots > len(self._table) else 0)
        needed = nodes * self._nodes.itemsize + rows * self._saved.shape[1] + table
        if needed + self._queues.nbytes > self._max_memory:
            return False
        try:
            self._nodes.resize(nodes, refcheck=False)
            self._saved.resize((rows, self._saved.shape[1]), refcheck=False)
            if slots > len(self._table):
                old, self._table = self._table, np.zeros(slots, np.int64)
                rehash(old, self._table)
        except MemoryError:
            return False
        return True


def _grown(length: int, needed: int) -> int:
    return length if length >= needed else needed + needed // 8
