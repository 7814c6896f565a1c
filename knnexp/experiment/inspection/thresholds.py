"""Curves that show what each probability threshold would give, for two classes."""

import numpy as np

from knnexp.experiment.sweep.plan import Plan
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.thresholds import THRESHOLDS, ThresholdRule
from knnexp.results.format.diagnostics import ThresholdCurves

MAX_CURVE_POINTS = 200
N_CALIBRATION_BINS = 10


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
        return ThresholdCurves(
            false_alarms=(false_positives / false_positives[-1]).tolist(),
            recall=(true_positives / true_positives[-1]).tolist(),
            precision=(true_positives / predicted_positives).tolist(),
            mean_share=(np.bincount(bin_of_row, probabilities) / bin_sizes).tolist(),
            observed=(np.bincount(bin_of_row, is_positive) / bin_sizes).tolist(),
            thresholds=THRESHOLDS.tolist(),
            cost=(total_costs / n_rows).tolist(),
        )
