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
    """Find the second largest distance of a metric that only compares, or else give infinity."""
    formula = kernel.formula
    if not formula.only_compares:
        return np.inf
    # The first row agrees with the query in the lightest column only, and the second in none.
    rows = np.ones((2, len(formula.weights)))
    rows[0, formula.weights.argmin()] = 0
    query = np.zeros_like(rows[:1])
    horizon, largest = kernel.all_pairs(query, rows)[0]
    return float(horizon) if 0 <= horizon * (1 + 1e-6) < largest < np.inf else np.inf


def total_beyond_horizon(
    neighbours: Neighbours,
    horizon: float,
    skip: Ints | None,
    targets: Targets,
    table_totals: Floats,
) -> None:
    """Correct the last tie group of each query whose last neighbour lies beyond the horizon.

    That group is the whole table, less the nearer rows and the skipped one.
    """
    ceiling = horizon * (1 + TIE_TOLERANCE)
    width = len(table_totals)
    queries = np.flatnonzero(neighbours.distances[:, -1] > ceiling)
    owners, places = np.nonzero(neighbours.distances[queries] <= ceiling)
    excluded_rows = neighbours.rows[queries[owners], places]
    if skip is not None:
        skipping = np.flatnonzero(skip[queries] >= 0)
        owners = np.append(owners, skipping)
        excluded_rows = np.append(excluded_rows, skip[queries][skipping])
    cells = owners * width + targets.columns[excluded_rows]
    excluded_totals = np.bincount(cells, targets.amounts[excluded_rows], len(queries) * width)
    excluded_counts = np.bincount(owners, minlength=len(queries))
    neighbours.tail_totals[queries] = table_totals - excluded_totals.reshape(-1, width)
    neighbours.tail_sizes[queries] = len(targets.columns) - excluded_counts
