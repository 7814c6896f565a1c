"""Indexes of training rows under a metric. Given queries, they find the nearest rows."""

import copy
import operator
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np

from knnexp.engine.compiler import Kernel, pairs_that_won
from knnexp.engine.search.duplicates import NO_TARGETS, Targets
from knnexp.engine.search.index import Index, InvalidDistanceError
from knnexp.engine.search.measured import measure_among, select_nearest
from knnexp.engine.search.selection import Neighbours
from knnexp.messages import KnnexpError
from knnexp.model.fitting.metric import FittedMetric
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Training
from knnexp.plugins.failures import plugin_error
from knnexp.utils.arrays import Floats, Ints, Rows, read_only, take_rows
from knnexp.utils.row_text import row_text
from knnexp.utils.threads import block_slices, check_stop, map_parallel

MAX_DISTANCES_PER_BLOCK = 1 << 19
MIN_QUERIES_PER_BLOCK = 16
CHECKING_SHARE = 0.01  # of a search's time, spent on measuring its winners again in Python
VALID_DISTANCE_RULE = "A distance must be a finite number, and not negative."


class NeighbourIndex(Protocol):
    """Searches training rows. Every method but `prepare` takes rows that `prepare` returned."""

    targets: Targets
    fitted: dict[str, Any]  # what the metric's `fit` learnt

    @property
    def rows(self) -> Rows:
        """The training rows, prepared."""

    def prepare(self, rows: Rows) -> Rows:
        """Turn scaled rows into the form that the metric measures."""

    def search(
        self, queries: Rows, k: int, skip: Ints | None, jobs: int, voting: bool
    ) -> Neighbours:
        """Find each query's k nearest rows, as `engine.search.index.Index.search` does."""

    def distances(self, queries: Rows, rows: Rows) -> Floats:
        """Measure every distance between two small sets of rows, without checking the values."""

    def between(self, picks: Ints) -> Floats:
        """Measure the distances among each query's neighbours.

        `picks` holds row numbers, queries × neighbours. The result is queries × neighbours ×
        neighbours.
        """

    def subset(self, rows: Ints) -> Self:
        """Make an index of some of the rows, under the same fitted metric."""

    def describe_failure(self, query: Rows, row: int) -> str:
        """Say what was wrong with one distance, with `{rows}` in place of the two rows' names."""


class DenseIndex:
    """Searches the rows of a table with the compiled engine. See `NeighbourIndex`."""

    def __init__(self, metric: FittedMetric, training: Training) -> None:
        self.metric = metric
        self.fitted = metric.fitted
        self.kernel = Kernel(metric.formula)
        self._n_outputs = max(training.classes, 1)
        self._set_rows(metric.rows, _targets_of(training))

    def _set_rows(self, rows: Floats, targets: Targets) -> None:
        self.targets = targets
        self.engine = Index(
            rows, self.kernel, self.metric.bound, self.metric.categorical, targets, self._n_outputs
        )

    @property
    def rows(self) -> Floats:
        return self.engine.rows

    def prepare(self, rows: Floats) -> Floats:
        return self.metric.apply(rows) if len(rows) else self.rows[:0]

    def search(
        self, queries: Floats, k: int, skip: Ints | None, jobs: int, voting: bool
    ) -> Neighbours:
        start = time.perf_counter()
        neighbours = self.engine.search(queries, k, skip, jobs, voting)
        seconds = CHECKING_SHARE * (time.perf_counter() - start)
        winners = pairs_that_won(queries, self.rows, neighbours.rows)
        if len(queries) and self.kernel.differs_from_python(winners, seconds):
            self.kernel = Kernel(self.metric.formula)  # which now runs as Python
            self._set_rows(self.rows, self.targets)
            return self.engine.search(queries, k, skip, jobs, voting)
        return neighbours

    def distances(self, queries: Floats, rows: Floats) -> Floats:
        return self.kernel.all_pairs(queries, rows)

    def between(self, picks: Ints) -> Floats:
        n_queries, n_neighbours = picks.shape
        distances = np.empty((n_queries, n_neighbours, n_neighbours))
        rows = self.rows
        row_numbers = np.ascontiguousarray(picks, np.int32)
        if rows.dtype == np.float32:
            # The kernel takes float64. Convert only the rows that it will read.
            rows = read_only(rows[picks.ravel()], np.float64)
            row_numbers = np.arange(picks.size, dtype=np.int32).reshape(picks.shape)
        kernel = self.kernel
        measure_among(
            kernel.address, kernel.frame, rows, row_numbers, self.metric.symmetric, distances
        )
        return distances

    def subset(self, rows: Ints) -> Self:
        subset = copy.copy(self)
        subset._set_rows(self.rows[rows], _take_targets(self.targets, rows))
        return subset

    def describe_failure(self, query: Floats, row: int) -> str:
        """Call the metric again without the compiler, and say what it returned or raised."""
        query_values = read_only(query[0], np.float64)
        row_values = read_only(self.rows[row], np.float64)
        title = self.metric.formula.title
        pair = f"{{rows}}, which it saw as {row_text(query_values)} and {row_text(row_values)}"
        try:
            with np.errstate(all="ignore"):
                distance = self.kernel.in_python()(query_values, row_values)
        except Exception as error:
            return str(plugin_error(f"The {title} failed on {pair}", error))
        return f"The {title} gave {distance} for {pair}. {VALID_DISTANCE_RULE}"


class PairwiseIndex:
    """Searches with a metric that measures a whole block of queries at once.

    See `NeighbourIndex`. For a table's rows, `encoder` has fitted the metric and encodes them.
    """

    def __init__(
        self, training: Training, metric: Choice[Metric], encoder: FittedMetric | None = None
    ) -> None:
        self._metric = metric
        self._encoder = encoder
        self._n_outputs = max(training.classes, 1)
        self.fitted = encoder.fitted if encoder else metric.fit(training)
        self.rows = read_only(encoder.rows, np.float64) if encoder else self.prepare(training.rows)
        self.targets = _targets_of(training)
        self._positions = training.positions

    def prepare(self, rows: Rows) -> Rows:
        component = self._metric.component
        if self._encoder:
            return read_only(self._encoder.apply(rows), np.float64) if len(rows) else self.rows[:0]
        # If a metric also measures dense rows, its `prepare` is written for those.
        if not component.prepare or "dense" in component.row_kinds:
            return rows
        return self._metric.call(component.prepare, rows, **self.fitted)

    def search(
        self, queries: Rows, k: int, skip: Ints | None, jobs: int, voting: bool
    ) -> Neighbours:
        """Measure each block of queries against all the rows, and select the k nearest."""
        n_queries = queries.shape[0]
        measure = self._measure_to_all_rows
        targets = self.targets if voting else NO_TARGETS
        neighbours = Neighbours(
            distances=np.empty((n_queries, k)),
            rows=np.empty((n_queries, k), np.int64),
            tail_sizes=np.empty(n_queries, np.int64),
            tail_totals=np.empty((n_queries, self._n_outputs)),
        )
        skipped = np.full(n_queries, -1) if skip is None else np.ascontiguousarray(skip, np.int64)

        def search_block(block: slice) -> None:
            check_stop()
            distances = measure(queries[block])
            _check_distances(distances, first_query=block.start)
            block_output = Neighbours._make(array[block] for array in neighbours)
            select_nearest(distances, skipped[block], targets, block_output)

        block_size = max(MAX_DISTANCES_PER_BLOCK // self.rows.shape[0], MIN_QUERIES_PER_BLOCK)
        map_parallel(search_block, block_slices(n_queries, block_size), jobs)
        return neighbours

    def distances(self, queries: Rows, rows: Rows) -> Floats:
        """Measure every distance. With precomputed distances, `rows` must be `self.rows`."""
        measure = self._measure_to_all_rows if rows is self.rows else self._make_measure(rows)
        return measure(queries)

    def between(self, picks: Ints) -> Floats:
        subsets = (self.subset(neighbours) for neighbours in picks)
        return np.array([subset.distances(subset.rows, subset.rows) for subset in subsets])

    def subset(self, rows: Ints) -> Self:
        subset = copy.copy(self)
        vars(subset).pop("_measure_to_all_rows", None)  # it was cached for the whole set of rows
        subset.rows = take_rows(self.rows, rows)
        subset.targets = _take_targets(self.targets, rows)
        subset._positions = None if self._positions is None else self._positions[rows]
        return subset

    def describe_failure(self, query: Rows, row: int) -> str:
        distance = self._measure_to_all_rows(query)[0, row]
        return f"The {self._metric.title} gave {distance} for {{rows}}. {VALID_DISTANCE_RULE}"

    @cached_property
    def _measure_to_all_rows(self) -> Callable[[Rows], Floats]:
        return self._make_measure(self.rows)

    def _make_measure(self, rows: Rows) -> Callable[[Rows], Floats]:
        """Make a function that takes queries and returns their distances to `rows`."""
        metric = self._metric
        component = metric.component
        measure: Callable[[Rows], Any]
        if component.strings:
            arguments = metric.arguments(component.strings, 2, self.fitted)
            text_distance = partial(component.strings, **arguments)
            measure = partial(_text_distances, text_distance, rows[:, 0])
        else:
            assert component.pairwise
            measure = metric.call(
                component.pairwise, rows, positions=self._positions, **self.fitted
            )

        def measure_and_check_shape(queries: Rows) -> Floats:
            # Going through `metric.call` puts the plugin's name on any error that it raises.
            distances = np.asarray(metric.call(operator.call, measure, queries), dtype=np.float64)
            expected_shape = (queries.shape[0], rows.shape[0])
            if distances.shape != expected_shape:
                raise KnnexpError(
                    f"The {metric.title} gave {distances.shape} distances, not {expected_shape}."
                )
            return distances

        return measure_and_check_shape


def _check_distances(distances: Floats, first_query: int) -> None:
    """Raise for the first distance in a block that is negative, infinite or NaN."""
    if 0 <= distances.min() <= distances.max() < np.inf:
        return
    is_valid = (distances >= 0) & (distances < np.inf)
    query, row = np.argwhere(~is_valid)[0]
    raise InvalidDistanceError(first_query + int(query), int(row))


def _text_distances(distance: Callable[[str, str], float], texts: Rows, queries: Rows) -> Any:
    return [[distance(query, text) for text in texts] for query in queries[:, 0]]


def _targets_of(training: Training) -> Targets:
    """Say what each row adds to a vote: 1 to its class, or in regression its value to column 0."""
    if training.target is None:
        return NO_TARGETS
    n_rows = len(training.target)
    if training.classes:
        return Targets(columns=training.target.astype(np.int64), amounts=np.ones(n_rows))
    return Targets(columns=np.zeros(n_rows, np.int64), amounts=training.target.astype(np.float64))


def _take_targets(targets: Targets, rows: Ints) -> Targets:
    if not len(targets.columns):
        return targets
    return Targets(targets.columns[rows], targets.amounts[rows])
