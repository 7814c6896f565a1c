"""One model's answers for the held-out rows, by the very path that `predict` takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from knnexp.data.folds import Folds
from knnexp.experiment.sweep.plan import Plan
from knnexp.model.fitted_model import FittedModel
from knnexp.model.fitting.searcher import SharedCache, naming_rows, queries_numbered
from knnexp.model.scoring.evaluation import Evaluation, HeldOut, evaluate
from knnexp.model.scoring.predicted import Predicted
from knnexp.model.scoring.shares import ShareCells
from knnexp.model.setting import Model
from knnexp.model.voting.voter import uses_class_counts
from knnexp.utils.arrays import Array, Floats, Ints, Mask, Rows, take_rows
from knnexp.utils.threads import block_slices, in_threads


@dataclass(frozen=True)
class Answered:
    """Some rows with a model's answers, as a score takes them and as `predict` names them."""

    rows: Ints
    predicted: Predicted
    named: Array
    tied: Mask

    @classmethod
    def of(
        cls, fitted: FittedModel, features: Rows, truth: Array, rows: Ints, skip: Ints | None = None
    ) -> "Answered":
        parts = []
        for span, found in fitted.predict_blocks(features, shares=True, skip=skip):
            answers = ShareCells.of(found.shares) if fitted.table.classes else found.value
            predicted = Predicted(truth[span], answers, fitted.model.ties, fitted.model.costs)
            parts.append(cls(rows[span], predicted, found.value, found.tied))
        return cls.stack(parts)

    def under(self, costs: Floats | None) -> "Answered":
        """With the class named by other costs: those of a threshold, at which nothing ties."""
        if costs is self.predicted.costs:
            return self
        predicted = replace(self.predicted, costs=costs)
        won = predicted.winners
        return Answered(self.rows, predicted, won.classes[won.starts], np.zeros_like(self.tied))

    @classmethod
    def stack(cls, parts: Sequence["Answered"]) -> "Answered":
        first, join = parts[0].predicted, np.concatenate
        answers: Any = [part.predicted.answers for part in parts]
        predicted = replace(
            first,
            truth=join([part.predicted.truth for part in parts]),
            answers=ShareCells.stack(answers) if first.classes else join(answers),
        )
        rows, named, tied = (
            join([getattr(p, n) for p in parts]) for n in ("rows", "named", "tied")
        )
        return cls(rows, predicted, named, tied)


@dataclass(frozen=True)
class FoldModels:
    """Fits a model on a plan's folds, without learning again what the sweep has learnt."""

    plan: Plan
    fits: SharedCache
    jobs: int

    def fit(self, model: Model, fold: int | None, jobs: int | None = None) -> FittedModel:
        """With no fold, on the rows that `predict` trains on: all but those of a test table."""
        plan = self.plan
        fold = 0 if plan.folds.method == "test" else fold
        rows = None if fold is None else plan.folds[fold].train
        recall = self.fits.under(fold)
        return FittedModel.fit(
            plan.table,
            rows,
            model if rows is None else model.within(len(rows)),
            jobs or self.jobs,
            recall,
            plan.by_content,
        )

    def answers(self, model: Model, repeats: int) -> list[Answered]:
        """For each of the first repeats."""
        plan, table, folds = self.plan, self.plan.table, self.plan.folds
        if folds.leave_one_out and not any(
            plan.refits(s.space(table)) or uses_class_counts(s.vote) for s in model.settings
        ):
            rows = np.arange(len(table))
            return [Answered.of(self.fit(model, None), table.features, table.target, rows, rows)]
        numbers = range(repeats * folds.per_repeat)

        def answer(number: int) -> Answered:
            rows = folds[number].held_out
            fitted = self.fit(model, number, -(-self.jobs // len(numbers)))
            with naming_rows(table, table), queries_numbered(rows):
                return Answered.of(
                    fitted, take_rows(table.features, rows), table.target[rows], rows
                )

        found = list(in_threads(answer, numbers, self.jobs))
        return [Answered.stack(found[span]) for span in block_slices(len(found), folds.per_repeat)]

    def evaluate(self, answers: Sequence[Answered]) -> Evaluation:
        plan = self.plan
        repeats = [HeldOut(own.rows, own.predicted) for own in answers]
        return evaluate(repeats, plan.scores, plan.folds, plan.kept, plan.positive)

    def on(self, folds: Folds) -> "FoldModels":
        return FoldModels(replace(self.plan, folds=folds), SharedCache(1), self.jobs)
