"""A table's columns of numbers, which between them settle what 1,234 means."""

import json
import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.derived.flags import codes_among
from knnexp.data.read.cells import Cells, Distinct, map_in_threads, matches, to_mask
from knnexp.data.read.dates import like_dates
from knnexp.data.read.missing_values import MISSING_AMONG_NUMBERS, missing_numbers, present_texts
from knnexp.data.read.parse_numbers import (
    CURRENCY_SIGNS,
    DURATION_UNIT,
    UNIT_WORDS,
    Readings,
    plain_numbers,
    read_numbers,
)
from knnexp.data.read.typed_cells import typed_values
from knnexp.data.schema import Column
from knnexp.utils.arrays import Floats, Ints, Mask

BOOLEAN = r"(?i:true|false)"
INFINITY = r"(?i)[-+]?inf(inity)?"
ODD_WORD = r"\D+|[<>≤≥]=? ?[\d.,]+|[\d.,]+\+"  # rotary, or a limit such as <0.5 or 90+
MAX_ODD_WORDS = 20
MAX_SAMPLED_TEXTS = 200
SURELY_A_POINT = r"\.(\d{0,2}|\d{4,})\s*$|(^|\D)0?\.|\d{4}\.|[eE]"


class NumberReader:
    """Reads columns of numbers: plain ones at once, and the others text by text when asked."""

    def __init__(self, cells: Cells, names: list[str]) -> None:
        self._cells = cells
        parsed = map_in_threads(self._parse_plain, names, len(cells) * len(names))
        self.plain = {
            name: values for name, values in zip(names, parsed, strict=True) if values is not None
        }
        self._not_plain = [name for name in names if name not in self.plain]
        self._readings: dict[str, Readings] = {}

    def is_words(self, name: str) -> bool:
        """Tell from a sample whether a column is words, so that a million names are not parsed."""
        texts = self._cells.distinct(name).texts[:MAX_SAMPLED_TEXTS]
        if not re.search(rf"\d|{BOOLEAN}", "".join(texts.to_pylist())):
            return True
        if len(texts) < MAX_SAMPLED_TEXTS or self._cells.columns[name].type != pa.string():
            return False  # it is cheap to look at them all
        return not (read_numbers(texts).valid.any() or like_dates(texts).any())

    def readings(self, name: str) -> Readings:
        """Read a column's distinct cells as numbers. Only those that are text are parsed."""
        if name in self._readings:
            return self._readings[name]
        column = self._cells.distinct(name)
        seconds = typed_values(column.originals, "seconds")
        values = np.fmin(seconds, typed_values(column.originals, "number"))
        is_boolean = matches(column.texts, BOOLEAN)
        values[is_boolean] = np.nan
        if matches(column.texts, rf"{BOOLEAN}|[01](\.0)?|{MISSING_AMONG_NUMBERS}").all():
            values[is_boolean] = matches(column.texts, "(?i)true")[is_boolean]
        has_value = np.isfinite(values)
        texts = pc.if_else(has_value, "", column.texts)
        readings = read_numbers(texts, self._cells.request.number_rules(name))
        readings.point[has_value] = values[has_value]
        readings.comma[has_value] = values[has_value]
        readings.units = pc.if_else(np.isfinite(seconds), DURATION_UNIT, readings.units)
        self._readings[name] = readings
        return readings

    def read(self, name: str, trained: Column | None = None) -> tuple[Column, Floats]:
        """Describe a column of numbers and read it, in agreement with any `trained` column.

        An odd word is read as missing, and listed in the column's `odd_values`.
        """
        column = Column(name=name, kind="number")
        values = self.plain.get(name)
        if values is None or self._may_mislead(name, trained):
            distinct = self._cells.distinct(name)
            readings = self.readings(name)
            present = present_texts(distinct, MISSING_AMONG_NUMBERS)
            unreadable = present & np.isnan(readings.values("."))
            if name != self._cells.options.target:
                column.odd_values = (
                    trained.odd_values if trained else _odd_words(distinct, unreadable)
                )
                is_odd = find_words(distinct, column.odd_values) > 0
                present &= ~is_odd
                unreadable &= ~is_odd
            if unreadable.any():
                problem = _not_a_number(distinct.first_text(unreadable), trained)
                raise distinct.error(unreadable, problem)
            column.decimal = self._decimal_mark(distinct, readings, trained)
            distinct_values = np.where(present, readings.values(column.decimal or "."), np.nan)
            column.unit = _common_unit(distinct, readings, distinct_values, trained)
            if not trained and _has_bare_zero(readings, distinct_values, column.unit):
                column.odd_values.append("0")
            values = distinct_values[distinct.index]
        missing = missing_numbers(name, self._cells.options)
        if missing:
            values = np.where(np.isin(values, missing), np.nan, values)
        return column, values

    def _parse_plain(self, name: str) -> Floats | None:
        values = plain_numbers(self._cells.columns[name])
        if values is None:
            self._cells.distinct(name)  # cached for later; made now, while every core is at work
        return values

    def _may_mislead(self, name: str, trained: Column | None) -> bool:
        """Tell whether plain numbers might be thousands (1.234), or fractions for percents."""
        if trained and trained.unit == "%":
            return True
        is_doubted = self._is_among_decimal_commas(trained) or self._looks_grouped(name)
        return is_doubted and self._has(name, r"\.") and name not in self._with_decimal_points

    def _is_among_decimal_commas(self, trained: Column | None) -> bool:
        if self._cells.separator == ";" or self._cells.options.decimal == ",":
            return True
        return (trained is not None and trained.decimal == ",") or "," in self._written_marks

    def _looks_grouped(self, name: str) -> bool:
        """Tell whether points seem to mark thousands, as in 980 and 1.110, or 980 and 1.204."""
        if not self._cells.request.number_rules(name).doubts_points:
            return False
        values = self.plain.get(name)
        if values is not None and _rules_out_thousands(values[:20]):
            return False
        return (
            self._has(name, r"\.")
            and self._has(name, r"^\D*[1-9]\d{0,2}\D*$")  # a whole number below 1,000
            and self._has(name, r"\.\d\d0\b|^\D*\d{3}\D*$")  # a needless zero, or three digits
        )

    def _has(self, name: str, pattern: str) -> bool:
        """Tell whether a column of text has a point somewhere, and some cell has the pattern."""
        texts = self._cells.columns[name]
        if texts.type != pa.string():
            return False
        # Searching the raw bytes is far quicker than a regular expression.
        chunks = getattr(texts, "chunks", [texts])
        if not any(b"." in bytes(chunk.buffers()[2] or b"") for chunk in chunks):
            return False
        parts = (texts[:100], texts)
        return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in parts)

    @cached_property
    def _with_decimal_points(self) -> set[str]:
        """The plain columns in which some point can only be a decimal mark."""
        return {name for name in self.plain if self._has(name, SURELY_A_POINT)}

    @cached_property
    def _written_marks(self) -> set[str]:
        """The decimal marks shown by the columns of numbers that are not plain."""
        marks = set()
        for name in self._not_plain:
            if not self.is_words(name) and self.readings(name).valid.mean() > 0.5:
                marks |= self.readings(name).marks
        return marks

    def _decimal_mark(
        self, column: Distinct, readings: Readings, trained: Column | None
    ) -> str | None:
        """Choose the config's mark, else the column's, the file's, training's, or the usual one."""
        cells = self._cells
        marks = readings.marks
        ambiguous = readings.ambiguous
        is_training_table = not cells.request.training_columns
        trained_mark = trained.decimal if trained else None
        if cells.options.decimal and (is_training_table or len(marks) != 1):
            return cells.options.decimal
        if trained_mark and is_training_table and len(marks) != 1:
            return trained_mark
        if ambiguous.any() and not marks:
            marks = set(self._written_marks)
            if self._with_decimal_points:
                marks.add(".")
        if len(marks) == 1 or not ambiguous.any():
            return min(marks, default=None)
        if trained_mark and not marks:
            return trained_mark
        example = column.first_text(ambiguous)
        point_is_usual = (
            "$" in example or cells.separator == "," or ("." in example and cells.separator != ";")
        )
        if not marks and point_is_usual and not self._looks_grouped(column.name):
            number = readings.point[ambiguous.argmax()]
            column.notify(f"{example!r} is read as {number:g}. If not, set `decimal`.")
            return "."
        choice = 'Set `decimal: "."` or `decimal: ","`.'
        raise column.error(ambiguous, f"has a decimal mark or a thousands mark. {choice}")


def _odd_words(column: Distinct, unreadable: Mask) -> list[str]:
    """List the words among a column's numbers. A mistyped number is not one, and stays an error."""
    is_word = unreadable & matches(column.texts, ODD_WORD) & ~matches(column.texts, INFINITY)
    spellings = sorted(column.texts.filter(is_word).to_pylist(), reverse=True)
    spelling_of_word = {text.casefold(): text for text in spellings}
    return sorted(spelling_of_word.values()) if len(spelling_of_word) <= MAX_ODD_WORDS else []


def _has_bare_zero(readings: Readings, values: Floats, unit: str | None) -> bool:
    """Tell whether a 0 with no unit stands far below numbers such as 120 bhp, as a filler does."""
    is_bare = to_mask(pc.equal(readings.units, ""))
    others = values[np.isfinite(values) & ~is_bare]
    if not unit or not unit.isalpha() or not (values[is_bare] == 0).any() or not len(others):
        return False
    return bool(others.min() > np.ptp(others) / 10)


def find_words(column: Distinct, odd_values: list[str]) -> Ints:
    """Give each distinct cell its place among the odd words, counted from 1, or else 0."""
    codes = codes_among(odd_values)
    places = {
        text.casefold(): place for place, text in enumerate(odd_values, 1) if text not in codes
    }
    if not places:
        return np.zeros(len(column.texts), np.int64)
    return np.array([places.get(text.casefold(), 0) for text in column.texts.to_pylist()], np.int64)


def _rules_out_thousands(values: Floats) -> bool:
    """Tell whether some number shows that a point does not mark thousands."""
    return any(0 < abs(number) < 1 or abs(number) >= 1000 for number in values.tolist())


def _not_a_number(text: str, trained: Column | None) -> str:
    """Say that a text is not a number, and what to do about it."""
    quoted = json.dumps(text, ensure_ascii=False)
    advice = f"Correct it, or add `missing: [{quoted}]` if it means missing"
    if trained:
        return f"is not a number, as the column was in training. {advice}."
    return f"is not a number. {advice}; if the column holds codes, list it under `categorical`."


def _common_unit(
    column: Distinct, readings: Readings, values: Floats, trained: Column | None
) -> str | None:
    """Find the one unit of a column's numbers, which must be that of any `trained` column."""
    units = readings.units
    nonzero = np.isfinite(values) & (values != 0)  # zero is the same in any unit
    without_unit = nonzero & to_mask(pc.equal(units, ""))
    with_unit = nonzero & ~without_unit
    first_unit = str(units[int(with_unit.argmax())].as_py()) if with_unit.any() else None
    unit = trained.unit if trained else first_unit
    if unit is None and first_unit and _unit_matches(first_unit, CURRENCY_SIGNS):
        unit = first_unit  # a currency sign changes no value
    with_other_unit = with_unit & to_mask(pc.not_equal(units, unit or ""))
    if with_other_unit.any():
        others = f"are in {unit}" if unit else "have no unit"
        problem = f"does not match the column's other numbers, which {others}."
        raise column.error(with_other_unit, problem)
    if not unit or not without_unit.any():
        return unit
    if unit == "%":
        _check_bare_percentages(column, values, without_unit)
    if not trained and _unit_matches(unit, f"{UNIT_WORDS}|{DURATION_UNIT}"):
        rarer = min(without_unit, with_unit, key=lambda mask: column.counts[mask].sum())
        raise column.error(
            rarer, f"is unlike the other numbers: some have '{unit}' and some not. Write all alike."
        )
    return unit


def _unit_matches(unit: str, pattern: str) -> bool:
    return bool(matches(pa.array([unit]), pattern)[0])  # `re` lacks the patterns' \p{Sc}


def _check_bare_percentages(column: Distinct, values: Floats, without_unit: Mask) -> None:
    """Refuse numbers with no % sign, among percentages, that could be fractions."""
    sizes = np.abs(values[without_unit])
    is_new_sheet = column.cells.is_sheet and not column.cells.request.is_rereading
    if sizes.max() <= 1 or (is_new_sheet and np.median(sizes) <= 10):
        raise column.error(
            without_unit,
            "could be a fraction or a percentage, as a spreadsheet keeps 150% as 1.5. Write it"
            " with a % sign, and save a workbook as CSV.",
        )
