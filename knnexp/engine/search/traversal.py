"""The compiled search: which rows each query of a batch is measured against, and in what order.

With panels, queries that lie close go through the tree together. Each starts at its home panel and
works outwards, so its limit is tight early. A node hands a child only the queries that still reach
its box. Where boxes prune, this is a tree search; where they do not, whole lists reach every panel
and it is a tiled scan. So there is no algorithm to choose. With no panels, every row is measured.

A search may guess that the metric follows the tile's norm closely. Its keys are then the tile's
coarse distances, and only the rows that remain at the end are measured. The guess is checked: a
query must have reached as far as its last neighbour turns out to lie, or it is searched again.
"""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import kernel, step, subroutine
from knnexp.engine.jit.intrinsics import (
    address_of,
    call,
    lowest_bit,
    panel_pivot,
    signed,
    unsigned,
    writable,
)
from knnexp.engine.search.candidates import (
    IN_CACHE,
    LONG_ROW,
    Buffers,
    Job,
    begin,
    finish,
    plan_cut,
    settle,
    sift,
)
from knnexp.engine.search.coarse import prefetch_row
from knnexp.engine.search.duplicates import Copies, Targets
from knnexp.engine.search.selection import Neighbours, Spare, keep_within, pivot_for, report
from knnexp.engine.search.shortlist import Panels, Probes
from knnexp.engine.search.tile import LEAF, STRIP
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints

OVERFLOWED, MISJUDGED = -1, -2  # in place of a query's first row
_TIER_BITS = 4  # a node has 2^4 children
_SPARE = 6  # candidates, before the first cut
_WORTH_A_CUT = 512  # bytes of rows that it may save measuring

# Where the descent stands in one tier.
VISIT = np.dtype([(name, np.int64) for name in ("node", "count", "first", "pending")])


class Descent(NamedTuple):
    """What only a search with panels has. The arrays have a slot for each query of a batch."""

    panels: Panels
    guess: bool
    limits: Floats  # how far the query still reaches, in the tile's units
    masks: Ints
    coarse: Array  # the tile's totals for the rows of the last panel
    slots: Array  # for each tier, the queries that reach the node being visited
    reached: Floats  # and their coarse distances to its children
    visits: Array


@step
def _scan_all(job: Job, queries: Floats, buffers: Buffers) -> None:
    for start in range(0, len(job.rows), LEAF):
        size = min(LEAF, len(job.rows) - start)
        for slot in range(len(queries)):
            state = buffers.progress[slot]
            if job.stop[0] or job.fault[1] >= 0:
                return
            if state["count"] >= 0:
                ids = writable(address_of(buffers.ids[slot], state["count"]), (size,), np.int32)
                for i in range(size):
                    ids[i] = start + i
                state["count"] += size
                settle(job, queries, buffers, slot, state["next_cut"])


@subroutine
def _limit(panels: Panels, distance: float, slack: float) -> float:
    """How far in the tile's units a row may lie, and yet be at that distance."""
    distance *= 1 + TIE_TOLERANCE
    if panels.unfinish:
        bits = call(panels.unfinish, (np.float64(distance).view(np.int64), panels.weights))
        distance = np.int64(bits).view(np.float64)
    radius = (distance + panels.slack) / panels.factor
    if panels.root != 1.0:
        radius = np.sqrt(radius) if panels.root == 0.5 else radius**panels.root
    radius = (radius * panels.scale + slack) * panels.margin
    return radius * radius if panels.squares else radius


@step
def _guessed_limit(panels: Panels, key: float, slack: float) -> float:
    """The same for a coarse distance, with room for the error that it is likely to have."""
    radius = np.sqrt(key) if panels.squares else key
    radius = (radius * panels.margin + slack * panels.caution) * panels.margin
    return float(radius * radius if panels.squares else radius)


@subroutine
def _cut_coarsely(job: Job, buffers: Buffers, slot: int, panels: Panels, slack: float) -> float:
    """Cut back by the tile's keys. Returns the new limit."""
    keys, ids, state = buffers.keys[slot], buffers.ids[slot], buffers.progress[slot]
    sift(keys, ids, state, np.inf)
    high = min(state["farthest"], state["bound"])
    state["bound"] = pivot_for(keys, state["count"], job.needed, state["nearest"], high)
    limit = _guessed_limit(panels, state["bound"], slack)
    plan_cut(job, state, keep_within(keys, ids, state["count"], limit, limit)[0], len(keys))
    return limit


@step
def _run_tile(descent: Descent, probes: Probes, tier: int, node: int, count: int) -> None:
    panels = descent.panels
    tile = panels.box_tile if tier else panels.row_tile
    target = panels.boxes[panels.tier_starts[tier] + node] if tier else panels.rows[node]
    out = address_of(descent.reached[tier, 0], 0) if tier else address_of(descent.coarse[0], 0)
    numbers = panels.box_numbers if tier else panels.numbers
    lists = (target, probes.rows, descent.slots[tier], count, numbers, panels.lanes)
    call(tile, (*lists, panels.weights, descent.limits, descent.masks, out))


@step
def _look_at_home(job: Job, descent: Descent, probes: Probes, count: int) -> None:
    """Take a first limit from the home panel's totals, before any row is a candidate."""
    for i in range(count):
        slot = unsigned(descent.slots[0, i])
        key = panel_pivot(descent.coarse[i], descent.panels.unit, job.needed)
        descent.limits[slot] = _guessed_limit(descent.panels, key, probes.slack[slot])


@step
def _admit(
    job: Job,
    queries: Floats,
    buffers: Buffers,
    descent: Descent,
    probes: Probes,
    panel: int,
    count: int,
) -> None:
    """Make candidates of the panel's rows whose bits the tile set."""
    panels, first = descent.panels, unsigned(panel * LEAF)
    real = len(panels.order) - panel * LEAF
    real = -1 if real >= LEAF else (1 << real) - 1
    ahead = job.rows.size > IN_CACHE and not descent.guess
    for i in range(count):
        mask = descent.masks[i] & real
        if mask == 0:
            continue
        slot = unsigned(descent.slots[0, i])
        state = buffers.progress[slot]
        end = unsigned(state["count"])
        while mask:
            bit = unsigned(lowest_bit(mask))
            row = buffers.ids[slot, end] = panels.order[first + bit]
            buffers.keys[slot, end] = abs(descent.coarse[i, bit]) * panels.unit
            if ahead:
                prefetch_row(job.rows, row)
            end += unsigned(1)
            mask &= mask - 1
        state["count"] = end
        if state["count"] < state["next_cut"]:
            continue
        if descent.guess:
            limit = _cut_coarsely(job, buffers, signed(slot), panels, probes.slack[slot])
            descent.limits[slot] = min(limit, descent.limits[slot])
        elif settle(job, queries, buffers, signed(slot), state["next_cut"]):
            descent.limits[slot] = _limit(panels, state["bound"], probes.slack[slot])
        if state["count"] < 0:
            descent.limits[slot] = -1.0


@step
def _open(descent: Descent, probes: Probes, tier: int, node: int, count: int, top: bool) -> None:
    """Note which children some query reaches. At the top, each has searched its own already."""
    visit, middle, shift = descent.visits[tier], count // 2, _TIER_BITS * (tier - 1)
    near = first = 0
    for i in range(count):
        home = probes.homes[unsigned(descent.slots[tier, i])] >> shift & STRIP - 1
        near |= descent.masks[i] & ~(signed(top) << home)
        first = home if i == middle else first
    near &= (1 << min(STRIP, descent.panels.tier_sizes[tier - 1] - node * STRIP)) - 1
    if not top:
        reached = descent.reached[tier, middle]
        for child in range(STRIP):
            first = child if reached[child] < reached[unsigned(first)] else first
    # Child `first ^ i` comes i-th, which is the order of the binary tree, outwards from `first`.
    pending = 0
    for i in range(STRIP):
        pending |= (near >> (first ^ i) & 1) << i
    visit["node"], visit["count"], visit["first"], visit["pending"] = node, count, first, pending


@step
def _hand_down(descent: Descent, probes: Probes, tier: int) -> tuple[int, int]:
    """Take the next child, and list the queries that reach it and have not searched it."""
    visit, slots, chosen = descent.visits[tier], descent.slots[tier], descent.slots[tier - 1]
    child = visit["first"] ^ lowest_bit(visit["pending"])
    visit["pending"] &= visit["pending"] - 1
    node, shift = visit["node"] * STRIP + child, _TIER_BITS * (tier - 1)
    reached, count = descent.reached[tier], unsigned(0)
    for i in range(visit["count"]):
        slot = unsigned(slots[i])
        chosen[count] = slot
        near = reached[i, unsigned(child)] <= descent.limits[slot]
        count += unsigned(near & (probes.homes[slot] >> shift != node))
    return node, signed(count)


@step
def _descend(
    job: Job,
    queries: Floats,
    buffers: Buffers,
    descent: Descent,
    probes: Probes,
    top: int,
    node: int,
    count: int,
) -> None:
    """Search below one node, for the queries listed in its tier."""
    tier = top
    if descent.guess and not top and job.needed < LEAF <= len(job.rows) - node * LEAF:
        _run_tile(descent, probes, tier, node, count)
        _look_at_home(job, descent, probes, count)
    while not job.stop[0]:
        if count:
            _run_tile(descent, probes, tier, node, count)
        if count and tier:
            _open(descent, probes, tier, node, count, tier == top)
        else:
            _admit(job, queries, buffers, descent, probes, node, count)
            tier += 1
        while tier <= top and not descent.visits[tier]["pending"]:
            tier += 1
        if tier > top:
            return
        node, count = _hand_down(descent, probes, tier)
        tier -= 1


@step
def _scan_tree(
    job: Job, queries: Floats, buffers: Buffers, descent: Descent, probes: Probes
) -> None:
    for slot in range(len(queries)):
        bounded = job.horizon < np.inf
        limit = _limit(descent.panels, job.horizon, probes.slack[slot]) if bounded else np.inf
        descent.limits[slot] = limit
    for tier in range(len(descent.panels.tier_sizes)):
        slot, shift = 0, _TIER_BITS * tier
        while slot < len(queries) and job.fault[1] < 0:
            node, count = probes.homes[slot] >> shift, signed(0)
            while slot < len(queries) and probes.homes[slot] >> shift == node:
                descent.slots[tier, count] = slot
                count += 1
                slot += 1
            _descend(job, queries, buffers, descent, probes, tier, node, count)
    for slot in range(len(queries) * descent.guess):
        state = buffers.progress[slot]
        if (state["count"] - job.needed) * job.rows.shape[1] > _WORTH_A_CUT:
            limit = _cut_coarsely(job, buffers, slot, descent.panels, probes.slack[slot])
            descent.limits[slot] = min(limit, descent.limits[slot])
        begin(state, state["count"], np.inf)


@step
def _look_ahead(job: Job, buffers: Buffers, slot: int, places: Ints, out: Neighbours) -> None:
    """Start to load the rows of a later query, and the place of its answer."""
    slot = min(slot + (4 if job.needed * job.rows.shape[1] < 1024 else 1), len(places) - 1)
    prefetch_row(out.distances, places[slot])
    prefetch_row(out.rows, places[slot])
    if job.rows.size > IN_CACHE and job.rows.shape[1] < LONG_ROW:
        for i in range(buffers.progress[slot]["sifted"], buffers.progress[slot]["count"]):
            prefetch_row(job.rows, signed(buffers.ids[slot, i]))


@kernel
def search_batches(
    job: Job,
    queries: Floats,
    places: Ints,
    skip: Ints,
    descent: Descent | None,
    probes: Probes | None,
    copies: Copies,
    targets: Targets,
    buffers: Buffers,
    spare: Spare,
    out: Neighbours,
) -> None:
    """Search for each query, into its place in `out`."""
    last_row = 1.0 * max(len(job.rows), len(copies.distinct))
    for start in range(0, len(queries), len(buffers.keys)):
        span = slice(start, start + len(buffers.keys))
        batch = queries[span]
        for slot in range(len(batch)):
            begin(buffers.progress[slot], signed(0), job.horizon)
            buffers.progress[slot]["next_cut"] = job.needed + _SPARE
        if descent is None or probes is None:
            _scan_all(job, batch, buffers)
        else:
            own = Probes(probes.rows[span], probes.slack[span], probes.homes[span])
            _scan_tree(job, batch, buffers, descent, own)
        for slot in range(len(batch)):
            state, place = buffers.progress[slot], places[start + slot]
            if descent is not None:
                _look_ahead(job, buffers, slot, places[span], out)
            if state["count"] >= 0 and job.fault[1] < 0:
                finish(job, batch, buffers, slot)
            if job.stop[0] or job.fault[1] >= 0:
                job.fault[0] += start
                return
            if state["count"] < 0:
                out.rows[place, 0] = OVERFLOWED
                continue
            found = buffers.keys[slot], buffers.ids[slot], state["count"]
            skipped = skip[place] if len(skip) else -1
            report(*found, place, skipped, last_row, copies, targets, spare, out)
            if descent is not None and probes is not None and descent.guess:
                due = _limit(descent.panels, out.distances[place, -1], probes.slack[start + slot])
                if not due <= descent.limits[slot]:
                    out.rows[place, 0] = MISJUDGED
