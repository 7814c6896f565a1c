"""An estimator's X as rows. Every column is used as it is."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from knnexp.data.arrays import array_queries, as_rows, with_distances
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_features, load_queries
from knnexp.data.table import Table
from knnexp.utils.arrays import Array, RowKind, Rows, is_sparse

NUMERIC = "fiub"


def checked_input(given: Any, kinds: tuple[RowKind, ...]) -> Any:
    """A DataFrame, or a matrix that is not empty. `kinds` are those that the metric measures."""
    if hasattr(given, "to_pandas"):  # Polars and Arrow
        given = given.to_pandas()
    if kinds == ("text",) and not isinstance(given, pd.DataFrame):
        return np.array(given, dtype=object).reshape(len(given), -1)
    if isinstance(given, pd.DataFrame) or _is_plain(given):
        return given
    matrix = check_array(given, "csr", dtype=None, ensure_all_finite=False, input_name="X")
    if matrix.dtype == object:
        for cell in {type(cell): cell for cell in matrix[~pd.isna(matrix)]}.values():
            if not (np.isscalar(cell) or hasattr(cell, "isoformat")):
                float(cell)  # raises the TypeError that scikit-learn's callers expect
    return matrix


def _is_plain(rows: Any) -> bool:
    return (
        type(rows) is np.ndarray and rows.ndim == 2 and rows.size > 0 and rows.dtype.kind in NUMERIC
    )


def training_table(
    rows: Any, kinds: tuple[RowKind, ...], options: TableOptions, split_column: str | None
) -> Table:
    """It has no target yet, and leaves out the rows with no feature at all."""
    target: Array = np.zeros(rows.shape[0])
    if kinds == ("distances",):
        matrix = np.array(rows, dtype=np.float64)
        return with_distances(Table.from_arrays(matrix[:, :1], target), matrix, len(matrix))
    if is_sparse(rows):
        return Table.from_arrays(as_rows(rows), target)
    if _is_plain(rows) and not options.model_fields_set and split_column is None:
        features = as_rows(rows) + 0.0  # a copy, with no -0.0
        if not np.isnan(features).any():
            return Table.from_arrays(features, target)
    frame = pd.DataFrame(rows)
    if kinds == ("text",) and not options.text and frame.shape[1] == 1:
        options.text = str(frame.columns[0])
    return load_features(frame, options, split_column)


def new_rows(
    rows: Any, table: Table, options: TableOptions, columns: list[str], by_name: bool
) -> Rows:
    """Rows that are not matched by name must have the training `columns`, in their order."""
    if is_sparse(rows) or table.kind in ("sparse", "distances"):
        return array_queries(rows, table).features
    if isinstance(rows, pd.DataFrame):
        by_name = by_name and list(map(str, rows.columns)) != columns
        is_plain = len(rows) > 0 and all(dtype.kind in NUMERIC for dtype in rows.dtypes.tolist())
    else:
        by_name, is_plain = False, _is_plain(rows)
    if is_plain and not by_name and not options.missing and _all_plain_numbers(table, columns):
        return np.ascontiguousarray(
            rows if isinstance(rows, np.ndarray) else rows.to_numpy(np.float64), np.float64
        )
    frame = pd.DataFrame(rows)
    return load_queries(
        frame if by_name else frame.set_axis(columns, axis=1), table.schema, options
    ).features


def _all_plain_numbers(table: Table, columns: list[str]) -> bool:
    features = table.schema.features
    return len(features) == len(columns) and all(
        c.kind == "number" and not c.unit for c in features
    )
