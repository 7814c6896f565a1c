"""Fuzzy kNN (Keller, Gray and Givens, 1985): a vote with a `fit` step.

Each training row first gets a membership of every class, from its own K nearest rows:

    u(c) = 0.51 + 0.49 · n(c) / K   for the row's own class
    u(c) =        0.49 · n(c) / K   for any other

A query's membership is the mean of its neighbours', weighted by 1 / d^(2 / (m − 1)).
"""

from collections.abc import Callable

import numpy as np
from pydantic import Field

import knnexp


class Options(knnexp.Options):
    """The options of the `fuzzy` vote."""

    m: float = Field(2.0, gt=1, description="The higher, the less distance counts.")
    neighbours_in_fit: int = Field(3, ge=1, description="K, for the training rows' memberships.")


def fit(
    training: knnexp.Training, nearest: Callable[[int], np.ndarray], neighbours_in_fit: int
) -> dict[str, np.ndarray]:
    """Give each training row its membership of each class."""
    one_hot = np.eye(training.classes)[training.target]
    shares_nearby = one_hot[nearest(neighbours_in_fit)].mean(axis=1)
    return {"class_memberships": 0.51 * one_hot + 0.49 * shares_nearby}


def decide(
    distances: np.ndarray,
    indices: np.ndarray,
    membership: np.ndarray,
    class_memberships: np.ndarray,
    m: float,
) -> np.ndarray:
    """Average the neighbours' memberships. Rows at distance 0, if any, decide alone."""
    nearest_distance = distances[:, :1]
    ratios = np.divide(
        nearest_distance, distances, out=np.ones_like(distances), where=distances > 0
    )
    weights = membership * ratios ** (2 / (m - 1))
    return np.einsum("qp,qpc->qc", weights, class_memberships[indices])


@knnexp.hookimpl
def knnexp_votes() -> list[knnexp.Vote]:
    return [
        knnexp.Vote(
            "fuzzy",
            description="Keller's fuzzy kNN: neighbours vote with graded memberships.",
            options=Options,
            fit=fit,
            decide=decide,
            tasks=("classification",),
        )
    ]
