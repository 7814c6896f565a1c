"""Scores of a regression, each with the influence of a row on it.

The totals and `errors` come divided by `unit`, so a score multiplies by it again.
"""

from functools import partial

import numpy as np

from knnexp.plugins.components import Score
from knnexp.utils.arrays import Floats


def rmse(squared_error: Floats, count: Floats, unit: float) -> Floats:
    """Compute the root mean squared error."""
    return np.asarray(unit * (squared_error / count) ** 0.5)


def rmse_influence(errors: Floats, score: Floats, unit: float) -> Floats:
    """Compute each row's influence on the RMSE."""
    return np.where(score > 0, unit * errors**2 / (2 * score / unit), 0.0)


def mae(absolute_error: Floats, count: Floats, unit: float) -> Floats:
    """Compute the mean absolute error."""
    return unit * absolute_error / count


def mae_influence(errors: Floats, unit: float) -> Floats:
    """Compute each row's influence on the MAE."""
    return np.asarray(unit * np.abs(errors))


def r2(squared_error: Floats, target_sum: Floats, target_squares: Floats, count: Floats) -> Floats:
    """Compute R², the share of the target's variance that is explained."""
    total_squares = target_squares - target_sum**2 / count
    # A target that is constant up to rounding has no R².
    varies = total_squares > 1e-12 * target_squares
    return np.asarray(1 - squared_error / np.where(varies, total_squares, 0))


def r2_influence(errors: Floats, truth: Floats, score: Floats, unit: float) -> Floats:
    """Compute each row's influence on R²."""
    deviations = (truth - truth.mean()) / unit
    return np.asarray(((1 - score) * deviations**2 - errors**2) / deviations.var())


def mape(truth: Floats, prediction: Floats) -> Floats:
    """Compute each row's absolute error as a share of its true value."""
    magnitudes = np.abs(truth).clip(min=np.finfo(np.float64).eps)
    return np.asarray(np.abs(prediction - truth) / magnitudes)


_regression_score = partial(
    Score, higher_is_better=False, tasks=("regression",), limits=(0.0, np.inf)
)
SCORES = [
    _regression_score(
        "rmse",
        rmse,
        title="RMSE",
        description="The root of the mean squared error.",
        influence=rmse_influence,
    ),
    _regression_score(
        "mae", mae, title="MAE", description="The mean absolute error.", influence=mae_influence
    ),
    _regression_score(
        "r2",
        r2,
        higher_is_better=True,
        title="R²",
        description="The share of the variance that is explained.",
        limits=(-np.inf, 1.0),
        influence=r2_influence,
    ),
    _regression_score(
        "mape", mape, title="MAPE", description="The mean error as a share of the true value."
    ),
]
