"""Network layers, a row at a time. Unlike a BLAS product, no row's result depends on the batch."""

from typing import Any

import numpy as np

from solitaire_env.engine.jit import inline, kernel
from solitaire_env.engine.machine import add_multiple, lowest_bit, nonzero_bits, shift_right
from solitaire_env.engine.state import Array


@inline
def _add_scaled(totals: Array, to: int, rows: Array, source: int, amount: Any) -> None:
    width, row = totals.shape[1], rows[source]
    total = totals[to]
    for i in range(width >> 4):
        add_multiple(total, row, 16 * i, amount)
    for i in range(width & ~15, width):
        total[i] += row[i] * amount


@kernel
def add_product(totals: Array, inputs: Array, weights: Array) -> None:
    """`totals += inputs @ weights`."""
    for row in range(len(inputs)):
        for i in range(inputs.shape[1]):
            if inputs[row, i] != 0:
                _add_scaled(totals, row, weights, i, inputs[row, i])


@inline
def _nonzero_from(counts: Array, first: int) -> int:
    start = min(first, len(counts) - 64)
    return shift_right(nonzero_bits(counts, start), first - start)


@kernel
def add_sparse_product(totals: Array, counts: Array, dense: Array, transposed: bool) -> None:
    """`totals += counts @ dense`, or `counts.T @ dense`, for rows of 64 bytes or more, most 0."""
    for row in range(len(counts)):
        for first in range(0, counts.shape[1], 64):
            bits = _nonzero_from(counts[row], first)
            while bits:
                column = first + lowest_bit(bits)
                bits &= bits - 1
                to, source = (column, row) if transposed else (row, column)
                _add_scaled(totals, to, dense, source, np.float32(counts[row, column]))
