"""The first rows of a file or a sheet, and how one of them compares with those below it."""

import re
from collections.abc import Iterable
from statistics import median_low
from typing import NamedTuple

from knnexp.data.column_names import name_key
from knnexp.data.read.cells import PADDING
from knnexp.data.read.missing_values import is_missing_number
from knnexp.data.read.request import Request

Row = tuple[int, list[str]]  # the number of the line on which it starts, and its cells

# The head is the part of a table in which the header is looked for.
MAX_HEAD_ROWS = 60
MIN_HEAD_ROWS = 8
MAX_HEAD_CHARACTERS = 200_000
MAX_COMPARED_COLUMNS = 100  # these and the last tell a header from data
NUMBER_OR_DATE = re.compile(r"[-+−($€£¥ ]*[.,]?\d[-+\d.,:/'’\sETZe]*[%$€£)]?")


class Comparison(NamedTuple):
    """Says how a row's cells stand to the columns below them."""

    over_numbers: list[str]  # its cells that stand over columns of numbers
    recurs: list[bool]  # for each cell over a column of words, whether the column has it too


def table_head(rows: Iterable[Row], request: Request, padding: str = PADDING) -> list[Row]:
    """Take the first rows that are not blank, trimmed, and fewer of them if they are long."""
    head: list[Row] = []
    characters = 0
    header_line = int(request.options.header or 0)
    for line, cells in rows:
        texts = [cell.strip(padding) for cell in cells]
        if any(texts):
            head.append((line, texts))
            characters += sum(map(len, cells))
        is_long = characters > MAX_HEAD_CHARACTERS and len(head) > MIN_HEAD_ROWS
        if (len(head) >= MAX_HEAD_ROWS or is_long) and line > header_line + MIN_HEAD_ROWS:
            break
    return head


def count_wanted_names(rows: Iterable[Row], request: Request) -> list[int]:
    """Count, for each row, how many of the wanted names it holds."""
    keys = {name_key(name) for name in request.wanted_names}
    max_length = 4 * max(map(len, keys), default=0) + 100  # a wrong separator leaves whole lines
    counts = []
    for _, cells in rows:
        # Making a key is slow, so numbers and long cells are passed over.
        possible_names = [
            cell
            for cell in cells
            if cell in keys or (cell.strip("-.0123456789") and len(cell) < max_length)
        ]
        counts.append(len(keys.intersection(map(name_key, possible_names))))
    return counts


def first_full_row(head: list[Row]) -> int:
    """Find the first row that fills as many cells as the table does, which titles do not."""
    usual = median_low(count_filled(cells) for _, cells in head[len(head) // 2 :])
    for place, (_, cells) in enumerate(head):
        count = count_filled(cells)
        # A header's first cell is blank above an index, or left out altogether by R.
        lacks_index_name = count == usual - 1 and (count > 2 or not cells[0])
        if count >= usual or lacks_index_name:
            return place
    return 0


def count_filled(cells: list[str]) -> int:
    """Count the cells that are not blank."""
    return len(cells) - cells.count("")


def filled_width(cells: list[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def is_number(cell: str) -> bool:
    """Tell whether a cell looks like a number or a date."""
    return NUMBER_OR_DATE.fullmatch(cell) is not None


def is_number_or_missing(cell: str) -> bool:
    """Tell whether a cell could stand in a column of numbers."""
    return is_number(cell) or is_missing_number(cell)


def compare_with_below(cells: list[str], below: list[Row]) -> Comparison:
    """Compare each filled cell of a row with the column below it."""
    other_rows = [row for _, row in below if row != cells]
    comparison = Comparison([], [])
    places = {*range(min(len(cells), MAX_COMPARED_COLUMNS)), len(cells) - 1}
    for place in sorted(places):
        cell = cells[place]
        if not cell:
            continue
        column = {row[place] for row in other_rows if place < len(row)}
        present = [text for text in column if not is_missing_number(text)]
        if 2 * sum(map(is_number, present)) > len(present):
            comparison.over_numbers.append(cell)
        elif present:
            comparison.recurs.append(cell in column)
    return comparison
