"""`np.interp` for every column at once. A call for each column is slow on a wide table."""

import numpy as np

from knnexp.engine.jit.decorators import kernel
from knnexp.utils.arrays import Array, Floats, read_only

_ROWS_AT_ONCE = 128  # so that a column's knots, and the rows' next values, stay in cache


def interpolate(rows: Floats, knots: Floats, values: Floats) -> Floats:
    """`knots`, ascending, and their `values` have a line for each column of the finite `rows`."""
    if len(knots) != rows.shape[1] or knots.shape != values.shape:
        raise ValueError(f"cannot interpolate {rows.shape} between {knots.shape}")
    out, places = np.empty(rows.shape), np.empty(_ROWS_AT_ONCE, np.uint64)
    rows, knots, values = (read_only(own, np.float64) for own in (rows, knots, values))
    _interpolate(rows, knots, values, np.empty(_ROWS_AT_ONCE), places, out)
    return out


@kernel
def _interpolate(
    rows: Floats, knots: Floats, values: Floats, xs: Floats, places: Array, out: Floats
) -> None:
    """The bisections of many values go in step, so that none waits for its last comparison."""
    last = knots.shape[1] - 1
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, len(rows) - start)
        for j in range(rows.shape[1]):
            at, to, size = knots[j], values[j], last + 1
            for i in range(count):
                xs[i], places[i] = rows[start + i, j], 0
            while size > 1:
                half = np.uint64(size // 2)
                for i in range(count):
                    places[i] += half * np.uint64(at[places[i] + half] <= xs[i])
                size -= size // 2
            for i in range(count):
                low = np.int64(places[i])
                high = min(low + 1, last)
                way = (xs[i] - at[low]) / (at[high] - at[low]) if at[low] < xs[i] < at[high] else 0
                out[start + i, j] = to[low] + (to[high] - to[low]) * way
