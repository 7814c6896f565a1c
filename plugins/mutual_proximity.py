"""Mutual proximity (Schnitzer, Flexer, Schedl and Widmer, 2012): a `pairwise` metric.

Two rows are close if each is among the other's closer rows. Over the n training rows j,

    MP(x, y) = |{j : d(x, j) > d(x, y)} ∩ {j : d(y, j) > d(x, y)}| / n

and the distance is 1 − MP. It tames hubs, the rows that are near everything in many dimensions.
This is the paper's empirical form, which takes time in n² for each query.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

import knnexp


def fit(training: knnexp.Training) -> dict[str, np.ndarray]:
    """Keep the rows among which proximity is counted."""
    return {"reference": training.rows}


def mutual_proximity(rows: np.ndarray, reference: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that measures a block of queries against `rows`."""
    rows_to_reference = cdist(rows, reference)

    def measure(queries: np.ndarray) -> np.ndarray:
        distances = cdist(queries, rows)
        for to_rows, to_reference in zip(distances, cdist(queries, reference), strict=True):
            nearer_of_both = np.minimum(rows_to_reference, to_reference)
            to_rows[:] = 1 - (nearer_of_both > to_rows[:, None]).mean(axis=1)
        return distances

    return measure


@knnexp.hookimpl
def knnexp_metrics() -> list[knnexp.Metric]:
    return [
        knnexp.Metric(
            "mutual_proximity",
            description="1 − the share of rows that are farther from both than they are apart.",
            fit=fit,
            pairwise=mutual_proximity,
            takes=("dense",),
        )
    ]
