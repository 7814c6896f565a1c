"""The scores of a model that knows no column: the training rows' mean, or their classes' shares."""

import math
from dataclasses import replace

import numpy as np

from knnexp.data.folds import Fold
from knnexp.data.table import Table
from knnexp.experiment.sweep.plan import Plan
from knnexp.model.cross_validation import Learner, Predict, cross_validate
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.costs import expected_savings
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Rows
from knnexp.utils.number_format import finite_or_none

MAX_SHARES = 4_000_000
# Such folds are samples of one table. Leaving each out in turn would put the baseline below chance.
SHUFFLED_METHODS = ("kfold", "loo")


def baseline(plan: Plan) -> dict[str, float | None]:
    """Score the constant model by each of the plan's scores."""
    featureless = replace(plan.table, features=np.empty((len(plan.table), 0)), texts={})
    predictions = {
        wants_shares: _cross_validated(plan, featureless, wants_shares)
        for wants_shares in {scorer.of_shares for scorer in plan.scores}
    }
    scores = {}
    for scorer in plan.scores:
        score = scorer.of_rows(predictions[scorer.of_shares])
        # The mean's R² is 0, but comes out as rounding noise. An error may really be that small.
        is_noise = abs(score) < TIE_TOLERANCE and scorer.higher_is_better
        scores[scorer.name] = 0.0 if is_noise else finite_or_none(score)
    return scores


def _cross_validated(plan: Plan, table: Table, wants_shares: bool) -> Predictions:
    all_rows = np.arange(len(table))
    folds = [Fold(all_rows, all_rows, 0)]
    if plan.folds.method not in SHUFFLED_METHODS:
        folds = [plan.folds[number] for number in range(plan.folds.per_repeat)]
    if wants_shares:  # then no share is 0, so a large table is thinned out
        step = max(math.ceil(len(table) * table.classes / MAX_SHARES), 1)
        folds = [replace(fold, held_out=fold.held_out[::step]) for fold in folds]
    return cross_validate(_constant_learner(table, plan.costs, wants_shares), table, folds)


def _constant_learner(table: Table, costs: Floats | None, wants_shares: bool) -> Learner:
    """Make the model that gives every row the mean, the classes' shares or the best class."""

    def fit(fold: Fold) -> Predict:
        target = table.target[fold.train]
        if not table.classes:
            return lambda rows: Predictions(values=np.full(len(rows), target.mean()))
        shares: Array = np.bincount(target, minlength=table.classes) / len(target)
        if not wants_shares:
            merits = shares if costs is None else expected_savings(shares, costs)
            shares = 1.0 * (np.arange(table.classes) == merits.argmax())
        one_row = Predictions(shares=shares[None]).sparse_shares

        def predict(rows: Rows) -> Predictions:
            return Predictions(shares=one_row[np.zeros(len(rows), np.int64)])

        return predict

    return fit
