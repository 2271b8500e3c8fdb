"""Picks one set entry of each mask."""

from .jit import inline, kernel
from .machine import count_bits, lowest_bit, nonzero_bits, shift_right
from .state import Array


@inline
def _block(mask: Array, start: int) -> int:
    """Up to 64 entries from `start`, as bits."""
    if len(mask) >= 64:
        loaded = min(start, len(mask) - 64)
        return shift_right(nonzero_bits(mask, loaded), start - loaded)
    bits = 0
    for i in range(len(mask)):
        bits |= (mask[i] != 0) << i
    return bits


@inline
def _pick(mask: Array, uniform: float) -> int:
    total = 0
    for start in range(0, len(mask), 64):
        total += count_bits(_block(mask, start))
    skip = int(uniform * total)
    for start in range(0, len(mask), 64):
        bits = _block(mask, start)
        if skip < count_bits(bits):
            for _ in range(skip):
                bits &= bits - 1
            return start + lowest_bit(bits)
        skip -= count_bits(bits)
    return -1


@kernel
def pick_one(mask: Array, uniform: float) -> int:
    """The entry that a number in [0, 1) selects, or -1 if none is set."""
    return _pick(mask, uniform)


@kernel
def pick_each(masks: Array, uniforms: Array, picks: Array) -> int:
    """Fill `picks`. Returns the first row with no entry set, or -1."""
    for row in range(len(masks)):
        picks[row] = _pick(masks[row], uniforms[row])
        if picks[row] < 0:
            return row
    return -1
