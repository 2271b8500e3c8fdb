"""A set of position hashes: an open-addressed array whose length is a power of two."""

from .jit import inline, kernel
from .machine import shift_right
from .state import Array


@inline
def _slot(table: Array, key: int) -> int:
    """Where a key other than 0 is or the free slot for it."""
    slot = shift_right(key, 20) & len(table) - 1
    while table[slot] and table[slot] != key:
        slot = slot + 1 & len(table) - 1
    return slot


@inline
def holds(table: Array, position: int) -> bool:
    return table[_slot(table, position or 1)] != 0


@inline
def is_new(table: Array, position: int) -> bool:
    """Add a position, and say whether it was absent."""
    key = position or 1
    slot = _slot(table, key)
    new = table[slot] == 0
    table[slot] = key
    return new


@kernel
def rehash(old: Array, new: Array) -> None:
    for i in range(len(old)):
        if old[i]:
            new[_slot(new, old[i])] = old[i]
