"""Metrics that are a norm of the difference between two rows."""

import math
import operator
import sys

import numpy as np
from pydantic import Field

from knnexp.engine.search.bounds import Bound
from knnexp.plugins.components import Metric, Options
from knnexp.utils.arrays import Floats, Mask


def absolute(a: float, b: float) -> float:
    """Return |a − b|."""
    return abs(a - b)


def squared(a: float, b: float) -> float:
    """Return (a − b)²."""
    return (a - b) * (a - b)


def square_root(total: float) -> float:
    """Turn a sum of squares into a distance."""
    return math.sqrt(total)


def differs(a: float, b: float) -> float:
    """Return 1 if the values differ, and otherwise 0."""
    return 1.0 if a != b else 0.0


def missing_as_value(rows: Floats) -> Floats:
    """Replace NaN by a number, so that a missing value equals another, and nothing else."""
    is_missing = np.isnan(rows)
    if not is_missing.any():
        return rows
    return np.where(is_missing, sys.float_info.max, rows)


def rescaled_norm(a: Floats, b: Floats, categorical: Mask, weights: Floats, p: float) -> float:
    """Compute the p-norm in units of the largest difference, so no power overflows or vanishes."""
    largest = 0.0
    for j in range(len(a)):
        if weights[j] > 0:
            difference = differs(a[j], b[j]) if categorical[j] else abs(a[j] - b[j])
            largest = max(largest, difference)
    if largest == 0 or math.isinf(largest):
        return largest
    total = 0.0
    for j in range(len(a)):
        if weights[j] > 0:
            difference = differs(a[j], b[j]) if categorical[j] else abs(a[j] - b[j])
            total += weights[j] * (difference / largest) ** p
    return largest * math.pow(total, 1 / p)


def rescaled_euclidean(a: Floats, b: Floats, categorical: Mask, weights: Floats) -> float:
    """Compute the Euclidean distance where its squares would overflow or vanish."""
    return rescaled_norm(a, b, categorical, weights, 2.0)


class MinkowskiOptions(Options):
    """The options of the `minkowski` metric."""

    p: float = Field(2.0, ge=0.1, description="The power: 1 is Manhattan and 2 is Euclidean.")


def powered(a: float, b: float, p: float) -> float:
    """Return |a − b| ** p. The usual powers avoid `pow`, which is slow and does not vectorise."""
    difference = abs(a - b)
    if p == 1:
        return difference
    if p == 2:
        return difference * difference
    if p == 3:
        return difference * difference * difference
    if p == 4:
        return (difference * difference) * (difference * difference)
    if p == 1.5:
        return difference * math.sqrt(difference)
    if p == 0.5:
        return math.sqrt(difference)
    return difference**p  # type: ignore[no-any-return]


def pth_root(total: float, p: float) -> float:
    """Turn a sum of p-th powers into a distance."""
    return math.pow(total, 1 / p)


def minkowski_bound(p: float, weights: Floats) -> Bound | None:
    """Bound it by the nearest norm that the engine knows, by the power mean inequality."""
    positive_weights = weights[weights > 0]
    if not len(positive_weights):
        return None
    if p <= 1:
        return Bound("l1", float(positive_weights.min() ** (1 / p - 1)))
    if p < 1.8:
        return Bound("l1", float(positive_weights.sum() ** (1 / p - 1)))
    if p <= 2:
        return Bound("l2", float(positive_weights.min() ** (1 / p - 1 / 2)))
    if p <= 4:
        return Bound("l2", float(positive_weights.sum() ** (1 / p - 1 / 2)))
    return Bound("max", float(positive_weights.max() ** (1 / p - 1)))


METRICS = [
    Metric(
        "euclidean",
        description="The straight-line distance.",
        per_feature=squared,
        finish=square_root,
        fallback=rescaled_euclidean,
        bound=Bound("l2"),
    ),
    Metric(
        "manhattan",
        description="The sum of the differences.",
        per_feature=absolute,
        bound=Bound("l1"),
    ),
    Metric(
        "chebyshev",
        description="The largest difference.",
        per_feature=absolute,
        combine="max",
        bound=Bound("max"),
    ),
    Metric(
        "minkowski",
        description="The p-th root of the sum of the differences to the power p.",
        options=MinkowskiOptions,
        per_feature=powered,
        finish=pth_root,
        fallback=rescaled_norm,
        bound=minkowski_bound,
    ),
    Metric(
        "hamming",
        description="The number of columns that differ.",
        prepare=missing_as_value,
        per_feature=operator.ne,
        gaps=True,
        raw=True,
        bound=Bound("l0"),
    ),
]
