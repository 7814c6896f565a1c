"""Metrics on the direction of a row.

For rows of length 1, 1 − cos = ‖a − b‖² / 2. That form loses no digits at small angles, is
exactly 0 for equal rows, and lets the engine search as it does for the Euclidean distance.
"""

import numpy as np

from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.metrics.norms import squared
from knnexp.plugins.builtin.rescaling import distinct
from knnexp.plugins.components import Metric
from knnexp.utils.arrays import Floats

# The square of an angle of 1e-11 radians. Normalising parallel rows leaves less than this.
ROUNDING_NOISE = 1e-22


def unit_rows(rows: Floats) -> Floats:
    """Rows of length 1, or of zeros. Dividing by the largest value first keeps squares finite."""
    largest = np.abs(rows).max(axis=1, keepdims=True, initial=0.0)
    scaled: Floats = np.divide(rows, np.where(largest, largest, 1.0), order="C")
    scaled /= np.sqrt(np.einsum("ij,ij->i", scaled, scaled)).clip(min=1.0)[:, None]
    return scaled


def directions(rows: Floats) -> Floats:
    """A row of zeros gets a direction of its own, at right angles to every other."""
    squares = np.einsum("ij,ij->i", rows, rows)
    extreme = np.flatnonzero(~((squares > 1e-200) & (squares < 1e200)))
    squares[extreme] = 1.0
    out = np.empty((len(rows), rows.shape[1] + 1))
    np.einsum("ij,i->ij", rows, 1 / np.sqrt(squares), out=out[:, :-1])
    out[:, -1] = 0.0
    if len(extreme):
        out[extreme] = np.column_stack([unit_rows(rows[extreme]), ~rows[extreme].any(axis=1)])
    return out


def centred_directions(rows: Floats) -> Floats:
    low, high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
    shifted = unit_rows((rows - low) * distinct(low, high))
    return directions(shifted - shifted.mean(axis=1, keepdims=True))


def one_minus_cosine(total: float) -> float:
    return 0.0 if total < ROUNDING_NOISE else total / 2


METRICS = [
    Metric(
        name,
        description=description,
        prepare=prepare,
        per_feature=squared,
        finish=one_minus_cosine,
        categories="one_hot",
        bound=Bound("l2", factor=0.5, power=2, slack=ROUNDING_NOISE),
    )
    for name, prepare, description in [
        ("cosine", directions, "1 − the cosine of the angle between two rows."),
        ("correlation", centred_directions, "1 − the correlation between two rows."),
    ]
]
