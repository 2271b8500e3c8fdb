"""Random legal actions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..engine.sampling import pick_each, pick_one
from ..engine.state import Array
from ..errors import SolitaireError
from ..support.checks import whole_number
from .threads import MAX_THREADS, in_parallel

_INT8 = np.dtype(np.int8)


def sample_actions(
    masks: ArrayLike, rng: np.random.Generator | int | None = None, *, threads: int = 1
) -> Any:
    """A uniformly random allowed action: an int for one mask, an int64 array for a batch.

    `threads` share the rows of a batch, and change no result.
    """
    if not isinstance(rng, np.random.Generator):
        rng = np.random.default_rng(rng)
    flags = np.asarray(masks, order="C")
    if flags.dtype is not _INT8:
        if flags.dtype.kind not in "biuf":
            raise SolitaireError(f"a mask holds zeros and ones, not {flags.dtype} values")
        flags = np.asarray(flags.astype(bool, copy=False)).view(np.int8)
    if flags.ndim == 1:
        action = pick_one(flags, rng.random())
        if action < 0:
            raise SolitaireError("the mask allows no action")
        return action
    if flags.ndim != 2:
        raise SolitaireError(f"expected one mask or a batch of them, not shape {flags.shape}")
    return _sample_batch(flags, rng, whole_number("threads", threads, 1, MAX_THREADS))


def _sample_batch(masks: Array, rng: np.random.Generator, threads: int) -> Array:
    actions, uniforms = np.empty(len(masks), np.int64), rng.random(len(masks))

    def pick(part: int, first: int, stop: int) -> int:
        return pick_each(masks, uniforms, actions, first, stop)

    for empty_row in in_parallel(pick, len(masks), threads):
        if empty_row >= 0:
            raise SolitaireError(f"mask {empty_row} allows no action")
    return actions
