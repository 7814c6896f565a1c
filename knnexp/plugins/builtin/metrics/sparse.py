"""Four metrics on sparse rows, which are never made dense."""

from collections.abc import Callable

import numpy as np

from knnexp.plugins.builtin.metrics.angles import ROUNDING_NOISE
from knnexp.utils.arrays import Floats, Rows

Measure = Callable[[Rows], Floats]


class Differences:
    """Measures Σ |a − b|, or with `squares` Σ (a − b)², from sparse queries to some sparse rows.

    `values_of` takes a sparse matrix, and returns the values to use in place of its stored ones.
    A row's size is the same sum, taken to a row of zeros.
    """

    def __init__(self, rows: Rows, values_of: Callable[[Rows], Floats], squares: bool) -> None:
        from knnexp.plugins.builtin.metrics import sparse_kernel  # numba is slow to import

        self._values_of = values_of
        self._squares = squares
        values = values_of(rows)
        self.row_sizes = self._sizes(rows, values)
        self._by_row = sparse_kernel.compressed(rows.indptr, rows.indices, values)
        _, _, float_values = self._by_row
        csc = type(rows)((float_values, rows.indices, rows.indptr), rows.shape).tocsc()
        self._by_column = sparse_kernel.compressed(csc.indptr, csc.indices, csc.data)

    def _sizes(self, rows: Rows, values: Floats) -> Floats:
        terms = values**2 if self._squares else np.abs(values)
        return _row_sums(rows, terms)

    def __call__(self, queries: Rows) -> tuple[Floats, Floats]:
        """Return the sums, queries × rows, and the size of each query."""
        from knnexp.plugins.builtin.metrics import sparse_kernel

        values = self._values_of(queries)
        query_sizes = self._sizes(queries, values)
        totals = np.empty((len(query_sizes), len(self.row_sizes)))
        sparse_kernel.summed_differences(
            sparse_kernel.compressed(queries.indptr, queries.indices, values),
            query_sizes,
            self._by_row,
            self._by_column,
            self.row_sizes,
            self._squares,
            totals,
        )
        return totals, query_sizes


def _row_sums(rows: Rows, values: Floats) -> Floats:
    """Sum `values`, which has an entry for each stored cell of `rows`, row by row."""
    row_count = rows.shape[0]
    row_of_cell = np.arange(row_count).repeat(np.diff(rows.indptr))
    sums = np.bincount(row_of_cell, weights=values, minlength=row_count)
    return np.asarray(sums, dtype=np.float64)


def _stored_values(rows: Rows) -> Floats:
    return np.asarray(rows.data)


def _ones(rows: Rows) -> Floats:
    return np.ones(rows.nnz)


def _normalised_values(rows: Rows) -> Floats:
    """Scale each row to the length √½, at which the squared distance is 1 − cos."""
    cells_per_row = np.diff(rows.indptr)
    # Dividing by the sum first keeps the squares finite.
    absolute_sums = _row_sums(rows, np.abs(rows.data))
    values = rows.data / absolute_sums.repeat(cells_per_row)
    divisors = np.sqrt(2 * _row_sums(rows, values**2))
    return np.asarray(values / divisors.repeat(cells_per_row))


def manhattan(rows: Rows) -> Measure:
    """Return a function that measures the Manhattan distances from queries to these rows."""
    differences = Differences(rows, _stored_values, squares=False)

    def measure(queries: Rows) -> Floats:
        totals, _ = differences(queries)
        return totals

    return measure


def euclidean(rows: Rows) -> Measure:
    """Return a function that measures the Euclidean distances from queries to these rows."""
    # In units of a power of two near the largest value, no square overflows or underflows.
    _, exponent = np.frexp(np.abs(rows.data).max(initial=0))
    differences = Differences(rows, lambda sparse: np.ldexp(sparse.data, -exponent), squares=True)

    def measure(queries: Rows) -> Floats:
        totals, _ = differences(queries)
        return np.ldexp(np.sqrt(totals, out=totals), exponent, out=totals)

    return measure


def cosine(rows: Rows) -> Measure:
    """Return a function that measures the cosine distances from queries to these rows."""
    differences = Differences(rows, _normalised_values, squares=True)
    zero_rows = np.flatnonzero(differences.row_sizes == 0)

    def measure(queries: Rows) -> Floats:
        distances, query_sizes = differences(queries)
        # A row of zeros is at distance 0 from another such row, and at 1 from all the rest.
        distances[query_sizes == 0] = 1.0
        distances[:, zero_rows] = (query_sizes > 0)[:, None]
        if distances.min() < ROUNDING_NOISE:
            distances[distances < ROUNDING_NOISE] = 0
        return distances

    return measure


def jaccard(rows: Rows) -> Measure:
    """Return a function that measures the Jaccard distances from queries to these rows."""
    differences = Differences(rows, _ones, squares=False)

    def measure(queries: Rows) -> Floats:
        in_one, query_sizes = differences(queries)
        in_either = (in_one + query_sizes[:, None] + differences.row_sizes) / 2
        return np.asarray(in_one / in_either.clip(min=1))

    return measure


SPARSE_FORMS = {
    "euclidean": euclidean,
    "manhattan": manhattan,
    "cosine": cosine,
    "jaccard": jaccard,
}
