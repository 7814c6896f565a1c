"""A random order of rows that is drawn from their content.

Whatever picks rows by position would depend on the order of the table. This order does not, nor
on the order of the columns or the numbering of the classes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnexp.utils.arrays import Array, Ints, Mask, Rows, is_sparse
from knnexp.utils.threads import block_slices

Hashes = NDArray[np.uint64]
_MIXING_CONSTANT = np.uint64(0x9E3779B97F4A7C15)
_MAX_BLOCK_CELLS = 1 << 15  # so that a block fits the processor's cache


class ContentOrder(NamedTuple):
    """The indices of a table's rows and columns, in an order that depends only on their content."""

    rows: Ints
    is_first_copy: Mask  # for each of `rows`; true for exactly one of every set of duplicates
    columns: Ints

    def sample(self, limit: int) -> Ints:
        """Return at most `limit` rows, with no duplicates among them."""
        return self.rows[self.is_first_copy][:limit]


def content_order(rows: Rows, target: Array | None, classes: int, seed: int) -> ContentOrder:
    """Shuffle the rows by hashing their features, their target and the seed."""
    hashes, column_hashes = _hashes(rows, by_content=True)
    if target is not None:
        hashes = hashes + _target_hashes(hashes, target, classes)
    hashes = _scramble(hashes + np.uint64(seed))

    by_hash = np.argsort(hashes, kind="stable")
    sorted_hashes = hashes[by_hash]
    # Each duplicate gets a hash of its own, or a sample would take all of a set or none of it.
    copy_numbers = _count_earlier_copies(sorted_hashes)
    shuffled = np.argsort(_scramble(sorted_hashes + copy_numbers.astype(np.uint64)), kind="stable")
    return ContentOrder(
        rows=by_hash[shuffled],
        is_first_copy=copy_numbers[shuffled] == 0,
        columns=np.argsort(column_hashes, kind="stable"),
    )


def _target_hashes(feature_hashes: Hashes, target: Array, classes: int) -> Hashes:
    """Hash each row's target. A class is hashed by its rows, so its number does not matter."""
    if not classes:
        return _hash_numbers(target)
    class_hashes = np.zeros(classes, dtype=np.uint64)
    np.add.at(class_hashes, target, feature_hashes)
    return np.asarray(_scramble(class_hashes)[target])


def _count_earlier_copies(sorted_hashes: Hashes) -> Ints:
    """Count, for each hash, the equal ones that come before it."""
    positions = np.arange(len(sorted_hashes))
    starts_run = np.append(True, sorted_hashes[1:] != sorted_hashes[:-1])
    run_starts = np.maximum.accumulate(np.where(starts_run, positions, 0))
    return np.asarray(positions - run_starts)


def row_hashes(rows: Rows) -> Hashes:
    """Hash each row. Among a million rows, the odds of any false match are 1 in 30 million."""
    hashes, _ = _hashes(rows, by_content=False)
    return hashes


def content_hashes(rows: Rows) -> Hashes:
    """Hash each row, in a way that does not depend on the order of the columns."""
    hashes, _ = _hashes(rows, by_content=True)
    return hashes


def _hashes(rows: Rows, *, by_content: bool) -> tuple[Hashes, Hashes]:
    """Return a hash of each row, and a hash of each column.

    A row's hash is the sum of its cells' hashes, each mixed with the hash of its column. A column
    is hashed by its position, or with `by_content` by its cells if the rows are dense numbers.
    Sums of integers do not depend on their order, so the order of such columns changes nothing.
    """
    column_hashes = _scramble(np.arange(rows.shape[1], dtype=np.uint64))
    if is_sparse(rows):
        cell_hashes = _scramble(_hash_numbers(rows.data) + column_hashes[rows.indices])
        running_totals = np.concatenate([np.zeros(1, np.uint64), cell_hashes.cumsum()])
        return np.diff(running_totals[rows.indptr]), column_hashes
    if rows.dtype == object:
        from pandas.util import hash_array

        return hash_array(rows[:, 0]), column_hashes

    rows_per_block = max(_MAX_BLOCK_CELLS // rows.shape[1], 1)
    blocks = block_slices(len(rows), rows_per_block)
    if by_content:
        column_sums = [np.einsum("ij->j", _hash_numbers(rows[block])) for block in blocks]
        column_hashes = np.sum(column_sums, axis=0)
    row_sums = []
    for block in blocks:
        cell_hashes = _scramble(_hash_numbers(rows[block]) + column_hashes)
        row_sums.append(np.einsum("ij->i", cell_hashes))
    return np.concatenate(row_sums), column_hashes


def _hash_numbers(numbers: Array) -> Hashes:
    """Hash each number by its bits as a float64."""
    floats = np.add(numbers, 0.0, dtype=np.float64, order="C")  # a copy, with -0.0 turned to 0.0
    return _scramble(floats.view(np.uint64))


def _scramble(values: Hashes) -> Hashes:
    """Mix the bits of each value, in place."""
    values ^= values >> np.uint64(32)
    values += _MIXING_CONSTANT
    values *= _MIXING_CONSTANT
    values ^= values >> np.uint64(29)
    return values
