"""What a sweep will do, settled and checked before it starts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from knnexp.data.folds import Folds
from knnexp.data.table import Table
from knnexp.messages import Notice
from knnexp.model.fitting.metric import category_rule
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.setting import Model, Setting, Space, needs_content_order
from knnexp.model.voting.voter import uses_class_counts
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Sampler, Scaler, Vote
from knnexp.utils.arrays import Floats, Mask, TieRule
from knnexp.utils.hashing import fingerprint
from knnexp.utils.threads import block_slices
from knnexp.utils.version import VERSION

TrainRows = int | Literal["auto", "all"]
ALL_TRAIN_ROWS_UNTIL = 100_000  # over all the folds, or in one
TRAIN_SAMPLE = 5_000
COSTLY_TRAIN_ROWS = 1_000  # past these, `auto` gives a costly vote no training curve
VERY_WIDE = 4096  # columns: more than embeddings have. Past them, any answer is costly
KEPT_OUTCOMES = 10_000_000  # settings × held-out rows
KEPT_SHARES = 30_000_000  # × classes
FEWEST_KEPT_ROWS, FEWEST_ROWS_WITH_SHARES, FEWEST_KEPT_UNITS = 1000, 100, 10
TASKS_AT_LEAST = 8
LEFT_OUT_PER_TASK = 16
MOST_LEAVE_ONE_OUT_TASKS = 256


class SweepTask(NamedTuple):
    """Plain data, so that it can be saved, resumed and sent to another machine."""

    search: int  # a place in `Plan.searches`
    folds: range  # several only under leave-one-out
    block: int  # of one fold's queries
    blocks: int


@dataclass(frozen=True)
class Plan:
    """One dataset, ready to sweep."""

    table: Table
    folds: Folds
    scalers: Sequence[Choice[Scaler]]
    metrics: Sequence[Choice[Metric]]
    votes: Sequence[Choice[Vote]]
    samplers: Sequence[Choice[Sampler]]
    ks: Sequence[int]
    scores: Sequence[Scorer]
    ties: TieRule = "share"
    train_rows: TrainRows = "auto"
    seed: int = 0
    auto_k: bool = False
    blends: bool = False
    costs: Floats | None = None
    positive: int | None = None
    notices: list[Notice] = field(default_factory=list)

    @cached_property
    def vote_ks(self) -> list[tuple[Choice[Vote], list[int]]]:
        """Each vote with its values of k: the settings that one search serves."""

        def ks_of(vote: Choice[Vote]) -> list[int]:
            own = vote.component.auto_k if self.auto_k else ()
            return sorted({min(k, self.folds.smallest_train) for k in own}) or list(self.ks)

        return [(vote, ks_of(vote)) for vote in self.votes]

    @cached_property
    def per_search(self) -> int:
        return sum(len(ks) for _, ks in self.vote_ks)

    @property
    def settings(self) -> int:
        return len(self.samplers) * len(self.scalers) * len(self.metrics) * self.per_search

    @cached_property
    def grid(self) -> list[tuple[Choice[Scaler], Choice[Metric], Choice[Sampler]]]:
        return [(s, m, x) for x, s, m in product(self.samplers, self.scalers, self.metrics)]

    @cached_property
    def spaces(self) -> list[Space]:
        """For each entry of `grid`. Several are equal where the scaler plays no part."""
        return [Space.of(self.table, *parts) for parts in self.grid]

    @cached_property
    def searches(self) -> list[Space]:
        return list(dict.fromkeys(self.spaces))

    @property
    def unscaled_metrics(self) -> list[str]:
        """The labels of the metrics for which the scaler plays no part."""
        scaled = {space.metric for space in self.searches if space.scaler and not space.sampler}
        return [metric.label for metric in self.metrics if metric not in scaled]

    def setting(self, number: int) -> Setting:
        entry, place = divmod(number, self.per_search)
        scaler, metric, sampler = self.grid[entry]
        vote, k = [(vote, k) for vote, ks in self.vote_ks for k in ks][place]
        return Setting(scaler, metric, vote, sampler, k)

    def model(self, weights: dict[int, float], costs: Floats | None = None) -> Model:
        """From the weights of some settings, by their numbers."""
        heaviest = sorted(weights, key=lambda number: -weights[number])
        settings = tuple(map(self.setting, heaviest))
        costs = self.costs if costs is None else costs
        return Model(settings, tuple(weights[n] for n in heaviest), self.ties, self.seed, costs)

    def choices(self) -> Iterator[Choice[Any]]:
        yield from (*self.scalers, *self.metrics, *self.votes, *self.samplers)
        yield from (scorer.choice for scorer in self.scores)

    @cached_property
    def by_content(self) -> bool:
        return needs_content_order(self.votes, self.ties)

    @property
    def tunes_threshold(self) -> bool:
        return self.costs is not None and len(self.costs) == 2

    @property
    def keeps_shares(self) -> bool:
        """Whether the `kept` rows' shares are needed after the sweep."""
        return bool(self.table.classes) and (self.blends or self.tunes_threshold)

    @cached_property
    def needs_answers(self) -> bool:
        """Whether some score needs every answer, and not only totals."""
        return self.costs is not None or not all(scorer.streams for scorer in self.scores)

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
            if len(self.table.schema.features) > VERY_WIDE:
                return None if train * len(self.folds) <= COSTLY_TRAIN_ROWS else COSTLY_TRAIN_ROWS
            small = train * len(self.folds) <= ALL_TRAIN_ROWS_UNTIL and train <= TRAIN_SAMPLE
            return None if small else TRAIN_SAMPLE
        if self.train_rows == "all" or self.train_rows >= len(self.table):
            return None
        return self.train_rows * len(self.folds)

    @property
    def trained_rows(self) -> float:
        """How many answers the training curve takes."""
        every = self.fold_sizes[0] * len(self.folds)
        return every if self.train_sample is None else self.train_sample

    def train_sample_before(self, fold: int) -> int:
        """How many of the sampled rows fall to the earlier folds."""
        return (self.train_sample or 0) * fold // len(self.folds)

    def has_train_curve(self, vote: Choice[Vote]) -> bool:
        costly = vote.component.auto_k and self.trained_rows > COSTLY_TRAIN_ROWS
        return not (costly and self.train_rows == "auto")

    @cached_property
    def kept(self) -> Mask:
        """The rows whose every outcome is kept: all, or on a big job a sample of whole units."""
        held_out, units = (self.folds.assignment >= 0).any(axis=0), self.folds.units
        outcomes = self.settings * self.folds.repeats
        budget = max(KEPT_OUTCOMES // outcomes, FEWEST_KEPT_ROWS)
        if self.keeps_shares:
            with_shares = KEPT_SHARES // (outcomes * self.table.classes)
            budget = min(budget, max(with_shares, FEWEST_ROWS_WITH_SHARES))
        if held_out.sum() <= budget:
            return np.asarray(held_out)
        sizes = np.bincount(units[held_out], minlength=units.max() + 1)
        order = np.random.default_rng(self.seed).permutation(np.flatnonzero(sizes))
        count = max(int(np.searchsorted(sizes[order].cumsum(), budget)), FEWEST_KEPT_UNITS)
        return np.asarray(np.isin(units, order[:count]) & held_out)

    def refits(self, space: Space) -> bool:
        """Whether leaving out one row changes the model, beyond that row's absence."""
        scaler, metric, sampler = space
        if metric.component.fit or (scaler and scaler.component.fit) or sampler:
            return True
        if any(vote.component.decide for vote in self.votes):
            return True
        if self.table.kind != "dense":
            return False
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
        return self.needs_answers or any(map(uses_class_counts, self.votes))

    @cached_property
    def tasks(self) -> list[SweepTask]:
        """Their sizes depend on the job alone, never on the workers, and so do the sums."""
        return [task for search in range(len(self.searches)) for task in self._tasks(search)]

    def _tasks(self, search: int) -> list[SweepTask]:
        count, (train, held_out) = len(self.folds), self.fold_sizes
        if not self.folds.leave_one_out:
            blocks = self._blocks(held_out + self.trained_rows / count, count)
            return [
                SweepTask(search, range(fold, fold + 1), block, blocks)
                for fold, block in product(range(count), range(blocks))
            ]
        size = max(LEFT_OUT_PER_TASK, count // MOST_LEAVE_ONE_OUT_TASKS)
        if not self.refits(self.searches[search]):
            near = count * min(train, self.ks[-1])
            trained = near if self.train_sample is None else self.train_sample
            size = -(-count // min(self._blocks(count + trained, 1), count))
        return [SweepTask(search, range(count)[span], 0, 1) for span in block_slices(count, size)]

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
        choices = [choice.fingerprint for choice in self.choices()]
        ks = [ks for _, ks in self.vote_ks]
        rules = [self.ties, self.train_rows, self.seed, self.keeps_shares, self.needs_answers]
        data = [self.table.fingerprints(), self.folds.fingerprint, self.folds.method]
        return fingerprint([VERSION, np.__version__, choices, ks, rules, data], self.kept)
