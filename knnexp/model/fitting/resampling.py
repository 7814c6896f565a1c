"""Calls a sampler on scaled training rows, and checks what it returns."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from knnexp.engine.search.index import InvalidDistanceError
from knnexp.messages import KnnexpError
from knnexp.model.fitting.index import VALID_DISTANCE_RULE, NeighbourIndex
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Sampler, Training
from knnexp.utils.arrays import Array, Floats, Ints, is_sparse, read_only, take_rows

SYNTHETIC_ROW = -1  # the row number of a row that a sampler made up


class Sample(NamedTuple):
    """The training rows after a sampler."""

    source_rows: Ints  # for each row, the training row that it is, or SYNTHETIC_ROW
    target: Array
    rows: Floats | None = None  # None if the sampler only chose among the training rows


def resample(
    sampler: Choice[Sampler], training: Training, make_index: Callable[[], NeighbourIndex]
) -> Sample:
    """Run a sampler. `make_index` is called only if the sampler measures distances."""
    assert training.target is not None and sampler.component.resample
    get_index = cache(make_index)

    def nearest(queries: Ints, among: Ints, k: int) -> Ints:
        return _nearest_among(get_index(), queries, among, k)

    def distances(queries: Ints, among: Ints | None = None) -> Floats:
        index = get_index()
        candidates = index if among is None else index.subset(among)
        return candidates.distances(take_rows(index.rows, queries), candidates.rows)

    rows = training.rows if is_sparse(training.rows) else read_only(training.rows)
    protected = replace(training, rows=rows, target=read_only(training.target))
    returned = sampler.call(
        sampler.component.resample, protected, nearest=nearest, distances=distances
    )
    try:
        if isinstance(returned, tuple):
            sample = _sample_of_new_rows(protected, *returned)
        else:
            sample = _sample_of_chosen_rows(protected, returned)
    except (ValueError, TypeError, IndexError) as error:
        raise KnnexpError(
            f"The {sampler.title} must return the rows to keep, or new rows and their targets: "
            f"{error}."
        ) from None
    if not len(sample.source_rows):
        raise KnnexpError(f"The {sampler.title} kept none of {rows.shape[0]:,} training rows.")
    return sample


def _nearest_among(index: NeighbourIndex, queries: Ints, among: Ints, k: int) -> Ints:
    """Find each query's k nearest rows in `among`, which is sorted.

    If all the queries are in `among`, a row is not its own neighbour.
    """
    skip = None
    n_candidates = len(among)
    if np.isin(queries, among).all():
        skip = np.searchsorted(among, queries)
        n_candidates -= 1
    query_rows = take_rows(index.rows, queries)
    k = min(k, n_candidates)
    try:
        neighbours = index.subset(among).search(query_rows, k, skip, jobs=1, voting=False)
    except InvalidDistanceError:
        raise KnnexpError(
            f"The metric failed on two training rows. {VALID_DISTANCE_RULE}"
        ) from None
    return np.asarray(among[neighbours.rows])


def _sample_of_chosen_rows(training: Training, chosen: Any) -> Sample:
    """Make a sample from the row numbers or the mask that a sampler returned."""
    assert training.target is not None
    if np.ndim(chosen) != 1:
        raise ValueError(f"it gave {type(chosen).__name__} of shape {np.shape(chosen)}")
    source_rows = np.sort(np.arange(len(training.target))[chosen])
    return Sample(source_rows, training.target[source_rows])


def _sample_of_new_rows(training: Training, rows: Any, target: Any) -> Sample:
    """Make a sample from the new rows and targets that a sampler returned."""
    target = np.asarray(target, dtype=np.float64)
    is_valid = np.isin(target, range(training.classes)) if training.classes else np.isfinite(target)
    if target.shape != np.shape(rows)[:1] or not is_valid.all():
        raise ValueError("each row needs a class number, or a finite value")
    if training.classes:
        target = target.astype(np.int64)

    original = training.rows
    if rows is original:
        return Sample(np.arange(len(target)), target)
    if is_sparse(original) or original.dtype == object:
        raise ValueError("new rows can be made only for a table of numbers")
    rows = np.ascontiguousarray(rows, dtype=np.float64)
    if rows.shape[1:] != original.shape[1:] or not np.isfinite(rows).all():
        raise ValueError(f"each row needs {original.shape[1]} finite numbers")

    # A row counts as a training row if it is unchanged and still in its place.
    n_compared = min(len(rows), len(original))
    unchanged = np.flatnonzero((rows[:n_compared] == original[:n_compared]).all(axis=1))
    source_rows = np.full(len(rows), SYNTHETIC_ROW)
    source_rows[unchanged] = unchanged
    return Sample(source_rows, target, rows)
