"""Votes that see the neighbours' targets and rows: what they are offered, and what they return."""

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
from knnexp.utils.arrays import Floats, Ints, Rows, read_only, take_rows
from knnexp.utils.threads import block_slices, check_stop

_CELLS = 1 << 19  # that a vote gets at once, so that its work stays in the cache
_LISTED = 1 << 21  # places


class Places(NamedTuple):
    """Queries × places."""

    rows: Ints
    distances: Floats
    membership: Floats


@dataclass(frozen=True)
class Pool:
    """Rows to take places from: all of them, or those of one class."""

    members: Ints | None
    index: NeighbourIndex
    found: Neighbours
    k: int
    starts: Ints  # for each query, of the tie group at place k
    ends: Ints


@dataclass
class Decider:
    searcher: Searcher
    scaled: Rows
    queries: Rows  # prepared
    found: Neighbours
    voter: Voter

    def totals(self, vote: Choice[Vote], k: int) -> Floats:
        """Queries × classes, none of them negative; or queries × 1 values."""
        out = np.empty((len(self.found.rows), max(self.searcher.classes, 1)))
        for queries, places, result in self._decided(vote, k):
            if vote.component.returns_weights:
                result = self._summed(places.rows, result)
            if self.searcher.classes:
                result = result.clip(min=0)
                if (silent := ~result.any(axis=1)).any():
                    result[silent] = self._summed(places.rows[silent], places.membership[silent])
            out[queries] = result
        return out

    def voting_rows(self, vote: Choice[Vote], k: int) -> list[tuple[Ints, Floats]]:
        """For each query, the rows that it heard and their shares of the vote."""
        listed: dict[int, tuple[Ints, Floats]] = {}
        for queries, places, result in self._decided(vote, k):
            weights = result if vote.component.returns_weights else places.membership
            if self.searcher.classes:
                classes = self.searcher.index.targets.columns[places.rows]
                counts = np.take_along_axis(self._summed(places.rows, weights), classes, 1) > 0
                weights = weights * counts * self.voter.class_weights(vote.balanced)[classes]
            for query, rows, own, heard in zip(
                queries, places.rows, weights, places.membership > 0, strict=True
            ):
                listed[query] = rows[heard], own[heard] / (own.sum() or 1.0)
        return [listed[query] for query in range(len(listed))]

    def _summed(self, rows: Ints, weights: Floats) -> Floats:
        columns, amounts = (part[rows] for part in self.searcher.index.targets)
        width = max(self.searcher.classes, 1)
        cells = columns + width * np.arange(len(rows))[:, None]
        totals = np.bincount(cells.ravel(), (weights * amounts).ravel(), width * len(rows))
        sums: Floats = np.asarray(totals, np.float64).reshape(-1, width)
        return sums if self.searcher.classes else sums / weights.sum(axis=1, keepdims=True)

    def _decided(self, vote: Choice[Vote], k: int) -> Iterator[tuple[Ints, Places, Floats]]:
        """Queries with about as many tied rows go together, so that few places are padding."""
        rule, pools = vote.component, self._pools(vote, k)
        assert rule.decide
        spare = np.max([pool.ends - pool.k for pool in pools], axis=0)
        padded = np.where(spare > 0, 1 << np.frexp(np.maximum(spare - 1, 3))[1], 0)
        for extra in np.unique(padded).tolist():
            alike, extra = np.flatnonzero(padded == extra), min(extra, rule.most_tied or extra)
            width = (k + extra) * len(pools)
            cells = 4 + width * (asks(rule.decide, "between") or asks(rule.decide, "neighbours"))
            cells += self.queries.shape[1] * asks(rule.decide, "neighbours")
            for queries, places in self._blocks(pools, alike, extra, width, cells):
                check_stop()
                offers = self._offers(queries, places, k)
                named = {
                    name: offers[name]() for name in asked_names(rule.decide) if name in offers
                }
                with np.errstate(all="ignore"):
                    result = vote.call(rule.decide, **dict.fromkeys(offers) | named)
                yield queries, places, self._checked(vote, result, places)

    def _blocks(
        self, pools: list[Pool], queries: Ints, extra: int, width: int, cells: int
    ) -> Iterator[tuple[Ints, Places]]:
        """Places are listed for many queries at once, and handed to the vote for a few."""
        for many in block_slices(len(queries), max(_LISTED // width, 1)):
            parts = [self._places(pool, queries[many], extra) for pool in pools]
            listed = [np.hstack(own) for own in zip(*parts, strict=True)]
            for few in block_slices(len(listed[0]), max(_CELLS // (width * cells), 1)):
                yield queries[many][few], Places._make(part[few] for part in listed)

    @cached_property
    def _found_by_class(self) -> list[Neighbours]:
        """As deep as the search of all the rows, so that they too serve every k."""
        depth, jobs = self.found.rows.shape[1], self.searcher.jobs
        searches = (
            index.search(self.queries, min(depth, len(own)), None, jobs, True)
            for own, index in self.searcher.by_class
        )
        return [found._replace(tail_totals=np.empty((0, 0))) for found in searches]

    def _pools(self, vote: Choice[Vote], k: int) -> list[Pool]:
        rule, searcher = vote.component, self.searcher
        whole = asks(rule.decide, "membership") and self.voter.ties == "share"

        def pool(members: Ints | None, index: NeighbourIndex, found: Neighbours) -> Pool:
            own, levels = min(k, found.rows.shape[1]), found.distances
            starts = ends = np.full(len(levels), own)
            if whole:
                level = levels[:, own - 1, None]
                starts, ends = (levels < level).sum(axis=1), (levels <= level).sum(axis=1)
                ends = np.where(ends == levels.shape[1], starts + found.tail_sizes, ends)
                ends = ends if rule.most_tied is None else ends.clip(max=own + rule.most_tied)
            return Pool(members, index, found, own, starts, ends)

        if not rule.each_class:
            return [pool(None, searcher.index, self.found)]
        by_class = zip(searcher.by_class, self._found_by_class, strict=True)
        return [pool(own, index, found) for (own, index), found in by_class]

    def _places(self, pool: Pool, queries: Ints, extra: int) -> Places:
        width, found = min(pool.k + extra, pool.index.rows.shape[0]), pool.found
        if width <= found.rows.shape[1]:
            rows, distances = found.rows[queries, :width], found.distances[queries, :width]
        else:
            found = pool.index.search(take_rows(self.queries, queries), width, None, 1, True)
            rows, distances = found.rows, found.distances
        starts, ends, place = pool.starts[queries, None], pool.ends[queries, None], np.arange(width)
        tied = (place < ends) * (pool.k - starts) / (ends - starts).clip(min=1)
        membership = np.where(place < starts, 1.0, tied)
        membership *= (distances < np.inf) | (distances[:, :1] == np.inf)
        rows = rows if pool.members is None else pool.members[rows]
        return Places(rows, finite_distances(distances), membership)

    def _offers(self, queries: Ints, places: Places, k: int) -> dict[str, Callable[[], Any]]:
        searcher, index, levels = self.searcher, self.searcher.index, self.found.distances
        targets = index.targets.columns if searcher.classes else index.targets.amounts
        return {
            "distances": lambda: read_only(places.distances),
            "targets": lambda: targets[places.rows],
            "membership": lambda: read_only(places.membership),
            "between": lambda: index.between(places.rows),
            "neighbours": lambda: (
                self._columns()[0].take(places.rows, axis=0).astype(float, copy=False)
            ),
            "query": lambda: self._columns()[1][queries].astype(float, copy=False),
            "categorical": lambda: read_only(self._columns()[2]),
            "column_weights": lambda: read_only(self._columns()[3]),
            "beyond": lambda: finite_distances(levels[queries, : k + 1])[:, -1:],
            "k": lambda: k,
            "classes": lambda: searcher.classes,
            "dimension": lambda: self.voter.dimension,
            "class_counts": lambda: read_only(self.voter.class_counts),
        }

    def _columns(self) -> tuple[Any, ...]:
        """The rows and queries in the columns that the metric adds up, or else as scaled."""
        index, training = self.searcher.index, self.searcher.training
        if not isinstance(index, DenseIndex):
            raise KnnexpError("A vote that asks for the neighbours' columns needs a table's rows.")
        if self.searcher.metric.component.per_feature:
            return index.rows, self.queries, index.metric.categorical, index.metric.weights
        return training.rows, self.scaled, training.categorical, training.weights

    def _checked(self, vote: Choice[Vote], result: Any, places: Places) -> Floats:
        count, classes = len(places.rows), self.searcher.classes
        weighs = vote.component.returns_weights
        shape = places.rows.shape if weighs else (count, classes or 1)
        try:
            values = np.asarray(result, dtype=np.float64)
            if values.shape == (count,) and not weighs:
                values = values[:, None] == np.arange(classes) if classes else values[:, None]
                values = np.where(values.any(axis=1, keepdims=True) | (not classes), values, np.nan)
        except (TypeError, ValueError):
            values = np.empty(0)
        if values.shape != shape or not np.isfinite(values).all():
            each = "place" if weighs else "query and class" if classes else "query"
            given = f"{type(result).__name__} of shape {np.shape(values)}"
            raise KnnexpError(
                f"The {vote.title} must return a finite number for each {each}, "
                f"{shape[0]} × {shape[1]} here, and gave {given}."
            )
        return (
            np.where(values.sum(1, keepdims=True) > 0, values, places.membership)
            if weighs
            else values
        )
