"""Random legal actions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._engine.sampling import pick_each, pick_one
from .._errors import SolitaireError

_INT8 = np.dtype(np.int8)


def sample_actions(masks: ArrayLike, rng: np.random.Generator | int | None = None) -> Any:
    """A uniformly random allowed action: an int for one mask, an int64 array for a batch."""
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
    actions = np.empty(len(flags), np.int64)
    empty_row = pick_each(flags, rng.random(len(flags)), actions)
    if empty_row >= 0:
        raise SolitaireError(f"mask {empty_row} allows no action")
    return actions
