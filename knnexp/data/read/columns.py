"""Gives a column its kind from its cells, or reads it as the kind that it had in training."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.categories import code_categories, find_categories
from knnexp.data.read.cells import Cells, Distinct, flags, matches
from knnexp.data.read.dates import COMPACT_DAY, like_dates, read_dates
from knnexp.data.read.missing_values import (
    AMONG_NUMBERS,
    AMONG_WORDS,
    is_gap_among_numbers,
    present_texts,
    word_gaps,
)
from knnexp.data.read.number_columns import NumberReader
from knnexp.data.read.parse_numbers import DURATION
from knnexp.data.read.typed_cells import TYPED, as_written, typed_values
from knnexp.data.schema import Column, Kind, Merging
from knnexp.messages import KnnexpError, listing
from knnexp.utils.arrays import Array, Floats, Mask

INFINITY = r"(?i)[-+]?inf(inity)?"
FEW_LEVELS = 5
MOST_NUMBERED_CLASSES = 20
LONG_DIGITS = re.compile(r"\s*\d{5,}\s*")
LIKE_A_CODE = rf"^\s*(0|\d{{20}}|{COMPACT_DAY}\s*$)"


class ColumnReader:
    """Reads the named columns of one table."""

    def __init__(self, cells: Cells, names: list[str]) -> None:
        self.cells, self.options = cells, cells.options
        self.numbers = NumberReader(cells, names)
        self.coded = {*self.options.categorical, *cells.declared}
        self._kinds: dict[str, Kind] = {}

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            self._kinds[name] = self._declared_kind(name) or self._evident_kind(name)
        return self._kinds[name]

    def merging(self, name: str) -> Merging:
        if self.cells.request.legacy or name in self.options.ordered:
            return "alike"
        return "nothing" if name in self.coded else "slips"

    def infer(self, name: str) -> tuple[Column, Floats]:
        """A column's description and values."""
        kind = self.kind(name)
        if kind == "number":
            return self.numbers.read(name)
        if kind == "date":
            return self._dates(name, None)
        column = Column(name=name, kind=kind, merging=self.merging(name))
        if kind == "ordered":
            column.categories = self._order(name)
        else:
            distinct, present = self.texts(name, word_gaps(self.cells.distinct(name)))
            column.categories = find_categories(distinct, present, column.merging)
        return column, self.read(column, name)

    def read(self, column: Column, name: str) -> Array:
        """The values of this table's column `name`, as a column described before."""
        if column.kind == "number":
            return self.numbers.read(name, column)[1]
        if column.kind == "date":
            return self._dates(name, column)[1]
        if column.kind == "text":
            distinct, present = self.texts(name, "")
            texts = distinct.texts if self.cells.separator else as_written(distinct.different)
            return np.where(present, np.array(texts, dtype=object), "")[distinct.index]
        distinct, present = self.texts(name, AMONG_WORDS)
        known = pa.array([text.strip() for text in column.categories if text.strip()], pa.string())
        present |= flags(pc.is_in(distinct.texts, known))
        codes = code_categories(distinct, present, column.categories, column.merging)
        if (unseen := codes == len(column.categories)).any():
            if column.kind == "ordered":
                problem = f"is not in the column's order ({listing(column.categories)})."
                raise distinct.error(unseen, f"{problem} Add it to `ordered`.")
            distinct.tell(
                f"training never saw {listing(distinct.texts.filter(unseen).to_pylist())}."
                " An unseen category differs from all the others.",
                warning=bool(unseen[present].all()),
            )
        return codes[distinct.index]

    def texts(self, name: str, usual_gaps: str) -> tuple[Distinct, Mask]:
        """A column's different cells, and which of them are no gap."""
        distinct = self.cells.distinct(name)
        return distinct, present_texts(distinct, usual_gaps)

    def _order(self, name: str) -> list[str]:
        order = self.options.ordered.get(name) or self.cells.declared.get(name, [])
        if len(set(order)) < len(order):
            raise KnnexpError(f"The order of '{name}' lists a value twice. Correct `ordered`.")
        return order

    def _dates(self, name: str, trained: Column | None) -> tuple[Column, Floats]:
        distinct, present = self.texts(name, AMONG_NUMBERS)
        given = self.options.date_format
        given = given.get(name) if isinstance(given, dict) else given
        column, days = read_dates(distinct, present, given, trained)
        return column, days[distinct.index]

    def _declared_kind(self, name: str) -> Kind | None:
        if self._order(name):
            return "ordered"
        if name in self.coded:
            return "category"
        formats = self.options.date_format
        return "date" if isinstance(formats, dict) and name in formats else None

    def _evident_kind(self, name: str) -> Kind:
        """What most of a column's cells are. Reading it so then names the ones that are not."""
        if self.cells.columns[name].type == pa.string() and (kind := self._kind_of_digits(name)):
            return kind
        if name in self.numbers.plain or self.cells.columns[name].type not in (pa.string(), TYPED):
            return "number"
        if self.numbers.is_words(name):
            return "category"
        distinct, present = self.texts(name, AMONG_NUMBERS)
        present &= ~matches(distinct.texts, INFINITY)  # no sign of text, however common
        dates = like_dates(distinct.texts) | np.isfinite(typed_values(distinct.different, "days"))
        dates &= np.isnan(typed_values(distinct.different, "seconds"))
        if matches(distinct.texts, DURATION)[present].all() and not dates[present].all():
            return "number"  # 25:47 is no time of day, and so neither is 14:30 beside it
        if 2 * distinct.counts[present & dates].sum() > distinct.counts[present].sum():
            return "date"
        return "number" if self._meant_as_numbers(distinct, present) else "category"

    def _kind_of_digits(self, name: str) -> Kind | None:
        """Digits, equally many in each cell, may be dates, zip codes or strings of bits."""
        column = self.cells.columns[name]
        start = (text for text in column[:5].to_pylist() if not is_gap_among_numbers(text or ""))
        if self.cells.request.legacy or not all(map(LONG_DIGITS.fullmatch, start)):
            return None
        if not pc.any(pc.match_substring_regex(column, LIKE_A_CODE)).as_py():
            return None
        distinct, present = self.texts(name, AMONG_NUMBERS)
        texts = distinct.texts.filter(present)
        width = len(distinct.first(present))
        if not matches(texts, r"\d{5,}").all() or len(pc.utf8_length(texts).unique()) > 1:
            return None
        if matches(texts, COMPACT_DAY).all():
            return "date"
        # Amounts are padded too, but then with more zeros than any zip code has.
        is_zip = matches(texts, "0.*").any() and not matches(texts, "000.*").any()
        if not (is_zip or width >= 20 or (matches(texts, "[01]+").all() and len(texts) > 2)):
            return None
        distinct.tell(f"digits such as {distinct.first(present)!r} are read as codes, not amounts.")
        return "category"

    def _meant_as_numbers(self, column: Distinct, present: Mask) -> bool:
        valid = self.numbers.readings(column.name).valid
        numbers, words = column.counts[present & valid], column.counts[present & ~valid]
        if not len(numbers) or not len(words):
            return len(numbers) > 0
        if numbers.sum() <= words.sum() and len(numbers) <= max(FEW_LEVELS, len(words)):
            return False
        is_target = column.name == self.options.target
        most = MOST_NUMBERED_CLASSES if is_target or len(words) > 2 else FEW_LEVELS
        are_grades = matches(column.texts, r"\d\d?[-+]")[present & ~valid].all()
        are_levels = len(numbers) <= most and (words.min() > 2 or are_grades)  # 0, 1, 2, 3+
        are_codes = len(words) > FEW_LEVELS and 5 * len(words) > len(numbers)  # 17599, PC 17599
        if are_levels or are_codes:
            word = column.first(present & ~valid)
            column.tell(f"numbers are mixed with text such as {word!r}, so all is read as text.")
        return not (are_levels or are_codes)
