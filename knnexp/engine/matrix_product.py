"""A matrix product in which a row's result never depends on the rows around it.

BLAS rounds a row by its place in the block, and equal rows must stay equal.
"""

import numpy as np

from knnexp.engine.jit.decorators import kernel
from knnexp.utils.arrays import Floats, read_only
from knnexp.utils.threads import block_slices, check_stop

_TERMS_PER_GROUP = 8  # added to a total before it is stored again
_BLOCK_CELLS = 1 << 16  # values of the result, which stay in cache while the matrix passes


def product(rows: Floats, matrix: Floats) -> Floats:
    """Compute `rows @ matrix`, with each sum taken from the first column to the last."""
    if rows.shape[1] != len(matrix):
        raise ValueError(f"cannot multiply {rows.shape} by {matrix.shape}")
    rows = read_only(rows, np.float64)
    matrix = read_only(matrix, np.float64)
    out = np.zeros((len(rows), matrix.shape[1]))
    block_rows = max(_BLOCK_CELLS // max(matrix.shape), 32)
    for span in block_slices(len(rows), block_rows):
        check_stop()
        _add_product(rows[span], matrix, out[span])
    return out


@kernel
def _add_product(rows: Floats, matrix: Floats, out: Floats) -> None:
    """Add `rows @ matrix` to `out`: whole groups of terms first, and then the rest singly."""
    grouped = len(matrix) // _TERMS_PER_GROUP * _TERMS_PER_GROUP
    for start in range(0, grouped, _TERMS_PER_GROUP):
        lines = matrix[start : start + _TERMS_PER_GROUP]
        for i in range(len(rows)):
            factors = rows[i, start:]
            totals = out[i]
            for j in range(len(totals)):
                total = totals[j]
                for term in range(_TERMS_PER_GROUP):
                    total += factors[term] * lines[term, j]
                totals[j] = total
    for i in range(len(rows)):
        for term in range(grouped, len(matrix)):
            factor = rows[i, term]
            line = matrix[term]
            totals = out[i]
            for j in range(len(totals)):
                totals[j] += factor * line[j]
