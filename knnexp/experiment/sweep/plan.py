"""What a sweep will do, settled and checked before it starts."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, product
from typing import Any, Literal, NamedTuple

import numpy as np

from knnexp.data.folds import Folds
from knnexp.data.table import Table
from knnexp.messages import Notice
from knnexp.model.fitting.metric import category_rule
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.thresholds import ThresholdRule
from knnexp.model.setting import Model, Setting, Space, needs_content_order
from knnexp.model.voting.voter import uses_class_counts
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Sampler, Scaler, Vote
from knnexp.results.best_settings import PLAIN_METRICS
from knnexp.utils.arrays import Floats, Mask, TieRule
from knnexp.utils.hashing import fingerprint
from knnexp.utils.threads import block_slices
from knnexp.utils.version import VERSION

TrainRows = int | Literal["auto", "all"]

# How many training rows the training curve scores under `train_rows: auto`.
MAX_UNSAMPLED_TRAIN_ROWS = 100_000  # over all the folds
TRAIN_SAMPLE = 5_000  # the size of a sample, and the most rows that one fold scores unsampled
MAX_COSTLY_TRAIN_ROWS = 1_000  # on a very wide table; past it, a costly vote gets no curve
VERY_WIDE_COLUMNS = 4096  # columns: more than embeddings have. Past them, any prediction is costly

MAX_LEARNED_K = 130  # under `k: auto`, for a learned metric of the tuned grid

# How many held-out rows keep their outcome under every setting.
MAX_KEPT_OUTCOMES = 10_000_000  # the most settings × held-out rows
MAX_KEPT_PROBABILITIES = 30_000_000  # settings × held-out rows × classes
MIN_KEPT_ROWS = 1000
MIN_ROWS_WITH_PROBABILITIES = 100
MIN_KEPT_UNITS = 10

# How the work is cut into tasks. A cost is counted in cells of the table that are compared.
TARGET_TASK_COUNT = 8
MIN_LEFT_OUT_PER_TASK = 16
MAX_LEAVE_ONE_OUT_TASKS = 256
COST_PER_NEIGHBOUR = 2000
MAX_BLOCK_COST = 2e11
MIN_BLOCK_COST = 1e9
MIN_QUERIES_WHEN_SPLIT_FOR_TIME = 1000
MIN_QUERIES_WHEN_SPLIT_FOR_WORKERS = 500


class SweepTask(NamedTuple):
    """Names a piece of work as plain data, which can be saved or sent to another machine."""

    search: int  # a place in `Plan.searches`
    folds: range  # several only under leave-one-out
    block: int  # of one fold's queries
    blocks: int


class _RefitCauses(NamedTuple):
    """Records what in a dense table can make its preprocessing depend on a single row."""

    missing_numbers: bool
    column_with_one_value: bool
    category_with_one_row: bool


@dataclass(frozen=True)
class Plan:
    """Holds one dataset and all the settings to try on it."""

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
    costs: Floats | None = None  # that name the answer: the config's, or a class-wise score's
    threshold_scorer: Scorer | None = None  # chooses the threshold, in place of the costs
    positive: int | None = None
    # In the tuned grid, the votes that each metric gets. Otherwise every metric gets them all.
    votes_by_metric: Mapping[str, Sequence[str]] = field(default_factory=dict)
    race_rows: int | None = None  # the held-out rows that choose among the learned settings
    notices: list[Notice] = field(default_factory=list)

    def vote_ks(self, space: Space) -> list[tuple[Choice[Vote], list[int]]]:
        """Pair each of a space's votes with its values of k. One search serves all of these."""
        labels = self.votes_by_metric.get(space.metric.label)
        votes = [vote for vote in self.votes if labels is None or vote.label in labels]
        return [(vote, self._ks_of(space, vote)) for vote in votes]

    def _ks_of(self, space: Space, vote: Choice[Vote]) -> list[int]:
        """Return the plan's values of k, unless `k: auto` has fewer for this vote or metric."""
        if self.auto_k and vote.component.auto_k:
            return sorted({min(k, self.folds.smallest_train) for k in vote.component.auto_k})
        if self.auto_k and self.is_learned(space):
            return [k for k in self.ks if k <= MAX_LEARNED_K]
        return list(self.ks)

    def is_learned(self, space: Space) -> bool:
        """Tell whether a space is there to win the tuned search, and not to show how k behaves."""
        return bool(self.votes_by_metric) and space.metric.label not in PLAIN_METRICS

    def is_raced(self, space: Space) -> bool:
        """Tell whether a space is scored on the `kept` rows alone, which suffice to choose."""
        return self.race_rows is not None and self.is_learned(space)

    def held_out_rows(self, space: Space) -> int:
        """Count the rows on which a space's settings are scored."""
        is_scored = self.kept if self.is_raced(space) else (self.folds.assignment >= 0).any(axis=0)
        return int(is_scored.sum())

    def settings_of(self, space: Space) -> int:
        """Count the settings that a space's search serves."""
        return sum(len(ks) for _, ks in self.vote_ks(space))

    @cached_property
    def per_search(self) -> int:
        """Count the most settings that one search serves."""
        return max(map(self.settings_of, self.searches))

    @cached_property
    def _first_settings(self) -> list[int]:
        """The number of the first setting of each entry of `grid`, and last that of them all."""
        return [0, *accumulate(map(self.settings_of, self.spaces))]

    @property
    def settings(self) -> int:
        """Count all the settings."""
        return self._first_settings[-1]

    @cached_property
    def grid(self) -> list[tuple[Choice[Scaler], Choice[Metric], Choice[Sampler]]]:
        """List every combination of scaler, metric and sampler."""
        combinations = product(self.samplers, self.scalers, self.metrics)
        return [(scaler, metric, sampler) for sampler, scaler, metric in combinations]

    @cached_property
    def spaces(self) -> list[Space]:
        """List the space of each entry of `grid`. Some are equal if the scaler plays no part."""
        return [Space.of(self.table, *parts) for parts in self.grid]

    @cached_property
    def searches(self) -> list[Space]:
        """List the distinct spaces, each of which needs its own neighbour search."""
        return list(dict.fromkeys(self.spaces))

    @property
    def unscaled_metrics(self) -> list[str]:
        """List the labels of the metrics for which the scaler plays no part."""
        scaled = {space.metric for space in self.searches if space.scaler and not space.sampler}
        return [metric.label for metric in self.metrics if metric not in scaled]

    @property
    def conditions(self) -> list[str]:
        """List the labels of the samplers that worsen the data on purpose."""
        return [sampler.label for sampler in self.samplers if sampler.component.condition]

    def setting(self, number: int) -> Setting:
        """Return the setting that has this number."""
        entry = bisect_right(self._first_settings, number) - 1
        scaler, metric, sampler = self.grid[entry]
        votes_and_ks = [(vote, k) for vote, ks in self.vote_ks(self.spaces[entry]) for k in ks]
        vote, k = votes_and_ks[number - self._first_settings[entry]]
        return Setting(scaler, metric, vote, sampler, k)

    def model(self, weights: dict[int, float], costs: Floats | None = None) -> Model:
        """Make a model from the weights of some settings, keyed by their numbers."""
        heaviest = sorted(weights, key=lambda number: -weights[number])
        settings = tuple(map(self.setting, heaviest))
        costs = self.costs if costs is None else costs
        member_weights = tuple(weights[number] for number in heaviest)
        return Model(settings, member_weights, self.ties, self.seed, costs)

    def choices(self) -> Iterator[Choice[Any]]:
        """Yield every component that the plan uses, including the scores."""
        yield from (*self.scalers, *self.metrics, *self.votes, *self.samplers)
        yield from (scorer.choice for scorer in self.scores)

    @cached_property
    def by_content(self) -> bool:
        """Tell whether the training rows must be ordered by their content."""
        return needs_content_order(self.votes, self.ties)

    @property
    def tunes_threshold(self) -> bool:
        """Tell whether a decision threshold is tuned, which takes costs and two classes."""
        return self.costs is not None and len(self.costs) == 2

    @property
    def threshold_rule(self) -> ThresholdRule | None:
        """Return the rule that chooses the threshold, if one is tuned."""
        if self.costs is None or self.positive is None or not self.tunes_threshold:
            return None
        return ThresholdRule(self.positive, self.costs, self.threshold_scorer)

    @property
    def keeps_shares(self) -> bool:
        """Tell whether the class probabilities of the `kept` rows are needed after the sweep."""
        return bool(self.table.classes) and (self.blends or self.tunes_threshold)

    @cached_property
    def needs_answers(self) -> bool:
        """Tell whether some score needs every prediction, and not only totals."""
        return self.costs is not None or not all(scorer.streams for scorer in self.scores)

    @cached_property
    def fold_sizes(self) -> tuple[float, float]:
        """Return a fold's mean number of training rows, and of held-out rows."""
        if self.folds.leave_one_out:
            return len(self.table) - 1, 1
        sizes = [(len(fold.train), len(fold.held_out)) for fold in self.folds]
        train, held_out = np.mean(sizes, axis=0)
        return float(train), float(held_out)

    @cached_property
    def train_sample(self) -> int | None:
        """Count the training rows to score over all the folds. None means all of them."""
        if self.train_rows == "auto":
            per_fold, _ = self.fold_sizes
            total = per_fold * len(self.folds)
            if len(self.table.schema.features) > VERY_WIDE_COLUMNS:
                return None if total <= MAX_COSTLY_TRAIN_ROWS else MAX_COSTLY_TRAIN_ROWS
            is_small = total <= MAX_UNSAMPLED_TRAIN_ROWS and per_fold <= TRAIN_SAMPLE
            return None if is_small else TRAIN_SAMPLE
        if self.train_rows == "all" or self.train_rows >= len(self.table):
            return None
        return self.train_rows * len(self.folds)

    @property
    def trained_rows(self) -> float:
        """Count the predictions that the training curve takes."""
        if self.train_sample is not None:
            return self.train_sample
        per_fold, _ = self.fold_sizes
        return per_fold * len(self.folds)

    def train_sample_before(self, fold: int) -> int:
        """Count the sampled training rows that fall to the folds before this one."""
        return (self.train_sample or 0) * fold // len(self.folds)

    def scores_training_rows(self, space: Space) -> bool:
        """Tell whether any of a space's settings is scored on training rows."""
        return self.train_rows != "auto" or not self.is_learned(space)

    def has_train_curve(self, space: Space, vote: Choice[Vote]) -> bool:
        """Tell whether a vote is scored on training rows, which `auto` skips if it is costly."""
        if not self.scores_training_rows(space):
            return False
        if self.train_rows != "auto" or not vote.component.auto_k:
            return True
        return self.trained_rows <= MAX_COSTLY_TRAIN_ROWS

    @cached_property
    def kept(self) -> Mask:
        """Mark the rows whose every outcome is kept: all, or on a big job some whole units."""
        is_held_out = (self.folds.assignment >= 0).any(axis=0)
        max_rows = self._max_kept_rows()
        if is_held_out.sum() <= max_rows:
            return np.asarray(is_held_out)
        units = self.folds.units
        unit_sizes = np.bincount(units[is_held_out], minlength=units.max() + 1)
        shuffled_units = np.random.default_rng(self.seed).permutation(np.flatnonzero(unit_sizes))
        n_fitting = int(np.searchsorted(unit_sizes[shuffled_units].cumsum(), max_rows))
        sampled_units = shuffled_units[: max(n_fitting, MIN_KEPT_UNITS)]
        return np.asarray(np.isin(units, sampled_units) & is_held_out)

    def _max_kept_rows(self) -> int:
        outcomes_per_row = self.settings * self.folds.repeats
        max_rows = max(MAX_KEPT_OUTCOMES // outcomes_per_row, MIN_KEPT_ROWS)
        max_rows = min(max_rows, self.race_rows or max_rows)
        if not self.keeps_shares:
            return max_rows
        with_probabilities = MAX_KEPT_PROBABILITIES // (outcomes_per_row * self.table.classes)
        return min(max_rows, max(with_probabilities, MIN_ROWS_WITH_PROBABILITIES))

    def refits(self, space: Space) -> bool:
        """Tell whether leaving out one row changes the model, beyond that row's absence."""
        scaler = space.scaler
        metric = space.metric
        if metric.component.fit or (scaler and scaler.component.fit) or space.sampler:
            return True
        if self.table.texts or any(vote.component.fit for vote in self.votes):
            return True
        if any(vote.component.decide for vote in self.votes):
            return True
        if self.table.kind != "dense":
            return False
        if not metric.component.has_formula:  # `pairwise` sees all the training rows
            return True
        causes = self._refit_causes
        encodes_one_hot = category_rule(metric.component) == "one_hot"
        imputes = not metric.component.gaps or scaler is not None
        return (
            causes.column_with_one_value
            or (causes.missing_numbers and imputes)
            or (causes.category_with_one_row and encodes_one_hot)
        )

    @cached_property
    def _refit_causes(self) -> _RefitCauses:
        features = self.table.features
        categorical = self.table.schema.categorical
        n_present = np.count_nonzero(~np.isnan(features), axis=0)
        category_counts = (
            np.unique(column, return_counts=True)[1] for column in features.T[categorical]
        )
        return _RefitCauses(
            missing_numbers=bool((n_present < len(features))[~categorical].any()),
            column_with_one_value=bool((n_present == 1).any()),
            category_with_one_row=any(counts.min() == 1 for counts in category_counts),
        )

    @cached_property
    def every_pair(self) -> bool:
        """Tell whether leave-one-out's training curve needs far left-out rows as well as near."""
        return self.needs_answers or any(map(uses_class_counts, self.votes))

    @cached_property
    def tasks(self) -> list[SweepTask]:
        """Cut the sweep into tasks.

        Their sizes never depend on the number of workers, so neither does the rounding of sums.
        """
        tasks_of = self._leave_one_out_tasks if self.folds.leave_one_out else self._fold_tasks
        return [task for search in range(len(self.searches)) for task in tasks_of(search)]

    def _fold_tasks(self, search: int) -> list[SweepTask]:
        """Cut a search into tasks that each hold one block of one fold's queries."""
        n_folds = len(self.folds)
        _, held_out_size = self.fold_sizes
        n_blocks = self._block_count(held_out_size + self.trained_rows / n_folds, n_folds)
        if self.is_raced(self.searches[search]):
            n_blocks = 1
        return [
            SweepTask(search, range(fold, fold + 1), block, n_blocks)
            for fold, block in product(range(n_folds), range(n_blocks))
        ]

    def _leave_one_out_tasks(self, search: int) -> list[SweepTask]:
        """Cut a search into tasks that each hold several whole folds."""
        n_folds = len(self.folds)
        if self.refits(self.searches[search]):
            folds_per_task = max(MIN_LEFT_OUT_PER_TASK, n_folds // MAX_LEAVE_ONE_OUT_TASKS)
        else:
            train_size, _ = self.fold_sizes
            near_pairs = n_folds * min(train_size, self.ks[-1])
            train_queries = near_pairs if self.train_sample is None else self.train_sample
            n_tasks = min(self._block_count(n_folds + train_queries, 1), n_folds)
            folds_per_task = math.ceil(n_folds / n_tasks)
        spans = block_slices(n_folds, folds_per_task)
        return [SweepTask(search, range(n_folds)[span], block=0, blocks=1) for span in spans]

    def _block_count(self, n_queries: float, n_models: int) -> int:
        """Choose enough blocks that none takes long, and that a lone search can be shared out."""
        query_cost = self.table.features.size + COST_PER_NEIGHBOUR * self.ks[-1]
        queries_per_block = max(MAX_BLOCK_COST / query_cost, MIN_QUERIES_WHEN_SPLIT_FOR_TIME)
        for_time = n_queries / queries_per_block
        for_workers = min(
            TARGET_TASK_COUNT / (n_models * len(self.searches)),
            n_queries * query_cost / MIN_BLOCK_COST,
            n_queries / MIN_QUERIES_WHEN_SPLIT_FOR_WORKERS,
        )
        return max(math.ceil(for_time), math.floor(for_workers), 1)

    @cached_property
    def fingerprint(self) -> str:
        """Hash all that a task's result depends on."""
        choices = [choice.fingerprint for choice in self.choices()]
        ks = [[(vote.label, ks) for vote, ks in self.vote_ks(space)] for space in self.searches]
        rules: list[object] = [
            self.ties,
            self.train_rows,
            self.seed,
            self.keeps_shares,
            self.needs_answers,
        ]
        rules.append(self.race_rows)
        data = [self.table.fingerprints(), self.folds.fingerprint, self.folds.method]
        return fingerprint([VERSION, np.__version__, choices, ks, rules, data], self.kept)
