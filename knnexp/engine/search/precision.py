"""Picks the coarsest precision that still tells close rows apart. A poor pick costs only time."""

import numpy as np

from knnexp.engine.jit.host import host_features
from knnexp.engine.search import coarse
from knnexp.engine.search.tile import LEAF, Precision, Tile
from knnexp.utils.arrays import Array, Floats

WHOLE_FROM = 8  # columns; with fewer, the tile's speed hardly counts
_BYTES_FROM = 96
_FORMLESS_FROM = 48
_TILED_PER_MEASURED = 200  # rows on which 8 bits save the time of measuring one
# The slack that is tolerable, as a share of the distance between close rows.
_BLUR = {"int16": 0.018, "float32": 0.03}
_BLURRED = 0.02  # the share of rows that may have more


def sample_step(count: int, width: int) -> int:
    return -(-count // min(max(16_000 // width, 40), 255))


class Survey:
    """Where a sample of the rows lies. The first `numbers` columns are no categories."""

    def __init__(self, rows: Array, scales: Floats, numbers: int) -> None:
        self._scales, self._numbers, self._weights = scales[:numbers], numbers, scales
        sample = rows[:: sample_step(*rows.shape)].astype(np.float64)
        median = np.sort(sample, axis=0)[len(sample) // 2]
        self.centre = np.where(median == median, median, 0.0)
        self._offsets = np.fmax(np.abs(sample - self.centre), 0)
        self._offsets[:, numbers:] = self._offsets[:, numbers:] > 0
        self._offsets *= scales
        self.spread: Floats = self._offsets.sum(axis=0)

    def choose(
        self, tile: Tile, rows: Array, order: Array, rows_per_place: float
    ) -> tuple[Precision, float]:
        """The precision and the grid's scale, by how close neighbours in a tree's order lie."""
        quick = "x86_64" in host_features() and WHOLE_FROM <= rows.shape[1] <= coarse.WHOLE_COLUMNS
        if tile.norm == "l0":
            counts = quick and np.ptp(self._weights) == 0
            return "int16" if counts else "float32", 2 / float(self._weights.max())
        unit = min(max(float(self._offsets.max()), 1e-290), 1e290) if self.spread.any() else 1.0
        numbers, squares = self._numbers, tile.norm == "l2"
        first, second = (part[:, :numbers] for part in _neighbours(rows, order))

        def length(differences: Floats) -> Floats:
            sizes = np.fmax(np.abs(differences), 0) / unit
            return np.asarray(np.linalg.norm(sizes, 2 if squares else 1, axis=1))

        apart = length((first - second) * self._scales)
        from_centre = length((first - self.centre[:numbers]) * self._scales)

        def blurs(precision: Precision, scale: float) -> bool:
            relative, absolute = coarse.rounding(precision, numbers, squares)
            absolute += _rounding(numbers, squares) if precision == "int16" else 0.0
            blurred = relative * from_centre + absolute / scale > _BLUR[precision] * apart
            return bool(np.count_nonzero(blurred & (apart > 0)) > _BLURRED * len(apart))

        if quick and not (tile.categories or tile.gaps or tile.norm == "max"):
            able = not host_features().isdisjoint({"avx512vnni", "avxvnni"})
            scale = coarse.RANGE["int8"]
            even = unit < 8 * self._offsets.mean(axis=0).max()  # or they would clip many rows
            if able and squares and even and _bytes_pay(numbers, rows_per_place, apart * scale):
                return "int8", scale / unit
            radius = max(float(length(self._offsets).max()), 1.0) if squares else 1.0
            scale = coarse.RANGE["int16"] / (1.5 * radius)
            if not blurs("int16", scale):
                return "int16", scale / unit
        return "float64" if blurs("float32", 1.0) else "float32", 1 / unit


def boxes_prune(rows: Array, order: Array, scales: Floats) -> bool:
    """Not where rows are wide, and those of one panel are hardly closer than any two."""
    if rows.shape[1] < _FORMLESS_FROM:
        return True
    first, second = _neighbours(rows, order)
    others = np.roll(second, len(second) // 2, axis=0)
    near, far = (np.median(np.abs(first - part) @ scales) for part in (second, others))
    return not near > 0.8 * far


def _neighbours(rows: Array, order: Array) -> tuple[Floats, Floats]:
    """A sample of the rows, and those that follow them in a tree's order."""
    starts = slice(0, len(order) - 1, LEAF * sample_step(len(order) // LEAF, rows.shape[1]))
    return rows[order[starts]].astype(np.float64), rows[order[1:][starts]].astype(np.float64)


def _bytes_pay(columns: int, rows_per_place: float, apart: Floats) -> bool:
    """They halve the tile's work, but leave more rows to be measured. `apart` is in their units."""
    if columns < _BYTES_FROM:
        return False
    low, middle, high = np.quantile(apart, [0.16, 0.5, 0.84])
    # Near the neighbours, rows grow more numerous by e^3.5 for each deviation of the distances.
    # A wider spread than a tenth comes from clusters, and says nothing of that.
    deviation = min(high - low, 0.2 * middle) / 2
    measured_per_place = np.exp(3.5 * _rounding(columns, squares=True) / deviation)
    return bool(low > middle / 2 and rows_per_place > _TILED_PER_MEASURED * measured_per_place)


def _rounding(columns: int, squares: bool) -> float:
    """How far rounding to integers usually moves two rows, together."""
    return float((columns / 3) ** 0.5 if squares else columns / 2)
