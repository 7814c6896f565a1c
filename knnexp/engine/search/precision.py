"""Picks the coarsest precision that still tells close rows apart. A poor pick costs only time."""

import math

import numpy as np

from knnexp.engine.jit.host import host_features
from knnexp.engine.search import coarse
from knnexp.engine.search.tile import LEAF, Precision, Tile
from knnexp.utils.arrays import Array, Floats

MIN_COLUMNS_FOR_INTEGERS = 8  # with fewer, the tile's speed hardly counts
_MIN_COLUMNS_FOR_BYTES = 96
_MIN_COLUMNS_TO_DROP_BOXES = 48
_TILED_PER_MEASURED = 200  # rows on which 8 bits save the time of measuring one
# The error that is tolerable, as a share of the distance between close rows.
_MAX_BLUR = {"int16": 0.018, "float32": 0.03}
_MAX_BLURRED_SHARE = 0.02  # of rows that may have more


def sample_step(count: int, width: int) -> int:
    """Choose the stride that samples about 40 to 255 rows, and the fewer the wider they are."""
    sample_size = min(max(16_000 // width, 40), 255)
    return math.ceil(count / sample_size)


class Survey:
    """The centre and spread of a sample of the rows. The numeric columns come first."""

    def __init__(self, rows: Array, scales: Floats, n_numeric: int) -> None:
        self._scales = scales
        self._n_numeric = n_numeric
        sample = rows[:: sample_step(len(rows), rows.shape[1])].astype(np.float64)
        median = np.sort(sample, axis=0)[len(sample) // 2]
        self.centre = np.where(np.isnan(median), 0.0, median)
        self._offsets = np.fmax(np.abs(sample - self.centre), 0)  # 0 for a missing value
        self._offsets[:, n_numeric:] = self._offsets[:, n_numeric:] > 0
        self._offsets *= scales
        self.spread: Floats = self._offsets.sum(axis=0)

    def choose(
        self, tile: Tile, rows: Array, order: Array, rows_per_place: float
    ) -> tuple[Precision, float]:
        """Choose the precision and the grid's scale, by how close rows lie in a tree's order."""
        integers_are_quick = (
            "x86_64" in host_features()
            and MIN_COLUMNS_FOR_INTEGERS <= rows.shape[1] <= coarse.MAX_INTEGER_COLUMNS
        )
        if tile.norm == "l0":
            scale = 2 / float(self._scales.max())
            if integers_are_quick and np.ptp(self._scales) == 0:
                return "int16", scale
            return "float32", scale

        unit = 1.0
        if self.spread.any():
            unit = min(max(float(self._offsets.max()), 1e-290), 1e290)
        n_numeric = self._n_numeric
        squares = tile.norm == "l2"

        def lengths(differences: Floats) -> Floats:
            sizes = np.fmax(np.abs(differences), 0) / unit
            return np.asarray(np.linalg.norm(sizes, 2 if squares else 1, axis=1))

        first, second = _adjacent_pairs(rows, order)
        first = first[:, :n_numeric]
        second = second[:, :n_numeric]
        apart = lengths((first - second) * self._scales[:n_numeric])
        from_centre = lengths((first - self.centre[:n_numeric]) * self._scales[:n_numeric])

        def is_too_coarse(precision: Precision, scale: float) -> bool:
            relative, absolute = coarse.rounding_errors(precision, n_numeric, squares)
            if precision == "int16":
                absolute += _typical_rounding(n_numeric, squares)
            blurred = relative * from_centre + absolute / scale > _MAX_BLUR[precision] * apart
            return bool(np.count_nonzero(blurred & (apart > 0)) > _MAX_BLURRED_SHARE * len(apart))

        if integers_are_quick and not (tile.categories or tile.gaps or tile.norm == "max"):
            multiplies_bytes = not host_features().isdisjoint({"avx512vnni", "avxvnni"})
            has_no_outliers = unit < 8 * self._offsets.mean(axis=0).max()
            bytes_fit = multiplies_bytes and squares and has_no_outliers
            scale = coarse.MAX_COORDINATE["int8"]
            if bytes_fit and _int8_saves_time(n_numeric, rows_per_place, apart * scale):
                return "int8", scale / unit
            radius = max(float(lengths(self._offsets).max()), 1.0) if squares else 1.0
            scale = coarse.MAX_COORDINATE["int16"] / (1.5 * radius)
            if not is_too_coarse("int16", scale):
                return "int16", scale / unit
        if is_too_coarse("float32", 1.0):
            return "float64", 1 / unit
        return "float32", 1 / unit


def boxes_prune(rows: Array, order: Array, scales: Floats) -> bool:
    """Tell whether the tree's boxes are likely to rule out any rows.

    They are not where rows are wide, and those of one panel are hardly closer than any two.
    """
    if rows.shape[1] < _MIN_COLUMNS_TO_DROP_BOXES:
        return True
    first, second = _adjacent_pairs(rows, order)
    unrelated = np.roll(second, len(second) // 2, axis=0)
    near = np.median(np.abs(first - second) @ scales)
    far = np.median(np.abs(first - unrelated) @ scales)
    return not near > 0.8 * far  # true for NaN too


def _adjacent_pairs(rows: Array, order: Array) -> tuple[Floats, Floats]:
    """Sample some rows, and the rows that follow them in a tree's order."""
    stride = LEAF * sample_step(len(order) // LEAF, rows.shape[1])
    first = rows[order[:-1:stride]]
    second = rows[order[1::stride]]
    return first.astype(np.float64), second.astype(np.float64)


def _int8_saves_time(columns: int, rows_per_place: float, apart: Floats) -> bool:
    """Tell whether 8 bits save time: they halve the tile's work, but leave more rows to measure.

    `apart` holds distances between close rows, in the units of the bytes.
    """
    if columns < _MIN_COLUMNS_FOR_BYTES:
        return False
    low, middle, high = np.quantile(apart, [0.16, 0.5, 0.84])
    # Near the neighbours, rows grow more numerous by e^3.5 for each deviation of the distances.
    # A wider spread than a tenth comes from clusters, and says nothing of that.
    deviation = min(high - low, 0.2 * middle) / 2
    measured_per_place = np.exp(3.5 * _typical_rounding(columns, squares=True) / deviation)
    return bool(low > middle / 2 and rows_per_place > _TILED_PER_MEASURED * measured_per_place)


def _typical_rounding(columns: int, squares: bool) -> float:
    """Estimate how far rounding to integers moves two rows, together."""
    return float((columns / 3) ** 0.5 if squares else columns / 2)
