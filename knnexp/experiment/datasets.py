"""From a dataset's source, whatever its form, to its training and test tables."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.arrays import array_table, is_array, load_array, with_distances
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_stored_table, load_table, load_targets, load_test_table
from knnexp.data.schema import Schema
from knnexp.data.table import Table
from knnexp.experiment.config.sources import Data, Source, materialise
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import is_sparse

TARGET, TEXT = "y", "text"


def with_target(source: Source) -> Source:
    """Rows that came with their targets beside them need no `target`."""
    if source.options.target or not (isinstance(source.table, tuple) or source.labels):
        return source
    rows = source.table[0] if isinstance(source.table, tuple) else None
    name = TARGET
    while name in getattr(rows, "columns", ()):
        name += "_"
    return replace(source, options=source.options.model_copy(update={"target": name}))


def read_table(
    source: Source,
    seed: int,
    split_column: str | None,
    *,
    given_distances: bool = False,
    schema: Schema | None = None,
) -> Table:
    """With a `schema`, nothing is guessed. With `given_distances`, an array is such a matrix."""
    data, options = materialise(source.table, seed), source.options
    data = _joined((data, source.labels) if source.labels else data, options)
    if isinstance(data, tuple):
        if split_column:
            raise KnnexpError("An array has no column to split by. Give a table, or a splitter.")
        table = array_table(data[0], data[1], schema.task if schema else options.task)
        count = len(table)
    elif source.distances:
        table, count = load_targets(data, options, split_column, schema)
    elif schema:
        return load_stored_table(data, schema, options, split_column)
    else:
        return load_table(data, options, split_column)
    if source.distances or given_distances:
        return with_distances(table, source.distances or table.features, count)
    return table


def read_test(source: Source, trained: Table) -> Table:
    test, options = _joined(source.test, source.options), source.options
    if trained.schema.columns and not trained.of_distances:
        if isinstance(test, tuple):
            raise KnnexpError("The training rows are a table, so the test rows must be one too.")
        return load_test_table(test, trained.schema, options)
    if not isinstance(test, tuple):
        raise KnnexpError("These test rows are given from Python, as test=(rows, targets).")
    return array_table(test[0], test[1], options.task, trained)


def _joined(data: Data, options: TableOptions) -> Any:
    """Texts, and rows whose columns have names or keys, become one table with their targets."""
    if not isinstance(data, tuple):
        if is_array(data):
            raise KnnexpError(
                "An array needs its targets: `labels: y.npy` in a config, or data=(X, y) in Python."
            )
        return data
    if len(data) != 2:
        raise KnnexpError("Give the rows and their targets as a pair, (X, y).")
    if not (is_array(data[0]) or isinstance(data[0], pd.DataFrame)):
        raise KnnexpError("`labels` goes with an array. A table holds its own `target`.")
    rows, target = map(load_array, data)
    if not (isinstance(rows, pd.DataFrame) or is_sparse(rows)):
        rows = np.asarray(rows, dtype=None if hasattr(rows, "dtype") else object)
        if rows.ndim == 1 and rows.size and isinstance(rows[0], str):
            rows = pd.DataFrame({TEXT: rows})
        elif options.model_fields_set - {"target", "task"} and rows.ndim == 2:
            rows = pd.DataFrame(rows).infer_objects()
    if not isinstance(rows, pd.DataFrame):
        return rows, target
    if np.shape(target)[:1] != (len(rows),):
        raise KnnexpError(f"There are {len(rows):,} rows, but targets of shape {np.shape(target)}.")
    return rows.assign(**{str(options.target): np.ravel(target)})
