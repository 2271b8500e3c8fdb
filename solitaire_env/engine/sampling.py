"""Picks one set entry of each mask."""

from .jit import helper, inline, kernel
from .machine import above_one, count_bits, i64, nonzero_bits, prefetch, short_loop
from .sharing import next_rows
from .state import Array

NO_PICK = -1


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


@helper
def _pick(mask: Array, uniform: float) -> int:
    # Blocks of 64 entries end where the mask does; what comes before them is read bit by bit or,
    # if the mask is long enough, as a block with its end cut off.
    odd, blocks = len(mask) & 63, len(mask) >> 6
    first = nonzero_bits(mask, 0) & (1 << odd) - 1 if blocks else 0
    nonsense = blocks > 0 and above_one(mask, 0)
    for i in range(0 if blocks else odd):
        short_loop()
        first |= (mask[i] != 0) << i
        nonsense |= mask[i] & ~1 != 0
    total = count_bits(first)
    for block in range(blocks):
        short_loop()
        total += count_bits(nonzero_bits(mask, odd + 64 * block))
        nonsense |= above_one(mask, odd + 64 * block)
    if nonsense or not total:
        return NO_PICK

    skip, bits, start, following = int(uniform * total), first, 0, odd
    # Only if another thread clears the mask meanwhile can it end first.
    while skip >= count_bits(bits) and following < len(mask):
        skip -= count_bits(bits)
        bits, start, following = nonzero_bits(mask, following), following, following + 64
    return start + _nth_bit(bits, skip)


@kernel
def pick_one(mask: Array, uniform: float) -> int:
    """The entry that a number in [0, 1) selects. NO_PICK unless it is zeros and some ones."""
    return _pick(mask, uniform)


@kernel
def pick_each(
    job: Array, calls: Array, worker: int, masks: Array, uniforms: Array, picks: Array
) -> None:
    first, stop = next_rows(job, calls, worker, len(masks), i64(0))
    while first < stop:
        for row in range(first, stop):
            prefetch(masks, row + 2)
            picks[row] = _pick(masks[row], uniforms[row])
        first, stop = next_rows(job, calls, worker, len(masks), stop - first)
