"""One query's buffer of candidate rows, which is measured and cut back as it fills."""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import step, subroutine
from knnexp.engine.jit.intrinsics import PADDING, address_of, call, prefetch_bytes, signed, unsigned
from knnexp.engine.search.selection import MAX_SURPLUS_TO_SORT, cut
from knnexp.engine.search.tile import LEAF
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, Mask

CACHE_BYTES = 1 << 21
LONG_ROW_BYTES = 1024

# The state of one query's buffer. A candidate is a row's id with a key, which is its distance.
PROGRESS = np.dtype(
    [
        ("count", np.int64),  # -1 once ties have overflowed the buffer
        ("sifted", np.int64),  # the candidates before this one have been through `sift`
        ("next_cut", np.int64),  # the count at which to cut back
        ("nearest", np.float64),
        ("farthest", np.float64),
        ("bound", np.float64),  # no wanted key is larger, but for ties
    ]
)


class Job(NamedTuple):
    """What stays the same for every query of a search."""

    rows: Array  # as bytes
    measure: int  # the address of the metric's kernel
    frame: Ints
    largest: float  # the largest distance that the metric may give
    horizon: float  # the rows beyond it all tie, so they need not be found
    needed: int  # distinct rows
    stop: Mask  # one flag, which is set to interrupt the search
    fault: Ints  # the query and row of a distance that is not valid, or -1


class Buffers(NamedTuple):
    """The candidates, with a slot for each query of a batch."""

    keys: Floats
    ids: Array
    progress: Array


@step
def reset_progress(state: Array, count: int, bound: float) -> None:
    """Reset a buffer's state to that many candidates, none of them measured."""
    state["count"] = count
    state["sifted"] = 0
    state["bound"] = bound
    state["nearest"] = np.inf
    state["farthest"] = 0.0


@step
def sift(keys: Floats, ids: Array, state: Array, ceiling: float) -> None:
    """Keep the new candidates up to the ceiling, and note the range of their keys."""
    start = n_kept = unsigned(state["sifted"])
    for i in range(start, unsigned(state["count"])):
        key = keys[i]
        row = ids[i]
        keys[n_kept] = key
        ids[n_kept] = row
        n_kept += unsigned(key <= ceiling)
    nearest = float(state["nearest"])
    farthest = float(state["farthest"])
    for i in range(start, n_kept):
        nearest = min(nearest, keys[i])
        farthest = max(farthest, keys[i] if keys[i] < np.inf else 0.0)
    state["sifted"] = state["count"] = signed(n_kept)
    state["nearest"] = nearest
    state["farthest"] = farthest


@step
def plan_cut(job: Job, state: Array, count: int, capacity: int) -> None:
    """Record the count after a cut, or an overflow, and choose when to cut next."""
    room = capacity - LEAF - PADDING
    # No cut shrinks a large tie group, so let it double between cuts while its rows fit the cache.
    doubling = min(count - 4 * job.needed, CACHE_BYTES // job.rows.shape[1])
    state["next_cut"] = min(count + 1 + job.needed // 4 + max(count // 8, doubling), room)
    state["sifted"] = count
    state["count"] = count if count < room else -1


@step
def _measure(job: Job, query: Floats, keys: Floats, ids: Array, start: int, stop: int) -> int:
    """Write these candidates' distances as their keys. Return a row with an invalid one, or -1."""
    row_bytes = job.rows.shape[1]
    # Long rows that are scattered go one at a time, each while the next is on its way from memory.
    singly = (
        row_bytes >= LONG_ROW_BYTES
        and start < stop
        and ids[stop - 1] - ids[start] != stop - 1 - start
    )
    while start < stop:
        count = 1 if singly else stop - start
        if start + count < stop:
            prefetch_bytes(address_of(job.rows, ids[start + 1] * row_bytes), row_bytes)
        picks = address_of(ids, start)
        out = address_of(keys, start)
        if call(job.measure, (query, job.rows, len(query), picks, count, out, job.frame)):
            for i in range(start, start + count):
                if not 0 <= keys[i] <= job.largest:
                    return signed(ids[i])
        start += count
    return -1


@subroutine
def measure_and_cut(job: Job, queries: Floats, buffers: Buffers, slot: int, cut_from: int) -> bool:
    """Measure what is new, and cut if there is enough. Return whether the bound was renewed."""
    keys = buffers.keys[slot]
    ids = buffers.ids[slot]
    state = buffers.progress[slot]
    invalid_row = _measure(job, queries[slot], keys, ids, state["sifted"], state["count"])
    if invalid_row >= 0:
        job.fault[0] = slot
        job.fault[1] = invalid_row
        state["count"] = -1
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
    if measure_and_cut(
        job, queries, buffers, slot, job.needed + job.needed // 8 + MAX_SURPLUS_TO_SORT
    ):
        state["count"] = state["sifted"]  # nothing more will come, so a full buffer is no harm
    keys = buffers.keys[slot]
    ids = buffers.ids[slot]
    count = state["count"]
    if count < 0:
        return
    for row in range(job.needed):
        if count >= job.needed:
            break
        ids[count] = row
        _measure(job, queries[slot], keys, ids, count, count + 1)
        count += keys[count] > job.horizon * (1 + TIE_TOLERANCE)
    state["count"] = count
