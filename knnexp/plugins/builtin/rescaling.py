"""Shifting and dividing columns, safely at any magnitude or offset.

Each function here returns the values that `rescale` needs, and skips gaps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knnexp.utils.arrays import Floats, Mask
from knnexp.utils.threads import block_slices

# Values within this share of their magnitude of each other are equal up to rounding.
ROUNDING = 4 * np.finfo(np.float64).eps
LARGEST_EXPONENT = 1000
BLOCK = 1 << 16  # values


def rescale(rows: Floats, unit: Floats, centre: Floats, spread: Floats) -> Floats:
    scaled = rows * unit
    scaled -= centre
    scaled /= spread
    return scaled


def distinct(low: Floats, high: Floats) -> Mask:
    """Whether the two ends of a range differ by more than rounding."""
    return high - low > ROUNDING * np.maximum(-low, high)


@dataclass(frozen=True)
class Extent:
    """Each column's ends, after multiplying it by its `unit`.

    The unit is a power of two, so the product is exact, and it keeps sums and squares from
    overflowing or vanishing. It is 0 for a constant or empty column, which then adds nothing.
    """

    unit: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Extent":
        low, high = (np.nan_to_num(end.reduce(rows, axis=0)) for end in (np.fmin, np.fmax))
        exponent = np.frexp(np.maximum(-low, high))[1]
        unit = np.ldexp(1.0, -exponent.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))
        unit *= distinct(low * unit, high * unit)
        return cls(unit, low * unit, high * unit)

    def scaling(self, centre: Floats, spread: Floats) -> dict[str, Floats]:
        return {"unit": self.unit, "centre": centre, "spread": np.where(self.unit, spread, 1.0)}


def by_range(rows: Floats) -> dict[str, Floats]:
    extent = Extent.of(rows)
    return extent.scaling(extent.low, extent.high - extent.low)


def by_deviation(rows: Floats) -> dict[str, Floats]:
    extent = Extent.of(rows)

    def shifted(block: Floats) -> Floats:
        moved = block * extent.unit
        moved -= extent.low  # so that a huge offset costs the sums no digits
        return moved

    def squared(block: Floats) -> Floats:
        moved = shifted(block)
        moved -= mean
        return np.square(moved, out=moved)

    mean = _column_means(rows, shifted)
    return extent.scaling(extent.low + mean, np.sqrt(_column_means(rows, squared)))


def _column_means(rows: Floats, term: Callable[[Floats], Floats]) -> Floats:
    """Block by block, so that no copy of a large table is made."""
    totals, counts = np.zeros(rows.shape[1]), np.full(rows.shape[1], len(rows))
    for span in block_slices(len(rows), max(BLOCK // (rows.shape[1] or 1), 16)):
        terms = term(rows[span])
        sums = np.einsum("ij->j", terms)
        if np.isnan(sums).any():
            sums = np.nansum(terms, axis=0)
            counts -= np.isnan(terms).sum(axis=0)
        totals += sums
    return np.asarray(totals / counts.clip(min=1))


def quantiles(rows: Floats, count: int) -> Floats:
    """For each column, `count` evenly spaced quantiles. One sort beats `np.quantile`'s passes."""
    ordered = np.array(rows.T, order="C")
    ordered.sort()
    below, remainder = np.divmod(np.arange(count) * (len(rows) - 1), max(count - 1, 1))
    lower, upper = ordered[:, below], ordered[:, below + (remainder > 0)]
    values: Floats = lower + (upper - lower) * (remainder / max(count - 1, 1))
    return values
