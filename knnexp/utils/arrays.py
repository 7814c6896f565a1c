"""Names for the kinds of array that pass between the layers."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Array = NDArray[Any]
Rows = Any  # a matrix of floats, a SciPy CSR array, or one column of Python strings
RowKind = Literal["dense", "sparse", "text", "distances"]

Task = Literal["classification", "regression"]
TieRule = Literal["share", "first"]

# Two distances, vote totals or scores this close (relative) are equal.
TIE_TOLERANCE = 1e-9


def read_only(array: Array, dtype: type | None = None) -> Array:
    """Return a read-only view in C order, copying the array only if its layout or type differs.

    No plugin can write through such a view, and the compiled kernels expect one.
    """
    view = np.asarray(array, dtype, order="C").view()
    view.flags.writeable = False
    return view


def is_sparse(rows: Rows) -> bool:
    """Tell whether the rows are a SciPy sparse matrix, without importing SciPy."""
    return hasattr(rows, "tocsr")


def take_rows(rows: Rows, which: Ints) -> Rows:
    """Select rows by their indices."""
    if is_sparse(rows):
        return rows[which]
    return rows.take(which, axis=0)  # several times quicker than indexing
