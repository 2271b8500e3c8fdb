"""Machine operations that Numba lacks. LLVM lowers each to what the processor has."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

_I8, _I64, _I128 = ir.IntType(8), ir.IntType(64), ir.IntType(128)


def _on_words(arity: int, emit: Callable[..., Any]) -> tuple[Any, Any]:
    return types.int64(*[types.int64] * arity), lambda _, builder, __, args: emit(builder, *args)


def _span(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: Any) -> Any:
    """The address of `array[start]`. Under NUMBA_BOUNDSCHECK, `count` items must lie there."""
    view = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        limit = builder.add(view.nitems, _I64(1))
        for place in (start, count, builder.add(start, count)):
            cgutils.do_boundscheck(context, builder, place, limit)
    return builder.gep(view.data, [start])


@intrinsic
def word(_: Any, number: Any) -> Any:
    """Widen to int64. A helper is compiled once for each type, or literal, that it is passed."""
    return _on_words(1, lambda builder, x: x)


@intrinsic
def index(_: Any, number: Any) -> Any:
    """An index known not to be negative, which spares Numba's test for counting from the end."""
    return types.uint64(types.int64), lambda _, builder, __, args: args[0]


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return _on_words(1, lambda builder, x: builder.ctpop(x))


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The index of the lowest set bit, or 64."""
    return _on_words(1, lambda builder, x: builder.cttz(x, ir.IntType(1)(0)))


@intrinsic
def shift_right(_: Any, bits: Any, places: Any) -> Any:
    """An unsigned shift. Words are int64 throughout, since Numba makes floats of mixed signs."""
    return _on_words(2, lambda builder, x, n: builder.lshr(x, n))


@intrinsic
def wrapping_add(_: Any, left: Any, right: Any) -> Any:
    """A sum that may overflow. Numba lets LLVM assume that a signed `+` does not."""
    return _on_words(2, lambda builder, x, y: builder.add(x, y))


@intrinsic
def wrapping_subtract(_: Any, left: Any, right: Any) -> Any:
    return _on_words(2, lambda builder, x, y: builder.sub(x, y))


@intrinsic
def wrapping_multiply(_: Any, left: Any, right: Any) -> Any:
    return _on_words(2, lambda builder, x, y: builder.mul(x, y))


@intrinsic
def multiply_high(_: Any, left: Any, right: Any) -> Any:
    """The upper half of the 128-bit unsigned product."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        product = builder.mul(builder.zext(x, _I128), builder.zext(y, _I128))
        return builder.trunc(builder.lshr(product, _I128(64)), _I64)

    return _on_words(2, emit)


@intrinsic
def move_items(_: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """`target[to:to + count] = source[start:start + count]`; the two may overlap."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        into = _span(context, builder, target, args[0], args[1], args[4])
        out_of = _span(context, builder, source, args[2], args[3], args[4])
        size = context.get_abi_sizeof(context.get_data_type(target.dtype))
        cgutils.raw_memmove(builder, into, out_of, args[4], size)

    if target.dtype != source.dtype:
        return None
    return types.void(target, types.int64, source, types.int64, types.int64), emit


@intrinsic
def clear_items(_: Any, target: Any, start: Any, count: Any) -> Any:
    """`target[start:start + count] = 0`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        into = _span(context, builder, target, *args)
        size = context.get_abi_sizeof(context.get_data_type(target.dtype))
        cgutils.memset(builder, into, builder.mul(args[2], _I64(size)), 0)

    return types.void(target, types.int64, types.int64), emit


@intrinsic
def nonzero_bits(_: Any, flags: Any, start: Any) -> Any:
    """A word whose bit `i` says whether byte `flags[start + i]` is set, for 64 bytes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        block = ir.VectorType(_I8, 64)
        address = _span(context, builder, flags, args[0], args[1], _I64(64))
        loaded = builder.load(builder.bitcast(address, block.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", loaded, block(None)), _I64)

    return types.int64(flags, types.int64), emit
