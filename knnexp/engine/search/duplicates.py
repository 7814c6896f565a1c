"""Tables that repeat few rows many times are searched through their distinct rows."""

import math
from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.utils.arrays import Array, Floats, Ints, read_only

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_SAMPLE_ROWS = 2048
_MIN_COPIES_TO_MERGE = 8  # copies that a typical row has, from which merging them saves time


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


_EMPTY = np.empty(0, np.int64)
NO_TARGETS = Targets(_EMPTY, np.empty(0))
NO_COPIES = Copies(_EMPTY, _EMPTY, _EMPTY, _EMPTY, NO_TARGETS)


def is_repetitive(rows: Floats) -> bool:
    """Estimate from a sample whether rows have so many duplicates that merging saves time."""
    sample_size = min(_MAX_SAMPLE_ROWS, 4 * int(len(rows) ** 0.5))
    sample = rows[:: math.ceil(len(rows) / sample_size)]
    sizes = np.bincount(number_distinct(sample))
    equal_pairs = sizes @ (sizes - 1)
    all_pairs = max(len(sample) * (len(sample) - 1), 1)
    share_of_pairs = equal_pairs / all_pairs
    return bool(share_of_pairs * len(rows) > _MIN_COPIES_TO_MERGE)


def merge(rows: Floats, targets: Targets) -> tuple[Floats, Copies]:
    """Merge duplicate rows. Return the distinct rows, and which rows each stands for."""
    distinct = number_distinct(rows)
    starts = np.concatenate([[0], np.cumsum(np.bincount(distinct))])
    members = np.empty(len(rows), np.int64)
    _list_members(distinct, starts.copy(), members)
    total_starts = _EMPTY
    totals = NO_TARGETS
    if len(targets.columns):
        width = targets.columns.max() + 1
        cells, cell_of_row = np.unique(distinct * width + targets.columns, return_inverse=True)
        amounts = np.bincount(cell_of_row, targets.amounts).astype(float)
        totals = Targets(cells % width, amounts)
        total_starts = np.searchsorted(cells // width, np.arange(len(starts)))
    first_members = members[starts[:-1]]
    return rows[first_members], Copies(distinct, starts, members, total_starts, totals)


def number_distinct(rows: Floats) -> Ints:
    """Give equal rows the same number, counting from 0 in order of first appearance."""
    numbers = np.empty(len(rows), np.int64)
    firsts = np.zeros(2 << len(rows).bit_length(), np.int32)
    bits = read_only(rows).view(f"u{rows.itemsize}")
    _number_distinct(bits, firsts, numbers)
    return numbers


@step
def _are_equal(first: Array, second: Array) -> bool:
    differences = np.uint64(0)
    for j in range(len(first)):
        differences |= np.uint64(first[j] ^ second[j])
    return bool(differences == 0)


@kernel
def _number_distinct(bits: Array, firsts: Array, numbers: Ints) -> None:
    """Number the rows. `firsts` is a hash table that holds each kind's first row, plus one."""
    kinds = 0
    last_place = len(firsts) - 1
    for i in range(len(bits)):
        digest = np.uint64(0)
        for j in range(bits.shape[1]):
            # Each word is mixed on its own, so the loop vectorises.
            word = np.uint64(bits[i, j]) + np.uint64(j) * _HASH_MULTIPLIER
            word = (word ^ word >> np.uint64(32)) * _HASH_MULTIPLIER
            digest += (word ^ word >> np.uint64(29)) * _HASH_MULTIPLIER
        place = np.int64(digest >> np.uint64(24)) & last_place
        while firsts[place] and not _are_equal(bits[firsts[place] - 1], bits[i]):
            place = (place + 1) & last_place
        if firsts[place]:
            numbers[i] = numbers[firsts[place] - 1]
        else:
            firsts[place] = i + 1
            numbers[i] = kinds
            kinds += 1


@kernel
def _list_members(distinct: Ints, next_place: Ints, members: Ints) -> None:
    """List the rows grouped by their kind. `next_place` starts as the start of each group."""
    for row in range(len(distinct)):
        members[next_place[distinct[row]]] = row
        next_place[distinct[row]] += 1
