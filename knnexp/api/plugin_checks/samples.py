"""Small tables to try a component on, and the words for a counter-example."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.plugins.components import Component, Training
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Mask

ROWS = 24
WIDTHS = (2, 7)  # narrow first, so that a counter-example is small
CLASSES = 3


class Breach(KnnexpError):
    """A rule of the contract is broken. The message gives the rule and an example."""


def require(rule: str, holds: Mask | np.bool_ | bool, example: Callable[..., str]) -> None:
    """`example` takes the index of the first place where the rule does not hold."""
    if not np.all(holds):
        raise Breach(f"{rule}: {example(*np.argwhere(np.logical_not(holds))[0])}")


def agree(first: Array, second: Array) -> Mask:
    """Equal up to rounding."""
    return np.isclose(first, second, rtol=TIE_TOLERANCE, atol=1e-12, equal_nan=True)


def training_on(rows: Floats, component: Component) -> Training:
    """Numeric rows with made-up labels, for a task that the component supports."""
    classes = CLASSES if "classification" in component.tasks else 0
    places = np.arange(len(rows))
    target = places % classes if classes else np.sqrt(places)
    width = rows.shape[1]
    return Training(rows, target, classes, np.zeros(width, dtype=bool), np.ones(width))


def numeric_samples(component: Component) -> Iterator[Training]:
    """Positive values; counts, with zeros and copies; signed values; a constant column."""
    random = np.random.default_rng(0)
    for width in WIDTHS:
        positive = random.uniform(0.5, 9, (ROWS, width)).round(1)
        counts = random.integers(0, 3, (ROWS, width)).astype(np.float64)
        counts[:2] = 0
        signed = random.normal(0, 3, (ROWS, width)).round(1)
        constant = np.column_stack([positive[:, 1:], np.full(ROWS, 2.0)])
        for rows in (positive, counts, signed, constant):
            yield training_on(rows, component)


def mixed_sample(component: Component) -> Training:
    """Two columns of numbers and one of categories, with gaps."""
    random = np.random.default_rng(0)
    rows = np.column_stack(
        [random.uniform(0.5, 9, (ROWS, 2)).round(1), random.integers(0, 3, ROWS)]
    )
    rows[[0, 1, 2], [0, 1, 2]] = np.nan
    return replace(training_on(rows, component), categorical=np.array([False, False, True]))
