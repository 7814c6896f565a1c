"""Scores of the classes' shares: how well they rank the rows, and how near they come."""

from functools import partial

import numpy as np
from pydantic import Field

from knnexp.model.scoring.shares import ShareCells
from knnexp.plugins.components import Options, Score
from knnexp.utils.arrays import TIE_TOLERANCE, Floats, Ints


def roc_auc(truth: Ints, share_cells: ShareCells, by_row: bool) -> Floats:
    """Values whose mean is the ROC AUC of each class against the rest, averaged over classes.

    With `by_row`, a row's value carries its own influence (DeLong's placements), so that a
    resample's mean is the resample's AUC to first order.
    """
    count, shares = len(truth), share_cells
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


def average_precision(truth: Ints, share_cells: ShareCells, positive: int) -> Floats:
    """The mean precision at each positive row's share, with each row's influence on it."""
    is_positive = truth == positive
    _, level = np.unique(-share_cells.of_class(positive).astype(np.float32), return_inverse=True)
    found, called = np.bincount(level, is_positive), np.bincount(level).cumsum()
    precision = found.cumsum() / called
    mean = found @ precision / found.sum()

    def from_here_on(by_level: Floats) -> Floats:
        return np.asarray(by_level[::-1].cumsum()[::-1][level])

    own = is_positive * (precision[level] - mean + from_here_on(found / called))
    influence = own - from_here_on(found * precision / called)
    return np.asarray(mean + influence * len(truth) / found.sum())


def log_loss(truth: Ints, share_cells: ShareCells) -> Floats:
    least = np.finfo(np.float64).eps
    return np.asarray(-np.log(share_cells.of_class(truth).clip(least, 1 - least)))


class TopKOptions(Options):
    k: int = Field(2, ge=1, description="How many of the leading classes count as right.")


def top_k(truth: Ints, share_cells: ShareCells, classes: int, k: int) -> Floats:
    """Classes with the true one's share draw fairly for the places that are left."""
    shares, own = share_cells, share_cells.of_class(truth)
    tolerance = max(TIE_TOLERANCE, 4 * np.finfo(shares.values.dtype).eps)
    ahead = shares.row_sums(shares.values > own[shares.rows] * (1 + tolerance))
    as_high = shares.row_sums(shares.values >= own[shares.rows] * (1 - tolerance))
    return np.asarray(((k - ahead) / (np.where(own > 0, as_high, classes) - ahead)).clip(0, 1))


def brier(share_error: Floats, count: Floats) -> Floats:
    return share_error / count


def brier_influence(share_errors: Floats) -> Floats:
    return share_errors


of_classes = partial(Score, tasks=("classification",), limits=(0.0, 1.0))
SCORES = [
    of_classes(
        "roc_auc",
        roc_auc,
        title="ROC AUC",
        description="The chance that a class's row outranks another's, averaged over classes.",
    ),
    of_classes(
        "average_precision",
        average_precision,
        title="average precision",
        description="The area under the positive class's precision against recall.",
    ),
    of_classes(
        "brier",
        brier,
        higher_is_better=False,
        title="Brier score",
        description="The squared error of the shares.",
        limits=(0.0, 2.0),
        influence=brier_influence,
    ),
    of_classes(
        "log_loss",
        log_loss,
        higher_is_better=False,
        title="log loss",
        description="Minus the logarithm of the true class's share.",
        limits=(0.0, np.inf),
    ),
    of_classes(
        "top_k",
        top_k,
        title="top-k accuracy",
        description="The share of rows whose class is among the k leading ones.",
        options=TopKOptions,
        is_rate=True,
    ),
]
