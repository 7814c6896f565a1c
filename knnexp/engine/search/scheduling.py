"""Runs one search: cuts the queries into blocks for threads, and retries those that failed."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knnexp.engine.compiler import Kernel
from knnexp.engine.jit.intrinsics import PADDING
from knnexp.engine.search.candidates import PROGRESS, Buffers, Job
from knnexp.engine.search.duplicates import NO_COPIES, Copies, Targets
from knnexp.engine.search.selection import Neighbours, room_to_sort
from knnexp.engine.search.shortlist import BATCH, Shortlist, aligned
from knnexp.engine.search.tile import LEAF, STRIP
from knnexp.engine.search.traversal import MISJUDGED, OVERFLOWED, VISIT, Descent, search_batches
from knnexp.engine.search.widening import widened
from knnexp.utils.arrays import Array, Ints, read_only
from knnexp.utils.threads import block_slices, check_stop, in_threads, map_parallel, stop_flag

_MAX_CANDIDATES_PER_THREAD = 1 << 20
_MAX_BLOCKS_PER_THREAD = 8
# A search's cost is counted in columns compared.
_MIN_COST_FOR_THREADS = 4e6
_MAX_UNINTERRUPTED_COST = 2e8  # cannot keep Ctrl-C waiting, unless a metric of whole rows is slow


class InvalidDistanceError(Exception):
    """The metric raised an error, or gave something that is no distance."""

    def __init__(self, query: int, row: int) -> None:
        super().__init__(query, row)
        self.query = query
        self.row = row


@dataclass
class Searchable:
    """The rows to search, with whatever has been built to speed that up."""

    rows: Array
    copies: Copies = NO_COPIES
    shortlist: Shortlist | None = None
    tie_room: int = 0  # the room for candidates that many earlier queries turned out to need


class Search(NamedTuple):
    """One call's queries, and the arrays that receive their neighbours.

    In the methods, `places` are positions in `queries` and in `out`.
    """

    kernel: Kernel
    horizon: float
    searchable: Searchable
    targets: Targets
    queries: Array
    skip: Ints
    homes: Ints
    out: Neighbours

    def run(self, places: Ints, jobs: int) -> None:
        """Search for those queries, in threads if there is enough work."""
        if len(self.homes):
            # Order by home panel. One sort of packed keys is several times quicker than an argsort.
            packed = self.homes[places] << 32 | places
            places = np.sort(packed) & 0xFFFFFFFF
        k = self.out.rows.shape[1]
        cost = len(places) * (self.searchable.rows.size + 1000 * k)
        is_native = not self.kernel.refusal
        if cost < _MIN_COST_FOR_THREADS and is_native:
            self._search_block(places)
            return
        blocks = _split_for_threads(places, jobs)
        is_per_feature = "per_feature" in self.kernel.formula.parts
        if cost < _MAX_UNINTERRUPTED_COST and is_per_feature and is_native:
            map_parallel(self._search_block, blocks, jobs)
        else:
            list(in_threads(self._search_block, blocks, jobs))

    def _search_block(self, places: Ints) -> None:
        shortlist = self.searchable.shortlist
        if shortlist is None or len(places) <= shortlist.max_queries:
            self._search_until_done(places)
            return
        n_parts = math.ceil(len(places) / shortlist.max_queries)
        for part in np.array_split(places, n_parts):
            self._search_until_done(part)

    def _search_until_done(self, places: Ints) -> None:
        """Search, and retry the queries that failed with more room or without guessing.

        What failed for many queries is not tried on later blocks.
        """
        searchable = self.searchable
        shortlist = searchable.shortlist
        n_rows = len(searchable.rows)
        max_failures = max(len(places) // 4, 8)
        k = self.out.rows.shape[1]
        needed = min(k + 1 if len(self.skip) else k, n_rows)
        room = 2 * needed + 4 * LEAF
        guess = False
        if shortlist:
            room *= shortlist.surplus
            guess = bool(shortlist.guess)
        room = max(room, searchable.tie_room)
        while len(places):
            capacity = min(room, n_rows + 1) + LEAF + PADDING
            self._attempt(places, needed, capacity, guess)
            first_rows = self.out.rows[places, 0]
            places = places[first_rows < 0]
            if not len(places):
                return
            n_overflowed = np.count_nonzero(first_rows == OVERFLOWED)
            n_misjudged = np.count_nonzero(first_rows == MISJUDGED)
            if n_overflowed:
                room *= 8
            if n_misjudged:
                guess = False
            if n_overflowed > max_failures:
                searchable.tie_room = room
            if shortlist and n_misjudged > max_failures:
                shortlist.guess = False

    def _attempt(self, places: Ints, needed: int, capacity: int, guess: bool) -> None:
        """Run the compiled search once, with room for `capacity` candidates of each query."""
        copies = self.searchable.copies
        shortlist = self.searchable.shortlist
        queries = read_only(self.queries.take(places, axis=0), np.float64)
        job = self._make_job(needed)
        batch_size = self._batch_size(len(places), capacity)
        k = self.out.rows.shape[1]
        max_listed_copies = min(capacity * (k + 1), len(copies.members)) + PADDING
        search_batches(
            job,
            queries,
            places,
            self.skip,
            _empty_descent(shortlist, guess, batch_size) if shortlist else None,
            shortlist.probes(queries, self.homes[places]) if shortlist else None,
            copies,
            self.targets,
            _empty_buffers(batch_size, capacity),
            room_to_sort(max(capacity, max_listed_copies)),
            self.out,
        )
        check_stop()
        bad_query, bad_row = job.fault
        if bad_row >= 0:
            if len(copies.members):
                bad_row = copies.members[copies.starts[bad_row]]
            raise InvalidDistanceError(int(places[bad_query]), int(bad_row))

    def _make_job(self, needed: int) -> Job:
        rows = self.searchable.rows
        address = self.kernel.address
        frame = self.kernel.frame
        if rows.dtype == np.float32:
            address, frame = widened(self.kernel, rows.shape[1])
        return Job(
            rows=rows.view(np.uint8),
            measure=address,
            frame=frame,
            largest=self.kernel.formula.largest,
            horizon=self.horizon,
            needed=needed,
            stop=stop_flag(),
            fault=np.full(2, -1),
        )

    def _batch_size(self, n_queries: int, capacity: int) -> int:
        """Choose the size of the fewest equal batches whose candidates fit a thread's buffers."""
        max_size = min(BATCH, _MAX_CANDIDATES_PER_THREAD // capacity)
        if self.searchable.shortlist:
            max_size = min(max_size, self.searchable.shortlist.batch)
        n_batches = math.ceil(n_queries / max(max_size, 1))
        return math.ceil(n_queries / n_batches)


def _split_for_threads(places: Ints, jobs: int) -> list[Ints]:
    """Cut several blocks for each thread, to even out the load, but let each fill a batch."""
    per_thread = max(math.ceil(len(places) / jobs), 1)
    blocks_per_thread = min(_MAX_BLOCKS_PER_THREAD, max(per_thread // BATCH, 1))
    block_size = math.ceil(per_thread / blocks_per_thread)
    return [places[span] for span in block_slices(len(places), block_size)]


def _empty_buffers(batch_size: int, capacity: int) -> Buffers:
    return Buffers(
        keys=np.empty((batch_size, capacity)),
        ids=np.empty((batch_size, capacity), np.int32),
        progress=np.empty(batch_size, PROGRESS),
    )


def _empty_descent(shortlist: Shortlist, guess: bool, batch_size: int) -> Descent:
    n_tiers = len(shortlist.panels.tier_sizes)
    return Descent(
        panels=shortlist.panels,
        guess=guess,
        limits=np.empty(batch_size),
        masks=np.empty(batch_size, np.int64),
        coarse=aligned((batch_size, LEAF), np.dtype(np.float32)),
        slots=np.empty((n_tiers, batch_size + 1), np.int32),
        reached=np.empty((n_tiers, batch_size, STRIP)),
        visits=np.empty(n_tiers, VISIT),
    )
