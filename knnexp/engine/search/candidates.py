"""One query's buffer of candidate rows, which is measured and cut back as it fills."""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import step, subroutine
from knnexp.engine.jit.intrinsics import PADDING, address_of, call, prefetch_bytes, signed, unsigned
from knnexp.engine.search.selection import FEW, cut
from knnexp.engine.search.tile import LEAF
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, Mask

IN_CACHE = 1 << 21  # bytes
LONG_ROW = 1024

PROGRESS = np.dtype(
    [
        ("count", np.int64),  # -1 once ties have overflowed the buffer
        ("sifted", np.int64),
        ("next_cut", np.int64),
        ("nearest", np.float64),
        ("farthest", np.float64),
        ("bound", np.float64),  # no wanted key is larger, but for ties
    ]
)


class Job(NamedTuple):
    rows: Array  # as bytes
    measure: int  # the address of the metric's kernel
    frame: Ints
    largest: float  # the largest distance that the metric may give
    horizon: float  # the rows beyond it all tie, so they need not be found
    needed: int  # distinct rows
    stop: Mask
    fault: Ints  # the query and row of a distance that is not valid, or -1


class Buffers(NamedTuple):
    """A slot for each query of a batch."""

    keys: Floats
    ids: Array
    progress: Array


@step
def begin(state: Array, count: int, bound: float) -> None:
    state["count"], state["sifted"], state["bound"] = count, 0, bound
    state["nearest"], state["farthest"] = np.inf, 0.0


@step
def sift(keys: Floats, ids: Array, state: Array, ceiling: float) -> None:
    """Keep the new candidates up to the ceiling, and note the range of their keys."""
    start = kept = unsigned(state["sifted"])
    for i in range(start, unsigned(state["count"])):
        key = keys[i]
        keys[kept], ids[kept] = key, ids[i]
        kept += unsigned(key <= ceiling)
    nearest, farthest = float(state["nearest"]), float(state["farthest"])
    for i in range(start, kept):
        nearest = min(nearest, keys[i])
        farthest = max(farthest, keys[i] if keys[i] < np.inf else 0.0)
    state["sifted"] = state["count"] = signed(kept)
    state["nearest"], state["farthest"] = nearest, farthest


@step
def plan_cut(job: Job, state: Array, count: int, capacity: int) -> None:
    room = capacity - LEAF - PADDING
    # No cut shrinks a large tie group, so let it double between cuts while its rows fit the cache.
    doubling = min(count - 4 * job.needed, IN_CACHE // job.rows.shape[1])
    state["next_cut"] = min(count + 1 + job.needed // 4 + max(count // 8, doubling), room)
    state["sifted"] = count
    state["count"] = count if count < room else -1


@step
def _measure(job: Job, query: Floats, keys: Floats, ids: Array, start: int, stop: int) -> int:
    """Make these candidates' keys their distances. Returns a row with none that is valid, or -1."""
    size = job.rows.shape[1]
    # Long rows that are scattered go one at a time, each while the next is on its way from memory.
    singly = size >= LONG_ROW and start < stop and ids[stop - 1] - ids[start] != stop - 1 - start
    while start < stop:
        count = 1 if singly else stop - start
        if start + count < stop:
            prefetch_bytes(address_of(job.rows, ids[start + 1] * size), size)
        picks, out = address_of(ids, start), address_of(keys, start)
        if call(job.measure, (query, job.rows, len(query), picks, count, out, job.frame)):
            for i in range(start, start + count):
                if not 0 <= keys[i] <= job.largest:
                    return signed(ids[i])
        start += count
    return -1


@subroutine
def settle(job: Job, queries: Floats, buffers: Buffers, slot: int, cut_from: int) -> bool:
    """Measure what is new, and cut if there is enough. Returns whether the bound was renewed."""
    keys, ids, state = buffers.keys[slot], buffers.ids[slot], buffers.progress[slot]
    invalid = _measure(job, queries[slot], keys, ids, state["sifted"], state["count"])
    if invalid >= 0:
        job.fault[0], job.fault[1], state["count"] = slot, invalid, -1
        return False
    sift(keys, ids, state, state["bound"] * (1 + TIE_TOLERANCE))
    if state["count"] < cut_from:
        return False
    high = min(state["farthest"], state["bound"])
    count, state["bound"] = cut(keys, ids, state["count"], job.needed, state["nearest"], high)
    plan_cut(job, state, count, len(keys))
    return True


@step
def finish(job: Job, queries: Floats, buffers: Buffers, slot: int) -> None:
    """Measure the last candidates. If too few lie within the horizon, add the first rows beyond."""
    state = buffers.progress[slot]
    if settle(job, queries, buffers, slot, job.needed + job.needed // 8 + FEW):
        state["count"] = state["sifted"]  # nothing more will come, so a full buffer is no harm
    keys, ids, count = buffers.keys[slot], buffers.ids[slot], state["count"]
    for row in range(job.needed if count >= 0 else 0):
        if count >= job.needed:
            break
        ids[count] = row
        _measure(job, queries[slot], keys, ids, count, count + 1)
        count += keys[count] > job.horizon * (1 + TIE_TOLERANCE)
    state["count"] = count
