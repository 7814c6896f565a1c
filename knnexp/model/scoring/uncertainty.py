"""The standard error of a score from the rows, where there are no folds to compare.

It is the deviation of each row's influence on the score, over √rows (the delta method). For a
score that is a mean, such as accuracy, that is the usual standard error of a mean.
"""

import numpy as np

from knnexp.model.scoring.out_of_fold import OutOfFold, WeightedTotals
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.utils.arrays import Array, Floats


def standard_error(outcomes: OutOfFold, scorer: Scorer) -> Floats:
    """Estimate the standard error of each setting's score."""
    count = len(outcomes.truth)
    if count < 2:
        return np.full(len(outcomes.value), np.nan)
    spread = nan_std(influence_of_rows(outcomes, scorer), axis=1)
    return np.asarray(spread * np.sqrt(outcomes.coverage / count))


def nan_std(values: Array, axis: int = 0) -> Floats:
    """Compute the sample standard deviation of the finite values, without overflow."""
    unit = power_of_two_scale(values)
    is_finite = np.isfinite(values)
    count = is_finite.sum(axis=axis, keepdims=True)
    with np.errstate(all="ignore"):
        scaled = np.divide(values, unit, out=np.zeros(values.shape), where=is_finite)
        scaled -= scaled.sum(axis=axis, keepdims=True) / count
        squares = np.square(scaled, out=scaled)
        variance = squares.sum(axis, keepdims=True, where=is_finite) / (count - 1)
    deviation = np.sqrt(np.where(count > 1, variance, np.nan))
    return np.asarray(unit * deviation.squeeze(axis))


def influence_of_rows(outcomes: OutOfFold, scorer: Scorer) -> Array:
    """Compute each row's influence on the score, as settings × rows.

    The values are not centred, so only their differences within one setting have a meaning.
    """
    influence = scorer.choice.component.influence
    if scorer.name in outcomes.by_row or influence is None:
        return outcomes.by_row[scorer.name]
    totals = WeightedTotals(outcomes, np.ones((1, len(outcomes.truth))))
    totals.offer(
        truth=lambda _: outcomes.truth,
        credit=lambda _: outcomes.value,
        guess=lambda _: outcomes.guess,
        errors=lambda inputs: (outcomes.value - outcomes.truth) / inputs["unit"],
        share_errors=lambda _: outcomes.by_row["share_error"],
        score=lambda inputs: scorer.of_totals(inputs).T,
    )
    return np.asarray(scorer.call(influence, totals))


def linearised(outcomes: OutOfFold, scorer: Scorer) -> Floats:
    """Approximate the score by values, as settings × rows, whose means are the settings' scores."""
    influence = influence_of_rows(outcomes, scorer)
    scores = outcomes.score(scorer, np.ones((1, len(outcomes.truth)))).T
    return np.asarray(influence - influence.mean(axis=1, keepdims=True) + scores)
