"""Curves that show what each probability threshold would give, for two classes."""

import numpy as np

from knnexp.experiment.sweep.plan import Plan
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.thresholds import THRESHOLDS, ThresholdRule
from knnexp.results.format.diagnostics import ThresholdCurves
from knnexp.utils.arrays import Floats

MAX_CURVE_POINTS = 200
N_CALIBRATION_BINS = 10
ROUNDING = 1e-6  # shares may have been kept in single precision


def threshold_curves(answers: Predictions, plan: Plan) -> ThresholdCurves:
    """Compute the ROC, precision-recall, calibration and cost curves of held-out predictions."""
    assert plan.positive is not None
    probabilities = answers.share_of(plan.positive)
    is_positive = answers.truth == plan.positive
    n_rows = len(probabilities)

    # Each distinct probability is a threshold, from the highest to the lowest.
    _, rank = np.unique(-probabilities.astype(np.float32), return_inverse=True)
    predicted_positives = np.bincount(rank).cumsum()
    true_positives = np.bincount(rank, is_positive).cumsum()
    all_called = predicted_positives
    all_caught = true_positives
    even_steps = np.linspace(1, n_rows, MAX_CURVE_POINTS)
    points = np.unique(np.searchsorted(predicted_positives, even_steps))
    predicted_positives = predicted_positives[points]
    true_positives = true_positives[points]
    false_positives = predicted_positives - true_positives

    bins = (probabilities * N_CALIBRATION_BINS).clip(max=N_CALIBRATION_BINS - 1).astype(np.int64)
    _, bin_of_row = np.unique(bins, return_inverse=True)  # leaves out the empty bins
    bin_sizes = np.bincount(bin_of_row)

    costs = 1 - np.eye(2) if plan.costs is None else plan.costs
    with np.errstate(invalid="ignore"):
        rule = ThresholdRule(plan.positive, costs)
        (total_costs,) = rule.losses(rule.count(probabilities, answers.truth))
        tenth_catches = np.interp(n_rows / 10, [0, *all_called], [0, *all_caught])
        return ThresholdCurves(
            false_alarms=(false_positives / false_positives[-1]).tolist(),
            recall=(true_positives / true_positives[-1]).tolist(),
            precision=(true_positives / predicted_positives).tolist(),
            mean_share=(np.bincount(bin_of_row, probabilities) / bin_sizes).tolist(),
            observed=(np.bincount(bin_of_row, is_positive) / bin_sizes).tolist(),
            thresholds=THRESHOLDS.tolist(),
            cost=(total_costs / n_rows).tolist(),
            called=_count_from(probabilities),
            caught=_count_from(probabilities[is_positive]),
            positives=int(is_positive.sum()),
            top_tenth=tenth_catches / all_caught[-1],
        )


def _count_from(probabilities: Floats) -> list[int]:
    """Count, for each threshold, the probabilities that reach it."""
    n_below = np.searchsorted(np.sort(probabilities), THRESHOLDS * (1 - ROUNDING))
    return [len(probabilities) - int(count) for count in n_below]
