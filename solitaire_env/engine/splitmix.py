"""SplitMix64 (Steele, Lea and Flood, 2014): deals, streams of deals and hashes all use it."""

from hashlib import shake_128

import numpy as np
from numpy.typing import NDArray

from .jit import inline
from .machine import shift_right, wrapping_multiply

GAMMA = 0x9E3779B97F4A7C15 - 2**64
_FIRST = 0xBF58476D1CE4E5B9 - 2**64
_SECOND = 0x94D049BB133111EB - 2**64


@inline
def mix(word: int) -> int:
    """The generator's output for one value of its counter. It is one-to-one, and 0 gives 0."""
    word = wrapping_multiply(word ^ shift_right(word, 30), _FIRST)
    word = wrapping_multiply(word ^ shift_right(word, 27), _SECOND)
    return word ^ shift_right(word, 31)


def fixed_keys(label: bytes, count: int) -> NDArray[np.int64]:
    """Odd words that look random and are the same on every machine."""
    return np.frombuffer(shake_128(label).digest(8 * count), "<i8").astype(np.int64) | 1
