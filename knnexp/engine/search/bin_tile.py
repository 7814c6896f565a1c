"""The tile of a monotone metric: for 64 rows at once, the sum of their bins' least terms.

A panel holds a byte for each row and column, which numbers the value's bin. A query brings a table
of 64 bytes for each column, and looking 64 bytes up in that is one to four shuffles.
"""

from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from knnexp.engine.jit.decorators import compile_entry
from knnexp.engine.jit.host import host_features
from knnexp.engine.jit.intrinsics import (
    F64,
    I32,
    I64,
    call_llvm,
    intrinsic,
    join,
    load_vector,
    splat,
    split,
)
from knnexp.engine.search.tile import ARGUMENTS, LEAF

BINS = 64
LARGEST_TOTAL = 32_767

_I8, _I16 = ir.IntType(8), ir.IntType(16)
_TOTALS = ir.VectorType(_I16, LEAF // 2)


@cache
def compile_bin_tile(largest_only: bool) -> Any:
    source = f"def entry({ARGUMENTS}):\n    return emit({largest_only}, ({ARGUMENTS}))\n"
    return compile_entry(source, {"emit": _emit})


@intrinsic
def _emit(_typing: Any, largest_only: Any, arguments: Any) -> Any:
    """A query's row of `lanes` bytes starts with its tables, and ends with their scale."""

    def emit(_context: Any, b: Any, _signature: Any, values: Any) -> Any:
        words = cgutils.unpack_tuple(b, values[1])
        panel, queries, slots, count, columns, lanes, _, limits, masks, _ = words

        def at(address: Any, kind: Any, index: Any) -> Any:
            return b.gep(b.inttoptr(address, kind.as_pointer()), [index])

        with cgutils.for_range(b, count) as listed:
            slot = b.sext(b.load(at(slots, I32, listed.index)), I64)
            query = b.add(queries, b.mul(slot, lanes))
            # Rows 0 to 31 stand in the even bytes, and the others in the odd ones.
            totals = [cgutils.alloca_once_value(b, _TOTALS(None)) for _ in range(2)]
            with cgutils.for_range(b, columns) as column:
                start = b.mul(column.index, I64(BINS))
                bins = load_vector(b, at(panel, _I8, start), LEAF)
                pairs = b.bitcast(_look_up(b, at(query, _I8, start), bins), _TOTALS)
                halves = b.and_(pairs, _TOTALS(0xFF)), b.lshr(pairs, _TOTALS(8))
                for total, terms in zip(totals, halves, strict=True):
                    if largest_only.literal_value:
                        both = call_llvm(b, "llvm.smax.v32i16", _TOTALS, b.load(total), terms)
                    else:
                        both = b.add(b.load(total), terms)
                    b.store(both, total)
            limit = b.load(at(limits, F64, slot))
            scaled = b.fmul(limit, b.load(at(b.add(query, lanes), F64, I64(-1))))
            most = F64(LARGEST_TOTAL)
            scaled = b.select(b.fcmp_ordered("<", scaled, most), scaled, most)
            scaled = b.select(b.fcmp_ordered("<", limit, F64(0)), F64(-1), scaled)
            whole = splat(b, b.fptosi(scaled, _I16), LEAF)
            near = b.icmp_signed("<=", join(b, [b.load(total) for total in totals]), whole)
            b.store(b.bitcast(near, I64), at(masks, I64, listed.index))
        return I64(0)

    return types.int64(largest_only, arguments), emit


def _look_up(b: Any, table: Any, bins: Any) -> Any:
    features = host_features()
    if "avx512vbmi" in features:
        whole = load_vector(b, table, BINS)
        return call_llvm(b, "llvm.x86.avx512.permvar.qi.512", bins.type, whole, bins)
    quarters = [load_vector(b, b.gep(table, [I64(start)]), 16) for start in range(0, BINS, 16)]
    if "aarch64" in features:
        name = "llvm.aarch64.neon.tbl4.v16i8"
        return join(b, [call_llvm(b, name, own.type, *quarters, own) for own in split(b, bins, 16)])
    if "avx2" in features:
        return join(b, [_shuffled(b, quarters, own) for own in split(b, bins, 32)])
    found = bins
    for lane in map(I32, range(LEAF)):
        term = b.load(b.gep(table, [b.extract_element(bins, lane)]))
        found = b.insert_element(found, term, lane)
    return found


def _shuffled(b: Any, quarters: list[Any], bins: Any) -> Any:
    """AVX2 looks up in 16 bytes, and gives 0 for an index whose top bit is set."""
    found = bins.type(None)
    for number, quarter in enumerate(quarters):
        index = b.add(b.xor(bins, bins.type(16 * number)), bins.type(0x70))
        table = join(b, [quarter, quarter])
        found = b.or_(found, call_llvm(b, "llvm.x86.avx2.pshuf.b", bins.type, table, index))
    return found
