"""Scalers that learn from the training labels.

Each ends with the total variance that `standard` would give, so that the numeric columns keep
their say beside any categories.
"""

from typing import Any

import numpy as np
from pydantic import Field

from knnexp.data.content_order import content_order
from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.principal_axes import FLAT, leading, principal_axes, project, projection
from knnexp.plugins.builtin.rescaling import by_deviation, by_range, rescale
from knnexp.plugins.builtin.scalers.nca import improve_map
from knnexp.plugins.components import Options, Scaler, Training
from knnexp.utils.arrays import Floats, Ints
from knnexp.utils.threads import block_slices

MOST_BINS = 16
MOST_AXES = 128
RELEVANCE_FLOOR = 0.01
AT_ONCE = 1 << 17  # values, or counts


def class_numbers(training: Training) -> Ints:
    """Classes from 0 with none empty. A regression's values are cut into bands."""
    if training.target is None:
        raise KnnexpError("It learns from labels, and there are none. Use 'standard'.")
    labels = training.target if training.classes else _bands(training.target[None])[0]
    numbers: Ints = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    return numbers


def _bands(columns: Floats) -> Ints:
    """Columns × rows: bands of about equal size, in which equal values stay together."""
    rows = columns.shape[1]
    count = int(np.clip(rows ** (1 / 3), 2, MOST_BINS))
    ordered, bands = np.sort(columns), np.zeros(columns.shape, np.int8)
    before = ordered[:, :1]
    for place in np.arange(1, count) * rows // count:
        edge = ordered[:, place, None]
        bands += columns >= edge
        # An edge that many rows share becomes a band of its own, so that a rare value is not lost.
        if (is_shared := edge == before).any():
            bands += (columns > edge) & is_shared
        before = edge
    return bands.astype(np.int64)


def fit_relevance(training: Training) -> dict[str, Floats]:
    labels = class_numbers(training)
    scaling = by_deviation(training.rows)
    varies = scaling["unit"] > 0
    cells = max(len(labels), 2 * MOST_BINS * (int(labels.max()) + 1))
    blocks = (
        training.rows[:, s].T.copy() for s in block_slices(len(varies), max(AT_ONCE // cells, 1))
    )
    information = np.concatenate([_information(_bands(block), labels) for block in blocks])
    if information[varies].any():
        information = information.clip(min=RELEVANCE_FLOOR * information[varies].max())
        scaling["spread"] /= np.sqrt(information / information[varies].mean())
    return scaling


def _information(bands: Ints, labels: Ints) -> Floats:
    """Each column's mutual information, less what unrelated values would show by chance."""
    shape = len(bands), int(bands.max()) + 1, int(labels.max()) + 1
    cells = np.ravel_multi_index((np.arange(len(bands))[:, None], bands, labels), shape)
    counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
    in_band, seen = counts.sum(axis=2, keepdims=True), counts > 0
    expected = in_band * np.bincount(labels) / len(labels)
    ratios = np.divide(counts, expected, out=np.ones(shape), where=seen)
    observed = (counts * np.log(ratios)).sum(axis=(1, 2))
    chance = (seen.sum(axis=(1, 2)) - (in_band > 0).sum(axis=(1, 2)) - shape[2] + 1) / 2
    return np.asarray((observed - chance.clip(min=0)).clip(min=0) / len(labels))


class WithinClassOptions(Options):
    shrinkage: float = Field(0.2, gt=0, le=1, description="Near 0 whitens fully; 1, not at all.")


def fit_within_class(training: Training, shrinkage: float) -> dict[str, Any]:
    labels = class_numbers(training)
    scaling, basis, rows = _start(training)
    return _normalised(scaling, basis, rows, _whitening(rows, labels, shrinkage))


class NcaOptions(Options):
    rows: int = Field(2000, ge=10, le=10_000, description="The most training rows to learn from.")
    steps: int = Field(10, ge=1, le=1000, description="The most steps of the optimiser.")
    penalty: float = Field(3.0, ge=0, description="How firmly the map is held to its start.")


def fit_nca(training: Training, rows: int, steps: int, penalty: float) -> dict[str, Any]:
    labels = class_numbers(training)
    scaling, basis, scaled = _start(training)
    sample = content_order(training.rows, labels, labels.max() + 1, training.seed).sample(rows)
    return _normalised(
        scaling, basis, scaled, improve_map(scaled[sample], labels[sample], steps, penalty)
    )


def _start(training: Training) -> tuple[dict[str, Floats], Floats, Floats]:
    """The scaling, a basis, and the rows in it: the columns that vary, or their leading axes.

    Columns are divided by their range: the deviation would blow up one that is nearly constant.
    """
    scaling = by_deviation(training.rows) | {"spread": by_range(training.rows)["spread"]}
    varies = scaling["unit"] > 0
    if np.count_nonzero(varies) > MOST_AXES:
        variances, axes = principal_axes(training, scaling)
        basis = axes[:, : leading(variances, MOST_AXES)]
    else:
        basis = np.equal.outer(np.arange(len(varies)), np.flatnonzero(varies)).astype(np.float64)
    rows = rescale(training.rows, **scaling) @ basis
    return scaling, basis, rows - rows.mean(axis=0)


def _whitening(rows: Floats, labels: Ints, shrinkage: float) -> Floats:
    """The symmetric inverse root: the one that keeps each output nearest to its own column."""
    sums = np.zeros((labels.max() + 1, rows.shape[1]))
    np.add.at(sums, labels, rows)
    residuals = rows - (sums / np.bincount(labels)[:, None])[labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(rows))
    if variances.sum() <= FLAT:
        return np.eye(len(axes))
    shrunk = (1 - shrinkage) * variances.clip(min=0) + shrinkage * variances.mean()
    whitening: Floats = (axes / np.sqrt(shrunk)) @ axes.T
    return whitening


def _normalised(
    scaling: dict[str, Floats], basis: Floats, rows: Floats, matrix: Floats
) -> dict[str, Any]:
    covariance = rows.T @ rows / len(rows)
    variance = np.trace(matrix.T @ covariance @ matrix)
    factor = np.sqrt(np.count_nonzero(scaling["unit"]) / variance) if variance > 0 else 1.0
    return projection(scaling, basis @ matrix * factor)


SCALERS = [
    Scaler(
        "relevance",
        description="Standardised, then weighted by what each column tells of the target.",
        fit=fit_relevance,
        transform=rescale,
    ),
    Scaler(
        "within_class",
        description="Whitened by the shrunk covariance within the classes.",
        options=WithinClassOptions,
        fit=fit_within_class,
        transform=project,
        mixes_columns=True,
    ),
    Scaler(
        "nca",
        description="The linear map under which near rows most often share a class.",
        options=NcaOptions,
        fit=fit_nca,
        transform=project,
        mixes_columns=True,
    ),
]
