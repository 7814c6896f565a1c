"""The rows below the header, as cells."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import PADDING, Arrow, Cells, flags, named_columns, numbered, trimmed
from knnexp.data.read.header import COMPARED_COLUMNS, Layout, Row, extent, filled
from knnexp.data.read.limits import check_shape
from knnexp.data.read.parse_numbers import read_numbers
from knnexp.engine.arrays import Flags, Ints
from knnexp.messages import KnnexpError, Notice

BATCH_ROWS = 256  # rows that live longer than this keep the garbage collector busy
MOST_CLOSING_ROWS = 5
TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt):?", re.I)
MEAN = re.compile(r"(average|mean):?", re.I)
NOTE = re.compile(r"```|(sources?|notes?|quelle|fuente) ?:.*|\*+ ?[^\W\d].* .*", re.I | re.S)


def body_rows(rows: Iterable[Row], layout: Layout) -> Iterator[Row]:
    """An empty line is no row, unless it is the gap in a lone column of rows to predict."""
    keeps_empty = layout.to_predict and len(layout.names) == 1
    for line, cells in rows:
        if line >= layout.start and (
            keeps_empty or len(cells) > 1 or "".join(cells).strip(PADDING)
        ):
            yield line, cells


def gather(source: str, rows: Iterable[Row], layout: Layout) -> tuple[list[Arrow], Ints]:
    """Rows of any length as columns of text, and their lines."""
    width = len(layout.names)
    chunks: list[list[Arrow]] = [[] for _ in range(width)]
    lines: list[int] = []
    short: list[int] = []
    body = body_rows(rows, layout)
    while batch := list(islice(body, BATCH_ROWS)):
        for line, cells in batch:
            if "".join(cells[width:]).strip(PADDING):
                raise KnnexpError(
                    f"{source}, line {line} has {extent(cells)} cells, but there are {width}"
                    " column names. Put quotes around a cell that holds the separator, add the"
                    " missing name, or set `separator` or `header`."
                )
            if len(cells) < width:
                if filled(cells) > 1 and any(layout.names[len(cells) :]):
                    short.append(line)
                cells += [""] * (width - len(cells))
            lines.append(line)
        check_shape(source, len(lines), width)
        for column, texts in zip(chunks, zip(*(c for _, c in batch), strict=False), strict=False):
            column.append(pa.array(texts, pa.string()))
    if short:
        text = (
            f"{source}: too few cells on {numbered('line', short)}; the last columns became gaps."
        )
        layout.notices.append(Notice(text, warning=True))
    columns = [pa.chunked_array(column, pa.string()).combine_chunks() for column in chunks]
    return columns, np.array(lines, dtype=np.int64)


def body_cells(
    source: str, layout: Layout, columns: list[Arrow], lines: Ints, line_word: str
) -> Cells:
    """The body without blank rows and columns, repeated headers, or a closing row of totals."""
    cells = Cells(source, named_columns(source, layout.names, columns), lines, line_word)
    cells.notices = layout.notices
    titles = dict(zip(cells.columns, layout.names, strict=True))
    used = [
        name
        for name in titles
        if titles[name] or pc.any(pc.not_equal(cells.text(name), "")).as_py()
    ]
    cells = replace(cells, columns={name: cells.columns[name] for name in used})
    if len(used) > 1:
        cells = cells.drop(_rows_reading(cells, titles), "repeating the header")
    blank = _rows_reading(cells, dict.fromkeys(used, ""))
    closing = _closing_rows(cells, blank, layout.to_predict)
    cells = cells.drop(closing, "of totals or notes below the table")
    # Where rows have names or notes too, one with nothing at all is a spacer, and asks nothing.
    is_asked = layout.to_predict and len(used) <= layout.wanted
    return cells if is_asked else cells.drop(blank[~closing], "of blank cells")


def _rows_reading(cells: Cells, texts: dict[str, str]) -> Flags:
    """The rows whose every cell is the text given for its column."""
    rows = np.ones(len(cells), dtype=bool)
    for name, column in sorted(cells.columns.items(), key=lambda item: item[1].type == pa.string()):
        if column.type == pa.string():
            left = column if rows.all() else column.filter(rows)
            rows[rows] = flags(pc.equal(trimmed(left), texts[name]))
        else:
            rows &= flags(column.is_null()) if column.null_count and not texts[name] else False
        if not rows.any():
            break
    return rows


def _closing_rows(cells: Cells, blank: Flags, to_predict: bool) -> Flags:
    """The totals and notes at the foot of the table, with the blank rows around them."""
    written = np.flatnonzero(~blank)
    found: dict[int, list[str]] = {}
    for row in written[:0:-1][:MOST_CLOSING_ROWS].tolist():
        values = (column[row].as_py() for column in cells.columns.values())
        texts = ["" if cell is None else str(cell).strip(PADDING) for cell in values]
        if not any(kind.fullmatch(next(filter(None, texts))) for kind in (TOTAL, MEAN, NOTE)):
            break
        found[row] = texts
    closing = np.zeros(len(cells), dtype=bool)
    for row, texts in found.items():
        above = [column[: min(found)] for column in cells.columns.values()]
        closing[row] = _closes(texts, above, to_predict)
    if closing.any():
        closing[written[~closing[written]][-1] + 1 :] = True
    return closing


def _closes(texts: list[str], above: list[Arrow], to_predict: bool) -> bool:
    """A row that starts with "average" or "Total" may as well be data, with that label or name."""
    place, word = next((place, text) for place, text in enumerate(texts) if text)
    if NOTE.fullmatch(word):
        return filled(texts) == 1
    is_mean = MEAN.fullmatch(word) is not None
    recurs = flags(pc.equal(pc.utf8_lower(trimmed(above[place])), word.lower())).any()
    if is_mean and (recurs or to_predict):  # among a few new rows, a category need not recur
        return False
    numbers = np.flatnonzero(read_numbers(pa.array(texts)).valid)
    adds_up = [_sums_up(above[at], texts[at]) for at in numbers[:COMPARED_COLUMNS]]
    if not adds_up:
        return filled(texts) == 1 and not recurs
    if is_mean or recurs or to_predict:
        return 2 * sum(adds_up) > len(adds_up)
    return "" in texts or any(adds_up)


def _sums_up(column: Arrow, text: str) -> bool:
    total = read_numbers(pa.array([text]))
    above = read_numbers(trimmed(pa.array(column)))
    for mark in ".,":
        with np.errstate(over="ignore", invalid="ignore"):
            summed = np.nansum(above.values(mark)) / np.array([1, max(above.valid.sum(), 1)])
        decimals = re.search(rf"[{mark}](\d+)", text)
        rounding = 0.5 * 0.1 ** len(decimals[1]) if decimals else 0
        if np.isclose(summed, total.values(mark)[0], rtol=0.005, atol=rounding).any():
            return True
    return False
