"""Euclidean after a learned linear map: a recursive feature machine (Radhakrishnan et al. 2024).

A kernel ridge regression is fitted to a sample, and each direction is stretched by how steeply
that fit changes along it. The fit is then repeated in the new distance.
"""

from typing import Any

import numpy as np
from pydantic import Field

from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.metrics.encoding import encode, encoded_sample, sketch
from knnexp.plugins.builtin.metrics.norms import square_root, squared
from knnexp.plugins.components import Metric, Options, Training
from knnexp.utils.arrays import Floats
from knnexp.utils.threads import block_slices, check_stop

MAX_AXES = 512
MAX_SLOPES_PER_ROW = 1024  # outputs × axes
MIN_OUTPUTS = 4  # that a target with many classes is reduced to
MIN_SQUARED_SLOPE = 3e-4  # as a share of the steepest axis's; a flatter axis is dropped
BLOCK_ROWS = 64


class LearnedAxesOptions(Options):
    """The options of the `learned_axes` metric."""

    rows: int = Field(2000, ge=10, le=10_000, description="The most training rows to learn from.")
    rounds: int = Field(3, ge=1, le=100, description="How often the regression is fitted.")
    ridge: float = Field(0.01, ge=1e-3, description="The regression's ridge; more is smoother.")


def fit_axes(training: Training, rows: int, rounds: int, ridge: float) -> dict[str, Any]:
    """Learn the encoding and the linear map from a sample of at most `rows` training rows."""
    sample = encoded_sample(training, min_rows=rows, max_rows=rows)
    column_count = len(sample.column_weights)
    features = sample.rows - sample.rows.mean(axis=0)
    max_outputs = max(MAX_SLOPES_PER_ROW // max(column_count, 1), MIN_OUTPUTS)
    target = sketch(sample.target - sample.target.mean(axis=0), max_outputs)
    basis = np.eye(column_count) if column_count <= MAX_AXES else _leading_axes(features)
    stretch = _learn_stretch(features @ basis, target, rounds, ridge)
    matrix = basis @ stretch * np.sqrt(sample.column_weights)[:, None]
    return {"encoding": sample.encoding, "matrix": matrix}


def _leading_axes(features: Floats) -> Floats:
    """Approximate the leading axes by a power step, which is quicker than an eigenproblem."""
    axis_count = min(MAX_AXES, len(features))
    random_axes = np.random.default_rng(0).normal(size=(features.shape[1], axis_count))
    return np.asarray(np.linalg.qr(features.T @ (features @ random_axes)).Q)


def _learn_stretch(features: Floats, target: Floats, rounds: int, ridge: float) -> Floats:
    """Learn the matrix that stretches each direction by how steeply the target changes along it."""
    matrix = np.eye(features.shape[1])
    if not features.any() or not target.any():
        return matrix
    for _ in range(rounds):
        check_stop()
        slopes = fitted_slopes(features @ matrix, target, ridge).reshape(-1, matrix.shape[1])
        squared_slopes, mapped_axes = np.linalg.eigh(slopes.T @ slopes)
        # The slopes are along the mapped axes. Along the features' they are `slopes @ matrix.T`.
        stretched_axes = matrix @ mapped_axes * squared_slopes.clip(min=0) ** 0.5
        axes, steepness, _ = np.linalg.svd(stretched_axes, full_matrices=False)
        steepest = steepness[0]
        if not steepest > 0:
            break
        is_steep = steepness**2 > MIN_SQUARED_SLOPE * steepest**2
        matrix = (axes * (steepness / steepest))[:, is_steep]
    return matrix


def fitted_slopes(
    rows: Floats, target: Floats, ridge: float, precision: Any = np.float32
) -> Floats:
    """Fit a ridge regression with a Laplace kernel, and return its gradient at each row.

    The shape is rows × outputs × columns. A row's own term, which has no gradient, is left out.
    """
    from scipy.linalg import cho_factor, cho_solve

    distances = _pairwise_distances(rows, precision)
    width = 2 * float(distances.mean())
    if width == 0:
        width = 1.0
    # The matrices of rows × rows are large, so they are overwritten where they can be.
    kernel = np.divide(distances, -width)
    np.exp(kernel, out=kernel)
    pull = np.divide(kernel, distances, out=distances, where=distances > 0)
    np.fill_diagonal(kernel, 1 + ridge)
    factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
    coefficients = cho_solve(factor, target.astype(precision), check_finite=False)

    # The gradient at row i is Σ over j of pull[i, j] × coefficient[j] × (x[j] − x[i]) / width.
    points = rows.astype(precision)[:, None]
    weighted_points = (coefficients[:, :, None] * points).reshape(len(rows), -1)
    towards_others = (pull @ weighted_points).reshape(len(rows), -1, rows.shape[1])
    from_self = (pull @ coefficients)[:, :, None] * points
    return np.asarray((towards_others - from_self) / width, np.float64)


def _pairwise_distances(rows: Floats, precision: Any) -> Floats:
    """Compute the Euclidean distances between all rows. Rounding noise becomes 0."""
    squared_lengths = np.einsum("ij,ij->i", rows, rows)[:, None]
    noise_floor = 1e-10 * squared_lengths.mean()
    # One product of these two gives ‖a‖² + ‖b‖² − 2ab.
    ones = np.ones_like(squared_lengths)
    left = np.hstack([rows, squared_lengths, ones])
    right = np.hstack([-2 * rows, ones, squared_lengths]).T
    distances = np.empty((len(rows), len(rows)), precision)
    for block in block_slices(len(rows), BLOCK_ROWS):
        squares = left[block] @ right  # in double precision, so that near rows stay apart
        np.sqrt(squares * (squares > noise_floor), out=distances[block], casting="same_kind")
    return distances


def project(rows: Floats, weights: Floats, encoding: dict[str, Any], matrix: Floats) -> Floats:
    """Encode the rows, and apply the learnt map.

    `matrix` includes the column weights. Asking for `weights` stops knnexp applying them again.
    """
    from knnexp.engine.matrix_product import product  # numba is slow to import

    if not matrix.size:
        return np.zeros((len(rows), 1))
    return product(encode(rows, encoding), matrix)


LEARNED_AXES = Metric(
    "learned_axes",
    description="Euclidean, stretched along the directions in which the target changes.",
    options=LearnedAxesOptions,
    fit=fit_axes,
    prepare=project,
    per_feature=squared,
    finish=square_root,
    categories="codes",
    raw=True,
    bound=Bound("l2"),
)
