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
_ODD = np.uint64(0x9E3779B97F4A7C15)
_CELLS_IN_CACHE = 1 << 15


class ContentOrder(NamedTuple):
    rows: Ints
    is_first_copy: Mask  # for each of `rows`: one of every set of identical rows has it
    columns: Ints

    def sample(self, limit: int) -> Ints:
        """At most `limit` rows, with one of each set of copies."""
        return self.rows[self.is_first_copy][:limit]


def content_order(rows: Rows, target: Array | None, classes: int, seed: int) -> ContentOrder:
    keys, column_marks = _hashes(rows, by_content=True)
    if target is not None and classes:
        class_marks = np.zeros(classes, dtype=np.uint64)
        np.add.at(class_marks, target, keys)
        keys = keys + _scramble(class_marks)[target]
    elif target is not None:
        keys = keys + _scramble(_bits(target))
    keys = _scramble(keys + np.uint64(seed))
    # Each further copy of a row draws a lot of its own, or copies would be picked all or none.
    order = np.argsort(keys, kind="stable")
    keys, places = keys[order], np.arange(len(keys))
    copy = places - np.maximum.accumulate(places * np.append(True, keys[1:] != keys[:-1]))
    drawn = np.argsort(_scramble(keys + copy.astype(np.uint64)), kind="stable")
    return ContentOrder(order[drawn], copy[drawn] == 0, np.argsort(column_marks, kind="stable"))


def row_hashes(rows: Rows) -> Hashes:
    """Equal for equal rows. Among a million, a false match has odds of 1 in 30 million."""
    return _hashes(rows, by_content=False)[0]


def _hashes(rows: Rows, *, by_content: bool) -> tuple[Hashes, Hashes]:
    """For each row, and for each column. Sums of integers ignore order."""
    marks = _scramble(np.arange(rows.shape[1], dtype=np.uint64))
    if is_sparse(rows):
        cells = _scramble(_scramble(_bits(rows.data)) + marks[rows.indices])
        totals = np.concatenate([np.zeros(1, np.uint64), cells.cumsum()])
        return np.diff(totals[rows.indptr]), marks
    if rows.dtype == object:
        from pandas.util import hash_array

        return hash_array(rows[:, 0]), marks
    blocks = block_slices(len(rows), max(_CELLS_IN_CACHE // rows.shape[1], 1))
    if by_content:
        marks = np.sum([np.einsum("ij->j", _scramble(_bits(rows[b]))) for b in blocks], axis=0)
    sums = [np.einsum("ij->i", _scramble(_scramble(_bits(rows[b])) + marks)) for b in blocks]
    return np.concatenate(sums), marks


def _bits(values: Array) -> Hashes:
    return np.add(values, 0.0, dtype=np.float64, order="C").view(np.uint64)  # with no -0.0


def _scramble(values: Hashes) -> Hashes:
    """Mixes the bits of each value, in place."""
    values ^= values >> np.uint64(32)
    values += _ODD
    values *= _ODD
    values ^= values >> np.uint64(29)
    return values
