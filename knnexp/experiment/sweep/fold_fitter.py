"""Fits a model on a plan's folds, without learning again what the sweep has learnt."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from knnexp.data.folds import Fold
from knnexp.experiment.sweep.plan import Plan
from knnexp.model.cross_validation import Predict, cross_validate
from knnexp.model.fitted_model import FittedModel
from knnexp.model.fitting.searcher import naming_rows, queries_numbered
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.evaluation import Evaluation, evaluate
from knnexp.model.setting import Model
from knnexp.model.voting.voter import uses_class_counts
from knnexp.utils.arrays import Rows
from knnexp.utils.shared_cache import SharedCache


@dataclass(frozen=True)
class FoldFitter:
    """A plan, with the cache of what its scalers and metrics learnt in each fold."""

    plan: Plan
    jobs: int
    cache: SharedCache = field(default_factory=lambda: SharedCache(1))

    def fit(self, model: Model, fold: int | None, jobs: int | None = None) -> FittedModel:
        """Fit on one fold's training rows, or with `fold=None` on those that `predict` uses."""
        plan = self.plan
        if plan.folds.method == "test":  # the table then holds the test rows too
            fold = 0
        rows = None if fold is None else plan.folds[fold].train
        if rows is not None:
            model = model.within(len(rows))
        recall = self.cache.under(fold)
        return FittedModel.fit(plan.table, rows, model, jobs or self.jobs, recall, plan.by_content)

    def held_out_predictions(self, model: Model, repeats: int) -> list[Predictions]:
        """Cross-validate a model, and return its predictions for each of the first repeats."""
        table = self.plan.table
        folds = self.plan.folds
        if folds.leave_one_out and not self._needs_refits(model):
            rows = np.arange(len(table))
            predictions = self.fit(model, None).predict(table.features, skip=rows)
            return [replace(predictions, truth=table.target, rows=rows)]
        n_folds = repeats * folds.per_repeat
        folds_at_once = 1 if table.is_large else min(self.jobs, n_folds)

        def fit_fold(fold: Fold) -> Predict:
            number = (
                fold.repeat * folds.per_repeat + folds.assignment[fold.repeat, fold.held_out[0]]
            )
            fitted = self.fit(model, int(number), math.ceil(self.jobs / folds_at_once))

            def predict(features: Rows) -> Predictions:
                with naming_rows(table, table), queries_numbered(fold.held_out):
                    return fitted.predict(features)

            return predict

        predictions = cross_validate(fit_fold, table, folds, max_folds=n_folds, jobs=folds_at_once)
        return predictions.by_repeat()

    def evaluate(self, repeats: list[Predictions]) -> Evaluation:
        """Score held-out predictions by all of the plan's scores."""
        plan = self.plan
        return evaluate(repeats, plan.scores, plan.folds, plan.kept, plan.threshold_rule)

    def _needs_refits(self, model: Model) -> bool:
        """Say whether leaving out one row changes more than that row's absence."""
        return any(
            self.plan.refits(setting.space(self.plan.table)) or uses_class_counts(setting.vote)
            for setting in model.settings
        )
