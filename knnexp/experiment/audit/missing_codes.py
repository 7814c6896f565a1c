"""Finds codes: numbers such as -999 that stand for a missing value."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knnexp.data.column_names import name_key
from knnexp.experiment.audit.finding import Evidence, Finding
from knnexp.messages import listing
from knnexp.utils.arrays import Array, Floats

ALL_NINES = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")
# Any other number is suspected only if the column has enough different values, and it repeats.
MIN_DISTINCT_VALUES = 5
MIN_REPEATS = 3
MIN_REPEATED_SHARE = 0.01
OUTLIER_GAP_RATIO = 2  # of an outlier's distance from the other values to their range
MIN_DISTINCT_VALUES_FOR_ZERO = 15  # with fewer, 0 is simply the lowest count
TARGET_SHIFT_STANDARD_ERRORS = 4.0


class NumericColumn(NamedTuple):
    """The values of a column that are not missing, with the same rows' targets."""

    name: str
    values: Floats
    target: Array | None  # None if the column is the target itself


class Code(NamedTuple):
    """A number that may stand for a missing value."""

    text: str
    is_certain: bool


def missing_codes(evidence: Evidence) -> tuple[Finding | None, Finding | None]:
    """Find the numbers that are certainly codes, and those that may be.

    A column for which the user has set `missing` is not checked.
    """
    missing = evidence.options.missing
    settled_names = set(map(name_key, missing)) if isinstance(missing, dict) else set()
    columns = [
        column
        for column in _numeric_columns(evidence)
        if name_key(column.name) not in settled_names
    ]
    codes = {}
    for column in columns:
        if code := _find_code(column):
            codes[column.name] = code
    certain = {name: code.text for name, code in codes.items() if code.is_certain}
    certain, elsewhere = _spread_negative_codes(certain, columns)
    doubtful = {name: code.text for name, code in codes.items() if name not in certain}
    return _as_finding(certain, elsewhere), _as_finding(doubtful, {})


def _spread_negative_codes(
    certain: dict[str, str], columns: list[NumericColumn]
) -> tuple[dict[str, str], dict[str, str]]:
    """Take one column's negative code for a code in every column whose values lie far above it.

    Returns the codes of the columns that hold one, and those of the features that do not yet.
    """
    present = dict(certain)
    elsewhere = {}
    negative_codes = sorted({code for code in certain.values() if float(code) < 0})
    for code in negative_codes:
        for column in columns:
            other_values = column.values[column.values != float(code)]
            if not len(other_values):
                continue
            if float(code) < other_values.min() - np.ptp(other_values):
                if len(other_values) < len(column.values):
                    present.setdefault(column.name, code)
                elif column.target is not None:
                    elsewhere[column.name] = code
    return present, elsewhere


def _as_finding(codes: dict[str, str], elsewhere: dict[str, str]) -> Finding | None:
    if not codes:
        return None
    text = listing(f"{code} in '{name}'" for name, code in codes.items())
    return Finding(text, codes=codes, elsewhere=elsewhere)


def _numeric_columns(evidence: Evidence) -> Iterator[NumericColumn]:
    """Yield the numeric features, and the target if it is written in numbers."""
    schema = evidence.table.schema
    target: Array = evidence.target if schema.classes else evidence.target * 1.0
    for column, values in evidence.columns:
        if column.kind == "number":
            is_present = ~np.isnan(values)
            yield NumericColumn(column.name, values[is_present], target[is_present])
    if not schema.classes:
        yield NumericColumn(schema.target, evidence.table.target, None)
    elif all(re.fullmatch(r"-?\d+", label) for label in schema.classes):
        yield NumericColumn(schema.target, np.array(schema.classes, dtype=float)[target], None)


def _find_code(column: NumericColumn) -> Code | None:
    """Find a code in a column: its lowest value, or else its highest."""
    distinct, counts = np.unique(column.values, return_counts=True)
    if len(distinct) < 3:
        return None
    lowest = _first_value_as_code(column, distinct, counts)
    return lowest or _first_value_as_code(column, distinct[::-1], counts[::-1])


def _first_value_as_code(column: NumericColumn, distinct: Floats, counts: Array) -> Code | None:
    """Judge the first of a column's distinct values, which are sorted up or down."""
    values = column.values
    candidate = distinct[0]
    next_value = distinct[1]
    text = f"{candidate:.15g}"
    gap = abs(next_value - candidate)
    is_outlier = bool(gap > OUTLIER_GAP_RATIO * abs(distinct[-1] - next_value))
    is_only_negative = bool(candidate < 0 <= next_value)

    if ALL_NINES.fullmatch(text) and (is_outlier or is_only_negative):
        # A high value whose rows have a target of their own is a ceiling: "this much or more".
        target = column.target
        if candidate >= 0 and target is not None and _target_differs(values == candidate, target):
            return None
        return Code(text, is_certain=True)

    repeats = counts[0] >= max(MIN_REPEATS, MIN_REPEATED_SHARE * len(values))
    if not repeats or len(distinct) < MIN_DISTINCT_VALUES:
        return None
    is_round = bool(candidate % 100 == 0)
    n_signs = sum([is_only_negative, is_outlier, is_round])
    if candidate < -1 and candidate % 1 == 0 and n_signs >= 2:
        return Code(text, is_certain=True)

    if candidate == 0:  # as in a blood pressure of 0, but not in an amount that is usually 0
        is_rare = len(distinct) >= MIN_DISTINCT_VALUES_FOR_ZERO and 2 * counts[0] < len(values)
        is_suspect = is_rare and gap > 2 * values[values != 0].std()
    else:
        is_usual_code = is_only_negative and candidate in (-1, -9)
        is_suspect = is_outlier or (is_usual_code and counts[0] > 3 * counts[1])
    return Code(text, is_certain=False) if is_suspect else None


def _target_differs(is_selected: Array, target: Array) -> bool:
    """Say whether the selected rows' mean target, or share of a class, differs significantly."""
    if target.dtype.kind == "f":
        outputs = target[:, None]
    else:
        outputs = target[:, None] == np.unique(target[is_selected])
    shift = np.abs(outputs[is_selected].mean(axis=0) - outputs.mean(axis=0))
    threshold = TARGET_SHIFT_STANDARD_ERRORS * outputs.std(axis=0) / np.sqrt(is_selected.sum())
    return bool((shift > threshold).any())
