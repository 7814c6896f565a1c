"""Small machine operations that numba has no spelling for.

Each `@intrinsic` takes the numba types of its arguments. It returns its signature and an `emit`
function, which writes the LLVM instructions.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

from knnexp.engine.jit.decorators import Function

I8 = ir.IntType(8)
I16 = ir.IntType(16)
I32 = ir.IntType(32)
I64 = ir.IntType(64)
F32 = ir.FloatType()
F64 = ir.DoubleType()

# `count_below` reads whole vectors, so this many infinities must follow its values.
PADDING = 8
CACHE_LINE = 64  # bytes

# An index that numba knows is not negative needs no test for wrapping around.
unsigned = cast(Callable[[Any], int], np.uint64)
# Given a bare constant, numba would compile a step once more for that very value.
signed = cast(Callable[[Any], int], np.int64)


def intrinsic(definition: Function) -> Any:
    """Define an intrinsic that sees the values of its constant arguments."""
    return _intrinsic(prefer_literal=True)(definition)


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """Repeat one value in every lane of a vector."""
    single = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(I32, lanes)(None))


def split(builder: Any, vector: Any, lanes: int) -> list[Any]:
    """Cut a vector into pieces of that many lanes."""
    places = ir.VectorType(I32, lanes)
    return [
        builder.shuffle_vector(vector, vector, places(list(range(start, start + lanes))))
        for start in range(0, vector.type.count, lanes)
    ]


def join(builder: Any, pieces: list[Any]) -> Any:
    """Join vectors into one. Their number must be a power of two."""
    if len(pieces) == 1:
        return pieces[0]
    middle = len(pieces) // 2
    first = join(builder, pieces[:middle])
    second = join(builder, pieces[middle:])
    lanes = 2 * first.type.count
    return builder.shuffle_vector(first, second, ir.VectorType(I32, lanes)(list(range(lanes))))


def load_vector(builder: Any, pointer: Any, lanes: int) -> Any:
    """Load that many consecutive values as a vector. They need not be aligned."""
    vector = ir.VectorType(pointer.type.pointee, lanes)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)


def call_llvm(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    """Call one of LLVM's built-in functions by its name."""
    signature = ir.FunctionType(return_type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _data_pointer(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


@intrinsic
def call(_typing: Any, address: Any, arguments: Any) -> Any:
    """Call an entry by its address, with a tuple of integers and arrays (as their addresses)."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        passed = cgutils.unpack_tuple(builder, values[1])
        words = []
        for kind, argument in zip(arguments, passed, strict=True):
            if isinstance(kind, types.Array):
                data = _data_pointer(context, builder, kind, argument)
                words.append(builder.ptrtoint(data, I64))
            else:
                words.append(context.cast(builder, argument, kind, types.int64))
        entry = ir.FunctionType(I64, [I64] * len(words))
        return builder.call(builder.inttoptr(values[0], entry.as_pointer()), words)

    return types.int64(types.int64, arguments), emit


def _define_guarded_call(fallback: float) -> Any:
    @intrinsic
    def guarded_call(typing: Any, function: Any, arguments: Any) -> Any:
        """Give `function(*arguments)`, or the fallback if it raises. `try` compiles far slower."""
        kinds = function.get_call_type(typing, tuple(arguments), {}).args
        compiled = function.dispatcher.overloads[kinds]
        if compiled.signature.return_type != types.float64:
            return None

        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            context.add_linking_libs([compiled.library])
            given = cgutils.unpack_tuple(builder, values[1])
            status, returned = context.call_internal_no_propagate(
                builder, compiled.fndesc, compiled.signature, given
            )
            return builder.select(status.is_error, F64(fallback), returned)

        return types.float64(function, arguments), emit

    return guarded_call


call_or_nan = _define_guarded_call(float("nan"))
call_or_minus_infinity = _define_guarded_call(float("-inf"))


def _define_array_view(readonly: bool) -> Any:
    @intrinsic
    def view(_typing: Any, address: Any, shape: Any, dtype: Any) -> Any:
        """View the memory at an address as an array in C order."""
        kind = types.Array(dtype.dtype, len(shape), "C", readonly=readonly)

        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            array = context.make_array(kind)(context, builder)
            element_type = context.get_data_type(kind.dtype)
            sizes = cgutils.unpack_tuple(builder, values[1])
            strides = [I64(context.get_abi_sizeof(element_type))]
            for size in reversed(sizes[1:]):
                strides.insert(0, builder.mul(strides[0], size))
            data = builder.inttoptr(values[0], element_type.as_pointer())
            context.populate_array(
                array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return kind(types.int64, types.UniTuple(types.int64, len(shape)), dtype), emit

    return view


# The array at an address: `(address, shape, dtype)`.
readable = _define_array_view(readonly=True)
writable = _define_array_view(readonly=False)


@intrinsic
def add_in_any_order(_typing: Any, _total: Any, _term: Any) -> Any:
    """Add to a total that may be vectorised. The arithmetic within the term keeps its order."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.fadd(*values, flags=("reassoc", "nsz"))

    return types.float64(types.float64, types.float64), emit


@intrinsic
def larger_or_invalid(_typing: Any, _total: Any, _term: Any) -> Any:
    """Take the larger of two distances, as bits: that vectorises, and keeps NaN or a negative."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        total = values[0]
        term = builder.fadd(values[1], F64(0.0))  # -0.0 becomes 0.0
        bits = [builder.bitcast(number, I64) for number in (total, term)]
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
    """Start to load a stretch of memory, which is about to be read."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        start = builder.inttoptr(values[0], cgutils.voidptr_t)
        with cgutils.for_range_slice(builder, I64(0), values[1], I64(CACHE_LINE)) as (offset, _):
            _prefetch(builder, builder.gep(start, [offset]))

    return types.none(types.int64, types.int64), emit


def _prefetch(builder: Any, address: Any) -> None:
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@intrinsic
def lowest_bit(_typing: Any, _mask: Any) -> Any:
    """Find the position of the lowest set bit. The mask must not be 0."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def count_below(_typing: Any, array: Any, _count: Any, _pivot: Any) -> Any:
    """Count how many of the first `count` values are less than the pivot."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = _data_pointer(context, builder, array, values[0])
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
    """Give the address of one element, counted in C order. A slice is far slower to compile."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = _data_pointer(context, builder, array, values[0])
        return builder.ptrtoint(builder.gep(data, [values[1]]), I64)

    return types.int64(array, types.int64), emit


@intrinsic
def panel_pivot(_typing: Any, totals: Any, _unit: Any, _needed: Any) -> Any:
    """Bisect for a key that `needed` of a panel's 64 keys, or a few more, do not exceed.

    A row's key is `abs(total) * unit`.
    """

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        b = builder
        keys = load_vector(b, _data_pointer(context, b, totals, values[0]), 64)
        keys = call_llvm(b, "llvm.fabs.v64f32", keys.type, keys)
        bits = b.bitcast(keys, ir.VectorType(I32, 64))
        low = F32(0)
        high = b.bitcast(call_llvm(b, "llvm.vector.reduce.umax.v64i32", I32, bits), F32)
        for _ in range(8):
            pivot = b.fmul(b.fadd(low, high), F32(0.5))
            within = b.bitcast(b.fcmp_ordered("<=", keys, splat(b, pivot, 64)), I64)
            enough = b.icmp_signed(">=", b.ctpop(within), values[2])
            low = b.select(enough, low, pivot)
            high = b.select(enough, pivot, high)
        return b.fmul(b.fpext(high, F64), values[1])

    return types.float64(totals, types.float64, types.int64), emit
