"""Finds the new rows that are unlike those on which the score was measured."""

import numpy as np

from knnexp.data.folds import Fold
from knnexp.data.table import Table
from knnexp.messages import Notice, counted, joined
from knnexp.model.cross_validation import Predict, cross_validate
from knnexp.model.fitted_model import FittedModel
from knnexp.model.predictions import Predictions
from knnexp.utils.arrays import Array, Mask, Rows, is_sparse

USUAL_QUANTILE = 0.99
MEASURED_ROWS = 500
MAX_FOLDS = 10
USUAL_MISSING_SHARE = 0.01  # a column with fewer missing values is expected to have a value


def merge_folds(max_folds: int, fold_of_row: Array | None, n_rows: int) -> Array:
    """Merge a run's folds into at most so many. Without any, each row starts as its own fold."""
    if fold_of_row is None or np.ptp(fold_of_row) == 0:
        fold_of_row = np.arange(n_rows)
    last_fold = int(fold_of_row.max())
    if last_fold < max_folds:
        return fold_of_row
    return np.random.default_rng(0).permutation(last_fold + 2)[fold_of_row] % max_folds


def usual_distance(fitted: FittedModel, fold_of_row: Array | None) -> float:
    """Return the distance within which nearly all held-out rows had a training row."""
    searcher = fitted.leading
    random = np.random.default_rng(0)
    fold_of_row = merge_folds(MAX_FOLDS, fold_of_row, len(fitted.table))
    folds: list[Fold] = []
    for number in np.unique(fold_of_row[fold_of_row >= 0])[::-1]:  # by time, the latest first
        held_out = random.permutation(np.flatnonzero(fold_of_row == number))[:MEASURED_ROWS]
        train = np.flatnonzero(fold_of_row != number)
        if np.isin(train, searcher.rows).any():  # a sampler may have dropped them all
            folds.append(Fold(train, held_out, 0))
        if sum(len(fold.held_out) for fold in folds) >= MEASURED_ROWS:
            break

    def nearest_row_finder(fold: Fold) -> Predict:
        index = searcher.index.subset(np.flatnonzero(np.isin(searcher.rows, fold.train)))

        def predict(features: Rows) -> Predictions:
            neighbours = index.search(searcher.transform(features), 1, None, searcher.jobs, False)
            return Predictions(nearest_distance=neighbours.distances[:, 0])

        return predict

    if not folds:
        return 0.0
    distances = cross_validate(nearest_row_finder, fitted.table.as_seen, folds).nearest_distance
    distances = np.append(0.0, distances[np.isfinite(distances)])
    return float(np.quantile(distances, USUAL_QUANTILE, method="higher"))


def texts_with_no_known_word(fitted: FittedModel, rows: Rows) -> Mask:
    """Mark the texts that have no term in common with the training texts."""
    if fitted.table.has_texts and is_sparse(terms := fitted.leading.transform(rows)):
        return np.asarray(np.diff(terms.indptr) == 0)
    return np.zeros(rows.shape[0], dtype=np.bool_)


def rows_with_odd_values(table: Table, rows: Rows) -> tuple[Mask, list[Notice]]:
    """Mark the rows with a value far outside the training range, which a metric may not notice.

    All rows are marked if they lack a column that the training rows had.
    """
    if table.kind != "dense":
        return np.zeros(rows.shape[0], dtype=np.bool_), []
    columns = table.schema.features
    is_used = np.array([column.weight > 0 and column.source is None for column in columns])
    low = np.fmin.reduce(table.features, axis=0)
    high = np.fmax.reduce(table.features, axis=0)
    has_range = is_used & ~table.schema.categorical & (high > low)
    with np.errstate(over="ignore"):
        is_far = ((rows < low - (high - low)) | (rows > high + (high - low))) & has_range
    missing_share = np.array([column.gaps for column in columns]) / len(table)
    is_seldom_missing = missing_share < USUAL_MISSING_SHARE
    is_never_all_missing = missing_share ** len(rows) < USUAL_MISSING_SHARE**2
    is_absent = np.isnan(rows).all(axis=0) & is_used & (is_seldom_missing | is_never_all_missing)

    def names(mask: Mask) -> str:
        return joined(f"'{columns[place].name}'" for place in np.flatnonzero(mask))

    texts = []
    if is_far.any():
        texts.append(
            f"In {counted(int(is_far.any(axis=1).sum()), 'row')}, {names(is_far.any(axis=0))} "
            "lies far outside the training range. Are the units the same?"
        )
    if is_absent.any():
        texts.append(
            f"The new rows have no value at all in {names(is_absent)}, which training had."
        )
    notices = [Notice(f"{text} Such rows are marked `unfamiliar`.", warning=True) for text in texts]
    return is_far.any(axis=1) | is_absent.any(), notices
