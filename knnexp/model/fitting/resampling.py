"""Calls a sampler on scaled training rows, and checks what it returns."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from knnexp.engine.search.index import InvalidDistanceError
from knnexp.messages import KnnexpError
from knnexp.model.fitting.index import VALID, NeighbourIndex
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Sampler, Training
from knnexp.utils.arrays import Array, Floats, Ints, is_sparse, read_only, take_rows

MADE_UP = -1  # the number of a row that a sampler invented


class Sample(NamedTuple):
    kept: Ints  # the training row behind each of its rows
    target: Array
    rows: Floats | None = None  # unless they are all training rows


def resample(
    sampler: Choice[Sampler], training: Training, make_index: Callable[[], NeighbourIndex]
) -> Sample:
    index = cache(make_index)

    def nearest(queries: Ints, among: Ints, k: int) -> Ints:
        """Queries × k of the rows in `among`, which is sorted. A row is not its own neighbour."""
        skip = np.searchsorted(among, queries) if np.isin(queries, among).all() else None
        asked, k = take_rows(index().rows, queries), min(k, len(among) - (skip is not None))
        try:
            return np.asarray(among[index().subset(among).search(asked, k, skip, 1, False).rows])
        except InvalidDistanceError:
            raise KnnexpError(f"The metric failed on two training rows. {VALID}") from None

    def distances(queries: Ints, among: Ints | None = None) -> Floats:
        own = index() if among is None else index().subset(among)
        return own.distances(take_rows(index().rows, queries), own.rows)

    assert training.target is not None and sampler.component.resample
    rows = training.rows if is_sparse(training.rows) else read_only(training.rows)
    seen = replace(training, rows=rows, target=read_only(training.target))
    result = sampler.call(sampler.component.resample, seen, nearest=nearest, distances=distances)
    try:
        sample = _new(seen, *result) if isinstance(result, tuple) else _kept(seen, result)
    except (ValueError, TypeError, IndexError) as error:
        raise KnnexpError(
            f"The {sampler.title} must return the rows to keep, or new rows and their targets: "
            f"{error}."
        ) from None
    if not len(sample.kept):
        raise KnnexpError(f"The {sampler.title} kept none of {rows.shape[0]:,} training rows.")
    return sample


def _kept(training: Training, which: Any) -> Sample:
    assert training.target is not None
    if np.ndim(which) != 1:
        raise ValueError(f"it gave {type(which).__name__} of shape {np.shape(which)}")
    kept = np.sort(np.arange(len(training.target))[which])
    return Sample(kept, training.target[kept])


def _new(training: Training, rows: Any, target: Any) -> Sample:
    known, values = training.rows, np.asarray(target, dtype=np.float64)
    valid = np.isin(values, range(training.classes)) if training.classes else np.isfinite(values)
    if values.shape != np.shape(rows)[:1] or not valid.all():
        raise ValueError("each row needs a class number, or a finite value")
    target = values.astype(np.int64) if training.classes else values
    if rows is known:
        return Sample(np.arange(len(target)), target)
    if is_sparse(known) or known.dtype == object:
        raise ValueError("new rows can be made only for a table of numbers")
    rows = np.ascontiguousarray(rows, dtype=np.float64)
    if rows.shape[1:] != known.shape[1:] or not np.isfinite(rows).all():
        raise ValueError(f"each row needs {known.shape[1]} finite numbers")
    shared = min(len(rows), len(known))
    same = np.flatnonzero((rows[:shared] == known[:shared]).all(axis=1))
    kept = np.full(len(rows), MADE_UP)
    kept[same] = same
    return Sample(kept, target, rows)
