"""Scores models on the test table, which took no part in choosing them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from knnexp.data.duplicates import duplicate_groups
from knnexp.data.folds import Folds
from knnexp.data.table import Table
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.model.fitting.searcher import naming_rows
from knnexp.model.scoring.evaluation import JACKKNIFE_GROUPS_WITHOUT_FOLDS, outcomes_of
from knnexp.model.setting import Model
from knnexp.results.compare.expected import scores_by_lot
from knnexp.utils.arrays import Floats


@dataclass(frozen=True)
class TestScores:
    """One model's scores on the test table, by the score's name."""

    __test__ = False  # the name would draw pytest's attention

    overall: dict[str, float]
    by_lot: dict[str, Floats]  # for paired tests; their mean is the overall score


def score_on_test_table(fitter: FoldFitter, model: Model, test: Table) -> TestScores:
    """Fit a model on the training table, and score it on a test table."""
    plan = fitter.plan
    rows = np.arange(len(test))
    features = plan.table.features_of_new(test.features, test.texts)
    with naming_rows(test, plan.table):
        predictions = fitter.fit(model, None).predict(features)
    predictions = replace(predictions, truth=test.target, rows=rows)
    scorers = plan.scores
    if n_unseen := test.classes - plan.table.classes:  # labels that only the test table has
        shares: Any = predictions.sparse_shares.copy()
        shares.resize((len(test), test.classes))
        decision_costs = _with_more_classes(predictions.costs, n_unseen)
        predictions = replace(predictions, shares=shares, costs=decision_costs)
        offered = {
            "classes": test.classes,
            "positive": plan.positive,
            "costs": _with_more_classes(plan.scores[0].offered["costs"], n_unseen),
        }
        scorers = [replace(scorer, offered=offered) for scorer in scorers]
    one_split = Folds("test", "", np.zeros((1, len(test)), np.int64), duplicate_groups(test))
    all_rows = np.ones(len(test), np.bool_)
    outcomes = outcomes_of(
        [predictions], scorers, one_split, all_rows, JACKKNIFE_GROUPS_WITHOUT_FOLDS
    )
    overall = {scorer.name: scorer.of_rows(predictions) for scorer in scorers}
    by_lot = {
        scorer.name: scores_by_lot(outcomes, scorer, np.array([overall[scorer.name]]))[0]
        for scorer in scorers
    }
    return TestScores(overall, by_lot)


def _with_more_classes(costs: Floats | None, n_more: int) -> Floats | None:
    return None if costs is None else np.pad(costs, (0, n_more), constant_values=costs.max())
