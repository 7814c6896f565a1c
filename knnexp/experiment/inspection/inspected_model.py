"""The chosen model, as the report's extras look at it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnexp.data.table import Table
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.experiment.sweep.plan import Plan
from knnexp.model.predictions import Predictions
from knnexp.model.setting import Model
from knnexp.utils.arrays import Ints


@dataclass(frozen=True)
class InspectedModel:
    """A model with its held-out predictions of the first repeat, and the means to fit it."""

    fitter: FoldFitter
    model: Model
    held_out: Predictions
    baseline: float | None  # on the first score

    @property
    def plan(self) -> Plan:
        return self.fitter.plan

    @property
    def table(self) -> Table:
        return self.plan.table.as_seen

    @cached_property
    def training_rows(self) -> Ints:
        """The rows that `predict` trains on: all but those of a test table."""
        folds = self.plan.folds
        return folds[0].train if folds.method == "test" else np.arange(len(self.table))

    def sample(self, rows: Ints, size: int) -> Ints:
        """Pick at most `size` of the rows, in order, and the same ones on every run."""
        if len(rows) <= size:
            return rows
        return np.sort(np.random.default_rng(self.plan.seed).choice(rows, size, replace=False))
