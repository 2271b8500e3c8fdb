"""What the search's value network reads of a position."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.jit import inline
from solitaire_env.engine.machine import move_items
from solitaire_env.engine.state import Array, State

from ..counts import features as counts


@dataclasses.dataclass(frozen=True, eq=False)
class FeatureSet:
    """Counts from 0 to 255 that describe a position, without reading the order of the stock."""

    #: The `features_version` of weights that read these counts.
    version: int
    #: A Numba helper `(state, work, out)` that writes each count to `out`. `work` is scratch
    #: space for counts/features.py.
    describe: Callable[[State, Any, Array], None]
    #: What each count is multiplied by, to bring them all to a like size.
    scales: NDArray[np.float32]
    #: What each count adds to the logit before any learning, so that the first games get somewhere.
    first_guess: NDArray[np.float32]

    @property
    def size(self) -> int:
        return len(self.scales)


@inline
def describe(s: State, work: counts.Work, out: Array) -> None:
    counts.describe(s, work)
    move_items(out, 0, work.counts, 0, counts.FEATURES)


_FIRST_GUESS = {"home": 0.02, "empty": 0.15, "segments": -0.05, "waste": -0.06, "over_lower": -0.02}
#: The counts of counts/features.py, which `search-v0` reads.
HAND_MADE = FeatureSet(0, describe, counts.WEIGHT / 2, counts.weigh(_FIRST_GUESS))
