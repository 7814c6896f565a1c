"""Runs votes that have a `decide` function, which sees the neighbours' targets and rows.

A place is a position in a query's list of neighbours. Rows that are tied for the k-th place share
what is left of the k places, and a row's share is its membership.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from knnexp.engine.search.selection import Neighbours
from knnexp.messages import KnnexpError
from knnexp.model.fitting.index import DenseIndex, NeighbourIndex
from knnexp.model.fitting.searcher import Searcher
from knnexp.model.voting.voter import Voter, finite_distances
from knnexp.plugins.choice import Choice, asked_names, asks
from knnexp.plugins.components import Vote
from knnexp.utils.arrays import Floats, Ints, Mask, Rows, read_only, take_rows
from knnexp.utils.threads import block_slices, check_stop

_MAX_VALUES_PER_CALL = 1 << 19  # so that a vote's work stays in the processor's cache
_MAX_PLACES_LISTED = 1 << 21  # at one time
_MIN_VALUES_PER_PLACE = 4


class Places(NamedTuple):
    """The neighbours that a vote is given. Each array is queries × places."""

    rows: Ints
    distances: Floats
    membership: Floats  # 1 within k, a fraction for a tied row, and 0 for padding


class Ballot(NamedTuple):
    """The rows that voted on one query under one setting."""

    rows: Ints  # in the searcher
    shares: Floats
    unlisted: int = 0  # further rows of a large tie group
    adjusted: Floats | None = None  # the values that they gave, if not their own


class ColumnValues(NamedTuple):
    """The training rows and the queries, for a vote that asks for their columns."""

    rows: Floats
    queries: Floats
    categorical: Mask
    weights: Floats


@dataclass(frozen=True)
class Pool:
    """The rows to take neighbours from: all of them, or those of one class."""

    members: Ints | None  # their numbers in the whole index; None for all the rows
    index: NeighbourIndex
    neighbours: Neighbours
    k: int
    tie_starts: Ints  # for each query, where the rows that are tied for the k-th place start
    tie_ends: Ints


@dataclass
class Decider:
    """Calls a vote's `decide` for a block of queries whose neighbours have been found."""

    searcher: Searcher
    scaled_queries: Rows
    prepared_queries: Rows
    neighbours: Neighbours
    voter: Voter

    def totals(self, vote: Choice[Vote], k: int) -> Floats:
        """Return each class's support, queries × classes; or in regression, queries × 1 values."""
        totals = np.empty((len(self.neighbours.rows), max(self.searcher.classes, 1)))
        for queries, places, decision in self._decisions(vote, k):
            if vote.component.adjust:
                shares = decision / decision.sum(axis=1, keepdims=True)
                decision = (shares[:, None] @ self._adjusted(vote, queries, places, k))[:, 0]
            elif vote.component.returns_weights:
                decision = self._weighted_totals(places.rows, decision)
            if self.searcher.classes:
                decision = decision.clip(min=0)
                undecided = ~decision.any(axis=1)
                if undecided.any():  # where no class has any support, the majority decides
                    decision[undecided] = self._weighted_totals(
                        places.rows[undecided], places.membership[undecided]
                    )
            totals[queries] = decision
        return totals if self.searcher.classes else totals.clip(*self.searcher.answer_limits)

    def voting_rows(self, vote: Choice[Vote], k: int) -> list[Ballot]:
        """List, for each query, the rows that voted and their shares of the vote."""
        voters_by_query: dict[int, Ballot] = {}
        for queries, places, decision in self._decisions(vote, k):
            adjusted = None
            if vote.component.adjust and not self.searcher.classes:
                adjusted = self._adjusted(vote, queries, places, k)[:, :, 0]
            weights = decision if vote.component.returns_weights else places.membership
            if self.searcher.classes:
                labels = self.searcher.index.targets.columns[places.rows]
                class_totals = self._weighted_totals(places.rows, weights)
                class_has_support = np.take_along_axis(class_totals, labels, 1) > 0
                class_weights = self.voter.class_weights(vote.balanced)
                weights = weights * class_has_support * class_weights[labels]
            is_member = places.membership > 0
            for position, query in enumerate(queries):
                voted = is_member[position]
                total_weight = weights[position].sum() or 1.0
                shares = weights[position][voted] / total_weight
                values = None if adjusted is None else adjusted[position][voted]
                voters_by_query[query] = Ballot(places.rows[position][voted], shares, 0, values)
        return [voters_by_query[query] for query in range(len(voters_by_query))]

    def _weighted_totals(self, rows: Ints, weights: Floats) -> Floats:
        """Add up the neighbours' weights by class, or in regression take the weighted mean."""
        targets = self.searcher.index.targets
        n_queries = len(rows)
        n_outputs = max(self.searcher.classes, 1)
        cells = targets.columns[rows] + n_outputs * np.arange(n_queries)[:, None]
        amounts = weights * targets.amounts[rows]
        flat_totals = np.bincount(cells.ravel(), amounts.ravel(), n_outputs * n_queries)
        totals: Floats = np.asarray(flat_totals, np.float64).reshape(-1, n_outputs)
        if not self.searcher.classes:
            totals /= weights.sum(axis=1, keepdims=True)
        return totals

    def _decisions(self, vote: Choice[Vote], k: int) -> Iterator[tuple[Ints, Places, Floats]]:
        """Yield blocks of query numbers, each with its places and what the vote returned."""
        pools = self._pools(vote, k)
        # Queries with about as many tied rows go together, so that few places are padding.
        n_beyond_k = np.max([pool.tie_ends - pool.k for pool in pools], axis=0)
        group_sizes = _round_up_to_power_of_two(n_beyond_k)
        for group_size in np.unique(group_sizes).tolist():
            group = np.flatnonzero(group_sizes == group_size)
            n_extra = min(group_size, vote.component.most_tied or group_size)
            n_places = (k + n_extra) * len(pools)
            values_per_place = self._values_per_place(vote.component, n_places)
            for queries, places in self._blocks(pools, group, n_extra, n_places, values_per_place):
                check_stop()
                yield queries, places, self._decide(vote, queries, places, k)

    def _values_per_place(self, vote: Vote, n_places: int) -> int:
        """Estimate how many numbers the vote works on for each neighbour."""
        n_values = _MIN_VALUES_PER_PLACE
        asks_for_rows = asks(vote.decide, "neighbours")
        if asks_for_rows or asks(vote.decide, "between"):
            n_values += n_places
        if vote.adjust:
            n_values += self.searcher.classes
        if asks_for_rows:
            n_values += self.prepared_queries.shape[1]
        return n_values

    def _decide(self, vote: Choice[Vote], queries: Ints, places: Places, k: int) -> Floats:
        assert vote.component.decide
        returned = self._call(vote, vote.component.decide, queries, places, k)
        return _checked_decision(vote, returned, places, self.searcher.classes)

    def _adjusted(self, vote: Choice[Vote], queries: Ints, places: Places, k: int) -> Floats:
        """Get what each neighbour says, as queries × places × outputs."""
        assert vote.component.adjust
        returned = self._call(vote, vote.component.adjust, queries, places, k)
        shape = (*places.rows.shape, self.searcher.classes or 1)
        if np.shape(returned) != shape or not np.isfinite(np.sum(returned)):
            raise KnnexpError(
                f"In the {vote.title}, `adjust` must return finite numbers of the shape {shape}."
            )
        return np.asarray(returned, dtype=np.float64)

    def _call(
        self,
        vote: Choice[Vote],
        function: Callable[..., Any],
        queries: Ints,
        places: Places,
        k: int,
    ) -> Any:
        """Call one of a vote's functions with the arguments that it asks for."""
        makers = self._argument_makers(queries, places, k)
        # Only what the vote asks for is computed. The other names are for an error to list.
        offered: dict[str, Any] = dict.fromkeys(makers)
        for name in asked_names(function):
            if name in makers:
                offered[name] = makers[name]()
        with np.errstate(all="ignore"):
            return vote.call(function, **offered | self.searcher.fitted_vote(vote))

    def _blocks(
        self, pools: list[Pool], queries: Ints, n_extra: int, n_places: int, values_per_place: int
    ) -> Iterator[tuple[Ints, Places]]:
        """List the places of many queries at once, and yield them a few queries at a time."""
        queries_per_batch = max(_MAX_PLACES_LISTED // n_places, 1)
        queries_per_call = max(_MAX_VALUES_PER_CALL // (n_places * values_per_place), 1)
        for span in block_slices(len(queries), queries_per_batch):
            batch = queries[span]
            by_pool = [self._places(pool, batch, n_extra) for pool in pools]
            rows = np.hstack([places.rows for places in by_pool])
            distances = np.hstack([places.distances for places in by_pool])
            membership = np.hstack([places.membership for places in by_pool])
            for block in block_slices(len(batch), queries_per_call):
                yield batch[block], Places(rows[block], distances[block], membership[block])

    @cached_property
    def _neighbours_by_class(self) -> list[Neighbours]:
        """A search within each class, as deep as that of all the rows, so that it serves any k."""
        depth = self.neighbours.rows.shape[1]
        by_class = []
        for members, index in self.searcher.by_class:
            k = min(depth, len(members))
            neighbours = index.search(self.prepared_queries, k, None, self.searcher.jobs, True)
            # The totals are never read, and would take queries × classes numbers for each class.
            by_class.append(neighbours._replace(tail_totals=np.empty((0, 0))))
        return by_class

    def _pools(self, vote: Choice[Vote], k: int) -> list[Pool]:
        """Make one pool of all the rows, or one for each class if the vote wants that."""
        component = vote.component
        shares_ties = asks(component.decide, "membership") and self.voter.ties == "share"

        def make_pool(members: Ints | None, index: NeighbourIndex, neighbours: Neighbours) -> Pool:
            pool_k = min(k, neighbours.rows.shape[1])
            if shares_ties:
                starts, ends = _tie_bounds(neighbours, pool_k, component.most_tied)
            else:
                starts = ends = np.full(len(neighbours.rows), pool_k)
            return Pool(members, index, neighbours, pool_k, starts, ends)

        if not component.each_class:
            return [make_pool(None, self.searcher.index, self.neighbours)]
        by_class = zip(self.searcher.by_class, self._neighbours_by_class, strict=True)
        return [make_pool(members, index, neighbours) for (members, index), neighbours in by_class]

    def _places(self, pool: Pool, queries: Ints, n_extra: int) -> Places:
        """List k + `n_extra` neighbours in a pool, searching again if too few were found."""
        n_places = min(pool.k + n_extra, pool.index.rows.shape[0])
        if n_places <= pool.neighbours.rows.shape[1]:
            rows = pool.neighbours.rows[queries, :n_places]
            distances = pool.neighbours.distances[queries, :n_places]
        else:
            query_rows = take_rows(self.prepared_queries, queries)
            deeper = pool.index.search(query_rows, n_places, None, jobs=1, voting=True)
            rows = deeper.rows
            distances = deeper.distances
        if pool.members is not None:
            rows = pool.members[rows]

        starts = pool.tie_starts[queries, None]
        ends = pool.tie_ends[queries, None]
        place = np.arange(n_places)
        tied_share = (place < ends) * (pool.k - starts) / (ends - starts).clip(min=1)
        membership = np.where(place < starts, 1.0, tied_share)
        # A row at an infinite distance votes only if no row is nearer.
        membership *= (distances < np.inf) | (distances[:, :1] == np.inf)
        return Places(rows, finite_distances(distances), membership)

    def _argument_makers(
        self, queries: Ints, places: Places, k: int
    ) -> dict[str, Callable[[], Any]]:
        """Map each parameter that `decide` may have to a function that computes its value."""
        index = self.searcher.index
        targets = index.targets.columns if self.searcher.classes else index.targets.amounts
        columns = self._column_values
        return {
            "distances": lambda: read_only(places.distances),
            "targets": lambda: targets[places.rows],
            "indices": lambda: read_only(places.rows),
            "query_row": lambda: take_rows(self.scaled_queries, queries),
            "membership": lambda: read_only(places.membership),
            "between": lambda: index.between(places.rows),
            "neighbours": lambda: columns().rows.take(places.rows, 0).astype(float, copy=False),
            "query": lambda: columns().queries[queries].astype(float, copy=False),
            "categorical": lambda: read_only(columns().categorical),
            "column_weights": lambda: read_only(columns().weights),
            "beyond": lambda: finite_distances(self.neighbours.distances[queries, : k + 1])[:, -1:],
            "k": lambda: k,
            "classes": lambda: self.searcher.classes,
            "dimension": lambda: self.voter.dimension,
            "class_counts": lambda: read_only(self.voter.class_counts),
        }

    def _column_values(self) -> ColumnValues:
        """Return the columns that the metric adds up, or else the scaled columns."""
        index = self.searcher.index
        if not isinstance(index, DenseIndex):
            raise KnnexpError("A vote that asks for the neighbours' columns needs a table's rows.")
        if self.searcher.metric.component.per_feature:
            metric = index.metric
            return ColumnValues(
                index.rows, self.prepared_queries, metric.categorical, metric.weights
            )
        training = self.searcher.training
        return ColumnValues(
            training.rows, self.scaled_queries, training.categorical, training.weights
        )


def _round_up_to_power_of_two(counts: Ints) -> Ints:
    """Round each count up to 4, 8, 16 and so on. A count of 0 stays 0."""
    _, exponents = np.frexp(np.maximum(counts - 1, 3))
    return np.where(counts > 0, 1 << exponents, 0)


def _tie_bounds(neighbours: Neighbours, k: int, max_extra: int | None) -> tuple[Ints, Ints]:
    """Find where each query's rows that are tied for the k-th place start and end."""
    distances = neighbours.distances
    kth_distance = distances[:, k - 1, None]
    starts = (distances < kth_distance).sum(axis=1)
    ends = (distances <= kth_distance).sum(axis=1)
    # A tie that reaches the last listed place may go on among rows that are not listed.
    ends = np.where(ends == distances.shape[1], starts + neighbours.tail_sizes, ends)
    if max_extra is not None:
        ends = ends.clip(max=k + max_extra)
    return starts, ends


def _checked_decision(vote: Choice[Vote], returned: Any, places: Places, n_classes: int) -> Floats:
    """Check what `decide` returned, and give it a column for each place or each class."""
    n_queries = len(places.rows)
    returns_weights = vote.component.returns_weights
    shape = places.rows.shape if returns_weights else (n_queries, n_classes or 1)
    try:
        decision = np.asarray(returned, dtype=np.float64)
        if decision.shape == (n_queries,) and not returns_weights:
            decision = _answers_as_columns(decision, n_classes)
    except (TypeError, ValueError):
        decision = np.empty(0)

    if decision.shape != shape or not np.isfinite(decision).all():
        if returns_weights:
            unit = "place"
        elif n_classes:
            unit = "query and class"
        else:
            unit = "query"
        raise KnnexpError(
            f"The {vote.title} must return a finite number for each {unit}, "
            f"{shape[0]} × {shape[1]} here, and gave {type(returned).__name__} of shape "
            f"{decision.shape}."
        )
    if not returns_weights:
        return decision
    has_weight = decision.sum(axis=1, keepdims=True) > 0
    return np.where(has_weight, decision, places.membership)


def _answers_as_columns(answers: Floats, n_classes: int) -> Floats:
    """One-hot encode class numbers, with NaN for one that is no class. Values become a column."""
    if not n_classes:
        return answers[:, None]
    is_named = answers[:, None] == np.arange(n_classes)
    return np.where(is_named.any(axis=1, keepdims=True), is_named, np.nan)
