"""Finds rows that are near twins of those beside them in the file, as unmarked replicates are."""

import numpy as np
import pandas as pd

from knnexp.data.duplicates import duplicate_groups
from knnexp.data.folds import TINY_ROWS, block_folds
from knnexp.data.splitters import positions_within_strata
from knnexp.data.table import Table
from knnexp.experiment.audit.probe import MAX_LAG, Probe
from knnexp.experiment.audit.split import Split
from knnexp.utils.arrays import Floats

PROBE_BLOCKS = 10
QUICK_CHECK_ROWS = 200
MAX_RESTART_SHARE = 0.02  # of the steps down a sorted column, those that may go the other way
MIN_SIZE_CORRELATION = 0.8
BLOCKS_ERROR_RATIO = 2.0  # of the error under blocks to that with shuffled folds


def find_similar_runs(table: Table, jobs: int) -> Split | None:
    """Find out whether rows that follow each other are so alike that they must stay in blocks."""
    _, first_copies = np.unique(duplicate_groups(table), return_index=True)
    distinct = table.take(first_copies)
    if table.has_columns:
        # In a table that is merely sorted, adjacent rows are alike only in the sorted columns.
        distinct = distinct.without_columns(_sorted_columns(distinct))
        if not distinct.schema.features:
            return None
    if len(distinct) <= TINY_ROWS:
        return None
    probe = Probe(distinct, jobs)
    if _share_with_adjacent_neighbour(probe, distinct) <= 0.5:
        return None
    if not probe.is_flattered_by_shuffling(block_folds(distinct, PROBE_BLOCKS), BLOCKS_ERROR_RATIO):
        return None
    reason = "rows that follow each other in the file are near twins"
    return Split("blocks", reason=reason)


def _share_with_adjacent_neighbour(probe: Probe, table: Table) -> float:
    """Find the share of rows whose nearest neighbour stands just before or after them."""
    target = table.target
    labels = target if table.classes else np.zeros(len(target), np.int64)
    position_in_class = positions_within_strata(labels)
    nearest = probe.neighbours[:, 0]
    is_adjacent = np.abs(position_in_class[nearest] - position_in_class[probe.asked]) <= MAX_LAG
    if table.classes or _is_sorted(target, table):
        is_adjacent &= target[nearest] == target[probe.asked]
    return float(is_adjacent.mean())


def _sorted_columns(table: Table) -> list[str]:
    columns = zip(table.schema.features, table.features.T, strict=True)
    names = [column.name for column, values in columns if _is_sorted(values, table)]
    if table.classes:
        names += _columns_sorted_by_size(table)
    return names


def _columns_sorted_by_size(table: Table) -> list[str]:
    """Find a measurement by which each class is listed, with the columns that grow with it.

    Specimens are often listed from small to large, and the list may start again for each sex.
    """
    is_same_class = np.diff(table.target[:QUICK_CHECK_ROWS]) == 0
    for values in table.features.T:
        steps = np.diff(values[:QUICK_CHECK_ROWS])[is_same_class]
        rarer, commoner = sorted([np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)])
        if 2 * commoner > len(steps) and rarer <= MAX_RESTART_SHARE * len(steps):
            names = [column.name for column in table.schema.features]
            frame = pd.DataFrame(table.features, columns=names, copy=False)
            with np.errstate(all="ignore"):  # a constant column has no correlation
                correlations = frame.corrwith(pd.Series(values)).abs()
            return list(correlations.index[correlations > MIN_SIZE_CORRELATION])
    return []


def _is_sorted(values: Floats, table: Table) -> bool:
    """Say whether values only rise or only fall, down the table or within each class."""
    # The first rows nearly always settle it, which saves a pass over the whole column.
    for rows in (slice(QUICK_CHECK_ROWS), slice(None)):
        steps = np.diff(values[rows])
        if table.classes:
            steps = steps[np.diff(table.target[rows]) == 0]
        if (steps > 0).any() and (steps < 0).any():
            return False
    return True
