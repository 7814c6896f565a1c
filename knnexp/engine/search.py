"""Exact nearest neighbours of blocks of queries, with every tie group whole."""

import threading
from typing import NamedTuple

import numpy as np

from knnexp.engine import duplicates
from knnexp.engine.arrays import Flags, Floats, Ints, read_only
from knnexp.engine.bounds import Bound
from knnexp.engine.compiler import Kernel
from knnexp.engine.intrinsics import PADDING
from knnexp.engine.selection import RUN, Neighbours, Spare
from knnexp.engine.shortlist import Probes, Shortlist, tree_pays
from knnexp.engine.threads import check_stop, each, holding, in_threads, spans, stop_flag
from knnexp.engine.tile import LEAF, STRIP
from knnexp.engine.traversal import PROGRESS, VISIT, Buffers, Job, search_batches

_PANELS_FROM = 257  # rows; a smaller table is quicker to measure whole, and to compile for
_REPAID_BY = 12  # queries, which measured against every row cost as much as building panels
_BATCH = 240  # queries that share a pass over the panels
_BUFFER = 1 << 20  # candidates that a thread holds
_QUICK = 4e6  # columns compared in a search too short for threads
_SHORT = 2e8  # and in one that cannot keep Ctrl-C waiting, unless a metric of whole rows is slow

_NONE = np.empty(0, np.int64)
_NO_PROBES = Probes(np.empty((0, 0), np.uint8), np.empty(0), _NONE)


class InvalidDistanceError(Exception):
    """The metric raised an error, or gave something that is no distance."""

    def __init__(self, query: int, row: int) -> None:
        super().__init__(query, row)
        self.query, self.row = query, row


class _Searchable(NamedTuple):
    rows: Floats
    copies: duplicates.Copies
    shortlist: Shortlist | None


class Index:
    """Training rows, ready to be searched from any thread.

    `targets` are given for voting: a search then totals the last tie group and levels each
    group's distances.
    """

    def __init__(
        self,
        rows: Floats,
        kernel: Kernel,
        bound: Bound | None,
        categorical: Flags,
        targets: duplicates.Targets = duplicates.NO_TARGETS,
        width: int = 0,
    ) -> None:
        self.rows = read_only(rows, np.float64)
        self._kernel, self._bound, self._categorical = kernel, bound, categorical
        self._targets, self._width = targets, width
        self._searchable = _Searchable(self.rows, duplicates.NO_COPIES, None)
        self._asked, self._sorted = 0, len(rows) < _PANELS_FROM
        self._lock = threading.Lock()

    def build(self, jobs: int, queries: float = np.inf) -> None:
        """Spend now what so many queries will repay. A search does so by itself."""
        with holding(self._lock):
            if self._sorted or queries < _REPAID_BY:
                return
            rows, merged, shortlist = self._searchable
            sort = tree_pays(rows.shape, queries)
            if shortlist and not sort:
                return
            if not shortlist and duplicates.is_repetitive(rows):
                distinct, merged = duplicates.merge(rows, self._targets)
                rows = read_only(distinct)
                sort = tree_pays(rows.shape, queries)
            if self._bound and len(rows) >= _PANELS_FROM:
                formula = self._kernel.formula
                shortlist = Shortlist(rows, self._bound, formula, self._categorical, sort, jobs)
            self._searchable, self._sorted = (
                _Searchable(rows, merged, shortlist),
                sort or not shortlist,
            )

    def search(
        self, queries: Floats, k: int, skip: Ints | None = None, jobs: int = 1, voting: bool = False
    ) -> Neighbours:
        """The k nearest rows of each query, leaving out its row in `skip`."""
        queries, available = read_only(queries, np.float64), len(self.rows) - (skip is not None)
        if not 1 <= k <= available or queries.shape[1] != self.rows.shape[1]:
            raise ValueError(f"cannot find {k} of {self.rows.shape} rows for {queries.shape}")
        self._asked += len(queries)
        self.build(jobs, self._asked)
        searchable, count = self._searchable, len(queries)
        out = Neighbours(
            np.empty((count, k)),
            np.empty((count, k), np.int64),
            np.empty(count * voting, np.int64),
            np.empty((count * voting, self._width)),
        )
        search = _Search(
            self._kernel,
            searchable,
            self._targets if voting else duplicates.NO_TARGETS,
            queries,
            _NONE if skip is None else np.ascontiguousarray(skip, np.int64),
            searchable.shortlist.homes(queries, jobs) if searchable.shortlist else _NONE,
            out,
        )
        if skip is not None or not len(searchable.copies.members):
            search.run(np.arange(count), jobs)
            return out
        # Where the rows repeat, so do the queries.
        kinds = duplicates.number_distinct(queries)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1))
        search.run(firsts, jobs)
        return Neighbours._make(
            part.take(firsts[kinds], axis=0) if len(part) else part for part in out
        )


class _Search(NamedTuple):
    kernel: Kernel
    searchable: _Searchable
    targets: duplicates.Targets
    queries: Floats
    skip: Ints
    homes: Ints
    out: Neighbours

    def run(self, order: Ints, jobs: int) -> None:
        count, rows = len(order), self.searchable.rows
        if len(self.homes):  # one sort of packed keys is several times quicker than an argsort
            order = np.sort(self.homes[order] << 32 | order) & 0xFFFFFFFF
        cost = count * (rows.size + 1000 * self.out.rows.shape[1])
        if cost < _QUICK and not self.kernel.refusal:
            self._block(order)
            return
        # Several blocks for each thread even out the load, but a block should fill a batch.
        share = max(-(-count // jobs), 1)
        size = -(-share // min(8, max(share // _BATCH, 1)))
        blocks = [order[span] for span in spans(count, size)]
        if cost < _SHORT and "per_feature" in self.kernel.formula.parts and not self.kernel.refusal:
            each(self._block, blocks, jobs)
        else:
            list(in_threads(self._block, blocks, jobs))

    def _block(self, places: Ints) -> None:
        rows = self.searchable.rows
        needed = min(self.out.rows.shape[1] + (len(self.skip) > 0), len(rows))
        room = 2 * needed + 4 * LEAF
        while len(places):
            self._attempt(places, needed, min(room, len(rows) + 1) + LEAF + PADDING)
            places, room = places[self.out.rows[places, 0] < 0], 8 * room

    def _attempt(self, places: Ints, needed: int, capacity: int) -> None:
        rows, merged, shortlist = self.searchable
        queries, kernel = read_only(self.queries.take(places, axis=0)), self.kernel
        largest = np.inf if kernel.formula.gaps else np.finfo(np.float64).max
        fault = np.full(2, -1)
        tiers = len(shortlist.panels.tier_sizes) if shortlist else 0
        batches = -(-len(places) // max(min(_BATCH, _BUFFER // capacity), 1))
        listed = min(capacity * (self.out.rows.shape[1] + 1), len(merged.members)) + PADDING
        search_batches(
            Job(rows, kernel.address, kernel.frame, float(largest), needed, stop_flag(), fault),
            queries,
            places,
            self.skip,
            shortlist.panels if shortlist else None,
            shortlist.probes(queries, self.homes[places]) if shortlist else _NO_PROBES,
            merged,
            self.targets,
            _buffers(-(-len(places) // batches), capacity, tiers),
            _spare(max(capacity, listed)),
            self.out,
        )
        check_stop()
        if fault[1] >= 0:
            row = merged.members[merged.starts[fault[1]]] if len(merged.members) else fault[1]
            raise InvalidDistanceError(int(places[fault[0]]), int(row))


def _buffers(batch: int, capacity: int, tiers: int) -> Buffers:
    return Buffers(
        np.empty((batch, capacity)),
        np.empty((batch, capacity), np.int32),
        np.empty(batch, PROGRESS),
        np.empty(batch),
        np.empty(batch, np.int64),
        np.empty((tiers, batch + 1), np.int32),
        np.empty((tiers, batch, STRIP)),
        np.empty(tiers, VISIT),
    )


def _spare(size: int) -> Spare:
    return Spare(
        np.empty(size), np.empty(2 * size, np.int32), np.empty(size), np.empty(RUN, np.uint8)
    )
