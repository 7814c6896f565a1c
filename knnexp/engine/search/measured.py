"""Neighbours from distances that are already measured, and distances among neighbours."""

import numpy as np

from knnexp.engine.jit.decorators import kernel
from knnexp.engine.jit.intrinsics import PADDING, call, signed
from knnexp.engine.search.duplicates import NO_COPIES, Copies, Targets
from knnexp.engine.search.selection import Neighbours, Spare, cut, room_to_sort, write_neighbours
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, read_only


def select_nearest(distances: Floats, skip: Ints, targets: Targets, out: Neighbours) -> None:
    """Write each query's nearest rows to `out`, given queries × rows of valid distances.

    `skip` has a row to leave out for each query, or -1.
    """
    size = distances.shape[1] + PADDING
    keys = np.empty(size)
    ids = np.empty(size, np.int32)
    spare = room_to_sort(size)
    _select(read_only(distances), skip, NO_COPIES, targets, keys, ids, spare, out)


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
        row = distances[query]
        needed = out.rows.shape[1]
        if skip[query] >= 0:
            needed += 1
        count = signed(0)
        next_cut = 2 * needed
        farthest = 0.0
        ceiling = np.inf
        for i in range(len(row)):
            if row[i] <= ceiling:
                keys[count] = row[i]
                ids[count] = i
                farthest = max(farthest, row[i] if row[i] < np.inf else 0.0)
                count += 1
                if count == next_cut:
                    count, bound = cut(keys, ids, count, needed, 0.0, farthest)
                    farthest = min(farthest, bound)
                    ceiling = bound * (1 + TIE_TOLERANCE)
                    next_cut = 2 * count
        write_neighbours(
            keys, ids, count, query, skip[query], float(len(row)), copies, targets, spare, out
        )


@kernel
def measure_among(
    measure: int, frame: Ints, rows: Floats, picks: Array, symmetric: bool, out: Floats
) -> None:
    """Measure the distances among each query's picked rows, by the kernel at address `measure`."""
    for query in range(len(picks)):
        picked = picks[query]
        between = out[query]
        for i in range(len(picked)):
            count = i if symmetric else len(picked)
            call(measure, (rows[picked[i]], rows, rows.shape[1], picked, count, between[i], frame))
            between[i, i] = 0.0
            if symmetric:
                for j in range(i):
                    between[j, i] = between[i, j]
