"""Shifting and dividing columns, safely at any magnitude or offset.

`by_range` and `by_deviation` return the values that `rescale` needs, and skip missing values.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knnexp.utils.arrays import Floats, Mask
from knnexp.utils.threads import block_slices

# Values within this share of their magnitude of each other are equal up to rounding.
ROUNDING_TOLERANCE = 4 * np.finfo(np.float64).eps
MAX_EXPONENT = 1000  # of 2, in a column's unit
BLOCK_CELLS = 1 << 16
MIN_BLOCK_ROWS = 16


def rescale(rows: Floats, unit: Floats, centre: Floats, spread: Floats) -> Floats:
    """Return (rows × unit − centre) / spread, as a new matrix."""
    scaled = rows * unit
    scaled -= centre
    scaled /= spread
    return scaled


def distinct(low: Floats, high: Floats) -> Mask:
    """Tell whether the two ends of a range differ by more than rounding."""
    magnitude = np.maximum(-low, high)
    return high - low > ROUNDING_TOLERANCE * magnitude


@dataclass(frozen=True)
class Extent:
    """Each column's minimum and maximum, after multiplying it by its `unit`.

    The unit is a power of two, so the product is exact, and it keeps sums and squares from
    overflowing or vanishing. It is 0 for a constant or empty column, which then adds nothing.
    """

    unit: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Extent":
        """Measure the columns of a matrix."""
        low = np.nan_to_num(np.fmin.reduce(rows, axis=0))
        high = np.nan_to_num(np.fmax.reduce(rows, axis=0))
        _, exponent = np.frexp(np.maximum(-low, high))
        unit = np.ldexp(1.0, -exponent.clip(-MAX_EXPONENT, MAX_EXPONENT))
        unit = np.where(distinct(low * unit, high * unit), unit, 0.0)
        return cls(unit, low * unit, high * unit)

    def scaling(self, centre: Floats, spread: Floats) -> dict[str, Floats]:
        """Gather the values that `rescale` needs. A constant column gets the spread 1."""
        return {"unit": self.unit, "centre": centre, "spread": np.where(self.unit, spread, 1.0)}


def by_range(rows: Floats) -> dict[str, Floats]:
    """Fit the scaling that takes each column's minimum to 0 and its maximum to 1."""
    extent = Extent.of(rows)
    return extent.scaling(extent.low, extent.high - extent.low)


def by_deviation(rows: Floats) -> dict[str, Floats]:
    """Fit the scaling that gives each column the mean 0 and the standard deviation 1."""
    extent = Extent.of(rows)

    def above_minimum(block: Floats) -> Floats:
        shifted = block * extent.unit
        shifted -= extent.low  # so that a huge offset costs the sums no digits
        return shifted

    mean_above_minimum = _column_means(rows, above_minimum)

    def squared_deviations(block: Floats) -> Floats:
        deviations = above_minimum(block)
        deviations -= mean_above_minimum
        return np.square(deviations, out=deviations)

    variance = _column_means(rows, squared_deviations)
    return extent.scaling(extent.low + mean_above_minimum, np.sqrt(variance))


def _column_means(rows: Floats, transform: Callable[[Floats], Floats]) -> Floats:
    """Average each column of `transform(rows)`, in blocks so that a large table is not copied."""
    row_count, column_count = rows.shape
    totals = np.zeros(column_count)
    counts = np.full(column_count, row_count)
    block_rows = max(BLOCK_CELLS // max(column_count, 1), MIN_BLOCK_ROWS)
    for block in block_slices(row_count, block_rows):
        terms = transform(rows[block])
        sums = np.einsum("ij->j", terms)
        if np.isnan(sums).any():
            sums = np.nansum(terms, axis=0)
            counts -= np.isnan(terms).sum(axis=0)
        totals += sums
    return np.asarray(totals / counts.clip(min=1))


def quantiles(rows: Floats, count: int) -> Floats:
    """Compute `count` evenly spaced quantiles of each column, as columns × count.

    One sort is quicker than the several passes of `np.quantile`.
    """
    sorted_columns = np.array(rows.T, order="C")
    sorted_columns.sort()
    intervals = max(count - 1, 1)
    lower_index, remainder = np.divmod(np.arange(count) * (len(rows) - 1), intervals)
    upper_index = lower_index + (remainder > 0)
    lower = sorted_columns[:, lower_index]
    upper = sorted_columns[:, upper_index]
    return np.asarray(lower + (upper - lower) * (remainder / intervals))
