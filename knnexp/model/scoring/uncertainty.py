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
    """For each setting."""
    count = len(outcomes.truth)
    if count < 2:
        return np.full(len(outcomes.value), np.nan)
    spread = nan_std(influence_of_rows(outcomes, scorer), axis=1)
    return np.asarray(spread * np.sqrt(outcomes.coverage / count))


def nan_std(values: Array, axis: int = 0) -> Floats:
    """The sample deviation of those that are defined, at any magnitude."""
    unit, present = power_of_two_scale(values), np.isfinite(values)
    count = present.sum(axis=axis, keepdims=True)
    with np.errstate(all="ignore"):
        scaled = np.divide(values, unit, out=np.zeros(values.shape), where=present)
        scaled -= scaled.sum(axis=axis, keepdims=True) / count
        variance = np.square(scaled, out=scaled).sum(axis, keepdims=True, where=present) / (
            count - 1
        )
    return np.asarray(unit * np.sqrt(np.where(count > 1, variance, np.nan)).squeeze(axis))


def influence_of_rows(outcomes: OutOfFold, scorer: Scorer) -> Array:
    """Settings × rows, up to a constant for each setting."""
    influence = scorer.choice.component.influence
    if scorer.name in outcomes.by_row or influence is None:
        return outcomes.by_row[scorer.name]
    totals = WeightedTotals(outcomes, np.ones((1, len(outcomes.truth))))
    totals.offer(
        truth=lambda _: outcomes.truth,
        credit=lambda _: outcomes.value,
        guess=lambda _: outcomes.guess,
        errors=lambda own: (outcomes.value - outcomes.truth) / own["unit"],
        share_errors=lambda _: outcomes.by_row["share_error"],
        score=lambda own: scorer.of_totals(own).T,
    )
    return np.asarray(scorer.call(influence, totals))


def linearised(outcomes: OutOfFold, scorer: Scorer) -> Floats:
    """Settings × rows, whose means are the scores: a stand-in for the score's function."""
    influence = influence_of_rows(outcomes, scorer)
    scores = outcomes.score(scorer, np.ones((1, len(outcomes.truth)))).T
    return np.asarray(influence - influence.mean(axis=1, keepdims=True) + scores)
