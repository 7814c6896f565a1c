"""A flat picture of rows with many columns, made from the metric's own distances.

This is classical multidimensional scaling on a few landmark rows. Under Euclidean distance it
gives the landmarks' principal components. Unlike PCA, it also suits categories, missing values
and any plugin's metric.
"""

import numpy as np

from knnexp.model.fitting.searcher import Searcher
from knnexp.utils.arrays import Floats, Ints, Rows

MIN_EIGENVALUE = 1e-9


class Projection:
    """Places rows on a plane that keeps the distances between the landmarks as well as it can."""

    def __init__(self, searcher: Searcher, landmarks: Ints) -> None:
        self._searcher = searcher
        self._index = searcher.index.subset(landmarks)
        distances = self._index.distances(self._index.rows, self._index.rows)
        largest_distance = float(distances[np.isfinite(distances)].max(initial=0.0))
        self.unit = largest_distance or 1.0
        squares = self._squares(distances)
        squares = (squares + squares.T) / 2
        self.centre = squares.mean(axis=0)
        inner_products = (self.centre + self.centre[:, None] - self.centre.mean() - squares) / 2
        eigenvalues, eigenvectors = np.linalg.eigh(inner_products)
        self.axes = np.zeros((len(landmarks), 2))
        self.share = 0.0  # of the spread between the landmarks that the two axes show
        for axis, spread in enumerate(eigenvalues[::-1][:2]):
            if spread > MIN_EIGENVALUE:
                direction = eigenvectors[:, -1 - axis]
                sign = np.sign(direction[np.abs(direction).argmax()])  # eigh leaves it open
                self.axes[:, axis] = sign * direction / np.sqrt(spread)
                self.share += float(spread / eigenvalues[eigenvalues > 0].sum())

    def place(self, rows: Rows) -> Floats:
        """Compute each row's x and y, in units of the landmarks' largest distance."""
        distances = self._index.distances(self._searcher.transform(rows), self._index.rows)
        squares = self._squares(distances)
        return np.asarray((self.centre - squares) @ self.axes / 2)

    def _squares(self, distances: Floats) -> Floats:
        """Scale and square distances. One that is not finite counts as the largest."""
        return np.where(np.isfinite(distances), distances / self.unit, 1.0) ** 2
