"""Dense layers. Unlike a BLAS product, no row's result depends on the rest of the batch."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from solitaire_env.engine.jit import kernel
from solitaire_env.engine.state import Array

# A tile of the result that fits in the processor's registers.
_ROWS, COLUMNS = 5, 16
_TILE_ROW = ir.VectorType(ir.FloatType(), COLUMNS)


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
        first, zeros = ir.IntType(32)(0), ir.VectorType(ir.IntType(32), COLUMNS)(None)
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
def multiply(totals: Array, inputs: Array, matrix: Array) -> None:
    """`totals = inputs @ matrix[:-1] + matrix[-1]`. The columns are a multiple of COLUMNS."""
    for row in range(0, len(inputs), _ROWS):
        for column in range(0, matrix.shape[1], COLUMNS):
            _tile(totals, inputs, matrix, row, column)


@kernel
def add_rows(totals: Array, places: Array, rows: Array) -> None:
    """`totals[places[i]] += rows[i]`, in order. Each place must be a row of `totals`."""
    for i in range(len(places)):
        total, row = totals[places[i]], rows[i]
        for column in range(len(row)):
            total[column] += row[column]
