"""Euclidean after a learned linear map: a recursive feature machine (Radhakrishnan et al. 2024).

A kernel ridge regression is fitted to a sample, and each direction is stretched by how steeply
that fit changes along it. The fit is then repeated in the new distance.
"""

from typing import Any

import numpy as np
from pydantic import Field

from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.metrics.encoding import encode, encoded_sample
from knnexp.plugins.builtin.metrics.learned_weights import sketch
from knnexp.plugins.builtin.metrics.norms import square_root, squared
from knnexp.plugins.components import Metric, Options, Training
from knnexp.utils.arrays import Floats
from knnexp.utils.threads import block_slices, check_stop

MOST_AXES = 512
MOST_SLOPES = 1024  # outputs × axes, at each row
FLAT = 3e-4  # of the steepest axis's squared slope


class LearnedAxesOptions(Options):
    rows: int = Field(2000, ge=10, le=10_000, description="The most training rows to learn from.")
    rounds: int = Field(3, ge=1, le=100, description="How often the regression is fitted.")
    ridge: float = Field(0.01, ge=1e-3, description="The regression's ridge; more is smoother.")


def fit_axes(training: Training, rows: int, rounds: int, ridge: float) -> dict[str, Any]:
    encoding, table, target, own = encoded_sample(training, rows, rows)
    table = table - table.mean(axis=0)
    target = sketch(target - target.mean(axis=0), max(MOST_SLOPES // max(len(own), 1), 4))
    basis = np.eye(len(own)) if len(own) <= MOST_AXES else _leading_axes(table)
    table, matrix = table @ basis, np.eye(basis.shape[1])
    for _ in range(rounds if table.any() and target.any() else 0):
        check_stop()
        mapped = table @ matrix
        slopes = fitted_slopes(mapped, target, ridge).reshape(-1, matrix.shape[1])
        # The slopes are along the mapped axes. Along the table's they are `slopes @ matrix.T`.
        steepness, axes = np.linalg.eigh(slopes.T @ slopes)
        axes, sizes, _ = np.linalg.svd(matrix @ axes * steepness.clip(min=0) ** 0.5, False)
        if not sizes[0] > 0:
            break
        matrix = (axes * (sizes / sizes[0]))[:, sizes**2 > FLAT * sizes[0] ** 2]
    return {"encoding": encoding, "matrix": basis @ matrix * np.sqrt(own)[:, None]}


def _leading_axes(table: Floats) -> Floats:
    """By a few power steps from random directions, which is quicker than an eigenproblem."""
    axes = np.random.default_rng(0).normal(size=(table.shape[1], min(MOST_AXES, len(table))))
    return np.asarray(np.linalg.qr(table.T @ (table @ axes)).Q)


def fitted_slopes(
    rows: Floats, target: Floats, ridge: float, precision: Any = np.float32
) -> Floats:
    """Rows × outputs × columns: the fit's gradient at each row, without the row's own term."""
    from scipy.linalg import cho_factor, cho_solve

    lengths = np.einsum("ij,ij->i", rows, rows)[:, None]
    ones, floor = np.ones_like(lengths), 1e-10 * lengths.mean()
    left, right = np.hstack([rows, lengths, ones]), np.hstack([-2 * rows, ones, lengths]).T
    distances = np.empty((len(rows), len(rows)), precision)
    for span in block_slices(len(rows), 64):  # in double precision, so that near rows stay apart
        squares = left[span] @ right
        np.sqrt(squares * (squares > floor), out=distances[span], casting="same_kind")
    width = 2 * float(distances.mean()) or 1.0
    kernel = np.divide(distances, -width)
    np.exp(kernel, out=kernel)
    pull = np.divide(kernel, distances, out=distances, where=distances > 0)
    np.fill_diagonal(kernel, 1 + ridge)
    factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
    coefficients = cho_solve(factor, target.astype(precision), check_finite=False)
    own = rows.astype(precision)[:, None]
    moments = (coefficients[:, :, None] * own).reshape(len(rows), -1)
    towards = (pull @ moments).reshape(len(rows), -1, rows.shape[1])
    return np.asarray((towards - (pull @ coefficients)[:, :, None] * own) / width, np.float64)


def project(rows: Floats, weights: Floats, encoding: dict[str, Any], matrix: Floats) -> Floats:
    """It asks for `weights` to say that they are applied: `matrix` holds them."""
    from knnexp.engine.matrix_product import product  # numba is slow to import

    return product(encode(rows, encoding), matrix) if matrix.size else np.zeros((len(rows), 1))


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
