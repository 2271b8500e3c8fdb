"""The `greedy` agent, which has learnt nothing and does not search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules

from ..counts.candidates import lister_for
from ..counts.features import weigh
from ..counts.moves import IS_MERCI, MOVE_FEATURES
from ..players import BuiltInPolicy

# What `greedy` gains by one more of each. The draw changes none but `stock` and `waste`.
_GREEDY = weigh({"home": 8, "empty": 6, "segments": -4, "over_lower": -1, "waste": -3, "stock": -3})
_MERCI_COST = 100


class Greedy(BuiltInPolicy):
    """The move after which the position looks tidiest. It keeps the merci until it is stuck."""

    name = "greedy"

    def _logits(
        self, rules: Rules, observations: NDArray[Any], masks: NDArray[Any]
    ) -> NDArray[Any]:
        found = lister_for(rules)(observations, masks)
        changes = found.inputs[:, MOVE_FEATURES:]
        counted = np.flatnonzero(_GREEDY[: changes.shape[1]])
        gains = changes[:, counted] @ _GREEDY[counted]
        gains -= np.float32(_MERCI_COST) * found.inputs[:, IS_MERCI]
        # A shuffle that gains nothing is no better than drawing.
        gains += np.float32(0.5) * (found.actions == 0)
        logits = np.full(np.shape(masks), -np.inf, np.float32)
        logits[found.rows, found.actions] = gains
        return logits
