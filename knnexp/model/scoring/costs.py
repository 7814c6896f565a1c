"""The costs of mistakes, by which a class is named in place of the one with most votes."""

import numpy as np

from knnexp.utils.arrays import Floats, Ints

JUST_BELOW = 1e-5  # a share at the threshold counts as positive, and ties with nothing


def expected_savings(shares: Floats, costs: Floats) -> Floats:
    """Return rows × classes, all above 0 and largest for the answer of least expected cost."""
    savings = 2 * np.abs(costs).max() - costs
    if not costs.any():
        savings = savings + 1
    return np.asarray(shares @ savings)


def balanced_costs(target: Ints, n_classes: int) -> Floats:
    """Return the costs under which each class's mistakes cost 1 / its share of the rows."""
    shares = np.bincount(target, minlength=n_classes).clip(min=1) / len(target)
    return np.asarray((1 - np.eye(n_classes)) / shares[:, None])


def costs_at(threshold: float, positive: int) -> Floats:
    """Return the costs under which the cheapest answer changes at that share."""
    costs = np.zeros((2, 2))
    costs[1 - positive, positive] = threshold - JUST_BELOW
    costs[positive, 1 - positive] = 1 - threshold + JUST_BELOW
    return costs
