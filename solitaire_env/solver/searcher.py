"""Runs the search's kernels: their limits, their memory, and what one search leaves to the next."""

import dataclasses
import time
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..engine import board
from ..engine.moves import MOST_MOVES
from ..engine.state import Array
from ..engine.table import rehash
from ..rules import Rules
from ..support.checks import finite_number, whole_number
from . import search
from .heuristic import weights_for

Verdict: TypeAlias = Literal["winnable", "unwinnable", "unknown"]

DEFAULT_SECONDS = 10.0
DEFAULT_MEMORY = 1 << 30
_MOST_STATES = 2**31 - 2**20
# Kernels cannot be interrupted, so the clock and Ctrl-C are seen after this many states.
_SLICE = 4096
_VERDICTS: dict[int, Verdict] = {search.FOUND: "winnable", search.EXHAUSTED: "unwinnable"}


def hashes_along(states: Array, line: Array | tuple[()] = ()) -> Array:
    """The hash of a position, and of the one after each move of a line from it."""
    hashes = np.empty(len(line) + 1, np.int64)
    search.hash_line(board.clone(states), np.asarray(line, np.int32), hashes)
    return hashes


class PositionSet:
    """Hashes of positions, in a table that kernels can look them up in."""

    def __init__(self, slots: int = 2) -> None:
        self.table = np.zeros(slots, np.int64)
        self.count = 0  # of those that `add` was given; kernels add to the table itself

    def slots_for(self, count: int) -> int:
        """The length at which `count` positions leave a third of the table free."""
        return max(len(self.table), 1 << (3 * count // 2).bit_length())

    def resize(self, slots: int) -> None:
        if slots > len(self.table):
            larger = np.zeros(slots, np.int64)
            rehash(self.table, larger)
            self.table = larger

    def add(self, hashes: Array) -> None:
        """Add every hash but 0, so that another set's table will do."""
        self.count += int(np.count_nonzero(hashes))
        self.resize(self.slots_for(self.count))
        rehash(hashes, self.table)


@dataclasses.dataclass
class Limits:
    """The limits as `solve` takes them, with its default time written out."""

    max_seconds: float | None
    max_states: int | None
    max_memory: int

    def __post_init__(self) -> None:
        if self.max_seconds is not None:
            self.max_seconds = finite_number("max_seconds", self.max_seconds, positive=True)
        if self.max_states is not None:
            self.max_states = whole_number("max_states", self.max_states, 1)
        elif self.max_seconds is None:
            self.max_seconds = DEFAULT_SECONDS
        self.max_memory = whole_number("max_memory", self.max_memory, 1)


class Found(NamedTuple):
    """The end of one search."""

    verdict: Verdict
    line: Array  # move codes, as found: to the win, or to a position known to have one
    states: int


class Searcher:
    """Searches positions of one game, each within the limits that `solve` documents.

    A search never enters a position of `closed`, and is won on reaching one of `winnable`.
    Tests switch `prune` off to check the pruning. Without `short_lines`, wins are found sooner.
    """

    def __init__(
        self,
        rules: Rules,
        max_seconds: float | None = None,
        max_states: int | None = None,
        max_memory: int = DEFAULT_MEMORY,
        *,
        prune: bool = True,
        short_lines: bool = True,
    ) -> None:
        limits = Limits(max_seconds, max_states, max_memory)
        self._seconds, self._max_memory = limits.max_seconds or np.inf, limits.max_memory
        self._max_states = min(limits.max_states or _MOST_STATES, _MOST_STATES)
        self._weights, self._prune = weights_for(rules, short_lines), prune
        self.closed, self.winnable = PositionSet(), PositionSet()

    def search(self, states: Array, *, remember: bool = False) -> Found:
        """Search from a position. With `remember`, later searches use what this one proves."""
        spare = self._max_memory - self.closed.table.nbytes - self.winnable.table.nbytes
        tree = _Tree(states, self._weights, self._max_states, self._prune)
        deadline = np.inf
        while tree.status == search.RUNNING and time.monotonic() < deadline and tree.grow(spare):
            tree.advance(self.closed, self.winnable)
            # The clock starts after the first slice, so that compiling does not count.
            deadline = min(deadline, time.monotonic() + self._seconds)
        found = Found(_VERDICTS.get(tree.status, "unknown"), tree.line(), tree.states)
        if remember and found.verdict == "winnable":
            self.winnable.add(hashes_along(states, found.line))
        elif remember and found.verdict == "unwinnable":
            reached = tree.reached.table
            del tree
            # Most of the memory stays free for the searches themselves.
            if 8 * self.closed.slots_for(self.closed.count + found.states) <= self._max_memory // 4:
                self.closed.add(reached)
        return found


def shortened(states: Array, line: Array) -> list[int]:
    """A line without the detours that one move can skip. It visits only positions of `line`."""
    scratch, short = np.repeat(states, 2), np.empty_like(line)
    moves = np.empty(MOST_MOVES, np.int32)
    length = search.shorten(scratch, hashes_along(states, line), moves, short)
    if length < 0:
        raise RuntimeError("two positions on the solver's line have the same hash")
    return short[:length].tolist()


class _Tree:
    """The memory of one search."""

    def __init__(
        self, states: Array, weights: tuple[int, ...], max_states: int, prune: bool
    ) -> None:
        self._searches = np.zeros(1, search.SEARCH)
        self._z = z = self._searches[0]
        z["weights"], z["prune"], z["limit"] = weights, prune, max_states
        self._searches["start"] = states
        self._queues = np.zeros((int(z["start"]["stock"]) + 1, search.PRIORITIES), np.int32)
        self._moves = np.empty(MOST_MOVES, np.int32)
        self._nodes = np.zeros(0, search.NODE)
        self._saved = np.zeros((0, search.row_size(z["start"])), np.int8)
        self.reached = PositionSet(1 << 15)

    @property
    def status(self) -> int:
        return int(self._z["status"])

    @property
    def states(self) -> int:
        return int(self._z["nodes"])

    def advance(self, closed: PositionSet, winnable: PositionSet) -> None:
        tables = (self.reached.table, closed.table, winnable.table)
        memory = (self._nodes, self._saved, self._queues, self._moves)
        search.advance(self._searches, *tables, *memory, _SLICE)

    def line(self) -> Array:
        parents, moves = self._nodes["parent"], self._nodes["move"]
        node, backwards = self.states, []
        while self.status == search.FOUND and parents[node]:
            backwards.append(moves[node])
            node = parents[node]
        return np.array(backwards[::-1], np.int32)

    def grow(self, max_memory: int) -> bool:
        """Grow what the next slice could fill. False if that would pass the memory limit."""
        most, table = self.states + _SLICE + MOST_MOVES, self.reached.table
        nodes = _grown(len(self._nodes), most)
        rows = _grown(len(self._saved), int(self._z["rows"]) + _SLICE + 1)
        slots = self.reached.slots_for(most)
        # While the table is rehashed, the old one is still held.
        tables = 8 * slots + (table.nbytes if slots > len(table) else 0)
        needed = nodes * self._nodes.itemsize + rows * self._saved.shape[1] + tables
        if needed + self._queues.nbytes > max_memory:
            return False
        try:
            self._nodes.resize(nodes, refcheck=False)
            self._saved.resize((rows, self._saved.shape[1]), refcheck=False)
            self.reached.resize(slots)
        except MemoryError:
            return False
        return True


def _grown(length: int, needed: int) -> int:
    return length if length >= needed else needed + needed // 8
