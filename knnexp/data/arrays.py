"""Tables from arrays: embeddings, sparse rows, and matrices of distances. Nothing is guessed."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.schema import Column
from knnexp.data.table import Queries, Table
from knnexp.messages import KnnexpError, listing
from knnexp.utils.arrays import Array, Rows, Task, is_sparse

SUFFIXES = (".npy", ".npz")
MOST_CLASSES_BY_NUMBER = 20  # whole numbers of a float type; an integer type may have any number


def is_array(source: Any) -> bool:
    if isinstance(source, Path):
        return source.suffix.lower() in SUFFIXES
    return not isinstance(source, pd.DataFrame | tuple)


def load_array(source: Any) -> Any:
    """A file's array, which may hold no Python objects. Anything else is returned as it is."""
    if not isinstance(source, Path):
        return source
    try:
        if source.suffix.lower() == ".npz":
            from scipy.sparse import load_npz

            return load_npz(source)
        return np.load(source, allow_pickle=False)
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise KnnexpError(
            f"Cannot read {source}: {str(error).split('. ')[0].rstrip('.')}. Save numbers or "
            "text with numpy.save, or sparse rows with scipy.sparse.save_npz."
        ) from None


def as_rows(given: Any, name: str = "X") -> Rows:
    """Floats in C order (float32 stays so), or a CSR array with sorted cells and no stored zero."""
    given = load_array(given)
    rows: Rows
    try:
        if np.iscomplexobj(given):
            raise TypeError("it has complex values")
        if is_sparse(given):
            from scipy.sparse import csr_array

            rows = csr_array(given, dtype=np.float64, copy=True)
            rows.check_format(full_check=True)
            rows.sum_duplicates()
            rows.eliminate_zeros()
        else:
            single = getattr(given, "dtype", None) == np.float32
            rows = np.asarray(given, np.float32 if single else np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise KnnexpError(f"`{name}` must be a matrix of numbers: {error}.") from None
    if rows.ndim != 2 or not rows.shape[1]:
        raise KnnexpError(f"`{name}` must be rows × columns, but its shape is {rows.shape}.")
    if is_sparse(rows) and not np.isfinite(rows.data).all():
        raise KnnexpError(f"`{name}` holds NaN or infinity, which sparse rows cannot have.")
    return rows


def array_table(given: Any, labels: Any, task: Task | None, trained: Table | None = None) -> Table:
    """With `trained`, a test table, whose unseen labels are its last classes."""
    rows, target = as_rows(given), np.asarray(load_array(labels))
    target = target[:, 0] if target.shape[1:] == (1,) else target
    if target.shape != rows.shape[:1] or not len(target):
        raise KnnexpError(f"There are {rows.shape[0]:,} rows, but targets of shape {target.shape}.")
    if (absent := np.flatnonzero(pd.isna(target))).size:
        raise KnnexpError(f"The rows {listing(absent)} (from 0) have no target. Leave those out.")
    if trained:
        check_width(rows, trained)
    if (trained.schema.task if trained else task or _task_of(target)) == "regression":
        values = as_rows(target[:, None], "y")[:, 0].astype(np.float64)
        if np.isinf(values).any():
            raise KnnexpError("A target is infinite. Leave that row out.")
        table = Table.from_arrays(rows, values)
    else:
        numbers, found = pd.factorize(target, sort=True)
        spelt = [
            str(label).removesuffix(".0" if target.dtype.kind == "f" else "") for label in found
        ]
        classes = list(dict.fromkeys([*(trained.schema.classes if trained else []), *spelt]))
        table = Table.from_arrays(
            rows, pd.Index(classes).get_indexer(pd.Index(spelt))[numbers], classes
        )
    return replace(table, of_distances=bool(trained and trained.of_distances))


def _task_of(target: Array) -> Task:
    if target.dtype.kind not in "fiu":
        return "classification"
    different = np.unique(target)
    if target.dtype.kind == "f":
        few = len(different) <= MOST_CLASSES_BY_NUMBER and (different == different.round()).all()
        return "classification" if few else "regression"
    numbered = different[0] in (0, 1) and different[-1] - different[0] < len(different)
    repeats = 2 * len(different) <= len(target)
    return (
        "classification"
        if len(different) <= MOST_CLASSES_BY_NUMBER or (numbered and repeats)
        else "regression"
    )


def with_distances(table: Table, given: Any, count: int) -> Table:
    """The table's targets and names, with the matrix of its source's `count` rows as features."""
    matrix, positions = as_rows(given, "distances"), table.positions
    assert positions is not None
    if is_sparse(matrix) or matrix.shape != (count, count):
        raise KnnexpError(
            f"`distances` must be a dense matrix of {count:,} × {count:,}, "
            f"one for each pair of rows, but its shape is {matrix.shape}."
        )
    if not 0 <= matrix.min() <= matrix.max() < np.inf:
        raise KnnexpError("`distances` holds a negative number, NaN or infinity.")
    if matrix.diagonal().max() > 1e-4 * matrix.max():
        raise KnnexpError("In `distances`, a row is not at 0 from itself. Are they similarities?")
    schema = table.schema.model_copy(update={"features": [Column(name="distances", kind="number")]})
    rows = matrix if len(positions) == len(matrix) else matrix[positions]
    return replace(table, schema=schema, features=rows, of_distances=True)


def array_queries(given: Any, trained: Table) -> Queries:
    """Their columns are not repeated in the output."""
    rows = as_rows(given, "rows")
    check_width(rows, trained)
    if is_sparse(rows) != (trained.kind == "sparse"):
        rows = rows.toarray() if is_sparse(rows) else as_rows(type(trained.features)(rows))
    index = given.index if isinstance(given, pd.DataFrame) else pd.RangeIndex(rows.shape[0])
    return Queries(pd.DataFrame(index=index), rows, np.arange(rows.shape[0]))


def check_width(rows: Rows, trained: Table) -> None:
    if rows.shape[1] != (width := trained.features.shape[1]):
        what = "a distance to each training row" if trained.of_distances else "the training columns"
        raise KnnexpError(f"New rows need {what}: {width:,} values, not {rows.shape[1]:,}.")
