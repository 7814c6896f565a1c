"""The standard error of a score from the rows, where there are no folds to compare.

It is the deviation of each row's influence on the score, over √rows (the delta method). For a
score that is a mean, such as accuracy, that is the usual standard error of a mean.
"""

import numpy as np

from knnexp.engine.arrays import Array, Floats
from knnexp.scoring.out_of_fold import OutOfFold, WeightedTotals
from knnexp.scoring.scores import SCORES, Totals, class_shares, disagreement


def standard_error(outcomes: OutOfFold, name: str) -> Floats:
    """For each setting."""
    count = len(outcomes.truth)
    if count < 2:
        return np.full(len(outcomes.value), np.nan)
    with np.errstate(all="ignore"):
        influence = influence_of_rows(outcomes, name)
        deviation = np.std(influence, axis=1, ddof=1, dtype=np.float64)
    return np.asarray(deviation * np.sqrt(outcomes.coverage / count))


def influence_of_rows(outcomes: OutOfFold, name: str) -> Array:
    """Settings × rows, up to a constant for each setting."""
    if name in outcomes.by_row:
        return outcomes.by_row[name]
    if name == "accuracy":
        return outcomes.value
    totals = WeightedTotals(outcomes, np.ones((1, len(outcomes.truth))))
    score = SCORES[name].of(totals).T
    if outcomes.classes:
        return _on_classes(outcomes, name, totals, score)
    errors, targets = outcomes.value - outcomes.truth, outcomes.truth - outcomes.truth.mean()
    if name == "mae":
        return np.asarray(np.abs(errors))
    if name == "rmse":
        return np.where(score > 0, errors**2 / (2 * score), 0.0)
    return np.asarray(((1 - score) * targets**2 - errors**2) / targets.var())


def _on_classes(outcomes: OutOfFold, name: str, totals: Totals, score: Floats) -> Array:
    credit, truth, guess = outcomes.value, outcomes.truth, outcomes.guess
    assert guess is not None
    true, hits = totals["rows"][0] / len(truth), totals["correct"][0] / len(truth)
    if name == "balanced_accuracy":
        return np.asarray(
            (credit - (hits / true)[:, truth]) / true[:, truth] / np.count_nonzero(true)
        )

    def at_prediction(by_class: Floats) -> Floats:
        by_class = np.broadcast_to(by_class, hits.shape)
        wrong = np.take_along_axis(by_class, guess.astype(np.int64), axis=1)
        return np.asarray(credit * by_class[:, truth] + (1 - credit) * wrong)

    predicted = class_shares(totals)[1][0]
    if name == "macro_f1":
        both = true + predicted
        slopes = np.where(both > 0, 2 * hits / both**2, 0.0)
        own = 2 * credit / both[:, truth] - slopes[:, truth] - at_prediction(slopes)
        return np.asarray(own / np.count_nonzero(both, axis=1, keepdims=True))
    chance = predicted[:, truth] + at_prediction(true)
    if name == "kappa":
        return np.asarray((credit - (1 - score) * chance) / disagreement(true, predicted)[:, None])
    of_true, of_predicted = (disagreement(shares, shares)[:, None] for shares in (true, predicted))
    spreads = true[:, truth] / of_true + at_prediction(predicted) / of_predicted
    influence = (credit - chance) / np.sqrt(of_true * of_predicted) + score * spreads
    return np.where(of_true * of_predicted > 0, influence, 0.0)
