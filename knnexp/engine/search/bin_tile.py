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
    I8,
    I16,
    I32,
    I64,
    call_llvm,
    intrinsic,
    join,
    load_vector,
    splat,
    split,
)
from knnexp.engine.search.tile import ARGUMENTS, LEAF, name_arguments

BINS = 64
MAX_TOTAL = 32_767  # of a 16-bit integer

_TOTALS = ir.VectorType(I16, LEAF // 2)


@cache
def compile_bin_tile(largest_only: bool) -> Any:
    """Compile the tile. With `largest_only`, a total is the largest term instead of the sum."""
    source = f"def entry({ARGUMENTS}):\n    return emit({largest_only}, ({ARGUMENTS}))\n"
    return compile_entry(source, {"emit": _emit})


@intrinsic
def _emit(_typing: Any, largest_only: Any, arguments: Any) -> Any:
    def emit(_context: Any, b: Any, _signature: Any, values: Any) -> Any:
        words = cgutils.unpack_tuple(b, values[1])
        _write_tile(b, name_arguments(words), largest_only.literal_value)
        return I64(0)

    return types.int64(largest_only, arguments), emit


def _write_tile(b: Any, arguments: dict[str, Any], largest_only: bool) -> None:
    """Write the loop that marks, for each listed query, the panel's rows within its limit.

    A query's row of `lanes` bytes starts with its tables, and ends with their scale.
    """
    lanes = arguments["lanes"]
    with cgutils.for_range(b, arguments["count"]) as listed:
        slot = b.sext(b.load(_element(b, arguments["slots"], I32, listed.index)), I64)
        query = b.add(arguments["queries"], b.mul(slot, lanes))
        totals = _total_terms(b, arguments["target"], query, arguments["numbers"], largest_only)
        limit = b.load(_element(b, arguments["limits"], F64, slot))
        scale = b.load(_element(b, b.add(query, lanes), F64, I64(-1)))
        limits = splat(b, _integer_limit(b, limit, scale), LEAF)
        near = b.icmp_signed("<=", totals, limits)
        b.store(b.bitcast(near, I64), _element(b, arguments["masks"], I64, listed.index))


def _element(b: Any, address: Any, element_type: Any, index: Any) -> Any:
    """Point at one element of the array at an address."""
    return b.gep(b.inttoptr(address, element_type.as_pointer()), [index])


def _total_terms(b: Any, panel: Any, query: Any, columns: Any, largest_only: bool) -> Any:
    """Combine the least terms of every column, for each of the panel's 64 rows."""
    # Rows 0 to 31 stand in the even bytes, and the others in the odd ones.
    totals = [cgutils.alloca_once_value(b, _TOTALS(None)) for _ in range(2)]
    with cgutils.for_range(b, columns) as column:
        start = b.mul(column.index, I64(BINS))
        bins = load_vector(b, _element(b, panel, I8, start), LEAF)
        table = _element(b, query, I8, start)
        pairs = b.bitcast(_look_up(b, table, bins), _TOTALS)
        even_bytes = b.and_(pairs, _TOTALS(0xFF))
        odd_bytes = b.lshr(pairs, _TOTALS(8))
        for total, terms in zip(totals, (even_bytes, odd_bytes), strict=True):
            if largest_only:
                combined = call_llvm(b, "llvm.smax.v32i16", _TOTALS, b.load(total), terms)
            else:
                combined = b.add(b.load(total), terms)
            b.store(combined, total)
    return join(b, [b.load(total) for total in totals])


def _integer_limit(b: Any, limit: Any, scale: Any) -> Any:
    """Scale a limit to the units of the totals. A negative limit admits no row."""
    scaled = b.fmul(limit, scale)
    cap = F64(MAX_TOTAL)
    scaled = b.select(b.fcmp_ordered("<", scaled, cap), scaled, cap)
    scaled = b.select(b.fcmp_ordered("<", limit, F64(0)), F64(-1), scaled)
    return b.fptosi(scaled, I16)


def _look_up(b: Any, table: Any, bins: Any) -> Any:
    """Look 64 bins up in a table of 64 bytes, with the best instruction that the processor has."""
    features = host_features()
    if "avx512vbmi" in features:
        whole_table = load_vector(b, table, BINS)
        return call_llvm(b, "llvm.x86.avx512.permvar.qi.512", bins.type, whole_table, bins)
    quarters = [load_vector(b, b.gep(table, [I64(start)]), 16) for start in range(0, BINS, 16)]
    if "aarch64" in features:
        name = "llvm.aarch64.neon.tbl4.v16i8"
        pieces = split(b, bins, 16)
        return join(b, [call_llvm(b, name, piece.type, *quarters, piece) for piece in pieces])
    if "avx2" in features:
        return join(b, [_look_up_avx2(b, quarters, piece) for piece in split(b, bins, 32)])
    terms = bins
    for lane in map(I32, range(LEAF)):
        term = b.load(b.gep(table, [b.extract_element(bins, lane)]))
        terms = b.insert_element(terms, term, lane)
    return terms


def _look_up_avx2(b: Any, quarters: list[Any], bins: Any) -> Any:
    """Look 32 bins up in each quarter of the table in turn.

    AVX2 looks up in 16 bytes, and gives 0 for an index whose top bit is set.
    """
    terms = bins.type(None)
    for number, quarter in enumerate(quarters):
        index = b.add(b.xor(bins, bins.type(16 * number)), bins.type(0x70))
        table = join(b, [quarter, quarter])
        terms = b.or_(terms, call_llvm(b, "llvm.x86.avx2.pshuf.b", bins.type, table, index))
    return terms
