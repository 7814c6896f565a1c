"""The compiled search: which rows each query of a batch is measured against, and in what order.

With panels, queries that lie close go through the tree together. Each starts at its home panel and
works outwards, so its limit is tight early. A node hands a child only the queries that still reach
its box. Where boxes prune, this is a tree search; where they do not, whole lists reach every panel
and it is a tiled scan. So there is no algorithm to choose. With no panels, every row is measured.

A search may guess that the metric follows the tile's norm closely. Its keys are then the tile's
coarse distances, and only the rows that remain at the end are measured. The guess is checked: a
query must have reached as far as its last neighbour turns out to lie, or it is searched again.

A *panel* is 64 rows, and a leaf of the tree. A *tier* is a level of the tree, with the panels as
tier 0. A *slot* is a query's position in its batch. The *tile* is described in `tile.py`. A query's
*limit* is how far, in the tile's units, a row may lie and still become a candidate. A *cut* drops
the candidates that are too far to be neighbours.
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
    CACHE_BYTES,
    LONG_ROW_BYTES,
    Buffers,
    Job,
    finish,
    measure_and_cut,
    plan_cut,
    reset_progress,
    sift,
)
from knnexp.engine.search.coarse import prefetch_row
from knnexp.engine.search.duplicates import Copies, Targets
from knnexp.engine.search.selection import (
    Neighbours,
    Spare,
    keep_within,
    pivot_for,
    write_neighbours,
)
from knnexp.engine.search.shortlist import Panels, Probes
from knnexp.engine.search.tile import LEAF, STRIP
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints

# These stand in place of the first neighbour of a query that must be searched again.
OVERFLOWED = -1  # ties filled its buffer
MISJUDGED = -2  # the guess did not reach far enough

_TIER_BITS = 4  # a node has 2^4 children
_EXTRA_CANDIDATES = 6  # before the first cut
_MIN_BYTES_FOR_CUT = 512  # of rows that a cut may save measuring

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
    """Measure every query against every row, 64 rows at a time."""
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
                measure_and_cut(job, queries, buffers, slot, state["next_cut"])


@subroutine
def _tile_limit(panels: Panels, distance: float, slack: float) -> float:
    """Compute how far a row may lie in the tile's units, and yet be within that distance."""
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
    """Compute a limit from a coarse distance, with room for the error that it likely has."""
    radius = np.sqrt(key) if panels.squares else key
    radius = (radius * panels.margin + slack * panels.caution) * panels.margin
    return float(radius * radius if panels.squares else radius)


@subroutine
def _cut_coarsely(job: Job, buffers: Buffers, slot: int, panels: Panels, slack: float) -> float:
    """Drop a query's far candidates by their coarse distances alone, and return its new limit."""
    keys = buffers.keys[slot]
    ids = buffers.ids[slot]
    state = buffers.progress[slot]
    sift(keys, ids, state, np.inf)
    high = min(state["farthest"], state["bound"])
    state["bound"] = pivot_for(keys, state["count"], job.needed, state["nearest"], high)
    limit = _guessed_limit(panels, state["bound"], slack)
    n_kept, _ = keep_within(keys, ids, state["count"], limit, limit)
    plan_cut(job, state, n_kept, len(keys))
    return limit


@step
def _run_tile(descent: Descent, probes: Probes, tier: int, node: int, count: int) -> None:
    """Compare the listed queries with a node's boxes or, in tier 0, with a panel's rows."""
    panels = descent.panels
    if tier:
        tile = panels.box_tile
        target = panels.boxes[panels.tier_starts[tier] + node]
        out = address_of(descent.reached[tier, 0], 0)
        numbers = panels.box_numbers
    else:
        tile = panels.row_tile
        target = panels.rows[node]
        out = address_of(descent.coarse[0], 0)
        numbers = panels.numbers
    operands = (target, probes.rows, descent.slots[tier], count, numbers, panels.lanes)
    call(tile, (*operands, panels.weights, descent.limits, descent.masks, out))


@step
def _limit_from_home(job: Job, descent: Descent, probes: Probes, count: int) -> None:
    """Take a first limit from the home panel's totals, before any row is a candidate."""
    for i in range(count):
        slot = unsigned(descent.slots[0, i])
        key = panel_pivot(descent.coarse[i], descent.panels.unit, job.needed)
        descent.limits[slot] = _guessed_limit(descent.panels, key, probes.slack[slot])


@step
def _add_candidates(
    job: Job,
    queries: Floats,
    buffers: Buffers,
    descent: Descent,
    probes: Probes,
    panel: int,
    count: int,
) -> None:
    """Make candidates of the panel's rows whose bits the tile set.

    A query that then has enough candidates gets a cut, which tightens its limit.
    """
    panels = descent.panels
    first = unsigned(panel * LEAF)
    rows_left = len(panels.order) - panel * LEAF
    real_rows = -1 if rows_left >= LEAF else (1 << rows_left) - 1  # the last panel is padded
    prefetching = job.rows.size > CACHE_BYTES and not descent.guess
    for i in range(count):
        mask = descent.masks[i] & real_rows
        if mask == 0:
            continue
        slot = unsigned(descent.slots[0, i])
        state = buffers.progress[slot]
        end = unsigned(state["count"])
        while mask:
            bit = unsigned(lowest_bit(mask))
            row = panels.order[first + bit]
            buffers.ids[slot, end] = row
            buffers.keys[slot, end] = abs(descent.coarse[i, bit]) * panels.unit
            if prefetching:
                prefetch_row(job.rows, row)
            end += unsigned(1)
            mask &= mask - 1
        state["count"] = end
        if state["count"] < state["next_cut"]:
            continue
        if descent.guess:
            limit = _cut_coarsely(job, buffers, signed(slot), panels, probes.slack[slot])
            descent.limits[slot] = min(limit, descent.limits[slot])
        elif measure_and_cut(job, queries, buffers, signed(slot), state["next_cut"]):
            descent.limits[slot] = _tile_limit(panels, state["bound"], probes.slack[slot])
        if state["count"] < 0:
            descent.limits[slot] = -1.0


@step
def _open_node(
    descent: Descent, probes: Probes, tier: int, node: int, count: int, top: bool
) -> None:
    """Note which of a node's children some query reaches, and the order in which to visit them.

    `top` says that this descent starts at the node, which need not be the root. Each query has
    then searched the child that holds its home panel already.
    """
    visit = descent.visits[tier]
    middle = count // 2
    shift = _TIER_BITS * (tier - 1)
    near = first = 0
    for i in range(count):
        slot = unsigned(descent.slots[tier, i])
        home = (probes.homes[slot] >> shift) & (STRIP - 1)
        near |= descent.masks[i] & ~(signed(top) << home)
        first = home if i == middle else first
    n_children = min(STRIP, descent.panels.tier_sizes[tier - 1] - node * STRIP)
    near &= (1 << n_children) - 1
    if not top:
        reached = descent.reached[tier, middle]
        for child in range(STRIP):
            first = child if reached[child] < reached[unsigned(first)] else first
    # Child `first ^ i` comes i-th, which is the order of the binary tree, outwards from `first`.
    pending = 0
    for i in range(STRIP):
        pending |= ((near >> (first ^ i)) & 1) << i
    visit["node"] = node
    visit["count"] = count
    visit["first"] = first
    visit["pending"] = pending


@step
def _next_child(descent: Descent, probes: Probes, tier: int) -> tuple[int, int]:
    """Take the next child, and list the queries that reach it and have not searched it."""
    visit = descent.visits[tier]
    slots = descent.slots[tier]
    chosen = descent.slots[tier - 1]
    child = visit["first"] ^ lowest_bit(visit["pending"])
    visit["pending"] &= visit["pending"] - 1
    node = visit["node"] * STRIP + child
    shift = _TIER_BITS * (tier - 1)
    reached = descent.reached[tier]
    count = unsigned(0)
    for i in range(visit["count"]):
        slot = unsigned(slots[i])
        chosen[count] = slot
        near = reached[i, unsigned(child)] <= descent.limits[slot]
        not_searched = (probes.homes[slot] >> shift) != node
        count += unsigned(near & not_searched)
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
    """Search below one node of tier `top`, for the `count` queries listed in that tier."""
    tier = top
    if descent.guess and not top and job.needed < LEAF <= len(job.rows) - node * LEAF:
        _run_tile(descent, probes, tier, node, count)
        _limit_from_home(job, descent, probes, count)
    while not job.stop[0]:
        if count:
            _run_tile(descent, probes, tier, node, count)
        if count and tier:
            _open_node(descent, probes, tier, node, count, tier == top)
        else:
            _add_candidates(job, queries, buffers, descent, probes, node, count)
            tier += 1
        while tier <= top and not descent.visits[tier]["pending"]:
            tier += 1
        if tier > top:
            return
        node, count = _next_child(descent, probes, tier)
        tier -= 1


@step
def _scan_tree(
    job: Job, queries: Floats, buffers: Buffers, descent: Descent, probes: Probes
) -> None:
    """Search each query's home panel, then the rest of its parent node, and so on to the root."""
    for slot in range(len(queries)):
        limit = np.inf
        if job.horizon < np.inf:
            limit = _tile_limit(descent.panels, job.horizon, probes.slack[slot])
        descent.limits[slot] = limit
    for tier in range(len(descent.panels.tier_sizes)):
        slot = signed(0)
        shift = _TIER_BITS * tier
        while slot < len(queries) and job.fault[1] < 0:
            node = probes.homes[slot] >> shift
            count = signed(0)
            while slot < len(queries) and probes.homes[slot] >> shift == node:
                descent.slots[tier, count] = slot
                count += 1
                slot += 1
            _descend(job, queries, buffers, descent, probes, tier, node, count)
    if not descent.guess:
        return
    # The keys are still coarse, so every remaining candidate is marked as not measured.
    for slot in range(len(queries)):
        state = buffers.progress[slot]
        if (state["count"] - job.needed) * job.rows.shape[1] > _MIN_BYTES_FOR_CUT:
            limit = _cut_coarsely(job, buffers, slot, descent.panels, probes.slack[slot])
            descent.limits[slot] = min(limit, descent.limits[slot])
        reset_progress(state, state["count"], np.inf)


@step
def _prefetch_later_query(
    job: Job, buffers: Buffers, slot: int, places: Ints, out: Neighbours
) -> None:
    """Start to load the rows of a later query, and the place of its answer."""
    lead = 4 if job.needed * job.rows.shape[1] < 1024 else 1
    slot = min(slot + lead, len(places) - 1)
    prefetch_row(out.distances, places[slot])
    prefetch_row(out.rows, places[slot])
    if job.rows.size > CACHE_BYTES and job.rows.shape[1] < LONG_ROW_BYTES:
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
    """Search for each query, and write its neighbours at its place in `out`.

    A query that must be searched again gets `OVERFLOWED` or `MISJUDGED` as its first neighbour.
    An interruption or an invalid distance ends the search early, without an exception.
    """
    last_row = float(max(len(job.rows), len(copies.distinct)))
    for start in range(0, len(queries), len(buffers.keys)):
        span = slice(start, start + len(buffers.keys))
        batch = queries[span]
        for slot in range(len(batch)):
            reset_progress(buffers.progress[slot], signed(0), job.horizon)
            buffers.progress[slot]["next_cut"] = job.needed + _EXTRA_CANDIDATES
        if descent is None or probes is None:
            _scan_all(job, batch, buffers)
        else:
            batch_probes = Probes(probes.rows[span], probes.slack[span], probes.homes[span])
            _scan_tree(job, batch, buffers, descent, batch_probes)
        for slot in range(len(batch)):
            state = buffers.progress[slot]
            place = places[start + slot]
            if descent is not None:
                _prefetch_later_query(job, buffers, slot, places[span], out)
            if state["count"] >= 0 and job.fault[1] < 0:
                finish(job, batch, buffers, slot)
            if job.stop[0] or job.fault[1] >= 0:
                job.fault[0] += start
                return
            if state["count"] < 0:
                out.rows[place, 0] = OVERFLOWED
                continue
            keys = buffers.keys[slot]
            ids = buffers.ids[slot]
            skipped = skip[place] if len(skip) else -1
            write_neighbours(
                keys, ids, state["count"], place, skipped, last_row, copies, targets, spare, out
            )
            if descent is not None and probes is not None and descent.guess:
                farthest = out.distances[place, -1]
                required_limit = _tile_limit(descent.panels, farthest, probes.slack[start + slot])
                if not required_limit <= descent.limits[slot]:
                    out.rows[place, 0] = MISJUDGED
