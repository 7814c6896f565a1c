"""A sample of rows that is drawn by their content.

Sampling by position would make a fit depend on the order of the rows. Here the draw is also
blind to the order of the columns and to the numbering of the classes.
"""

import numpy as np
from numpy.typing import NDArray

from knnexp.engine.arrays import Floats, Ints

Hashes = NDArray[np.uint64]

ODD = np.uint64(0x9E3779B97F4A7C15)
HALF = np.uint64(32)


def sample_rows(rows: Floats, labels: Ints, limit: int, seed: int) -> Ints:
    """The indices of about `limit` rows at most, with one of each set of copies."""
    cells = _scramble((rows + 0.0).view(np.uint64) + np.uint64(seed % 2**64))
    # Classes and columns are told apart by what they hold. Sums of integers ignore order.
    class_marks = np.zeros(labels.max() + 1, dtype=np.uint64)
    np.add.at(class_marks, labels, cells.sum(axis=1))
    cells = _scramble(cells + class_marks[labels, None])
    lots = _scramble(cells + cells.sum(axis=0)).sum(axis=1)
    drawn = np.flatnonzero(lots <= np.unique(lots)[:limit][-1])
    # Equal lots nearly always mean copies, but a symmetric table gives them to mirror images too.
    places = _scramble(np.arange(rows.shape[1], dtype=np.uint64))
    contents = _scramble(cells[drawn] + places).sum(axis=1) + labels[drawn].astype(np.uint64)
    drawn = drawn[np.unique(contents, return_index=True)[1]]
    return drawn[np.argsort(lots[drawn], kind="stable")][: 2 * limit]


def _scramble(values: Hashes) -> Hashes:
    """Mixes the bits of each value, in place."""
    for _ in range(2):
        values ^= values >> HALF
        values += ODD
        values *= ODD
    values ^= values >> HALF
    return values
