"""The turn planner's memory, and the calls into it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.moves import MOST_MOVES
from solitaire_env.engine.state import Array

from ..kernels import planning
from ..kernels.features import FEATURES, PADDED
from ..storage.weights import Weights

_LAYER_SHAPES = {
    "first": (FEATURES, planning.WIDE),
    "first_bias": (planning.WIDE,),
    "hidden": (planning.NARROW, planning.WIDE),
    "hidden_bias": (planning.NARROW,),
    "out": (planning.NARROW,),
}


def layers_of(weights: Weights) -> dict[str, NDArray[np.float32]]:
    """The value network's arrays by name, checked for their shapes."""
    return dict(zip(_LAYER_SHAPES, weights.layers(_LAYER_SHAPES), strict=True))


class Planner:
    """Searches each turn for as long as the last `width` positions have held a new best."""

    def __init__(self, layers: Mapping[str, NDArray[Any]], width: int) -> None:
        nets = np.zeros(1, planning.NET)
        for name, shape in _LAYER_SHAPES.items():
            nets[name][0, : shape[0]] = layers[name]
        most = 6 * width
        self._moves = np.empty(MOST_MOVES + most + 2 * 156, np.int32)
        self._memory = (
            nets,
            np.zeros(1, planning.SCRATCH),
            np.zeros(most, planning.NODE),
            np.empty(most, np.int32),
            np.empty(2 << most.bit_length(), np.int64),
            self._moves,
            width,
        )

    def plan(self, states: Array) -> list[int]:
        """The moves of one turn, ending with a draw. The stock must not be empty."""
        return self._moves[: planning.plan_turn(*self._memory, states)].tolist()

    def play_to_last_draw(self, states: Array, luck: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Play out the stock for training, as `planning.play_to_last_draw` describes.

        It changes `states`, and `luck`, which has an item for each card in the stock.
        """
        stops = np.zeros((len(luck), 3, PADDED), np.uint8)
        planning.play_to_last_draw(*self._memory, states, luck, stops)
        return stops[:, :, :FEATURES]
