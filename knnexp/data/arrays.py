"""Tables from arrays: embeddings, sparse rows, and matrices of distances. Nothing is guessed."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.pictures import flattened
from knnexp.data.schema import Column
from knnexp.data.table import Queries, Table
from knnexp.data.task import infer_task
from knnexp.messages import KnnexpError, listing
from knnexp.utils.arrays import Array, Rows, Task, is_sparse, take_rows

SUFFIXES = (".npy", ".npz")
ROUNDING_SHARE = 1e-4  # of the largest distance: so much may be rounding, where 0 is meant


def is_array(source: Any) -> bool:
    """Tell whether a source is an array or an array's file, and not a table or an (X, y) pair."""
    if isinstance(source, Path):
        return source.suffix.lower() in SUFFIXES
    return not isinstance(source, pd.DataFrame | tuple)


def load_array(source: Any) -> Any:
    """Load the array at a path, refusing Python objects. Return anything else as it is."""
    if not isinstance(source, Path):
        return source
    try:
        if source.suffix.lower() == ".npz":
            from scipy.sparse import load_npz

            return load_npz(source)
        return np.load(source, allow_pickle=False)
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        first_sentence = str(error).split(". ")[0].rstrip(".")
        raise KnnexpError(
            f"Cannot read {source}: {first_sentence}. Save numbers or "
            "text with numpy.save, or sparse rows with scipy.sparse.save_npz."
        ) from None


def as_rows(given: Any, name: str = "X") -> Rows:
    """Convert a matrix to floats in C order, or to a CSR array with sorted cells and no zeros.

    Dense float32 stays float32. Errors call the matrix `name`.
    """
    given = load_array(given)
    try:
        rows = _as_floats(given)
    except (TypeError, ValueError) as error:
        raise KnnexpError(f"`{name}` must be a matrix of numbers: {error}.") from None
    if rows.ndim != 2 or not rows.shape[1]:
        raise KnnexpError(f"`{name}` must be rows × columns, but its shape is {rows.shape}.")
    if is_sparse(rows) and not np.isfinite(rows.data).all():
        raise KnnexpError(f"`{name}` holds NaN or infinity, which sparse rows cannot have.")
    return rows


def _as_floats(matrix: Any) -> Rows:
    if np.iscomplexobj(matrix):
        raise TypeError("it has complex values")
    if is_sparse(matrix):
        from scipy.sparse import csr_array

        rows = csr_array(matrix, copy=True)
        rows.check_format(full_check=True)
        rows.sum_duplicates()  # at their own type, since True and True make True
        rows = rows.astype(np.float64)
        rows.eliminate_zeros()
        return rows
    is_single = getattr(matrix, "dtype", None) == np.float32
    return np.asarray(matrix, np.float32 if is_single else np.float64, order="C")


def array_table(given: Any, labels: Any, task: Task | None, trained: Table | None = None) -> Table:
    """Make a table from rows and their targets.

    With `trained` it is a test table, whose unseen labels become its last classes.
    """
    rows = as_rows(flattened(load_array(given)))
    target = _as_target(labels, rows.shape[0])
    known_classes: list[str] = []
    if trained:
        _check_width(rows, trained)
        task = trained.schema.task
        known_classes = trained.schema.classes
        if trained.of_distances:
            rows = _without_rounding_below_zero(rows)
    if (task or _infer_task(target)) == "regression":
        table = _regression_table(rows, target)
    else:
        table = _classification_table(rows, target, known_classes)
    return replace(table, of_distances=bool(trained and trained.of_distances))


def _as_target(labels: Any, row_count: int) -> Array:
    """Return the targets as a vector, having checked that every row has one."""
    target = np.asarray(load_array(labels))
    if not target.dtype.isnative:
        target = target.astype(target.dtype.newbyteorder("="))
    if target.shape[1:] == (1,):
        target = target[:, 0]
    if target.shape != (row_count,) or not len(target):
        raise KnnexpError(f"There are {row_count:,} rows, but targets of shape {target.shape}.")
    missing = np.flatnonzero(pd.isna(target))
    if missing.size:
        raise KnnexpError(f"The rows {listing(missing)} (from 0) have no target. Leave those out.")
    return target


def _regression_table(rows: Rows, target: Array) -> Table:
    amounts = as_rows(target[:, None], "y")[:, 0].astype(np.float64)
    if np.isinf(amounts).any():
        raise KnnexpError("A target is infinite. Leave that row out.")
    return Table.from_arrays(rows, amounts)


def _classification_table(rows: Rows, target: Array, known_classes: list[str]) -> Table:
    label_of_row, labels = pd.factorize(target, sort=True)
    spellings = [str(label) for label in labels]
    if target.dtype.kind == "f":
        spellings = [spelling.removesuffix(".0") for spelling in spellings]
    classes = list(dict.fromkeys([*known_classes, *spellings]))
    class_of_label = pd.Index(classes).get_indexer(pd.Index(spellings))
    return Table.from_arrays(rows, class_of_label[label_of_row], classes)


def _infer_task(target: Array) -> Task:
    if target.dtype.kind not in "fiu":
        return "classification"
    return infer_task(target.astype(np.float64), "The target")


def with_array_rows(labelled: Table, given: Any, count: int) -> Table:
    """Give a table of targets the rows of an array, which has one for each of its `count` lines."""
    rows = as_rows(flattened(given))
    if rows.shape[0] != count:
        raise KnnexpError(f"There are {rows.shape[0]:,} rows, but `labels` has {count:,}.")
    assert labelled.positions is not None
    if len(labelled) < count:
        rows = take_rows(rows, labelled.positions)
    features = Table.from_arrays(rows, labelled.target).schema.features
    schema = labelled.schema.model_copy(update={"features": features, "columns": []})
    return replace(labelled, schema=schema, features=rows)


def with_distances(table: Table, given: Any, count: int) -> Table:
    """Replace a table's features by the matrix of distances between its source's `count` rows."""
    matrix = as_rows(given, "distances")
    if is_sparse(matrix) or matrix.shape != (count, count):
        raise KnnexpError(
            f"`distances` must be a dense matrix of {count:,} × {count:,}, "
            f"one for each pair of rows, but its shape is {matrix.shape}."
        )
    rounding = ROUNDING_SHARE * matrix.max()
    if not -rounding <= matrix.min() <= matrix.max() < np.inf:
        raise KnnexpError("`distances` holds a negative number, NaN or infinity.")
    if matrix.diagonal().max() > rounding:
        raise KnnexpError("In `distances`, a row is not at 0 from itself. Are they similarities?")
    matrix = _without_rounding_below_zero(matrix)
    assert table.positions is not None
    if len(table.positions) != len(matrix):
        matrix = matrix[table.positions]
    schema = table.schema.model_copy(update={"features": [Column(name="distances", kind="number")]})
    return replace(table, schema=schema, features=matrix, of_distances=True)


def check_all_distances_given(table: Table) -> None:
    """Refuse a matrix in which 0 stands for "not measured", as it would be taken for "the same"."""
    is_zero = table.features[:, table.positions] == 0
    n_pairs = len(is_zero) * (len(is_zero) - 1)
    n_one_way = np.count_nonzero(is_zero & ~is_zero.T)
    if 4 * n_one_way > n_pairs:
        raise KnnexpError(
            "In `distances`, many pairs are 0 one way round and not the other, as if only one "
            "triangle were filled. Give the whole matrix, such as D + D.T."
        )
    # Rows that are truly at 0 from each other have their zeros in the same places.
    _, pattern_of_row = np.unique(np.packbits(is_zero, axis=1), axis=0, return_inverse=True)
    patterns = pattern_of_row.ravel()
    if 2 * np.count_nonzero(is_zero & (patterns[:, None] != patterns)) > n_pairs:
        raise KnnexpError(
            "Most of `distances` is 0, as in a graph that lists only each row's neighbours. "
            "Give the distance between every pair of rows."
        )


def array_queries(given: Any, trained: Table) -> Queries:
    """Make rows to predict from an array, dense or sparse as the training rows are.

    The array's columns are not repeated in the output.
    """
    rows = as_rows(flattened(load_array(given)), "rows")
    _check_width(rows, trained)
    if trained.of_distances:
        rows = _without_rounding_below_zero(rows)
    if is_sparse(rows) and trained.kind != "sparse":
        rows = rows.toarray()
    elif not is_sparse(rows) and trained.kind == "sparse":
        sparse_type = type(trained.features)
        rows = as_rows(sparse_type(rows))
    index = given.index if isinstance(given, pd.DataFrame) else pd.RangeIndex(rows.shape[0])
    return Queries(pd.DataFrame(index=index), rows, np.arange(rows.shape[0]))


def _without_rounding_below_zero(distances: Rows) -> Rows:
    """Take a distance such as -4e-16 for the 0 that it stands for."""
    if is_sparse(distances):
        return distances
    is_rounding = (distances < 0) & (distances >= -ROUNDING_SHARE * distances.max(initial=0))
    return np.where(is_rounding, 0, distances) if is_rounding.any() else distances


def _check_width(rows: Rows, trained: Table) -> None:
    width = trained.features.shape[1]
    if rows.shape[1] != width:
        what = "a distance to each training row" if trained.of_distances else "the training columns"
        raise KnnexpError(f"New rows need {what}: {width:,} values, not {rows.shape[1]:,}.")
