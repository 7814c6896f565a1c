"""Scalers that learn from the training labels.

Each ends with the total variance that `standard` would give, so that the numeric columns keep
their weight beside any categories.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from knnexp.data.content_order import content_order
from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.principal_axes import (
    NEGLIGIBLE_VARIANCE,
    count_leading_axes,
    principal_axes,
    project,
    projection,
)
from knnexp.plugins.builtin.rescaling import by_deviation, by_range, rescale
from knnexp.plugins.builtin.scalers.nca import improve_map
from knnexp.plugins.components import Options, Scaler, Training
from knnexp.utils.arrays import Floats, Ints
from knnexp.utils.threads import block_slices

MAX_BINS = 16
MAX_AXES = 128
MIN_RELATIVE_RELEVANCE = 0.01  # as a share of the most relevant column's
BLOCK_CELLS = 1 << 17


def class_numbers(training: Training) -> Ints:
    """Number the classes from 0, with none empty. A regression's values are cut into bins."""
    if training.target is None:
        raise KnnexpError("It learns from labels, and there are none. Use 'standard'.")
    labels = training.target
    if not training.classes:
        labels = _quantile_bins(labels[None])[0]
    occurs = np.bincount(labels) > 0
    new_numbers = np.cumsum(occurs) - 1
    return np.asarray(new_numbers[labels])


def _quantile_bins(columns: Floats) -> Ints:
    """Cut each column into bins of about equal size, in which equal values stay together.

    Both `columns` and the bin numbers are columns × rows.
    """
    row_count = columns.shape[1]
    bin_count = int(np.clip(row_count ** (1 / 3), 2, MAX_BINS))
    sorted_columns = np.sort(columns)
    bins = np.zeros(columns.shape, np.int8)
    previous_edge = sorted_columns[:, :1]
    for edge_index in np.arange(1, bin_count) * row_count // bin_count:
        edge = sorted_columns[:, edge_index, None]
        bins += columns >= edge
        # An edge that many rows share becomes a bin of its own, so that a rare value is not lost.
        is_repeated = edge == previous_edge
        if is_repeated.any():
            bins += (columns > edge) & is_repeated
        previous_edge = edge
    return bins.astype(np.int64)


def fit_relevance(training: Training) -> dict[str, Floats]:
    """Fit a scaling that makes each column's variance follow its information about the target."""
    labels = class_numbers(training)
    scaling = by_deviation(training.rows)
    varies = scaling["unit"] > 0
    information = _information_by_column(training.rows, labels)
    if information[varies].any():
        information = information.clip(min=MIN_RELATIVE_RELEVANCE * information[varies].max())
        scaling["spread"] /= np.sqrt(information / information[varies].mean())
    return scaling


def _information_by_column(rows: Floats, labels: Ints) -> Floats:
    """Bin the columns, a block at a time, and measure their mutual information with the labels."""
    class_count = int(labels.max()) + 1
    # A column takes room for its values, or for its table of counts if that is larger.
    cells_per_column = max(len(labels), 2 * MAX_BINS * class_count)
    block_columns = max(BLOCK_CELLS // cells_per_column, 1)
    information = []
    for block in block_slices(rows.shape[1], block_columns):
        bins = _quantile_bins(rows[:, block].T.copy())
        information.append(_mutual_information(bins, labels))
    return np.concatenate(information)


def _mutual_information(bins: Ints, labels: Ints) -> Floats:
    """Measure each column's mutual information, less what unrelated values would show by chance."""
    class_count = int(labels.max()) + 1
    shape = (len(bins), int(bins.max()) + 1, class_count)
    columns = np.arange(len(bins))[:, None]
    cells = np.ravel_multi_index((columns, bins, labels), shape)
    counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
    bin_sizes = counts.sum(axis=2, keepdims=True)
    is_filled = counts > 0

    expected_counts = bin_sizes * np.bincount(labels) / len(labels)
    ratios = np.divide(counts, expected_counts, out=np.ones(shape), where=is_filled)
    observed = (counts * np.log(ratios)).sum(axis=(1, 2))

    # The Miller-Madow estimate of the bias: half of the degrees of freedom.
    filled_cells = is_filled.sum(axis=(1, 2))
    filled_bins = (bin_sizes > 0).sum(axis=(1, 2))
    bias = (filled_cells - filled_bins - class_count + 1) / 2
    corrected = observed - bias.clip(min=0)
    return np.asarray(corrected.clip(min=0) / len(labels))


class WithinClassOptions(Options):
    """The options of the `within_class` scaler."""

    shrinkage: float = Field(0.2, gt=0, le=1, description="Near 0 whitens fully; 1, not at all.")


def fit_within_class(training: Training, shrinkage: float) -> dict[str, Any]:
    """Fit the projection that whitens the covariance within the classes."""
    labels = class_numbers(training)
    reduced = _reduce(training)
    whitening = _within_class_whitening(reduced.rows, labels, shrinkage)
    return _normalised_projection(reduced, whitening)


class NcaOptions(Options):
    """The options of the `nca` scaler."""

    rows: int = Field(2000, ge=10, le=10_000, description="The most training rows to learn from.")
    steps: int = Field(10, ge=1, le=1000, description="The most steps of the optimiser.")
    penalty: float = Field(3.0, ge=0, description="How firmly the map is held to its start.")


def fit_nca(training: Training, rows: int, steps: int, penalty: float) -> dict[str, Any]:
    """Fit a projection by neighbourhood components analysis, on at most `rows` rows."""
    labels = class_numbers(training)
    reduced = _reduce(training)
    order = content_order(training.rows, labels, labels.max() + 1, training.seed)
    sample = order.sample(rows)
    matrix = improve_map(reduced.rows[sample], labels[sample], steps, penalty)
    return _normalised_projection(reduced, matrix)


@dataclass(frozen=True)
class _Reduced:
    """The training rows in the space from which a linear map is learnt."""

    scaling: dict[str, Floats]
    basis: Floats  # columns × axes
    rows: Floats  # scaled, multiplied by the basis, and centred


def _reduce(training: Training) -> _Reduced:
    """Scale the rows, and keep the columns that vary, or their leading axes if they are many."""
    scaling = by_deviation(training.rows)
    # Divide by the range: the standard deviation would blow up a column that is nearly constant.
    scaling["spread"] = by_range(training.rows)["spread"]
    varies = scaling["unit"] > 0
    varying_columns = np.flatnonzero(varies)
    if len(varying_columns) > MAX_AXES:
        variances, axes = principal_axes(training, scaling)
        basis = axes[:, : count_leading_axes(variances, MAX_AXES)]
    else:
        basis = np.zeros((len(varies), len(varying_columns)))
        basis[varying_columns, np.arange(len(varying_columns))] = 1.0
    rows = rescale(training.rows, **scaling) @ basis
    return _Reduced(scaling, basis, rows - rows.mean(axis=0))


def _within_class_whitening(rows: Floats, labels: Ints, shrinkage: float) -> Floats:
    """Compute the inverse square root of the shrunk covariance within the classes.

    It is the symmetric root, which keeps each output nearest to its own column.
    """
    class_sums = np.zeros((labels.max() + 1, rows.shape[1]))
    np.add.at(class_sums, labels, rows)
    class_means = class_sums / np.bincount(labels)[:, None]
    residuals = rows - class_means[labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(rows))
    if variances.sum() <= NEGLIGIBLE_VARIANCE:
        return np.eye(len(axes))
    shrunk_variances = (1 - shrinkage) * variances.clip(min=0) + shrinkage * variances.mean()
    whitening: Floats = (axes / np.sqrt(shrunk_variances)) @ axes.T
    return whitening


def _normalised_projection(reduced: _Reduced, matrix: Floats) -> dict[str, Any]:
    """Gather the values for `project`, scaled to the total variance that `standard` gives."""
    covariance = reduced.rows.T @ reduced.rows / len(reduced.rows)
    total_variance = np.trace(matrix.T @ covariance @ matrix)
    varying_count = np.count_nonzero(reduced.scaling["unit"])
    factor = np.sqrt(varying_count / total_variance) if total_variance > 0 else 1.0
    return projection(reduced.scaling, reduced.basis @ matrix * factor)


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
