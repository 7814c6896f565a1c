"""A scaler, a sampler and a metric, fitted to training rows. It then serves any k and any vote."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar, cast

import numpy as np

from knnexp.data.content_order import content_order
from knnexp.data.table import Table
from knnexp.engine.search.index import InvalidDistanceError
from knnexp.engine.search.selection import Neighbours
from knnexp.messages import KnnexpError, Notice
from knnexp.model.fitting.index import DenseIndex, NeighbourIndex, PairwiseIndex
from knnexp.model.fitting.metric import FittedMetric
from knnexp.model.fitting.preprocess import Preprocessor
from knnexp.model.fitting.resampling import MADE_UP, resample
from knnexp.model.setting import Space
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Sampler, Scaler, Training
from knnexp.utils.arrays import Floats, Ints, Mask, Rows, is_sparse, take_rows
from knnexp.utils.threads import holding

Value = TypeVar("Value")
# Given a `fit_key` and the means to fit it, returns what it learnt.
Recall = Callable[[Hashable, Callable[[], dict[str, Any]]], dict[str, Any]]


class SharedCache:
    """The latest values, each made once however many threads ask for it at the same time."""

    def __init__(self, size: int) -> None:
        self._cell: Any = lru_cache(size)(lambda _key: (threading.Lock(), []))

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        lock, made = self._cell(key)
        with holding(lock):
            if not made:
                made.append(make())
        return cast(Value, made[0])

    def under(self, prefix: Hashable) -> Recall:
        return lambda key, make: self.get((prefix, key), make)


class PairError(KnnexpError):
    """The metric failed on two rows. A caller that knows their names can put those in."""

    def __init__(self, text: str, query: int, row: int) -> None:
        super().__init__(text, query, row)
        self.text, self.query, self.row = text, query, row

    def naming(self, rows: str) -> str:
        return self.text.replace("{rows}", rows, 1)

    def __str__(self) -> str:
        return self.naming(f"query {self.query} and training row {self.row} (both from 0)")


@contextmanager
def queries_numbered(numbers: Ints | range) -> Iterator[None]:
    """Let a `PairError` from a block of queries give the query's number in the whole."""
    try:
        yield
    except PairError as error:
        raise PairError(error.text, int(numbers[error.query]), error.row) from None


@contextmanager
def naming_rows(queries: Any, table: Table) -> Iterator[None]:
    """Say which of the user's rows a metric failed on. `queries` has `names` too."""
    try:
        yield
    except PairError as error:
        names = queries.names[error.query], table.names[error.row]
        pair = (
            "the rows '{}' and '{}'"
            if queries is table
            else "the new row '{}' and the training row '{}'"
        )
        raise KnnexpError(error.naming(pair.format(*names))) from None


def fit_key(part: str, space: Space, by_content: bool) -> Hashable:
    """A scaler learns the same whatever follows it."""
    return space.scaler if part == "scaler" else space, by_content or space.sampler is not None


def fit_searcher(
    table: Table,
    rows: Ints | None,
    space: Space,
    seed: int,
    *,
    by_content: bool = False,
    jobs: int = 1,
    recall: Recall | None = None,
) -> "Searcher":
    """The one place where a setting is fitted, to some of a table's rows or to all.

    With `by_content`, tied rows are listed in an order drawn from their content.
    """
    schema = table.schema
    training = Training(
        table.features,
        table.target,
        table.classes,
        schema.categorical,
        schema.weights,
        seed,
        table.positions,
    )
    training = training if rows is None else training.take(rows)
    rows = np.arange(len(table)) if rows is None else rows
    if by_content or space.sampler:
        order = content_order(training.rows, training.target, table.classes, seed).rows
        training, rows = training.take(order), rows[order]
    scaler, metric, sampler = space
    if recall:
        scaler = scaler and replace(
            scaler, recall=partial(recall, fit_key("scaler", space, by_content))
        )
        metric = replace(metric, recall=partial(recall, fit_key("metric", space, by_content)))
    return Searcher(training, scaler, metric, jobs, sampler, rows, table.kind == "dense")


class Searcher:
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
        self.metric, self.jobs, self.classes = metric, jobs, training.classes
        self.rows = np.arange(training.rows.shape[0]) if rows is None else rows  # or `MADE_UP`
        self._given, component = training, metric.component
        self._sampled: Training | None = None
        self.preprocessor: Preprocessor | None = None
        if dense:
            own = None if component.raw else scaler
            self.preprocessor = Preprocessor(training, own, component.gaps, jobs)
        if sampler:
            self._sampled = self._resample(sampler, scaler)
        self.index = self._index(metric)

    def _resample(self, sampler: Choice[Sampler], scaler: Choice[Scaler] | None) -> Training:
        scaled, component = self.preprocessor, self.metric.component
        if scaled and (component.raw or component.gaps):
            scaled = Preprocessor(self._given, scaler, False, self.jobs)
        seen = scaled.training if scaled else self._given
        sample = resample(sampler, seen, partial(self._index, replace(self.metric, recall=None)))
        self.rows = np.where(sample.kept == MADE_UP, MADE_UP, self.rows[sample.kept])
        if sample.rows is None:
            return replace(self.training.take(sample.kept), target=sample.target)
        self.preprocessor = scaled  # new rows exist only in the scaled space
        return replace(seen, rows=sample.rows, target=sample.target, positions=None)

    def _index(self, metric: Choice[Metric]) -> NeighbourIndex:
        if not (scaling := self.preprocessor):
            return PairwiseIndex(self.training, metric)
        if sampled := self._sampled:
            return DenseIndex(FittedMetric(sampled, metric, scaling.origins, self.jobs), sampled)
        return DenseIndex(FittedMetric.after(scaling, metric, self.jobs), self._given)

    @property
    def training(self) -> Training:
        """As the metric gets it. A large table is scaled again only if a vote asks for this."""
        return self._sampled or (self.preprocessor.training if self.preprocessor else self._given)

    @property
    def dimension(self) -> int:
        return int((self.preprocessor.head if self.preprocessor else self._given).rows.shape[1])

    @property
    def size(self) -> int:
        return len(self.rows)

    def slowness(self, pairs: float = 0) -> list[Notice]:
        """Why the metric runs as plain Python, if it does, and how long so many pairs will take."""
        if not isinstance(self.index, DenseIndex) or not (kernel := self.index.kernel).refusal:
            return []
        seconds = pairs * kernel.seconds_per_pair
        time = f"{seconds / 60:,.0f} minutes" if seconds > 120 else f"{max(seconds, 1):.0f} s"
        text = (
            f"The {self.metric.title} could not be compiled, so it runs as plain Python, on one "
            f"core{f', which will take about {time}' if pairs else ''}. {kernel.refusal}"
        )
        return [Notice(text, warning=True)]

    @cached_property
    def class_counts(self) -> Floats:
        columns = self.index.targets.columns if self.classes else np.empty(0, np.int64)
        return np.bincount(columns, minlength=self.classes).astype(np.float64)

    @cached_property
    def by_class(self) -> list[tuple[Ints, NeighbourIndex]]:
        """The rows of each class that has any, and an index of those alone."""
        labels = self.index.targets.columns
        members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
        return [(own, self.index.subset(own)) for own in members if len(own)]

    def scale(self, rows: Rows) -> Rows:
        return self.preprocessor.apply(rows) if self.preprocessor else rows

    def transform(self, rows: Rows) -> Rows:
        """The rows as the metric measures them."""
        return self.index.prepare(self.scale(rows))

    def has_a_feature(self, rows: Rows) -> Mask:
        if self.preprocessor:
            return self.preprocessor.has_a_feature(rows)
        is_text = not is_sparse(rows) and rows.dtype == object
        return np.asarray(rows[:, 0] != "") if is_text else np.ones(rows.shape[0], dtype=np.bool_)

    def distances(self, queries: Rows, rows: Rows) -> Floats:
        """Every distance between two small sets of rows, unchecked."""
        return self.index.distances(self.transform(queries), self.transform(rows))

    def search(self, rows: Rows, k: int, skip: Ints | None = None) -> Neighbours:
        """The k nearest of its rows, leaving out the one in `skip` for each query."""
        return self.search_prepared(self.transform(rows), k, skip, voting=False)

    def search_prepared(
        self, queries: Rows, k: int, skip: Ints | None, *, voting: bool
    ) -> Neighbours:
        try:
            return self.index.search(queries, k, skip, self.jobs, voting)
        except InvalidDistanceError as fault:
            text = self.index.complaint(take_rows(queries, np.array([fault.query])), fault.row)
            raise PairError(text, fault.query, int(self.rows[fault.row])) from None
