"""Picks one set entry of each mask."""

from .jit import inline, kernel
from .machine import count_bits, nonzero_bits
from .state import Array


@inline
def _nth_bit(bits: int, skip: int) -> int:
    """The place of the set bit that has `skip` set bits below it, found by halving."""
    place, width = 0, 32
    while width:
        below = count_bits(bits >> place & (1 << width) - 1)
        beyond = -(below <= skip)
        place += width & beyond
        skip -= below & beyond
        width >>= 1
    return place


@inline
def _pick(mask: Array, uniform: float) -> int:
    # Blocks of 64 entries end where the mask does; what comes before them is read bit by bit or,
    # if the mask is long enough, as a block with its end cut off.
    odd, blocks = len(mask) & 63, len(mask) >> 6
    first = nonzero_bits(mask, 0) & (1 << odd) - 1 if blocks else 0
    for i in range(0 if blocks else odd):
        first |= (mask[i] != 0) << i
    total = count_bits(first)
    for block in range(blocks):
        total += count_bits(nonzero_bits(mask, odd + 64 * block))
    if not total:
        return -1

    skip, bits, start, following = int(uniform * total), first, 0, odd
    while skip >= count_bits(bits):
        skip -= count_bits(bits)
        bits, start, following = nonzero_bits(mask, following), following, following + 64
    return start + _nth_bit(bits, skip)


@kernel
def pick_one(mask: Array, uniform: float) -> int:
    """The entry that a number in [0, 1) selects, or -1 if none is set."""
    return _pick(mask, uniform)


@kernel
def pick_each(masks: Array, uniforms: Array, picks: Array, first: int, stop: int) -> int:
    """Fill `picks[first:stop]`. Returns the first row with no entry set, or -1."""
    for row in range(first, stop):
        picks[row] = _pick(masks[row], uniforms[row])
        if picks[row] < 0:
            return row
    return -1
