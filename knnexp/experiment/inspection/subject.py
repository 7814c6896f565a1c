"""The chosen model, with its held-out answers and the means to fit it again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnexp.data.table import Table
from knnexp.experiment.sweep.held_out import Answered, FoldModels
from knnexp.experiment.sweep.plan import Plan
from knnexp.model.fitted_model import FittedModel
from knnexp.model.setting import Model
from knnexp.utils.arrays import Ints


@dataclass
class Subject:
    models: FoldModels
    model: Model
    known: Answered | None = None

    @property
    def plan(self) -> Plan:
        return self.models.plan

    @property
    def table(self) -> Table:
        return self.plan.table

    @property
    def answers(self) -> Answered:
        """Of the first repeat."""
        self.known = self.known or self.models.answers(self.model, 1)[0]
        return self.known

    @cached_property
    def fitted(self) -> FittedModel:
        return self.models.fit(self.model, None)

    @cached_property
    def rows(self) -> Ints:
        """Those that `predict` trains on: all but those of a test table."""
        folds = self.plan.folds
        return folds[0].train if folds.method == "test" else np.arange(len(self.table))

    def without_fits(self) -> "Subject":
        """To keep while other datasets are swept."""
        return Subject(self.models.on(self.plan.folds), self.model, self.known)

    def sample(self, rows: Ints, size: int) -> Ints:
        """At most `size` of the rows, in order, and the same ones on every run."""
        if len(rows) <= size:
            return rows
        return np.sort(np.random.default_rng(self.plan.seed).choice(rows, size, replace=False))
