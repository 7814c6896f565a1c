"""Rows that are copies of each other, and whether chance explains them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from knnexp.data.table import Table
from knnexp.engine.arrays import Array, Ints

ABOUT_AS_MANY = 1.5
SHUFFLED_CELLS = 100_000  # a small table is shuffled several times, to steady the count
MOST_SHUFFLES = 20


def copy_sets(table: Table) -> Ints:
    """For each row, the number of its set of copies. Copies that chance explains are apart."""
    columns = [*table.features.T, table.target + 0.0]
    sets, different = pd.factorize(_row_hashes(columns, len(table)))
    copies = len(table) - len(different)
    if copies:
        chance = _copies_by_chance(columns, len(table))
        if copies <= ABOUT_AS_MANY * chance + 2 * np.sqrt(chance):
            return np.arange(len(table))
    return sets.astype(np.int64)


def _copies_by_chance(columns: list[Array], rows: int) -> float:
    rng = np.random.default_rng(0)  # a property of the table, so not left to the run's seed
    shuffles = int(np.clip(SHUFFLED_CELLS // (rows * len(columns)), 1, MOST_SHUFFLES))
    hashes = (_row_hashes(map(rng.permutation, columns), rows) for _ in range(shuffles))
    return rows - float(np.mean([len(pd.unique(shuffled)) for shuffled in hashes]))


def _row_hashes(columns: Iterable[Array], rows: int) -> Array:
    """64 bits a row: among a million rows, a false match has odds of 1 in 30 million."""
    hashes = np.zeros(rows, dtype=np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes ^ column.view(np.uint64))
    return hashes
