"""Bounds for a predicted value, from the model's errors on held-out rows with like predictions.

Errors often grow with the prediction, and are often lopsided. So a query's bounds are quantiles of
the signed errors of the twelfth of the held-out rows whose predictions are nearest to its own.
"""

import math
from dataclasses import dataclass

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Floats, Ints

WINDOW_SHARE = 1 / 12
MIN_WINDOW_ROWS = 60
MAX_WINDOWS = 200
MIN_FOLDS_FOR_TREND = 3
MIN_TREND_CORRELATION = 0.8
ROUNDING = 1e-9


@dataclass(frozen=True)
class Intervals:
    """Holds held-out predictions in ascending order, each with its truth less the prediction."""

    predictions: Floats
    errors: Floats

    @classmethod
    def fit(cls, predictions: Floats, truth: Floats, periods: Ints | None) -> "Intervals":
        """Sort the held-out results. Under time folds, `periods` has each row's fold."""
        errors = truth - predictions
        if periods is not None:
            errors = errors * _drift_factors(errors, periods)
        tie_breakers = np.random.default_rng(0).random(len(errors))
        order = np.lexsort((tie_breakers, predictions))
        return cls(predictions[order], errors[order])

    def bounds(self, predictions: Floats, level: float) -> tuple[Floats, Floats]:
        """Return the low and high bounds that hold the share `level` of such rows."""
        n_rows = len(self.errors)
        tail = (1 - level) / 2
        size = max(round(WINDOW_SHARE * n_rows), MIN_WINDOW_ROWS, math.ceil(1 / tail))
        if size > n_rows:
            half_width = self._symmetric_half_width(level)
            return predictions - half_width, predictions + half_width
        starts = np.unique(np.linspace(0, n_rows - size, MAX_WINDOWS).round().astype(np.int64))
        windows = np.lib.stride_tricks.sliding_window_view(self.errors, size)[starts]
        # By this method a quantile of n errors leaves, on average, that share of new ones below it.
        lows, highs = np.quantile(windows, [tail, 1 - tail], axis=1, method="weibull")
        first = np.searchsorted(self.predictions, predictions, "left")
        last = np.searchsorted(self.predictions, predictions, "right")
        wanted_start = (first + last - size) / 2
        low = np.interp(wanted_start, starts, lows).clip(max=0)
        high = np.interp(wanted_start, starts, highs).clip(min=0)
        return predictions + low, predictions + high

    def _symmetric_half_width(self, level: float) -> float:
        """Take the errors' sizes together, where there are too few to tell the two sides apart."""
        n_rows = len(self.errors)
        rank = math.ceil((n_rows + 1) * level - ROUNDING)
        if rank > n_rows:
            needed = math.ceil(level / (1 - level) - ROUNDING)
            raise KnnexpError(
                f"An interval of {level:g} needs {needed} held-out rows, not {n_rows}."
            )
        return float(np.sort(np.abs(self.errors))[rank - 1])


def _drift_factors(errors: Floats, periods: Ints) -> Floats:
    """If the errors grow from fold to fold, scale each to the size expected in the next."""
    _, period_of_row = np.unique(periods, return_inverse=True)
    sizes = np.bincount(period_of_row, np.abs(errors)) / np.bincount(period_of_row)
    steps = np.arange(len(sizes))
    if len(sizes) < MIN_FOLDS_FOR_TREND or not sizes.min() > 0 or np.ptp(sizes) == 0:
        return np.ones(len(errors))
    if np.corrcoef(steps, sizes)[0, 1] < MIN_TREND_CORRELATION:
        return np.ones(len(errors))
    slope, intercept = np.polyfit(steps, sizes, 1)
    next_size = max(intercept + slope * len(sizes), sizes[-1])
    return np.asarray(next_size / sizes[period_of_row])
