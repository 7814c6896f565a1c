"""A table as the learned metrics see it: numbers half standardised and half ranked, and a column
for each common category.

Rows, columns and classes are put in an order drawn from their content, so that every sum, and
with it the learnt metric, is the same to the last bit however the table is arranged.
"""

from typing import Any, NamedTuple

import numpy as np

from knnexp.data.content_order import content_order
from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.rescaling import by_deviation, quantiles, rescale
from knnexp.plugins.components import Training
from knnexp.utils.arrays import Array, Floats

KNOTS = 129
MOST_LEVELS = 256  # over all columns; rarer categories are all zeros
MOST_CELLS = 2_000_000  # of the sample, unless that leaves it too few rows


class Encoded(NamedTuple):
    encoding: dict[str, Any]  # what `encode` needs
    rows: Floats
    target: Floats  # one-hot classes, or one standardised column
    weights: Floats  # the user's, for each column of `rows`


def encoded_sample(training: Training, fewest: int, most: int) -> Encoded:
    if training.target is None:
        raise KnnexpError("It learns from labels, and there are none. Use 'euclidean'.")
    order = content_order(training.rows, training.target, training.classes, training.seed)
    sample = order.sample(min(max(MOST_CELLS // training.rows.shape[1], fewest), most))
    rows, columns = training.rows[sample].astype(np.float64), order.columns
    numbers, categories = (columns[training.categorical[columns] == kind] for kind in (False, True))
    encoding = _fit_numbers(rows.take(numbers, axis=1)) | _fit_levels(rows, categories)
    encoding["numbers"] = numbers
    weights = training.weights[np.concatenate([numbers, encoding["level_columns"]])]
    target = _outputs(training.target[sample], training.classes)
    return Encoded(encoding, encode(rows, encoding), target, weights)


def encode(rows: Floats, encoding: dict[str, Any]) -> Floats:
    from knnexp.engine.interpolation import interpolate  # numba is slow to import

    numbers = rescale(rows.take(encoding["numbers"], axis=1), **encoding["scaling"])
    numbers += interpolate(numbers, encoding["knots"], encoding["ranks"])
    numbers /= 2
    levels = rows.take(encoding["level_columns"], axis=1) == encoding["levels"]
    return np.hstack([numbers, levels]) if levels.size else numbers


def _fit_numbers(numbers: Floats) -> dict[str, Any]:
    """Ranks tame outliers, and standard scores keep a straight line straight."""
    scaling = by_deviation(numbers)
    knots = quantiles(rescale(numbers, **scaling), KNOTS)
    # A value that many rows share takes the middle of their ranks.
    ranks = np.reshape(
        [own.searchsorted(own) + own.searchsorted(own, "right") for own in knots], knots.shape
    )
    # Without ties, these have the variance 1.
    return {"scaling": scaling, "knots": knots, "ranks": (ranks / KNOTS - 1) * 3**0.5}


def _fit_levels(rows: Floats, categories: Array) -> dict[str, Array]:
    found = [np.empty((0, 3))]
    for column in categories:
        levels, counts = np.unique(rows[:, column], return_counts=True)
        found.append(np.column_stack([np.full(len(levels), column), levels, counts]))
    columns, levels, counts = np.concatenate(found).T
    too_rare = np.sort(counts)[-MOST_LEVELS - 1] if len(counts) > MOST_LEVELS else 1
    kept = (counts > too_rare) & (counts < len(rows))
    return {"level_columns": columns[kept].astype(np.int64), "levels": levels[kept]}


def _outputs(target: Array, classes: int) -> Floats:
    if not classes:
        return rescale(target[:, None], **by_deviation(target[:, None]))
    firsts = np.sort(np.unique(target, return_index=True)[1])
    return np.asarray(target[:, None] == target[firsts], dtype=np.float32)
