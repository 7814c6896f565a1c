"""Where the table lies in a file or a sheet: its header, and the lines around that."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from statistics import median_low

import pyarrow as pa

from knnexp.data.column_names import name_key
from knnexp.data.read.cells import PADDING, matches, numbered
from knnexp.data.read.missing_values import is_gap_among_numbers
from knnexp.data.read.parse_numbers import SIGNS, WORDS
from knnexp.data.read.request import Request
from knnexp.messages import KnnexpError, Notice, listing

Row = tuple[int, list[str]]  # the number of the line on which it starts, and its cells

HEAD_ROWS, FEWEST_ROWS, HEAD_CHARACTERS = 60, 8, 200_000  # where the header is looked for
COMPARED_COLUMNS = 100  # these and the last tell a header from data
NUMBER_OR_DATE = re.compile(r"[-+−($€£¥ ]*[.,]?\d[-+\d.,:/'’\sETZe]*[%$€£)]?")
UNIT = rf"%|{SIGNS}|{WORDS}|[(\[].*[)\]]"
QUESTION = re.compile(r"\S \S+ \S|\?$|Response$")
NO_HEADER = (
    "Name the columns with `columns: [...]`, or set `header: false` to call them column1, column2"
    " and so on. If that line does hold the names, set `header: true`."
)


@dataclass
class Layout:
    """The columns' names, and the line on which the data starts."""

    names: list[str]
    start: int
    notices: list[Notice]


def table_head(rows: Iterable[Row], request: Request, padding: str = PADDING) -> list[Row]:
    """The first rows that are not blank, trimmed: fewer of them if they are long."""
    head: list[Row] = []
    size = 0
    for line, cells in rows:
        if any(texts := [cell.strip(padding) for cell in cells]):
            head.append((line, texts))
            size += sum(map(len, cells))
        enough = len(head) >= HEAD_ROWS or (size > HEAD_CHARACTERS and len(head) > FEWEST_ROWS)
        if enough and line > int(request.options.header or 0) + FEWEST_ROWS:
            break
    return head


def found_in(rows: Iterable[Row], request: Request) -> list[int]:
    """For each row, how many of the wanted names it holds."""
    keys = {name_key(name) for name in request.wanted}
    longest = 4 * max(map(len, keys), default=0) + 100  # a wrong separator leaves whole lines
    words = (
        (c for c in cells if c in keys or (c.strip("-.0123456789") and len(c) < longest))
        for _, cells in rows
    )
    return [len(keys.intersection(map(name_key, row))) for row in words]


def find_layout(source: str, head: list[Row], request: Request, separator: str = "") -> Layout:
    if not head:
        raise KnnexpError(f"{source} is empty. Save or export it again.")
    top, has_header = _find_top(source, head, request)
    while not has_header and top and _has_gaps_only(head, top - 1):
        top -= 1
    (line, names), below = head[top], head[top + 1 :]
    told = [f"skipped the text above the table ({_lines(head[:top])})"] if top else []
    is_named = request.follows and any(found_in([head[top]], request))
    if not has_header or (request.options.columns and not is_named):
        names = _given_names(source, head[top:], request)
    if not has_header:
        line = line - 1 if top else 0
    elif _lacks_row_name(names, below, separator):
        names = ["", *names]
        told.append("the header is one name short, so the first column names the rows, as in R")
    elif not request.legacy and (count := _descriptions(below)):
        line = below[count - 1][0]
        told.append(f"skipped the columns' descriptions ({_lines(below[:count])})")
    elif len(below) > 1 and _is_units(below[0][1], below[1:], request):
        line, units = below[0]
        names = [name or unit for name, unit in zip(names, units + names, strict=False)]
        told.append(f"skipped line {line}, which holds units and no data")
    return Layout(names, line + 1, [Notice(f"{source}: {text}.") for text in told])


def _lines(rows: list[Row]) -> str:
    return numbered("line", [line for line, _ in rows])


def first_full_row(head: list[Row]) -> int:
    """Titles and export details fill fewer cells than the table does."""
    usual = median_low(filled(cells) for _, cells in head[len(head) // 2 :])
    # A header's first cell is blank above an index, or left out altogether by R.
    for place, (_, cells) in enumerate(head):
        count = filled(cells)
        if count >= usual or (count == usual - 1 and (count > 2 or not cells[0])):
            return place
    return 0


def _find_top(source: str, head: list[Row], request: Request) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    header, columns = request.options.header, request.options.columns
    found = found_in(head, request)
    named = max(range(len(head)), key=lambda row: (found[row], filled(head[row][1])))
    top = first_full_row(head)
    # In a table of words alone, the names may well be among the values too.
    only_words = (
        named == top
        and header is None
        and not columns
        and not _compare(head[top][1], head[top + 1 :])[0]
    )
    is_named = found[named] > 0 and (only_words or not _is_data(head, named))
    if is_named and (request.follows or header is None or header is True):
        return named, True
    if header is not None and not isinstance(header, bool):
        lines = [line for line, _ in head]
        if header not in lines:
            raise KnnexpError(f"{source} has no column names on line {header}. Correct `header`.")
        return lines.index(header), True
    if header is not None:
        return top, header
    if columns:  # they may be meant to replace the file's own names
        over_numbers, _ = _compare(head[top][1], head[top + 1 :])
        has_gap = _without_gaps(over_numbers, request) != over_numbers
        return top, bool(over_numbers) and not has_gap and not any(map(is_number, over_numbers))
    if _is_data(head, top):
        mend = (
            f"Add a first line that names {listing(request.wanted)}."
            if request.follows
            else NO_HEADER
        )
        raise KnnexpError(
            f"{source} seems to have no header: line {head[top][0]} looks like data. {mend}"
        )
    return top, True


def _given_names(source: str, rows: list[Row], request: Request) -> list[str]:
    width = max(extent(cells) for _, cells in rows)
    names = list(request.follows or request.options.columns or [])
    if not names:
        return [f"column{place}" for place in range(1, width + 1)]
    if width <= len(names) <= max(len(cells) for _, cells in rows):
        return names
    target = name_key(request.options.target or "")
    if request.follows and width == len(names) - 1:
        return [name for name in names if name_key(name) != target]
    expected = "the training table has" if request.follows else "`columns` names"
    raise KnnexpError(f"{source} has {width} columns, but {expected} {len(names)}.")


def filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def extent(cells: list[str]) -> int:
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def is_number(cell: str) -> bool:
    return NUMBER_OR_DATE.fullmatch(cell) is not None


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_gap_among_numbers(cell)


def _without_gaps(cells: list[str], request: Request) -> list[str]:
    """The cells that are no gap, not even by the config's `missing`."""
    missing = request.options.missing
    lists = missing.values() if isinstance(missing, dict) else [missing]
    named = {text.lower() for texts in lists for text in texts}
    return [c for c in cells if not is_gap_among_numbers(c) and c.lower() not in named]


def _compare(cells: list[str], below: list[Row]) -> tuple[list[str], list[bool]]:
    """A row's cells over columns of numbers; and for its other cells, whether they recur below."""
    others = [row for _, row in below if row != cells]
    over_numbers, recurs = [], []
    for place in sorted({*range(len(cells))[:COMPARED_COLUMNS], len(cells) - 1}):
        cell = cells[place]
        column = {row[place] for row in others if place < len(row)} if cell else set()
        values = [value for value in column if not is_gap_among_numbers(value)]
        if 2 * sum(map(is_number, values)) > len(values):
            over_numbers.append(cell)
        elif values:
            recurs.append(cell in column)
    return over_numbers, recurs


def _is_data(head: list[Row], place: int) -> bool:
    over_numbers, recurs = _compare(head[place][1], head[place + 1 :])
    if not over_numbers:
        return 2 * sum(recurs) > len(recurs)
    if not all(map(_is_value, over_numbers)):
        return False
    # Numbers can be names: years or wavelengths beside a word, or pandas' 0, 1, 2.
    ascending = over_numbers == sorted(set(over_numbers), key=lambda cell: (len(cell), cell))
    return any(recurs) or not (ascending and (recurs or over_numbers[0] == "0"))


def _has_gaps_only(head: list[Row], place: int) -> bool:
    """Whether a row that is not full is data with gaps, and no title."""
    cells = head[place][1]
    over_numbers, recurs = _compare(cells, head[place + 1 :])
    is_whole = len(cells) >= extent(head[place + 1][1])
    return is_whole and all(map(_is_value, over_numbers)) and bool(over_numbers or any(recurs))


def _lacks_row_name(names: list[str], below: list[Row], separator: str) -> bool:
    """R writes no name above the rows' names, which are different words or else count the rows."""
    if not below or not names[0] or re.search(r"(?i)(id|name|no|index)$", names[0]):
        return False
    firsts = [cells[0] for _, cells in below]
    numbers = [cell for cell in firsts if is_number(cell)]
    counted = sorted(filter(str.isdecimal, numbers), key=int)
    return (
        all(len(cells) == len(names) + 1 for _, cells in below)
        and 2 * sum(bool(cells[-1]) for _, cells in below) > len(below)
        and len(set(firsts)) == len(firsts)
        and (numbers == counted or (separator != "," and len(numbers) == len(counted)))  # not 7,5
    )


def _descriptions(below: list[Row]) -> int:
    """How many rows a survey's export has below its header: the questions, and their codes."""
    for count, (_, cells) in enumerate(below[:2], 1):
        if all(cell.startswith('{"') for cell in cells if cell) and filled(cells) > 1:
            return 0 if any(cells[0][:2] == row[0][:2] for _, row in below[2:3]) else count
    if len(below) < FEWEST_ROWS:
        return 0
    columns = islice(zip(*(cells for _, cells in below), strict=False), COMPARED_COLUMNS)
    closed = [  # of numbers, or of a few answers
        (first, first in rest or _is_value(first))
        for first, *rest in columns
        if first and (2 * len(set(rest)) <= len(rest) or all(map(_is_value, rest)))
    ]
    questions = sum(QUESTION.search(first) is not None for first, _ in closed)
    return int(2 * questions >= max(len(closed), 4) and not any(fits for _, fits in closed))


def _is_units(cells: list[str], below: list[Row], request: Request) -> bool:
    """In doubt it is data, whose words among numbers are then reported with their line."""
    if not "".join(cells).strip("-–:"):  # the rule below a Markdown header, or a row of gaps
        return any("---" in cell or ":" in cell for cell in cells)
    over_numbers, recurs = _compare(cells, below)
    words = _without_gaps(over_numbers, request)
    if not words or any(recurs) or any(re.search(r"(?<![\w^/-])\d|^-\d", cell) for cell in words):
        return False
    if any(not set(words).isdisjoint(row) for _, row in below if row != cells):
        return False  # a word such as "unknown", which other rows have too
    if matches(pa.array(words), UNIT).any():
        return len(words) >= len(recurs)
    return not request.to_predict and len(set(words)) > max(len(recurs), 1)
