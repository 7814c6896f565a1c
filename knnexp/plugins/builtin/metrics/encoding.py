"""Encodes a table for the learned metrics.

A number becomes the mean of its standard score and its scaled rank. Each common category gets a
one-hot column.

Rows, columns and classes are put in an order drawn from their content, so that every sum, and
with it the learnt metric, is the same to the last bit however the table is arranged.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from knnexp.data.content_order import content_order
from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.rescaling import by_deviation, quantiles, rescale
from knnexp.plugins.components import Training
from knnexp.utils.arrays import Array, Floats

KNOT_COUNT = 129  # the quantiles of a column, between which its ranks are interpolated
MAX_ONE_HOT_COLUMNS = 256  # the most one-hot columns in all; rarer categories are all zeros
MAX_STANDARD_SCORE = 1e100  # so that a wild cell in a new row does not overflow a square
MAX_SAMPLE_CELLS = 2_000_000  # unless that leaves the sample too few rows


@dataclass(frozen=True)
class EncodedSample:
    """A sample of the training rows, ready for a metric to learn from."""

    encoding: dict[str, Any]  # what `encode` needs
    rows: Floats
    target: Floats  # one-hot classes, or one standardised column
    column_weights: Floats  # the user's, for each column of `rows`


def encoded_sample(training: Training, min_rows: int, max_rows: int) -> EncodedSample:
    """Draw a sample of the training rows, fit an encoding to it, and encode it."""
    if training.target is None:
        raise KnnexpError("It learns from labels, and there are none. Use 'euclidean'.")
    order = content_order(training.rows, training.target, training.classes, training.seed)
    affordable_rows = MAX_SAMPLE_CELLS // training.rows.shape[1]
    sample = order.sample(min(max(affordable_rows, min_rows), max_rows))
    rows = training.rows[sample].astype(np.float64)

    is_categorical = training.categorical[order.columns].astype(np.bool_)
    numeric_columns = order.columns[~is_categorical]
    categorical_columns = order.columns[is_categorical]
    encoding = _fit_numbers(rows.take(numeric_columns, axis=1))
    encoding |= fit_levels(rows, categorical_columns, MAX_ONE_HOT_COLUMNS)
    encoding["numbers"] = numeric_columns

    source_columns = np.concatenate([numeric_columns, encoding["level_columns"]])
    return EncodedSample(
        encoding=encoding,
        rows=encode(rows, encoding),
        target=_encode_target(training.target[sample], training.classes),
        column_weights=training.weights[source_columns],
    )


def encode(rows: Floats, encoding: dict[str, Any]) -> Floats:
    """Encode rows: first the numeric columns, and then the one-hot columns."""
    from knnexp.engine.interpolation import interpolate  # numba is slow to import

    numbers = rescale(rows.take(encoding["numbers"], axis=1), **encoding["scaling"])
    np.clip(numbers, -MAX_STANDARD_SCORE, MAX_STANDARD_SCORE, out=numbers)
    numbers += interpolate(numbers, encoding["knots"], encoding["ranks"])
    numbers /= 2
    one_hot = rows.take(encoding["level_columns"], axis=1) == encoding["levels"]
    if not one_hot.size:
        return numbers
    return np.hstack([numbers, one_hot])


def only_columns(encoding: dict[str, Any], kept: Array) -> dict[str, Any]:
    """Cut an encoding down to some of its encoded columns, given in ascending order."""
    n_numbers = len(encoding["numbers"])
    numbers = kept[kept < n_numbers]
    levels = kept[kept >= n_numbers] - n_numbers
    return {
        "scaling": {name: values[numbers] for name, values in encoding["scaling"].items()},
        **{name: encoding[name][numbers] for name in ("numbers", "knots", "ranks")},
        **{name: encoding[name][levels] for name in ("level_columns", "levels")},
    }


def sketch(target: Floats, max_columns: int) -> Floats:
    """Reduce a target with many columns by a random projection, which about keeps its errors."""
    if target.shape[1] <= max_columns:
        return target
    mixing = np.random.default_rng(0).normal(size=(target.shape[1], max_columns))
    return np.asarray(target @ mixing)


def _fit_numbers(numbers: Floats) -> dict[str, Any]:
    """Fit each column's standard scores and ranks.

    Ranks tame outliers, and standard scores keep a straight line straight.
    """
    scaling = by_deviation(numbers)
    knots = quantiles(rescale(numbers, **scaling), KNOT_COUNT)
    # A value that many rows share takes the middle of their ranks: half of first + last.
    doubled_ranks = np.empty(knots.shape, np.int64)
    for column, column_knots in enumerate(knots):
        first = column_knots.searchsorted(column_knots, "left")
        last = column_knots.searchsorted(column_knots, "right")
        doubled_ranks[column] = first + last
    # Without ties, these have the mean 0 and the variance 1.
    ranks = (doubled_ranks / KNOT_COUNT - 1) * 3**0.5
    return {"scaling": scaling, "knots": knots, "ranks": ranks}


def fit_levels(rows: Floats, categorical_columns: Array, max_levels: int) -> dict[str, Array]:
    """Choose the categories that get a one-hot column: the common ones that not every row has."""
    tallies = [np.empty((0, 3))]  # a line for each category: its column, its code and its count
    for column in categorical_columns:
        levels, counts = np.unique(rows[:, column], return_counts=True)
        tallies.append(np.column_stack([np.full(len(levels), column), levels, counts]))
    columns, levels, counts = np.concatenate(tallies).T
    too_rare_count = 1
    if len(counts) > max_levels:
        too_rare_count = np.sort(counts)[-max_levels - 1]
    is_useful = (counts > too_rare_count) & (counts < len(rows))
    return {"level_columns": columns[is_useful].astype(np.int64), "levels": levels[is_useful]}


def _encode_target(target: Array, classes: int) -> Floats:
    """Standardise a regression's values, or one-hot encode classes in order of appearance."""
    column = target[:, None]
    if not classes:
        return rescale(column, **by_deviation(column))
    _, first_rows = np.unique(target, return_index=True)
    present_classes = target[np.sort(first_rows)]
    return np.asarray(column == present_classes, dtype=np.float32)
