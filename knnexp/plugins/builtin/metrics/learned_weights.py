"""Manhattan with a learned weight for each column.

Each of some rows guesses its target from its nearest other rows, weighted by exp(−distance). The
weights descend to lower the error of those guesses.
"""

from typing import Any

import numpy as np
from pydantic import Field

import knnexp
from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.metrics.encoding import encode, encoded_sample
from knnexp.plugins.builtin.metrics.norms import absolute
from knnexp.plugins.components import Metric, Options, Training
from knnexp.utils.arrays import Array, Floats
from knnexp.utils.threads import check_stop

CANDIDATES = 64  # the other rows that a guess draws on
CANDIDATE_ROWS = 20_000  # among which they are found
MOST_DIFFERENCES = 6_000_000  # guessing rows × candidates × columns
FEWEST_ROWS = 100
MOST_OUTPUTS = 32
STEPS, RATE = 12, 0.22  # of Adam, in each round
PULL = 0.005  # of each log weight towards their mean
NEGLIGIBLE = 0.01  # of the largest weight


class LearnedWeightsOptions(Options):
    rows: int = Field(2000, ge=10, le=20_000, description="The most rows whose guesses count.")
    rounds: int = Field(3, ge=1, le=100, description="How often the neighbours are found again.")


def fit_weights(training: Training, rows: int, rounds: int) -> dict[str, Any]:
    encoding, table, target, own = encoded_sample(training, 4 * FEWEST_ROWS, CANDIDATE_ROWS)
    if not table.shape[1]:
        return {"encoding": encoding, "kept": np.empty(0, np.int64), "learnt": np.empty(0)}
    rows = min(rows, len(table), max(MOST_DIFFERENCES // (CANDIDATES * len(own)), FEWEST_ROWS))
    weights = own * (_descend(table, sketch(target, MOST_OUTPUTS), rows, rounds) if rows > 2 else 1)
    kept = np.flatnonzero(weights >= NEGLIGIBLE * weights.max())
    return {"encoding": encoding, "kept": kept, "learnt": weights[kept] / weights.mean()}


def sketch(target: Floats, most: int) -> Floats:
    """Random mixes of many classes keep the squared errors, about."""
    if target.shape[1] <= most:
        return target
    return np.asarray(target @ np.random.default_rng(0).normal(size=(target.shape[1], most)))


def _descend(table: Floats, target: Floats, guessing: int, rounds: int) -> Floats:
    single, outputs = table.astype(np.float32), target.astype(np.float32)
    logs, mean, square = np.zeros((3, table.shape[1]))
    for turn in range(rounds):
        check_stop()
        distances, others = _nearest_others(table * np.exp(logs), guessing)
        if not turn:  # start where the first and the eleventh neighbour differ by about 1
            logs -= np.log(np.mean(distances[:, :11][:, -1] - distances[:, 0]) or 1.0)
        differences = single.take(others, axis=0)
        differences -= single[:guessing, None]
        np.abs(differences, out=differences)
        known = outputs.take(others, axis=0)
        for step in range(turn * STEPS + 1, (turn + 1) * STEPS + 1):
            slope = guess_loss(logs, differences, known, outputs[:guessing])[1]
            slope += PULL * (logs - logs.mean())
            mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
            logs -= RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return np.asarray(np.exp(logs))


def _nearest_others(table: Floats, count: int) -> tuple[Floats, Array]:
    k = min(CANDIDATES, len(table) - 1)
    distances, rows = knnexp.nearest(table, table[:count], k + 1, "builtin/manhattan", jobs=1)
    is_own = rows == np.arange(count)[:, None]
    is_own[~is_own.any(axis=1), -1] = True  # it was crowded out by rows at distance 0
    return distances[~is_own].reshape(count, k), rows[~is_own].reshape(count, k)


def guess_loss(
    logs: Floats, differences: Array, known: Array, truth: Array
) -> tuple[float, Floats]:
    """The log of the guesses' summed squared error, and its gradient in the log weights."""
    weights, flat = np.exp(logs), differences.reshape(-1, len(logs))
    distances = (flat @ weights.astype(flat.dtype)).reshape(len(truth), -1)
    chances = np.exp((distances.min(axis=1, keepdims=True) - distances).clip(min=-40))
    chances /= chances.sum(axis=1, keepdims=True)
    guesses = (chances[:, None] @ known)[:, 0]
    errors = guesses - truth
    total = float(np.square(errors).sum()) + 1e-9
    chances *= (known @ errors[:, :, None])[:, :, 0] - (guesses * errors).sum(axis=1, keepdims=True)
    return float(np.log(total)), -2 * (chances.ravel() @ flat) * weights / total


def weigh(
    rows: Floats, weights: Floats, encoding: dict[str, Any], kept: Array, learnt: Floats
) -> Floats:
    """It asks for `weights` to say that they are applied: `learnt` holds them."""
    if not len(kept):
        return np.zeros((len(rows), 1))
    return np.asarray(encode(rows, encoding).take(kept, axis=1) * learnt)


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
