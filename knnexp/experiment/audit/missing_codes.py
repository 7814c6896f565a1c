"""Finds codes: numbers such as -999 that stand for a missing value."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from knnexp.data.column_names import name_key
from knnexp.data.derived.flags import codes_among
from knnexp.experiment.audit.finding import Evidence
from knnexp.experiment.config.yaml_writer import inline
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Array, Floats

ALL_NINES = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")
LIKE_A_CODE = re.compile(r"-\d+|9*[789]|7+|8+")  # as surveys number "refused" and the like
# Any other number is suspected only if the column has enough different values, and it repeats.
MIN_DISTINCT_VALUES = 5
MIN_REPEATS = 3
MIN_REPEATED_SHARE = 0.01
OUTLIER_GAP_RATIO = 2  # of an outlier's distance from the other values to their range
FAR_GAP_RATIO = 5
MIN_DISTINCT_VALUES_FOR_ZERO = 15  # with fewer, 0 is simply the lowest count
TARGET_SHIFT_STANDARD_ERRORS = 4.0


class NumericColumn(NamedTuple):
    """The values of a column that are not missing, with the same rows' targets."""

    name: str
    values: Floats
    target: Array | None  # None if the column is the target itself


class Likelihood(IntEnum):
    """How likely a number is to stand for a missing value."""

    ZERO = 1  # a 0 far below the other values, which is as often a true amount
    POSSIBLE = 2
    LIKELY = 3
    CERTAIN = 4  # a run of nines, far from all the other values


class Code(NamedTuple):
    """A number that may stand for a missing value."""

    text: str
    likelihood: Likelihood


class MissingCodes(NamedTuple):
    """What to do about a table's codes."""

    to_flag: dict[str, str]  # by feature; read as missing, with a flag column that remembers them
    in_target: str | None  # its rows are dropped
    doubtful: dict[str, str]  # by column; they stay numbers, with a warning


def find_missing_codes(evidence: Evidence) -> MissingCodes:
    """Find each column's code. A column for which the user has set `missing` is not checked.

    Dropping rows would do harm if it were wrong, so a likely code in the target is a question.
    """
    missing = evidence.options.missing
    settled_names = set(map(name_key, missing)) if isinstance(missing, dict) else set()
    columns = [
        column
        for column in _numeric_columns(evidence)
        if name_key(column.name) not in settled_names
    ]
    target_name = evidence.table.schema.target
    codes = {}
    for column in columns:
        if code := _find_code(column):
            codes[column.name] = code
    target_code = codes.pop(target_name, None)
    to_flag = {name: code.text for name, code in codes.items() if code.likelihood > Likelihood.ZERO}
    doubtful = {name: code.text for name, code in codes.items() if name not in to_flag}
    shared_codes = {code.text for code in codes.values() if code.likelihood >= Likelihood.LIKELY}
    to_flag = _far_below_others(shared_codes, columns) | to_flag
    in_target = to_flag.pop(target_name, None)
    if in_target or target_code is None:
        return MissingCodes(to_flag, in_target, doubtful)
    if target_code.likelihood is Likelihood.CERTAIN or target_code.text in shared_codes:
        return MissingCodes(to_flag, target_code.text, doubtful)
    if target_code.likelihood is Likelihood.LIKELY:
        raise _ask_about(target_name, target_code.text)
    if target_code.likelihood is Likelihood.POSSIBLE:
        doubtful[target_name] = target_code.text
    return MissingCodes(to_flag, None, doubtful)


def as_number(code: str) -> float | int:
    """Return a code as the number that a config would write."""
    number = float(code)
    return int(number) if number.is_integer() else number


def _ask_about(name: str, code: str) -> KnnexpError:
    as_gap = inline({name: [as_number(code)]})
    return KnnexpError(
        f"In the target '{name}', {code} lies apart from the other values. Does it stand for "
        f"'missing'? If so, set `missing: {as_gap}`, and its rows are left out. If it is a true "
        f"value, set `missing: {inline({name: []})}`. On the command line, that is "
        f'--set "dataset.missing={inline({name: []})}".'
    )


def _far_below_others(codes: set[str], columns: list[NumericColumn]) -> dict[str, str]:
    """Take one column's negative code for a code in every column whose values lie far above it.

    A feature need not hold it yet, since new rows may.
    """
    code_of_column = {}
    for code in sorted(code for code in codes if float(code) < 0):
        for column in columns:
            other_values = column.values[column.values != float(code)]
            applies = column.target is not None or len(other_values) < len(column.values)
            if not applies or not len(other_values):
                continue
            if float(code) < other_values.min() - np.ptp(other_values):
                code_of_column[column.name] = code
    return code_of_column


def _numeric_columns(evidence: Evidence) -> Iterator[NumericColumn]:
    """Yield the numeric features, and the target if it is written in numbers."""
    schema = evidence.table.schema
    target: Array = evidence.target if schema.classes else evidence.target * 1.0
    for column, values in evidence.columns:
        if column.kind == "number" and not codes_among(column.odd_values):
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
    other_range = abs(distinct[-1] - next_value)
    is_outlier = bool(gap > OUTLIER_GAP_RATIO * other_range)
    is_only_negative = bool(candidate < 0 <= next_value)

    if ALL_NINES.fullmatch(text) and (is_outlier or is_only_negative):
        # A high value whose rows have a target of their own is a ceiling: "this much or more".
        target = column.target
        if candidate >= 0 and target is not None and _target_differs(values == candidate, target):
            return None
        # A price of 999 is common, so a high value must lie much further out than a low one.
        is_far = is_outlier and (candidate < 0 or gap > FAR_GAP_RATIO * other_range)
        return Code(text, Likelihood.CERTAIN if is_far else Likelihood.LIKELY)

    repeats = counts[0] >= max(MIN_REPEATS, MIN_REPEATED_SHARE * len(values))
    if not repeats or len(distinct) < MIN_DISTINCT_VALUES:
        return None
    is_round = bool(candidate % 100 == 0)
    n_signs = sum([is_only_negative, is_outlier, is_round])
    if candidate < -1 and candidate % 1 == 0 and n_signs >= 2:
        return Code(text, Likelihood.LIKELY)

    if candidate == 0:  # as in a blood pressure of 0, but not in an amount that is usually 0
        is_rare = len(distinct) >= MIN_DISTINCT_VALUES_FOR_ZERO and 2 * counts[0] < len(values)
        is_apart = is_rare and gap > 2 * values[values != 0].std()
        return Code(text, Likelihood.ZERO) if is_apart else None
    is_usual_code = is_only_negative and candidate in (-1, -9)
    is_suspect = (is_outlier and bool(LIKE_A_CODE.fullmatch(text))) or (
        is_usual_code and counts[0] > 3 * counts[1]
    )
    return Code(text, Likelihood.POSSIBLE) if is_suspect else None


def _target_differs(is_selected: Array, target: Array) -> bool:
    """Say whether the selected rows' mean target, or share of a class, differs significantly."""
    if target.dtype.kind == "f":
        outputs = target[:, None]
    else:
        outputs = target[:, None] == np.unique(target[is_selected])
    shift = np.abs(outputs[is_selected].mean(axis=0) - outputs.mean(axis=0))
    threshold = TARGET_SHIFT_STANDARD_ERRORS * outputs.std(axis=0) / np.sqrt(is_selected.sum())
    return bool((shift > threshold).any())
