"""Torch's `Linear` without torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.dense import COLUMNS, multiply
from ..storage.weights import Weights


class Dense:
    """A stored layer whose inputs are first multiplied by `unit`. -1 allows any size."""

    def __init__(
        self,
        weights: Weights,
        name: str,
        inputs: int,
        outputs: int = -1,
        *,
        bias: bool = True,
        unit: Any = 1,
    ) -> None:
        [matrix] = weights.layers({f"{name}.weight": (outputs, inputs)})
        self.outputs = len(matrix)
        [offsets] = weights.layers({f"{name}.bias": (self.outputs,)}) if bias else [0]
        # The bias is the last row, and the columns are padded to what the kernel takes.
        self._matrix = np.zeros((inputs + 1, self.outputs + -self.outputs % COLUMNS), np.float32)
        self._matrix[:-1, : self.outputs] = (matrix * unit).T
        self._matrix[-1, : self.outputs] = offsets

    def __call__(self, inputs: NDArray[Any]) -> NDArray[np.float32]:
        rows = np.require(inputs, np.float32, ("C", "W")).reshape(
            len(inputs), len(self._matrix) - 1
        )
        totals = np.empty((len(rows), self._matrix.shape[1]), np.float32)
        multiply(totals, rows, self._matrix)
        return totals[:, : self.outputs]


def stacked(weights: Weights, names: Sequence[str], inputs: int, outputs: int) -> list[Dense]:
    """Layers that feed one another."""
    layers: list[Dense] = []
    for name in names:
        layers.append(Dense(weights, name, inputs, outputs if name == names[-1] else -1))
        inputs = layers[-1].outputs
    return layers


def through(layers: Sequence[Dense], activation: Callable[[Any], Any], values: Any) -> Any:
    """The output of `stacked` layers, with an activation between them."""
    for layer in layers[:-1]:
        values = activation(layer(values))
    return layers[-1](values)


def relu(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(values, np.float32(0))
