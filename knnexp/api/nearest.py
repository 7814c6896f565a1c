"""Exact nearest neighbours of plain arrays."""

import operator
from functools import cache, lru_cache
from typing import Any

from numpy.typing import ArrayLike

from knnexp.data.arrays import as_rows
from knnexp.messages import KnnexpError, listing, warn
from knnexp.model.fitting.plain_arrays import rows_for_metric
from knnexp.model.fitting.searcher import searcher_for_arrays
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric
from knnexp.utils.arrays import Floats, Ints, Rows, is_sparse
from knnexp.utils.threads import threads_for

_installed_registry = cache(load_registry)


def nearest(
    train: ArrayLike,
    queries: ArrayLike,
    k: int,
    metric: Any = "euclidean",
    *,
    jobs: int | None = None,
) -> tuple[Floats, Ints]:
    """Find the distances and indices of each query's k nearest training rows, both queries × k.

    They are sorted by distance, and tied rows (within 1e-9, relative) by index.

    Args:
        train: Rows × columns of numbers, dense or sparse; or texts. NaN is allowed
            where the metric has a rule for missing values.
        queries: Rows with the same columns. Those of two DataFrames are matched by name.
        k: From 1 to the number of training rows.
        metric: A name such as `"manhattan"` or `"minkowski(p=3)"`, a mapping with `name` and
            options, a `knnexp.Metric`, or a function of two rows.
        jobs: Threads; by default, one for each usable core.
    """
    if isinstance(metric, str):
        choice = _metric_by_name(metric)
    else:
        choice = _installed_registry().choose(Metric, metric)
    jobs = threads_for(jobs)
    training_rows = rows_for_metric(train, "train", choice)
    query_rows = rows_for_metric(_match_column_order(train, queries), "queries", choice)
    query_rows = _match_sparseness(training_rows, query_rows)

    searcher = searcher_for_arrays(training_rows, query_rows, k, choice, jobs)
    foreseen = searcher.slowness(searcher.size * query_rows.shape[0])
    warn(foreseen)
    neighbours = searcher.search(query_rows, operator.index(k))
    if not foreseen:  # the search may have caught the compiled code out
        warn(searcher.slowness())
    return neighbours.distances, neighbours.rows


@lru_cache(maxsize=64)
def _metric_by_name(name: str) -> Choice[Metric]:
    return _installed_registry().choose(Metric, name)


def _match_column_order(train: Any, queries: Any) -> Any:
    """Put the queries' columns in the order of `train`, if both are DataFrames."""
    if not (hasattr(train, "columns") and hasattr(queries, "columns")):
        return queries
    if list(train.columns) == list(queries.columns):
        return queries
    if missing := [name for name in train.columns if name not in queries.columns]:
        raise KnnexpError(f"`queries` lacks these columns of `train`: {listing(missing)}.")
    return queries[list(train.columns)]


def _match_sparseness(training_rows: Rows, queries: Rows) -> Rows:
    """Make the queries sparse if the training rows are, and dense if they are not."""
    if is_sparse(training_rows) == is_sparse(queries):
        return queries
    if is_sparse(training_rows):
        sparse_type = type(training_rows)
        return as_rows(sparse_type(queries))
    return queries.toarray()
