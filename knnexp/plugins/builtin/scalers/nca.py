"""Neighbourhood components analysis.

Each row picks a neighbour with probability proportional to exp(−distance²). The map is moved
so that rows are more likely to pick their own class, at a price for straying from its start.
"""

from collections.abc import Iterator

import numpy as np

from knnexp.utils.arrays import Floats, Ints

BLOCK_ROWS = 64  # a block of probabilities then stays in the cache
SMALLEST_EXPONENT = -50.0  # `exp` is slow where it underflows
# Added to a row's chance of a right pick, so that a hopeless row cannot steer the map.
LABEL_NOISE = 0.05


def improve_map(rows: Floats, labels: Ints, steps: int, penalty: float) -> Floats:
    """A square matrix to multiply the rows by."""
    from scipy.optimize import minimize

    start = np.eye(rows.shape[1])
    if len(rows) < 3 or not rows.size:
        return start
    rows = rows / _neighbour_distance(rows)

    def cost(flat: Floats) -> tuple[float, Floats]:
        matrix = flat.reshape(start.shape)
        loss, gradient = pick_loss(rows, labels, matrix)
        strayed = matrix - start
        return loss + penalty * float(np.sum(strayed**2)), (
            gradient + 2 * penalty * strayed
        ).ravel()

    found = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps})
    return found.x.reshape(start.shape)


def pick_loss(rows: Floats, labels: Ints, matrix: Floats) -> tuple[float, Floats]:
    """−Σ log(chance that a row picks its own class), and its gradient in the matrix."""
    mapped = rows @ matrix
    loss, pull, picked = 0.0, np.zeros_like(mapped), np.zeros(len(rows))
    for block, nearness in _nearness_blocks(mapped):
        nearness -= nearness.max(axis=1, keepdims=True)
        chances = np.exp(nearness.clip(min=SMALLEST_EXPONENT, out=nearness), out=nearness)
        chances /= chances.sum(axis=1, keepdims=True)
        same = labels[block, None] == labels
        right = np.sum(chances * same, axis=1, keepdims=True)
        loss -= float(np.log(right + LABEL_NOISE).sum())
        # How the loss changes with each squared distance. A row of these sums to 0.
        chances *= same - right
        chances /= right + LABEL_NOISE
        pull[block] -= chances @ mapped
        pull -= chances.T @ mapped[block]
        picked += chances.sum(axis=0)
    return loss, 2 * rows.T @ (pull + picked[:, None] * mapped)


def _nearness_blocks(rows: Floats) -> Iterator[tuple[slice, Floats]]:
    """‖a‖² − ‖a − b‖² for a block of rows a and all rows b, and −∞ from a row to itself."""
    lengths = np.einsum("ij,ij->i", rows, rows)
    doubled = np.ascontiguousarray(2 * rows.T)
    for first in range(0, len(rows), BLOCK_ROWS):
        block = slice(first, first + BLOCK_ROWS)
        nearness = rows[block] @ doubled
        nearness -= lengths
        np.fill_diagonal(nearness[:, block], -np.inf)
        yield block, nearness


def _neighbour_distance(rows: Floats) -> float:
    """The unit in which a row's pick is spread over a few neighbours, whatever their density."""
    place = min(5, len(rows) - 2)
    gaps = []
    for _, nearness in _nearness_blocks(rows):
        nearest = np.partition(-nearness, [0, place], axis=1)
        gaps.append(nearest[:, place] - nearest[:, 0])
    return float(np.sqrt(np.median(np.concatenate(gaps)))) or 1.0
