"""Exact nearest neighbours of plain arrays."""

import operator
import warnings
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from knnexp.builtin import load_registry
from knnexp.engine.arrays import Floats, Ints
from knnexp.engine.threads import usable_cores
from knnexp.messages import KnnexpError, listing
from knnexp.model.preprocess import all_finite
from knnexp.model.searcher import Searcher
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Metric, Training

_installed = cache(load_registry)


def nearest(
    train: ArrayLike,
    queries: ArrayLike,
    k: int,
    metric: str | Mapping[str, Any] | Metric = "euclidean",
    *,
    jobs: int | None = None,
) -> tuple[Floats, Ints]:
    """The distances and indices of each query's k nearest training rows, both queries × k.

    They are sorted by distance, and tied rows (within 1e-9, relative) by index.

    Args:
        train: Rows × columns of numbers. NaN is allowed where the metric has a rule for gaps.
        queries: Rows with the same columns. Those of two DataFrames are matched by name.
        k: From 1 to the number of training rows.
        metric: A name such as `"manhattan"` or `"minkowski(p=3)"`, a mapping with `name` and
            options, or a `knnexp.Metric`.
        jobs: Threads; by default, one for each usable core.
    """
    choice = _named(metric) if isinstance(metric, str) else _installed().choose(Metric, metric)
    rows, asked = _matrix(train, "train"), _matrix(_in_order_of(train, queries), "queries")
    width, jobs = rows.shape[1], jobs or usable_cores()
    if asked.shape[1] != width:
        raise KnnexpError(f"`train` has {width} columns and `queries` has {asked.shape[1]}.")
    if isinstance(k, bool) or not hasattr(k, "__index__") or not 1 <= k <= len(rows):
        raise KnnexpError(
            f"k must be a whole number from 1 to the {len(rows):,} training rows, not {k!r}."
        )
    model = Searcher(
        Training(rows, None, 0, np.zeros(width, np.bool_), np.ones(width)), None, choice, jobs
    )
    if not choice.component.gaps and not (model.scaling.complete and all_finite(asked, jobs)):
        raise KnnexpError(
            f"The rows hold NaN or infinity, for which the {choice.title} has no rule. "
            "Fill the gaps, or use a metric that takes them, such as 'gower'."
        )
    for notice in model.notices:
        warnings.warn(notice.text, RuntimeWarning, stacklevel=2)
    found = model.search(asked, operator.index(k))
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


def _matrix(values: ArrayLike, name: str) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("it has complex values")
        single = getattr(values, "dtype", None) == np.float32
        matrix: Floats = np.asarray(values, dtype=np.float32 if single else np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise KnnexpError(
            f"`{name}` must be a dense table of numbers: {error}. The estimators take text."
        ) from None
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise KnnexpError(f"`{name}` must be rows × columns, but its shape is {matrix.shape}.")
    return matrix
