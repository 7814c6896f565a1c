"""Votes that fit a small model to each query's neighbours.

A row's `membership` divides its ridge, so a tied row that half belongs has half the say.
"""

import numpy as np
from pydantic import Field

from knnexp.plugins.components import Options, Vote
from knnexp.utils.arrays import Floats, Ints, Mask

AUTO_K = (8, 16, 32)  # the cost is cubic in k, and more neighbours gained nothing on public tables
MOST_TIED = 32
WILDEST = 100  # the summed size of weights that add up to 1, past which the fit has broken down
ABSENT = 1e-15  # the membership of a place that is padding


class KrigingOptions(Options):
    ridge: float = Field(0.01, ge=1e-6, description="The noise in a label; more is smoother.")


def kriging(
    distances: Floats, between: Floats, beyond: Floats, membership: Floats, ridge: float
) -> Floats:
    """Neighbours that lie close together say the same thing, and so share their weight."""
    width = -np.where(beyond > 0, beyond, 1.0)
    similar = np.exp(np.divide(between, width[:, :, None], out=between), out=between)
    return _best_weights(similar, ridge, np.exp(distances / width), membership)


class LocalLinearOptions(Options):
    ridge: float = Field(0.1, ge=1e-6, description="How firmly the slopes are held to 0.")


def local_linear(
    distances: Floats,
    neighbours: Floats,
    query: Floats,
    categorical: Mask,
    column_weights: Floats,
    beyond: Floats,
    membership: Floats,
    ridge: float,
) -> Floats:
    """Ridge regression on the neighbours' offsets from the query, read at the query."""
    offsets = _offsets(neighbours, query, categorical, column_weights)
    products = offsets @ offsets.transpose(0, 2, 1)
    lengths = np.einsum("qii,qi->q", products, membership) / membership.sum(axis=1)
    products /= np.where(lengths > 0, lengths, 1.0)[:, None, None]
    nearness = 1.05 - np.square(distances / np.where(beyond > 0, beyond, 1.0)).clip(max=1)
    return _best_weights(products, ridge / nearness, np.zeros(distances.shape), membership)


def _best_weights(
    similar: Floats, noise: Floats | float, to_query: Floats, membership: Floats
) -> Floats:
    """The unbiased weights of least variance: K⁻¹(c + μ1), with μ such that they sum to 1."""
    from knnexp.engine.small_systems import solve_symmetric  # numba is slow to import

    np.einsum("qii->qi", similar)[:] += noise / membership.clip(min=ABSENT)
    sides = np.stack([to_query, np.ones(to_query.shape)], axis=1)
    own, even = solve_symmetric(similar, sides).transpose(1, 0, 2) * (membership > 0)
    weights = own + even * ((1 - own.sum(axis=1)) / even.sum(axis=1))[:, None]
    # A plugin's distance need not give a positive definite K.
    sound = np.abs(weights).sum(axis=1, keepdims=True) < WILDEST
    return np.where(sound, weights, membership)


def _offsets(neighbours: Floats, query: Floats, categorical: Mask, weights: Floats) -> Floats:
    """A category is off by 1 or by 0, and a gap by 0."""
    neighbours -= query[:, None]
    if not np.isfinite(neighbours.sum()):
        neighbours[~(np.abs(neighbours) < 1e300)] = 0
    if categorical.any():
        neighbours[:, :, categorical] = neighbours[:, :, categorical] != 0
    return neighbours if (weights == 1).all() else neighbours * np.sqrt(weights)


def local_mean(
    neighbours: Floats,
    query: Floats,
    categorical: Mask,
    column_weights: Floats,
    targets: Ints,
    membership: Floats,
    classes: int,
) -> Floats:
    """Shares in proportion to 1 / (the squared distance to each class's local mean)."""
    offsets = _offsets(neighbours, query, categorical, column_weights)
    offsets *= membership[:, :, None]
    starts = np.flatnonzero(np.diff(targets[0], prepend=-1))  # the places go class by class
    means = np.add.reduceat(offsets, starts, 1) / np.add.reduceat(membership, starts, 1)[:, :, None]
    squares = np.full((len(query), classes), np.inf)
    squares[:, targets[0, starts]] = np.nan_to_num(np.square(means).sum(axis=2), nan=np.inf)
    # A mean may fall on the query by symmetry, which rounding must not decide.
    squares[squares < 1e-24 * np.einsum("qpc,qpc->q", offsets, offsets)[:, None]] = 0
    return np.asarray(np.fmin(squares.min(axis=1, keepdims=True) / squares, 1.0))


def median(targets: Floats, membership: Floats) -> Floats:
    order = np.argsort(targets, axis=1)
    below = np.take_along_axis(membership, order, axis=1).cumsum(axis=1)
    sides = (below >= below[:, -1:] * half for half in (0.5 - 1e-12, 0.5 + 1e-12))
    ordered, queries = np.take_along_axis(targets, order, axis=1), np.arange(len(targets))
    low, high = (ordered[queries, side.argmax(axis=1)] for side in sides)
    return np.asarray(low / 2 + high / 2)


VOTES = [
    Vote(
        "median",
        description="The median of the neighbours' values.",
        decide=median,
        tasks=("regression",),
    ),
    Vote(
        "local_mean",
        description="The class whose k nearest rows have the nearest mean.",
        decide=local_mean,
        each_class=True,
        auto_k=(1, 2, 3, 5, 8, 16, 32),
        tasks=("classification",),
    ),
    Vote(
        "kriging",
        description="Weights that allow for how near the neighbours are to each other.",
        options=KrigingOptions,
        decide=kriging,
        returns_weights=True,
        most_tied=MOST_TIED,
        auto_k=AUTO_K,
    ),
    Vote(
        "local_linear",
        description="A plane through the neighbours, read at the new row.",
        options=LocalLinearOptions,
        decide=local_linear,
        returns_weights=True,
        most_tied=MOST_TIED,
        auto_k=AUTO_K,
    ),
]
