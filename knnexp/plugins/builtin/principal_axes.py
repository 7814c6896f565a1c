"""Principal axes, and the two components that are no more than them: `pca` and `mahalanobis`."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from knnexp.data.content_order import content_order
from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.metrics.norms import square_root, squared
from knnexp.plugins.builtin.rescaling import by_deviation, rescale
from knnexp.plugins.components import Metric, Options, Scaler, Training
from knnexp.utils.arrays import TIE_TOLERANCE, Floats

# The eigenproblem is cubic in the smaller side of the table.
LARGEST_EIGENPROBLEM = 2000
# An axis with less than this share of the largest variance is rounding noise.
FLAT = 1e-12


def project(rows: Floats, scaling: dict[str, Floats], matrix: Floats) -> Floats:
    from knnexp.engine.matrix_product import product  # numba is slow to import

    return product(rescale(rows, **scaling), matrix)


def projection(scaling: dict[str, Floats], matrix: Floats) -> dict[str, Any]:
    """The values that `project` needs. With no axis at all, every row goes to one point."""
    matrix = matrix if matrix.size else np.zeros((len(matrix), 1))
    return {"scaling": scaling, "matrix": np.ascontiguousarray(matrix)}


def principal_axes(training: Training, scaling: dict[str, Floats]) -> tuple[Floats, Floats]:
    """The variances of the scaled rows, largest first, and their axes as columns."""
    rows = training.rows
    if min(rows.shape) > LARGEST_EIGENPROBLEM:
        rows = rows[content_order(rows, None, 0, training.seed).sample(LARGEST_EIGENPROBLEM)]
    centred = rescale(rows, **scaling)
    centred -= centred.mean(axis=0)
    wide = len(centred) < centred.shape[1]
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(squares > FLAT * squares[-1])[::-1]
    squares, vectors = squares[kept], vectors[:, kept]
    axes = centred.T @ (vectors / np.sqrt(squares)) if wide else vectors
    # An eigenvector's sign is arbitrary, and some metrics would notice: point it along the skew.
    scores = vectors if wide else centred @ axes
    skew = np.einsum("ij,ij,ij->j", scores, scores, scores)
    return squares / max(len(centred) - 1, 1), np.where(skew < 0, -axes, axes)


def leading(variances: Floats, count: int) -> int:
    """`count`, or more where the cut would choose among axes of equal variance."""
    cut = variances[:count].min(initial=np.inf)
    return int(np.count_nonzero(variances >= cut * (1 - TIE_TOLERANCE)))


class PcaOptions(Options):
    components: Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, lt=1)] = Field(
        0.95, description="How many axes to keep, or the share of the variance that they must hold."
    )
    whiten: bool = Field(False, description="Give every axis the same variance.")


def fit_pca(training: Training, components: float, whiten: bool) -> dict[str, Any]:
    scaling = by_deviation(training.rows)
    variances, axes = principal_axes(training, scaling)
    if components < 1:
        needed = components * variances.sum() * (1 - TIE_TOLERANCE)
        components = int(np.searchsorted(variances.cumsum(), needed)) + 1
    kept = leading(variances, int(components))
    return projection(scaling, (axes / np.sqrt(variances) if whiten else axes)[:, :kept])


def fit_mahalanobis(training: Training) -> dict[str, Any]:
    """Whitening turns it into the Euclidean distance. Directions with no variance are left out."""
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
