"""Metrics for tables of numbers and categories, with their own scaling and rule for gaps."""

import math
from typing import Any

import numpy as np

from knnexp.engine.search.bounds import Bound
from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.metrics.norms import absolute, square_root, squared
from knnexp.plugins.builtin.rescaling import by_deviation, by_range, rescale
from knnexp.plugins.components import Metric, Training
from knnexp.utils.arrays import Floats, Ints

HVDM_DEVIATIONS = 4


def fit_ranges(training: Training) -> dict[str, Floats]:
    """Numbers go to their training range; category codes stay as they are."""
    scaling = by_range(training.rows)
    for name, neutral in {"unit": 1.0, "centre": 0.0, "spread": 1.0}.items():
        scaling[name] = np.where(training.categorical, neutral, scaling[name])
    return scaling


def gower_bound(weights: Floats) -> Bound | None:
    """Leaving out a column only shrinks the mean's divisor."""
    return Bound("l1", 1 / float(weights.sum())) if weights.any() else None


def squared_or_one(a: float, b: float) -> float:
    term = squared(a, b)
    return 1.0 if math.isnan(term) else term


def fit_hvdm(training: Training) -> dict[str, Any]:
    """A category becomes its class shares, between which the distance is Euclidean."""
    if training.target is None or not training.classes:
        raise KnnexpError("It learns from class labels, and there are none. Use 'heom'.")
    profiles = {
        int(j): _class_shares(training.rows[:, j], training.target, training.classes)
        for j in np.flatnonzero(training.categorical)
    }
    widths = np.ones(len(training.weights), dtype=np.int64)
    widths[training.categorical] = [shares.shape[1] for _, shares in profiles.values()]
    scaling = by_deviation(training.rows)
    scaling["spread"] *= HVDM_DEVIATIONS
    gap_cost = np.repeat(training.weights / widths, widths)
    return {"scaling": scaling, "profiles": profiles, "gap_cost": gap_cost}


def _class_shares(column: Floats, target: Ints, classes: int) -> tuple[Floats, Floats]:
    """The codes in order, and P(class | code) for each. A last row of zeros is for unseen ones."""
    present = ~np.isnan(column)
    codes, place = np.unique(column[present], return_inverse=True)
    counts = np.bincount(place * classes + target[present], minlength=(len(codes) + 1) * classes)
    counts = counts.reshape(-1, classes)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    if len(shares) < classes:
        # With many classes, a rotation keeps every distance and needs a column per code at most.
        different, place = np.unique(shares, axis=0, return_inverse=True)
        shares = np.linalg.qr(different.T).R.T[place.ravel()]
    return codes, shares


def embed_hvdm(
    rows: Floats,
    weights: Floats,
    scaling: dict[str, Floats],
    profiles: dict[int, tuple[Floats, Floats]],
) -> Floats:
    parts = list(rescale(rows, **scaling).T[:, :, None])
    for j, (codes, shares) in profiles.items():
        place = np.where(np.isin(rows[:, j], codes), np.searchsorted(codes, rows[:, j]), -1)
        parts[j] = np.where(np.isnan(rows[:, j, None]), np.nan, shares[place])
    return np.hstack([part * root for part, root in zip(parts, np.sqrt(weights), strict=True)])


def squared_or_gap(a: float, b: float, gap_cost: float) -> float:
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
        description="Euclidean on range-scaled differences, where a gap differs by 1.",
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
