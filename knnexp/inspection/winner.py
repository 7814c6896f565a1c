"""The recommended setting, ready to be fitted and asked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnexp.data.table import Table
from knnexp.engine.arrays import Ints
from knnexp.model.searcher import Searcher, training_of
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Metric, Scaler, Vote
from knnexp.results.manifest import Setting
from knnexp.sweep.plan import Plan


@dataclass
class Winner:
    plan: Plan
    setting: Setting
    jobs: int

    @property
    def table(self) -> Table:
        return self.plan.table

    @property
    def scaler(self) -> Choice[Scaler]:
        return next(c for c in self.plan.scalers if c.label == self.setting.scaler)

    @property
    def metric(self) -> Choice[Metric]:
        return next(c for c in self.plan.metrics if c.label == self.setting.metric)

    @property
    def vote(self) -> Choice[Vote]:
        return self.vote_named(self.setting.vote)

    def vote_named(self, label: str) -> Choice[Vote]:
        return next(c for c in self.plan.votes if c.label == label)

    @cached_property
    def rows(self) -> Ints:
        """The rows that `predict` would train on: all but those of a test table."""
        folds = self.plan.folds
        return folds[0].train if folds.method == "test" else np.arange(len(self.table))

    @cached_property
    def model(self) -> Searcher:
        """Fitted on `rows`, which come first in the table and so keep their numbers."""
        return self.fit(self.rows)

    def fit(self, rows: Ints) -> Searcher:
        training = training_of(self.table, rows, self.plan.seed)
        return Searcher(training, self.scaler, self.metric, self.jobs)

    def sample(self, rows: Ints, size: int) -> Ints:
        """At most `size` of the rows, in order, and the same ones on every run."""
        if len(rows) <= size:
            return rows
        return np.sort(np.random.default_rng(self.plan.seed).choice(rows, size, replace=False))
