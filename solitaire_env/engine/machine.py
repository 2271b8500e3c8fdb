"""Machine operations that Numba lacks. LLVM lowers each to what the processor has."""

import contextlib
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))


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
def i64(_: Any, number: Any) -> Any:
    """Widen to int64. A helper is compiled once for each type, or literal, that it is passed."""
    return _on_words(1, lambda builder, x: x)


@intrinsic
def index(_: Any, number: Any) -> Any:
    """An index that is not negative, which spares Numba's test for counting from the end."""
    return types.uint64(types.int64), lambda _, __, ___, args: args[0]


@intrinsic
def short_loop(_: Any) -> Any:
    """Keeps LLVM from unrolling or vectorising the loop that it is in, which slows a short one.

    It is an empty instruction that LLVM may neither drop nor spread over copies of the loop.
    """

    def emit(context: Any, builder: Any, *_: Any) -> None:
        nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        for attribute in ("convergent", "readnone", "nounwind"):
            with contextlib.suppress(ValueError):  # older llvmlite does not know the first
                nothing.attributes.add(attribute)

    return types.void(), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return _on_words(1, lambda builder, x: builder.ctpop(x))


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The index of the lowest set bit, or 64."""
    return _on_words(1, lambda builder, x: builder.cttz(x, ir.IntType(1)(0)))


@intrinsic
def highest_bit(_: Any, bits: Any) -> Any:
    """The index of the highest set bit, or -1."""
    return _on_words(1, lambda builder, x: builder.sub(_I64(63), builder.ctlz(x, ir.IntType(1)(0))))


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
def fill_bytes(_: Any, target: Any, value: Any) -> Any:
    """`target[:] = value`, for an array of bytes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        view = context.make_array(target)(context, builder, args[0])
        cgutils.memset(builder, view.data, view.nitems, args[1])

    return types.void(target, types.int8), emit


@intrinsic
def prefetch(_: Any, rows: Any, row: Any) -> Any:
    """Ask for the cache lines of `rows[row]`, which will be used soon. It need not exist."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        view = context.make_array(rows)(context, builder, args[0])
        size = builder.extract_value(view.strides, 0)
        data = builder.bitcast(view.data, _I8.as_pointer())
        first = builder.gep(data, [builder.mul(args[1], size)])
        kind = ir.FunctionType(ir.VoidType(), [first.type, _I32, _I32, _I32])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [first.type], kind)
        with cgutils.for_range_slice(builder, _I64(0), size, _I64(64)) as (offset, _):
            builder.call(hint, [builder.gep(first, [offset]), _I32(1), _I32(3), _I32(1)])

    return types.void(rows, types.int64), emit


@intrinsic
def atomic_add(_: Any, counters: Any, place: Any, amount: Any) -> Any:
    """Add to an int64 that threads share, and return what it was."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        counter = _span(context, builder, counters, args[0], args[1], _I64(1))
        return builder.atomic_rmw("add", counter, args[2], "acq_rel")

    return types.int64(counters, types.int64, types.int64), emit


@intrinsic
def atomic_read(_: Any, counters: Any, place: Any) -> Any:
    """Read an int64 that threads share, and see all that was written before it was added to."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        counter = _span(context, builder, counters, args[0], args[1], _I64(1))
        return builder.load_atomic(counter, "acquire", 8)

    return types.int64(counters, types.int64), emit


def _lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: int) -> Any:
    """The address of `lanes` items from `array[start]`, as one vector."""
    address = _span(context, builder, kind, array, start, _I64(lanes))
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(address, vector.as_pointer())


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    vector, zeros = ir.VectorType(value.type, lanes)(None), ir.VectorType(_I32, lanes)(None)
    return builder.shuffle_vector(builder.insert_element(vector, value, _I32(0)), vector, zeros)


@intrinsic
def nonzero_bits(_: Any, flags: Any, start: Any) -> Any:
    """A word whose bit `i` says whether byte `flags[start + i]` is set, for 64 bytes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        loaded = builder.load(_lanes(context, builder, flags, args[0], args[1], 64), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", loaded, loaded.type(None)), _I64)

    return types.int64(flags, types.int64), emit


@intrinsic
def meeting_bits(_: Any, sets: Any, start: Any, wanted: Any) -> Any:
    """A word whose bit `i` says whether `sets[start + i] & wanted` is not 0, for 8 int64s."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        loaded = builder.load(_lanes(context, builder, sets, args[0], args[1], 8), align=8)
        shared = builder.and_(loaded, _repeated(builder, args[2], 8))
        meets = builder.icmp_unsigned("!=", shared, loaded.type(None))
        return builder.zext(builder.bitcast(meets, _I8), _I64)

    return types.int64(sets, types.int64, types.int64), emit


@intrinsic
def above_one(_: Any, flags: Any, start: Any) -> Any:
    """Whether any of 64 bytes from `flags[start]` is neither 0 nor 1."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        loaded = builder.load(_lanes(context, builder, flags, args[0], args[1], 64), align=1)
        whole = builder.bitcast(builder.and_(loaded, loaded.type([~1] * 64)), ir.IntType(512))
        return builder.icmp_unsigned("!=", whole, whole.type(0))

    return types.boolean(flags, types.int64), emit


@intrinsic
def matching_bits(_: Any, items: Any, keep: Any, wanted: Any) -> Any:
    """A word whose bit `i` says whether `items[i] & keep == wanted & keep`, for 32 bytes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        loaded = builder.load(_lanes(context, builder, items, args[0], _I64(0), 32), align=1)
        keep, wanted = (_repeated(builder, builder.trunc(arg, _I8), 32) for arg in args[1:])
        differs = builder.and_(builder.xor(loaded, wanted), keep)
        same = builder.icmp_unsigned("==", differs, loaded.type(None))
        return builder.zext(builder.bitcast(same, _I32), _I64)

    return types.int64(items, types.int64, types.int64), emit


@intrinsic
def equal_bits(_: Any, items: Any, start: Any, wanted: Any) -> Any:
    """A word whose bit `i` says whether `items[start + i] == wanted`, for 64 bytes of items."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lanes = 512 // items.dtype.bitwidth
        loaded = builder.load(_lanes(context, builder, items, args[0], args[1], lanes), align=1)
        value = _repeated(builder, builder.trunc(args[2], loaded.type.element), lanes)
        same = builder.icmp_unsigned("==", loaded, value)
        return builder.zext(builder.bitcast(same, ir.IntType(lanes)), _I64)

    return types.int64(items, types.int64, types.int64), emit


@intrinsic
def spread_bits(_: Any, flags: Any, start: Any, bits: Any) -> Any:
    """Set byte `flags[start + i]` to bit `i` of `bits`, for 32 bytes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        lanes = builder.bitcast(builder.trunc(args[2], _I32), ir.VectorType(ir.IntType(1), 32))
        address = _lanes(context, builder, flags, args[0], args[1], 32)
        builder.store(builder.zext(lanes, ir.VectorType(_I8, 32)), address, align=1)

    return types.void(flags, types.int64, types.int64), emit


@intrinsic
def scale_bytes(_: Any, out: Any, to: Any, items: Any, start: Any, keep: Any, unit: Any) -> Any:
    """Set float `out[to + i]` to `(items[start + i] & keep) * unit`, for 16 bytes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        loaded = builder.load(_lanes(context, builder, items, args[2], args[3], 16), align=1)
        kept = builder.and_(loaded, _repeated(builder, builder.trunc(args[4], _I8), 16))
        floats = builder.uitofp(kept, ir.VectorType(ir.FloatType(), 16))
        address = _lanes(context, builder, out, args[0], args[1], 16)
        builder.store(builder.fmul(floats, _repeated(builder, args[5], 16)), address, align=4)

    return types.void(out, types.int64, items, types.int64, types.int64, types.float32), emit


@intrinsic
def test_bits(_: Any, out: Any, to: Any, items: Any, start: Any, bits: Any) -> Any:
    """Set float `out[to + i]` to bit `items[start + i]` of `bits`, for 8 bytes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        loaded = builder.load(_lanes(context, builder, items, args[2], args[3], 8), align=1)
        places = builder.zext(loaded, ir.VectorType(_I64, 8))
        shifted = builder.lshr(_repeated(builder, args[4], 8), places)
        flags = builder.trunc(shifted, ir.VectorType(ir.IntType(1), 8))
        address = _lanes(context, builder, out, args[0], args[1], 8)
        builder.store(builder.uitofp(flags, ir.VectorType(ir.FloatType(), 8)), address, align=4)

    return types.void(out, types.int64, items, types.int64, types.int64), emit


@intrinsic
def add_after(_: Any, items: Any, place: Any, amount: Any) -> Any:
    """`items[place + 1:] += amount`, for an array of 32 small integers."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _lanes(context, builder, items, args[0], _I64(0), 32)
        loaded = builder.load(address, align=1)
        vector = loaded.type
        place, amount = (_repeated(builder, builder.trunc(x, vector.element), 32) for x in args[1:])
        after = builder.icmp_signed(">", vector(list(range(32))), place)
        builder.store(builder.select(after, builder.add(loaded, amount), loaded), address, align=1)

    return types.void(items, types.int64, types.int64), emit
