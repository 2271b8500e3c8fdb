"""The layouts that each episode has been in, for repeat masking.

Only moves within the tableau can lead back to an earlier position. So a row lists just the layouts
it has left since its last move of another kind: usually a handful, but sometimes thousands. All
rows' lists lie in one pool. A list that fills its span moves to a span twice as long, at the free
end of the pool, and a pool that is used up is packed into a new one.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .jit import inline, kernel
from .machine import equal_bits, index, move_items, short_loop
from .state import Array, join_records

Span: TypeAlias = Any

# `room` is a multiple of _LINE, since lists are read that many at a time.
SPAN = np.dtype([("at", "i8"), ("count", "i8"), ("room", "i8")])
_LINE = 8
_FREE = 0  # the pool's first line holds only the place where its free end begins
_SPARE = 512


@inline
def was_visited(span: Span, pool: Array, layout: int) -> bool:
    found = first = 0
    while first < span.count:
        short_loop()
        found |= equal_bits(pool, span.at + first, layout) & (1 << min(span.count - first, 8)) - 1
        first += _LINE
    return found != 0


@inline
def visit(span: Span, pool: Array, layout: int) -> None:
    if span.count < span.room:
        pool[index(span.at + span.count)] = layout
        span.count += 1


@inline
def make_room(span: Span, pool: Array, count: int) -> bool:
    """Let a list hold more than `count` layouts. False if the pool must be packed first."""
    if count < span.room:
        return True
    at, room = pool[_FREE], 2 * (count & -_LINE)
    if at + room > len(pool):
        return False
    move_items(pool, at, pool, span.at, span.count)
    span.at, span.room, pool[_FREE] = at, room, at + room
    return True


@kernel
def _put(spans: Array, pool: Array, row: int, layouts: Array) -> bool:
    if not make_room(spans[row], pool, len(layouts)):
        return False
    move_items(pool, spans[row].at, layouts, 0, len(layouts))
    spans[row].count = len(layouts)
    return True


@kernel
def _pack(spans: Array, pool: Array, rows: Array, new_spans: Array, new_pool: Array) -> int:
    """Copy the rows' lists as far as they fit, and return the length of pool that they need."""
    at = _LINE
    for i in range(len(rows)):
        old, new = spans[rows[i]], new_spans[i]
        new.at, new.count, new.room = at, old.count, (old.count & -_LINE) + _LINE
        at += new.room
        if at <= len(new_pool):
            move_items(new_pool, new.at, pool, old.at, old.count)
            new_pool[_FREE] = at
    return at


def _packed(spans: Array, pool: Array, rows: Array, spare: int = 0) -> tuple[Array, Array]:
    new_spans = np.empty(len(rows), SPAN)
    needed = _pack(spans, pool, rows, new_spans, pool[:0])
    new_pool = np.zeros(2 * (needed + spare) + _SPARE, np.int64)
    _pack(spans, pool, rows, new_spans, new_pool)
    return new_spans, new_pool


class Visited:
    """The lists of a batch of episodes."""

    def __init__(self, spans: Array, pool: Array) -> None:
        #: What kernels take. The two are replaced at once, so no interrupt can come between them.
        self.arrays = spans, pool

    @classmethod
    def empty(cls, count: int) -> "Visited":
        none = cls(np.zeros(1, SPAN), np.zeros(_LINE, np.int64))
        return none.take(np.zeros(count, np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Visited"]) -> "Visited":
        """A copy of several batches' lists. The pool has no free end until it is next packed."""
        each_spans, pools = zip(*(part.arrays for part in parts), strict=True)
        used = [pool[: max(pool[_FREE], _LINE)] for pool in pools]
        spans, pool = join_records(each_spans), np.concatenate(used)
        offsets = np.cumsum([0, *map(len, used[:-1])])
        spans["at"] += offsets.repeat([*map(len, each_spans)])
        pool[_FREE] = len(pool)
        return cls(spans, pool)

    def take(self, rows: Array) -> "Visited":
        """A copy of some rows' lists."""
        return Visited(*_packed(*self.arrays, rows))

    def pack(self, spare: int = 0) -> None:
        """Free the spans that lists have left, so that any list can double."""
        spans, pool = self.arrays
        self.arrays = _packed(spans, pool, np.arange(len(spans), dtype=np.int64), spare)

    def get(self, row: int) -> Array:
        spans, pool = self.arrays
        at, count, _ = spans[row].item()
        return pool[at : at + count].copy()

    def put(self, row: int, layouts: Array) -> None:
        while not _put(*self.arrays, row, layouts):
            self.pack(len(layouts))
