"""Fits a scaler, a sampler and a metric to training rows. The result serves any k and any vote."""

import operator
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from knnexp.data.content_order import content_order
from knnexp.data.table import Table
from knnexp.engine.search.index import InvalidDistanceError
from knnexp.engine.search.selection import Neighbours
from knnexp.messages import KnnexpError, Notice, duration, warn
from knnexp.model.fitting.index import DenseIndex, NeighbourIndex, PairwiseIndex
from knnexp.model.fitting.metric import FittedMetric
from knnexp.model.fitting.plain_arrays import check_queries_and_k, rows_for_metric
from knnexp.model.fitting.preprocess import Preprocessor, all_finite
from knnexp.model.fitting.resampling import SYNTHETIC_ROW, resample
from knnexp.model.setting import Space
from knnexp.plugins.builtin import PROVIDER
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Sampler, Scaler, Training, Vote
from knnexp.plugins.registry import Registry
from knnexp.utils.arrays import Floats, Ints, Mask, Rows, is_sparse, take_rows
from knnexp.utils.shared_cache import Recall, SharedCache

MAX_VOTE_FITS = 16


class PairError(KnnexpError):
    """The metric failed on two rows. A caller that knows their names can put those in."""

    def __init__(self, text: str, query: int, row: int) -> None:
        super().__init__(text, query, row)
        self.text = text
        self.query = query
        self.row = row

    def naming(self, rows: str) -> str:
        """Return the message, with `rows` as the description of the two rows."""
        return self.text.replace("{rows}", rows, 1)

    def __str__(self) -> str:
        return self.naming(f"query {self.query} and training row {self.row} (both from 0)")


@contextmanager
def queries_numbered(numbers: Ints | range) -> Iterator[None]:
    """Make a `PairError` from a block of queries give the query's number among all of them."""
    try:
        yield
    except PairError as error:
        raise PairError(error.text, int(numbers[error.query]), error.row) from None


@contextmanager
def naming_rows(queries: Any, table: Table) -> Iterator[None]:
    """Make a `PairError` name the user's rows. `queries` is anything that has `names`."""
    try:
        yield
    except PairError as error:
        query_name = queries.names[error.query]
        row_name = table.names[error.row]
        if queries is table:
            pair = f"the rows '{query_name}' and '{row_name}'"
        else:
            pair = f"the new row '{query_name}' and the training row '{row_name}'"
        raise KnnexpError(error.naming(pair)) from None


def fit_key(part: str, space: Space, by_content: bool) -> Hashable:
    """Make the cache key for what the "scaler" or the "metric" of a space learns."""
    # A scaler learns the same whatever follows it, as long as the rows come in the same order.
    depends_on = space.scaler if part == "scaler" else space
    in_content_order = by_content or space.sampler is not None
    return depends_on, in_content_order


def vote_fit_key(vote: Choice[Vote], space: Space, by_content: bool) -> Hashable:
    """Make the cache key for what a vote learns from the training rows of a space."""
    return vote, fit_key("metric", space, by_content)


def fit_searcher(
    table: Table,
    rows: Ints | None,
    space: Space,
    seed: int,
    *,
    by_content: bool = False,
    jobs: int = 1,
    recall: Recall | None = None,
    copies: SharedCache | None = None,
) -> "Searcher":
    """Fit a space to some of a table's rows, or to all. Every setting is fitted through here.

    With `by_content`, tied rows are listed in an order drawn from their content. Searchers
    of the same rows that are given one cache as `copies` share one copy of those rows.
    """
    in_content_order = by_content or space.sampler is not None
    make_training = partial(_training_rows, table, rows, seed, in_content_order, recall)
    training, rows = copies.get(in_content_order, make_training) if copies else make_training()
    scaler = space.scaler
    metric = space.metric
    if recall:
        if scaler:
            scaler = replace(scaler, recall=partial(recall, fit_key("scaler", space, by_content)))
        metric = replace(metric, recall=partial(recall, fit_key("metric", space, by_content)))
    searcher = Searcher(training, scaler, metric, jobs, space.sampler, rows, table.has_columns)
    if recall:
        searcher.recall_vote = lambda vote, fit: recall(vote_fit_key(vote, space, by_content), fit)
    if table.schema.keeps_sign:
        searcher.answer_limits = sign_limits(table.target[rows])
    return searcher


def _training_rows(
    table: Table, rows: Ints | None, seed: int, in_content_order: bool, recall: Recall | None
) -> tuple[Training, Ints]:
    """Take some rows of a table, or all. Returns them with their numbers, in the same order."""
    training = Training(
        rows=table.features_for(rows),
        target=table.target,
        classes=table.classes,
        categorical=table.schema.categorical,
        weights=table.schema.weights,
        seed=seed,
        positions=table.positions,
    )
    if rows is None and not in_content_order:
        return training, np.arange(len(table))
    numbers = np.arange(len(table)) if rows is None else rows

    def order_by_content() -> dict[str, Any]:
        chosen = training if rows is None else training.take(rows)
        return {"order": content_order(chosen.rows, chosen.target, table.classes, seed).rows}

    if in_content_order:
        learnt = recall("content order", order_by_content) if recall else order_by_content()
        numbers = numbers[learnt["order"]]
    return training.take(numbers), numbers


def sign_limits(targets: Floats) -> tuple[float, float]:
    """Return the limits within which an answer has no sign that none of these targets has."""
    lowest = float(targets.min())
    highest = float(targets.max())
    return lowest / 2 if lowest >= 0 else -np.inf, highest / 2 if highest <= 0 else np.inf


class Searcher:
    """Finds the nearest training rows, under a scaler, a sampler and a metric fitted to them.

    Attributes:
        rows: For each row of the index, its number in the table, or `SYNTHETIC_ROW`.
        preprocessor: What fills and scales the rows. None unless they are dense.
        answer_limits: The lowest and the highest value that a regression may answer.
        recall_vote: Keeps what each vote learns, or knows it already.
    """

    answer_limits = (-np.inf, np.inf)

    def __init__(
        self,
        training: Training,
        scaler: Choice[Scaler] | None,
        metric: Choice[Metric],
        jobs: int = 1,
        sampler: Choice[Sampler] | None = None,
        rows: Ints | None = None,
        dense: bool = True,
    ) -> None:
        training = replace(training, nearest=nearest_rows)
        self.metric = metric
        self.jobs = jobs
        self.classes = training.classes
        self.rows = np.arange(training.rows.shape[0]) if rows is None else rows
        self._unscaled = training
        self._scaler = None if metric.component.raw else scaler
        self.recall_vote: Callable[[Any, Any], dict[str, Any]] = SharedCache(MAX_VOTE_FITS).get
        self._vote_fits: dict[Choice[Vote], dict[str, Any]] = {}
        self._sampled: Training | None = None
        self.preprocessor: Preprocessor | None = None
        if dense:
            self.preprocessor = Preprocessor(training, self._scaler, metric.component.gaps, jobs)
        if sampler:
            self._sampled = self._resample(sampler, scaler)
        self.index = self._make_index(metric)

    def _resample(self, sampler: Choice[Sampler], scaler: Choice[Scaler] | None) -> Training:
        """Run the sampler, and update `rows` and `preprocessor` to suit its rows."""
        component = self.metric.component
        preprocessor = self.preprocessor
        if preprocessor and (component.raw or component.gaps):
            # A sampler gets filled and scaled rows even if the metric does not.
            preprocessor = Preprocessor(self._unscaled, scaler, keep_gaps=False, jobs=self.jobs)
        sampler_input = preprocessor.training if preprocessor else self._unscaled
        # The cache is for what the metric learns after sampling, so this fit must bypass it.
        make_index = partial(self._make_index, replace(self.metric, recall=None))
        sample = resample(sampler, sampler_input, make_index)

        is_synthetic = sample.source_rows == SYNTHETIC_ROW
        self.rows = np.where(is_synthetic, SYNTHETIC_ROW, self.rows[sample.source_rows])
        if sample.rows is None:
            return replace(self.training.take(sample.source_rows), target=sample.target)
        self.preprocessor = preprocessor  # new rows exist only in the scaled space
        return replace(sampler_input, rows=sample.rows, target=sample.target, positions=None)

    def _make_index(self, metric: Choice[Metric]) -> NeighbourIndex:
        if not self.preprocessor:
            return PairwiseIndex(self.training, metric)
        if self._sampled:
            fitted = FittedMetric(self._sampled, metric, self.preprocessor.origins, self.jobs)
        else:
            fitted = FittedMetric.after(self.preprocessor, metric, self.jobs)
        training = self._sampled or self._unscaled
        if metric.component.has_formula:
            return DenseIndex(fitted, training)
        return PairwiseIndex(training, metric, fitted)

    def fitted_vote(self, vote: Choice[Vote]) -> dict[str, Any]:
        """Return what a vote's `fit` learns from the training rows. It is fitted only once."""
        if not vote.component.fit:
            return {}
        if vote not in self._vote_fits:
            self._vote_fits[vote] = self.recall_vote(
                vote, lambda: vote.fit(self.training, nearest=self._nearest)
            )
        return self._vote_fits[vote]

    def _nearest(self, k: int) -> Ints:
        """List each training row's k nearest other rows, by this searcher's metric."""
        rows = np.arange(self.size)
        return self.search_prepared(self.index.rows, min(k, self.size - 1), rows, voting=False).rows

    @property
    def training(self) -> Training:
        """The scaled and sampled training rows. A large table is scaled again to supply them."""
        if self._sampled:
            return self._sampled
        return self.preprocessor.training if self.preprocessor else self._unscaled

    @property
    def dimension(self) -> int:
        """The number of columns after scaling."""
        training = self.preprocessor.head if self.preprocessor else self._unscaled
        return int(training.rows.shape[1])

    @property
    def size(self) -> int:
        """The number of rows after sampling."""
        return len(self.rows)

    def slowness(self, pairs: float = 0) -> list[Notice]:
        """Warn if the metric runs as plain Python, saying why and how long `pairs` will take."""
        if not isinstance(self.index, DenseIndex) or not self.index.kernel.refusal:
            return []
        kernel = self.index.kernel
        seconds = pairs * kernel.seconds_per_pair
        estimate = f", which will take about {duration(seconds)}" if pairs else ""
        text = (
            f"The {self.metric.title} could not be compiled, so it runs as plain Python, on one "
            f"core{estimate}. {kernel.refusal}"
        )
        return [Notice(text, warning=True)]

    @cached_property
    def class_counts(self) -> Floats:
        """The number of rows in each class, after sampling. Empty in regression."""
        labels = self.index.targets.columns if self.classes else np.empty(0, np.int64)
        return np.bincount(labels, minlength=self.classes).astype(np.float64)

    @cached_property
    def by_class(self) -> list[tuple[Ints, NeighbourIndex]]:
        """The rows of each class that has any, and an index of those alone."""
        labels = self.index.targets.columns
        class_ends = np.bincount(labels).cumsum()
        rows_by_class = np.split(np.argsort(labels, kind="stable"), class_ends[:-1])
        return [(rows, self.index.subset(rows)) for rows in rows_by_class if len(rows)]

    def scale(self, rows: Rows) -> Rows:
        """Fill and scale rows as the training rows were."""
        return self.preprocessor.apply(rows) if self.preprocessor else rows

    def transform(self, rows: Rows) -> Rows:
        """Scale rows, and prepare them for the metric."""
        return self.index.prepare(self.scale(rows))

    def has_a_feature(self, rows: Rows) -> Mask:
        """Say for each row whether it has anything to measure: a value, or a text."""
        if self.preprocessor:
            return self.preprocessor.has_a_feature(rows)
        if not is_sparse(rows) and rows.dtype == object:
            return np.asarray(rows[:, 0] != "")
        return np.ones(rows.shape[0], dtype=np.bool_)

    def distances(self, queries: Rows, rows: Rows) -> Floats:
        """Measure every distance between two small sets of rows, without checking the values."""
        return self.index.distances(self.transform(queries), self.transform(rows))

    def search(self, rows: Rows, k: int, skip: Ints | None = None) -> Neighbours:
        """Find the k nearest training rows, leaving out the one in `skip` for each query."""
        return self.search_prepared(self.transform(rows), k, skip, voting=False)

    def search_prepared(
        self, queries: Rows, k: int, skip: Ints | None, *, voting: bool
    ) -> Neighbours:
        """Search for queries that `transform` returned. An invalid distance is a `PairError`."""
        try:
            return self.index.search(queries, k, skip, self.jobs, voting)
        except InvalidDistanceError as error:
            query = take_rows(queries, np.array([error.query]))
            text = self.index.describe_failure(query, error.row) + self._blame_of_scaler(query)
            raise PairError(text, error.query, int(self.rows[error.row])) from None

    def _blame_of_scaler(self, query: Rows) -> str:
        """Say so if a metric failed on a negative value that the scaler may have made."""
        scaler = self._scaler
        if not (self.preprocessor and scaler and scaler.component.fit and (query < 0).any()):
            return ""
        return (
            f"\nThe {scaler.title} makes some values negative. If the metric cannot take those, "
            "use the scaler 'minmax(clip=true)', which keeps new rows within 0 and 1 too."
        )


def nearest_rows(
    rows: ArrayLike, queries: ArrayLike, k: int, metric: str = "euclidean"
) -> tuple[Floats, Ints]:
    """Find the distances and indices of each query's k nearest rows, both queries × k.

    This is `knnexp.nearest(..., jobs=1)` for dense arrays and the name of a built-in metric, such
    as `"minkowski(p=3)"`. It loads no other plugin.
    """
    choice = _builtin_metric(metric)
    training_rows = rows_for_metric(rows, "train", choice)
    query_rows = rows_for_metric(queries, "queries", choice)
    searcher = searcher_for_arrays(training_rows, query_rows, k, choice, jobs=1)
    warn(searcher.slowness(searcher.size * query_rows.shape[0]))
    neighbours = searcher.search(query_rows, operator.index(k))
    return neighbours.distances, neighbours.rows


def searcher_for_arrays(
    rows: Rows, queries: Rows, k: int, metric: Choice[Metric], jobs: int
) -> Searcher:
    """Fit a metric to rows with no target and no scaler, and check that it can take the queries.

    Missing values are not filled: they are an error unless the metric has a rule for them.
    """
    check_queries_and_k(rows, queries, k)
    n_columns = rows.shape[1]
    training = Training(
        rows=rows,
        target=None,
        classes=0,
        categorical=np.zeros(n_columns, np.bool_),
        weights=np.ones(n_columns),
    )
    dense = "dense" in metric.component.row_kinds and not is_sparse(rows)
    searcher = Searcher(training, None, metric, jobs, dense=dense)
    if searcher.preprocessor and not metric.component.gaps:
        is_complete = searcher.preprocessor.complete and all_finite(queries, jobs)
        if not is_complete:
            raise KnnexpError(
                f"The rows hold NaN or infinity, for which the {metric.title} has no rule. "
                "Fill in the missing values, or use a metric that takes them, such as 'gower'."
            )
    return searcher


@lru_cache(maxsize=64)
def _builtin_metric(name: str) -> Choice[Metric]:
    return Registry([PROVIDER], []).choose(Metric, name)
