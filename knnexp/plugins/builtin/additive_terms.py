"""The terms of the additive model: what its ridge regression is a weighted sum of.

A number gives a straight line, a ramp between each pair of its quantiles, and a flag for missing
values. A category gives an indicator for each of its common values.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from knnexp.plugins.builtin.metrics.encoding import fit_levels
from knnexp.plugins.builtin.rescaling import Extent
from knnexp.utils.arrays import Floats, Ints, Mask

MAX_RAMPS_PER_COLUMN = 8
MAX_RAMPS = 320  # in all, so a wide table has fewer for each column
MAX_LEVELS = 512
OUTER_QUANTILE = 0.002  # beyond it a cell may be wild, and does not set the column's range
MISSING_LEVEL = -1.0

Terms = dict[str, Any]  # plain data, so that a model file can hold it


def fit_terms(rows: Floats, columns: Ints, categorical: Mask) -> Terms:
    """Lay out the terms for these columns of some training rows, in the order given."""
    numeric_columns = columns[~categorical[columns]]
    units = Extent.of(rows).unit
    n_ramps = min(MAX_RAMPS // max(len(numeric_columns), 1), MAX_RAMPS_PER_COLUMN)
    medians = np.zeros(rows.shape[1])
    ramps = [np.empty((0, 4))]  # a line for each: its column, its two ends and its height
    for column in numeric_columns:
        values = rows[:, column] * units[column]
        values = np.sort(values[~np.isnan(values)])
        if len(values) and values[0] < values[-1]:
            medians[column] = values[len(values) // 2]
            ramps.append(_ramps_of(column, values, n_ramps))
    ramp_columns, lows, highs, heights = np.concatenate(ramps).T
    has_missing = np.asarray(np.isnan(rows).any(axis=0))
    levels = fit_levels(
        np.nan_to_num(rows, nan=MISSING_LEVEL), columns[categorical[columns]], MAX_LEVELS
    )
    return levels | {
        "units": units,
        "medians": medians,
        "ramp_columns": ramp_columns.astype(np.int64),
        "lows": lows,
        "widths": highs - lows,
        "heights": heights,
        "flag_columns": numeric_columns[has_missing[numeric_columns]],
    }


def _ramps_of(column: int, sorted_values: Floats, n_ramps: int) -> Floats:
    """List one column's ramps. The first is its straight line, with a standard deviation of 1.

    The line goes on for one more range on either side, so it follows a trend but not a wild cell.
    """
    n_outer = int(OUTER_QUANTILE * len(sorted_values))
    inner = sorted_values[n_outer : len(sorted_values) - n_outer]
    if inner[0] == inner[-1]:
        inner = sorted_values
    spread = inner[-1] - inner[0]
    low = inner[0] - spread
    high = inner[-1] + spread
    along_line = (sorted_values.clip(low, high) - low) / (high - low)
    ramps = [(column, low, high, 1 / along_line.std())]
    knots = np.unique(inner[np.linspace(0, len(inner) - 1, n_ramps + 1).astype(np.int64)])
    if len(knots) > 2:
        ramps += [(column, start, end, 1.0) for start, end in pairwise(knots)]
    return np.array(ramps)


def term_values(rows: Floats, terms: Terms) -> Floats:
    """Compute every term for some rows, as rows × terms."""
    with np.errstate(over="ignore"):
        filled = np.where(np.isnan(rows), terms["medians"], rows * terms["units"])
        ramps = filled.take(terms["ramp_columns"], axis=1)
        ramps -= terms["lows"]
        ramps /= terms["widths"]
    np.clip(ramps, 0, 1, out=ramps)
    ramps *= terms["heights"]
    flags = np.isnan(rows.take(terms["flag_columns"], axis=1))
    codes = np.nan_to_num(rows, nan=MISSING_LEVEL) if len(terms["levels"]) else rows
    indicators = codes.take(terms["level_columns"], axis=1) == terms["levels"]
    return np.hstack([ramps, flags, indicators])


def column_of_term(terms: Terms) -> Ints:
    """Say which of the table's columns each term comes from."""
    return np.concatenate([terms["ramp_columns"], terms["flag_columns"], terms["level_columns"]])
