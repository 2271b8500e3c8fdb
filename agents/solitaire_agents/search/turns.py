"""The value network of the `search` agent, and the planner that searches a turn with it."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.moves import MOST_MOVES
from solitaire_env.engine.state import Array
from solitaire_env.support.checks import whole_number

from ..counts.features import FEATURES, PADDED
from ..storage.weights import Weights
from . import kernels as planning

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


def logits_of(layers: Mapping[str, NDArray[Any]], counts: NDArray[np.uint8]) -> NDArray[np.float32]:
    """What the planner's kernel computes for one position, for a batch of positions' features."""
    sums = counts.astype(np.float32) @ layers["first"] + layers["first_bias"]
    hidden = np.maximum(sums, 0) @ layers["hidden"].T + layers["hidden_bias"]
    return np.maximum(hidden, 0) @ layers["out"] + sums[:, -1]


class Planner:
    """Searches each turn for as long as the last `width` positions have held a new best."""

    def __init__(self, layers: Mapping[str, NDArray[Any]], width: int) -> None:
        nets = np.zeros(1, planning.NET)
        for name, shape in _LAYER_SHAPES.items():
            nets[name][0, : shape[0]] = layers[name]
        most = 6 * whole_number("width", width, 1)
        self._searching = threading.Lock()  # the kernels release the GIL, and share this memory
        # Room for any position's moves, and for a line through every node with each card sent home.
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
        with self._searching:
            return self._moves[: planning.plan_turn(*self._memory, states)].tolist()

    def judge(self, numberings: Array, states: Array, asked: Array) -> NDArray[np.float32]:
        """A logit for each `asked` action, as `planning.judge_actions` describes, and else 0."""
        values = np.zeros(len(asked), np.float32)
        with self._searching:
            planning.judge_actions(*self._memory, numberings, states, asked, values)
        return values

    def play_to_last_draw(self, states: Array, luck: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Play out the stock for training, as `planning.play_to_last_draw` describes.

        It changes `states`, and `luck`, which has an item for each card in the stock.
        """
        stops = np.zeros((len(luck), 3, PADDED), np.uint8)
        with self._searching:
            planning.play_to_last_draw(*self._memory, states, luck, stops)
        return stops[:, :, :FEATURES]
