"""Numbers that stand for "missing"."""

import re
from collections.abc import Iterator

import numpy as np

from knnexp.data.column_names import name_key
from knnexp.experiment.audit.finding import Evidence, Finding
from knnexp.messages import listing
from knnexp.utils.arrays import Array, Floats

NINES = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")
FEWEST_VALUES = 5
FEWEST_REPEATS, NOTABLE_SHARE = 3, 0.01
FAR = 2  # times the range of the other values
MANY_VALUES = 15  # below which 0 is simply the lowest count
TELLS = 4.0  # standard errors


def missing_codes(evidence: Evidence) -> tuple[Finding | None, Finding | None]:
    """Those that are plainly codes, and those that may be."""
    missing = evidence.options.missing
    settled = set(map(name_key, missing)) if isinstance(missing, dict) else set()
    columns = [own for own in _numbers(evidence) if name_key(own[0]) not in settled]
    found = {name: end for name, values, target in columns if (end := _code(values, target))}
    plain = {name: code for name, (code, is_plain) in found.items() if is_plain}
    elsewhere: dict[str, str] = {}
    # A table's negative code is one in all its columns, however seldom it stands there.
    for code in sorted({code for code in plain.values() if code.startswith("-")}):
        for name, values, target in columns:
            others = values[values != float(code)]
            if len(others) and float(code) < others.min() - np.ptp(others):
                if len(others) < len(values):
                    plain.setdefault(name, code)
                elif target is not None:
                    elsewhere[name] = code
    doubtful = {name: code for name, (code, _) in found.items() if name not in plain}
    return _finding(plain, elsewhere), _finding(doubtful, {})


def _finding(codes: dict[str, str], elsewhere: dict[str, str]) -> Finding | None:
    text = listing(f"{code} in '{name}'" for name, code in codes.items())
    return Finding(text, codes=codes, elsewhere=elsewhere) if codes else None


def _numbers(evidence: Evidence) -> Iterator[tuple[str, Floats, Array | None]]:
    schema, target = evidence.table.schema, evidence.target
    for column, values in evidence.columns:
        if column.kind == "number":
            known = ~np.isnan(values)
            yield (
                column.name,
                values[known],
                target[known] * 1.0 if not schema.classes else target[known],
            )
    if not schema.classes:
        yield schema.target, evidence.table.target, None
    elif all(re.fullmatch(r"-?\d+", label) for label in schema.classes):
        yield schema.target, np.array(schema.classes, dtype=float)[target], None


def _code(values: Floats, target: Array | None) -> tuple[str, bool] | None:
    """An end of the range that stands apart, and whether it can only be a code."""
    different, counts = np.unique(values, return_counts=True)
    if len(different) < 3:
        return None
    for end, beside, far_end in ((0, 1, -1), (-1, -2, 0)):
        code, count, text = different[end], counts[end], f"{different[end]:.15g}"
        gap, span = abs(different[beside] - code), abs(different[far_end] - different[beside])
        repeats = count >= max(FEWEST_REPEATS, NOTABLE_SHARE * len(values))
        only_negative = code < 0 <= different[beside]
        if NINES.fullmatch(text) and (gap > FAR * span or only_negative):
            # A high one whose rows share an answer is a ceiling: "this much or more".
            if code < 0 or target is None or not _tells(values == code, target):
                return text, True
        elif repeats and len(different) >= FEWEST_VALUES:
            signs = only_negative, gap > FAR * span, code % 100 == 0
            if code < -1 and code % 1 == 0 and sum(signs) >= 2:
                return text, True
            if code == 0:  # as in a blood pressure of 0, but not in an amount that is usually 0
                is_rare = len(different) >= MANY_VALUES and 2 * count < len(values)
                if is_rare and gap > 2 * values[values != 0].std():
                    return text, False
            elif gap > FAR * span or (
                only_negative and code in (-1, -9) and count > 3 * counts[beside]
            ):
                return text, False
    return None


def _tells(rows: Array, target: Array) -> bool:
    outputs = (
        target[:, None] if target.dtype.kind == "f" else target[:, None] == np.unique(target[rows])
    )
    shift = np.abs(outputs[rows].mean(axis=0) - outputs.mean(axis=0))
    return bool((shift > TELLS * outputs.std(axis=0) / np.sqrt(rows.sum())).any())
