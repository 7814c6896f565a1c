"""Coarse copies of rows for the tile, and the most that coarseness can add to a distance.

A coarse distance may be too small, which costs only time. It may be too large by no more than the
query's slack, which is added to its limit. Clipping never widens a distance, so outliers are safe.
"""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.engine.jit.intrinsics import (
    CACHE_LINE,
    add_in_any_order,
    address_of,
    prefetch,
    prefetch_bytes,
    signed,
)
from knnexp.engine.search.tile import LEAF, STRIP, WHOLE, Precision
from knnexp.utils.arrays import Array, Floats

# With integers this small, no total of the tile leaves 32 bits.
RANGE = {"int8": 127.0, "int16": 16_000.0, "float32": 1e15, "float64": 1e150}
WHOLE_COLUMNS = 16_384
_AHEAD = 16  # rows


class CoarseGrid(NamedTuple):
    """Maps a row, whose numbers come before its categories, to `(row - centre) * scales`."""

    centre: Floats  # for each number
    scales: Floats
    edge: float  # coordinates are clipped here
    radius: float  # and a row of integers is pulled in to this length
    squares: bool  # the norm is l2
    relative: float  # the rounding error of a float, as a share of it; 0 for integers
    absolute: float  # a further error of every distance
    bias: int  # what the tile adds to the other side's integers


def rounding(precision: Precision, numbers: int, squares: bool) -> tuple[float, float]:
    """A grid's `relative` and `absolute` errors, with room to spare."""
    if precision in WHOLE:
        return 0.0, 2.0 if numbers else 0.0  # the tile halves each row's own part
    info = np.finfo(precision)
    return 2 * float(info.eps), float(info.tiny) ** 0.5 * (numbers + 1)


@step
def prefetch_row(rows: Array, row: int) -> None:
    """The processor follows a long row by itself, once it has seen the start."""
    last = min(rows.shape[1], 5 * CACHE_LINE // rows.itemsize) - 1
    prefetch_bytes(address_of(rows, row * rows.shape[1]), last * rows.itemsize)
    prefetch(rows, row, last)


@step
def _place(row: Array, grid: CoarseGrid, spare: Floats) -> float:
    """Write a row's clipped coordinates, and return their l2 or l1 length."""
    length = 0.0
    for j in range(len(grid.centre)):
        value = (row[j] - grid.centre[j]) * grid.scales[j]
        value = grid.edge if value > grid.edge else value
        value = -grid.edge if value < -grid.edge else value
        spare[j] = value
        part = value * value if grid.squares else abs(value)
        length = add_in_any_order(length, part if part == part else 0.0)
    return np.sqrt(length) if grid.squares else length


@step
def _code(value: float) -> int:
    """16 bits, equal for equal values. Small whole numbers keep their order, for the boxes."""
    bits = np.float64(value + 0.0).view(np.int64)
    mixed = (bits << 19) * 0x1E3779B97F4A7C15 >> 48  # of the digits that the rest leaves out
    return int(np.float32(value + 0.0).view(np.int32) >> 16 ^ mixed) if value == value else 0x7FFF


@step
def _round(spare: Floats, shrink: float, grid: CoarseGrid, coarse: Array) -> tuple[int, float]:
    """Write whole coordinates. Returns their own part of a total, and how far they were moved."""
    own, plain, moved = np.int32(0), np.int32(0), 0.0
    for j in range(len(grid.centre)):
        nearest = np.rint(spare[j] * shrink)
        error, whole = abs(nearest - spare[j] * shrink), np.int32(nearest)
        coarse[j] = whole
        own, plain = np.int32(own + whole * whole), np.int32(plain + whole)
        moved = add_in_any_order(moved, error * error if grid.squares else error)
    if grid.squares:
        return signed(-(own >> 1) - grid.bias * plain), np.sqrt(moved)
    return signed(-(plain >> 1)), moved


@kernel
def coarsen(
    rows: Array,
    picks: Array,
    grid: CoarseGrid,
    out: Array,
    lanes: Array,
    slack: Floats,
    spare: Floats,
) -> None:
    """Write the picked rows into zeros, with each one's error. `lanes` is `out`, lane by lane."""
    numbers = len(grid.centre)
    for i in range(len(picks)):
        prefetch_row(rows, picks[min(i + _AHEAD, len(picks) - 1)])
        row, coarse = rows[picks[i]], out[i]
        length = _place(row, grid, spare)
        error = grid.relative * length
        if grid.relative:
            for j in range(numbers):
                coarse[j] = spare[j]
            for j in range(numbers, len(row)):
                coarse[j] = row[j]
        elif numbers:
            # Pulling a far row onto the ball, like clipping, can only shorten distances.
            shrink = grid.radius / length if length > grid.radius else 1.0
            lanes[i, -1], error = _round(spare, shrink, grid, coarse)
        else:
            for j in range(len(row)):
                coarse[j] = _code(row[j])
        slack[i] = error + grid.absolute


@step
def widen_box(row: Array, low: Array, high: Array, first: bool) -> None:
    for j in range(len(low)):
        # A gap makes both ends NaN for good, and a tile takes that as no limit.
        value, least, most = row[j], low[j], high[j]
        anew = first | (value != value)
        low[j] = value if anew | (value < least) else least
        high[j] = value if anew | (value > most) else most


@kernel
def pack(coarse: Array, lanes: Array, strips: Array, lows: Array, highs: Array) -> None:
    """Turn rows into strips, and take each panel's box. `lanes` is `coarse`, seen lane by lane."""
    for i in range(len(lanes)):
        row, strip = lanes[i], strips[i // STRIP]
        for lane in range(len(row)):
            strip[lane, i % STRIP] = row[lane]
        widen_box(coarse[i], lows[i // LEAF], highs[i // LEAF], i % LEAF == 0)
