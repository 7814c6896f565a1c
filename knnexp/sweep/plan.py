"""What a sweep will do, settled and checked before it starts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from knnexp import __version__
from knnexp.data.folds import Folds
from knnexp.data.table import Table, fingerprint
from knnexp.engine.arrays import Flags, TieRule
from knnexp.engine.threads import spans
from knnexp.messages import Notice
from knnexp.model.metric import category_rule
from knnexp.model.voting import uses_class_counts
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Metric, Scaler, Vote

TrainRows = int | Literal["auto", "all"]

ALL_TRAIN_ROWS_UNTIL = 100_000  # over all the folds, or in one
TRAIN_SAMPLE = 5_000
KEPT_OUTCOMES = 10_000_000  # settings × held-out rows
FEWEST_KEPT_ROWS, FEWEST_KEPT_UNITS = 1000, 10
TASKS_AT_LEAST = 8
LEFT_OUT_PER_TASK = 16


class Search(NamedTuple):
    """A scaler and a metric, by their places in the plan. No scaler where none would matter."""

    scaler: int | None
    metric: int


class SweepTask(NamedTuple):
    """Plain data, so that it can be saved, resumed and sent to another machine."""

    search: Search
    folds: range  # several only under leave-one-out
    block: int  # of one fold's queries
    blocks: int


@dataclass(frozen=True)
class Plan:
    table: Table
    folds: Folds
    scalers: Sequence[Choice[Scaler]]
    metrics: Sequence[Choice[Metric]]
    votes: Sequence[Choice[Vote]]
    ks: Sequence[int]
    scores: Sequence[str]
    ties: TieRule
    train_rows: TrainRows
    seed: int
    notices: list[Notice] = field(default_factory=list)

    @property
    def settings(self) -> int:
        return len(self.scalers) * len(self.metrics) * len(self.votes) * len(self.ks)

    def grid(self) -> Iterator[tuple[Choice[Scaler], Choice[Metric], Search]]:
        """Each pair of scaler and metric, with the search that serves it."""
        numbers = not self.table.schema.categorical.all()
        for (s, scaler), (m, metric) in product(enumerate(self.scalers), enumerate(self.metrics)):
            yield scaler, metric, Search(s if numbers and not metric.component.raw else None, m)

    @cached_property
    def searches(self) -> list[Search]:
        return list(dict.fromkeys(search for _, _, search in self.grid()))

    def parts(self, search: Search) -> tuple[Choice[Scaler] | None, Choice[Metric]]:
        scaler = None if search.scaler is None else self.scalers[search.scaler]
        return scaler, self.metrics[search.metric]

    @cached_property
    def fold_sizes(self) -> tuple[float, float]:
        """The mean number of training rows, and of held-out rows."""
        if self.folds.leave_one_out:
            return len(self.table) - 1, 1
        train, held_out = np.mean([(len(f.train), len(f.held_out)) for f in self.folds], axis=0)
        return float(train), float(held_out)

    @cached_property
    def train_sample(self) -> int | None:
        """The training rows to score, over all the folds together. None is all of them."""
        if self.train_rows == "auto":
            train = self.fold_sizes[0]
            small = train * len(self.folds) <= ALL_TRAIN_ROWS_UNTIL and train <= TRAIN_SAMPLE
            return None if small else TRAIN_SAMPLE
        if self.train_rows == "all" or self.train_rows >= len(self.table):
            return None
        return self.train_rows * len(self.folds)

    def train_sample_before(self, fold: int) -> int:
        """How many of the sampled rows fall to the earlier folds."""
        return (self.train_sample or 0) * fold // len(self.folds)

    @cached_property
    def kept(self) -> Flags:
        """The rows whose every outcome is kept: all, or on a big job a sample of whole units."""
        held_out, units = (self.folds.assignment >= 0).any(axis=0), self.folds.units
        budget = max(KEPT_OUTCOMES // (self.settings * self.folds.repeats), FEWEST_KEPT_ROWS)
        if held_out.sum() <= budget:
            return np.asarray(held_out)
        sizes = np.bincount(units[held_out], minlength=units.max() + 1)
        order = np.random.default_rng(self.seed).permutation(np.flatnonzero(sizes))
        count = max(int(np.searchsorted(sizes[order].cumsum(), budget)), FEWEST_KEPT_UNITS)
        return np.asarray(np.isin(units, order[:count]) & held_out)

    def refits(self, search: Search) -> bool:
        """Whether leaving out one row changes the model, beyond that row's absence."""
        scaler, metric = self.parts(search)
        if metric.component.fit or (scaler and scaler.component.fit):
            return True
        fills, nearly_empty, lone_category = self._fragile
        one_hot = category_rule(metric.component) == "one_hot"
        filled = not metric.component.gaps or scaler is not None
        return nearly_empty or (fills and filled) or (lone_category and one_hot)

    @cached_property
    def _fragile(self) -> tuple[bool, bool, bool]:
        features, categorical = self.table.features, self.table.schema.categorical
        present = np.count_nonzero(~np.isnan(features), axis=0)
        sizes = (np.unique(column, return_counts=True)[1] for column in features.T[categorical])
        return (
            bool((present < len(features))[~categorical].any()),
            bool((present == 1).any()),
            any(size.min() == 1 for size in sizes),
        )

    @cached_property
    def every_pair(self) -> bool:
        """Whether leave-one-out's train curve needs each left-out row, not just the near ones."""
        return "roc_auc" in self.scores or any(map(uses_class_counts, self.votes))

    @cached_property
    def tasks(self) -> list[SweepTask]:
        """Their sizes depend on the job alone, never on the workers, and so do the sums."""
        return [task for search in self.searches for task in self._tasks(search)]

    def _tasks(self, search: Search) -> list[SweepTask]:
        count, (train, held_out) = len(self.folds), self.fold_sizes
        if self.folds.leave_one_out and self.refits(search):
            size = max(LEFT_OUT_PER_TASK, count // 256)
            return [SweepTask(search, range(count)[span], 0, 1) for span in spans(count, size)]
        if self.folds.leave_one_out:
            trained = (
                count * min(train, self.ks[-1]) if self.train_sample is None else self.train_sample
            )
            blocks = min(self._blocks(count + trained, 1), count)
            return [
                SweepTask(search, range(count)[span], 0, 1)
                for span in spans(count, -(-count // blocks))
            ]
        trained = train if self.train_sample is None else self.train_sample / count
        blocks = self._blocks(held_out + trained, count)
        return [
            SweepTask(search, range(f, f + 1), b, blocks)
            for f in range(count)
            for b in range(blocks)
        ]

    def _blocks(self, queries: float, models: int) -> int:
        """Enough blocks that none takes long, and that a lone search can be shared out."""
        cost = self.table.features.size + 2000 * self.ks[-1]
        by_time = queries / max(2e11 / cost, 1000)
        by_workers = min(
            TASKS_AT_LEAST / (models * len(self.searches)), queries * cost / 1e9, queries / 500
        )
        return max(math.ceil(by_time), math.floor(by_workers), 1)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that a task's result depends on."""
        schema = self.table.schema
        choices = [
            [c.fingerprint for c in kind] for kind in (self.scalers, self.metrics, self.votes)
        ]
        settings = [list(self.ks), list(self.scores), self.ties, self.train_rows, self.seed]
        data = [self.table.fingerprints(), self.folds.fingerprint, self.folds.method, schema.task]
        return fingerprint([__version__, np.__version__, choices, settings, data], self.kept)
