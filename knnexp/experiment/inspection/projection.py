"""A flat picture of rows with many columns, made from the metric's own distances.

This is classical scaling on a few landmark rows. Under Euclidean distance
it gives the landmarks' principal components; unlike those it also suits categories, gaps and any
plugin's metric.
"""

import numpy as np

from knnexp.model.fitting.searcher import Searcher
from knnexp.utils.arrays import Floats, Ints, Rows

NEGLIGIBLE = 1e-9


class Projection:
    def __init__(self, searcher: Searcher, landmarks: Ints) -> None:
        self._searcher, self._index = searcher, searcher.index.subset(landmarks)
        distances = self._index.distances(self._index.rows, self._index.rows)
        self.unit = float(distances[np.isfinite(distances)].max(initial=0.0)) or 1.0
        squares = self._squares(distances)
        squares = (squares + squares.T) / 2
        self.centre = squares.mean(axis=0)
        inner = (self.centre + self.centre[:, None] - self.centre.mean() - squares) / 2
        spreads, directions = np.linalg.eigh(inner)
        self.axes = np.zeros((len(landmarks), 2))
        self.share = 0.0  # of the spread between the landmarks that the two axes show
        for axis, spread in enumerate(spreads[::-1][:2]):
            if spread > NEGLIGIBLE:
                direction = directions[:, -1 - axis]
                sign = np.sign(direction[np.abs(direction).argmax()])  # eigh leaves it open
                self.axes[:, axis] = sign * direction / np.sqrt(spread)
                self.share += float(spread / spreads[spreads > 0].sum())

    def place(self, rows: Rows) -> Floats:
        """Rows × 2, in units of the landmarks' largest distance."""
        squares = self._squares(
            self._index.distances(self._searcher.transform(rows), self._index.rows)
        )
        return np.asarray((self.centre - squares) @ self.axes / 2)

    def _squares(self, distances: Floats) -> Floats:
        """Rows that are no neighbours at all count as the farthest."""
        return np.where(np.isfinite(distances), distances / self.unit, 1.0) ** 2
