"""Turns the X that an estimator is given into rows. Every column is used as it is."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from knnexp.data.arrays import array_queries, as_rows, with_distances
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_features, load_queries
from knnexp.data.table import Table
from knnexp.data.validation import Validation
from knnexp.model.serving.predictor import read_queries
from knnexp.utils.arrays import Array, RowKind, Rows, is_sparse

NUMERIC_DTYPE_KINDS = "fiub"  # float, signed and unsigned integer, and boolean


def checked_input(given: Any, kinds: tuple[RowKind, ...]) -> Any:
    """Check X, and return a DataFrame or a matrix. `kinds` are those that the metric measures."""
    if hasattr(given, "to_pandas"):  # Polars and Arrow
        given = given.to_pandas()
    if isinstance(given, pd.DataFrame):
        return given
    if kinds == ("text",):
        return np.array(given, dtype=object).reshape(len(given), -1)
    if _is_numeric_matrix(given):
        return given
    matrix = check_array(given, "csr", dtype=None, ensure_all_finite=False, input_name="X")
    if matrix.dtype == object:
        _check_cell_types(matrix)
    return matrix


def _check_cell_types(matrix: Array) -> None:
    """Refuse a cell that is no number, text or date, such as a dict."""
    example_by_type = {type(cell): cell for cell in matrix[~pd.isna(matrix)]}
    for cell in example_by_type.values():
        if not (np.isscalar(cell) or hasattr(cell, "isoformat")):
            float(cell)  # raises the TypeError that scikit-learn's callers expect


def _is_numeric_matrix(rows: Any) -> bool:
    """Say whether this is a plain NumPy matrix of numbers, and not empty."""
    if type(rows) is not np.ndarray:
        return False
    return rows.ndim == 2 and rows.size > 0 and rows.dtype.kind in NUMERIC_DTYPE_KINDS


def _is_numeric_frame(frame: pd.DataFrame) -> bool:
    if not len(frame):
        return False
    return all(dtype.kind in NUMERIC_DTYPE_KINDS for dtype in frame.dtypes.tolist())


def training_table(
    rows: Any, kinds: tuple[RowKind, ...], options: TableOptions, validation: Validation
) -> Table:
    """Make a table of X, with no target yet. Rows with no feature at all are left out."""
    placeholder_target: Array = np.zeros(rows.shape[0])
    if kinds == ("distances",):
        distances = np.array(rows, dtype=np.float64)
        table = Table.from_arrays(distances[:, :1], placeholder_target)
        return with_distances(table, distances, len(distances))
    if is_sparse(rows):
        return Table.from_arrays(as_rows(rows), placeholder_target)
    if _is_numeric_matrix(rows) and not options.model_fields_set and validation.column is None:
        features = as_rows(rows) + 0.0  # a copy, with no -0.0
        if not np.isnan(features).any():
            return Table.from_arrays(features, placeholder_target)
    frame = pd.DataFrame(rows)
    if kinds == ("text",) and not options.text and frame.shape[1] == 1:
        options.text = str(frame.columns[0])
    return load_features(frame, options, validation)


def new_rows(
    rows: Any, table: Table, options: TableOptions, columns: list[str], by_name: bool
) -> Rows:
    """Read the X to predict as the training table was read.

    With `by_name`, a DataFrame's columns are matched by name. Any other X must have the training
    `columns`, in their order.
    """
    if is_sparse(rows) or table.takes_matrix_queries:
        return array_queries(rows, table).features
    if isinstance(rows, pd.DataFrame):
        needs_matching = by_name and list(map(str, rows.columns)) != columns
        is_numeric = _is_numeric_frame(rows)
    else:
        needs_matching = False
        is_numeric = _is_numeric_matrix(rows)

    can_skip_reader = is_numeric and not needs_matching and not options.missing
    if can_skip_reader and _uses_all_columns_as_numbers(table, columns):
        matrix = rows if isinstance(rows, np.ndarray) else rows.to_numpy(np.float64)
        return np.ascontiguousarray(matrix, np.float64)
    frame = pd.DataFrame(rows)
    if not table.schema.columns:  # the training rows were an array of numbers
        return load_queries(frame.set_axis(columns, axis=1), table.schema, options).features
    if not needs_matching:
        frame = frame.set_axis(columns, axis=1)
    return read_queries(frame, table, options).features


def _uses_all_columns_as_numbers(table: Table, columns: list[str]) -> bool:
    """Say whether every training column became a feature, as a number with no unit."""
    features = table.schema.features
    if len(features) != len(columns):
        return False
    return all(
        column.kind == "number" and not (column.unit or column.odd_values or column.source)
        for column in features
    )
