"""Makes small tables to try a component on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from knnexp.model.fitting.searcher import nearest_rows
from knnexp.plugins.components import Component, Training
from knnexp.utils.arrays import Array, Floats

ROW_COUNT = 24
COLUMN_COUNTS = (2, 7)  # narrow first, so that a counter-example is small
CLASS_COUNT = 3


def training_on(rows: Floats, component: Component) -> Training:
    """Give numeric rows a made-up target, for a task that the component supports."""
    row_numbers = np.arange(len(rows))
    target: Array
    if "classification" in component.tasks:
        class_count = CLASS_COUNT
        target = row_numbers % class_count
    else:
        class_count = 0
        target = np.sqrt(row_numbers)
    categorical = np.zeros(rows.shape[1], dtype=bool)
    weights = np.ones(rows.shape[1])
    return Training(rows, target, class_count, categorical, weights, nearest=nearest_rows)


def numeric_samples(component: Component) -> Iterator[Training]:
    """Yield tables of positive values, of counts, of signed values, and with a constant column."""
    random = np.random.default_rng(0)
    for column_count in COLUMN_COUNTS:
        shape = (ROW_COUNT, column_count)
        positive = random.uniform(0.5, 9, shape).round(1)
        counts = random.integers(0, 3, shape).astype(np.float64)
        counts[:2] = 0  # rows of zeros, which are also duplicates
        signed = random.normal(0, 3, shape).round(1)
        with_constant = np.column_stack([positive[:, 1:], np.full(ROW_COUNT, 2.0)])
        for rows in (positive, counts, signed, with_constant):
            yield training_on(rows, component)


def mixed_sample(component: Component) -> Training:
    """Make a table of two numeric columns and a categorical one, each with a missing value."""
    random = np.random.default_rng(0)
    numbers = random.uniform(0.5, 9, (ROW_COUNT, 2)).round(1)
    categories = random.integers(0, 3, ROW_COUNT)
    rows = np.column_stack([numbers, categories])
    rows[[0, 1, 2], [0, 1, 2]] = np.nan
    return replace(training_on(rows, component), categorical=np.array([False, False, True]))
