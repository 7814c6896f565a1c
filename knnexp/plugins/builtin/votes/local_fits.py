"""Votes that fit a small model to each query's neighbours.

A neighbour's `membership` is 1, or a fraction where several rows tie for the last place. It divides
the row's ridge, so a tied row with the membership 0.5 counts half as much.
"""

import numpy as np
from pydantic import Field

from knnexp.plugins.components import Options, Vote
from knnexp.utils.arrays import Floats, Ints, Mask

AUTO_K = (8, 16, 32)  # the cost is cubic in k, and more neighbours gained nothing on public tables
MAX_TIED_ROWS = 32
# The weights add up to 1. If their absolute values add up to this much, the fit has broken down.
MAX_ABSOLUTE_WEIGHT_SUM = 100
MIN_MEMBERSHIP = 1e-15  # stands in for the 0 of a place that is only padding
MAX_OFFSET = 1e300


class KrigingOptions(Options):
    """The options of the `kriging` vote."""

    ridge: float = Field(0.01, ge=1e-6, description="The noise in a label; more is smoother.")


def kriging(
    distances: Floats, between: Floats, beyond: Floats, membership: Floats, ridge: float
) -> Floats:
    """Weight the neighbours by ordinary kriging, with an exponential kernel.

    Neighbours that lie close together say the same thing, and so share their weight.
    """
    negative_width = -np.where(beyond > 0, beyond, 1.0)
    # `between` is queries × k × k, so it is overwritten and not copied.
    exponents = np.divide(between, negative_width[:, :, None], out=between)
    covariance = np.exp(exponents, out=exponents)
    query_covariance = np.exp(distances / negative_width)
    return _best_weights(covariance, ridge, query_covariance, membership)


class LocalLinearOptions(Options):
    """The options of the `local_linear` vote."""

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
    """Weight the neighbours as a ridge regression on their offsets does, read at the query."""
    offsets = _offsets(neighbours, query, categorical, column_weights)
    gram = offsets @ offsets.transpose(0, 2, 1)
    mean_squared_offset = np.einsum("qii,qi->q", gram, membership) / membership.sum(axis=1)
    gram /= np.where(mean_squared_offset > 0, mean_squared_offset, 1.0)[:, None, None]
    relative_distances = distances / np.where(beyond > 0, beyond, 1.0)
    nearness = 1.05 - np.square(relative_distances).clip(max=1)
    return _best_weights(gram, ridge / nearness, np.zeros(distances.shape), membership)


def _best_weights(
    covariance: Floats, noise: Floats | float, query_covariance: Floats, membership: Floats
) -> Floats:
    """Solve for the unbiased weights of least variance: K⁻¹(c + μ1), with μ so that they sum to 1.

    K is `covariance`, to whose diagonal the noise is added in place, and c is `query_covariance`.
    """
    from knnexp.engine.small_systems import solve_symmetric  # numba is slow to import

    diagonals = np.einsum("qii->qi", covariance)  # a view
    diagonals += noise / membership.clip(min=MIN_MEMBERSHIP)
    right_sides = np.stack([query_covariance, np.ones(query_covariance.shape)], axis=1)
    solutions = solve_symmetric(covariance, right_sides).transpose(1, 0, 2)
    unconstrained, correction = solutions * (membership > 0)  # K⁻¹c and K⁻¹1, without the padding
    multiplier = (1 - unconstrained.sum(axis=1)) / correction.sum(axis=1)
    weights = unconstrained + correction * multiplier[:, None]
    # A plugin's distance need not give a positive definite K.
    is_stable = np.abs(weights).sum(axis=1, keepdims=True) < MAX_ABSOLUTE_WEIGHT_SUM
    return np.where(is_stable, weights, membership)


def _offsets(neighbours: Floats, query: Floats, categorical: Mask, weights: Floats) -> Floats:
    """Subtract the query from its neighbours, in place, and apply the columns' weights.

    A category is off by 1 or by 0, and a missing value by 0.
    """
    offsets = np.subtract(neighbours, query[:, None], out=neighbours)
    if not np.isfinite(offsets.sum()):
        is_usable = np.abs(offsets) < MAX_OFFSET  # False for NaN too
        offsets[~is_usable] = 0
    if categorical.any():
        offsets[:, :, categorical] = offsets[:, :, categorical] != 0
    if (weights == 1).all():
        return offsets
    return np.asarray(offsets * np.sqrt(weights))


def local_mean(
    neighbours: Floats,
    query: Floats,
    categorical: Mask,
    column_weights: Floats,
    targets: Ints,
    membership: Floats,
    classes: int,
) -> Floats:
    """Weight each class by 1 / (the squared distance to the mean of its nearest rows)."""
    offsets = _offsets(neighbours, query, categorical, column_weights)
    offsets *= membership[:, :, None]
    # The neighbours come class by class, in the same layout for every query.
    class_starts = np.flatnonzero(np.diff(targets[0], prepend=-1))
    present_classes = targets[0, class_starts]
    class_sums = np.add.reduceat(offsets, class_starts, axis=1)
    class_sizes = np.add.reduceat(membership, class_starts, axis=1)
    class_means = class_sums / class_sizes[:, :, None]
    squared_lengths = np.square(class_means).sum(axis=2)
    squared_distances = np.full((len(query), classes), np.inf)
    squared_distances[:, present_classes] = np.nan_to_num(squared_lengths, nan=np.inf)
    # A mean may fall on the query by symmetry, which rounding must not decide.
    rounding_noise = 1e-24 * np.einsum("qpc,qpc->q", offsets, offsets)
    squared_distances[squared_distances < rounding_noise[:, None]] = 0
    smallest = squared_distances.min(axis=1, keepdims=True)
    return np.asarray(np.fmin(smallest / squared_distances, 1.0))


def median(targets: Floats, membership: Floats) -> Floats:
    """Return the median of the neighbours' values, weighted by their membership."""
    order = np.argsort(targets, axis=1)
    sorted_targets = np.take_along_axis(targets, order, axis=1)
    cumulative_weight = np.take_along_axis(membership, order, axis=1).cumsum(axis=1)
    total_weight = cumulative_weight[:, -1:]
    queries = np.arange(len(targets))

    def quantile(level: float) -> Floats:
        first_reaching = (cumulative_weight >= total_weight * level).argmax(axis=1)
        return np.asarray(sorted_targets[queries, first_reaching])

    # The two differ only where half of the weight lies on either side of a gap between values.
    low = quantile(0.5 - 1e-12)
    high = quantile(0.5 + 1e-12)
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
        most_tied=MAX_TIED_ROWS,
        auto_k=AUTO_K,
    ),
    Vote(
        "local_linear",
        description="A plane through the neighbours, read at the new row.",
        options=LocalLinearOptions,
        decide=local_linear,
        returns_weights=True,
        most_tied=MAX_TIED_ROWS,
        auto_k=AUTO_K,
    ),
]
