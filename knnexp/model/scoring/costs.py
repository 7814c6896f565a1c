"""Between two classes, the share from which naming the positive one costs least.

A vote's shares are no calibrated chances, so the threshold is chosen on held-out shares.
"""

import numpy as np

from knnexp.utils.arrays import Array, Floats, Ints

THRESHOLDS = np.array([0.001, 0.002, 0.005, *(np.arange(1, 100) / 100), 0.995, 0.998, 0.999])
_JUST_BELOW = 1e-5  # a share at the threshold counts as positive, and ties with nothing


def summed_costs(
    shares: Array, truth: Ints, costs: Floats, positive: int, lots: Ints | int = 0
) -> Floats:
    """Lots × thresholds, given each row's share of the positive class, and its lot."""
    width, count = len(THRESHOLDS) + 1, np.max(lots) + 1
    cells = lots * width + np.searchsorted(THRESHOLDS - _JUST_BELOW, shares)
    if_positive, if_negative = (
        np.bincount(cells, costs[truth, answer], count * width).reshape(-1, width)
        for answer in (positive, 1 - positive)
    )
    changes = np.cumsum(if_negative - if_positive, axis=1)[:, :-1]
    return np.asarray(if_positive.sum(axis=1, keepdims=True) + changes)


def cheapest(curve: Floats) -> float:
    """Of the thresholds that cost least, the middle one."""
    equal = THRESHOLDS[curve <= curve.min() + 1e-9 * np.abs(curve).max()]
    return float(equal[len(equal) // 2])


def costs_at(threshold: float, positive: int) -> Floats:
    """The costs under which the cheapest answer changes at that share."""
    costs = np.zeros((2, 2))
    costs[1 - positive, positive] = threshold - _JUST_BELOW
    costs[positive, 1 - positive] = 1 - threshold + _JUST_BELOW
    return costs
