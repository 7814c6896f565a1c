"""Σ |a − b| ** power from sparse queries to all rows, by way of the columns that they share."""

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.utils.arrays import Array, Floats, Ints

Compressed = tuple[Ints, Array, Floats]  # SciPy's `indptr`, `indices` and `data`
# A total below this share of the two rows' sizes has lost digits, and is summed again directly.
MIN_RELATIVE_TOTAL = 1e-3


@step
def _term(difference: float, squares: bool) -> float:
    return difference * difference if squares else abs(difference)


@step
def _sum_directly(
    queries: Compressed, query: int, rows: Compressed, row: int, squares: bool
) -> float:
    """Sum the terms of one query and one row, by walking through the columns of both in order."""
    query_starts, query_columns, query_values = queries
    row_starts, row_columns, row_values = rows
    i = query_starts[query]
    i_end = query_starts[query + 1]
    j = row_starts[row]
    j_end = row_starts[row + 1]
    total = 0.0
    while i < i_end or j < j_end:
        # The next column is in the query, in the row, or in both.
        in_query = j == j_end or (i < i_end and query_columns[i] <= row_columns[j])
        in_row = i == i_end or (j < j_end and row_columns[j] <= query_columns[i])
        a = query_values[i] if in_query else 0.0
        b = row_values[j] if in_row else 0.0
        total += _term(a - b, squares)
        i += in_query
        j += in_row
    return total


@kernel
def summed_differences(
    queries: Compressed,
    query_sizes: Floats,
    rows: Compressed,
    columns: Compressed,
    row_sizes: Floats,
    squares: bool,
    out: Floats,
) -> None:
    """Fill `out`, queries × rows, with Σ |a − b|, or with `squares` Σ (a − b)².

    A size is that sum to a row of zeros. A pair's total starts as its two sizes, and is corrected
    for each column that the two share. `columns` holds the same matrix as `rows`, by column.
    """
    query_starts, query_columns, query_values = queries
    column_starts, column_rows, column_values = columns
    for query in range(len(out)):
        totals = out[query]
        query_size = query_sizes[query]
        for row in range(len(totals)):
            totals[row] = query_size + row_sizes[row]

        for cell in range(query_starts[query], query_starts[query + 1]):
            column = query_columns[cell]
            a = query_values[cell]
            span = slice(column_starts[column], column_starts[column + 1])
            sharing_rows = column_rows[span]
            sharing_values = column_values[span]
            for i in range(len(sharing_rows)):
                b = sharing_values[i]
                overlap = 2 * a * b if squares else abs(a) + abs(b) - abs(a - b)
                totals[sharing_rows[i]] -= overlap

        # Counting vectorises, and usually shows that there is nothing to sum again.
        imprecise_count = 0
        for row in range(len(totals)):
            imprecise_count += totals[row] < MIN_RELATIVE_TOTAL * (query_size + row_sizes[row])
        if imprecise_count == 0:
            continue
        for row in range(len(totals)):
            if totals[row] < MIN_RELATIVE_TOTAL * (query_size + row_sizes[row]):
                totals[row] = _sum_directly(queries, query, rows, row, squares)


def compressed(starts: Array, indices: Array, values: Floats) -> Compressed:
    """Copy a sparse matrix's arrays into the types that the kernel takes.

    The indices are unsigned, which spares numba the test for a negative index.
    """
    return starts.astype(np.int64), indices.astype(np.uint32), np.array(values, dtype=np.float64)
