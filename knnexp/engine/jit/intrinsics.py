"""Small machine operations that numba has no spelling for."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

from knnexp.engine.jit.decorators import Function

I32, I64, F64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()

# `count_below` reads whole vectors, so this many infinities must follow its values.
PADDING = 8
CACHE_LINE = 64  # bytes

# An index that numba knows is not negative needs no test for wrapping around.
unsigned = cast(Callable[[Any], int], np.uint64)
# Given a bare constant, numba would compile a step once more for that very value.
signed = cast(Callable[[Any], int], np.int64)


def intrinsic(definition: Function) -> Any:
    return _intrinsic(prefer_literal=True)(definition)


def splat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(I32, lanes)(None))


def split(builder: Any, vector: Any, lanes: int) -> list[Any]:
    places = ir.VectorType(I32, lanes)
    return [
        builder.shuffle_vector(vector, vector, places(list(range(start, start + lanes))))
        for start in range(0, vector.type.count, lanes)
    ]


def join(builder: Any, pieces: list[Any]) -> Any:
    """One vector from a power of two of them."""
    if len(pieces) == 1:
        return pieces[0]
    first, second = (
        join(builder, pieces[: len(pieces) // 2]),
        join(builder, pieces[len(pieces) // 2 :]),
    )
    lanes = 2 * first.type.count
    return builder.shuffle_vector(first, second, ir.VectorType(I32, lanes)(list(range(lanes))))


def load_vector(builder: Any, pointer: Any, lanes: int) -> Any:
    vector = ir.VectorType(pointer.type.pointee, lanes)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


@intrinsic
def call(_typing: Any, address: Any, arguments: Any) -> Any:
    """Call an entry by its address, with a tuple of integers and arrays (as their addresses)."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        words = [
            builder.ptrtoint(context.make_array(kind)(context, builder, value).data, I64)
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        entry = ir.FunctionType(I64, [I64] * len(words))
        return builder.call(builder.inttoptr(values[0], entry.as_pointer()), words)

    return types.int64(types.int64, arguments), emit


@intrinsic
def or_nan(typing: Any, function: Any, arguments: Any) -> Any:
    """`function(*arguments)`, or NaN if it raises an error. `try` is far slower to compile."""
    kinds = function.get_call_type(typing, tuple(arguments), {}).args
    compiled = function.dispatcher.overloads[kinds]
    if compiled.signature.return_type != types.float64:
        return None

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        context.add_linking_libs([compiled.library])
        given = cgutils.unpack_tuple(builder, values[1])
        status, value = context.call_internal_no_propagate(
            builder, compiled.fndesc, compiled.signature, given
        )
        return builder.select(status.is_error, F64(float("nan")), value)

    return types.float64(function, arguments), emit


def _viewer(readonly: bool) -> Any:
    @intrinsic
    def view(_typing: Any, address: Any, shape: Any, dtype: Any) -> Any:
        kind = types.Array(dtype.dtype, len(shape), "C", readonly=readonly)

        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            array = context.make_array(kind)(context, builder)
            item = context.get_data_type(kind.dtype)
            sizes = cgutils.unpack_tuple(builder, values[1])
            strides = [I64(context.get_abi_sizeof(item))]
            for size in sizes[:0:-1]:
                strides.insert(0, builder.mul(strides[0], size))
            data = builder.inttoptr(values[0], item.as_pointer())
            context.populate_array(
                array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return kind(types.int64, types.UniTuple(types.int64, len(shape)), dtype), emit

    return view


# The array at an address: `(address, shape, dtype)`.
readable, writable = _viewer(readonly=True), _viewer(readonly=False)


@intrinsic
def add_in_any_order(_typing: Any, _total: Any, _term: Any) -> Any:
    """An addition that may be vectorised, with no licence to reorder the term's own arithmetic."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.fadd(*values, flags=("reassoc", "nsz"))

    return types.float64(types.float64, types.float64), emit


@intrinsic
def larger_or_invalid(_typing: Any, _total: Any, _term: Any) -> Any:
    """The maximum of two distances. Compared as bits, it vectorises and keeps NaN or a negative."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        total, term = values[0], builder.fadd(values[1], F64(0.0))  # -0.0 becomes 0.0
        bits = (builder.bitcast(value, I64) for value in (total, term))
        return builder.bitcast(call_llvm(builder, "llvm.umax.i64", I64, *bits), F64)

    return types.float64(types.float64, types.float64), emit


@intrinsic
def prefetch(_typing: Any, rows: Any, _row: Any, _column: Any) -> Any:
    """Start to load one cell of a matrix, which is about to be read."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        array = context.make_array(rows)(context, builder, values[0])
        cell = cgutils.get_item_pointer(context, builder, rows, array, values[1:])
        _prefetch(builder, builder.bitcast(cell, cgutils.voidptr_t))

    return types.none(rows, types.int64, types.int64), emit


@intrinsic
def prefetch_bytes(_typing: Any, _address: Any, _count: Any) -> Any:
    """The same for a whole stretch of memory."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        start = builder.inttoptr(values[0], cgutils.voidptr_t)
        with cgutils.for_range_slice(builder, I64(0), values[1], I64(CACHE_LINE)) as (offset, _):
            _prefetch(builder, builder.gep(start, [offset]))

    return types.none(types.int64, types.int64), emit


def _prefetch(builder: Any, address: Any) -> None:
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@intrinsic
def lowest_bit(_typing: Any, _mask: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def count_below(_typing: Any, array: Any, _count: Any, _pivot: Any) -> Any:
    """How many of the first `count` values are less than the pivot."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        pivot = splat(builder, values[2], PADDING)
        counters = ir.VectorType(I64, PADDING)
        counts = cgutils.alloca_once_value(builder, counters(None))
        with cgutils.for_range_slice(builder, I64(0), values[1], I64(PADDING)) as (start, _):
            keys = load_vector(builder, builder.gep(data, [start]), PADDING)
            below = builder.zext(builder.fcmp_ordered("<", keys, pivot), counters)
            builder.store(builder.add(builder.load(counts), below), counts)
        name = f"llvm.vector.reduce.add.v{PADDING}i64"
        return call_llvm(builder, name, I64, builder.load(counts))

    return types.int64(array, types.int64, types.float64), emit


@intrinsic
def address_of(_typing: Any, array: Any, _index: Any) -> Any:
    """That of one item, counted in C order. A slice would take far longer to compile."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.ptrtoint(builder.gep(data, [values[1]]), I64)

    return types.int64(array, types.int64), emit


@intrinsic
def panel_pivot(_typing: Any, totals: Any, _unit: Any, _needed: Any) -> Any:
    """A key that `needed` or a few more of 64 keys do not exceed, each `abs(total) * unit`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        b, single = builder, ir.FloatType()
        keys = load_vector(b, context.make_array(totals)(context, b, values[0]).data, 64)
        keys = call_llvm(b, "llvm.fabs.v64f32", keys.type, keys)
        bits = b.bitcast(keys, ir.VectorType(I32, 64))
        low = single(0)
        high = b.bitcast(call_llvm(b, "llvm.vector.reduce.umax.v64i32", I32, bits), single)
        for _ in range(8):
            pivot = b.fmul(b.fadd(low, high), single(0.5))
            within = b.bitcast(b.fcmp_ordered("<=", keys, splat(b, pivot, 64)), I64)
            enough = b.icmp_signed(">=", b.ctpop(within), values[2])
            low, high = b.select(enough, low, pivot), b.select(enough, pivot, high)
        return b.fmul(b.fpext(high, F64), values[1])

    return types.float64(totals, types.float64, types.int64), emit
