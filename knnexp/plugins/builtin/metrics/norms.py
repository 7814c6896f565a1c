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
    return abs(a - b)


def squared(a: float, b: float) -> float:
    return (a - b) * (a - b)


def square_root(total: float) -> float:
    return math.sqrt(total)


def differs(a: float, b: float) -> float:
    return 1.0 if a != b else 0.0


def gaps_as_values(rows: Floats) -> Floats:
    """A gap is one more value: it equals a gap, and nothing else."""
    gaps = np.isnan(rows)
    return np.where(gaps, sys.float_info.max, rows) if gaps.any() else rows


def rescaled_norm(a: Floats, b: Floats, categorical: Mask, weights: Floats, p: float) -> float:
    """The p-norm in units of the largest difference, whose powers cannot overflow or vanish."""
    largest = 0.0
    for j in range(len(a)):
        if weights[j] > 0:
            largest = max(largest, differs(a[j], b[j]) if categorical[j] else abs(a[j] - b[j]))
    if largest == 0 or math.isinf(largest):
        return largest
    total = 0.0
    for j in range(len(a)):
        if weights[j] > 0:
            difference = differs(a[j], b[j]) if categorical[j] else abs(a[j] - b[j])
            total += weights[j] * (difference / largest) ** p
    return largest * math.pow(total, 1 / p)


def rescaled_euclidean(a: Floats, b: Floats, categorical: Mask, weights: Floats) -> float:
    return rescaled_norm(a, b, categorical, weights, 2.0)


class MinkowskiOptions(Options):
    p: float = Field(2.0, ge=0.1, description="The power: 1 is Manhattan and 2 is Euclidean.")


def powered(a: float, b: float, p: float) -> float:
    """|a − b| ** p. The usual powers avoid `pow`, which is slow and does not vectorise."""
    d = abs(a - b)
    if p == 1:
        return d
    if p == 2:
        return d * d
    if p == 3:
        return d * d * d
    if p == 4:
        return (d * d) * (d * d)
    if p == 1.5:
        return d * math.sqrt(d)
    if p == 0.5:
        return math.sqrt(d)
    return d**p  # type: ignore[no-any-return]


def pth_root(total: float, p: float) -> float:
    return math.pow(total, 1 / p)


def minkowski_bound(p: float, weights: Floats) -> Bound | None:
    """The nearest norm that the engine knows, by the inequality between power means."""
    used = weights[weights > 0]
    if not len(used):
        return None
    if p <= 1:
        return Bound("l1", float(used.min() ** (1 / p - 1)))
    if p < 1.8:
        return Bound("l1", float(used.sum() ** (1 / p - 1)))
    if p <= 2:
        return Bound("l2", float(used.min() ** (1 / p - 1 / 2)))
    if p <= 4:
        return Bound("l2", float(used.sum() ** (1 / p - 1 / 2)))
    return Bound("max", float(used.max() ** (1 / p - 1)))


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
        prepare=gaps_as_values,
        per_feature=operator.ne,
        gaps=True,
        raw=True,
        bound=Bound("l0"),
    ),
]
