"""The tile: coarse distances from a list of queries to a panel of rows, or to a node's boxes.

It is written as LLVM vector code, so that a group of queries stays in registers through the
column loop. It only shortlists: a row whose bit it sets is then measured by the metric's kernel.

A strip holds 16 rows, lane by lane. A lane is one column as a float, or two columns as 16-bit
integers. Integers use |x - q|² = x² + q² - 2xq and |x - q| = x + q - 2 min(x, q), which are exact
for them: a total is minus half the distance, and starts from the rows' own parts in their last
lane. Under l0, each half of a lane counts its equal columns. Under l2 a lane may also be four
columns of 8 bits, where the processor multiplies those in one instruction.
"""

import json
from functools import cache
from typing import Any, Literal, NamedTuple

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
from knnexp.engine.search.bounds import Norm

STRIP = 16  # rows in a strip, and children of a node
LEAF = 64  # rows in a panel: one bit each in a query's mask

Precision = Literal["int8", "int16", "float32", "float64"]
WHOLE = ("int8", "int16")

_I8, _I16 = ir.IntType(8), ir.IntType(16)
_LANES = {"int8": I32, "int16": I32, "float32": ir.FloatType(), "float64": F64}
ARGUMENTS = "target, queries, slots, count, numbers, lanes, weights, limits, masks, reached"


class Tile(NamedTuple):
    precision: Precision
    norm: Norm
    categories: bool
    gaps: bool


def tile_shape(precision: Precision) -> tuple[int, int]:
    """The queries and strips whose running totals fill three quarters of the vector registers."""
    features = host_features()
    if "avx512f" in features:
        strips = 24
    elif features & {"avx", "aarch64"}:
        strips = 6
    else:
        strips = 3
    strips //= 2 if precision == "float64" else 1
    return min(strips, 6), max(strips // 6, 1)


@cache
def compile_tile(tile: Tile, shape: tuple[int, int] | None) -> Any:
    """The entry for panels of rows in the given shape, or with no shape for a node's boxes."""
    recipe = json.dumps([tile, shape])
    source = f"def entry({ARGUMENTS}):\n    return emit({recipe!r}, ({ARGUMENTS}))\n"
    return compile_entry(source, {"emit": _emit})


@intrinsic
def _emit(_typing: Any, recipe: Any, arguments: Any) -> Any:
    tile, shape = json.loads(recipe.literal_value)

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        writer = _Writer(builder, Tile(*tile), *cgutils.unpack_tuple(builder, values[1]))
        writer.rows(*shape) if shape else writer.boxes()
        return I64(0)

    return types.int64(recipe, arguments), emit


class _Writer:
    def __init__(self, builder: Any, tile: Tile, *words: Any) -> None:
        self.b, self.tile = builder, tile
        self.whole, self.bytes = tile.precision in WHOLE, tile.precision == "int8"
        lane = _LANES[tile.precision]
        self.vector = ir.VectorType(lane, STRIP)
        kinds = lane, lane, I32, None, None, None, lane, F64, _I16, F64
        (
            self.target,
            self.queries,
            self.slots,
            self.count,
            self.numbers,
            self.lanes,
            self.weights,
            self.limits,
            self.masks,
            self.reached,
        ) = (
            builder.inttoptr(word, kind.as_pointer()) if kind else word
            for word, kind in zip(words, kinds, strict=True)
        )

    def rows(self, group: int, strips: int) -> None:
        """Write each listed query's 64-bit mask: whole groups first, then one query at a time."""
        b = self.b
        grouped = b.sub(self.count, b.srem(self.count, I64(group)))
        with cgutils.for_range_slice(b, I64(0), grouped, I64(group)) as (first, _):
            self._group([b.add(first, I64(i)) for i in range(group)], strips)
        with cgutils.for_range_slice(b, grouped, self.count, I64(1)) as (first, _):
            self._group([first], 4 if group * strips >= 4 else 2)

    def boxes(self) -> None:
        """Write each listed query's coarse distance to the 16 boxes, and mark the near ones."""
        b = self.b
        with cgutils.for_range(b, self.count) as loop:
            query, limit = self._query(loop.index)
            total = cgutils.alloca_once_value(b, self.vector(None))
            for lane, weight in self._columns():
                value = self._broadcast(query, lane)
                low, high = (self._strip(b.add(b.mul(lane, I64(2)), I64(end))) for end in (0, 1))
                b.store(self._to_box(b.load(total), low, high, value, weight), total)
            wide = ir.VectorType(F64, STRIP)
            reached = (b.sitofp if self.whole else b.fpext)(b.load(total), wide)
            place = b.gep(self.reached, [b.mul(loop.index, I64(STRIP))])
            b.store(reached, b.bitcast(place, wide.as_pointer()), align=1)
            near = b.fcmp_ordered("<=", reached, splat(b, limit, STRIP))
            self._store_mask(near, loop.index, I64(0))

    def _group(self, positions: list[Any], strips: int) -> None:
        b = self.b
        queries, limits = zip(*(self._query(position) for position in positions), strict=True)
        limits = tuple(self._coarse_limit(limit) for limit in limits)
        with cgutils.for_range_slice(b, I64(0), I64(LEAF // STRIP), I64(strips)) as (first, _):
            numbers = [b.add(first, I64(i)) for i in range(strips)]
            starts = [b.mul(number, self.lanes) for number in numbers]
            totals = [[self._start(query, start) for start in starts] for query in queries]
            for lane, weight in self._columns():
                rows = [self._strip(b.add(start, lane)) for start in starts]
                for query, own in zip(queries, totals, strict=True):
                    value = self._broadcast(query, lane)
                    for row, total in zip(rows, own, strict=True):
                        b.store(self._to_row(b.load(total), row, value, weight), total)
            for position, limit, own in zip(positions, limits, totals, strict=True):
                for number, total in zip(numbers, own, strict=True):
                    pair = splat(b, limit, STRIP), self._finished(b.load(total))
                    self._store_totals(pair[1], position, number)
                    near = b.icmp_signed("<=", *pair) if self.whole else b.fcmp_ordered(">=", *pair)
                    self._store_mask(near, position, number)

    def _columns(self) -> Any:
        """Open the loop over numbers, then that over categories: each lane, and its weight."""
        with cgutils.for_range(self.b, self.numbers) as loop:
            yield loop.index, None
        if self.tile.categories and not self.whole:
            with cgutils.for_range_slice(self.b, self.numbers, self.lanes, I64(1)) as (lane, _):
                yield lane, self._broadcast(self.weights, lane)

    def _query(self, position: Any) -> tuple[Any, Any]:
        b = self.b
        slot = b.sext(b.load(b.gep(self.slots, [position])), I64)
        return b.gep(self.queries, [b.mul(slot, self.lanes)]), b.load(b.gep(self.limits, [slot]))

    def _coarse_limit(self, limit: Any) -> Any:
        b = self.b
        if not self.whole:
            return b.fptrunc(limit, self.vector.element)
        finite = b.select(b.fcmp_ordered("<", limit, F64(4e9)), limit, F64(4e9))
        return b.fptosi(b.fmul(finite, F64(-0.5)), I32)

    def _start(self, query: Any, start: Any) -> Any:
        b, value = self.b, self.vector(None)
        if self.whole and self.tile.norm != "l0":
            value = b.add(
                self._strip(b.add(start, self.numbers)), self._broadcast(query, self.numbers)
            )
        return cgutils.alloca_once_value(b, value)

    def _finished(self, total: Any) -> Any:
        if not (self.whole and self.tile.norm == "l0"):
            return total
        b = self.b
        equal = b.add(b.lshr(total, self.vector(16)), b.and_(total, self.vector(0xFFFF)))
        return b.sub(equal, splat(b, b.trunc(b.mul(self.numbers, I64(2)), I32), STRIP))

    def _strip(self, index: Any) -> Any:
        return load_vector(self.b, self.b.gep(self.target, [self.b.mul(index, I64(STRIP))]), STRIP)

    def _broadcast(self, pointer: Any, lane: Any) -> Any:
        return splat(self.b, self.b.load(self.b.gep(pointer, [lane])), STRIP)

    def _store_mask(self, near: Any, position: Any, quarter: Any) -> None:
        b = self.b
        place = b.gep(self.masks, [b.add(b.mul(position, I64(LEAF // STRIP)), quarter)])
        b.store(b.bitcast(near, _I16), place)

    def _store_totals(self, totals: Any, position: Any, quarter: Any) -> None:
        """As float32, 64 for each query. Those of float64 may not fit, and are left out."""
        b, singles = self.b, ir.VectorType(ir.FloatType(), STRIP)
        if self.tile.precision != "float64":
            strip = b.add(b.mul(position, I64(LEAF // STRIP)), quarter)
            place = b.gep(b.bitcast(self.reached, singles.as_pointer()), [strip])
            b.store(b.sitofp(totals, singles) if self.whole else totals, place, align=1)

    def _to_row(self, total: Any, row: Any, query: Any, weight: Any) -> Any:
        if not self.whole:
            return self._add_term(total, row, query, weight)
        if self.bytes:  # the instruction wants one side unsigned, so 128 is added to the row's
            return self._add_products(total, self.b.xor(row, self.vector(0x80808080)), query)
        row, query = self._parts(row), self._parts(query)
        if self.tile.norm == "l0":
            equal = self.b.zext(self.b.icmp_signed("==", row, query), row.type)
            return self.b.bitcast(self.b.add(self._parts(total), equal), self.vector)
        if self.tile.norm == "l2":
            return self.b.add(total, self._pair_products(row, query))
        return self.b.add(total, self._pair_sums(self._pick("<", row, query)))

    def _to_box(self, total: Any, low: Any, high: Any, query: Any, weight: Any) -> Any:
        b = self.b
        if not self.whole:
            closest = self._pick("<", high, self._pick(">", low, query))
            return self._add_term(total, closest, query, weight)
        low, high, query = self._parts(low), self._parts(high), self._parts(query)
        gap = b.sub(self._pick(">", low, query), self._pick("<", high, query))
        if self.bytes:
            gap = call_llvm(b, f"llvm.umin.v{4 * STRIP}i8", gap.type, gap, gap.type(127))
            return self._add_products(total, *[b.bitcast(gap, self.vector)] * 2)
        if self.tile.norm == "l0":
            gap = b.zext(b.icmp_signed("!=", gap, gap.type(None)), gap.type)
            gap = b.add(gap, gap)
        squares = self.tile.norm == "l2"
        return b.add(total, self._pair_products(gap, gap) if squares else self._pair_sums(gap))

    def _add_term(self, total: Any, row: Any, query: Any, weight: Any) -> Any:
        """Ordered comparisons are false for NaN, so a gap adds nothing."""
        b, zero = self.b, self.vector(None)
        suffix = f"v{STRIP}{self.vector.element.intrinsic_name}"
        if weight is not None:
            term = b.select(b.fcmp_ordered("!=", row, query), weight, zero)
        else:
            term = b.fsub(row, query)
            if self.tile.gaps or self.tile.norm != "l2":
                term = call_llvm(b, f"llvm.fabs.{suffix}", self.vector, term)
            if self.tile.gaps:
                term = self._pick(">", term, zero)
            if self.tile.norm == "l2":
                return call_llvm(b, f"llvm.fmuladd.{suffix}", self.vector, term, term, total)
        return self._pick(">", term, total) if self.tile.norm == "max" else b.fadd(total, term)

    def _pick(self, order: str, first: Any, second: Any) -> Any:
        compare = self.b.icmp_signed if self.whole else self.b.fcmp_ordered
        return self.b.select(compare(order, first, second), first, second)

    def _parts(self, lanes: Any) -> Any:
        parts = (_I8, 4 * STRIP) if self.bytes else (_I16, 2 * STRIP)
        return self.b.bitcast(lanes, ir.VectorType(*parts))

    def _add_products(self, total: Any, unsigned: Any, signed: Any) -> Any:
        """Adds each lane's four products of bytes."""
        lanes = STRIP if "avx512vnni" in host_features() else STRIP // 2
        name = f"llvm.x86.avx512.vpdpbusd.{32 * lanes}"
        pieces = zip(
            *(split(self.b, part, lanes) for part in (total, unsigned, signed)), strict=True
        )
        return join(self.b, [call_llvm(self.b, name, own[0].type, *own) for own in pieces])

    def _pair_sums(self, halves: Any) -> Any:
        # The ones are read from memory, or LLVM would drop the product and lose the instruction.
        return self._pair_products(halves, self._parts(self._broadcast(self.weights, I64(0))))

    def _pair_products(self, first: Any, second: Any) -> Any:
        """The sum of each lane's two products: one instruction on x86."""
        b, wide = self.b, ir.VectorType(I32, 2 * STRIP)
        products = b.mul(b.sext(first, wide), b.sext(second, wide))
        even, odd = (
            b.shuffle_vector(products, products, self.vector(list(range(half, 2 * STRIP, 2))))
            for half in (0, 1)
        )
        return b.add(even, odd)
