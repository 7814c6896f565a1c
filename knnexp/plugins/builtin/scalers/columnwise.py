"""Scalers that need no labels and keep each column in its place."""

import numpy as np

from knnexp.plugins.builtin.metrics.angles import unit_rows
from knnexp.plugins.builtin.rescaling import (
    Extent,
    by_deviation,
    by_range,
    distinct,
    quantiles,
    rescale,
)
from knnexp.plugins.components import Scaler, Training
from knnexp.utils.arrays import Floats

MOST_QUANTILES = 1000


def unchanged(rows: Floats) -> Floats:
    return rows


def fit_standard(training: Training) -> dict[str, Floats]:
    return by_deviation(training.rows)


def fit_minmax(training: Training) -> dict[str, Floats]:
    return by_range(training.rows)


def fit_maxabs(training: Training) -> dict[str, Floats]:
    extent = Extent.of(training.rows)
    return extent.scaling(np.zeros_like(extent.low), np.maximum(-extent.low, extent.high))


def fit_robust(training: Training) -> dict[str, Floats]:
    """Where the quartiles coincide the deviation stands in, so a column's unit never matters."""
    standard = by_deviation(training.rows)
    _, lower, median, upper, _ = quantiles(training.rows * standard["unit"], 5).T
    spread = np.where(distinct(lower, upper), upper - lower, standard["spread"])
    return {"unit": standard["unit"], "centre": median, "spread": spread}


def fit_quantile(training: Training) -> dict[str, Floats]:
    unit = Extent.of(training.rows).unit
    count = min(MOST_QUANTILES, len(training.rows))
    return {"unit": unit, "knots": quantiles(training.rows * unit, count)}


def to_quantiles(rows: Floats, unit: Floats, knots: Floats) -> Floats:
    """A value that many rows share takes the middle of their quantiles."""
    levels = np.linspace(0, 1, knots.shape[1])
    columns = np.multiply(rows.T, unit[:, None], order="C")
    for column, known in zip(columns, knots, strict=True):
        order = column.argsort()  # `interp` is several times quicker on sorted values
        values = column[order]
        last = np.interp(values, known, levels)
        first = np.interp(-values, -known[::-1], levels[::-1])
        column[order] = np.where(values >= known[-1], 1.0, (first + last) / 2) * (values > known[0])
    return np.ascontiguousarray(columns.T)


SCALERS = [
    Scaler("none", description="The values as they are.", transform=unchanged),
    Scaler("standard", description="Mean 0 and deviation 1.", fit=fit_standard, transform=rescale),
    Scaler(
        "minmax", description="The training range is 0 to 1.", fit=fit_minmax, transform=rescale
    ),
    Scaler("maxabs", description="The largest magnitude is 1.", fit=fit_maxabs, transform=rescale),
    Scaler(
        "robust",
        description="Median 0 and interquartile range 1.",
        fit=fit_robust,
        transform=rescale,
    ),
    Scaler(
        "quantile",
        description="Each value's place among the training values, from 0 to 1.",
        fit=fit_quantile,
        transform=to_quantiles,
    ),
    Scaler("unit", description="Each row has length 1.", transform=unit_rows),
]
