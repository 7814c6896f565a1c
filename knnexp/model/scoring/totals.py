"""Totals that add up over rows, blocks and folds, from which most scores follow.

A total's first axis is the weighting of the rows (a fold, or a bootstrap draw) and its second the
setting. Those named `class_*` have a third, the class. A regression's are in `unit`s.
"""

import math

import numpy as np

from knnexp.utils.arrays import Array, Floats

TOTALS = frozenset(
    {"count", "class_rows", "class_correct", "class_predicted", "share_error"}
    | {"absolute_error", "squared_error", "target_sum", "target_squares"}
)


def power_of_two_scale(values: Array) -> float:
    """Find a power of two near the largest value: an exact divisor that keeps squares finite."""
    largest = float(np.abs(values).max(initial=0.0, where=np.isfinite(values)))
    _, exponent = math.frexp(largest)
    return math.ldexp(1.0, exponent - 1)


def error_totals(
    predicted: Floats, truth: Array, weights: Floats, unit: float
) -> dict[str, Floats]:
    """Total a regression's absolute and squared errors, as weightings × settings."""
    errors = (predicted - truth).T / unit
    return {"absolute_error": weights @ np.abs(errors), "squared_error": weights @ errors**2}


def target_totals(
    truth: Array, weights: Floats, classes: int, centre: float, unit: float
) -> dict[str, Floats]:
    """Compute the totals that no setting changes.

    A regression's targets are measured from `centre`, so that large values lose no digits.
    """
    totals = {"count": weights.sum(axis=1, keepdims=True)}
    if classes:
        class_rows = [[np.bincount(truth, weighting, classes)] for weighting in weights]
        return totals | {"class_rows": np.array(class_rows)}
    targets = (truth - centre)[:, None] / unit
    return totals | {"target_sum": weights @ targets, "target_squares": weights @ targets**2}
