"""Seeds, and the streams of deals that they start."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..support.checks import whole_number

#: Gymnasium's `np_random_seed` once a generator has been assigned to `np_random`.
ASSIGNED = -1


def check_seed(seed: object) -> int:
    return whole_number("a seed", seed, 0)


def streams_of_seeds(seeds: Iterable[int]) -> NDArray[np.int64]:
    """Hashing keeps neighbouring seeds unrelated."""
    digests = (hashlib.blake2b(b"%x" % seed, digest_size=8).digest() for seed in seeds)
    return np.frombuffer(b"".join(digests), "<i8")


def streams_of_generator(rng: np.random.Generator, count: int) -> NDArray[np.int64]:
    return rng.integers(2**63, size=count)
