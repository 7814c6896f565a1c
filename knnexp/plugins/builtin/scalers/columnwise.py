"""Scalers that need no labels and keep each column in its place."""

import numpy as np
from pydantic import Field

from knnexp.plugins.builtin.metrics.angles import unit_rows
from knnexp.plugins.builtin.rescaling import (
    Extent,
    by_deviation,
    by_range,
    distinct,
    quantiles,
    rescale,
)
from knnexp.plugins.components import Options, Scaler, Training
from knnexp.utils.arrays import Floats

MAX_QUANTILES = 1000


def unchanged(rows: Floats) -> Floats:
    """Return the rows as they are."""
    return rows


def fit_standard(training: Training) -> dict[str, Floats]:
    """Fit each column's mean and standard deviation."""
    return by_deviation(training.rows)


def fit_minmax(training: Training) -> dict[str, Floats]:
    """Fit each column's minimum and range."""
    return by_range(training.rows)


class MinmaxOptions(Options):
    """The options of the `minmax` scaler."""

    clip: bool = Field(False, description="New values stay within 0 and 1.")


def minmax(rows: Floats, unit: Floats, centre: Floats, spread: Floats, clip: bool) -> Floats:
    """Rescale the rows, and with `clip` cut off what lies outside the training range."""
    scaled = rescale(rows, unit, centre, spread)
    return scaled.clip(0.0, 1.0, out=scaled) if clip else scaled


def fit_maxabs(training: Training) -> dict[str, Floats]:
    """Fit each column's largest absolute value."""
    extent = Extent.of(training.rows)
    largest_magnitude = np.maximum(-extent.low, extent.high)
    return extent.scaling(centre=np.zeros_like(extent.low), spread=largest_magnitude)


def fit_robust(training: Training) -> dict[str, Floats]:
    """Fit each column's median and interquartile range.

    Where the quartiles are equal the standard deviation stands in, so a unit never matters.
    """
    standard = by_deviation(training.rows)
    _, lower, median, upper, _ = quantiles(training.rows * standard["unit"], 5).T
    spread = np.where(distinct(lower, upper), upper - lower, standard["spread"])
    return {"unit": standard["unit"], "centre": median, "spread": spread}


def fit_quantile(training: Training) -> dict[str, Floats]:
    """Fit evenly spaced quantiles of each column."""
    unit = Extent.of(training.rows).unit
    count = min(MAX_QUANTILES, len(training.rows))
    return {"unit": unit, "knots": quantiles(training.rows * unit, count)}


def to_quantiles(rows: Floats, unit: Floats, knots: Floats) -> Floats:
    """Replace each value by its quantile among the training values, from 0 to 1.

    A value that many rows share takes the middle of their quantiles.
    """
    levels = np.linspace(0, 1, knots.shape[1])
    columns = np.multiply(rows.T, unit[:, None], order="C")
    for column, column_knots in zip(columns, knots, strict=True):
        order = column.argsort()  # `interp` is several times quicker on sorted values
        values = column[order]
        # Among equal knots `interp` takes the last, so interpolate from both ends.
        highest_level = np.interp(values, column_knots, levels)
        lowest_level = np.interp(-values, -column_knots[::-1], levels[::-1])
        middle_level = (lowest_level + highest_level) / 2
        middle_level[values >= column_knots[-1]] = 1.0
        is_above_minimum = values > column_knots[0]
        column[order] = middle_level * is_above_minimum
    return np.ascontiguousarray(columns.T)


SCALERS = [
    Scaler("none", description="The values as they are.", transform=unchanged),
    Scaler("standard", description="Mean 0 and deviation 1.", fit=fit_standard, transform=rescale),
    Scaler(
        "minmax",
        description="The training range is 0 to 1.",
        options=MinmaxOptions,
        fit=fit_minmax,
        transform=minmax,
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
