"""Components for tables in which a row is a series, and the columns are its steps in time."""

import math
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

import knnexp

if TYPE_CHECKING:
    import pandas as pd

SHAPES = np.array(["cylinder", "bell", "funnel"])


class WarpOptions(knnexp.Options):
    """Holds the options of `dtw`."""

    window: float = Field(0.1, ge=0, le=1, description="The most shift, as a share of the length.")


def numbers_only(rows: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Decline a table that has categorical columns."""
    if categorical.any():
        raise knnexp.KnnexpError("A series holds only numbers. List the other columns in `ignore`.")
    return rows


def dtw(a: np.ndarray, b: np.ndarray, window: float) -> float:
    """Return the Euclidean distance of two series after their best alignment within the window."""
    length = len(a)
    max_shift = int(window * length)
    # cost[j + 1] is the best alignment that ends at b[j] and at the step of `a` reached so far.
    cost = np.full(length + 1, np.inf)
    cost[0] = 0.0
    for i in range(length):
        first = max(i - max_shift, 0)
        diagonal = cost[first]
        cost[first] = np.inf
        left = np.inf
        for j in range(first, min(i + max_shift + 1, length)):
            above = cost[j + 1]
            left = (a[i] - b[j]) ** 2 + min(left, min(above, diagonal))
            cost[j + 1] = left
            diagonal = above
    return math.sqrt(cost[length])


def shape_only(rows: np.ndarray) -> np.ndarray:
    """Scale each series to mean 0 and standard deviation 1. A flat one becomes zeros."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    varies = np.ptp(rows, axis=1, keepdims=True) > 0
    return centred / np.where(varies, centred.std(axis=1, keepdims=True), np.inf)


class ShapeOptions(knnexp.Options):
    """Holds the options of `cylinder_bell_funnel`."""

    rows: int = Field(150, ge=3, le=100_000, description="The number of series.")
    length: int = Field(64, ge=16, le=1024, description="The number of steps in each.")
    noise: float = Field(1.0, ge=0, description="The deviation of the noise; a shape is 6 high.")


def cylinder_bell_funnel(rows: int, length: int, noise: float, seed: int) -> "pd.DataFrame":
    """Make noisy series with a plateau, a rising ramp or a falling one, at a random time."""
    import pandas as pd  # an installed plugin loads on every run, so it imports late

    random = np.random.default_rng(seed)
    labels = np.arange(rows) % len(SHAPES)
    start = random.uniform(length / 8, length / 4, (rows, 1))
    duration = random.uniform(length / 4, length * 3 / 4, (rows, 1))
    height = random.normal(6, 1, (rows, 1))
    progress = (np.arange(length) - start) / duration
    is_under_way = (progress >= 0) & (progress <= 1)
    shape = np.choose(labels[:, None], [np.ones_like(progress), progress, 1 - progress])
    series = height * shape * is_under_way
    series += random.normal(0, noise, series.shape)
    return pd.DataFrame(series).add_prefix("t").assign(shape=SHAPES[labels])


@knnexp.hookimpl
def knnexp_metrics() -> list[knnexp.Metric]:
    """Offer the metric `dtw`."""
    return [
        knnexp.Metric(
            "dtw",
            description="Dynamic time warping: Euclidean after the best alignment in time.",
            options=WarpOptions,
            prepare=numbers_only,
            distance=dtw,
            categories="codes",
        )
    ]


@knnexp.hookimpl
def knnexp_scalers() -> list[knnexp.Scaler]:
    """Offer the scaler `shape`."""
    description = "Each row has mean 0 and deviation 1."
    return [knnexp.Scaler("shape", description=description, transform=shape_only)]


@knnexp.hookimpl
def knnexp_datasets() -> list[knnexp.Dataset]:
    """Offer the dataset `cylinder_bell_funnel`."""
    return [
        knnexp.Dataset(
            "cylinder_bell_funnel",
            description="Three noisy shapes that shift and stretch in time.",
            options=ShapeOptions,
            load=cylinder_bell_funnel,
            keys={"target": "shape"},
        )
    ]
