"""Finds columns that are plainly not features: row counters, and the target in another form."""

from collections.abc import Iterator

import numpy as np

from knnexp.data.folds import TINY_ROWS
from knnexp.experiment.audit.finding import MIN_ROWS_FOR_PATTERN, Evidence, Finding
from knnexp.utils.arrays import Array, Floats

MIN_YEAR = 1400
MAX_YEAR = 2200
MIN_FORWARD_STEP_SHARE = 0.9  # of a counter's steps, that go in its usual direction
MIN_PRESENT_SHARE = 0.9  # of the rows, in which a copy of the target has a value
MIN_DISTINCT_SHARE = 0.5  # of the target's different values, that a rounded copy of it keeps


def counters(evidence: Evidence) -> Iterator[Finding]:
    """Find columns that only count the rows.

    In a tiny table a run of whole numbers may be doses or days, so there only a first column that
    starts from 1 is suspected.
    """
    table = evidence.table
    columns = table.schema.features
    if len(table) <= TINY_ROWS:
        if len(table) < MIN_ROWS_FOR_PATTERN or table.features[:, 0].min() != 1:
            return
        columns = columns[:1]
    for position, column in enumerate(columns):
        is_number = column.kind == "number" and column.source is None
        is_candidate = is_number and not evidence.is_declared_feature(column)
        if is_candidate and _counts_rows(table.features[:, position]):
            yield Finding("it counts the rows", [column.name])


def _counts_rows(values: Floats) -> bool:
    """Say whether values go in steps of 1, but for deleted rows."""
    starts_with_whole_numbers = (values[:MIN_ROWS_FOR_PATTERN] % 1 == 0).all()
    if not starts_with_whole_numbers:
        return False
    if MIN_YEAR <= values.min() <= values.max() <= MAX_YEAR:
        return False
    steps = np.diff(values)
    direction = np.sign(np.median(steps) or 1)
    forward_steps = steps * direction
    if np.mean(forward_steps > 0) >= MIN_FORWARD_STEP_SHARE and np.mean(forward_steps == 1) >= 0.5:
        # The hour of the day also goes in steps of 1, but its values repeat.
        return len(np.unique(values)) > len(values) / 2
    return False


def restatements(evidence: Evidence) -> Iterator[Finding]:
    """Find columns that are the target under other labels, or in other units."""
    table = evidence.table
    if len(table) <= TINY_ROWS:
        return
    target = evidence.target
    columns = [
        (column, values)
        for column, values in evidence.columns
        if not evidence.is_declared_feature(column)
    ]
    if table.classes:
        names = _relabellings([(column.name, values) for column, values in columns], target)
    else:
        order = np.argsort(target)
        names = [
            column.name
            for column, values in columns
            if column.kind != "category" and _is_monotone_in_target(values[order], target[order])
        ]
    if names:
        subject = "it only restates" if len(names) == 1 else "they only restate"
        yield Finding(f"{subject} '{table.schema.target}'", names)


def _relabellings(columns: list[tuple[str, Floats]], target: Array) -> list[str]:
    """Find columns with a different value for each class, and one-hot encodings of the class."""
    _, first_rows, labels = np.unique(target, return_index=True, return_inverse=True)
    n_classes = len(first_rows)
    relabellings = []
    indicators = []
    indicated_classes = set()
    for name, values in columns:
        values = np.nan_to_num(values, nan=-np.inf)
        value_of_class = values[first_rows]
        if not (value_of_class[labels] == values).all():
            continue
        _, codes, classes_per_value = np.unique(
            value_of_class, return_inverse=True, return_counts=True
        )
        if len(classes_per_value) == n_classes:
            relabellings.append(name)
        elif len(classes_per_value) == 2 and classes_per_value.min() == 1:
            indicators.append(name)
            indicated_classes.add(int(np.argmax(codes == classes_per_value.argmin())))
    # Indicators give the class only if there is one for every class, or for all but one.
    if len(indicated_classes) >= n_classes - 1:
        return relabellings + indicators
    return relabellings


def _is_monotone_in_target(values: Floats, sorted_target: Floats) -> bool:
    """Say whether values follow the target as its logarithm would, or its value in other units."""
    is_present = ~np.isnan(values)
    steps = np.diff(values[is_present])
    target_rises = np.diff(sorted_target[is_present]) > 0
    if is_present.mean() < MIN_PRESENT_SHARE or steps[~target_rises].any():
        return False
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    min_changes = max(MIN_DISTINCT_SHARE * target_rises.sum(), 1)
    return bool(is_monotone and np.count_nonzero(steps) >= min_changes)
