"""The one fitted path, which the sweep, `predict`, `nearest` and the estimators all take."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from knnexp.data.table import Table
from knnexp.engine.arrays import Array, Flags, Floats, Ints, TieRule
from knnexp.engine.compiler import Kernel
from knnexp.engine.count_votes import NeighbourLabels
from knnexp.engine.duplicates import NO_TARGETS, Targets
from knnexp.engine.search import Index, InvalidDistanceError
from knnexp.engine.selection import Neighbours
from knnexp.engine.threads import spans
from knnexp.messages import KnnexpError, Notice
from knnexp.model.metric import FittedMetric
from knnexp.model.preprocess import FitScaler, Preprocessor, shown
from knnexp.model.voting import Voter
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Metric, Scaler, Training, Vote
from knnexp.plugin.failures import plugin_error

_CELLS = 1 << 21  # of one array that a block of queries needs


def training_of(table: Table, rows: Ints | None = None, seed: int = 0) -> Training:
    schema = table.schema
    features, target = table.features, table.target
    if rows is not None:
        features, target = features.take(rows, axis=0), target[rows]
    return Training(features, target, len(schema.classes), schema.categorical, schema.weights, seed)


def block_size(k: int, width: int) -> int:
    """How many queries to take at once, when each needs k places and `width` other values."""
    return max(_CELLS // (k + 1 + width), 16)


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


@dataclass(frozen=True)
class Predictions:
    """Queries × k."""

    value: Array  # a class number, or a regression's value
    tied: Flags
    shares: Floats | None  # × classes
    answered: Flags  # for each query: false where it had nothing to compare


@dataclass(frozen=True)
class Explanation:
    """The rows that voted, nearest first."""

    rows: Ints
    distances: Floats
    shares: Floats  # of the vote
    parts: Floats | None  # rows × the table's columns: each column's share of the distance


class Searcher:
    """A scaler and a metric, fitted to training rows. It then answers any k and any vote."""

    def __init__(
        self,
        training: Training,
        scaler: Choice[Scaler] | None,
        metric: Choice[Metric],
        jobs: int = 1,
        fit_scaler: FitScaler | None = None,
    ) -> None:
        self.metric, self.jobs = metric, jobs
        self.size, self.classes = len(training.rows), training.classes
        self._target, component = training.target, metric.component
        self.scaling = Preprocessor(
            training, None if component.raw else scaler, component.gaps, jobs, fit_scaler
        )
        self._measuring = measuring = FittedMetric.after(self.scaling, metric, jobs)
        self.bound = measuring.bound
        self._kernel = Kernel(measuring.formula)
        self._targets = _targets(training)
        self.index = Index(
            measuring.rows,
            self._kernel,
            self.bound,
            measuring.categorical,
            self._targets,
            max(self.classes, 1),
        )

    @property
    def compiled(self) -> bool:
        return not self._kernel.refusal

    @property
    def fitted(self) -> dict[str, Any]:
        return {**self.scaling.fitted, **self._measuring.fitted}

    @property
    def notices(self) -> list[Notice]:
        if self.compiled:
            return []
        text = (
            f"The {self.metric.title} could not be compiled, so it runs as plain Python, "
            f"on one core and some hundreds of times slower. {self._kernel.refusal}"
        )
        return [Notice(text)]

    @cached_property
    def class_counts(self) -> Floats:
        columns = self._targets.columns if self.classes else np.empty(0, np.int64)
        return np.bincount(columns, minlength=self.classes).astype(np.float64)

    def voter(self, ties: TieRule) -> Voter:
        return Voter(self.class_counts, self.scaling.head.rows.shape[1], ties)

    def transform(self, rows: Floats) -> Floats:
        """The rows as the metric's kernel sees them."""
        return self._measuring.apply(self.scaling.apply(rows)) if len(rows) else self.index.rows[:0]

    def distances(self, queries: Floats, rows: Floats) -> Floats:
        """Every distance between two small sets of rows, unchecked."""
        return self._kernel.all_pairs(self.transform(queries), self.transform(rows))

    def search(self, rows: Floats, k: int, skip: Ints | None = None) -> Neighbours:
        """The k nearest training rows, leaving out the one in `skip` for each query."""
        return self._search(self.transform(rows), k, skip, voting=False)

    def ballots(self, rows: Floats, k: int, skip: Ints | None = None) -> NeighbourLabels:
        """What any vote needs, at any k up to this one."""
        return NeighbourLabels.of(self.voters(rows, k, skip), self._targets)

    def voters(self, rows: Floats, k: int, skip: Ints | None = None) -> Neighbours:
        """The first k + 1 places, or all that there are."""
        available = self.size - (skip is not None)
        if not 1 <= k <= available:
            raise KnnexpError(
                f"k = {k} is not possible: k runs from 1 to the {available:,} training rows."
            )
        return self._search(self.transform(rows), min(k + 1, available), skip, voting=True)

    def predict(
        self,
        rows: Floats,
        ks: Sequence[int],
        vote: Choice[Vote],
        ties: TieRule,
        *,
        shares: bool = False,
        skip: Ints | None = None,
    ) -> Predictions:
        steps = sorted(set(ks))
        columns, voter = [steps.index(k) for k in ks], self.voter(ties)
        shares = shares and self.classes > 0
        out = Predictions(
            np.empty((len(rows), len(ks)), np.int64 if self.classes else np.float64),
            np.empty((len(rows), len(ks)), np.bool_),
            np.empty((len(rows), len(ks), self.classes)) if shares else None,
            self.scaling.has_a_feature(rows),
        )
        for span in spans(len(rows), block_size(steps[-1], self.classes * (1 + shares * len(ks)))):
            with queries_numbered(range(len(rows))[span]):
                ballots = self.ballots(rows[span], steps[-1], None if skip is None else skip[span])
            answers = voter.poll(ballots, vote, steps, wanted=("shares",) * shares)
            out.value[span] = (answers.guess if self.classes else answers.value)[:, columns]
            out.tied[span] = answers.tied[:, columns]
            out.answered[span] &= ballots.distances[:, 0] < np.inf
            if out.shares is not None:
                out.shares[span] = answers.shares[:, columns]
        return out

    def explain(self, row: Floats, k: int, vote: Choice[Vote], ties: TieRule) -> Explanation:
        """The first k rows, with the rest of their last tie group if it shares the vote."""
        found = self.voters(row[None], k)
        if ties == "share" and found.distances[0, k - 1] == found.distances[0, -1]:
            listed = np.count_nonzero(found.distances[0] < found.distances[0, -1])
            found = self.voters(row[None], int(listed + found.tail_sizes[0]))
        levels = found.distances[0]
        count = np.count_nonzero(levels <= levels[k - 1]) if ties == "share" else k
        rows = found.rows[0, :count][levels[:count] < np.inf]
        ballots = NeighbourLabels.of(found, self._targets)
        shares = self.voter(ties).shares_by_place(ballots, vote, k)[: len(rows)]
        query, neighbours = self.transform(row[None]), self.index.rows[rows]
        distances = self._kernel.all_pairs(query, neighbours)[0]
        return Explanation(rows, distances, shares, self._parts(query[0], neighbours))

    def _parts(self, query: Floats, neighbours: Floats) -> Floats | None:
        origins, formula = self._measuring.origins, self._kernel.formula
        if origins is None or "per_feature" not in formula.parts:
            return None
        terms_of = self._kernel.in_python(terms=True)
        with np.errstate(all="ignore"):
            terms = np.array([terms_of(query, row) for row in neighbours]).reshape(-1, len(query))
        terms = np.nan_to_num(terms * formula.weights, posinf=1e300)
        if formula.combine == "max":
            terms *= terms == terms.max(axis=1, keepdims=True)
        parts = np.zeros((len(neighbours), len(self.scaling.empty)))
        np.add.at(parts.T, origins, terms.T)
        totals = parts.sum(axis=1, keepdims=True)
        return np.asarray(parts / np.where(totals > 0, totals, 1.0))

    def _search(self, queries: Floats, k: int, skip: Ints | None, voting: bool) -> Neighbours:
        try:
            return self.index.search(queries, k, skip, self.jobs, voting)
        except InvalidDistanceError as fault:
            text = self._complaint(queries[fault.query], self.index.rows[fault.row])
            raise PairError(text, fault.query, fault.row) from None

    def _complaint(self, a: Floats, b: Floats) -> str:
        """Call the metric again without the compiler, to see what it did."""
        rows = f"{{rows}}, which it saw as {shown(a)} and {shown(b)}"
        try:
            with np.errstate(all="ignore"):
                distance = self._kernel.in_python()(a, b)
        except Exception as error:
            return str(plugin_error(f"The {self.metric.title} failed on {rows}", error))
        return (
            f"The {self.metric.title} gave {distance} for {rows}. "
            "A distance must be a finite number, and not negative."
        )


def _targets(training: Training) -> Targets:
    if training.target is None:
        return NO_TARGETS
    count = len(training.target)
    if training.classes:
        return Targets(training.target.astype(np.int64), np.ones(count))
    return Targets(np.zeros(count, np.int64), training.target.astype(np.float64))
