"""Exact nearest neighbours of blocks of queries, with every tie group whole."""

import threading
from functools import cached_property

import numpy as np

from knnexp.engine.compiler import Kernel, box_entries
from knnexp.engine.jit.decorators import is_compiled
from knnexp.engine.search import duplicates
from knnexp.engine.search.bin_shortlist import BinShortlist
from knnexp.engine.search.bounds import Bound
from knnexp.engine.search.horizon import horizon_of, total_beyond_horizon
from knnexp.engine.search.norm_shortlist import NormShortlist
from knnexp.engine.search.scheduling import InvalidDistanceError, Search, Searchable
from knnexp.engine.search.selection import Neighbours
from knnexp.engine.search.shortlist import Shortlist, tree_pays
from knnexp.engine.search.tree import find_homes
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only
from knnexp.utils.threads import holding

__all__ = ["Index", "InvalidDistanceError", "as_rows"]

_MIN_ROWS_FOR_PANELS = 257  # a smaller table is quicker to measure whole
_MIN_ROWS_TO_COMPILE = 513  # below, panels save less time than it takes to compile for them
_MIN_QUERIES_TO_BUILD = 12  # measured against every row, they cost as much as building panels

_EMPTY = np.empty(0, np.int64)


def as_rows(values: Array) -> Array:
    """Make an array read-only, in C order, and float64 unless it is float32.

    float32 can be kept because float64 holds each such value exactly.
    """
    is_float32 = getattr(values, "dtype", None) == np.float32
    return read_only(values, np.float32 if is_float32 else np.float64)


def _is_small(rows: Array) -> bool:
    """Tell whether measuring every row is quicker than building a shortlist."""
    if _MIN_ROWS_FOR_PANELS <= len(rows) < _MIN_ROWS_TO_COMPILE:
        return not is_compiled(find_homes)
    return len(rows) < _MIN_ROWS_FOR_PANELS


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
        self._kernel = kernel
        self._bound = bound
        self._categorical = categorical
        self._targets = targets
        self._width = width
        self._searchable = Searchable(self.rows)
        self._queries_so_far = 0
        self._fully_built = _is_small(rows)
        self._horizon = np.inf if self._fully_built else horizon_of(kernel)
        self._lock = threading.Lock()

    def build(self, jobs: int, queries: float = np.inf, k: int = 30) -> None:
        """Build as much of the index as that many queries will repay. `search` calls this too."""
        with holding(self._lock):
            if self._fully_built or queries < _MIN_QUERIES_TO_BUILD:
                return
            current = self._searchable
            rows = current.rows
            copies = current.copies
            with_tree = tree_pays(rows.shape, queries)
            if current.shortlist and not with_tree:
                return
            if not current.shortlist and duplicates.is_repetitive(rows):
                distinct_rows, copies = duplicates.merge(rows, self._targets)
                rows = read_only(distinct_rows)
                with_tree = tree_pays(rows.shape, queries)
            shortlist = None if _is_small(rows) else self._make_shortlist(rows, with_tree, k, jobs)
            self._searchable = Searchable(rows, copies, shortlist)
            self._fully_built = with_tree or shortlist is None

    def search(
        self, queries: Array, k: int, skip: Ints | None = None, jobs: int = 1, voting: bool = False
    ) -> Neighbours:
        """Find the k nearest rows of each query, leaving out its row in `skip`."""
        queries = as_rows(queries)
        available = len(self.rows) if skip is None else len(self.rows) - 1
        if not 1 <= k <= available or queries.shape[1] != self.rows.shape[1]:
            raise ValueError(f"cannot find {k} of {self.rows.shape} rows for {queries.shape}")
        self._queries_so_far += len(queries)
        self.build(jobs, self._queries_so_far, k)
        searchable = self._searchable
        search = Search(
            kernel=self._kernel,
            horizon=self._horizon,
            searchable=searchable,
            targets=self._targets if voting else duplicates.NO_TARGETS,
            queries=queries,
            skip=_EMPTY if skip is None else np.ascontiguousarray(skip, np.int64),
            homes=searchable.shortlist.homes(queries, jobs) if searchable.shortlist else _EMPTY,
            out=self._empty_neighbours(len(queries), k, voting),
        )
        if skip is None and len(searchable.copies.members):
            # Where the training rows repeat, so do the queries.
            neighbours = _search_distinct_queries(search, jobs)
        else:
            search.run(np.arange(len(queries)), jobs)
            neighbours = search.out
        if len(search.targets.columns) and self._horizon < np.inf:
            skipped = None if skip is None else search.skip
            total_beyond_horizon(
                neighbours, self._horizon, skipped, self._targets, self._table_totals
            )
        return neighbours

    @cached_property
    def _table_totals(self) -> Floats:
        totals = np.bincount(self._targets.columns, self._targets.amounts, self._width)
        return totals.astype(np.float64)

    def _empty_neighbours(self, n_queries: int, k: int, voting: bool) -> Neighbours:
        n_tails = n_queries if voting else 0
        return Neighbours(
            distances=np.empty((n_queries, k)),
            rows=np.empty((n_queries, k), np.int64),
            tail_sizes=np.empty(n_tails, np.int64),
            tail_totals=np.empty((n_tails, self._width)),
        )

    def _make_shortlist(self, rows: Array, with_tree: bool, k: int, jobs: int) -> Shortlist | None:
        """Build the shortlist that the metric's promises allow, if any."""
        formula = self._kernel.formula
        if self._bound:
            shortlist = NormShortlist(
                rows, self._bound, formula, self._categorical, with_tree, k, jobs
            )
            if self._horizon != np.inf:
                shortlist.guess = False
            return shortlist
        if not formula.monotone or self._kernel.refusal:
            return None
        entries = box_entries(self._kernel)
        return BinShortlist(rows, self._kernel, entries, with_tree, jobs) if entries else None


def _search_distinct_queries(search: Search, jobs: int) -> Neighbours:
    """Search for each distinct query once, and copy its neighbours to its duplicates."""
    kinds = duplicates.number_distinct(search.queries)
    highest_so_far = np.maximum.accumulate(kinds)
    first_of_kind = np.flatnonzero(np.diff(highest_so_far, prepend=-1))
    search.run(first_of_kind, jobs)
    originals = first_of_kind[kinds]
    return Neighbours._make(
        array.take(originals, axis=0) if len(array) else array for array in search.out
    )
