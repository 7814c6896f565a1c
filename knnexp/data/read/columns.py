"""Types a column from its cells, or reads it with the type that it had in training."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.column_names import for_column, name_key
from knnexp.data.options import TableOptions
from knnexp.data.read.categories import category_key, code_categories
from knnexp.data.read.cells import Cells, Distinct, flags, matches
from knnexp.data.read.dates import like_dates, read_dates
from knnexp.data.read.missing_values import AMONG_NUMBERS, AMONG_WORDS, present_texts, word_gaps
from knnexp.data.read.number_columns import NumberReader
from knnexp.data.schema import Column, Kind
from knnexp.engine.arrays import Flags, Floats
from knnexp.messages import KnnexpError, Notice, listing

IDENTIFIER_ROWS = 10
IDENTIFIER_SHARE = 0.9  # of its cells are different
INFINITY = r"(?i)[-+]?inf(inity)?"
FEW_LEVELS = 5
MOST_NUMBERED_CLASSES = 20


class ColumnReader:
    """Reads the named columns of one table."""

    def __init__(self, cells: Cells, options: TableOptions, names: list[str]) -> None:
        self.cells, self.options = cells, options
        self.numbers = NumberReader(cells, options, names)
        self._coded = set(map(name_key, [*options.categorical, *cells.codes]))
        self._kinds: dict[str, Kind] = {}

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            self._kinds[name] = self._declared_kind(name) or self._evident_kind(name)
        return self._kinds[name]

    def is_identifier(self, name: str) -> bool:
        """Whether a column is text that almost never repeats."""
        rows = len(self.cells)
        if rows < IDENTIFIER_ROWS or self.kind(name) != "category" or self._declared_kind(name):
            return False
        distinct, present = self._texts(name, AMONG_WORDS)
        filled = distinct.counts[present].sum()
        return bool(2 * filled > rows and present.sum() >= IDENTIFIER_SHARE * filled)

    def infer(self, name: str) -> tuple[Column, Floats]:
        """A column's type and values."""
        kind = self.kind(name)
        if kind == "number":
            return self.numbers.read(name)
        column = Column(name=name, kind=kind)
        if kind == "date":
            values, column.date_format = self._dates(name, None)
        elif kind == "ordered":
            column.categories = self._order(name)
            values = self.read(column, name)
        else:
            distinct, present = self._texts(name, word_gaps(self.cells.distinct(name)))
            codes, column.categories = code_categories(distinct, present)
            values = codes[distinct.index]
        return column, values

    def read(self, column: Column, name: str) -> Floats:
        """The values of this table's column `name`, as a column typed before."""
        if column.kind == "number":
            return self.numbers.read(name, column)[1]
        if column.kind == "date":
            return self._dates(name, column.date_format)[0]
        distinct, present = self._texts(name, AMONG_WORDS)
        present |= flags(pc.is_in(distinct.texts, pa.array(column.categories, pa.string())))
        codes, unseen = code_categories(distinct, present, column.categories)
        known = len(column.categories)
        if unseen and column.kind == "ordered":
            problem = f"is not in the column's order ({listing(column.categories)})."
            raise distinct.error(codes >= known, f"{problem} Add it to `ordered`.")
        if unseen:
            text = (
                f"{distinct.place}: training never saw {listing(unseen)}."
                " An unseen category differs from all the others."
            )
            self.cells.notices.append(Notice(text, warning=not (codes < known).any()))
        return np.minimum(codes, known)[distinct.index]

    def _texts(self, name: str, usual_gaps: str) -> tuple[Distinct, Flags]:
        distinct = self.cells.distinct(name)
        return distinct, present_texts(distinct, usual_gaps, self.options)

    def _order(self, name: str) -> list[str]:
        order = for_column(self.options.ordered, name) or self.cells.codes.get(name, [])
        if len(set(map(category_key, order))) < len(order):
            raise KnnexpError(f"The order of '{name}' lists a value twice. Correct `ordered`.")
        return order

    def _dates(self, name: str, trained: str | None) -> tuple[Floats, str | None]:
        distinct, present = self._texts(name, AMONG_NUMBERS)
        given = self.options.date_format
        given = for_column(given, name) if isinstance(given, dict) else given
        days, form = read_dates(distinct, present, given, trained)
        return days[distinct.index], form

    def _declared_kind(self, name: str) -> Kind | None:
        if self._order(name):
            return "ordered"
        if name_key(name) in self._coded:
            return "category"
        formats = self.options.date_format
        own_format = for_column(formats, name) if isinstance(formats, dict) else None
        return "date" if own_format else None

    def _evident_kind(self, name: str) -> Kind:
        """What most of a column's cells are. Reading it so then names the ones that are not."""
        if self.numbers.is_plain(name) or self.cells.columns[name].type != pa.string():
            return "number"
        if self.numbers.is_words(name):
            return "category"
        distinct, present = self._texts(name, AMONG_NUMBERS)
        present &= ~matches(distinct.texts, INFINITY)  # no sign of text, however common
        dates = present & like_dates(distinct.texts)
        if 2 * distinct.counts[dates].sum() > distinct.counts[present].sum():
            return "date"
        return "number" if self._meant_as_numbers(distinct, present) else "category"

    def _meant_as_numbers(self, column: Distinct, present: Flags) -> bool:
        valid = self.numbers.readings(column.name).valid
        numbers, words = column.counts[present & valid], column.counts[present & ~valid]
        if not len(numbers) or not len(words):
            return len(numbers) > 0
        if numbers.sum() <= words.sum() and len(numbers) <= max(FEW_LEVELS, len(words)):
            return False
        is_target = name_key(column.name) == name_key(self.options.target or "")
        most = MOST_NUMBERED_CLASSES if is_target or len(words) > 2 else FEW_LEVELS
        are_levels = len(numbers) <= most and words.min() > 2  # 0, 1, 2, 3+
        are_codes = len(words) > FEW_LEVELS and 5 * len(words) > len(numbers)  # 17599, PC 17599
        if are_levels or are_codes:
            word = column.first(present & ~valid)
            text = (
                f"{column.place} mixes numbers with text such as {word!r}, so it is read as text."
            )
            self.cells.notices.append(Notice(text))
        return not (are_levels or are_codes)
