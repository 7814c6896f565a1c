"""Manhattan with a learned weight for each column.

Each row of a sample predicts its target from its nearest other rows, weighted by exp(−distance).
Gradient descent on the logarithms of the column weights lowers the error of those predictions.
"""

from typing import Any

import numpy as np
from pydantic import Field

from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.metrics.encoding import encode, encoded_sample, only_columns, sketch
from knnexp.plugins.builtin.metrics.norms import absolute
from knnexp.plugins.components import Metric, NearestSearch, Options, Training
from knnexp.utils.arrays import Array, Floats
from knnexp.utils.threads import check_stop

MAX_NEIGHBOURS = 64  # the other rows that a prediction draws on
MIN_SAMPLE_ROWS = 400  # the neighbours are found within the sample
MAX_SAMPLE_ROWS = 20_000
MIN_QUERIES = 100  # the rows of the sample that are predicted
MAX_DIFFERENCES = 6_000_000  # queries × neighbours × columns
MAX_OUTPUTS = 32
STEPS_PER_ROUND = 12
LEARNING_RATE = 0.22
SHRINKAGE = 0.005  # of each log weight towards their mean
MIN_RELATIVE_WEIGHT = 0.01  # a column with less than this share of the largest weight is dropped


class LearnedWeightsOptions(Options):
    """The options of the `learned_weights` metric."""

    rows: int = Field(2000, ge=10, le=20_000, description="The most rows whose guesses count.")
    rounds: int = Field(3, ge=1, le=100, description="How often the neighbours are found again.")


def fit_weights(training: Training, rows: int, rounds: int) -> dict[str, Any]:
    """Learn the encoding, the encoded columns to keep, and a weight for each of those."""
    sample = encoded_sample(training, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS)
    row_count, column_count = sample.rows.shape
    if not column_count:
        return {"encoding": sample.encoding, "kept": np.empty(0, np.int64), "learnt": np.empty(0)}
    affordable_queries = max(MAX_DIFFERENCES // (MAX_NEIGHBOURS * column_count), MIN_QUERIES)
    query_count = min(rows, row_count, affordable_queries)
    weights = sample.column_weights
    if query_count > 2:
        target = sketch(sample.target, MAX_OUTPUTS)
        weights = weights * _descend(sample.rows, target, query_count, rounds, training.nearest)
    kept_columns = np.flatnonzero(weights >= MIN_RELATIVE_WEIGHT * weights.max())
    relative_weights = weights[kept_columns] / weights.mean()
    return {"encoding": sample.encoding, "kept": kept_columns, "learnt": relative_weights}


class _Adam:
    """The Adam optimiser (Kingma and Ba 2015), with its usual decay rates."""

    def __init__(self, size: int) -> None:
        self._step_count = 0
        self._mean = np.zeros(size)
        self._mean_square = np.zeros(size)

    def step(self, gradient: Floats) -> Floats:
        """Return what to subtract from the parameters."""
        self._step_count += 1
        self._mean = 0.9 * self._mean + 0.1 * gradient
        self._mean_square = 0.999 * self._mean_square + 0.001 * gradient**2
        mean_correction = 1 - 0.9**self._step_count
        square_correction = 1 - 0.999**self._step_count
        scale = np.sqrt(self._mean_square / square_correction) + 1e-8
        return np.asarray(LEARNING_RATE * self._mean / mean_correction / scale)


def _descend(
    features: Floats, target: Floats, query_count: int, rounds: int, nearest: NearestSearch
) -> Floats:
    """Find the column weights under which the first `query_count` rows are predicted best."""
    features32 = features.astype(np.float32)
    target32 = target.astype(np.float32)
    query_targets = target32[:query_count]
    log_weights = np.zeros(features.shape[1])
    optimiser = _Adam(len(log_weights))
    for round_number in range(rounds):
        check_stop()
        weighted = features * np.exp(log_weights)
        distances, neighbours = _nearest_others(weighted, query_count, nearest)
        if round_number == 0:
            log_weights -= np.log(_distance_unit(distances))
        differences = features32.take(neighbours, axis=0)
        differences -= features32[:query_count, None]
        np.abs(differences, out=differences)
        neighbour_targets = target32.take(neighbours, axis=0)
        for _ in range(STEPS_PER_ROUND):
            _, gradient = prediction_loss(
                log_weights, differences, neighbour_targets, query_targets
            )
            gradient += SHRINKAGE * (log_weights - log_weights.mean())
            log_weights -= optimiser.step(gradient)
    return np.asarray(np.exp(log_weights))


def _distance_unit(distances: Floats) -> float:
    """Find the unit in which the first and the eleventh neighbour differ by 1, on average."""
    eleventh = min(10, distances.shape[1] - 1)
    mean_difference = float(np.mean(distances[:, eleventh] - distances[:, 0]))
    return mean_difference if mean_difference != 0 else 1.0


def _nearest_others(
    features: Floats, query_count: int, nearest: NearestSearch
) -> tuple[Floats, Array]:
    """Find the distances and indices of the first rows' neighbours, without the rows themselves."""
    k = min(MAX_NEIGHBOURS, len(features) - 1)
    distances, indices = nearest(features, features[:query_count], k + 1, "manhattan")
    is_dropped = indices == np.arange(query_count)[:, None]
    # Duplicates can crowd a row out of its own neighbours. Then the last neighbour is dropped.
    is_crowded_out = ~is_dropped.any(axis=1)
    is_dropped[is_crowded_out, -1] = True
    shape = (query_count, k)
    return distances[~is_dropped].reshape(shape), indices[~is_dropped].reshape(shape)


def prediction_loss(
    log_weights: Floats, differences: Array, neighbour_targets: Array, truth: Array
) -> tuple[float, Floats]:
    """Return the log of the summed squared error, and its gradient in the log weights.

    `differences` is queries × neighbours × columns, `neighbour_targets` is queries × neighbours ×
    outputs, and `truth` is queries × outputs.
    """
    weights = np.exp(log_weights)
    pair_differences = differences.reshape(-1, len(weights))
    distances = (pair_differences @ weights.astype(differences.dtype)).reshape(len(truth), -1)
    exponents = distances.min(axis=1, keepdims=True) - distances
    probabilities = np.exp(exponents.clip(min=-40))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    predictions = (probabilities[:, None] @ neighbour_targets)[:, 0]
    errors = predictions - truth
    squared_error = float(np.square(errors).sum()) + 1e-9

    # A neighbour adds to the error if its target lies further along the error than the prediction.
    neighbour_along_error = (neighbour_targets @ errors[:, :, None])[:, :, 0]
    prediction_along_error = (predictions * errors).sum(axis=1, keepdims=True)
    pair_slopes = probabilities * (neighbour_along_error - prediction_along_error)
    gradient = -2 * (pair_slopes.ravel() @ pair_differences) * weights / squared_error
    return float(np.log(squared_error)), gradient


def weigh(
    rows: Floats, weights: Floats, encoding: dict[str, Any], kept: Array, learnt: Floats
) -> Floats:
    """Encode the rows, and multiply the `kept` columns by their `learnt` weights.

    `learnt` includes the column weights. Asking for `weights` stops knnexp applying them again.
    """
    if not len(kept):
        return np.zeros((len(rows), 1))
    return np.asarray(encode(rows, only_columns(encoding, kept)) * learnt)


LEARNED_WEIGHTS = Metric(
    "learned_weights",
    description="Manhattan, with each column weighted by how much it helps to predict.",
    options=LearnedWeightsOptions,
    fit=fit_weights,
    prepare=weigh,
    per_feature=absolute,
    categories="codes",
    raw=True,
    bound=Bound("l1"),
)
