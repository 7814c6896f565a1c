"""Tables that repeat few rows many times are searched through their distinct rows."""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.utils.arrays import Array, Floats, Ints, read_only

_ODD = np.uint64(0x9E3779B97F4A7C15)
_SAMPLE = 2048
_WORTH_IT = 8  # copies that a typical row has, from which merging them saves time


class Targets(NamedTuple):
    """What each row adds to the totals of a tie group: 1 to its class, or its value to column 0."""

    columns: Ints
    amounts: Floats


class Copies(NamedTuple):
    """For each distinct row, its members and their summed targets. Empty if nothing is merged."""

    distinct: Ints  # for each row
    starts: Ints
    members: Ints  # in row order
    total_starts: Ints
    totals: Targets


_NONE = np.empty(0, np.int64)
NO_TARGETS = Targets(_NONE, np.empty(0))
NO_COPIES = Copies(_NONE, _NONE, _NONE, _NONE, NO_TARGETS)


def is_repetitive(rows: Floats) -> bool:
    sample = rows[:: -(-len(rows) // min(_SAMPLE, 4 * int(len(rows) ** 0.5)))]
    sizes = np.bincount(number_distinct(sample))
    share_of_pairs = (sizes @ (sizes - 1)) / max(len(sample) * (len(sample) - 1), 1)
    return bool(share_of_pairs * len(rows) > _WORTH_IT)


def merge(rows: Floats, targets: Targets) -> tuple[Floats, Copies]:
    distinct = number_distinct(rows)
    starts = np.concatenate([[0], np.cumsum(np.bincount(distinct))])
    members = np.empty(len(rows), np.int64)
    _list_members(distinct, starts.copy(), members)
    total_starts, totals = _NONE, NO_TARGETS
    if len(targets.columns):
        width = targets.columns.max() + 1
        cells, cell_of_row = np.unique(distinct * width + targets.columns, return_inverse=True)
        totals = Targets(cells % width, np.bincount(cell_of_row, targets.amounts).astype(float))
        total_starts = np.searchsorted(cells // width, np.arange(len(starts)))
    return rows[members[starts[:-1]]], Copies(distinct, starts, members, total_starts, totals)


def number_distinct(rows: Floats) -> Ints:
    """For each row, the number of its kind, counted in order of first appearance."""
    numbers = np.empty(len(rows), np.int64)
    firsts = np.zeros(2 << len(rows).bit_length(), np.int32)
    _number_distinct(read_only(rows).view(f"u{rows.itemsize}"), firsts, numbers)
    return numbers


@step
def _same(first: Array, second: Array) -> bool:
    differences = np.uint64(0)
    for j in range(len(first)):
        differences |= np.uint64(first[j] ^ second[j])
    return bool(differences == 0)


@kernel
def _number_distinct(bits: Array, firsts: Array, numbers: Ints) -> None:
    """`firsts` is a hash table of the first row of each kind, plus one."""
    kinds, last = 0, len(firsts) - 1
    for i in range(len(bits)):
        digest = np.uint64(0)
        for j in range(bits.shape[1]):
            # Each word is mixed on its own, so the loop vectorises.
            word = np.uint64(bits[i, j]) + np.uint64(j) * _ODD
            word = (word ^ word >> np.uint64(32)) * _ODD
            digest += (word ^ word >> np.uint64(29)) * _ODD
        place = np.int64(digest >> np.uint64(24)) & last
        while firsts[place] and not _same(bits[firsts[place] - 1], bits[i]):
            place = (place + 1) & last
        if firsts[place]:
            numbers[i] = numbers[firsts[place] - 1]
        else:
            firsts[place], numbers[i] = i + 1, kinds
            kinds += 1


@kernel
def _list_members(distinct: Ints, next_place: Ints, members: Ints) -> None:
    for row in range(len(distinct)):
        members[next_place[distinct[row]]] = row
        next_place[distinct[row]] += 1
