"""Reports a broken rule of the plugin contract, with a counter-example."""

from collections.abc import Callable

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Mask


class BrokenRule(KnnexpError):
    """Says which rule of the contract a component breaks, and gives an example."""


def require(rule: str, holds: Mask | np.bool_ | bool, example: Callable[..., str]) -> None:
    """Raise `BrokenRule` unless `holds` is true everywhere.

    `example` is called with the first position at which it is false, one index for each axis.
    """
    if not np.all(holds):
        first_failure = np.argwhere(np.logical_not(holds))[0]
        raise BrokenRule(f"{rule}: {example(*first_failure)}")


def agree(first: Array, second: Array) -> Mask:
    """Mark the entries that are equal up to rounding. NaN equals NaN."""
    return np.isclose(first, second, rtol=TIE_TOLERANCE, atol=1e-12, equal_nan=True)
