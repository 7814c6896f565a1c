"""A table's cells before they are typed, whatever the format that they came from."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.column_names import UNNAMED, tidy
from knnexp.engine.arrays import Flags, Ints
from knnexp.messages import KnnexpError, Notice, counted, listing

Arrow = Any  # an Arrow array, chunked or not; pyarrow ships no types

PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
SHOWN_CHARACTERS = 60
THREADED_ROWS = 20_000

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Cells:
    """Named columns, of text as written or of true numbers, and the line of each row."""

    source: str
    columns: dict[str, Arrow]
    lines: Ints
    line_word: str = "line"
    separator: str | None = None
    codes: dict[str, list[str]] = field(default_factory=dict)  # declared categories: any order
    notices: list[Notice] = field(default_factory=list)
    _encoded: dict[str, tuple[Arrow, Ints, Ints]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, rows: Flags) -> Self:
        if rows.all():
            return self
        mask = pa.array(rows)
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def drop(self, rows: Flags, reason: str) -> Self:
        """Leave rows out, and say so."""
        if count := int(rows.sum()):
            self.notices.append(
                Notice(
                    f"{self.source}: left out {counted(count, 'row')} {reason}"
                    f" ({self.places(rows)})."
                )
            )
        return self.keep(~rows)

    def places(self, rows: Flags) -> str:
        return numbered(self.line_word, self.lines[rows].tolist())

    def text(self, name: str) -> Arrow:
        """A column as text, without the space around each cell."""
        return trimmed(self.columns[name])

    def distinct(self, name: str) -> "Distinct":
        """A column by its different cells, so that slow work is done once for each."""
        if name not in self._encoded:
            encoded = pc.dictionary_encode(self.columns[name], null_encoding="encode")
            if isinstance(encoded, pa.ChunkedArray):
                encoded = encoded.combine_chunks()
            index = encoded.indices.to_numpy().astype(np.int64)
            self._encoded[name] = trimmed(encoded.dictionary), index, np.bincount(index)
        return Distinct(self, name, *self._encoded[name])


@dataclass
class Distinct:
    """The different cells of one column, in order of first appearance."""

    cells: Cells
    name: str
    texts: Arrow
    index: Ints  # for each row, its place in `texts`
    counts: Ints

    @property
    def place(self) -> str:
        return f"{self.cells.source}, column '{self.name}'"

    def first(self, which: Flags) -> str:
        return str(self.texts[int(which.argmax())].as_py())

    def error(self, which: Flags, problem: str) -> KnnexpError:
        """An error that points at the first row holding one of the flagged texts."""
        cells = self.cells
        line = cells.lines[which[self.index].argmax()]
        return KnnexpError(
            f"{cells.source}, {cells.line_word} {line}, column '{self.name}':"
            f" {self.first(which)[:SHOWN_CHARACTERS]!r} {problem}"
        )


def trimmed(column: Arrow) -> Arrow:
    return pc.utf8_trim(column.cast(pa.string()), PADDING).fill_null("")


def on_every_core(work: Callable[[T], R], items: Sequence[T], rows: int) -> list[R]:
    """For work on whole columns, which Arrow and NumPy do without Python's lock."""
    if rows < THREADED_ROWS:
        return list(map(work, items))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))


def flags(mask: Arrow) -> Flags:
    return np.array(mask.fill_null(False), dtype=bool)


def matches(texts: Arrow, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def numbered(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {listing(numbers)}"


def named_columns(source: str, names: Sequence[str], columns: Sequence[Arrow]) -> dict[str, Arrow]:
    """Columns by tidy name. One without a name is called by its position."""
    labels = [tidy(name) or UNNAMED.format(place) for place, name in enumerate(names, 1)]
    if repeated := [name for name, count in Counter(labels).items() if count > 1]:
        raise KnnexpError(
            f"{source} has more than one column called '{repeated[0]}'. Rename one, or name all the"
            " columns with `columns`; if that line is not the header, set `header`."
        )
    return dict(zip(labels, columns, strict=True))
