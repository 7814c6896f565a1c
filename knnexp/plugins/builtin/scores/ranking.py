"""Scores of the predicted probabilities: how well they rank the rows, and how near they come.

`share_cells` holds the probabilities as a CSR array of rows × classes, with sorted indices and no
stored zeros. With many classes nearly all of them are 0, so it is never made dense.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from knnexp.plugins.components import Options, Score
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A sort key holds a class in its high bits and a float32 probability in its low bits. One sort then
# orders the cells by class, and within a class by probability.
CLASS_SHIFT = 32
PROBABILITY_MASK = 0xFFFFFFFF


def _cell_rows(probabilities: "csr_array") -> Ints:
    """Return the row of each stored cell."""
    cells_per_row = np.diff(probabilities.indptr)
    return np.repeat(np.arange(len(cells_per_row)), cells_per_row)


def _row_sums(cell_rows: Ints, cell_values: Array, row_count: int) -> Floats:
    sums = np.bincount(cell_rows, weights=cell_values, minlength=row_count)
    return np.asarray(sums, dtype=np.float64)


def _probability_of(probabilities: "csr_array", classes: Ints | int) -> Floats:
    """Return each row's probability of one class, or of a class that is given for each row."""
    cell_rows = _cell_rows(probabilities)
    wanted_class = classes if isinstance(classes, int) else classes[cell_rows]
    is_wanted = probabilities.indices == wanted_class
    return _row_sums(cell_rows, probabilities.data * is_wanted, probabilities.shape[0])


def roc_auc(truth: Ints, share_cells: "csr_array", by_row: bool) -> Floats:
    """Compute values whose mean is the one-against-the-rest ROC AUC, averaged over the classes.

    With `by_row`, a row's value carries its own influence (DeLong's placements), so that a
    resample's mean is the resample's AUC to first order.
    """
    row_count = len(truth)
    cell_rows = _cell_rows(share_cells)
    cell_classes = share_cells.indices.astype(np.int64)
    positive_counts = np.bincount(truth, minlength=cell_classes.max(initial=0) + 1)
    negative_counts = row_count - positive_counts
    class_count = len(positive_counts)
    occurring_classes = np.count_nonzero(positive_counts)
    if occurring_classes < 2:
        return np.full(row_count, np.nan)

    # Single precision also merges probabilities that differ by rounding alone.
    probability_bits = share_cells.data.astype(np.float32).view(np.int32)
    cell_keys = (cell_classes << CLASS_SHIFT) | probability_bits
    # A row is a positive for its true class, and a negative for every other class.
    is_positive = cell_classes == truth[cell_rows]
    positive_keys = truth << CLASS_SHIFT  # the probability is 0 unless a cell is stored
    positive_keys[cell_rows[is_positive]] = cell_keys[is_positive]
    negative_keys = cell_keys[~is_positive]
    sorted_negatives = np.sort(negative_keys)

    placements = 1 - _share_above(sorted_negatives, negative_counts, positive_keys)
    placement_sums = np.bincount(truth, weights=placements, minlength=class_count)
    class_aucs = placement_sums / positive_counts.clip(min=1)
    row_values = np.full(row_count, class_aucs.sum())
    if not by_row:
        return np.asarray(row_values / occurring_classes)

    # First count each row as a negative with the probability 0 for every class but its own.
    sorted_positives = np.sort(positive_keys)
    zero_keys = np.arange(class_count) << CLASS_SHIFT
    zero_placements = _share_above(sorted_positives, positive_counts, zero_keys)
    negative_weights = row_count / negative_counts
    zero_influence = (zero_placements - class_aucs) * negative_weights
    positive_influence = (placements - class_aucs[truth]) * row_count / positive_counts[truth]
    row_values += positive_influence + zero_influence.sum() - zero_influence[truth]

    # Then correct for the negatives that are not 0. Sorted keys are much quicker to look up.
    negative_classes = sorted_negatives >> CLASS_SHIFT
    negative_rows = cell_rows[~is_positive][negative_keys.argsort()]
    negative_placements = _share_above(sorted_positives, positive_counts, sorted_negatives)
    corrections = negative_placements - zero_placements[negative_classes]
    corrections *= negative_weights[negative_classes]
    row_values += _row_sums(negative_rows, corrections, row_count)
    return np.asarray(row_values / occurring_classes)


def _share_above(sorted_rivals: Ints, rival_counts: Ints, keys: Ints) -> Floats:
    """Find the share of its class's rivals that is above each key. An equal rival counts half.

    `sorted_rivals` may leave out the keys whose probability is 0. `rival_counts`, which has a
    number for each class, includes them.
    """
    classes = keys >> CLASS_SHIFT
    next_class_keys = (np.arange(len(rival_counts)) + 1) << CLASS_SHIFT
    class_ends = sorted_rivals.searchsorted(next_class_keys)[classes]
    totals = rival_counts[classes]
    higher = class_ends - sorted_rivals.searchsorted(keys, "right")
    at_least_as_high = class_ends - sorted_rivals.searchsorted(keys, "left")
    is_zero = (keys & PROBABILITY_MASK) == 0
    at_least_as_high = np.where(is_zero, totals, at_least_as_high)
    return np.asarray((higher + at_least_as_high) / (2 * totals.clip(min=1)))


def average_precision(truth: Ints, share_cells: "csr_array", positive: int) -> Floats:
    """Compute values whose mean is the average precision, each with its row's influence."""
    is_positive = truth == positive
    probabilities = _probability_of(share_cells, positive).astype(np.float32)
    # Each distinct probability is a threshold. They are numbered from the highest down.
    _, row_threshold = np.unique(-probabilities, return_inverse=True)
    new_positives = np.bincount(row_threshold, weights=is_positive)
    predicted_positives = np.bincount(row_threshold).cumsum()
    precision = new_positives.cumsum() / predicted_positives
    positive_count = new_positives.sum()
    score = new_positives @ precision / positive_count

    def sum_over_thresholds_passed(by_threshold: Floats) -> Floats:
        sums_from_lowest = by_threshold[::-1].cumsum()[::-1]
        return np.asarray(sums_from_lowest[row_threshold])

    # At each threshold that it passes, a row is a predicted positive, and perhaps a true one.
    gain = sum_over_thresholds_passed(new_positives / predicted_positives)
    loss = sum_over_thresholds_passed(new_positives * precision / predicted_positives)
    influence = is_positive * (precision[row_threshold] - score + gain) - loss
    return np.asarray(score + influence * len(truth) / positive_count)


def log_loss(truth: Ints, share_cells: "csr_array") -> Floats:
    """Compute minus the logarithm of each row's probability of its true class."""
    epsilon = np.finfo(np.float64).eps
    true_probability = _probability_of(share_cells, truth)
    return np.asarray(-np.log(true_probability.clip(epsilon, 1 - epsilon)))


class TopKOptions(Options):
    """The options of the `top_k` score."""

    k: int = Field(2, ge=1, description="How many of the leading classes count as right.")


def top_k(truth: Ints, share_cells: "csr_array", classes: int, k: int) -> Floats:
    """Compute for each row whether its true class is among the k most probable.

    Classes that tie with the true one share the places that are left, which gives a fraction.
    """
    row_count = len(truth)
    cell_rows = _cell_rows(share_cells)
    true_probability = _probability_of(share_cells, truth)
    tolerance = max(TIE_TOLERANCE, 4 * np.finfo(share_cells.data.dtype).eps)
    to_beat = true_probability[cell_rows]
    higher = _row_sums(cell_rows, share_cells.data > to_beat * (1 + tolerance), row_count)
    not_lower = _row_sums(cell_rows, share_cells.data >= to_beat * (1 - tolerance), row_count)
    # No class is below the probability 0, though the zeros are not stored.
    not_lower = np.where(true_probability > 0, not_lower, classes)
    places_left = k - higher
    tied_classes = not_lower - higher
    return np.asarray((places_left / tied_classes).clip(0, 1))


def brier(share_error: Floats, count: Floats) -> Floats:
    """Compute the Brier score: the mean squared error of the probabilities."""
    return share_error / count


def brier_influence(share_errors: Floats) -> Floats:
    """Return each row's influence on the Brier score."""
    return share_errors


_probability_score = partial(Score, tasks=("classification",), limits=(0.0, 1.0))

SCORES = [
    _probability_score(
        "roc_auc",
        roc_auc,
        title="ROC AUC",
        description="The chance that a class's row outranks another's, averaged over classes.",
    ),
    _probability_score(
        "average_precision",
        average_precision,
        title="average precision",
        description="The area under the positive class's precision against recall.",
    ),
    _probability_score(
        "brier",
        brier,
        higher_is_better=False,
        title="Brier score",
        description="The squared error of the shares.",
        limits=(0.0, 2.0),
        influence=brier_influence,
    ),
    _probability_score(
        "log_loss",
        log_loss,
        higher_is_better=False,
        title="log loss",
        description="Minus the logarithm of the true class's share.",
        limits=(0.0, np.inf),
    ),
    _probability_score(
        "top_k",
        top_k,
        title="top-k accuracy",
        description="The share of rows whose class is among the k leading ones.",
        options=TopKOptions,
        is_rate=True,
    ),
]
