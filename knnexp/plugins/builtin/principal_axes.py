"""Principal axes, and the two components that are built on them: `pca` and `mahalanobis`."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from knnexp.data.content_order import content_order
from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.metrics.norms import square_root, squared
from knnexp.plugins.builtin.rescaling import by_deviation, rescale
from knnexp.plugins.components import Metric, Options, Scaler, Training
from knnexp.utils.arrays import TIE_TOLERANCE, Floats

# The eigenproblem is cubic in the smaller side of the table, so larger tables are sampled.
MAX_EIGENPROBLEM_SIZE = 2000
# An axis with less than this share of the largest variance is rounding noise.
NEGLIGIBLE_VARIANCE = 1e-12


def project(rows: Floats, scaling: dict[str, Floats], matrix: Floats) -> Floats:
    """Rescale the columns, and multiply the rows by a matrix."""
    from knnexp.engine.matrix_product import product  # numba is slow to import

    return product(rescale(rows, **scaling), matrix)


def projection(scaling: dict[str, Floats], matrix: Floats) -> dict[str, Any]:
    """Gather the values that `project` needs. With no axis at all, every row goes to one point."""
    if not matrix.size:
        matrix = np.zeros((len(matrix), 1))
    return {"scaling": scaling, "matrix": np.ascontiguousarray(matrix)}


def principal_axes(training: Training, scaling: dict[str, Floats]) -> tuple[Floats, Floats]:
    """Find the principal axes of the scaled rows.

    Returns their variances, largest first, and the axes as the columns of a matrix.
    """
    rows = training.rows
    if min(rows.shape) > MAX_EIGENPROBLEM_SIZE:
        order = content_order(rows, None, 0, training.seed)
        rows = rows[order.sample(MAX_EIGENPROBLEM_SIZE)]
    centred = rescale(rows, **scaling)
    centred -= centred.mean(axis=0)
    if len(centred) < centred.shape[1]:
        # The rows × rows matrix is the smaller one, and has the same eigenvalues.
        eigenvalues, row_scores = _eigenpairs(centred @ centred.T)
        axes = centred.T @ (row_scores / np.sqrt(eigenvalues))
    else:
        eigenvalues, axes = _eigenpairs(centred.T @ centred)
        row_scores = centred @ axes
    variances = eigenvalues / max(len(centred) - 1, 1)
    # An eigenvector's sign is arbitrary, and some metrics would notice: point it along the skew.
    skew = np.einsum("ij,ij,ij->j", row_scores, row_scores, row_scores)
    return variances, np.where(skew < 0, -axes, axes)


def _eigenpairs(symmetric: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues above rounding noise, largest first, and their eigenvectors."""
    eigenvalues, eigenvectors = np.linalg.eigh(symmetric)
    is_significant = eigenvalues > NEGLIGIBLE_VARIANCE * eigenvalues[-1]
    largest_first = np.flatnonzero(is_significant)[::-1]
    return eigenvalues[largest_first], eigenvectors[:, largest_first]


def count_leading_axes(variances: Floats, count: int) -> int:
    """Count the axes to keep: `count`, and any more whose variance ties with the last of those."""
    smallest_variance = variances[:count].min(initial=np.inf)
    return int(np.count_nonzero(variances >= smallest_variance * (1 - TIE_TOLERANCE)))


class PcaOptions(Options):
    """The options of the `pca` scaler."""

    components: Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, lt=1)] = Field(
        0.95, description="How many axes to keep, or the share of the variance that they must hold."
    )
    whiten: bool = Field(False, description="Give every axis the same variance.")


def fit_pca(training: Training, components: float, whiten: bool) -> dict[str, Any]:
    """Fit a projection onto the leading principal axes of the standardised columns."""
    scaling = by_deviation(training.rows)
    variances, axes = principal_axes(training, scaling)
    if components < 1:
        needed_variance = components * variances.sum() * (1 - TIE_TOLERANCE)
        components = int(np.searchsorted(variances.cumsum(), needed_variance)) + 1
    axis_count = count_leading_axes(variances, int(components))
    if whiten:
        axes = axes / np.sqrt(variances)
    return projection(scaling, axes[:, :axis_count])


def fit_mahalanobis(training: Training) -> dict[str, Any]:
    """Fit the whitening after which the Mahalanobis distance is the Euclidean one.

    Directions with no variance are left out.
    """
    return fit_pca(training, components=training.rows.shape[1], whiten=True)


PCA = Scaler(
    "pca",
    description="The leading principal components of the standardised columns.",
    options=PcaOptions,
    fit=fit_pca,
    transform=project,
    mixes_columns=True,
)

MAHALANOBIS = Metric(
    "mahalanobis",
    description="Euclidean after whitening by the training covariance.",
    fit=fit_mahalanobis,
    prepare=project,
    per_feature=squared,
    finish=square_root,
    categories="one_hot",
    bound=Bound("l2"),
)
