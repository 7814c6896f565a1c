"""An estimator's X as typed rows. Plain numbers skip the reader, which takes milliseconds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_queries, load_table
from knnexp.data.schema import Column, Schema
from knnexp.data.table import Table
from knnexp.engine.arrays import Array, Floats

Rows = pd.DataFrame | Array

NUMERIC = "fiub"
POSITION = "(position in X)"


def as_rows(given: Any) -> Rows:
    """A DataFrame, or a matrix that is not empty."""
    if hasattr(given, "to_pandas"):  # Polars and Arrow
        given = given.to_pandas()
    if isinstance(given, pd.DataFrame):
        return given
    if type(given) is np.ndarray and given.ndim == 2 and given.size and given.dtype.kind in NUMERIC:
        return given
    matrix: Array = check_array(given, dtype=None, ensure_all_finite=False, input_name="X")
    if matrix.dtype == object:
        for cell in {type(cell): cell for cell in matrix[~pd.isna(matrix)]}.values():
            if not (np.isscalar(cell) or hasattr(cell, "isoformat")):
                float(cell)  # raises the TypeError that scikit-learn's callers expect
    return matrix


def read_training(rows: Rows, options: TableOptions, split_column: str | None) -> Table:
    """The typed rows. Each one's target is its position in X, since empty rows are left out."""
    positions = np.arange(len(rows))
    plain = isinstance(rows, np.ndarray) and rows.dtype.kind in NUMERIC
    if plain and not options.model_fields_set and split_column is None:
        features = np.add(rows, 0.0, dtype=np.float64, order="C")  # a copy, with no -0.0
        if not np.isnan(features).any():
            names = [str(number) for number in range(rows.shape[1])]
            columns = [Column(name=name, kind="number") for name in names]
            schema = Schema(features=columns, target=POSITION, task="regression")
            return Table(schema, features, positions, positions)
    frame = pd.DataFrame(rows).assign(**{POSITION: positions})
    asked = options.model_copy(update={"target": POSITION, "task": "regression"})
    return load_table(frame, asked, split_column=split_column)[0]


@dataclass
class Reader:
    """Reads new rows as the training rows were read."""

    schema: Schema
    options: TableOptions
    columns: list[str]  # of X in training
    by_name: bool  # whether those were a DataFrame's

    def matches_by_name(self, rows: Rows) -> bool:
        return self.by_name and isinstance(rows, pd.DataFrame)

    def read(self, rows: Rows) -> Floats:
        """Rows that are not matched by name must have the training columns, in their order."""
        by_name = self.matches_by_name(rows)
        if self._takes_plain_numbers:
            if isinstance(rows, np.ndarray):
                if rows.dtype.kind in NUMERIC:
                    return np.ascontiguousarray(rows, dtype=np.float64)
            elif (not by_name or rows.columns.tolist() == self.columns) and _is_numeric(rows):
                return np.ascontiguousarray(rows.to_numpy(np.float64))
        frame = pd.DataFrame(rows)
        named = frame if by_name else frame.set_axis(self.columns, axis=1)
        return load_queries(named, self.schema, self.options).features

    @cached_property
    def _takes_plain_numbers(self) -> bool:
        features = self.schema.features
        return (
            not self.options.missing
            and [column.name for column in features] == self.columns
            and all(column.kind == "number" and not column.unit for column in features)
        )


def _is_numeric(frame: pd.DataFrame) -> bool:
    return len(frame) > 0 and all(dtype.kind in NUMERIC for dtype in frame.dtypes.tolist())
