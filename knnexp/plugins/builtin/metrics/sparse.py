"""Four metrics on sparse rows, which are never made dense, and tf-idf, which makes such rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.metrics.angles import ROUNDING_NOISE
from knnexp.plugins.components import Metric, Options, Training
from knnexp.utils.arrays import Array, Floats, Rows

Measure = Callable[[Rows], Floats]


class Differences:
    """Σ |a − b| or Σ (a − b)² to some rows, after `values_of` has mapped each row's values."""

    def __init__(self, rows: Rows, values_of: Callable[[Rows], Floats], squares: bool) -> None:
        from knnexp.plugins.builtin.metrics.sparse_kernel import (
            compressed,  # numba is slow to import
        )

        self._values_of, self._squares = values_of, squares
        self._rows, self.sizes = self._read(rows)
        columns = type(rows)((self._rows[2], rows.indices, rows.indptr), rows.shape).tocsc()
        self._columns = compressed(columns.indptr, columns.indices, columns.data)

    def _read(self, rows: Rows) -> tuple[Any, Floats]:
        from knnexp.plugins.builtin.metrics.sparse_kernel import compressed

        values = self._values_of(rows)
        sizes = _row_sums(rows, values**2 if self._squares else np.abs(values))
        return compressed(rows.indptr, rows.indices, values), sizes

    def __call__(self, queries: Rows) -> tuple[Floats, Floats]:
        """The totals, queries × rows, and each query's own size."""
        from knnexp.plugins.builtin.metrics.sparse_kernel import summed_differences

        cells, sizes = self._read(queries)
        out = np.empty((len(sizes), len(self.sizes)))
        summed_differences(cells, sizes, self._rows, self._columns, self.sizes, self._squares, out)
        return out, sizes


def _row_sums(rows: Rows, values: Floats) -> Floats:
    count = rows.shape[0]
    sums = np.bincount(np.arange(count).repeat(np.diff(rows.indptr)), values, count)
    return np.asarray(sums, dtype=np.float64)


def manhattan(rows: Rows) -> Measure:
    differences = Differences(rows, lambda given: given.data, squares=False)
    return lambda queries: differences(queries)[0]


def euclidean(rows: Rows) -> Measure:
    differences = Differences(rows, lambda given: given.data, squares=True)

    def measure(queries: Rows) -> Floats:
        totals = differences(queries)[0]
        return np.sqrt(totals, out=totals)

    return measure


def cosine(rows: Rows) -> Measure:
    """For rows of length √½, the squared distance is 1 − cos."""

    def directions(given: Rows) -> Floats:
        counts = np.diff(given.indptr)
        values = given.data / _row_sums(given, np.abs(given.data)).repeat(counts)
        return np.asarray(values / np.sqrt(2 * _row_sums(given, values**2)).repeat(counts))

    differences = Differences(rows, directions, squares=True)
    empty = np.flatnonzero(differences.sizes == 0)

    def measure(queries: Rows) -> Floats:
        totals, sizes = differences(queries)
        totals[sizes == 0] = 1.0  # a row of zeros is at right angles to all but its like
        totals[:, empty] = (sizes > 0)[:, None]
        if totals.min() < ROUNDING_NOISE:
            totals[totals < ROUNDING_NOISE] = 0
        return totals

    return measure


def jaccard(rows: Rows) -> Measure:
    differences = Differences(rows, lambda given: np.ones(given.nnz), squares=False)

    def measure(queries: Rows) -> Floats:
        differing, sizes = differences(queries)
        either = (differing + sizes[:, None] + differences.sizes) / 2
        return np.asarray(differing / either.clip(min=1))

    return measure


SPARSE_FORMS = {form.__name__: form for form in (euclidean, manhattan, cosine, jaccard)}


class TfidfOptions(Options):
    analyzer: str = Field("word", pattern="^(word|char|char_wb)$", description="Or char, char_wb.")
    ngrams: int = Field(1, ge=1, le=8, description="The longest run of words or characters.")


def fit_tfidf(training: Training, analyzer: str, ngrams: int) -> dict[str, Any]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    try:
        fitted = TfidfVectorizer(analyzer=analyzer, ngram_range=(1, ngrams)).fit(
            training.rows[:, 0]
        )
    except ValueError:
        raise KnnexpError("The texts hold no words. Try 'tfidf(analyzer=char)'.") from None
    return {
        "vocabulary": {term: int(j) for term, j in fitted.vocabulary_.items()},
        "idf": fitted.idf_,
    }


def tfidf_rows(
    texts: Array, vocabulary: dict[str, int], idf: Floats, analyzer: str, ngrams: int
) -> Rows:
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer=analyzer, ngram_range=(1, ngrams), vocabulary=vocabulary)
    rows = counter.transform(texts[:, 0]).astype(np.float64)
    rows.data *= idf[rows.indices]
    return rows


TFIDF = Metric(
    "tfidf",
    description="The cosine distance between texts' words, weighted by how rare each is.",
    options=TfidfOptions,
    fit=fit_tfidf,
    prepare=tfidf_rows,
    pairwise=cosine,
    takes=("text",),
)
