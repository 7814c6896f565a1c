"""The costs of mistakes, and between two classes the threshold that costs least.

A vote's shares are not calibrated probabilities, so the threshold is chosen on held-out shares.
"""

import numpy as np

from knnexp.utils.arrays import Array, Floats, Ints

THRESHOLDS = np.array([0.001, 0.002, 0.005, *(np.arange(1, 100) / 100), 0.995, 0.998, 0.999])
_JUST_BELOW = 1e-5  # a share at the threshold counts as positive, and ties with nothing


def expected_savings(shares: Floats, costs: Floats) -> Floats:
    """Return rows × classes, all above 0 and largest for the answer of least expected cost."""
    savings = 2 * np.abs(costs).max() - costs
    if not costs.any():
        savings = savings + 1
    return np.asarray(shares @ savings)


def costs_by_threshold(
    shares: Array, truth: Ints, costs: Floats, positive: int, lots: Ints | int = 0
) -> Floats:
    """Return the summed cost of each lot of rows at each of `THRESHOLDS`.

    `shares` has each row's share of the positive class, and `lots` each row's lot.
    """
    n_bins = len(THRESHOLDS) + 1
    n_lots = np.max(lots) + 1
    cells = lots * n_bins + np.searchsorted(THRESHOLDS - _JUST_BELOW, shares)

    def cost_of_answering(answer: int) -> Array:
        return np.bincount(cells, costs[truth, answer], n_lots * n_bins).reshape(-1, n_bins)

    if_positive = cost_of_answering(positive)
    if_negative = cost_of_answering(1 - positive)
    changes = np.cumsum(if_negative - if_positive, axis=1)[:, :-1]
    return np.asarray(if_positive.sum(axis=1, keepdims=True) + changes)


def cheapest_threshold(total_costs: Floats) -> float:
    """Return the threshold that costs least, and among equals the middle one."""
    is_cheapest = total_costs <= total_costs.min() + 1e-9 * np.abs(total_costs).max()
    cheapest = THRESHOLDS[is_cheapest]
    return float(cheapest[len(cheapest) // 2])


def costs_at(threshold: float, positive: int) -> Floats:
    """Return the costs under which the cheapest answer changes at that share."""
    costs = np.zeros((2, 2))
    costs[1 - positive, positive] = threshold - _JUST_BELOW
    costs[positive, 1 - positive] = 1 - threshold + _JUST_BELOW
    return costs
