"""The rows of data below a header, without the blanks, totals and notes that people add."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import Cells, is_filled, named_columns, to_mask, trimmed
from knnexp.data.read.head_rows import MAX_COMPARED_COLUMNS, count_filled
from knnexp.data.read.header import Layout
from knnexp.data.read.parse_numbers import read_numbers
from knnexp.data.read.request import Request
from knnexp.data.read.typed_cells import Arrow
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Ints, Mask

MAX_CLOSING_ROWS = 5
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
    """Name the columns below a header, and drop the rows that are not data."""
    width = len(layout.names)
    _check_no_extra_cells(source, columns, lines, width)
    cells = Cells(
        source, request, {}, lines, separator, is_sheet=not separator, notices=layout.notices
    )
    titles: dict[str, str] = {}  # by column, its header cell as written
    is_past_blank_column = False
    named = named_columns(source, layout.names, columns[:width])
    for (name, column), title in zip(named.items(), layout.names, strict=True):
        if title or is_filled(column).any():
            cells.columns[name] = column
            titles[name] = title
            if is_past_blank_column or not title:
                cells.detached.add(name)
        elif titles:
            is_past_blank_column = True
    blank, repeated_header = _blanks_and_headers(cells, titles)
    cells = cells.drop(repeated_header, "repeating the header")
    blank = blank[~repeated_header]
    closing = _closing_rows(cells, blank)
    cells = cells.drop(closing, "of totals or notes below the table")
    # A blank row is owed an answer only where the features are the only columns. Where rows have
    # names or notes too, it is a spacer.
    if request.to_predict and len(titles) <= len(request.wanted_names):
        return cells
    return cells.drop(blank[~closing], "of blank cells")


def _check_no_extra_cells(source: str, columns: list[Arrow], lines: Ints, width: int) -> None:
    """Refuse a row that has cells beyond the header's last name."""
    for count in range(len(columns), width, -1):
        stray = is_filled(columns[count - 1])
        if stray.any():
            raise KnnexpError(
                f"{source}, line {lines[stray.argmax()]} has {count} cells, but there are {width}"
                " column names. Put quotes around a cell that holds the separator, add the"
                " missing name, or set `separator` or `header`."
            )


def _blanks_and_headers(cells: Cells, titles: dict[str, str]) -> tuple[Mask, Mask]:
    """Find the rows whose every cell is blank, and those whose every cell is its column's title."""
    blank = np.ones(len(cells), dtype=bool)
    repeated_header = np.full(len(cells), len(titles) > 1)
    for name, column in cells.columns.items():
        candidates = blank | repeated_header
        if not candidates.any():
            break
        texts = trimmed(column if candidates.all() else column.filter(candidates))
        blank[candidates] &= to_mask(pc.equal(texts, ""))
        repeated_header[candidates] &= to_mask(pc.equal(texts, titles[name]))
    return blank, repeated_header


def _closing_rows(cells: Cells, blank: Mask) -> Mask:
    """Find the totals and notes at the foot of the table, with the blank rows around them."""
    filled_rows = np.flatnonzero(~blank)
    candidates: dict[int, list[str]] = {}
    for row in reversed(filled_rows[1:][-MAX_CLOSING_ROWS:].tolist()):
        first_text = next(text for text in _row_texts(cells, row) if text)
        if not any(pattern.fullmatch(first_text) for pattern in (TOTAL, MEAN, NOTE)):
            break
        candidates[row] = list(_row_texts(cells, row))
    closing = np.zeros(len(cells), dtype=bool)
    for row, texts in candidates.items():
        above = [column[: min(candidates)] for column in cells.columns.values()]
        closing[row] = _is_closing_row(texts, above, cells.request)
    if closing.any():
        last_data_row = filled_rows[~closing[filled_rows]][-1]
        closing[last_data_row + 1 :] = True
    return closing


def _row_texts(cells: Cells, row: int) -> Iterator[str]:
    for column in cells.columns.values():
        yield trimmed(column[row : row + 1])[0].as_py()


def _is_closing_row(texts: list[str], above: list[Arrow], request: Request) -> bool:
    """Tell whether a row that starts with a word such as "Total" is a summary, and not data."""
    place, word = next((place, text) for place, text in enumerate(texts) if text)
    if NOTE.fullmatch(word):
        return count_filled(texts) == 1
    says_mean = MEAN.fullmatch(word) is not None
    recurs = to_mask(pc.equal(pc.utf8_lower(trimmed(above[place])), word.lower())).any()
    if says_mean and (recurs or request.to_predict):  # among a few new rows, it need not recur
        return False
    number_places = np.flatnonzero(read_numbers(pa.array(texts)).valid)[:MAX_COMPARED_COLUMNS]
    if not len(number_places):
        return count_filled(texts) == 1 and not recurs
    fits = [_is_sum_and_is_mean(above[place], texts[place]) for place in number_places]
    is_sum, is_mean = np.transpose(fits)
    mostly_adds_up = bool((is_sum | is_mean).mean() > 0.5)
    if says_mean or recurs or request.to_predict:
        return mostly_adds_up
    if not request.file_rules.checks_totals:
        return "" in texts or bool((is_sum | is_mean).any())
    # Below a column of zeros, 0 is both the sum and the mean, and tells nothing.
    return mostly_adds_up or bool((is_sum & ~is_mean).any())


def _is_sum_and_is_mean(column: Arrow, text: str) -> Mask:
    """Return two flags: whether a number is the column's sum, and whether it is its mean."""
    summary = read_numbers(pa.array([text]))
    above = read_numbers(trimmed(column))
    divisors = np.array([1, max(above.valid.sum(), 1)])
    fits = np.zeros(2, dtype=bool)
    for mark in ".,":
        with np.errstate(over="ignore", invalid="ignore"):
            sum_and_mean = np.nansum(above.values(mark)) / divisors
        decimals = re.search(rf"[{mark}](\d+)", text)
        rounding = 0.5 * 0.1 ** len(decimals[1]) if decimals else 0
        fits |= np.isclose(sum_and_mean, summary.values(mark)[0], rtol=0.005, atol=rounding)
    return fits
