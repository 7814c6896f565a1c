"""Which new rows are unlike those that the score was measured on."""

import numpy as np

from knnexp.data.table import Table
from knnexp.messages import Notice, counted, joined
from knnexp.model.fitted_model import FittedModel
from knnexp.utils.arrays import Array, Floats, Mask, Rows, take_rows

NEARLY_ALL = 0.99
MEASURED_ROWS, MOST_FOLDS = 500, 10
USUAL_GAPS = 0.01  # a column with a smaller share of gaps in training is expected to have a value


def at_most(count: int, fold_of_row: Array | None, rows: int) -> Array:
    """The run's folds, merged to so many. Without any, each row is its own, as in leave-one-out."""
    if fold_of_row is None or np.ptp(fold_of_row) == 0:
        fold_of_row = np.arange(rows)
    if (last := int(fold_of_row.max())) < count:
        return fold_of_row
    return np.random.default_rng(0).permutation(last + 2)[fold_of_row] % count


def usual_distance(fitted: FittedModel, fold_of_row: Array | None) -> float:
    """How far nearly all held-out rows were from their fold's training rows, at most."""
    searcher, random = fitted.leading, np.random.default_rng(0)
    fold_of_row = at_most(MOST_FOLDS, fold_of_row, len(fitted.table))
    queries, folds = fitted.table.features, fold_of_row[searcher.rows]
    found: list[Floats] = []
    for fold in np.unique(fold_of_row[fold_of_row >= 0])[::-1]:  # by time, the latest first
        held_out = random.permutation(np.flatnonzero(fold_of_row == fold))[:MEASURED_ROWS]
        if len(others := np.flatnonzero((folds != fold) & (searcher.rows >= 0))):
            prepared = searcher.transform(take_rows(queries, held_out))
            nearest = searcher.index.subset(others).search(prepared, 1, None, searcher.jobs, False)
            found.append(nearest.distances[:, 0])
        if sum(map(len, found)) >= MEASURED_ROWS:
            break
    distances = np.concatenate([[0.0], *found])
    return float(np.quantile(distances[np.isfinite(distances)], NEARLY_ALL, method="higher"))


def odd_columns(table: Table, rows: Rows) -> tuple[Mask, list[Notice]]:
    """Rows with a value far outside the training range, which a metric may well not notice."""
    if table.kind != "dense":
        return np.zeros(rows.shape[0], dtype=np.bool_), []
    columns = table.schema.features
    counts = table.schema.weights > 0
    low, high = np.fmin.reduce(table.features, axis=0), np.fmax.reduce(table.features, axis=0)
    measured = counts & ~table.schema.categorical & (high > low)
    with np.errstate(over="ignore"):
        beyond = ((rows < low - (high - low)) | (rows > high + (high - low))) & measured
    gaps = np.array([column.gaps for column in columns]) / len(table)
    empty = (
        np.isnan(rows).all(axis=0)
        & counts
        & ((gaps < USUAL_GAPS) | (gaps ** len(rows) < USUAL_GAPS**2))
    )

    def names(flags: Mask) -> str:
        return joined(f"'{columns[place].name}'" for place in np.flatnonzero(flags))

    texts = []
    if beyond.any():
        texts.append(
            f"In {counted(int(beyond.any(axis=1).sum()), 'row')}, {names(beyond.any(axis=0))} "
            "lies far outside the training range. Are the units the same?"
        )
    if empty.any():
        texts.append(f"The new rows have no value at all in {names(empty)}, which training had.")
    notices = [Notice(f"{text} Such rows are marked `unfamiliar`.", warning=True) for text in texts]
    return beyond.any(axis=1) | empty.any(), notices
