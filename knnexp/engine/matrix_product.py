"""A matrix product in which a row's result never depends on the rows around it.

BLAS rounds a row by its place in the block, and equal rows must stay equal.
"""

import numpy as np

from knnexp.engine.jit.decorators import kernel
from knnexp.utils.arrays import Floats, read_only
from knnexp.utils.threads import block_slices, check_stop

_TERMS = 8  # added to a total before it is stored again
_BLOCK = 1 << 16  # values of the result, which stay in cache while the matrix passes


def product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, with each sum taken from the first column to the last."""
    if rows.shape[1] != len(matrix):
        raise ValueError(f"cannot multiply {rows.shape} by {matrix.shape}")
    rows, matrix = read_only(rows, np.float64), read_only(matrix, np.float64)
    out = np.zeros((len(rows), matrix.shape[1]))
    for span in block_slices(len(rows), max(_BLOCK // max(matrix.shape), 32)):
        check_stop()
        _add_product(rows[span], matrix, out[span])
    return out


@kernel
def _add_product(rows: Floats, matrix: Floats, out: Floats) -> None:
    grouped = len(matrix) // _TERMS * _TERMS
    for start in range(0, grouped, _TERMS):
        lines = matrix[start : start + _TERMS]
        for i in range(len(rows)):
            factors, totals = rows[i, start:], out[i]
            for j in range(len(totals)):
                total = totals[j]
                for term in range(_TERMS):
                    total += factors[term] * lines[term, j]
                totals[j] = total
    for i in range(len(rows)):
        for term in range(grouped, len(matrix)):
            factor, line, totals = rows[i, term], matrix[term], out[i]
            for j in range(len(totals)):
                totals[j] += factor * line[j]
