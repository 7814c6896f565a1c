"""Σ |a − b| ** power from sparse queries to all rows, by way of the columns that they share."""

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.utils.arrays import Array, Floats, Ints

Compressed = tuple[Ints, Array, Floats]  # starts, indices and values
# Below this share of the two rows' sizes, taking the overlap from them would lose digits.
CANCELLED = 1e-3


@step
def _size(value: float, squares: bool) -> float:
    return value * value if squares else abs(value)


@step
def _merged(queries: Compressed, query: int, rows: Compressed, row: int, squares: bool) -> float:
    i, j, total = queries[0][query], rows[0][row], 0.0
    i_end, j_end = queries[0][query + 1], rows[0][row + 1]
    while i < i_end or j < j_end:
        in_query = j == j_end or (i < i_end and queries[1][i] <= rows[1][j])
        in_row = i == i_end or (j < j_end and rows[1][j] <= queries[1][i])
        a, b = queries[2][i] if in_query else 0.0, rows[2][j] if in_row else 0.0
        total += _size(a - b, squares)
        i, j = i + in_query, j + in_row
    return total


@kernel
def summed_differences(
    queries: Compressed,
    query_sizes: Floats,
    rows: Compressed,
    columns: Compressed,
    sizes: Floats,
    squares: bool,
    out: Floats,
) -> None:
    """`columns` is `rows` column by column, and a size is a row's distance from 0."""
    for query in range(len(out)):
        totals, own = out[query], query_sizes[query]
        for row in range(len(totals)):
            totals[row] = own + sizes[row]
        for cell in range(queries[0][query], queries[0][query + 1]):
            column, a = queries[1][cell], queries[2][cell]
            span = slice(columns[0][column], columns[0][column + 1])
            holders, values = columns[1][span], columns[2][span]
            for i in range(len(holders)):
                b = values[i]
                totals[holders[i]] -= 2 * a * b if squares else abs(a) + abs(b) - abs(a - b)
        close = 0
        for row in range(len(totals)):
            close += totals[row] < CANCELLED * (own + sizes[row])
        for row in range(len(totals) if close else 0):
            if totals[row] < CANCELLED * (own + sizes[row]):
                totals[row] = _merged(queries, query, rows, row, squares)


def compressed(starts: Array, indices: Array, values: Floats) -> Compressed:
    """Unsigned indices need no test for wrapping around."""
    return starts.astype(np.int64), indices.astype(np.uint32), np.array(values, dtype=np.float64)
