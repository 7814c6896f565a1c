"""Tables saved as text, which Arrow splits into cells of text."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from knnexp.data.read.cells import PADDING, Cells, is_filled, numbered, to_mask
from knnexp.data.read.data_rows import data_cells
from knnexp.data.read.head_rows import (
    MAX_HEAD_ROWS,
    Row,
    count_wanted_names,
    filled_width,
    is_number,
    table_head,
)
from knnexp.data.read.header import find_layout
from knnexp.data.read.limits import check_shape
from knnexp.data.read.request import Request
from knnexp.data.read.typed_cells import Arrow, as_written
from knnexp.messages import KnnexpError, Notice
from knnexp.utils.arrays import Ints, Mask

SEPARATORS = "\t;|, "  # commas and spaces come last, since they also occur inside cells
EDGE_BYTES = 1000  # how much of a file's start or end is enough for a quick look
MIN_BLOCK_BYTES = 4 << 20
MAX_BLOCK_BYTES = 2**31 - 1
BLOCK_BYTES_PER_COLUMN = 8192  # a wide table in small blocks is many tiny arrays
COUNTING_BLOCK_BYTES = 2**19  # small enough for the cache
ROWS_PER_BATCH = 10


class SeparatorFit(NamedTuple):
    """Says how well a separator splits a file's first lines."""

    separator: str
    wanted_names: int  # the most that one row holds
    evenness: float  # the share of the rows that have the commonest width
    width: int


def read_delimited(source: str, text: bytes, request: Request) -> Cells:
    """Read the cells of a table from its UTF-8 text."""
    if 3 * text.count(0, 0, EDGE_BYTES) > min(len(text), EDGE_BYTES):  # a third is zero bytes
        raise KnnexpError(f"{source} is not text, or needs an `encoding` such as utf-16-le.")
    text = text.removeprefix(codecs.BOM_UTF8)
    fit = _find_separator(source, text, request)
    text = _remove_padding(text, fit.separator)
    table, widths, lines = _parse(source, text, fit.separator, fit.width, request)
    head = table_head(_iterate_rows(table, widths, lines), request)
    layout = find_layout(source, head, request, fit.separator)
    start = int(np.searchsorted(lines, layout.start))
    table = table[start:]
    widths = widths[start:]
    lines = lines[start:]
    # An empty line is no row, unless it is a missing value in a lone column of rows to predict.
    if not (request.to_predict and len(layout.names) == 1):
        empty = _empty_lines(text, table, widths, lines)
        if empty.any():
            table = table.filter(~empty)
            widths = widths[~empty]
            lines = lines[~empty]
    short = _short_rows(table, widths, filled_width(layout.names))
    if short.any():
        where = numbered("line", lines[short].tolist())
        problem = f"{source}: too few cells on {where}; the last columns are read as missing."
        layout.notices.append(Notice(problem, warning=True))
    return data_cells(source, request, layout, table.columns, lines, fit.separator)


def _short_rows(table: Arrow, widths: Ints, header_width: int) -> Mask:
    """Find the rows that have fewer cells than the header, and at least two filled cells.

    A line with only one filled cell is taken for a note.
    """
    short = widths < header_width
    if short.any():
        filled = [is_filled(column) for column in table.filter(short).columns]
        short[short] = np.sum(filled, axis=0) > 1
    return short


def _find_separator(source: str, text: bytes, request: Request) -> SeparatorFit:
    """Choose the separator that reveals the most wanted names, and then the most even rows."""
    given = request.options.separator or ""
    # A second file may have been saved another way.
    candidates = given + SEPARATORS if request.training_columns else given or SEPARATORS
    whole_lines = ([line[0].decode()] for line in re.finditer(rb"[^\r\n]+", text))
    head = table_head(enumerate(whole_lines), request, padding=" \0")
    sample = "\n".join(cells[0] for _, cells in head)
    if not sample:
        raise KnnexpError(f"{source} is empty. Save or export it again.")
    fits = [_try_separator(sample.encode(), separator, request) for separator in candidates]
    return max(fits, key=lambda fit: (fit.wanted_names, fit.evenness))


def _try_separator(sample: bytes, separator: str, request: Request) -> SeparatorFit:
    lone_cells, split_rows = _split_unevenly(_remove_padding(sample, separator), separator, 1)
    texts = [row.text for row in split_rows] + as_written(lone_cells[0]).to_pylist()
    head = enumerate(text.replace('"', "").split(separator) for text in texts)
    width_counts = Counter(row.actual_columns for row in split_rows)
    width, row_count = max(width_counts.most_common(1), default=(1, 0))
    evenness = row_count / len(texts)
    if separator == " ":
        evenness /= 2  # spaces are common inside cells
    if request.training_columns and len(request.wanted_names) == 1 and not split_rows:
        evenness = 1  # one column, perhaps with decimal commas
    wanted_names = max(count_wanted_names(head, request), default=0)
    return SeparatorFit(separator, wanted_names, evenness, width)


def _remove_padding(text: bytes, separator: str) -> bytes:
    """Remove the spaces that would make Arrow split the text wrongly.

    If spaces separate the cells, each run of spaces or tabs becomes one space, and lines are
    trimmed. With any other separator, only the spaces before a cell's opening quote are removed.
    """
    if separator == " ":
        text = re.sub(rb"[ \t]{2,}|\t", b" ", text)
        return re.sub(rb"(?<![^\r\n]) | (?![^\r\n])", b"", text)
    mark = re.escape(separator.encode())
    has_space_before_quote = text.find(b' "', 0, text.rfind(b'"') + 1) >= 0
    if has_space_before_quote and re.search(mark + b' +"', text):
        return re.sub(rb'(?<![^\r\n%s]) *("[^"]*(?:""[^"]*)*")' % mark, rb"\1", text)
    return text


def _parse(
    source: str, text: bytes, separator: str, width: int, request: Request
) -> tuple[Arrow, Ints, Ints]:
    """Return the rows padded to one width, the width that each had, and each one's line number.

    A quote that is never closed is an error. So is a stray one that joins rows, on a first reading.
    """
    tail = text[-EDGE_BYTES:]
    final_line_breaks = len(tail) - len(tail.rstrip(b"\r\n"))
    body = memoryview(text)[: len(text) - final_line_breaks]
    line_count = _count_lines(body)
    check_shape(source, line_count, width)
    second_line = text.find(b"\n") + 1
    if text.find(b'"', second_line) < 0 and text.count(b'"', 0, second_line) % 2 == 0:
        table, widths = _split_and_pad(source, body, separator, width, quoted=False)
        return table, widths, np.arange(1, len(table) + 1)
    # Arrow takes an open quote for closed. Only such a quote swallows a last, empty line.
    with_empty_line = b"".join([body, b"\n\n"])
    table, widths = _split_and_pad(source, with_empty_line, separator, width, quoted=True)
    breaks = np.zeros(len(table), dtype=np.int64)  # the line breaks inside each row's cells
    if len(table) != line_count + 1:
        for column in table.columns:
            breaks += pc.count_substring_regex(column, r"\r\n?|\n").fill_null(0).to_numpy()
    lines = np.arange(1, len(table) + 1) + np.cumsum(breaks) - breaks
    if breaks[-1]:
        raise KnnexpError(f"{source}, line {lines[-1]}: a quote is never closed. Correct it.")
    if breaks.any() and not request.is_rereading:
        usual_cells = [set(column[:MAX_HEAD_ROWS].to_pylist()) for column in table.columns[:width]]
        _check_no_stray_quote(source, text, separator, lines, breaks, usual_cells)
    return table[:-1], widths[:-1], lines[:-1]


def _count_lines(text: memoryview) -> int:
    blocks = np.array_split(np.frombuffer(text, np.uint8), 1 + len(text) // COUNTING_BLOCK_BYTES)
    return 1 + sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _check_no_stray_quote(
    source: str, text: bytes, separator: str, lines: Ints, breaks: Ints, usual_cells: list[set[str]]
) -> None:
    """Refuse a row that spans several lines, if those look like rows themselves."""
    text_lines = text.splitlines()
    for row in np.flatnonzero(breaks):
        first = lines[row]
        last = first + breaks[row]
        if _look_like_rows(text_lines[first - 1 : last], separator, usual_cells):
            raise KnnexpError(
                f"{source}, line {first}: a stray quote joins the rows up to line {last}"
                ' into one. Remove it, or put the cell in quotes and write its own as "".'
            )


def _look_like_rows(lines: list[bytes], separator: str, usual_cells: list[set[str]]) -> bool:
    """Tell whether most lines are as wide as the table, with numbers or usual cells in a column."""
    split_lines = (line.decode().replace('"', "").split(separator) for line in lines)
    rows = [cells for cells in split_lines if len(cells) == len(usual_cells)]
    if 2 * len(rows) <= len(lines):
        return False
    for usual, *column in zip(usual_cells, *rows, strict=True):
        if all(is_number(cell.strip()) or cell in usual for cell in column):
            return True
    return False


def _split_and_pad(
    source: str, text: Any, separator: str, width: int, quoted: bool
) -> tuple[Arrow, Ints]:
    """Split text into rows that are padded to the widest, and return the width that each had."""
    # Only on one core does Arrow number the rows of other widths, so first assume there are none.
    with suppress(pa.ArrowInvalid):
        block_size = max(MIN_BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * width)
        table = _split(text, separator, width, block_size, newlines_in_values=quoted)
        return table, np.full(len(table), width)
    table, odd_rows = _split_unevenly(text, separator, width)
    widths = np.full(len(table) + len(odd_rows), width)
    widths[[row.number - 1 for row in odd_rows]] = [row.actual_columns for row in odd_rows]
    widest = int(widths.max())
    check_shape(source, len(widths), widest)
    if not odd_rows:
        return table, widths
    padded_lines = (row.text + separator * (widest - row.actual_columns) for row in odd_rows)
    padded, unclosed = _split_unevenly("\n".join(padded_lines).encode(), separator, widest)
    if unclosed:  # an open quote swallowed its padding too
        padded = pa.concat_tables([padded, pa.table({"0": ["\n"]})], promote_options="default")
    odd_rows_last = pa.concat_tables([table, padded], promote_options="default")
    file_order = np.argsort(np.argsort(widths != width, kind="stable"))
    return odd_rows_last.take(file_order), widths


def _split_unevenly(text: Any, separator: str, width: int) -> tuple[Arrow, list[Any]]:
    """Return the rows that have this width, and Arrow's `InvalidRow` for each of the others."""
    odd_rows: list[Any] = []

    def set_aside(row: Any) -> str:
        odd_rows.append(row)
        return "skip"

    block_size = min(len(text) + 1, MAX_BLOCK_BYTES)
    table = _split(text, separator, width, block_size, on_odd_row=set_aside)
    return table, odd_rows


def _split(
    text: Any,
    separator: str,
    width: int,
    block_size: int,
    newlines_in_values: bool = False,
    on_odd_row: Callable[[Any], str] | None = None,
) -> Arrow:
    """Let Arrow split text into `width` columns of text."""
    types = dict.fromkeys(map(str, range(width)), pa.string())
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(
            column_names=list(types), block_size=block_size, use_threads=on_odd_row is None
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            ignore_empty_lines=False,
            newlines_in_values=newlines_in_values,
            invalid_row_handler=on_odd_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )


def _iterate_rows(table: Arrow, widths: Ints, lines: Ints) -> Iterator[Row]:
    """Yield the rows as Python lists, converting only as many as are asked for."""
    for start in range(0, len(table), ROWS_PER_BATCH):
        columns = [column.to_pylist() for column in table.slice(start, ROWS_PER_BATCH).columns]
        for place, cells in enumerate(zip(*columns, strict=True), start):
            yield int(lines[place]), [cell or "" for cell in cells[: widths[place]]]


def _empty_lines(text: bytes, table: Arrow, widths: Ints, lines: Ints) -> Mask:
    """Find the rows that are empty lines, which Arrow gives as rows of blank cells."""
    first_is_blank = to_mask(table[0].is_null())
    last_is_blank = to_mask(table[table.num_columns - 1].is_null())
    empty = last_is_blank & (first_is_blank | (widths == 1))
    if empty.any():
        text_lines = text.splitlines()
        spaces = PADDING.replace("\t", "")
        candidates = lines[empty].tolist()
        empty[empty] = [not text_lines[line - 1].decode().strip(spaces) for line in candidates]
    return np.asarray(empty)
