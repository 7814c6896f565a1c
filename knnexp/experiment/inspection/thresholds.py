"""Between two classes: what each threshold on the positive class's share would give."""

import numpy as np

from knnexp.experiment.sweep.plan import Plan
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.costs import THRESHOLDS, costs_by_threshold
from knnexp.results.format.diagnostics import ThresholdCurves

POINTS, BINS = 200, 10


def threshold_curves(answers: Predictions, plan: Plan) -> ThresholdCurves:
    assert plan.positive is not None
    shares, is_positive = answers.share_of(plan.positive), answers.truth == plan.positive
    _, level = np.unique(-shares.astype(np.float32), return_inverse=True)
    called, found = np.bincount(level).cumsum(), np.bincount(level, is_positive).cumsum()
    kept = np.unique(np.searchsorted(called, np.linspace(1, len(shares), POINTS)))
    called, found = called[kept], found[kept]
    bins = np.unique((shares * BINS).clip(max=BINS - 1).astype(np.int64), return_inverse=True)[1]
    costs = 1 - np.eye(2) if plan.costs is None else plan.costs
    with np.errstate(invalid="ignore"):
        return ThresholdCurves(
            false_alarms=((called - found) / (called - found)[-1]).tolist(),
            recall=(found / found[-1]).tolist(),
            precision=(found / called).tolist(),
            mean_share=(np.bincount(bins, shares) / np.bincount(bins)).tolist(),
            observed=(np.bincount(bins, is_positive) / np.bincount(bins)).tolist(),
            thresholds=THRESHOLDS.tolist(),
            cost=(
                costs_by_threshold(shares, answers.truth, costs, plan.positive)[0] / len(shares)
            ).tolist(),
        )
