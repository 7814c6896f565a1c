"""Columns that are plainly no features: row counters, and the target in other words."""

from collections.abc import Iterator

import numpy as np

from knnexp.data.folds import TINY_ROWS
from knnexp.experiment.audit.finding import FEWEST_ROWS, Evidence, Finding
from knnexp.utils.arrays import Array, Floats

COUNTS, RESTATES = "a row counter", "restates the target"  # why a column is left out
YEARS = (1400, 2200)
NEARLY_ALL = 0.9
FINE_ENOUGH = 0.5  # of the target's different values, that a rounded copy of it keeps


def counters(evidence: Evidence) -> Iterator[Finding]:
    """A short run of whole numbers may be doses or days, unless it leads the table from 1."""
    table = evidence.table
    columns = table.schema.features
    if len(table) <= TINY_ROWS:
        columns = columns[: int(len(table) >= FEWEST_ROWS and table.features[:, 0].min() == 1)]
    for place, column in enumerate(columns):
        is_open = column.kind == "number" and not evidence.is_meant(column)
        if is_open and _counts_rows(table.features[:, place]):
            yield Finding("it counts the rows", [column.name])


def _counts_rows(values: Floats) -> bool:
    """It goes up or down in steps of 1, but for deleted rows; or is such a run, shuffled."""
    if (
        not (values[:FEWEST_ROWS] % 1 == 0).all()
        or YEARS[0] <= values.min() <= values.max() <= YEARS[1]
    ):
        return False
    steps = np.diff(values) * np.sign(np.median(np.diff(values)) or 1)
    if np.mean(steps > 0) >= NEARLY_ALL and np.mean(steps == 1) >= 0.5:
        return bool(len(np.unique(values)) > len(values) / 2)  # and is no hour of the day
    return bool(np.ptp(values) == len(values) - 1 == len(np.unique(values)) - 1)


def restatements(evidence: Evidence) -> Iterator[Finding]:
    table, target = evidence.table, evidence.target
    if len(table) <= TINY_ROWS:
        return
    columns = [
        (column, values) for column, values in evidence.columns if not evidence.is_meant(column)
    ]
    if table.classes:
        names = _relabellings([(column.name, values) for column, values in columns], target)
    else:
        order = np.argsort(target)
        names = [
            column.name
            for column, values in columns
            if column.kind != "category" and _rises_with(values[order], target[order])
        ]
    if names:
        subject = "it only restates" if len(names) == 1 else "they only restate"
        yield Finding(f"{subject} '{table.schema.target}'", names)


def _relabellings(columns: list[tuple[str, Floats]], target: Array) -> list[str]:
    """Columns with one value for each class, or a set of flags for all the classes but one."""
    _, firsts, labels = np.unique(target, return_index=True, return_inverse=True)
    whole, flags, flagged = [], [], set()
    for name, values in columns:
        values = np.nan_to_num(values, nan=-np.inf)
        if (values[firsts][labels] == values).all():
            _, kinds, sizes = np.unique(values[firsts], return_inverse=True, return_counts=True)
            if len(sizes) == len(firsts):
                whole.append(name)
            elif len(sizes) == 2 and sizes.min() == 1:
                flags.append(name)
                flagged.add(int(np.argmax(kinds == sizes.argmin())))
    return whole + flags * (len(flagged) >= len(firsts) - 1)


def _rises_with(values: Floats, ordered_target: Floats) -> bool:
    """As its logarithm does, or its value in other units."""
    known = ~np.isnan(values)
    steps, rises = np.diff(values[known]), np.diff(ordered_target[known]) > 0
    if known.mean() < NEARLY_ALL or steps[~rises].any():
        return False
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    return bool(is_monotone and np.count_nonzero(steps) >= max(FINE_ENOUGH * rises.sum(), 1))
