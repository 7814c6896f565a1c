"""Scores of a regression. Totals and `errors` come in `unit`s of the target."""

from functools import partial

import numpy as np

from knnexp.plugins.components import Score
from knnexp.utils.arrays import Floats


def rmse(squared_error: Floats, count: Floats, unit: float) -> Floats:
    return np.asarray(unit * (squared_error / count) ** 0.5)


def rmse_influence(errors: Floats, score: Floats, unit: float) -> Floats:
    return np.where(score > 0, unit * errors**2 / (2 * score / unit), 0.0)


def mae(absolute_error: Floats, count: Floats, unit: float) -> Floats:
    return unit * absolute_error / count


def mae_influence(errors: Floats, unit: float) -> Floats:
    return np.asarray(unit * np.abs(errors))


def r2(squared_error: Floats, target_sum: Floats, target_squares: Floats, count: Floats) -> Floats:
    spread = target_squares - target_sum**2 / count
    return np.asarray(1 - squared_error / np.where(spread > 1e-12 * target_squares, spread, 0))


def r2_influence(errors: Floats, truth: Floats, score: Floats, unit: float) -> Floats:
    targets = (truth - truth.mean()) / unit
    return np.asarray(((1 - score) * targets**2 - errors**2) / targets.var())


def mape(truth: Floats, prediction: Floats) -> Floats:
    return np.asarray(np.abs(prediction - truth) / np.abs(truth).clip(np.finfo(np.float64).eps))


error = partial(Score, higher_is_better=False, tasks=("regression",), limits=(0.0, np.inf))
SCORES = [
    error(
        "rmse",
        rmse,
        title="RMSE",
        description="The root of the mean squared error.",
        influence=rmse_influence,
    ),
    error("mae", mae, title="MAE", description="The mean absolute error.", influence=mae_influence),
    error(
        "r2",
        r2,
        higher_is_better=True,
        title="R²",
        description="The share of the variance that is explained.",
        limits=(-np.inf, 1.0),
        influence=r2_influence,
    ),
    error("mape", mape, title="MAPE", description="The mean error as a share of the true value."),
]
