"""The scores of a model that knows no column: the training rows' mean, or their classes' shares."""

from typing import Any

import numpy as np

from knnexp.experiment.sweep.plan import Plan
from knnexp.model.scoring.predicted import Predicted, savings
from knnexp.model.scoring.shares import ShareCells
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Ints

MOST_SHARES = 4_000_000
# Such folds are samples of one table. Leaving each out in turn would put the baseline below chance.
SHUFFLED = ("kfold", "loo")


def baseline(plan: Plan) -> dict[str, float]:
    table, folds = plan.table, plan.folds
    everyone = np.arange(len(table))
    splits: list[tuple[Ints, Ints]] = [(everyone, everyone)]
    if folds.method not in SHUFFLED:
        splits = [(folds[n].train, folds[n].held_out) for n in range(folds.per_repeat)]
    scores = {}
    for scorer in plan.scores:
        step = -(-len(table) * table.classes // MOST_SHARES) if scorer.of_shares else 1
        parts = [(table.target[train], table.target[rows[:: step or 1]]) for train, rows in splits]
        answers = [_constant(plan, known, len(truth), scorer.of_shares) for known, truth in parts]
        joined = ShareCells.stack(answers) if table.classes else np.concatenate(answers)
        score = scorer.of_rows(Predicted(np.concatenate([truth for _, truth in parts]), joined))
        # The mean's R² is 0, but comes out as rounding noise. An error may really be that small.
        is_noise = abs(score) < TIE_TOLERANCE and scorer.higher_is_better
        scores[scorer.name] = 0.0 if is_noise else score
    return scores


def _constant(plan: Plan, known: Array, count: int, of_shares: bool) -> Any:
    classes = plan.table.classes
    if not classes:
        return np.full(count, known.mean())
    shares = np.bincount(known, minlength=classes) / len(known)
    if of_shares:
        return ShareCells.of(np.tile(shares, (count, 1)))
    best = (shares if plan.costs is None else savings(shares, plan.costs)).argmax()
    return ShareCells(np.arange(count), np.full(count, best), np.ones(count), (count, classes))
