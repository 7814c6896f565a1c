"""The one selection: from a query's candidates to its sorted neighbours and last tie group.

Candidates are appended without order and cut back now and then by bisecting on the distance, which
vectorises where a heap cannot. A cut never drops a row that could tie with the last one needed.
"""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import step, subroutine
from knnexp.engine.jit.intrinsics import (
    PADDING,
    count_below,
    larger_or_invalid,
    lowest_bit,
    signed,
    unsigned,
)
from knnexp.engine.search.duplicates import Copies, Targets
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints

_RUN_LENGTH = 224  # up to this many keys are sorted by counting, in quadratic but branch-free time
_MAX_BISECTIONS = 9
MAX_SURPLUS_TO_SORT = 16  # spare rows that are quicker to sort than to set aside


class Neighbours(NamedTuple):
    """For each query, the nearest rows by tie group and then by index."""

    distances: Floats
    rows: Ints
    tail_sizes: Ints  # of the last place's tie group, with the members that are not listed
    tail_totals: Floats  # of that group's targets


class Spare(NamedTuple):
    """Room for sorting."""

    keys: Floats
    ids: Array
    members: Floats
    taken: Array


def room_to_sort(size: int) -> Spare:
    """Allocate scratch space for sorting up to `size` candidates."""
    return Spare(
        keys=np.empty(size),
        ids=np.empty(2 * size, np.int32),
        members=np.empty(size),
        taken=np.empty(_RUN_LENGTH, np.uint8),
    )


@step
def _pad(keys: Floats, count: int) -> None:
    """Write the infinities that `count_below` needs after the keys."""
    for i in range(PADDING):
        keys[count + i] = np.inf


@step
def pivot_for(keys: Floats, count: int, needed: int, low: float, high: float) -> float:
    """Bisect for a key that `needed` of the keys, or a few more, do not exceed.

    At least `needed` keys must be no larger than `high`.
    """
    _pad(keys, count)
    enough = needed + needed // 8
    for _ in range(_MAX_BISECTIONS):
        pivot = 0.5 * low + 0.5 * high
        below = count_below(keys, count, pivot)
        high = pivot if below >= needed else high
        low = low if below >= needed else pivot
        if needed <= below <= enough:
            break
    return high


@step
def keep_within(
    keys: Floats, ids: Array, count: int, ceiling: float, pivot: float
) -> tuple[int, float]:
    """Drop the keys above the ceiling. Return how many stay, and the largest up to the pivot."""
    n_kept = unsigned(0)
    farthest = 0.0
    for i in range(count):
        key = keys[i]
        row = ids[i]
        keys[n_kept] = key
        ids[n_kept] = row
        n_kept += unsigned(key <= ceiling)
        farthest = max(farthest, key if key <= pivot else 0.0)
    return signed(n_kept), farthest


@subroutine
def cut(
    keys: Floats, ids: Array, count: int, needed: int, low: float, high: float
) -> tuple[int, float]:
    """Keep little more than the nearest `needed`. Return how many, and how far a row may yet be.

    No key is under `low`, and `high` is the largest finite one or a bound from an earlier cut.
    """
    _pad(keys, count)
    if count_below(keys, count, np.inf) < needed:
        return count, np.inf
    pivot = pivot_for(keys, count, needed, low, high)
    return keep_within(keys, ids, count, pivot * (1 + TIE_TOLERANCE), pivot)


@step
def _merge(keys: Floats, ids: Array, to_keys: Floats, to_ids: Array, count: int, run: int) -> None:
    """Merge each pair of sorted runs of that length into `to_keys` and `to_ids`."""
    for start in range(0, count, 2 * run):
        middle = min(start + run, count)
        stop = min(start + 2 * run, count)
        left = start
        right = middle
        for place in range(start, stop):
            from_left = (right == stop) | ((left < middle) & (keys[left] <= keys[right]))
            source = unsigned(left if from_left else right)
            row = ids[source]
            to_keys[place] = keys[source]
            to_ids[place] = row
            left += from_left
            right += not from_left


@subroutine
def _sort(keys: Floats, ids: Array, count: int, spare: Spare) -> None:
    """Sort the keys and their ids in place: short runs by counting, and then by merging."""
    _pad(keys, count)
    to_keys = spare.keys
    to_ids = spare.ids
    taken = spare.taken  # how many equal keys have been placed at each rank
    for start in range(0, count, _RUN_LENGTH):
        run = keys[start:]
        size = min(_RUN_LENGTH, count - start)
        for i in range(size):
            taken[i] = 0
        for i in range(size):
            rank = unsigned(count_below(run, size, run[i]))
            place = unsigned(start) + rank + taken[rank]
            taken[rank] += 1
            row = ids[start + i]
            to_keys[place] = run[i]
            to_ids[place] = row
    from_keys, to_keys = to_keys, keys
    from_ids, to_ids = to_ids, ids
    width = signed(_RUN_LENGTH)
    in_spare = True
    while width < count or in_spare:
        if width < count:
            _merge(from_keys, from_ids, to_keys, to_ids, count, width)
        else:
            for i in range(count):
                to_keys[i] = from_keys[i]
            for i in range(count):
                to_ids[i] = from_ids[i]
        from_keys, to_keys = to_keys, from_keys
        from_ids, to_ids = to_ids, from_ids
        width *= 2
        in_spare = not in_spare


@step
def _move_farthest_last(keys: Floats, ids: Array, count: int, aside: Array) -> int:
    """Move the rows at the largest distance to the end, and return how many are nearer.

    There can be thousands of them, and they need no sorting.
    """
    farthest = 0.0
    for i in range(count):
        farthest = larger_or_invalid(farthest, keys[i])
    nearer = 0
    for i in range(count):
        key = keys[i]
        keys[unsigned(nearer)] = key
        row = ids[i]
        aside[unsigned(i - nearer)] = row
        ids[unsigned(nearer)] = row
        nearer += key < farthest
    for i in range(count - nearer):
        ids[nearer + i] = aside[i]
    keys[count - 1] = farthest
    return nearer


@step
def _drop_skipped(keys: Floats, ids: Array, count: int, skip: int, copies: Copies) -> int:
    """Drop the skipped row's candidate, unless copies of it remain. Return the new count."""
    if len(copies.distinct):
        skip = copies.distinct[skip]
        if copies.starts[skip + 1] - copies.starts[skip] > 1:
            return count
    for i in range(count):
        if ids[i] == skip:
            keys[i] = keys[count - 1]
            ids[i] = ids[count - 1]
            return count - 1
    return count


@step
def _list_group(
    keys: Floats, ids: Array, skip: int, copies: Copies, distances: Floats, members: Floats
) -> int:
    """List those rows of a tie group that could fill the open places, and write their distances."""
    listed = 0
    open_places = len(distances)
    merged = len(copies.distinct) > 0
    for i in range(len(ids)):
        start = 0
        stop = 1
        if merged:
            start = copies.starts[ids[i]]
            stop = copies.starts[ids[i] + 1]
        for entry in range(start, min(stop, start + open_places + 1)):
            row = copies.members[entry] if merged else ids[i]
            if listed < open_places:
                distances[listed] = keys[i]
            members[listed] = row
            listed += row != skip
    return listed


@step
def _total_group(ids: Array, skip: int, copies: Copies, targets: Targets, totals: Floats) -> int:
    """Add up the targets of a whole tie group, and return its size."""
    for column in range(len(totals)):
        totals[column] = 0.0
    if not len(copies.distinct):
        for row in ids:
            totals[targets.columns[row]] += targets.amounts[row]
        return len(ids)
    size = 0
    for candidate in ids:
        size += copies.starts[candidate + 1] - copies.starts[candidate]
        for entry in range(copies.total_starts[candidate], copies.total_starts[candidate + 1]):
            totals[copies.totals.columns[entry]] += copies.totals.amounts[entry]
        if skip >= 0 and candidate == copies.distinct[skip]:
            size -= 1
            totals[targets.columns[skip]] -= targets.amounts[skip]
    return size


@step
def _sort_row_numbers(ids: Array, count: int, words: int, spare: Spare) -> None:
    """Sort row numbers. Where they are dense, a bit for each row of the table is far quicker."""
    bits = spare.ids
    if words > count:
        for i in range(count):
            spare.members[i] = ids[i]
        _sort(spare.members, ids, count, spare)
        return
    for i in range(words):
        bits[i] = 0
    for i in range(count):
        bits[unsigned(ids[i] >> 5)] |= 1 << (ids[i] & 31)
    count = 0
    for i in range(words):
        word = bits[i] & 0xFFFFFFFF
        while word:
            ids[unsigned(count)] = 32 * i + lowest_bit(word)
            count += 1
            word &= word - 1  # clears the lowest set bit


@step
def write_neighbours(
    keys: Floats,
    ids: Array,
    count: int,
    query: int,
    skip: int,
    last_row: float,
    copies: Copies,
    targets: Targets,
    spare: Spare,
    out: Neighbours,
) -> None:
    """Sort one query's candidates, and write its neighbours to `out`.

    With targets, the rows of a tie group get one distance, and the last group is totalled.
    `last_row` is an upper bound on the row numbers.
    """
    if skip >= 0:
        count = _drop_skipped(keys, ids, count, skip, copies)
    distances = out.distances[query]
    rows = out.rows[query]
    members = spare.members
    nearer = count
    if count > len(rows) + MAX_SURPLUS_TO_SORT:
        nearer = _move_farthest_last(keys, ids, count, spare.ids)
    farthest = keys[count - 1]
    _sort(keys, ids, nearer, spare)
    for i in range(nearer, count):
        keys[i] = farthest
    voting = len(targets.columns) > 0
    merged = len(copies.distinct) > 0
    place = start = stop = 0
    while place < len(rows):
        start = stop
        ceiling = keys[start] * (1 + TIE_TOLERANCE)
        stop += 1
        while stop < count and keys[stop] <= ceiling:
            stop += 1
        if stop == start + 1 and not merged:
            row = ids[start]
            distances[place] = keys[start]
            rows[place] = row
            place += 1
            continue
        group = slice(start, stop)
        open_places = len(rows) - place
        listed = _list_group(keys[group], ids[group], skip, copies, distances[place:], members)
        # Within a group, rows go by their number: `members` are the keys, and no ids are needed.
        unused_ids = spare.ids[len(members) :]
        if listed > open_places + MAX_SURPLUS_TO_SORT:
            listed, _ = cut(members, unused_ids, listed, open_places, 0.0, last_row)
        if stop > start + 1:
            _sort(members, unused_ids, listed, spare)
        for i in range(min(listed, open_places)):
            rows[place] = members[i]
            distances[place] = keys[start] if voting else distances[place]
            place += 1
    if voting:
        totals = out.tail_totals[query]
        if len(totals) == 1 and stop > start + 1:  # unlike counts, a sum depends on its order
            _sort_row_numbers(ids[start:], stop - start, signed(last_row) // 32 + 1, spare)
        out.tail_sizes[query] = _total_group(ids[start:stop], skip, copies, targets, totals)
