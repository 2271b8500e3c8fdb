"""Seeds and generators, and the streams of deals that they start."""

import hashlib
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import SolitaireError
from ..support.checks import brief, whole_number

RngLike: TypeAlias = np.random.Generator | int | None

#: Gymnasium's `np_random_seed` once a generator has been assigned to `np_random`.
ASSIGNED = -1


def as_generator(rng: RngLike) -> np.random.Generator:
    if isinstance(rng, np.random.Generator):
        return rng
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise SolitaireError(
            f"rng must be a NumPy Generator, a seed or None, not {brief(rng)}"
        ) from None


def check_seed(seed: object) -> int:
    return whole_number("a seed", seed, 0)


def streams_of_seeds(seeds: Iterable[int]) -> NDArray[np.int64]:
    """Hashing keeps neighbouring seeds unrelated."""
    digests = (hashlib.blake2b(b"%x" % seed, digest_size=8).digest() for seed in seeds)
    return np.frombuffer(b"".join(digests), "<i8")


def streams_of_generator(rng: np.random.Generator, count: int) -> NDArray[np.int64]:
    return rng.integers(2**63, size=count)
