"""Exact nearest neighbours of blocks of queries, with every tie group whole."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from knnexp.engine.compiler import Kernel, box_entries
from knnexp.engine.jit.decorators import is_compiled
from knnexp.engine.jit.intrinsics import PADDING
from knnexp.engine.search import duplicates
from knnexp.engine.search.bin_shortlist import BinShortlist
from knnexp.engine.search.bounds import Bound
from knnexp.engine.search.candidates import PROGRESS, Buffers, Job
from knnexp.engine.search.horizon import horizon_of, total_the_rest
from knnexp.engine.search.norm_shortlist import NormShortlist
from knnexp.engine.search.selection import Neighbours, room_to_sort
from knnexp.engine.search.shortlist import BATCH, Shortlist, aligned, tree_pays
from knnexp.engine.search.tile import LEAF, STRIP
from knnexp.engine.search.traversal import MISJUDGED, OVERFLOWED, VISIT, Descent, search_batches
from knnexp.engine.search.tree import find_homes
from knnexp.engine.search.widening import widened
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only
from knnexp.utils.threads import (
    block_slices,
    check_stop,
    holding,
    in_threads,
    map_parallel,
    stop_flag,
)

_PANELS_FROM = 257  # rows; a smaller table is quicker to measure whole
_WORTH_COMPILING_FROM = 513  # below, panels save less time than it takes to compile for them
_REPAID_BY = 12  # queries, which measured against every row cost as much as building panels
_BUFFER = 1 << 20  # candidates that a thread holds
_QUICK = 4e6  # columns compared in a search too short for threads
_SHORT = 2e8  # and in one that cannot keep Ctrl-C waiting, unless a metric of whole rows is slow

_NONE = np.empty(0, np.int64)


class InvalidDistanceError(Exception):
    """The metric raised an error, or gave something that is no distance."""

    def __init__(self, query: int, row: int) -> None:
        super().__init__(query, row)
        self.query, self.row = query, row


@dataclass
class _Searchable:
    rows: Array
    copies: duplicates.Copies = duplicates.NO_COPIES
    shortlist: Shortlist | None = None
    tie_room: int = 0  # for candidates, that most queries have been found to need


def as_rows(values: Array) -> Array:
    """Read-only and in C order. float32 is kept, as float64 holds each such value exactly."""
    single = getattr(values, "dtype", None) == np.float32
    return read_only(values, np.float32 if single else np.float64)


def _is_small(rows: Array) -> bool:
    if _PANELS_FROM <= len(rows) < _WORTH_COMPILING_FROM:
        return not is_compiled(find_homes)
    return len(rows) < _PANELS_FROM


class Index:
    """Training rows, ready to be searched from any thread.

    `targets` are given for voting: a search then totals the last tie group and levels each
    group's distances.
    """

    def __init__(
        self,
        rows: Array,
        kernel: Kernel,
        bound: Bound | None,
        categorical: Mask,
        targets: duplicates.Targets = duplicates.NO_TARGETS,
        width: int = 0,
    ) -> None:
        self.rows = as_rows(rows)
        self._kernel, self._bound, self._categorical = kernel, bound, categorical
        self._targets, self._width = targets, width
        self._searchable = _Searchable(self.rows)
        self._asked, self._sorted = 0, _is_small(rows)
        self._horizon = np.inf if self._sorted else horizon_of(kernel)
        self._lock = threading.Lock()

    def build(self, jobs: int, queries: float = np.inf, k: int = 30) -> None:
        """Spend now what so many queries will repay. A search does so by itself."""
        with holding(self._lock):
            if self._sorted or queries < _REPAID_BY:
                return
            known = self._searchable
            rows, merged, sort = known.rows, known.copies, tree_pays(known.rows.shape, queries)
            if known.shortlist and not sort:
                return
            if not known.shortlist and duplicates.is_repetitive(rows):
                distinct, merged = duplicates.merge(rows, self._targets)
                rows = read_only(distinct)
                sort = tree_pays(rows.shape, queries)
            shortlist = None if _is_small(rows) else self._shortlist(rows, sort, k, jobs)
            self._searchable = _Searchable(rows, merged, shortlist)
            self._sorted = sort or not shortlist

    def search(
        self, queries: Array, k: int, skip: Ints | None = None, jobs: int = 1, voting: bool = False
    ) -> Neighbours:
        """The k nearest rows of each query, leaving out its row in `skip`."""
        queries, available = as_rows(queries), len(self.rows) - (skip is not None)
        if not 1 <= k <= available or queries.shape[1] != self.rows.shape[1]:
            raise ValueError(f"cannot find {k} of {self.rows.shape} rows for {queries.shape}")
        self._asked += len(queries)
        self.build(jobs, self._asked, k)
        searchable, count = self._searchable, len(queries)
        out = Neighbours(
            np.empty((count, k)),
            np.empty((count, k), np.int64),
            np.empty(count * voting, np.int64),
            np.empty((count * voting, self._width)),
        )
        search = _Search(
            self._kernel,
            self._horizon,
            searchable,
            self._targets if voting else duplicates.NO_TARGETS,
            queries,
            _NONE if skip is None else np.ascontiguousarray(skip, np.int64),
            searchable.shortlist.homes(queries, jobs) if searchable.shortlist else _NONE,
            out,
        )
        if skip is not None or not len(searchable.copies.members):
            search.run(np.arange(count), jobs)
        else:  # where the rows repeat, so do the queries
            kinds = duplicates.number_distinct(queries)
            firsts = np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1))
            search.run(firsts, jobs)
            out = Neighbours._make(p.take(firsts[kinds], axis=0) if len(p) else p for p in out)
        if len(search.targets.columns) and self._horizon < np.inf:
            skipped = None if skip is None else search.skip
            total_the_rest(out, self._horizon, skipped, self._targets, self._table_totals)
        return out

    @cached_property
    def _table_totals(self) -> Floats:
        return np.bincount(*self._targets, self._width).astype(np.float64)

    def _shortlist(self, rows: Array, sort: bool, k: int, jobs: int) -> Shortlist | None:
        kernel, formula = self._kernel, self._kernel.formula
        if self._bound:
            shortlist = NormShortlist(rows, self._bound, formula, self._categorical, sort, k, jobs)
            shortlist.guess &= self._horizon == np.inf
            return shortlist
        if formula.monotone and not kernel.refusal and (entries := box_entries(kernel)):
            return BinShortlist(rows, kernel, entries, sort, jobs)
        return None


class _Search(NamedTuple):
    kernel: Kernel
    horizon: float
    searchable: _Searchable
    targets: duplicates.Targets
    queries: Array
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
        size = -(-share // min(8, max(share // BATCH, 1)))
        blocks = [order[span] for span in block_slices(count, size)]
        if cost < _SHORT and "per_feature" in self.kernel.formula.parts and not self.kernel.refusal:
            map_parallel(self._block, blocks, jobs)
        else:
            list(in_threads(self._block, blocks, jobs))

    def _block(self, places: Ints) -> None:
        shortlist = self.searchable.shortlist
        parts = -(-len(places) // shortlist.most_queries) if shortlist else 1
        for part in np.array_split(places, parts) if parts > 1 else [places]:
            self._until_done(part)

    def _until_done(self, places: Ints) -> None:
        """Search again for what failed. What failed for many is not tried on later blocks."""
        searchable, rows = self.searchable, self.searchable.rows
        shortlist, many = searchable.shortlist, max(len(places) // 4, 8)
        needed = min(self.out.rows.shape[1] + (len(self.skip) > 0), len(rows))
        room = (2 * needed + 4 * LEAF) * (shortlist.surplus if shortlist else 1)
        room, guess = max(room, searchable.tie_room), bool(shortlist and shortlist.guess)
        while len(places):
            self._attempt(places, needed, min(room, len(rows) + 1) + LEAF + PADDING, guess)
            marks = self.out.rows[places, 0]
            if not len(places := places[marks < 0]):
                return
            overflowed, misjudged = (np.count_nonzero(marks == m) for m in (OVERFLOWED, MISJUDGED))
            room *= 8 if overflowed else 1
            guess &= not misjudged
            if overflowed > many:
                searchable.tie_room = room
            if shortlist and misjudged > many:
                shortlist.guess = False

    def _attempt(self, places: Ints, needed: int, capacity: int, guess: bool) -> None:
        rows, merged, shortlist = (
            self.searchable.rows,
            self.searchable.copies,
            self.searchable.shortlist,
        )
        queries, kernel = read_only(self.queries.take(places, axis=0), np.float64), self.kernel
        measure = kernel.address, kernel.frame
        if rows.dtype == np.float32:
            measure = widened(kernel, rows.shape[1])
        reach, fault = (kernel.formula.largest, self.horizon), np.full(2, -1)
        most = min(BATCH, _BUFFER // capacity, shortlist.batch if shortlist else BATCH)
        batches = -(-len(places) // max(most, 1))
        batch = -(-len(places) // batches)
        listed = min(capacity * (self.out.rows.shape[1] + 1), len(merged.members)) + PADDING
        search_batches(
            Job(rows.view(np.uint8), *measure, *reach, needed, stop_flag(), fault),
            queries,
            places,
            self.skip,
            _descent(shortlist, guess, batch) if shortlist else None,
            shortlist.probes(queries, self.homes[places]) if shortlist else None,
            merged,
            self.targets,
            _buffers(batch, capacity),
            room_to_sort(max(capacity, listed)),
            self.out,
        )
        check_stop()
        if fault[1] >= 0:
            row = merged.members[merged.starts[fault[1]]] if len(merged.members) else fault[1]
            raise InvalidDistanceError(int(places[fault[0]]), int(row))


def _buffers(batch: int, capacity: int) -> Buffers:
    shape = batch, capacity
    return Buffers(np.empty(shape), np.empty(shape, np.int32), np.empty(batch, PROGRESS))


def _descent(shortlist: Shortlist, guess: bool, batch: int) -> Descent:
    tiers = len(shortlist.panels.tier_sizes)
    return Descent(
        shortlist.panels,
        guess,
        np.empty(batch),
        np.empty(batch, np.int64),
        aligned((batch, LEAF), np.dtype(np.float32)),
        np.empty((tiers, batch + 1), np.int32),
        np.empty((tiers, batch, STRIP)),
        np.empty(tiers, VISIT),
    )
