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
SHOWN_CHARACTERS = 60
THREADED_CELLS = 200_000

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Cells:
    """Named columns, and the line of each row."""

    source: str
    request: Request
    columns: dict[str, Arrow]
    lines: Ints
    separator: str | None = None  # of a text file
    is_sheet: bool = False
    declared: dict[str, list[str]] = field(default_factory=dict)  # categories, with any order
    detached: set[str] = field(default_factory=set)  # unnamed, or beyond a blank column
    notices: list[Notice] = field(default_factory=list)
    _encoded: dict[str, tuple[Arrow, Arrow, Ints, Ints]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def options(self) -> TableOptions:
        return self.request.options

    @property
    def line_word(self) -> str:
        return "line" if self.separator else "row"

    def keep(self, rows: Mask) -> Self:
        if rows.all():
            return self
        mask = pa.array(rows)
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def drop(self, rows: Mask, reason: str) -> Self:
        """Leave rows out, and say so."""
        if count := int(rows.sum()):
            text = f"left out {counted(count, 'row')} {reason} ({self.places(rows)})"
            self.notices.append(Notice(f"{self.source}: {text}."))
        return self.keep(~rows)

    def places(self, rows: Mask) -> str:
        return numbered(self.line_word, self.lines[rows].tolist())

    def distinct(self, name: str) -> "Distinct":
        """A column by its different cells, so that slow work is done once for each."""
        if name not in self._encoded:
            different, index = _encode(self.columns[name])
            self._encoded[name] = different, trimmed(different), index, np.bincount(index)
        return Distinct(self, name, *self._encoded[name])


@dataclass
class Distinct:
    """The different cells of one column, in order of first appearance."""

    cells: Cells
    name: str
    different: Arrow
    texts: Arrow  # their spellings, trimmed
    index: Ints  # for each row, its place among them
    counts: Ints

    def first(self, which: Mask) -> str:
        return str(self.texts[int(which.argmax())].as_py())[:SHOWN_CHARACTERS]

    def tell(self, text: str, warning: bool = False) -> None:
        place = f"{self.cells.source}, column '{self.name}'"
        self.cells.notices.append(Notice(f"{place}: {text}", warning=warning))

    def error(self, which: Mask, problem: str) -> KnnexpError:
        """An error that points at the first row holding one of the flagged texts."""
        cells = self.cells
        place = f"{cells.line_word} {cells.lines[which[self.index].argmax()]}, column '{self.name}'"
        return KnnexpError(f"{cells.source}, {place}: {self.first(which)!r} {problem}")


def _encode(column: Arrow) -> tuple[Arrow, Ints]:
    encoded = pc.dictionary_encode(as_written(column) if column.type == TYPED else column, "encode")
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    index = encoded.indices.to_numpy().astype(np.int64)
    if column.type != TYPED:
        return encoded.dictionary, index
    index = pd.factorize(2 * index + np.isnan(typed_values(column, "number")))[0]  # 1.5 and "1.5"
    return column.take(np.unique(index, return_index=True)[1]), index


def trimmed(column: Arrow) -> Arrow:
    return pc.utf8_trim(as_written(column), PADDING)


def is_filled(column: Arrow) -> Mask:
    return flags(pc.not_equal(trimmed(column), ""))


def on_every_core(work: Callable[[T], R], items: Sequence[T], cells: int) -> list[R]:
    """For work on whole columns, which Arrow and NumPy do without Python's lock."""
    if cells < THREADED_CELLS:
        return list(map(work, items))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))


def flags(mask: Arrow) -> Mask:
    return np.array(mask.fill_null(False), dtype=bool)


def matches(texts: Arrow, pattern: str) -> Mask:
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def numbered(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {listing(numbers)}"


def named_columns(source: str, names: Sequence[str], columns: Sequence[Arrow]) -> dict[str, Arrow]:
    """Columns by tidy name. One without a name is called by its position."""
    labels = [tidy(name) or f"(column {place})" for place, name in enumerate(names, 1)]
    if repeated := [name for name, count in Counter(labels).items() if count > 1]:
        raise KnnexpError(
            f"{source} has more than one column called '{repeated[0]}'. Rename one, or name all the"
            " columns with `columns`; if that line is not the header, set `header`."
        )
    return dict(zip(labels, columns, strict=True))
