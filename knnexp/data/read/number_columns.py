"""A table's columns of numbers, which between them settle what 1,234 means."""

import json
import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import Cells, Distinct, flags, matches, on_every_core
from knnexp.data.read.dates import like_dates
from knnexp.data.read.missing_values import AMONG_NUMBERS, missing_numbers, present_texts
from knnexp.data.read.parse_numbers import (
    DURATION_UNIT,
    SIGNS,
    WORDS,
    Readings,
    plain_numbers,
    read_numbers,
)
from knnexp.data.read.typed_cells import typed_values
from knnexp.data.schema import Column
from knnexp.utils.arrays import Floats

BOOLEAN = r"(?i:true|false)"
SAMPLED_TEXTS = 200
SURELY_A_POINT = r"\.(\d{0,2}|\d{4,})\s*$|(^|\D)0?\.|\d{4}\.|[eE]"


class NumberReader:
    """Plain columns are parsed at once; the others are looked at text by text, when asked for."""

    def __init__(self, cells: Cells, names: list[str]) -> None:
        self._cells = cells
        parsed = on_every_core(self._parse, names, len(cells) * len(names))
        self.plain = {
            n: values for n, values in zip(names, parsed, strict=True) if values is not None
        }
        self._others = [name for name in names if name not in self.plain]
        self._readings: dict[str, Readings] = {}

    def is_words(self, name: str) -> bool:
        """A quick look, which spares a column of a million names from being read as numbers."""
        texts = self._cells.distinct(name).texts[:SAMPLED_TEXTS]
        if not re.search(rf"\d|{BOOLEAN}", "".join(texts.to_pylist())):
            return True
        is_whole = len(texts) < SAMPLED_TEXTS or self._cells.columns[name].type != pa.string()
        return not (is_whole or read_numbers(texts).valid.any() or like_dates(texts).any())

    def readings(self, name: str) -> Readings:
        """Of a column's different cells. Only those that are text are parsed."""
        if name not in self._readings:
            column = self._cells.distinct(name)
            seconds = typed_values(column.different, "seconds")
            values = np.fmin(seconds, typed_values(column.different, "number"))
            booleans = matches(column.texts, BOOLEAN)
            values[booleans] = np.nan
            if matches(column.texts, rf"{BOOLEAN}|[01](\.0)?|{AMONG_NUMBERS}").all():
                values[booleans] = matches(column.texts, "(?i)true")[booleans]
            known = np.isfinite(values)
            readings = read_numbers(pc.if_else(known, "", column.texts), self._cells.request.legacy)
            readings.point[known] = readings.comma[known] = values[known]
            readings.units = pc.if_else(np.isfinite(seconds), DURATION_UNIT, readings.units)
            self._readings[name] = readings
        return self._readings[name]

    def read(self, name: str, trained: Column | None = None) -> tuple[Column, Floats]:
        column = Column(name=name, kind="number")
        values = self.plain.get(name)
        if values is None or self._may_mislead(name, trained):
            distinct, readings = self._cells.distinct(name), self.readings(name)
            present = present_texts(distinct, AMONG_NUMBERS)
            if (bad := present & np.isnan(readings.values("."))).any():
                raise distinct.error(bad, _not_a_number(distinct.first(bad), trained))
            column.decimal = self._decimal_mark(distinct, readings, trained)
            different = np.where(present, readings.values(column.decimal or "."), np.nan)
            column.unit = _common_unit(distinct, readings, different, trained)
            values = different[distinct.index]
        if missing := missing_numbers(name, self._cells.options):
            values = np.where(np.isin(values, missing), np.nan, values)
        return column, values

    def _parse(self, name: str) -> Floats | None:
        values = plain_numbers(self._cells.columns[name])
        if values is None:
            self._cells.distinct(name)  # kept for later; made now, while every core is at work
        return values

    def _may_mislead(self, name: str, trained: Column | None) -> bool:
        """Whether plain-looking numbers might be thousands (1.234), or fractions for percents."""
        if trained and trained.unit == "%":
            return True
        among_commas = self._cells.separator == ";" or "," in (
            self._cells.options.decimal,
            trained and trained.decimal,
            *self._written_marks,
        )
        is_doubted = among_commas or self._looks_grouped(name)
        return is_doubted and self._has(name, r"\.") and name not in self._with_points

    def _looks_grouped(self, name: str) -> bool:
        """Decimals would not be written 980 and 1.110, and are seldom 980 and 1.204."""
        values = self.plain.get(name)
        if self._cells.request.legacy or (values is not None and _is_off_scale(values[:20])):
            return False
        signs = (r"\.", r"^\D*[1-9]\d{0,2}\D*$", r"\.\d\d0\b|^\D*\d{3}\D*$")
        return all(self._has(name, sign) for sign in signs)

    def _has(self, name: str, pattern: str) -> bool:
        """Whether some text has the pattern. A quick look passes over columns with no point."""
        texts = self._cells.columns[name]
        chunks = getattr(texts, "chunks", [texts]) if texts.type == pa.string() else []
        return any(b"." in bytes(chunk.buffers()[2] or b"") for chunk in chunks) and any(
            pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in (texts[:100], texts)
        )

    @cached_property
    def _with_points(self) -> set[str]:
        """The plain columns in which some point can only be a decimal mark."""
        return {name for name in self.plain if self._has(name, SURELY_A_POINT)}

    @cached_property
    def _written_marks(self) -> set[str]:
        """The decimal marks shown by the columns of numbers that are not plain."""
        written = [self.readings(name) for name in self._others if not self.is_words(name)]
        return {mark for column in written if column.valid.mean() > 0.5 for mark in column.marks}

    def _decimal_mark(
        self, column: Distinct, readings: Readings, trained: Column | None
    ) -> str | None:
        """The config's mark, else the column's, the file's, training's, or the usual one."""
        cells, shown, ambiguous = self._cells, readings.marks, readings.ambiguous
        if cells.options.decimal and not (cells.request.follows and len(shown) == 1):
            return cells.options.decimal
        stored = trained.decimal if trained else None
        if stored and not cells.request.follows and len(shown) != 1:
            return stored  # this is the training table itself
        if ambiguous.any() and not shown:
            shown = self._written_marks | ({"."} if self._with_points else set())
        if len(shown) == 1 or not ambiguous.any():
            return min(shown, default=None)
        example = column.first(ambiguous)
        if stored and not shown:
            return stored
        is_usual = cells.separator == "," or ("." in example and cells.separator != ";")
        if not shown and ("$" in example or is_usual) and not self._looks_grouped(column.name):
            value = readings.point[ambiguous.argmax()]
            column.tell(f"{example!r} is read as {value:g}. If not, set `decimal`.")
            return "."
        choice = 'Set `decimal: "."` or `decimal: ","`.'
        raise column.error(ambiguous, f"has a decimal mark or a thousands mark. {choice}")


def _is_off_scale(values: Floats) -> bool:
    """Whether one of them rules out that a point marks thousands."""
    return any(0 < abs(value) < 1 or abs(value) >= 1000 for value in values.tolist())


def _not_a_number(text: str, trained: Column | None) -> str:
    mend = f"Correct it, or add `missing: [{json.dumps(text, ensure_ascii=False)}]` if it is a gap"
    if trained:
        return f"is not a number, as the column was in training. {mend}."
    return f"is not a number. {mend}; if the column holds codes, list it under `categorical`."


def _common_unit(
    column: Distinct, readings: Readings, values: Floats, trained: Column | None
) -> str | None:
    """The one unit of a column's numbers, which must be that of any `trained` column."""
    units, request = readings.units, column.cells.request
    counted = np.isfinite(values) & (values != 0)
    bare = counted & flags(pc.equal(units, ""))
    marked = counted & ~bare
    own = str(units[int(marked.argmax())].as_py()) if marked.any() else None
    unit = trained.unit if trained else own
    if unit is None and own and matches(pa.array([own]), SIGNS)[0]:
        unit = own  # a currency sign changes no value
    if (other := marked & flags(pc.not_equal(units, unit or ""))).any():
        rest = f"are in {unit}" if unit else "have no unit"
        raise column.error(other, f"does not match the column's other numbers, which {rest}.")
    if unit == "%" and bare.any():
        sizes = np.abs(values[bare])
        is_sheet = column.cells.is_sheet and bool(request.follows or not request.legacy)
        if sizes.max() <= 1 or (is_sheet and np.median(sizes) <= 10):
            raise column.error(
                bare,
                "could be a fraction or a percentage, as a spreadsheet keeps 150% as 1.5. Write it"
                " with a % sign, and save a workbook as CSV.",
            )
    if (
        not trained
        and bare.any()
        and matches(pa.array([unit or ""]), f"{WORDS}|{DURATION_UNIT}")[0]
    ):
        odd = min(bare, marked, key=lambda which: column.counts[which].sum())
        raise column.error(
            odd, f"is unlike the other numbers: some have '{unit}' and some not. Write all alike."
        )
    return unit
