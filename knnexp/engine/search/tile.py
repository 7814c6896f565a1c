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
    F32,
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
from knnexp.engine.search.bounds import Norm

STRIP = 16  # rows in a strip, and children of a node
LEAF = 64  # rows in a panel: one bit each in a query's mask

Precision = Literal["int8", "int16", "float32", "float64"]
INTEGER_PRECISIONS = ("int8", "int16")

_LANE_TYPES = {"int8": I32, "int16": I32, "float32": F32, "float64": F64}
ARGUMENTS = "target, queries, slots, count, numbers, lanes, weights, limits, masks, reached"


class Tile(NamedTuple):
    """The kind of tile to compile."""

    precision: Precision
    norm: Norm
    categories: bool  # whether any column is categorical
    gaps: bool  # whether a numeric column may have missing values


def name_arguments(words: list[Any]) -> dict[str, Any]:
    """Pair the values that a tile is called with and their names in `ARGUMENTS`."""
    return dict(zip(ARGUMENTS.split(", "), words, strict=True))


def tile_shape(precision: Precision) -> tuple[int, int]:
    """Choose the queries and strips whose totals fill three quarters of the vector registers."""
    features = host_features()
    if "avx512f" in features:
        strips = 24
    elif features & {"avx", "aarch64"}:
        strips = 6
    else:
        strips = 3
    if precision == "float64":
        strips //= 2
    return min(strips, 6), max(strips // 6, 1)


@cache
def compile_tile(tile: Tile, shape: tuple[int, int] | None) -> Any:
    """Compile the tile for panels of rows in that shape or, with no shape, for a node's boxes."""
    recipe = json.dumps([tile, shape])
    source = f"def entry({ARGUMENTS}):\n    return emit({recipe!r}, ({ARGUMENTS}))\n"
    return compile_entry(source, {"emit": _emit})


@intrinsic
def _emit(_typing: Any, recipe: Any, arguments: Any) -> Any:
    """Write the body of the tile that the JSON `recipe` describes."""
    tile, shape = json.loads(recipe.literal_value)

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        writer = _TileWriter(builder, Tile(*tile), cgutils.unpack_tuple(builder, values[1]))
        if shape:
            group, strips = shape
            writer.rows(group, strips)
        else:
            writer.boxes()
        return I64(0)

    return types.int64(recipe, arguments), emit


class _TileWriter:
    """Writes a tile's LLVM instructions. `words` are the entry's `ARGUMENTS`, as integers."""

    def __init__(self, builder: Any, tile: Tile, words: list[Any]) -> None:
        self.b = builder
        self.tile = tile
        self.is_integer = tile.precision in INTEGER_PRECISIONS
        self.is_int8 = tile.precision == "int8"
        lane = _LANE_TYPES[tile.precision]
        self.vector = ir.VectorType(lane, STRIP)
        arguments = name_arguments(words)

        def pointer(name: str, element_type: Any) -> Any:
            return builder.inttoptr(arguments[name], element_type.as_pointer())

        self.target = pointer("target", lane)
        self.queries = pointer("queries", lane)
        self.slots = pointer("slots", I32)
        self.count = arguments["count"]
        self.numbers = arguments["numbers"]
        self.lanes = arguments["lanes"]
        self.weights = pointer("weights", lane)
        self.limits = pointer("limits", F64)
        self.masks = pointer("masks", I16)
        self.reached = pointer("reached", F64)

    def rows(self, group: int, strips: int) -> None:
        """Write each listed query's 64-bit mask: whole groups first, then one query at a time."""
        b = self.b
        grouped = b.sub(self.count, b.srem(self.count, I64(group)))
        with cgutils.for_range_slice(b, I64(0), grouped, I64(group)) as (first, _):
            self._compare_group([b.add(first, I64(i)) for i in range(group)], strips)
        with cgutils.for_range_slice(b, grouped, self.count, I64(1)) as (first, _):
            self._compare_group([first], 4 if group * strips >= 4 else 2)

    def boxes(self) -> None:
        """Write each listed query's coarse distance to the 16 boxes, and mark the near ones."""
        b = self.b
        with cgutils.for_range(b, self.count) as loop:
            query, limit = self._load_query(loop.index)
            total = cgutils.alloca_once_value(b, self.vector(None))
            for lane, weight in self._columns():
                query_lane = self._broadcast(query, lane)
                first_end = b.mul(lane, I64(2))
                low = self._load_strip(first_end)
                high = self._load_strip(b.add(first_end, I64(1)))
                b.store(self._add_box_lane(b.load(total), low, high, query_lane, weight), total)
            wide = ir.VectorType(F64, STRIP)
            to_float64 = b.sitofp if self.is_integer else b.fpext
            reached = to_float64(b.load(total), wide)
            place = b.gep(self.reached, [b.mul(loop.index, I64(STRIP))])
            b.store(reached, b.bitcast(place, wide.as_pointer()), align=1)
            near = b.fcmp_ordered("<=", reached, splat(b, limit, STRIP))
            self._store_mask(near, loop.index, I64(0))

    def _compare_group(self, positions: list[Any], strips: int) -> None:
        """Compare a group of listed queries with the panel, that many strips at a time."""
        b = self.b
        loaded = [self._load_query(position) for position in positions]
        queries = [query for query, _ in loaded]
        limits = [self._coarse_limit(limit) for _, limit in loaded]
        with cgutils.for_range_slice(b, I64(0), I64(LEAF // STRIP), I64(strips)) as (first, _):
            quarters = [b.add(first, I64(i)) for i in range(strips)]
            starts = [b.mul(quarter, self.lanes) for quarter in quarters]
            totals = [[self._start_total(query, start) for start in starts] for query in queries]
            for lane, weight in self._columns():
                rows = [self._load_strip(b.add(start, lane)) for start in starts]
                for query, query_totals in zip(queries, totals, strict=True):
                    query_lane = self._broadcast(query, lane)
                    for row, total in zip(rows, query_totals, strict=True):
                        b.store(self._add_row_lane(b.load(total), row, query_lane, weight), total)
            for position, limit, query_totals in zip(positions, limits, totals, strict=True):
                for quarter, total in zip(quarters, query_totals, strict=True):
                    self._store_strip(total, limit, position, quarter)

    def _store_strip(self, total: Any, limit: Any, position: Any, quarter: Any) -> None:
        """Store a strip's totals, and mark its rows that are within the query's limit."""
        b = self.b
        limits = splat(b, limit, STRIP)
        totals = self._finished(b.load(total))
        self._store_totals(totals, position, quarter)
        if self.is_integer:  # an integer total is minus half the distance
            near = b.icmp_signed("<=", limits, totals)
        else:
            near = b.fcmp_ordered(">=", limits, totals)
        self._store_mask(near, position, quarter)

    def _columns(self) -> Any:
        """Open the loop over numbers, then that over categories: each lane, and its weight."""
        with cgutils.for_range(self.b, self.numbers) as loop:
            yield loop.index, None
        if self.tile.categories and not self.is_integer:
            with cgutils.for_range_slice(self.b, self.numbers, self.lanes, I64(1)) as (lane, _):
                yield lane, self._broadcast(self.weights, lane)

    def _load_query(self, position: Any) -> tuple[Any, Any]:
        """Load the address and the limit of the query at that position of the list."""
        b = self.b
        slot = b.sext(b.load(b.gep(self.slots, [position])), I64)
        query = b.gep(self.queries, [b.mul(slot, self.lanes)])
        limit = b.load(b.gep(self.limits, [slot]))
        return query, limit

    def _coarse_limit(self, limit: Any) -> Any:
        """Convert a limit to the type and the units of the totals."""
        b = self.b
        if not self.is_integer:
            return b.fptrunc(limit, self.vector.element)
        finite = b.select(b.fcmp_ordered("<", limit, F64(4e9)), limit, F64(4e9))
        return b.fptosi(b.fmul(finite, F64(-0.5)), I32)

    def _start_total(self, query: Any, start: Any) -> Any:
        """Allocate a strip's running total. With integers, it starts from the rows' own parts."""
        b = self.b
        initial = self.vector(None)
        if self.is_integer and self.tile.norm != "l0":
            row_parts = self._load_strip(b.add(start, self.numbers))
            query_part = self._broadcast(query, self.numbers)
            initial = b.add(row_parts, query_part)
        return cgutils.alloca_once_value(b, initial)

    def _finished(self, total: Any) -> Any:
        """Under l0 with integers, turn counts of equal columns into minus the differing ones."""
        if not (self.is_integer and self.tile.norm == "l0"):
            return total
        b = self.b
        equal = b.add(b.lshr(total, self.vector(16)), b.and_(total, self.vector(0xFFFF)))
        columns = b.trunc(b.mul(self.numbers, I64(2)), I32)
        return b.sub(equal, splat(b, columns, STRIP))

    def _load_strip(self, index: Any) -> Any:
        return load_vector(self.b, self.b.gep(self.target, [self.b.mul(index, I64(STRIP))]), STRIP)

    def _broadcast(self, pointer: Any, lane: Any) -> Any:
        return splat(self.b, self.b.load(self.b.gep(pointer, [lane])), STRIP)

    def _store_mask(self, near: Any, position: Any, quarter: Any) -> None:
        b = self.b
        place = b.gep(self.masks, [b.add(b.mul(position, I64(LEAF // STRIP)), quarter)])
        b.store(b.bitcast(near, I16), place)

    def _store_totals(self, totals: Any, position: Any, quarter: Any) -> None:
        """Store totals as float32, 64 for each query. Those of float64 may not fit, so are not."""
        b = self.b
        singles = ir.VectorType(F32, STRIP)
        if self.tile.precision != "float64":
            strip = b.add(b.mul(position, I64(LEAF // STRIP)), quarter)
            place = b.gep(b.bitcast(self.reached, singles.as_pointer()), [strip])
            b.store(b.sitofp(totals, singles) if self.is_integer else totals, place, align=1)

    def _add_row_lane(self, total: Any, row: Any, query: Any, weight: Any) -> Any:
        """Add one lane's part of the distance between a query and 16 rows."""
        if not self.is_integer:
            return self._add_term(total, row, query, weight)
        if self.is_int8:  # the instruction wants one side unsigned, so 128 is added to the row's
            return self._add_products(total, self.b.xor(row, self.vector(0x80808080)), query)
        row = self._parts(row)
        query = self._parts(query)
        if self.tile.norm == "l0":
            equal = self.b.zext(self.b.icmp_signed("==", row, query), row.type)
            return self.b.bitcast(self.b.add(self._parts(total), equal), self.vector)
        if self.tile.norm == "l2":
            return self.b.add(total, self._pair_products(row, query))
        return self.b.add(total, self._pair_sums(self._pick("<", row, query)))

    def _add_box_lane(self, total: Any, low: Any, high: Any, query: Any, weight: Any) -> Any:
        """Add one lane's part of the distance between a query and 16 boxes."""
        b = self.b
        if not self.is_integer:
            closest = self._pick("<", high, self._pick(">", low, query))
            return self._add_term(total, closest, query, weight)
        low = self._parts(low)
        high = self._parts(high)
        query = self._parts(query)
        outside = b.sub(self._pick(">", low, query), self._pick("<", high, query))
        if self.is_int8:
            outside = call_llvm(
                b, f"llvm.umin.v{4 * STRIP}i8", outside.type, outside, outside.type(127)
            )
            packed = b.bitcast(outside, self.vector)
            return self._add_products(total, packed, packed)
        if self.tile.norm == "l0":
            outside = b.zext(b.icmp_signed("!=", outside, outside.type(None)), outside.type)
            outside = b.add(outside, outside)
        if self.tile.norm == "l2":
            return b.add(total, self._pair_products(outside, outside))
        return b.add(total, self._pair_sums(outside))

    def _add_term(self, total: Any, row: Any, query: Any, weight: Any) -> Any:
        """Add one column's term, in floats. `weight` is None unless the column is categorical.

        Ordered comparisons are false for NaN, so a missing value adds nothing.
        """
        b = self.b
        zero = self.vector(None)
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
        """Take the smaller (`<`) or the larger (`>`) in each lane, or `second` if one is NaN."""
        compare = self.b.icmp_signed if self.is_integer else self.b.fcmp_ordered
        return self.b.select(compare(order, first, second), first, second)

    def _parts(self, lanes: Any) -> Any:
        """View 32-bit lanes as the 8-bit or 16-bit columns that they hold."""
        if self.is_int8:
            return self.b.bitcast(lanes, ir.VectorType(I8, 4 * STRIP))
        return self.b.bitcast(lanes, ir.VectorType(I16, 2 * STRIP))

    def _add_products(self, total: Any, unsigned: Any, signed: Any) -> Any:
        """Add each lane's four products of bytes."""
        lanes = STRIP if "avx512vnni" in host_features() else STRIP // 2
        name = f"llvm.x86.avx512.vpdpbusd.{32 * lanes}"
        pieces = [split(self.b, operand, lanes) for operand in (total, unsigned, signed)]
        piece_type = ir.VectorType(I32, lanes)
        sums = []
        for operands in zip(*pieces, strict=True):
            sums.append(call_llvm(self.b, name, piece_type, *operands))
        return join(self.b, sums)

    def _pair_sums(self, halves: Any) -> Any:
        """Add the two halves of each lane."""
        # The ones are read from memory, or LLVM would drop the product and lose the instruction.
        return self._pair_products(halves, self._parts(self._broadcast(self.weights, I64(0))))

    def _pair_products(self, first: Any, second: Any) -> Any:
        """Add each lane's two products, which is one instruction on x86."""
        b = self.b
        wide = ir.VectorType(I32, 2 * STRIP)
        products = b.mul(b.sext(first, wide), b.sext(second, wide))
        positions = list(range(2 * STRIP))
        even = b.shuffle_vector(products, products, self.vector(positions[0::2]))
        odd = b.shuffle_vector(products, products, self.vector(positions[1::2]))
        return b.add(even, odd)
