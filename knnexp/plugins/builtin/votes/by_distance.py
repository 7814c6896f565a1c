"""Votes that weight the neighbours by distance or rank.

Only the ratios between one query's weights matter. `beyond` is the distance of neighbour k + 1.
"""

from statistics import NormalDist

import numpy as np

from knnexp.plugins.components import Vote
from knnexp.utils.arrays import Floats


def majority(distances: Floats) -> Floats:
    """Give every neighbour the same weight."""
    return np.ones(distances.shape[1])


def inverse(distances: Floats) -> Floats:
    """Weight by 1 / distance. Exact matches vote alone.

    Distances are taken in units of the nearest one, so that a weight cannot overflow.
    """
    return _ratio(distances[:, :1], distances)


def inverse_square(distances: Floats) -> Floats:
    """Weight by 1 / distance²."""
    return np.square(inverse(distances))


def dudani(distances: Floats) -> Floats:
    """Weight linearly, from 1 at the nearest distance to 0 at the k-th."""
    nearest = distances[:, :1]
    farthest = distances[:, -1:]
    return _ratio(farthest - distances, farthest - nearest)


def rank(distances: Floats, k: int) -> Floats:
    """Give the nearest neighbour the weight k, the next k − 1, and so on."""
    return np.arange(k, 0, -1, dtype=np.float64)


def triangular(distances: Floats, beyond: Floats) -> Floats:
    """Weight by a line that falls to 0 at `beyond`."""
    return 1 - _ratio(distances, beyond)


def epanechnikov(distances: Floats, beyond: Floats) -> Floats:
    """Weight by a parabola that falls to 0 at `beyond`."""
    return 1 - np.square(_ratio(distances, beyond))


def gaussian(distances: Floats, beyond: Floats, k: int) -> Floats:
    """Weight by a normal density, with `beyond` at its 1 / (2(k + 1)) tail quantile."""
    quantile = NormalDist().inv_cdf(1 / (2 * (k + 1)))
    return np.exp(-0.5 * quantile**2 * np.square(_ratio(distances, beyond)))


def optimal(distances: Floats, k: int, dimension: int) -> Floats:
    """Return Samworth's weights, which minimise the asymptotic error in `dimension` columns."""
    steps = np.diff(np.arange(k + 1) ** (1 + 2 / dimension))
    slope = dimension / (2 * k ** (2 / dimension))
    weights: Floats = (1 + dimension / 2 - slope * steps) / k
    return weights.clip(min=0)


def _ratio(part: Floats, whole: Floats) -> Floats:
    """Return part / whole for 0 ≤ part ≤ whole, where 0/0 counts as 1."""
    with np.errstate(invalid="ignore"):
        ratio = part / whole
    return np.fmin(ratio, 1.0, out=ratio)


VOTES = [
    Vote("majority", description="One vote each.", weights=majority, same_for_every_k=True),
    Vote(
        "distance",
        description="Nearer rows count more: 1 / distance.",
        weights=inverse,
        same_for_every_k=True,
    ),
    Vote(
        "inverse_square",
        description="1 / distance².",
        weights=inverse_square,
        same_for_every_k=True,
    ),
    Vote("dudani", description="From 1 at the nearest distance to 0 at the k-th.", weights=dudani),
    Vote("rank", description="k for the first place, down to 1 for the last.", weights=rank),
    Vote("triangular", description="A line that ends at place k + 1.", weights=triangular),
    Vote("epanechnikov", description="A parabola that ends at place k + 1.", weights=epanechnikov),
    Vote("gaussian", description="A bell as wide as place k + 1 is far.", weights=gaussian),
    Vote("optimal", description="Samworth's weights by place.", weights=optimal),
]
