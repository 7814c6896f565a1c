"""From a dataset's source, whatever its form, to its training and test tables."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.arrays import (
    array_table,
    check_all_distances_given,
    is_array,
    load_array,
    with_array_rows,
    with_distances,
)
from knnexp.data.options import TableOptions
from knnexp.data.pictures import as_pictures, picture_shape
from knnexp.data.read.loading import load_stored_table, load_table, load_targets, load_test_table
from knnexp.data.schema import Schema
from knnexp.data.table import Table
from knnexp.data.validation import Validation
from knnexp.experiment.config.sources import Data, Source, materialise
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import is_sparse

# The names of columns that were passed in without one.
TARGET_COLUMN = "y"
TEXT_COLUMN = "text"


def with_target(source: Source) -> Source:
    """Name the target of a source whose targets come beside its rows, as in (X, y)."""
    has_separate_targets = isinstance(source.table, tuple) or source.labels is not None
    if source.options.target or not has_separate_targets:
        return source
    rows = source.table[0] if isinstance(source.table, tuple) else None
    taken_names = getattr(rows, "columns", ())
    name = TARGET_COLUMN
    while name in taken_names:
        name += "_"
    options = source.options.model_copy(update={"target": name})
    return replace(source, options=options)


def read_table(
    source: Source,
    seed: int,
    validation: Validation | None,
    *,
    missing_codes: Mapping[str, list[str]] | None = None,
    given_distances: bool = False,
    schema: Schema | None = None,
) -> Table:
    """Read a source's training table.

    With a `schema`, the columns are read as it says and nothing is guessed.
    With `given_distances`, an array is taken to be a matrix of distances.
    """
    options = source.options
    split_column = validation.column if validation else None
    data = materialise(source.table, seed)
    if source.labels:
        data = (data, source.labels)
    data = _table_or_arrays(data, options)
    image = options.image
    if isinstance(data, tuple):
        rows, target = data
        image = image or picture_shape(rows)
        if not is_array(target):
            table, row_count = load_targets(target, options, validation, schema)
            table = with_array_rows(table, rows, row_count)
        elif split_column:
            raise KnnexpError("An array has no column to split by. Give a table, or a splitter.")
        else:
            table = array_table(rows, target, schema.task if schema else options.task)
            row_count = len(table)
    elif source.distances:
        table, row_count = load_targets(data, options, validation, schema)
    elif schema:
        return load_stored_table(data, schema, options, split_column)
    else:
        table = load_table(data, options, validation, missing_codes)
    if image:
        table = as_pictures(table, image)
    if source.distances or given_distances:
        table = with_distances(table, source.distances or table.features, row_count)
        if schema is None:
            check_all_distances_given(table)
    return table


def read_test(source: Source, trained: Table) -> Table:
    """Read a source's test table in the same way as the training table `trained`."""
    options = source.options
    test = _table_or_arrays(source.test, options)
    if trained.schema.columns and not trained.of_distances:
        if isinstance(test, tuple):
            raise KnnexpError("The training rows are a table, so the test rows must be one too.")
        return load_test_table(test, trained.schema, options)
    if not isinstance(test, tuple):
        raise KnnexpError("These test rows are given from Python, as test=(rows, targets).")
    rows, target = test
    if not is_array(target):
        labelled, row_count = load_targets(target, options, None, trained.schema)
        return with_array_rows(labelled, rows, row_count)
    return array_table(rows, target, options.task, trained)


def _table_or_arrays(data: Data, options: TableOptions) -> Any:
    """Return the data as one table with a target column, or as a pair of rows and targets.

    A pair becomes a table if its rows are a DataFrame, or if `_frame_if_needed` makes them one.
    """
    if not isinstance(data, tuple):
        if is_array(data):
            raise KnnexpError(
                "An array needs its targets: `labels: y.npy` in a config, or data=(X, y) in Python."
            )
        return data
    if len(data) != 2:
        raise KnnexpError("Give the rows and their targets as a pair, (X, y).")
    rows, target = data
    if not (is_array(rows) or isinstance(rows, pd.DataFrame)):
        raise KnnexpError("`labels` goes with an array. A table holds its own `target`.")
    rows = load_array(rows)
    if _is_table_of_labels(target, options) and is_array(rows):
        return rows, target
    target = np.asarray(target) if isinstance(target, pd.DataFrame | tuple) else load_array(target)
    rows = _frame_if_needed(rows, options)
    if not isinstance(rows, pd.DataFrame):
        return rows, target
    if np.shape(target)[:1] != (len(rows),):
        raise KnnexpError(f"There are {len(rows):,} rows, but targets of shape {np.shape(target)}.")
    return rows.assign(**{str(options.target): np.ravel(target)})


def _is_table_of_labels(labels: Any, options: TableOptions) -> bool:
    """Tell whether an array's targets come as a table with named columns."""
    if isinstance(labels, pd.DataFrame):
        return labels.shape[1] > 1 or options.target in labels.columns
    return isinstance(labels, Path) and not is_array(labels)


def _frame_if_needed(rows: Any, options: TableOptions) -> Any:
    """Make a DataFrame of texts, and of an array that the config gives table keys for."""
    if isinstance(rows, pd.DataFrame) or is_sparse(rows):
        return rows
    # As objects, the numbers in a list are not turned into text by a word beside them.
    dtype = None if hasattr(rows, "dtype") else object
    array = np.asarray(rows, dtype=dtype)
    if array.ndim == 1 and array.size and isinstance(array[0], str):
        return pd.DataFrame({TEXT_COLUMN: array})
    table_keys = options.model_fields_set - {"target", "task", "image"}
    if table_keys and array.ndim == 2:
        return pd.DataFrame(array).infer_objects()
    return array
