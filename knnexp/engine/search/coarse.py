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
from knnexp.engine.search.tile import INTEGER_PRECISIONS, LEAF, STRIP, Precision
from knnexp.utils.arrays import Array, Floats

# With integers this small, no total of the tile leaves 32 bits.
MAX_COORDINATE = {"int8": 127.0, "int16": 16_000.0, "float32": 1e15, "float64": 1e150}
MAX_INTEGER_COLUMNS = 16_384
_PREFETCH_ROWS = 16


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


def rounding_errors(precision: Precision, n_numeric: int, squares: bool) -> tuple[float, float]:
    """Give a grid's `relative` and `absolute` errors, with room to spare."""
    if precision in INTEGER_PRECISIONS:
        absolute = 2.0 if n_numeric else 0.0  # the tile halves each row's own part
        return 0.0, absolute
    info = np.finfo(precision)
    return 2 * float(info.eps), float(info.tiny) ** 0.5 * (n_numeric + 1)


@step
def prefetch_row(rows: Array, row: int) -> None:
    """Start to load a row. The processor follows a long one by itself, once it has begun."""
    last = min(rows.shape[1], 5 * CACHE_LINE // rows.itemsize) - 1
    prefetch_bytes(address_of(rows, row * rows.shape[1]), last * rows.itemsize)
    prefetch(rows, row, last)


@step
def _write_coordinates(row: Array, grid: CoarseGrid, coordinates: Floats) -> float:
    """Write a row's clipped coordinates, and return their l2 or l1 length."""
    length = 0.0
    for j in range(len(grid.centre)):
        coordinate = (row[j] - grid.centre[j]) * grid.scales[j]
        coordinate = grid.edge if coordinate > grid.edge else coordinate
        coordinate = -grid.edge if coordinate < -grid.edge else coordinate
        coordinates[j] = coordinate
        part = coordinate * coordinate if grid.squares else abs(coordinate)
        length = add_in_any_order(length, 0.0 if np.isnan(part) else part)
    return np.sqrt(length) if grid.squares else length


@step
def _hash_category(category: float) -> int:
    """Hash a category to 16 bits. Small whole numbers keep their order, for the boxes."""
    category += 0.0  # -0.0 becomes 0.0
    bits = np.float64(category).view(np.int64)
    leading = np.float32(category).view(np.int32) >> 16
    mixed = (bits << 19) * 0x1E3779B97F4A7C15 >> 48  # of the digits that `leading` leaves out
    return 0x7FFF if np.isnan(category) else int(leading ^ mixed)


@step
def _round_coordinates(
    coordinates: Floats, shrink: float, grid: CoarseGrid, coarse: Array
) -> tuple[int, float]:
    """Write integer coordinates. Return the row's part of a total, and how far it was moved."""
    sum_of_squares = np.int32(0)
    plain_sum = np.int32(0)
    moved = 0.0
    for j in range(len(grid.centre)):
        nearest = np.rint(coordinates[j] * shrink)
        error = abs(nearest - coordinates[j] * shrink)
        rounded = np.int32(nearest)
        coarse[j] = rounded
        sum_of_squares = np.int32(sum_of_squares + rounded * rounded)
        plain_sum = np.int32(plain_sum + rounded)
        moved = add_in_any_order(moved, error * error if grid.squares else error)
    if grid.squares:
        return signed(-(sum_of_squares >> 1) - grid.bias * plain_sum), np.sqrt(moved)
    return signed(-(plain_sum >> 1)), moved


@kernel
def coarsen(
    rows: Array,
    picks: Array,
    grid: CoarseGrid,
    out: Array,
    lanes: Array,
    slack: Floats,
    coordinates: Floats,
) -> None:
    """Write coarse copies of the picked rows to `out`, and each one's error to `slack`.

    `out` must start as zeros. `lanes` is the same memory, seen lane by lane.
    """
    n_numeric = len(grid.centre)
    for i in range(len(picks)):
        prefetch_row(rows, picks[min(i + _PREFETCH_ROWS, len(picks) - 1)])
        row = rows[picks[i]]
        coarse = out[i]
        length = _write_coordinates(row, grid, coordinates)
        error = grid.relative * length
        if grid.relative:
            for j in range(n_numeric):
                coarse[j] = coordinates[j]
            for j in range(n_numeric, len(row)):
                coarse[j] = row[j]
        elif n_numeric:
            # Pulling a far row onto the ball, like clipping, can only shorten distances.
            shrink = grid.radius / length if length > grid.radius else 1.0
            lanes[i, -1], error = _round_coordinates(coordinates, shrink, grid, coarse)
        else:
            for j in range(len(row)):
                coarse[j] = _hash_category(row[j])
        slack[i] = error + grid.absolute


@step
def widen_box(row: Array, low: Array, high: Array, first: bool) -> None:
    """Widen a box to hold a row. The `first` row of a box replaces what was there."""
    for j in range(len(low)):
        # A missing value makes both ends NaN for good, and a tile takes that as no limit.
        coordinate = row[j]
        least = low[j]
        most = high[j]
        replace = first | (coordinate != coordinate)
        low[j] = coordinate if replace | (coordinate < least) else least
        high[j] = coordinate if replace | (coordinate > most) else most


@kernel
def pack(coarse: Array, lanes: Array, strips: Array, lows: Array, highs: Array) -> None:
    """Turn rows into strips, and take each panel's box. `lanes` is `coarse`, seen lane by lane."""
    for i in range(len(lanes)):
        row = lanes[i]
        strip = strips[i // STRIP]
        for lane in range(len(row)):
            strip[lane, i % STRIP] = row[lane]
        widen_box(coarse[i], lows[i // LEAF], highs[i // LEAF], i % LEAF == 0)
