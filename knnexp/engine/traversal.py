"""The compiled search: which rows each query of a batch is measured against, and in what order.

With panels, queries that lie close go through the tree together. Each starts at its home panel and
works outwards, so its limit is tight early. A node hands a child only the queries that still reach
its box. Where boxes prune, this is a tree search; where they do not, whole lists reach every panel
and it is a tiled scan. So there is no algorithm to choose. With no panels, every row is measured.
"""

from typing import NamedTuple

import numpy as np

from knnexp.engine.arrays import TIE_TOLERANCE, Array, Flags, Floats, Ints
from knnexp.engine.coarse import prefetch_row
from knnexp.engine.duplicates import Copies, Targets
from knnexp.engine.intrinsics import PADDING, call, lowest_bit, signed, unsigned
from knnexp.engine.jit import kernel, step
from knnexp.engine.selection import Neighbours, Spare, cut, report
from knnexp.engine.shortlist import Panels, Probes
from knnexp.engine.tile import LEAF, STRIP

_IN_CACHE = 1 << 20  # values
_TIER_BITS = 4  # a node has 2^4 children

# A query's progress through its buffer of candidates.
PROGRESS = np.dtype(
    [
        ("count", np.int64),  # -1 once ties have overflowed the buffer
        ("measured", np.int64),
        ("next_cut", np.int64),
        ("nearest", np.float64),
        ("farthest", np.float64),
        ("bound", np.float64),
    ]
)
# Where the descent stands in one tier.
VISIT = np.dtype([(name, np.int64) for name in ("node", "count", "first", "pending")])


class Job(NamedTuple):
    rows: Floats
    measure: int  # the address of the metric's kernel
    frame: Ints
    largest: float  # the largest distance that the metric may give
    needed: int  # distinct rows
    stop: Flags
    fault: Ints  # the query and row of a distance that is not valid, or -1


class Buffers(NamedTuple):
    """A slot for each query of a batch."""

    keys: Floats
    ids: Array
    progress: Array
    limits: Floats  # how far the query still reaches, in the tile's units
    masks: Ints
    slots: Array  # for each tier, the queries that reach the node being visited
    reached: Floats  # and their coarse distances to its children
    visits: Array


@step
def _measure(job: Job, query: Floats, keys: Floats, ids: Array, state: Array) -> None:
    """Measure the new candidates, and keep those within the bound."""
    start, count = state["measured"], state["count"]
    new_keys, new_ids = keys[start:count], ids[start:count]
    call(job.measure, (query, job.rows, len(query), new_ids, len(new_ids), new_keys, job.frame))
    ceiling = state["bound"] * (1 + TIE_TOLERANCE)
    kept, nearest, farthest = unsigned(0), float(state["nearest"]), float(state["farthest"])
    for i in range(len(new_keys)):
        key = new_keys[i]
        if not ((key >= 0) & (key <= job.largest)):
            job.fault[1] = new_ids[i]
            return
        new_keys[kept], new_ids[kept] = key, new_ids[i]
        kept += unsigned(key <= ceiling)
        nearest = min(nearest, key)
        farthest = max(farthest, key if key < np.inf else 0.0)
    state["measured"] = state["count"] = start + signed(kept)
    state["nearest"], state["farthest"] = nearest, farthest


@step
def _settle(job: Job, queries: Floats, slot: int, buffers: Buffers, last: bool) -> bool:
    """Measure what is new, and cut if it is time. Returns whether the query's bound was renewed."""
    keys, ids, state = buffers.keys[slot], buffers.ids[slot], buffers.progress[slot]
    _measure(job, queries[slot], keys, ids, state)
    if job.fault[1] >= 0:
        job.fault[0] = slot if job.fault[0] < 0 else job.fault[0]
        state["count"] = -1
        return False
    if state["count"] < (job.needed + job.needed // 8 + 1 if last else state["next_cut"]):
        return False
    high = min(state["farthest"], state["bound"])
    count, state["bound"] = cut(keys, ids, state["count"], job.needed, state["nearest"], high)
    room = len(keys) - LEAF - PADDING
    # No cut shrinks a large tie group, so let it double between cuts while its rows fit the cache.
    doubling = min(count - 4 * job.needed, _IN_CACHE // 4 // job.rows.shape[1])
    growth = job.needed // 4 + max(count // 8, doubling)
    state["next_cut"] = min(count + 1 + growth, room)
    state["measured"] = count
    state["count"] = count if last or count < room else -1
    return True


@step
def _scan_all(job: Job, queries: Floats, buffers: Buffers) -> None:
    for start in range(0, len(job.rows), LEAF):
        size = min(LEAF, len(job.rows) - start)
        for slot in range(len(queries)):
            state = buffers.progress[slot]
            if job.stop[0] or job.fault[1] >= 0:
                return
            if state["count"] >= 0:
                ids = buffers.ids[slot, state["count"] :]
                for i in range(size):
                    ids[i] = start + i
                state["count"] += size
                _settle(job, queries, slot, buffers, False)


@step
def _limit(panels: Panels, bound: float, slack: float) -> float:
    radius = (bound * (1 + TIE_TOLERANCE) + panels.slack) / panels.factor
    if panels.root != 1.0:
        radius = np.sqrt(radius) if panels.root == 0.5 else radius**panels.root
    radius = (radius * panels.scale + slack) * panels.margin
    return radius * radius if panels.squares else radius


@step
def _run_tile(
    panels: Panels, probes: Probes, buffers: Buffers, tier: int, node: int, count: int
) -> None:
    tile = panels.box_tile if tier else panels.row_tile
    target = panels.boxes[panels.tier_starts[tier] + node] if tier else panels.rows[node]
    lists = (target, probes.rows, buffers.slots[tier], count, panels.numbers, panels.lanes)
    call(tile, (*lists, panels.weights, buffers.limits, buffers.masks, buffers.reached[tier]))


@step
def _admit(
    job: Job,
    queries: Floats,
    panels: Panels,
    probes: Probes,
    buffers: Buffers,
    panel: int,
    count: int,
    part: int,
) -> None:
    """Make candidates of the panel's rows whose bits the tile set, and `part` has too."""
    order = panels.order[panel * LEAF :]
    part &= -1 if len(order) >= LEAF else (1 << len(order)) - 1
    for i in range(count):
        mask = buffers.masks[i] & part
        if mask == 0:
            continue
        slot = buffers.slots[0, i]
        state, ids = buffers.progress[slot], buffers.ids[slot]
        end = unsigned(state["count"])
        while mask:
            row = ids[end] = order[unsigned(lowest_bit(mask))]
            if job.rows.size > _IN_CACHE:
                prefetch_row(job.rows, row)
            end += unsigned(1)
            mask &= mask - 1
        state["count"] = end
        if state["count"] >= state["next_cut"]:
            if _settle(job, queries, slot, buffers, False):
                buffers.limits[slot] = _limit(panels, state["bound"], probes.slack[slot])
            if state["count"] < 0:
                buffers.limits[slot] = -1.0


@step
def _open(panels: Panels, buffers: Buffers, tier: int, node: int, count: int, home: int) -> None:
    """Note which children some query reaches. `home` is a child already searched, or -1."""
    visit, reached = buffers.visits[tier], buffers.reached[tier, count // 2]
    near = 0
    for i in range(count):
        near |= buffers.masks[i]
    near &= (1 << min(STRIP, panels.tier_sizes[tier - 1] - node * STRIP)) - 1
    first = home
    if home < 0:
        first = 0
        for child in range(1, STRIP):
            first = child if reached[child] < reached[first] else first
    # Child `first ^ i` comes i-th, which is the order of the binary tree, outwards from `first`.
    pending = 0
    for i in range(STRIP):
        pending |= (near >> (first ^ i) & 1) << i
    visit["node"], visit["count"], visit["first"], visit["pending"] = node, count, first, pending


@step
def _hand_down(probes: Probes, buffers: Buffers, tier: int) -> tuple[int, int]:
    """Take the next child, and list the queries that reach it and have not searched it."""
    visit, slots, chosen = buffers.visits[tier], buffers.slots[tier], buffers.slots[tier - 1]
    child = visit["first"] ^ lowest_bit(visit["pending"])
    visit["pending"] &= visit["pending"] - 1
    node, shift = visit["node"] * STRIP + child, _TIER_BITS * (tier - 1)
    reached, count = buffers.reached[tier], unsigned(0)
    for i in range(visit["count"]):
        slot = unsigned(slots[i])
        chosen[count] = slot
        near = reached[i, unsigned(child)] <= buffers.limits[slot]
        count += unsigned(near & (probes.homes[slot] >> shift != node))
    return node, signed(count)


@step
def _descend(
    job: Job,
    queries: Floats,
    panels: Panels,
    probes: Probes,
    buffers: Buffers,
    top: int,
    node: int,
    count: int,
    part: int,
) -> None:
    """Search below one node, for the queries listed in its tier."""
    tier = top
    home = probes.homes[buffers.slots[top, count // 2]] >> _TIER_BITS * max(top - 1, 0) & STRIP - 1
    while not job.stop[0]:
        if count:
            _run_tile(panels, probes, buffers, tier, node, count)
        if count and tier:
            _open(panels, buffers, tier, node, count, home if tier == top else -1)
        else:
            _admit(job, queries, panels, probes, buffers, node, count, part)
            tier += 1
        while tier <= top and not buffers.visits[tier]["pending"]:
            tier += 1
        if tier > top:
            return
        node, count = _hand_down(probes, buffers, tier)
        tier -= 1


@step
def _scan_tree(job: Job, queries: Floats, panels: Panels, probes: Probes, buffers: Buffers) -> None:
    # A few rows of the home panel come first, so that the rest of it already meets a limit.
    few = (1 << int(np.sqrt(LEAF * job.needed))) - 1 if job.needed < LEAF // 4 else -1
    for turn in range(-1, len(panels.tier_sizes)):
        tier, part = max(turn, 0), few if turn < 0 else ~few if turn == 0 else -1
        slot, shift = 0 if part else len(queries), _TIER_BITS * tier
        while slot < len(queries) and job.fault[1] < 0:
            node, count = probes.homes[slot] >> shift, 0
            while slot < len(queries) and probes.homes[slot] >> shift == node:
                buffers.slots[tier, count] = slot
                count += 1
                slot += 1
            _descend(job, queries, panels, probes, buffers, tier, node, count, part)


@kernel
def search_batches(
    job: Job,
    queries: Floats,
    places: Ints,
    skip: Ints,
    panels: Panels | None,
    probes: Probes,
    copies: Copies,
    targets: Targets,
    buffers: Buffers,
    spare: Spare,
    out: Neighbours,
) -> None:
    """Search for each query, into its place in `out`. One that overflowed gets the first row -1."""
    for start in range(0, len(queries), len(buffers.keys)):
        span = slice(start, start + len(buffers.keys))
        batch = queries[span]
        for slot in range(len(batch)):
            state = buffers.progress[slot]
            state["count"] = state["measured"] = 0
            state["next_cut"], state["farthest"] = job.needed, 0.0
            state["nearest"] = state["bound"] = buffers.limits[slot] = np.inf
        if panels is None:
            _scan_all(job, batch, buffers)
        else:
            own = Probes(probes.rows[span], probes.slack[span], probes.homes[span])
            _scan_tree(job, batch, panels, own, buffers)
        for slot in range(len(batch)):
            state, place = buffers.progress[slot], places[start + slot]
            if state["count"] >= 0 and job.fault[1] < 0:
                _settle(job, batch, slot, buffers, True)
            if job.stop[0] or job.fault[1] >= 0:
                job.fault[0] += start
                return
            if state["count"] < 0:
                out.rows[place, 0] = -1
                continue
            found = buffers.keys[slot], buffers.ids[slot], state["count"]
            skipped, last_row = (
                skip[place] if len(skip) else -1,
                max(len(job.rows), len(copies.distinct)),
            )
            report(*found, place, skipped, 1.0 * last_row, copies, targets, spare, out)
