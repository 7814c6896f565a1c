"""Neighbours from distances that are already measured, and distances among neighbours."""

import numpy as np

from knnexp.engine.jit.decorators import kernel
from knnexp.engine.jit.intrinsics import PADDING, call
from knnexp.engine.search.duplicates import NO_COPIES, Copies, Targets
from knnexp.engine.search.selection import Neighbours, Spare, cut, report, room_to_sort
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, read_only


def select_nearest(distances: Floats, skip: Ints, targets: Targets, out: Neighbours) -> None:
    """From queries × rows of valid distances. `skip` has a row to leave out for each, or -1."""
    size = distances.shape[1] + PADDING
    ids, spare = np.empty(size, np.int32), room_to_sort(size)
    _select(read_only(distances), skip, NO_COPIES, targets, np.empty(size), ids, spare, out)


@kernel
def _select(
    distances: Floats,
    skip: Ints,
    copies: Copies,
    targets: Targets,
    keys: Floats,
    ids: Array,
    spare: Spare,
    out: Neighbours,
) -> None:
    for query in range(len(distances)):
        row, needed = distances[query], out.rows.shape[1] + (skip[query] >= 0)
        count, next_cut, farthest, ceiling = 0, 2 * needed, 0.0, np.inf
        for i in range(len(row)):
            if row[i] <= ceiling:
                keys[count], ids[count] = row[i], i
                farthest = max(farthest, row[i] if row[i] < np.inf else 0.0)
                count += 1
                if count == next_cut:
                    count, bound = cut(keys, ids, count, needed, 0.0, farthest)
                    farthest, ceiling = min(farthest, bound), bound * (1 + TIE_TOLERANCE)
                    next_cut = 2 * count
        report(keys, ids, count, query, skip[query], 1.0 * len(row), copies, targets, spare, out)


@kernel
def measure_among(
    measure: int, frame: Ints, rows: Floats, picks: Array, symmetric: bool, out: Floats
) -> None:
    """For each query, the distances between its picked rows, by the kernel at that address."""
    for query in range(len(picks)):
        own, between = picks[query], out[query]
        for i in range(len(own)):
            count = i if symmetric else len(own)
            call(measure, (rows[own[i]], rows, rows.shape[1], own, count, between[i], frame))
            between[i, i] = 0.0
            for j in range(i * symmetric):
                between[j, i] = between[i, j]
