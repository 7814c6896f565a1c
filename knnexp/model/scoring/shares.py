"""Class shares, kept as the cells that are not 0: with many classes, nearly all the others are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnexp.utils.arrays import Array, Floats, Ints, Mask


@dataclass(frozen=True)
class ShareCells:
    """Of a matrix of rows × classes, in the order of the rows."""

    rows: Ints
    classes: Ints
    values: Array
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: Array) -> "ShareCells":
        rows, classes = np.nonzero(matrix)
        return cls(rows, classes, matrix[rows, classes], (len(matrix), matrix.shape[1]))

    @classmethod
    def stack(cls, parts: Sequence["ShareCells"]) -> "ShareCells":
        starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        return cls(
            np.concatenate([part.rows + at for part, at in zip(parts, starts, strict=False)]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.values for part in parts]),
            (int(starts[-1]), parts[0].shape[1]),
        )

    def __getitem__(self, kept: Mask) -> "ShareCells":
        cells, numbers = kept[self.rows], np.cumsum(kept) - 1
        shape = int(np.count_nonzero(kept)), self.shape[1]
        return ShareCells(numbers[self.rows[cells]], self.classes[cells], self.values[cells], shape)

    def dense(self, span: slice = slice(None)) -> Floats:
        start, stop, _ = span.indices(self.shape[0])
        cells = slice(*np.searchsorted(self.rows, [start, stop]))
        matrix = np.zeros((stop - start, self.shape[1]))
        matrix[self.rows[cells] - start, self.classes[cells]] = self.values[cells]
        return matrix

    def of_class(self, classes: Ints | int) -> Floats:
        """Each row's share of one class, or of a class of its own."""
        wanted = classes if isinstance(classes, int) else classes[self.rows]
        return self.row_sums(self.values * (self.classes == wanted))

    def row_sums(self, by_cell: Array) -> Floats:
        return np.asarray(np.bincount(self.rows, by_cell, self.shape[0]), dtype=np.float64)

    @property
    def starts(self) -> Ints:
        """Each row's first cell. Every row must have one."""
        return np.flatnonzero(np.diff(self.rows, prepend=-1))
