"""Random legal actions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..engine.sampling import NO_PICK, pick_each, pick_one
from ..engine.sharing import MAX_THREADS, share, workers_for
from ..support.checks import whole_number
from .masks import as_flags, checked_masks
from .seeding import RngLike, as_generator


def sample_actions(masks: ArrayLike, rng: RngLike = None, *, threads: int = 1) -> Any:
    """A uniformly random allowed action: an int for one mask, an int64 array for a batch.

    `threads` share the rows of a batch, and change no result.
    """
    rng, flags = as_generator(rng), as_flags(masks)
    actions: Any
    if flags.ndim == 1:
        actions = lowest = pick_one(flags, rng.random())
    else:
        workers = workers_for(whole_number("threads", threads, 1, MAX_THREADS))
        actions = np.empty(len(flags), np.int64)
        share(pick_each, workers, flags, rng.random(len(flags)), actions)
        lowest = actions.min(initial=0)
    if lowest == NO_PICK:
        checked_masks(flags)  # the kernel makes the same checks, but gives no reason
    return actions
