"""Network layers without torch.

Unlike a BLAS product, no row's result depends on the rest of its batch, so a game is played the
same way at any batch size.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from solitaire_env.engine.board import set_state_copying_arrays
from solitaire_env.engine.jit import kernel
from solitaire_env.engine.state import Array

from ..storage.weights import Weights

# A tile of a product that fits in the processor's registers.
_ROWS, _COLUMNS = 5, 16
_TILE_ROW = ir.VectorType(ir.FloatType(), _COLUMNS)


class Dense:
    """A stored layer whose inputs are first multiplied by `unit`. -1 allows any size."""

    __setstate__ = set_state_copying_arrays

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
        self._matrix = np.zeros((inputs + 1, self.outputs + -self.outputs % _COLUMNS), np.float32)
        self._matrix[:-1, : self.outputs] = (matrix * unit).T
        self._matrix[-1, : self.outputs] = offsets

    def __call__(self, inputs: NDArray[Any]) -> NDArray[np.float32]:
        rows = np.require(inputs, np.float32, ("C", "W")).reshape(
            len(inputs), len(self._matrix) - 1
        )
        totals = np.empty((len(rows), self._matrix.shape[1]), np.float32)
        _multiply(totals, rows, self._matrix)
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


def softmax(logits: NDArray[Any]) -> NDArray[np.float32]:
    exponentials = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float32)
    return exponentials / exponentials.sum(1, keepdims=True)


@intrinsic
def _tile(_: Any, totals: Any, inputs: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Fill the tile of `totals` that starts there. Rows past the end repeat the last one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, left, right = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args[:3], args, strict=False)
        )
        count, depth = cgutils.unpack_tuple(builder, left.shape)
        width, last = builder.extract_value(right.shape, 1), builder.sub(count, count.type(1))

        def lanes(array: Any, at: Any) -> Any:
            place = builder.gep(array.data, [builder.add(builder.mul(at, width), args[4])])
            return builder.bitcast(place, _TILE_ROW.as_pointer())

        rows = [builder.add(args[3], count.type(i)) for i in range(_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", at, count), at, last) for at in rows]
        bias = builder.load(lanes(right, depth), align=4)
        sums = [cgutils.alloca_once_value(builder, bias) for _ in rows]
        first, zeros = ir.IntType(32)(0), ir.VectorType(ir.IntType(32), _COLUMNS)(None)
        with cgutils.for_range(builder, depth) as loop:
            weights = builder.load(lanes(right, loop.index), align=4)
            for at, total in zip(rows, sums, strict=True):
                place = builder.gep(left.data, [builder.add(builder.mul(at, depth), loop.index)])
                one = builder.insert_element(_TILE_ROW(None), builder.load(place), first)
                amount = builder.shuffle_vector(one, one, zeros)
                product = builder.fmul(amount, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for at, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), lanes(out, at), align=4)

    if {totals, inputs, matrix} != {types.float32[:, ::1]}:
        return None
    return types.void(totals, inputs, matrix, types.int64, types.int64), emit


@kernel
def _multiply(totals: Array, inputs: Array, matrix: Array) -> None:
    """`totals = inputs @ matrix[:-1] + matrix[-1]`. The columns are a multiple of _COLUMNS."""
    for row in range(0, len(inputs), _ROWS):
        for column in range(0, matrix.shape[1], _COLUMNS):
            _tile(totals, inputs, matrix, row, column)


@kernel
def add_rows(totals: Array, places: Array, rows: Array) -> None:
    """`totals[places[i]] += rows[i]`, in order. Each place must be a row of `totals`."""
    for i in range(len(places)):
        total, row = totals[places[i]], rows[i]
        for column in range(len(row)):
            total[column] += row[column]
