"""`np.interp` for every column at once. A call for each column is slow on a wide table."""

import numpy as np

from knnexp.engine.jit.decorators import kernel
from knnexp.utils.arrays import Array, Floats, read_only

_BLOCK_ROWS = 128  # so that a column's knots, and the rows' next values, stay in cache


def interpolate(rows: Floats, knots: Floats, values: Floats) -> Floats:
    """Interpolate each column of the finite `rows` linearly between that column's knots.

    `knots` and their `values` have a line for each column. Each line of knots is ascending.
    """
    if len(knots) != rows.shape[1] or knots.shape != values.shape:
        raise ValueError(f"cannot interpolate {rows.shape} between {knots.shape}")
    out = np.empty(rows.shape)
    _interpolate(
        read_only(rows, np.float64),
        read_only(knots, np.float64),
        read_only(values, np.float64),
        np.empty(_BLOCK_ROWS),
        np.empty(_BLOCK_ROWS, np.uint64),
        out,
    )
    return out


@kernel
def _interpolate(
    rows: Floats, knots: Floats, values: Floats, xs: Floats, lower_knots: Array, out: Floats
) -> None:
    """Interpolate into `out`, with `xs` and `lower_knots` as scratch space for one block.

    A block's binary searches advance together, so that none waits for its last comparison.
    """
    last_knot = knots.shape[1] - 1
    for start in range(0, len(rows), _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, len(rows) - start)
        for j in range(rows.shape[1]):
            knot_xs = knots[j]
            knot_ys = values[j]
            for i in range(count):
                xs[i] = rows[start + i, j]
                lower_knots[i] = 0
            remaining = last_knot + 1
            while remaining > 1:
                half = np.uint64(remaining // 2)
                for i in range(count):
                    lower_knots[i] += half * np.uint64(knot_xs[lower_knots[i] + half] <= xs[i])
                remaining -= remaining // 2
            for i in range(count):
                low = np.int64(lower_knots[i])
                high = min(low + 1, last_knot)
                fraction = 0.0
                if knot_xs[low] < xs[i] < knot_xs[high]:
                    fraction = (xs[i] - knot_xs[low]) / (knot_xs[high] - knot_xs[low])
                out[start + i, j] = knot_ys[low] + (knot_ys[high] - knot_ys[low]) * fraction
