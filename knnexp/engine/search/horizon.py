"""Metrics that only count differing columns, under which most of a table may tie.

Every row that differs from a query in all columns lies at one distance, the largest. So a search
need look no further than the next largest, the horizon, and the rest of the table is one tie group.
"""

import numpy as np

from knnexp.engine.compiler import Kernel
from knnexp.engine.search.duplicates import Targets
from knnexp.engine.search.selection import Neighbours
from knnexp.utils.arrays import TIE_TOLERANCE, Floats, Ints


def horizon_of(kernel: Kernel) -> float:
    """Infinity for any other metric."""
    formula = kernel.formula
    if not formula.only_compares:
        return np.inf
    rows = np.ones((2, len(formula.weights)))
    rows[0, formula.weights.argmin()] = 0
    horizon, largest = kernel.all_pairs(np.zeros_like(rows[:1]), rows)[0]
    return float(horizon) if 0 <= horizon * (1 + 1e-6) < largest < np.inf else np.inf


def total_the_rest(
    found: Neighbours, horizon: float, skip: Ints | None, targets: Targets, table_totals: Floats
) -> None:
    """Where the last place is beyond the horizon, its group is all that is not listed nearer."""
    ceiling, width = horizon * (1 + TIE_TOLERANCE), len(table_totals)
    queries = np.flatnonzero(found.distances[:, -1] > ceiling)
    owners, places = np.nonzero(found.distances[queries] <= ceiling)
    rows = found.rows[queries[owners], places]
    if skip is not None:
        skipping = np.flatnonzero(skip[queries] >= 0)
        owners, rows = np.append(owners, skipping), np.append(rows, skip[queries][skipping])
    cells = owners * width + targets.columns[rows]
    nearer = np.bincount(cells, targets.amounts[rows], len(queries) * width)
    found.tail_totals[queries] = table_totals - nearer.reshape(-1, width)
    found.tail_sizes[queries] = len(targets.columns) - np.bincount(owners, minlength=len(queries))
