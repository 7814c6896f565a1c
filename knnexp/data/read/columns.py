"""Gives a column its kind from its cells, or reads it as the kind that it had in training."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.derived.flags import codes_among, without_codes
from knnexp.data.read.bands import MAX_BANDS, band_order
from knnexp.data.read.categories import code_categories, examples, find_categories
from knnexp.data.read.cells import Cells, Distinct, matches, to_mask
from knnexp.data.read.dates import COMPACT_DAY, like_dates, read_dates
from knnexp.data.read.missing_values import (
    MISSING_AMONG_NUMBERS,
    MISSING_AMONG_WORDS,
    is_missing_number,
    missing_pattern_for_words,
    present_texts,
)
from knnexp.data.read.number_columns import INFINITY, NumberReader, find_words
from knnexp.data.read.parse_numbers import DURATION
from knnexp.data.read.typed_cells import TYPED, as_written, typed_values
from knnexp.data.schema import Column, Kind, Merging
from knnexp.data.task import MAX_NUMBERED_CLASSES
from knnexp.messages import KnnexpError, listing
from knnexp.utils.arrays import Array, Floats, Mask

MAX_LEVELS = 5  # of a scale such as 0, 1, 2, 3+
MIN_DIGITS_OF_LONG_CODE = 20
LONG_DIGITS = re.compile(r"\s*\d{5,}\s*")
LIKE_A_CODE = rf"^\s*(0|\d{{{MIN_DIGITS_OF_LONG_CODE}}}|{COMPACT_DAY}\s*$)"


class ColumnReader:
    """Reads the named columns of one table."""

    def __init__(self, cells: Cells, names: list[str]) -> None:
        self.cells = cells
        self.options = cells.options
        self.numbers = NumberReader(cells, names)
        self.declared_categorical = {*self.options.categorical, *cells.declared}
        self._kinds: dict[str, Kind] = {}

    def kind(self, name: str) -> Kind:
        """Return a column's kind, as it is declared or else as its cells show it."""
        if name not in self._kinds:
            self._kinds[name] = self._declared_kind(name) or self._evident_kind(name)
        return self._kinds[name]

    def take_as_category(self, name: str) -> None:
        """Read a column as categories, whatever its cells look like."""
        self._kinds[name] = "category"

    def merging(self, name: str) -> Merging:
        """Say which spellings are one category, in a column that has no stored `Column`."""
        if self.cells.request.label_merging:
            return self.cells.request.label_merging
        if name in self.options.ordered:
            return "alike"
        return "nothing" if name in self.declared_categorical else "slips"

    def infer(self, name: str) -> tuple[Column, Floats]:
        """Describe a column from its cells, and read its values."""
        kind = self.kind(name)
        if kind == "number":
            column, numbers = self.numbers.read(name)
            column.odd_values = [*column.odd_values, *self.cells.missing_codes.get(name, [])]
            return column, without_codes(numbers, column.odd_values)
        if kind == "date":
            return self._read_dates(name, None)
        column = Column(name=name, kind=kind, merging=self.merging(name))
        if kind == "ordered":
            column.categories = self._order(name) or self._bands(name)
        else:
            missing_pattern = missing_pattern_for_words(self.cells.distinct(name))
            distinct, present = self.texts(name, missing_pattern)
            column.categories = find_categories(distinct, present, column.merging)
        return column, self.read(column, name)

    def read(self, column: Column, name: str) -> Array:
        """Read the values of this table's column `name`, as `column` describes them."""
        if column.kind == "text":
            return self._read_free_text(name)
        if column.kind == "number":
            _, numbers = self.numbers.read(name, column)
            values = without_codes(numbers, column.odd_values)
        elif column.kind == "date":
            _, values = self._read_dates(name, column)
        else:
            values = self._read_categories(name, column)
        return values

    def read_flags(self, column: Column, name: str, odd_values: list[str]) -> Floats:
        """Give each row its place among the odd values, counted from 1, or 0 for a number."""
        _, numbers = self.numbers.read(name, column)
        flags = np.where(np.isnan(numbers), np.nan, 0.0)
        for text, code in codes_among(column.odd_values).items():
            flags[numbers == code] = odd_values.index(text) + 1 if text in odd_values else np.nan
        if name not in self.numbers.plain:
            distinct = self.cells.distinct(name)
            places = find_words(distinct, odd_values)[distinct.index]
            flags = np.where(places > 0, places, flags)
        return flags

    def texts(self, name: str, missing_pattern: str) -> tuple[Distinct, Mask]:
        """Return a column's distinct cells, and which of them are not missing values."""
        distinct = self.cells.distinct(name)
        return distinct, present_texts(distinct, missing_pattern)

    def _read_free_text(self, name: str) -> Array:
        distinct, present = self.texts(name, "")
        texts = distinct.texts if self.cells.separator else as_written(distinct.originals)
        return np.where(present, np.array(texts, dtype=object), "")[distinct.index]

    def _read_categories(self, name: str, column: Column) -> Floats:
        distinct, present = self.texts(name, MISSING_AMONG_WORDS)
        # A known category such as NA is no missing value.
        known = [text.strip() for text in column.categories if text.strip()]
        present |= to_mask(pc.is_in(distinct.texts, pa.array(known, pa.string())))
        codes = code_categories(distinct, present, column.categories, column.merging)
        unseen = codes == len(column.categories)
        if unseen.any():
            if column.kind == "ordered":
                problem = f"is not in the column's order ({listing(column.categories)})."
                raise distinct.error(unseen, f"{problem} Add it to `ordered`.")
            distinct.notify(
                f"training never saw {examples(distinct.texts.filter(unseen).to_pylist())}."
                " An unseen category differs from all the others.",
                warning=bool(unseen[present].all()),
            )
        return codes[distinct.index]

    def _read_dates(self, name: str, trained: Column | None) -> tuple[Column, Floats]:
        distinct, present = self.texts(name, MISSING_AMONG_NUMBERS)
        date_format = self.options.date_format
        if isinstance(date_format, dict):
            date_format = date_format.get(name)
        column, days = read_dates(distinct, present, date_format, trained)
        return column, days[distinct.index]

    def _order(self, name: str) -> list[str]:
        """Return a column's categories from lowest to highest, or none if it is not ordered."""
        order = self.options.ordered.get(name) or self.cells.declared.get(name, [])
        if len(set(order)) < len(order):
            raise KnnexpError(f"The order of '{name}' lists a value twice. Correct `ordered`.")
        return order

    def _bands(self, name: str) -> list[str]:
        """Return a column's bands from lowest to highest, or none if it holds anything else."""
        distinct, present = self.texts(name, MISSING_AMONG_WORDS)
        if present.sum() > MAX_BANDS:
            return []
        return band_order(distinct.texts.filter(present).to_pylist())

    def _declared_kind(self, name: str) -> Kind | None:
        if self._order(name):
            return "ordered"
        if name in self.declared_categorical:
            return "category"
        formats = self.options.date_format
        if isinstance(formats, dict) and name in formats:
            return "date"
        return None

    def _evident_kind(self, name: str) -> Kind:
        """Find what most of a column's cells are. Reading it so then reports the others."""
        cell_type = self.cells.columns[name].type
        if cell_type == pa.string() and (kind := self._kind_of_digits(name)):
            return kind
        if name in self.numbers.plain or cell_type not in (pa.string(), TYPED):
            return "number"
        if self.numbers.is_words(name):
            return "category"
        distinct, present = self.texts(name, MISSING_AMONG_NUMBERS)
        present &= ~matches(distinct.texts, INFINITY)  # no sign of text, however common
        dates = like_dates(distinct.texts) | np.isfinite(typed_values(distinct.originals, "days"))
        dates &= np.isnan(typed_values(distinct.originals, "seconds"))
        if matches(distinct.texts, DURATION)[present].all() and not dates[present].all():
            return "number"  # 25:47 is no time of day, and so neither is 14:30 beside it
        if 2 * distinct.counts[present & dates].sum() > distinct.counts[present].sum():
            return "date"
        if self._bands(name) and not self.numbers.readings(name).valid[present].all():
            return "ordered"
        return "number" if self._meant_as_numbers(distinct, present) else "category"

    def _kind_of_digits(self, name: str) -> Kind | None:
        """Recognise dates, zip codes and strings of bits, with equally many digits in each cell."""
        column = self.cells.columns[name]
        first_texts = [text for text in column[:5].to_pylist() if not is_missing_number(text or "")]
        if not all(map(LONG_DIGITS.fullmatch, first_texts)):
            return None
        if not pc.any(pc.match_substring_regex(column, LIKE_A_CODE)).as_py():
            return None
        distinct, present = self.texts(name, MISSING_AMONG_NUMBERS)
        texts = distinct.texts.filter(present)
        if not matches(texts, r"\d{5,}").all() or len(pc.utf8_length(texts).unique()) > 1:
            return None
        if matches(texts, COMPACT_DAY).all():
            return "date"
        example = distinct.first_text(present)
        # Amounts are padded too, but then with more zeros than any zip code has.
        are_zip_codes = matches(texts, "0.*").any() and not matches(texts, "000.*").any()
        are_bits = matches(texts, "[01]+").all() and len(texts) > 2
        if are_zip_codes or are_bits or len(example) >= MIN_DIGITS_OF_LONG_CODE:
            distinct.notify(f"digits such as {example!r} are read as codes, not amounts.")
            return "category"
        return None

    def _meant_as_numbers(self, column: Distinct, present: Mask) -> bool:
        """Tell whether a mix of numbers and words is numbers with odd values, or categories."""
        is_number = self.numbers.readings(column.name).valid
        is_word = present & ~is_number
        number_counts = column.counts[present & is_number]
        word_counts = column.counts[is_word]
        distinct_numbers = len(number_counts)
        distinct_words = len(word_counts)
        if not distinct_numbers or not distinct_words:
            return distinct_numbers > 0
        mostly_words = number_counts.sum() <= word_counts.sum()
        if mostly_words and distinct_numbers <= max(MAX_LEVELS, distinct_words):
            return False
        is_target = column.name == self.options.target
        max_levels = MAX_NUMBERED_CLASSES if is_target or distinct_words > 2 else MAX_LEVELS
        are_grades = matches(column.texts, r"\d\d?[-+]")[is_word].all()
        # Levels are such as 0, 1, 2, 3+. Codes are such as 17599 beside PC 17599.
        are_levels = distinct_numbers <= max_levels and (word_counts.min() > 2 or are_grades)
        is_scale_with_words = distinct_numbers > 2 and matches(column.texts, r"\D+")[is_word].all()
        if is_scale_with_words and not is_target and not mostly_words and distinct_words <= 2:
            return True  # 1 to 5 and "refused", which would lose their order as categories
        are_codes = distinct_words > MAX_LEVELS and 5 * distinct_words > distinct_numbers
        if are_levels or are_codes:
            word = column.first_text(is_word)
            column.notify(f"numbers are mixed with text such as {word!r}, so all is read as text.")
            return False
        return True
