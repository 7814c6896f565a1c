"""The rows of data below a header, without the blanks, totals and notes that people add."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import Cells, flags, is_filled, named_columns, trimmed
from knnexp.data.read.header import COMPARED_COLUMNS, Layout, filled
from knnexp.data.read.parse_numbers import read_numbers
from knnexp.data.read.request import Request
from knnexp.data.read.typed_cells import Arrow
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Ints, Mask

MOST_CLOSING_ROWS = 5
TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt):?", re.I)
MEAN = re.compile(r"(average|mean):?", re.I)
NOTE = re.compile(r"```|(sources?|notes?|quelle|fuente) ?:.*|\*+ ?[^\W\d].* .*", re.I | re.S)


def data_cells(
    source: str,
    request: Request,
    layout: Layout,
    columns: list[Arrow],
    lines: Ints,
    separator: str | None = None,
) -> Cells:
    width = len(layout.names)
    for count, column in reversed(list(enumerate(columns[width:], width + 1))):
        if (stray := is_filled(column)).any():
            raise KnnexpError(
                f"{source}, line {lines[stray.argmax()]} has {count} cells, but there are {width}"
                " column names. Put quotes around a cell that holds the separator, add the"
                " missing name, or set `separator` or `header`."
            )
    cells = Cells(source, request, {}, lines, separator, not separator, notices=layout.notices)
    titles: dict[str, str] = {}
    is_beyond = False
    named = named_columns(source, layout.names, columns[:width])
    for (name, column), title in zip(named.items(), layout.names, strict=True):
        if title or is_filled(column).any():
            cells.columns[name], titles[name] = column, title
            cells.detached.update([name] if is_beyond or not title else [])
        elif titles:
            is_beyond = True
    blank, repeated = _blanks_and_headers(cells, titles)
    cells, blank = cells.drop(repeated, "repeating the header"), blank[~repeated]
    closing = _closing_rows(cells, blank)
    cells = cells.drop(closing, "of totals or notes below the table")
    # Where rows have names or notes too, one with nothing at all is a spacer, and asks nothing.
    is_asked = request.to_predict and len(titles) <= len(request.wanted)
    return cells if is_asked else cells.drop(blank[~closing], "of blank cells")


def _blanks_and_headers(cells: Cells, titles: dict[str, str]) -> tuple[Mask, Mask]:
    """The rows whose every cell is blank, and those whose every cell is its column's title."""
    blank, repeated = np.ones(len(cells), dtype=bool), np.full(len(cells), len(titles) > 1)
    for name, column in cells.columns.items():
        if not (rows := blank | repeated).any():
            break
        texts = trimmed(column if rows.all() else column.filter(rows))
        blank[rows] &= flags(pc.equal(texts, ""))
        repeated[rows] &= flags(pc.equal(texts, titles[name]))
    return blank, repeated


def _closing_rows(cells: Cells, blank: Mask) -> Mask:
    """The totals and notes at the foot of the table, with the blank rows around them."""
    written = np.flatnonzero(~blank)
    found: dict[int, list[str]] = {}
    for row in written[:0:-1][:MOST_CLOSING_ROWS].tolist():
        texts = (trimmed(column[row : row + 1])[0].as_py() for column in cells.columns.values())
        start = [next(texts)]
        while not start[-1]:
            start.append(next(texts))
        if not any(kind.fullmatch(start[-1]) for kind in (TOTAL, MEAN, NOTE)):
            break
        found[row] = [*start, *texts]
    closing = np.zeros(len(cells), dtype=bool)
    for row, whole in found.items():
        above = [column[: min(found)] for column in cells.columns.values()]
        closing[row] = _closes(whole, above, cells.request)
    if closing.any():
        closing[written[~closing[written]][-1] + 1 :] = True
    return closing


def _closes(texts: list[str], above: list[Arrow], request: Request) -> bool:
    """A row that starts with "average" or "Total" may as well be data, with that label or name."""
    place, word = next((place, text) for place, text in enumerate(texts) if text)
    if NOTE.fullmatch(word):
        return filled(texts) == 1
    is_mean = MEAN.fullmatch(word) is not None
    recurs = flags(pc.equal(pc.utf8_lower(trimmed(above[place])), word.lower())).any()
    if is_mean and (recurs or request.to_predict):  # among a few new rows, it need not recur
        return False
    numbers = np.flatnonzero(read_numbers(pa.array(texts)).valid)[:COMPARED_COLUMNS]
    if not len(numbers):
        return filled(texts) == 1 and not recurs
    sums, means = np.transpose([_is_sum_or_mean(above[at], texts[at]) for at in numbers])
    mostly = bool((sums | means).mean() > 0.5)
    if is_mean or recurs or request.to_predict:
        return mostly
    if request.legacy:
        return "" in texts or bool((sums | means).any())
    return mostly or bool((sums & ~means).any())  # a column of zeros is both, and tells nothing


def _is_sum_or_mean(column: Arrow, text: str) -> Mask:
    total, above = read_numbers(pa.array([text])), read_numbers(trimmed(column))
    fits = np.zeros(2, dtype=bool)
    for mark in ".,":
        with np.errstate(over="ignore", invalid="ignore"):
            summed = np.nansum(above.values(mark)) / np.array([1, max(above.valid.sum(), 1)])
        decimals = re.search(rf"[{mark}](\d+)", text)
        rounding = 0.5 * 0.1 ** len(decimals[1]) if decimals else 0
        fits |= np.isclose(summed, total.values(mark)[0], rtol=0.005, atol=rounding)
    return fits
