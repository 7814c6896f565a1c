"""ROC AUC from the vote shares that are not 0: with many classes, nearly all the others are."""

from typing import NamedTuple

import numpy as np

from knnexp.engine.arrays import Array, Floats, Ints


class Shares(NamedTuple):
    """Cells of a matrix of rows × classes. Any other cell is 0."""

    rows: Ints
    classes: Ints
    values: Array

    @classmethod
    def of(cls, matrix: Array) -> "Shares":
        rows, classes = np.nonzero(matrix)
        return cls(rows, classes, matrix[rows, classes])


def auc_by_row(shares: Shares, truth: Ints, by_row: bool) -> Floats:
    """Values whose mean is the ROC AUC of each class against the rest, averaged over classes.

    With `by_row`, a row's value carries its own influence (DeLong's placements), so that a
    resample's mean is the resample's AUC to first order.
    """
    count = len(truth)
    inside = np.bincount(truth, minlength=shares.classes.max(initial=0) + 1)
    outside, occurring = count - inside, np.count_nonzero(inside)
    if occurring < 2:
        return np.full(count, np.nan)
    # Single precision also merges shares that differ by rounding alone.
    keys = shares.classes.astype(np.int64) << 32 | shares.values.astype(np.float32).view(np.int32)
    own = shares.classes == truth[shares.rows]
    positives = truth << 32
    positives[shares.rows[own]] = keys[own]
    negatives = np.sort(keys[~own])
    won = 1 - _above(negatives, outside, positives)
    aucs = np.bincount(truth, won, len(inside)) / inside.clip(min=1)
    values = np.full(count, aucs.sum())
    if by_row:
        positives.sort()
        at_zero = _above(positives, inside, np.arange(len(inside)) << 32)
        reach = count / outside
        of_zero = (at_zero - aucs) * reach
        values += (won - aucs[truth]) * count / inside[truth] + of_zero.sum() - of_zero[truth]
        classes = negatives >> 32  # sorted keys are several times quicker to look up
        lost = (_above(positives, inside, negatives) - at_zero[classes]) * reach[classes]
        values += np.bincount(shares.rows[~own][keys[~own].argsort()], lost, count)
    return np.asarray(values / occurring)


def _above(others: Ints, sizes: Ints, keys: Ints) -> Floats:
    """For each key, the share of its class's `sizes` others that are higher; an equal one is half.

    `others` is sorted, and may leave out zeros.
    """
    classes = keys >> 32
    ends = others.searchsorted((np.arange(len(sizes)) + 1) << 32)[classes]
    higher = ends - others.searchsorted(keys, "right")
    as_high = np.where(keys & 0xFFFFFFFF, ends - others.searchsorted(keys, "left"), sizes[classes])
    return np.asarray((higher + as_high) / (2 * sizes[classes].clip(min=1)))
