"""A layer for inputs that are mostly 0. No row's result depends on the rest of the batch."""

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


@inline
def _nonzero_from(counts: Array, first: int) -> int:
    start = min(first, len(counts) - 64)
    return shift_right(nonzero_bits(counts, start), first - start)


@kernel
def _add_product(totals: Array, counts: Array, dense: Array, transposed: bool) -> None:
    for row in range(len(counts)):
        for first in range(0, counts.shape[1], 64):
            bits = _nonzero_from(counts[row], first)
            while bits:
                column = first + lowest_bit(bits)
                bits &= bits - 1
                to, source = (column, row) if transposed else (row, column)
                _add_scaled(totals, to, dense, source, np.float32(counts[row, column]))


def add_sparse_product(totals: Array, counts: Array, dense: Array, transposed: bool) -> None:
    """`totals += counts @ dense`, or `counts.T @ dense`, for rows of 64 bytes or more, most 0."""
    rows, inner = counts.shape[::-1] if transposed else counts.shape
    if counts.shape[1] < 64 or dense.shape[0] != inner or totals.shape != (rows, dense.shape[1]):
        raise ValueError(f"shapes {totals.shape}, {counts.shape} and {dense.shape} do not fit")
    _add_product(totals, np.ascontiguousarray(counts), dense, transposed)
