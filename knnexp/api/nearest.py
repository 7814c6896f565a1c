"""Exact nearest neighbours of plain arrays."""

import operator
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from knnexp.data.arrays import as_rows
from knnexp.messages import KnnexpError, listing, warn
from knnexp.model.fitting.preprocess import all_finite
from knnexp.model.fitting.searcher import Searcher
from knnexp.model.setting import ROW_WORDS
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Training
from knnexp.utils.arrays import Floats, Ints, Rows, is_sparse
from knnexp.utils.threads import threads_for

_installed = cache(load_registry)


def nearest(
    train: ArrayLike,
    queries: ArrayLike,
    k: int,
    metric: Any = "euclidean",
    *,
    jobs: int | None = None,
) -> tuple[Floats, Ints]:
    """The distances and indices of each query's k nearest training rows, both queries × k.

    They are sorted by distance, and tied rows (within 1e-9, relative) by index.

    Args:
        train: Rows × columns of numbers, dense or sparse; or texts. NaN is allowed
            where the metric has a rule for gaps.
        queries: Rows with the same columns. Those of two DataFrames are matched by name.
        k: From 1 to the number of training rows.
        metric: A name such as `"manhattan"` or `"minkowski(p=3)"`, a mapping with `name` and
            options, a `knnexp.Metric`, or a function of two rows.
        jobs: Threads; by default, one for each usable core.
    """
    choice = _named(metric) if isinstance(metric, str) else _installed().choose(Metric, metric)
    dense, jobs = "dense" in choice.component.row_kinds and not is_sparse(train), threads_for(jobs)
    rows, asked = (
        _rows(train, "train", choice),
        _rows(_in_order_of(train, queries), "queries", choice),
    )
    if is_sparse(rows) != is_sparse(asked):
        asked = as_rows(type(rows)(asked)) if is_sparse(rows) else asked.toarray()
    count, width = rows.shape
    if asked.shape[1] != width:
        raise KnnexpError(f"`train` has {width} columns and `queries` has {asked.shape[1]}.")
    if isinstance(k, bool) or not hasattr(k, "__index__") or not 1 <= k <= count:
        raise KnnexpError(
            f"k must be a whole number from 1 to the {count:,} training rows, not {k!r}."
        )
    training = Training(rows, None, 0, np.zeros(width, np.bool_), np.ones(width))
    searcher = Searcher(training, None, choice, jobs, dense=dense)
    filler = None if choice.component.gaps else searcher.preprocessor
    if filler and not (filler.complete and all_finite(asked, jobs)):
        raise KnnexpError(
            f"The rows hold NaN or infinity, for which the {choice.title} has no rule. "
            "Fill the gaps, or use a metric that takes them, such as 'gower'."
        )
    warn(searcher.slowness(count * asked.shape[0]))
    found = searcher.search(asked, operator.index(k))
    return found.distances, found.rows


@lru_cache(maxsize=64)
def _named(name: str) -> Choice[Metric]:
    return _installed().choose(Metric, name)


def _in_order_of(train: Any, queries: Any) -> Any:
    if not (hasattr(train, "columns") and hasattr(queries, "columns")):
        return queries
    if list(train.columns) == list(queries.columns):
        return queries
    if missing := [name for name in train.columns if name not in queries.columns]:
        raise KnnexpError(f"`queries` lacks these columns of `train`: {listing(missing)}.")
    return queries[list(train.columns)]


def _rows(given: Any, name: str, metric: Choice[Metric]) -> Rows:
    kinds = metric.component.row_kinds
    if kinds == ("text",):
        return np.array([str(text) for text in given], dtype=object)[:, None]
    if (kind := "sparse" if is_sparse(given) else "dense") not in kinds:
        raise KnnexpError(f"The {metric.title} does not measure {ROW_WORDS[kind]}.")
    return as_rows(given, name)
