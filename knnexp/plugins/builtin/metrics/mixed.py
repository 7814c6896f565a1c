"""Metrics for numbers and categories, with their own scaling and rule for missing values."""

import math
from typing import Any

import numpy as np

from knnexp.engine.search.bounds import Bound
from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.metrics.norms import absolute, square_root, squared
from knnexp.plugins.builtin.rescaling import by_deviation, by_range, rescale
from knnexp.plugins.components import Metric, Training
from knnexp.utils.arrays import Floats, Ints

HVDM_DEVIATIONS = 4  # hvdm divides a numeric column by this many standard deviations


def fit_ranges(training: Training) -> dict[str, Floats]:
    """Fit a scaling of the numbers to their training range, which leaves category codes alone."""
    scaling = by_range(training.rows)
    for name, neutral in {"unit": 1.0, "centre": 0.0, "spread": 1.0}.items():
        scaling[name] = np.where(training.categorical, neutral, scaling[name])
    return scaling


def gower_bound(weights: Floats) -> Bound | None:
    """Bound Gower's distance by Manhattan's: a missing value only shrinks the mean's divisor."""
    if not weights.any():
        return None
    return Bound("l1", 1 / float(weights.sum()))


def squared_or_one(a: float, b: float) -> float:
    """Return the squared difference, or 1 if a value is missing."""
    term = squared(a, b)
    return 1.0 if math.isnan(term) else term


def fit_hvdm(training: Training) -> dict[str, Any]:
    """Fit the scaling of the numbers, and the class probabilities of each category."""
    if training.target is None or not training.classes:
        raise KnnexpError("It learns from class labels, and there are none. Use 'heom'.")
    profiles = {}
    embedded_widths = np.ones(len(training.weights), dtype=np.int64)
    for column in np.flatnonzero(training.categorical):
        codes, probabilities = _class_probabilities(
            training.rows[:, column], training.target, training.classes
        )
        profiles[int(column)] = (codes, probabilities)
        embedded_widths[column] = probabilities.shape[1]
    scaling = by_deviation(training.rows)
    scaling["spread"] *= HVDM_DEVIATIONS
    # A missing value costs its column's weight, shared among the columns that it is embedded in.
    gap_cost = np.repeat(training.weights / embedded_widths, embedded_widths)
    return {"scaling": scaling, "profiles": profiles, "gap_cost": gap_cost}


def _class_probabilities(column: Floats, target: Ints, classes: int) -> tuple[Floats, Floats]:
    """Return a column's sorted category codes, and P(class | code) for each.

    A last row of zeros is for categories that the training rows do not have.
    """
    is_present = ~np.isnan(column)
    codes, code_index = np.unique(column[is_present], return_inverse=True)
    cells = code_index * classes + target[is_present]
    counts = np.bincount(cells, minlength=(len(codes) + 1) * classes).reshape(-1, classes)
    probabilities = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    if len(probabilities) < classes:
        # With many classes, a rotation keeps every distance and needs a column per code at most.
        unique_rows, row_index = np.unique(probabilities, axis=0, return_inverse=True)
        rotated = np.linalg.qr(unique_rows.T).R.T
        probabilities = rotated[row_index.ravel()]
    return codes, probabilities


def embed_hvdm(
    rows: Floats,
    weights: Floats,
    scaling: dict[str, Floats],
    profiles: dict[int, tuple[Floats, Floats]],
) -> Floats:
    """Scale the numbers, replace each category by its class probabilities, and apply weights."""
    scaled = rescale(rows, **scaling)
    blocks = [values[:, None] for values in scaled.T]
    for column, (codes, probabilities) in profiles.items():
        values = rows[:, column]
        is_known = np.isin(values, codes)
        code_index = np.where(is_known, np.searchsorted(codes, values), -1)
        blocks[column] = np.where(np.isnan(values)[:, None], np.nan, probabilities[code_index])
    factors = np.sqrt(weights)  # the differences are squared later
    return np.hstack([block * factor for block, factor in zip(blocks, factors, strict=True)])


def squared_or_gap(a: float, b: float, gap_cost: float) -> float:
    """Return the squared difference, or `gap_cost` if a value is missing."""
    term = squared(a, b)
    return gap_cost if math.isnan(term) else term


METRICS = [
    Metric(
        "gower",
        description="The mean range-scaled difference over the columns that both rows have.",
        fit=fit_ranges,
        prepare=rescale,
        per_feature=absolute,
        combine="mean",
        gaps=True,
        raw=True,
        bound=gower_bound,
    ),
    Metric(
        "heom",
        description="Euclidean on range-scaled differences, where a missing value differs by 1.",
        fit=fit_ranges,
        prepare=rescale,
        per_feature=squared_or_one,
        finish=square_root,
        gaps=True,
        raw=True,
        bound=Bound("l2"),
    ),
    Metric(
        "hvdm",
        description="Like heom, but categories are near when they predict the same classes.",
        tasks=("classification",),
        fit=fit_hvdm,
        prepare=embed_hvdm,
        per_feature=squared_or_gap,
        finish=square_root,
        categories="codes",
        gaps=True,
        raw=True,
        bound=Bound("l2"),
    ),
]
