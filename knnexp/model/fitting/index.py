"""Training rows under a metric: queries in, neighbours and tie groups out."""

import copy
import operator
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np

from knnexp.engine.compiler import Kernel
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

DISTANCES_AT_ONCE = 1 << 19
VALID = "A distance must be a finite number, and not negative."


class NeighbourIndex(Protocol):
    """Every method but `prepare` takes prepared rows."""

    targets: Targets
    fitted: dict[str, Any]

    @property
    def rows(self) -> Rows: ...

    def prepare(self, rows: Rows) -> Rows:
        """Rows as the metric measures them."""

    def search(
        self, queries: Rows, k: int, skip: Ints | None, jobs: int, voting: bool
    ) -> Neighbours:
        """As `engine.search.Index.search`."""

    def distances(self, queries: Rows, rows: Rows) -> Floats:
        """Every distance between two small sets of rows, unchecked."""

    def between(self, picks: Ints) -> Floats:
        """Queries × places × places, given queries × places of its own rows."""

    def subset(self, rows: Ints) -> Self:
        """Some of its rows, under the same fitted metric."""

    def complaint(self, query: Rows, row: int) -> str:
        """What was wrong with one distance. `{rows}` stands for the two rows' names."""


class DenseIndex:
    """Rows of a table, searched by the compiled engine."""

    def __init__(self, metric: FittedMetric, training: Training) -> None:
        self.metric, self.fitted, self.kernel = metric, metric.fitted, Kernel(metric.formula)
        self._width = max(training.classes, 1)
        self._hold(self.metric.rows, _targets(training))

    def _hold(self, rows: Floats, targets: Targets) -> None:
        self.targets, metric = targets, self.metric
        self.engine = Index(
            rows, self.kernel, metric.bound, metric.categorical, targets, self._width
        )

    @property
    def rows(self) -> Floats:
        return self.engine.rows

    def prepare(self, rows: Floats) -> Floats:
        return self.metric.apply(rows) if len(rows) else self.rows[:0]

    def search(
        self, queries: Floats, k: int, skip: Ints | None, jobs: int, voting: bool
    ) -> Neighbours:
        return self.engine.search(queries, k, skip, jobs, voting)

    def distances(self, queries: Floats, rows: Floats) -> Floats:
        return self.kernel.all_pairs(queries, rows)

    def between(self, picks: Ints) -> Floats:
        out = np.empty((*picks.shape, picks.shape[1]))
        rows, own = self.rows, np.ascontiguousarray(picks, np.int32)
        if rows.dtype == np.float32:
            rows = read_only(rows[picks.ravel()], np.float64)
            own = np.arange(picks.size, dtype=np.int32).reshape(picks.shape)
        measure_among(self.kernel.address, self.kernel.frame, rows, own, self.metric.symmetric, out)
        return out

    def subset(self, rows: Ints) -> Self:
        part = copy.copy(self)
        part._hold(self.rows[rows], _take_targets(self.targets, rows))
        return part

    def complaint(self, query: Floats, row: int) -> str:
        """Calls the metric again without the compiler, to see what it does."""
        a, b = (read_only(own, np.float64) for own in (query[0], self.rows[row]))
        title = self.metric.formula.title
        rows = f"{{rows}}, which it saw as {row_text(a)} and {row_text(b)}"
        try:
            with np.errstate(all="ignore"):
                distance = self.kernel.in_python()(a, b)
        except Exception as error:
            return str(plugin_error(f"The {title} failed on {rows}", error))
        return f"The {title} gave {distance} for {rows}. {VALID}"


class PairwiseIndex:
    """Sparse rows, texts or given distances: the metric measures whole blocks of queries."""

    def __init__(self, training: Training, metric: Choice[Metric]) -> None:
        self._metric, self._width = metric, max(training.classes, 1)
        self.fitted = metric.fit(training)
        self.rows = self.prepare(training.rows)
        self.targets, self._positions = _targets(training), training.positions

    def prepare(self, rows: Rows) -> Rows:
        component = self._metric.component
        if not component.prepare or "dense" in component.row_kinds:  # then it is for those
            return rows
        return self._metric.call(component.prepare, rows, **self.fitted)

    def search(
        self, queries: Rows, k: int, skip: Ints | None, jobs: int, voting: bool
    ) -> Neighbours:
        count, measure = queries.shape[0], self._measure
        out = Neighbours(
            np.empty((count, k)),
            np.empty((count, k), np.int64),
            np.empty(count, np.int64),
            np.empty((count, self._width)),
        )
        skipped = np.full(count, -1) if skip is None else np.ascontiguousarray(skip, np.int64)

        def block(span: slice) -> None:
            check_stop()
            distances = measure(queries[span])
            if not 0 <= distances.min() <= distances.max() < np.inf:
                query, row = np.argwhere(~((distances >= 0) & (distances < np.inf)))[0]
                raise InvalidDistanceError(span.start + int(query), int(row))
            own = Neighbours._make(part[span] for part in out)
            select_nearest(distances, skipped[span], self.targets if voting else NO_TARGETS, own)

        map_parallel(
            block, block_slices(count, max(DISTANCES_AT_ONCE // self.rows.shape[0], 16)), jobs
        )
        return out

    def distances(self, queries: Rows, rows: Rows) -> Floats:
        """With given distances, `rows` must be the index's own."""
        return (self._measure if rows is self.rows else self._measurer(rows))(queries)

    def between(self, picks: Ints) -> Floats:
        parts = (self.subset(own) for own in picks)
        return np.array([part.distances(part.rows, part.rows) for part in parts])

    def subset(self, rows: Ints) -> Self:
        part = copy.copy(self)
        vars(part).pop("_measure", None)
        part.rows, part.targets = take_rows(self.rows, rows), _take_targets(self.targets, rows)
        part._positions = None if self._positions is None else self._positions[rows]
        return part

    def complaint(self, query: Rows, row: int) -> str:
        return f"The {self._metric.title} gave {self._measure(query)[0, row]} for {{rows}}. {VALID}"

    @cached_property
    def _measure(self) -> Callable[[Rows], Floats]:
        return self._measurer(self.rows)

    def _measurer(self, rows: Rows) -> Callable[[Rows], Floats]:
        metric, component = self._metric, self._metric.component
        measure: Callable[[Rows], Any]
        if component.strings:
            named = metric.arguments(component.strings, 2, self.fitted)
            measure = partial(_between_texts, partial(component.strings, **named), rows[:, 0])
        else:
            assert component.pairwise
            measure = metric.call(
                component.pairwise, rows, positions=self._positions, **self.fitted
            )

        def checked(queries: Rows) -> Floats:
            distances = np.asarray(metric.call(operator.call, measure, queries), dtype=np.float64)
            if distances.shape != (shape := (queries.shape[0], rows.shape[0])):
                raise KnnexpError(
                    f"The {metric.title} gave {distances.shape} distances, not {shape}."
                )
            return distances

        return checked


def _between_texts(distance: Callable[[str, str], float], texts: Rows, queries: Rows) -> Any:
    return [[distance(a, b) for b in texts] for a in queries[:, 0]]


def _targets(training: Training) -> Targets:
    if training.target is None:
        return NO_TARGETS
    count = len(training.target)
    if training.classes:
        return Targets(training.target.astype(np.int64), np.ones(count))
    return Targets(np.zeros(count, np.int64), training.target.astype(np.float64))


def _take_targets(targets: Targets, rows: Ints) -> Targets:
    return (
        Targets(targets.columns[rows], targets.amounts[rows]) if len(targets.columns) else targets
    )
