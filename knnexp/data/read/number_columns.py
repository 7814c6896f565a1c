"""A table's columns of numbers, which between them settle what 1,234 means."""

import json
import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.options import TableOptions
from knnexp.data.read.cells import SHOWN_CHARACTERS, Cells, Distinct, on_every_core
from knnexp.data.read.dates import like_dates
from knnexp.data.read.missing_values import AMONG_NUMBERS, missing_numbers, present_texts
from knnexp.data.read.parse_numbers import Readings, common_unit, plain_numbers, read_numbers
from knnexp.data.schema import Column
from knnexp.engine.arrays import Floats
from knnexp.messages import Notice

SAMPLED_TEXTS = 200
SURELY_A_POINT = r"\.(\d{0,2}|\d{4,})\s*$|(^|\D)0?\.|\d{4}\.|[eE]"


class NumberReader:
    """Plain columns are parsed at once; the others are looked at text by text, when asked for."""

    def __init__(self, cells: Cells, options: TableOptions, names: list[str]) -> None:
        self._cells, self._options = cells, options
        self._plain = dict(zip(names, on_every_core(self._parse, names, len(cells)), strict=True))
        self._readings: dict[str, Readings] = {}

    def is_plain(self, name: str) -> bool:
        return self._plain[name] is not None

    def is_words(self, name: str) -> bool:
        """A quick look, which spares a column of a million names from being read as numbers."""
        texts = self._cells.distinct(name).texts[:SAMPLED_TEXTS]
        if not re.search(r"\d", "".join(texts.to_pylist())):
            return True
        readings = self.readings(name) if len(texts) < SAMPLED_TEXTS else read_numbers(texts)
        return not (readings.valid.any() or like_dates(texts).any())

    def readings(self, name: str) -> Readings:
        if name not in self._readings:
            self._readings[name] = read_numbers(self._cells.distinct(name).texts)
        return self._readings[name]

    def read(self, name: str, trained: Column | None = None) -> tuple[Column, Floats]:
        column = Column(name=name, kind="number")
        values = self._plain[name]
        if values is None or self._may_mislead(name, trained):
            distinct, readings = self._cells.distinct(name), self.readings(name)
            present = present_texts(distinct, AMONG_NUMBERS, self._options)
            if (bad := present & ~readings.valid).any():
                raise distinct.error(bad, _not_a_number(distinct.first(bad), trained))
            column.decimal = self._decimal_mark(distinct, readings, trained)
            different = np.where(present, readings.values(column.decimal or "."), np.nan)
            column.unit = common_unit(distinct, readings.units, different, trained)
            values = different[distinct.index]
        if missing := missing_numbers(name, self._options):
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
            self._options.decimal,
            trained and trained.decimal,
            *self._written_marks,
        )
        return among_commas and self._has(name, r"\.") and name not in self._with_points

    def _has(self, name: str, pattern: str) -> bool:
        texts = self._cells.columns[name]
        return texts.type == pa.string() and any(
            pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in (texts[:100], texts)
        )

    @cached_property
    def _with_points(self) -> set[str]:
        """The plain columns in which some point can only be a decimal mark."""
        return {n for n in self._plain if self.is_plain(n) and self._has(n, SURELY_A_POINT)}

    @cached_property
    def _written_marks(self) -> set[str]:
        """The decimal marks shown by the columns of numbers that are not plain."""
        written = [
            self.readings(n) for n in self._plain if not (self.is_plain(n) or self.is_words(n))
        ]
        return {mark for column in written if column.valid.mean() > 0.5 for mark in column.marks}

    def _decimal_mark(
        self, column: Distinct, readings: Readings, trained: Column | None
    ) -> str | None:
        """The config's mark, else the column's, the file's, training's, or the usual one."""
        shown, ambiguous = readings.marks, readings.ambiguous
        if self._options.decimal and not (trained and len(shown) == 1):
            return self._options.decimal
        if ambiguous.any() and not shown:
            shown = self._written_marks | ({"."} if self._with_points else set())
        if len(shown) == 1 or not ambiguous.any():
            return min(shown, default=None)
        example, separator = column.first(ambiguous), self._cells.separator
        if not shown and trained and trained.decimal:
            return trained.decimal
        if not shown and (
            separator == "," or "$" in example or ("." in example and separator != ";")
        ):
            value = readings.point[ambiguous.argmax()]
            text = f"{column.place}: {example!r} is read as {value:g}. If not, set `decimal`."
            self._cells.notices.append(Notice(text))
            return "."
        raise column.error(
            ambiguous,
            'has a decimal mark or a thousands mark. Set `decimal: "."` or `decimal: ","`.',
        )


def _not_a_number(text: str, trained: Column | None) -> str:
    quoted = json.dumps(text[:SHOWN_CHARACTERS], ensure_ascii=False)
    mend = f"Correct it, or add `missing: [{quoted}]` if it is a gap"
    if trained:
        return f"is not a number, as the column was in training. {mend}."
    return f"is not a number. {mend}; if the column holds codes, list it under `categorical`."
