"""Picks the coarsest precision that still tells close rows apart. A poor pick costs only time."""

import numpy as np

from knnexp.engine import coarse
from knnexp.engine.arrays import Array, Floats
from knnexp.engine.host import host_features
from knnexp.engine.tile import LEAF, Precision, Tile

WHOLE_FROM = 8  # columns; with fewer, the tile's speed hardly counts
_BLUR = 0.03  # the slack that is tolerable, as a share of the distance between close rows
_BLURRED = 0.02  # the share of rows that may have more


def sample_step(count: int, width: int) -> int:
    return -(-count // min(max(16_000 // width, 40), 255))


class Survey:
    """Where a sample of the rows lies. The first `numbers` columns are no categories."""

    def __init__(self, rows: Floats, scales: Floats, numbers: int) -> None:
        self._scales, self._numbers, self._weights = scales[:numbers], numbers, scales
        self._sample = sample = rows[:: sample_step(*rows.shape)]
        median = np.sort(sample, axis=0)[len(sample) // 2]
        self.centre = np.where(median == median, median, 0.0)
        self._offsets = np.fmax(np.abs(sample - self.centre), 0)
        self._offsets[:, numbers:] = self._offsets[:, numbers:] > 0
        self._offsets *= scales
        self.spread: Floats = self._offsets.sum(axis=0)

    def choose(self, tile: Tile, rows: Floats, order: Array) -> tuple[Precision, float]:
        """The precision and the grid's scale, by how close neighbours in a tree's order lie."""
        quick = "x86_64" in host_features() and WHOLE_FROM <= rows.shape[1] <= coarse.WHOLE_COLUMNS
        if tile.norm == "l0":
            counts = quick and np.ptp(self._weights) == 0 and coarse.fit_codes(self._sample)
            return "int16" if counts else "float32", 2 / float(self._weights.max())
        unit = min(max(float(self._offsets.max()), 1e-290), 1e290) if self.spread.any() else 1.0
        numbers, squares = self._numbers, tile.norm == "l2"
        starts = slice(0, len(order) - 1, LEAF * sample_step(len(order) // LEAF, rows.shape[1]))
        first, second = rows[order[starts], :numbers], rows[order[1:][starts], :numbers]

        def length(differences: Floats) -> Floats:
            sizes = np.fmax(np.abs(differences), 0) / unit
            return np.asarray(np.linalg.norm(sizes, 2 if squares else 1, axis=1))

        apart = length((first - second) * self._scales)
        from_centre = length((first - self.centre[:numbers]) * self._scales)

        def blurs(precision: Precision, scale: float) -> bool:
            relative, absolute = coarse.rounding(precision, numbers, squares)
            blurred = relative * from_centre + absolute / scale > _BLUR * apart
            return bool(np.count_nonzero(blurred & (apart > 0)) > _BLURRED * len(apart))

        if quick and not (tile.categories or tile.gaps or tile.norm == "max"):
            radius = max(float(length(self._offsets).max()), 1.0) if squares else 1.0
            scale = coarse.WHOLE_RANGE / (1.5 * radius)
            if not blurs("int16", scale):
                return "int16", scale / unit
        return "float64" if blurs("float32", 1.0) else "float32", 1 / unit
