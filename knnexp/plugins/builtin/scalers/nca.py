"""Neighbourhood components analysis.

Each row picks a neighbour with probability proportional to exp(−distance²). The map is moved
so that rows are more likely to pick their own class, at a price for straying from its start.
"""

from collections.abc import Iterator

import numpy as np

from knnexp.utils.arrays import Floats, Ints

BLOCK_ROWS = 64  # a block of probabilities then stays in the cache
MIN_EXPONENT = -50.0  # `exp` is slow where it underflows
# Added to a row's probability of a right pick, so that a hopeless row cannot steer the map.
LABEL_NOISE = 0.05


def improve_map(rows: Floats, labels: Ints, steps: int, penalty: float) -> Floats:
    """Learn a square matrix to multiply the rows by, starting from the identity."""
    from scipy.optimize import minimize

    identity = np.eye(rows.shape[1])
    if len(rows) < 3 or not rows.size:
        return identity
    rows = rows / _distance_unit(rows)

    def penalised_loss(flat_matrix: Floats) -> tuple[float, Floats]:
        matrix = flat_matrix.reshape(identity.shape)
        loss, gradient = pick_loss(rows, labels, matrix)
        change = matrix - identity
        loss += penalty * float(np.sum(change**2))
        gradient = gradient + 2 * penalty * change
        return loss, gradient.ravel()

    optimum = minimize(
        penalised_loss, identity.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps}
    )
    return optimum.x.reshape(identity.shape)


def pick_loss(rows: Floats, labels: Ints, matrix: Floats) -> tuple[float, Floats]:
    """Return −Σ log(probability that a row picks its own class), and its gradient in the matrix."""
    mapped = rows @ matrix
    loss = 0.0
    pull = np.zeros_like(mapped)
    slope_sums = np.zeros(len(rows))
    for block, nearness in _nearness_blocks(mapped):
        probabilities = _softmax_in_place(nearness)
        is_same_class = labels[block, None] == labels
        right_probability = np.sum(probabilities * is_same_class, axis=1, keepdims=True)
        loss -= float(np.log(right_probability + LABEL_NOISE).sum())
        # How the loss changes with each squared distance. A row of these sums to 0.
        slopes = np.multiply(probabilities, is_same_class - right_probability, out=probabilities)
        slopes /= right_probability + LABEL_NOISE
        pull[block] -= slopes @ mapped
        pull -= slopes.T @ mapped[block]
        slope_sums += slopes.sum(axis=0)
    gradient = 2 * rows.T @ (pull + slope_sums[:, None] * mapped)
    return loss, gradient


def _softmax_in_place(exponents: Floats) -> Floats:
    exponents -= exponents.max(axis=1, keepdims=True)
    exponents.clip(min=MIN_EXPONENT, out=exponents)
    probabilities: Floats = np.exp(exponents, out=exponents)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _nearness_blocks(rows: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield ‖a‖² − ‖a − b‖² for each block of rows a and all rows b; −∞ from a row to itself."""
    squared_lengths = np.einsum("ij,ij->i", rows, rows)
    doubled_columns = np.ascontiguousarray(2 * rows.T)
    for start in range(0, len(rows), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        nearness = rows[block] @ doubled_columns
        nearness -= squared_lengths
        np.fill_diagonal(nearness[:, block], -np.inf)
        yield block, nearness


def _distance_unit(rows: Floats) -> float:
    """Find the unit in which a row's pick spreads over a few neighbours, whatever their density."""
    rank = min(5, len(rows) - 2)
    margins = []  # in squared distance, from a row's nearest neighbour to the one of that rank
    for _, nearness in _nearness_blocks(rows):
        partitioned = np.partition(-nearness, [0, rank], axis=1)
        margins.append(partitioned[:, rank] - partitioned[:, 0])
    unit = float(np.sqrt(np.median(np.concatenate(margins))))
    return unit if unit != 0 else 1.0
