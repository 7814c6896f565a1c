"""Where the table lies in a file or a sheet: its header, and the lines around that."""

import re
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from knnexp.data.column_names import name_key
from knnexp.data.read.cells import matches, numbered
from knnexp.data.read.head_rows import (
    MAX_COMPARED_COLUMNS,
    MIN_HEAD_ROWS,
    Comparison,
    Row,
    compare_with_below,
    count_filled,
    count_wanted_names,
    filled_width,
    first_full_row,
    is_number,
    is_number_or_missing,
)
from knnexp.data.read.missing_values import is_missing_number
from knnexp.data.read.parse_numbers import CURRENCY_SIGNS, UNIT_WORDS
from knnexp.data.read.request import Request
from knnexp.messages import KnnexpError, Notice, listing

UNIT = rf"%|{CURRENCY_SIGNS}|{UNIT_WORDS}|[(\[].*[)\]]"
QUESTION = re.compile(r"\S \S+ \S|\?$|Response$")
NO_HEADER_ADVICE = (
    "Name the columns with `columns: [...]`, or set `header: false` to call them column1, column2"
    " and so on. If that line does hold the names, set `header: true`."
)


@dataclass
class Layout:
    """Holds the columns' names, and the line on which the data starts."""

    names: list[str]
    start: int
    notices: list[Notice]


def find_layout(source: str, head: list[Row], request: Request, separator: str = "") -> Layout:
    """Find the columns' names and the first line of data, from a table's first rows."""
    if not head:
        raise KnnexpError(f"{source} is empty. Save or export it again.")
    top, has_header = _find_top(source, head, request)
    while not has_header and top and _is_data_with_missing_values(head, top - 1):
        top -= 1
    if has_header:
        layout = _layout_below_header(source, head[top:], request, separator)
    else:
        top_line, _ = head[top]
        layout = Layout(_given_names(source, head[top:], request), top_line if top else 1, [])
    if top:
        skipped = Notice(f"{source}: skipped the text above the table ({_lines(head[:top])}).")
        layout.notices.insert(0, skipped)
    return layout


def _layout_below_header(source: str, rows: list[Row], request: Request, separator: str) -> Layout:
    """Name the columns by the first row, and skip any descriptions or units below it."""
    line, names = rows[0]
    below = rows[1:]
    has_training_names = request.training_columns and any(count_wanted_names(rows[:1], request))
    if request.options.columns and not has_training_names:
        names = _given_names(source, rows, request)
    if _lacks_name_of_row_names(names, below, separator):
        text = "the header is one name short, so the first column names the rows, as in R"
        return Layout(["", *names], line + 1, [Notice(f"{source}: {text}.")])
    if request.file_rules.skips_descriptions and (count := _count_description_rows(below)):
        line, _ = below[count - 1]
        text = f"skipped the columns' descriptions ({_lines(below[:count])})"
        return Layout(names, line + 1, [Notice(f"{source}: {text}.")])
    if len(below) > 1:
        next_line, units = below[0]
        if _is_row_of_units(units, below[1:], request):
            # A column with no name is called by its unit.
            names = [name or unit for name, unit in zip(names, units + names, strict=False)]
            text = f"skipped line {next_line}, which holds units and no data"
            return Layout(names, next_line + 1, [Notice(f"{source}: {text}.")])
    return Layout(names, line + 1, [])


def _lines(rows: list[Row]) -> str:
    return numbered("line", [line for line, _ in rows])


def _compare_row(head: list[Row], place: int) -> Comparison:
    _, cells = head[place]
    return compare_with_below(cells, head[place + 1 :])


def _find_top(source: str, head: list[Row], request: Request) -> tuple[int, bool]:
    """Find the table's first row, and tell whether that is a header."""
    header = request.options.header
    top = first_full_row(head)
    if request.training_columns or header is None or header is True:
        named_row = _find_row_with_wanted_names(head, top, request)
        if named_row is not None:
            return named_row, True
    if isinstance(header, bool):
        return top, header
    lines = [line for line, _ in head]
    if header is not None:
        if header not in lines:
            raise KnnexpError(f"{source} has no column names on line {header}. Correct `header`.")
        return lines.index(header), True
    if request.options.columns:  # they may be meant to replace the file's own names
        over_numbers = _compare_row(head, top).over_numbers
        has_missing = _without_missing(over_numbers, request) != over_numbers
        return top, bool(over_numbers) and not has_missing and not any(map(is_number, over_numbers))
    if _is_data(head, top):
        advice = NO_HEADER_ADVICE
        if request.training_columns:
            advice = f"Add a first line that names {listing(request.wanted_names)}."
        raise KnnexpError(
            f"{source} seems to have no header: line {lines[top]} looks like data. {advice}"
        )
    return top, True


def _find_row_with_wanted_names(head: list[Row], top: int, request: Request) -> int | None:
    """Find the row that holds the most of the wanted names, unless it looks like data."""
    name_counts = count_wanted_names(head, request)
    filled_counts = [count_filled(cells) for _, cells in head]
    best = max(range(len(head)), key=lambda row: (name_counts[row], filled_counts[row]))
    if not name_counts[best]:
        return None
    # In a table of words alone, the names may well be among the values too.
    heads_only_words = (
        best == top
        and request.options.header is None
        and not request.options.columns
        and not _compare_row(head, top).over_numbers
    )
    return best if heads_only_words or not _is_data(head, best) else None


def _given_names(source: str, rows: list[Row], request: Request) -> list[str]:
    """Name the columns as the training table or `columns` does, or else by their numbers."""
    width = max(filled_width(cells) for _, cells in rows)
    names = list(request.training_columns or request.options.columns or [])
    if not names:
        return [f"column{place}" for place in range(1, width + 1)]
    if width <= len(names) <= max(len(cells) for _, cells in rows):
        return names
    if request.training_columns and width == len(names) - 1:
        target_key = name_key(request.options.target or "")
        return [name for name in names if name_key(name) != target_key]
    expected = "the training table has" if request.training_columns else "`columns` names"
    raise KnnexpError(f"{source} has {width} columns, but {expected} {len(names)}.")


def _without_missing(cells: list[str], request: Request) -> list[str]:
    """Keep the cells that are no missing value, not even by the config's `missing`."""
    missing = request.options.missing
    lists = missing.values() if isinstance(missing, dict) else [missing]
    configured = {text.lower() for texts in lists for text in texts}
    return [
        cell for cell in cells if not is_missing_number(cell) and cell.lower() not in configured
    ]


def _is_data(head: list[Row], place: int) -> bool:
    """Tell whether a row looks like the rows below it, and so not like a header."""
    over_numbers, recurs = _compare_row(head, place)
    if not over_numbers:
        return 2 * sum(recurs) > len(recurs)
    if not all(map(is_number_or_missing, over_numbers)):
        return False
    if any(recurs):
        return True
    # Numbers can be names: years or wavelengths beside a word, or pandas' 0, 1, 2.
    ascend = over_numbers == sorted(set(over_numbers), key=lambda cell: (len(cell), cell))
    are_names = ascend and (len(recurs) > 0 or over_numbers[0] == "0")
    return not are_names


def _is_data_with_missing_values(head: list[Row], place: int) -> bool:
    """Tell whether a row that is not full is data all the same, and no title."""
    _, cells = head[place]
    _, next_cells = head[place + 1]
    if len(cells) < filled_width(next_cells):
        return False
    over_numbers, recurs = _compare_row(head, place)
    if over_numbers:
        return all(map(is_number_or_missing, over_numbers))
    return any(recurs)


def _lacks_name_of_row_names(names: list[str], below: list[Row], separator: str) -> bool:
    """Recognise R's header, which has no name above the rows' names or numbers."""
    if not below or not names[0] or re.search(r"(?i)(id|name|no|index)$", names[0]):
        return False
    first_cells = [cells[0] for _, cells in below]
    numbers = [cell for cell in first_cells if is_number(cell)]
    whole_numbers = sorted(filter(str.isdecimal, numbers), key=int)
    # With commas between the cells, numbers out of order may be the 7 of 7,5.
    are_row_numbers = numbers == whole_numbers or (
        separator != "," and len(numbers) == len(whole_numbers)
    )
    return (
        all(len(cells) == len(names) + 1 for _, cells in below)
        and 2 * sum(bool(cells[-1]) for _, cells in below) > len(below)
        and len(set(first_cells)) == len(first_cells)
        and are_row_numbers
    )


def _count_description_rows(below: list[Row]) -> int:
    """Count the rows that a survey's export has below its header: questions, and their codes."""
    rows = [cells for _, cells in below]
    for count, cells in enumerate(rows[:2], 1):
        is_json = all(cell.startswith('{"') for cell in cells if cell)
        if is_json and count_filled(cells) > 1:
            data_starts_alike = len(rows) > 2 and rows[2][0][:2] == cells[0][:2]
            return 0 if data_starts_alike else count
    if len(rows) >= MIN_HEAD_ROWS and _starts_with_questions(rows):
        return 1
    return 0


def _starts_with_questions(rows: list[list[str]]) -> bool:
    """Tell whether the first row holds questions, above columns of numbers or of a few answers."""
    headings = []
    for first, *rest in islice(zip(*rows, strict=False), MAX_COMPARED_COLUMNS):
        has_few_answers = 2 * len(set(rest)) <= len(rest)
        if first and (has_few_answers or all(map(is_number_or_missing, rest))):
            if first in rest or is_number_or_missing(first):
                return False
            headings.append(first)
    question_count = sum(QUESTION.search(heading) is not None for heading in headings)
    return 2 * question_count >= max(len(headings), 4)


def _is_row_of_units(cells: list[str], below: list[Row], request: Request) -> bool:
    """Tell whether a row holds units or a rule, and no data.

    In doubt it is data, whose words among numbers are then reported with their line.
    """
    if not "".join(cells).strip("-–:"):  # the rule below a Markdown header, or missing values
        return any("---" in cell or ":" in cell for cell in cells)
    over_numbers, recurs = compare_with_below(cells, below)
    words = _without_missing(over_numbers, request)
    if not words or any(recurs):
        return False
    if any(re.search(r"(?<![\w^/-])\d|^-\d", word) for word in words):
        return False  # a digit that is no part of a unit such as m2
    if any(not set(words).isdisjoint(row) for _, row in below if row != cells):
        return False  # a word such as "unknown", which other rows have too
    if matches(pa.array(words), UNIT).any():
        return len(words) >= len(recurs)
    return not request.to_predict and len(set(words)) > max(len(recurs), 1)
