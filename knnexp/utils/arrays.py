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
    """A view in C order that no plugin can write through, and the one that kernels are made for."""
    view = np.asarray(array, dtype, order="C").view()
    view.flags.writeable = False
    return view


def is_sparse(rows: Rows) -> bool:
    return hasattr(rows, "tocsr")


def take_rows(rows: Rows, which: Ints) -> Rows:
    """`take` is several times quicker than indexing, where there is one."""
    return rows[which] if is_sparse(rows) else rows.take(which, axis=0)
