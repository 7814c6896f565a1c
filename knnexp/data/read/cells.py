"""A table's cells before its columns are given their kinds, whatever the format."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.column_names import tidy
from knnexp.data.options import TableOptions
from knnexp.data.read.request import Request
from knnexp.data.read.typed_cells import TYPED, Arrow, as_written, typed_values
from knnexp.messages import KnnexpError, Notice, counted, listing
from knnexp.utils.arrays import Ints, Mask

PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
MAX_SHOWN_CHARACTERS = 60
MIN_CELLS_FOR_THREADS = 200_000

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Cells:
    """Holds a table's named columns, and the line of each row."""

    source: str
    request: Request
    columns: dict[str, Arrow]
    lines: Ints
    separator: str | None = None  # of a text file
    is_sheet: bool = False
    # The columns that the source itself declares as categories, each with its order if it has one.
    declared: dict[str, list[str]] = field(default_factory=dict)
    # By column, the numbers that stand for a missing value, as the file or the checks say.
    missing_codes: dict[str, list[str]] = field(default_factory=dict)
    index_names: set[str] = field(default_factory=set)  # the columns from a DataFrame's index
    detached: set[str] = field(default_factory=set)  # unnamed, or beyond a blank column
    notices: list[Notice] = field(default_factory=list)
    # This holds no `Distinct`, as that would be a reference cycle and keep the cells in memory.
    _encoded: dict[str, tuple[Arrow, Arrow, Ints, Ints]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def options(self) -> TableOptions:
        """The config keys that say how this table is read."""
        return self.request.options

    @property
    def line_word(self) -> str:
        """The word that messages use for a row's place in the source."""
        return "line" if self.separator else "row"

    def keep(self, rows: Mask) -> Self:
        """Return the cells of the given rows."""
        if rows.all():
            return self
        mask = pa.array(rows)
        columns = {name: column.filter(mask) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def drop(self, rows: Mask, reason: str) -> Self:
        """Leave rows out, and say so."""
        count = int(rows.sum())
        if count:
            text = f"left out {counted(count, 'row')} {reason} ({self.places(rows)})"
            self.notices.append(Notice(f"{self.source}: {text}."))
        return self.keep(~rows)

    def places(self, rows: Mask) -> str:
        """Say where rows stand in the source, as in "lines 2, 5"."""
        return numbered(self.line_word, self.lines[rows].tolist())

    def distinct(self, name: str) -> "Distinct":
        """Return a column's distinct cells, so that slow work is done once for each."""
        if name not in self._encoded:
            originals, index = _encode(self.columns[name])
            self._encoded[name] = (originals, trimmed(originals), index, np.bincount(index))
        originals, texts, index, counts = self._encoded[name]
        return Distinct(self, name, originals, texts, index, counts)


@dataclass
class Distinct:
    """Holds the distinct cells of one column, in order of first appearance."""

    cells: Cells
    name: str
    originals: Arrow  # the distinct cells, with their types and padding
    texts: Arrow  # their spellings, trimmed
    index: Ints  # for each row, its place among them
    counts: Ints  # for each of them, the number of rows that hold it

    def first_text(self, mask: Mask) -> str:
        """Return the first text under the mask, cut short for a message."""
        return str(self.texts[int(mask.argmax())].as_py())[:MAX_SHOWN_CHARACTERS]

    def notify(self, text: str, warning: bool = False) -> None:
        """Add a notice about this column."""
        place = f"{self.cells.source}, column '{self.name}'"
        self.cells.notices.append(Notice(f"{place}: {text}", warning=warning, column=self.name))

    def error(self, mask: Mask, problem: str) -> KnnexpError:
        """Make an error that points at the first row holding a text under the mask."""
        cells = self.cells
        line = cells.lines[mask[self.index].argmax()]
        place = f"{cells.line_word} {line}, column '{self.name}'"
        return KnnexpError(f"{cells.source}, {place}: {self.first_text(mask)!r} {problem}")


def _encode(column: Arrow) -> tuple[Arrow, Ints]:
    """Return a column's distinct cells, and each row's place among them."""
    is_typed = column.type == TYPED
    encoded = pc.dictionary_encode(as_written(column) if is_typed else column, "encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    index = encoded.indices.to_numpy().astype(np.int64)
    if not is_typed:
        return encoded.dictionary, index
    # The number 1.5 and the text "1.5" are spelled alike, but are different cells.
    is_not_number = np.isnan(typed_values(column, "number"))
    index, _ = pd.factorize(2 * index + is_not_number)
    _, first_rows = np.unique(index, return_index=True)
    return column.take(first_rows), index


def trimmed(column: Arrow) -> Arrow:
    """Return each cell as text, without the space around it."""
    return pc.utf8_trim(as_written(column), PADDING)


def is_filled(column: Arrow) -> Mask:
    """Find the cells that are not blank."""
    return to_mask(pc.not_equal(trimmed(column), ""))


def map_in_threads(work: Callable[[T], R], parts: Sequence[T], cell_count: int) -> list[R]:
    """Apply `work` to each part, on every core if the table is large.

    This helps only with work that Arrow or NumPy does without Python's lock.
    """
    if cell_count < MIN_CELLS_FOR_THREADS:
        return list(map(work, parts))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, parts))


def to_mask(booleans: Arrow) -> Mask:
    """Convert Arrow's booleans to a NumPy mask, in which null is False."""
    return np.array(booleans.fill_null(False), dtype=bool)


def matches(texts: Arrow, pattern: str) -> Mask:
    """Find the texts that match a regular expression from start to end."""
    return to_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """Put a noun before a list of numbers, as in "line 2" or "lines 2, 5"."""
    if len(numbers) > 1:
        noun += "s"
    return f"{noun} {listing(numbers)}"


def named_columns(source: str, names: Sequence[str], columns: Sequence[Arrow]) -> dict[str, Arrow]:
    """Key columns by their tidied names. One without a name is called by its position."""
    labels = [tidy(name) or f"(column {place})" for place, name in enumerate(names, 1)]
    repeated = [name for name, count in Counter(labels).items() if count > 1]
    if repeated:
        raise KnnexpError(
            f"{source} has more than one column called '{repeated[0]}'. Rename one, or name all the"
            " columns with `columns`; if that line is not the header, set `header`."
        )
    return dict(zip(labels, columns, strict=True))
