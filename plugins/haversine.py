"""The great-circle distance between places given as latitude and longitude, in degrees.

Each place becomes a point on the unit sphere, once. An arc is never shorter than its chord, and
declaring that bound earns the same fast search as the Euclidean distance.
"""

import math

import numpy as np
from pydantic import Field

import knnexp


class Options(knnexp.Options):
    """Holds the options of `haversine`."""

    radius: float = Field(6371.0088, gt=0, description="By default the Earth's mean, in km.")


def to_sphere(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Turn each (latitude, longitude) into a point (x, y, z) on the unit sphere."""
    if rows.shape[1] != 2 or (weights != 1).any():
        raise knnexp.KnnexpError(
            "It needs two unweighted columns: latitude, then longitude. Name them in `features`."
        )
    if (np.abs(rows[:, 0]) > 90).any():
        raise knnexp.KnnexpError("The first column is beyond ±90, so it is no latitude.")
    latitude = np.radians(rows[:, 0])
    longitude = np.radians(rows[:, 1] % 360)
    is_pole = np.abs(rows[:, 0]) == 90
    # A pole is one place at any longitude, but the cosine of 90° rounds to just above 0.
    distance_from_axis = np.where(is_pole, 0.0, np.cos(latitude))
    x = distance_from_axis * np.cos(longitude)
    y = distance_from_axis * np.sin(longitude)
    z = np.sin(latitude)
    return np.column_stack([x, y, z])


def squared_difference(a: float, b: float) -> float:
    """Return one coordinate's part of the squared chord between two points."""
    return (a - b) * (a - b)


def arc_length(squared_chord: float, radius: float) -> float:
    """Turn a squared chord of the unit sphere into the length of its arc."""
    return 2 * radius * math.asin(min(math.sqrt(squared_chord) / 2, 1.0))


def chord_bound(radius: float) -> knnexp.Bound:
    """Promise that an arc is at least as long as its chord."""
    return knnexp.Bound("l2", factor=radius)


@knnexp.hookimpl
def knnexp_metrics() -> list[knnexp.Metric]:
    """Offer the metric `haversine`."""
    return [
        knnexp.Metric(
            "haversine",
            description="The great-circle distance between (latitude, longitude) pairs.",
            options=Options,
            prepare=to_sphere,
            per_feature=squared_difference,
            finish=arc_length,
            categories="one_hot",
            raw=True,
            bound=chord_bound,
        )
    ]
