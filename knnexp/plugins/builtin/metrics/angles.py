"""Metrics on the direction of a row.

For rows of length 1, 1 − cos = ‖a − b‖² / 2. That form loses no digits at small angles, is
exactly 0 for equal rows, and lets the engine search as it does for the Euclidean distance.
"""

from collections.abc import Callable

import numpy as np

from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.metrics.norms import squared
from knnexp.plugins.builtin.rescaling import distinct
from knnexp.plugins.components import Metric
from knnexp.utils.arrays import Floats

# The square of an angle of 1e-11 radians. Normalising parallel rows leaves less than this.
ROUNDING_NOISE = 1e-22


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays as it is."""
    # Dividing by the largest value first keeps the squares finite.
    largest = np.abs(rows).max(axis=1, keepdims=True, initial=0.0)
    scaled: Floats = np.divide(rows, np.where(largest, largest, 1.0), order="C")
    lengths = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
    scaled /= lengths.clip(min=1.0)[:, None]
    return scaled


def directions(rows: Floats) -> Floats:
    """Scale each row to length 1, and add a column that is 1 only for a row of zeros.

    A row of zeros so gets a direction of its own, at right angles to every other.
    """
    squared_lengths = np.einsum("ij,ij->i", rows, rows)
    is_ordinary = (squared_lengths > 1e-200) & (squared_lengths < 1e200)
    # Where the square is near underflow or overflow, the row takes the slower, safer way below.
    extreme = np.flatnonzero(~is_ordinary)
    squared_lengths[extreme] = 1.0
    normalised = np.empty((len(rows), rows.shape[1] + 1))
    np.einsum("ij,i->ij", rows, 1 / np.sqrt(squared_lengths), out=normalised[:, :-1])
    normalised[:, -1] = 0.0
    if len(extreme):
        extreme_rows = rows[extreme]
        normalised[extreme, :-1] = unit_rows(extreme_rows)
        normalised[extreme, -1] = ~extreme_rows.any(axis=1)
    return normalised


def centred_directions(rows: Floats) -> Floats:
    """Subtract each row's mean, and return the `directions`. A constant row counts as zeros."""
    low = rows.min(axis=1, keepdims=True)
    high = rows.max(axis=1, keepdims=True)
    varies = distinct(low, high)
    shifted = unit_rows((rows - low) * varies)
    return directions(shifted - shifted.mean(axis=1, keepdims=True))


def one_minus_cosine(total: float) -> float:
    """Turn the squared distance between two rows of length 1 into 1 − cos."""
    return 0.0 if total < ROUNDING_NOISE else total / 2


def _angle_metric(name: str, prepare: Callable[[Floats], Floats], description: str) -> Metric:
    return Metric(
        name,
        description=description,
        prepare=prepare,
        per_feature=squared,
        finish=one_minus_cosine,
        categories="one_hot",
        bound=Bound("l2", factor=0.5, power=2, slack=ROUNDING_NOISE),
    )


METRICS = [
    _angle_metric("cosine", directions, "1 − the cosine of the angle between two rows."),
    _angle_metric("correlation", centred_directions, "1 − the correlation between two rows."),
]
