"""Every neighbour that had a say on some new rows, as one long table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.schema import Column
from knnexp.data.table import Queries, Table
from knnexp.model.fitting.searcher import naming_rows, queries_numbered
from knnexp.model.serving.predictor import Predictor
from knnexp.utils.arrays import Array, Floats, Ints
from knnexp.utils.threads import block_slices

QUERIES_AT_ONCE = 500
MAX_LISTED_TIES = 50  # a larger last tie group is cut short
MILLISECONDS_PER_DAY = 86_400_000


@dataclass(frozen=True)
class NeighbourTable:
    """Holds a line for each pair of a new row and a training row that voted on it."""

    frame: pd.DataFrame
    queries: Ints  # each line's new row
    rows: Ints  # each line's training row, or a negative number for one that a sampler made up


def neighbour_table(
    predictor: Predictor, queries: Queries, count: int | None = None
) -> NeighbourTable:
    """List the neighbours of the first `count` new rows, or of all, with the nearest first."""
    table = predictor.table
    features = queries.features[:count]
    n_queries = features.shape[0]
    voters = []
    with naming_rows(queries, table):
        for block in block_slices(n_queries, QUERIES_AT_ONCE):
            with queries_numbered(range(n_queries)[block]):
                voters += predictor.fitted.explain(features[block], MAX_LISTED_TIES)
    query_of_line = np.arange(n_queries).repeat([len(one.rows) for one in voters])
    is_answered = predictor.fitted.leading.has_a_feature(features)[query_of_line]

    def joined(field: str) -> Array:
        return np.asarray(np.concatenate([getattr(one, field) for one in voters])[is_answered])

    rows = joined("rows")
    query_of_line = query_of_line[is_answered]
    columns: dict[str, Any] = {
        "row": queries.names[query_of_line],
        "neighbour": _of_real_rows(table.names, rows),
        "distance": joined("distances"),
        "share": joined("shares"),
    }
    if voters[0].adjusted is not None:
        columns["adjusted"] = joined("adjusted")
    targets = joined("targets")
    if table.classes:
        targets = np.array(predictor.labels or table.schema.classes, object)[targets]
    own_columns: dict[str, Any] = {table.schema.target: targets}
    own_columns |= {name: _of_real_rows(cells, rows) for name, cells in _own_cells(table).items()}
    for name, cells in own_columns.items():
        while name in columns:
            name = f"neighbour_{name}"
        columns[name] = cells
    return NeighbourTable(pd.DataFrame(columns).infer_objects(), query_of_line, rows)


def _own_cells(table: Table) -> dict[str, Array]:
    """Return the columns that say something to a reader. An array's or a picture's do not."""
    cells = dict(table.shown)
    schema = table.schema
    if not schema.columns or schema.image or table.of_distances:
        return cells
    for place, column in enumerate(schema.features):
        if column.source is None:
            cells[column.name] = _as_written(column, table.features[:, place])
    return cells | table.texts


def _as_written(column: Column, values: Floats) -> Array:
    """Turn a column's codes back into its categories, and its days into dates."""
    if column.categories:
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        return np.asarray(np.array([*column.categories, None], object)[codes])
    if column.kind == "date":
        return np.rint(values * MILLISECONDS_PER_DAY).astype("datetime64[ms]")
    return values


def _of_real_rows(cells: Array, rows: Ints) -> pd.Series:
    """Take a column's cells for these rows. One that a sampler made up gets a missing value."""
    taken: pd.Series = pd.Series(cells[rows.clip(min=0)])
    return taken if rows.min(initial=0) >= 0 else taken.astype(object).where(rows >= 0, None)
