"""Tables saved as text, which Arrow splits into cells of text."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from knnexp.data.read.cells import PADDING, Cells, flags, is_filled, numbered
from knnexp.data.read.data_rows import data_cells
from knnexp.data.read.header import (
    HEAD_ROWS,
    Row,
    extent,
    find_layout,
    found_in,
    is_number,
    table_head,
)
from knnexp.data.read.limits import check_shape
from knnexp.data.read.request import Request
from knnexp.data.read.typed_cells import Arrow, as_written
from knnexp.messages import KnnexpError, Notice
from knnexp.utils.arrays import Ints, Mask

SEPARATORS = "\t;|, "  # commas and spaces come last, since they also occur inside cells
EDGE_BYTES = 1000
BLOCK_BYTES, MOST_BLOCK_BYTES = 4 << 20, 2**31 - 1
BLOCK_BYTES_PER_COLUMN = 8192  # a wide table in small blocks is many tiny arrays
BATCH_ROWS = 10


def read_delimited(source: str, text: bytes, request: Request) -> Cells:
    if 3 * text.count(0, 0, EDGE_BYTES) > min(len(text), EDGE_BYTES):
        raise KnnexpError(f"{source} is not text, or needs an `encoding` such as utf-16-le.")
    text = text.removeprefix(codecs.BOM_UTF8)
    separator, width = _find_separator(source, text, request)
    text = _unpadded(text, separator)
    table, widths, lines = _parse(source, text, separator, width, request)
    head = table_head(_rows(table, widths, lines), request)
    layout = find_layout(source, head, request, separator)
    start = int(np.searchsorted(lines, layout.start))
    table, widths, lines = table[start:], widths[start:], lines[start:]
    # An empty line is no row, unless it is the gap in a lone column of rows to predict.
    if not (request.to_predict and len(layout.names) == 1):
        kept = ~_empty_lines(text, table, widths, lines)
        if not kept.all():
            table, widths, lines = table.filter(kept), widths[kept], lines[kept]
    if (short := widths < extent(layout.names)).any():  # a lone cell is a note, and no row
        short[short] = np.sum([is_filled(c) for c in table.filter(short).columns], axis=0) > 1
    if short.any():
        where = numbered("line", lines[short].tolist())
        problem = f"{source}: too few cells on {where}; the last columns became gaps."
        layout.notices.append(Notice(problem, warning=True))
    return data_cells(source, request, layout, table.columns, lines, separator)


def _find_separator(source: str, text: bytes, request: Request) -> tuple[str, int]:
    """The one that reveals the wanted names, and then the most even rows; and their width."""
    given = request.options.separator or ""
    # A second file may have been saved another way.
    candidates = given + SEPARATORS if request.follows else given or SEPARATORS
    lines = ([line[0].decode()] for line in re.finditer(rb"[^\r\n]+", text))
    sample = "\n".join(line for _, (line,) in table_head(enumerate(lines), request, " \0"))
    if not sample:
        raise KnnexpError(f"{source} is empty. Save or export it again.")
    fits = {}
    for mark in candidates:
        lone, others = _split_unevenly(_unpadded(sample.encode(), mark), mark, 1)
        texts = [row.text for row in others] + as_written(lone[0]).to_pylist()
        head = enumerate(text.replace('"', "").split(mark) for text in texts)
        width, rows = max(Counter(r.actual_columns for r in others).most_common(1), default=(1, 0))
        evenness = rows / len(texts) / (2 if mark == " " else 1)
        if request.follows and len(request.wanted) == 1 and not others:
            evenness = 1  # one column, perhaps with decimal commas
        fits[mark] = max(found_in(head, request), default=0), evenness, width
    best = max(fits, key=lambda mark: fits[mark][:2])
    return best, fits[best][2]


def _unpadded(text: bytes, separator: str) -> bytes:
    """Arrow knows no runs of spaces, and sees no quote after a space."""
    if separator == " ":
        text = re.sub(rb"[ \t]{2,}|\t", b" ", text)
        return re.sub(rb"(?<![^\r\n]) | (?![^\r\n])", b"", text)
    mark = re.escape(separator.encode())
    if text.find(b' "', 0, text.rfind(b'"') + 1) >= 0 and re.search(mark + b' +"', text):
        return re.sub(rb'(?<![^\r\n%s]) *("[^"]*(?:""[^"]*)*")' % mark, rb"\1", text)
    return text


def _parse(
    source: str, text: bytes, separator: str, width: int, request: Request
) -> tuple[Arrow, Ints, Ints]:
    """Every row, padded to one width; the cells that each had; and the line on which it starts."""
    tail, second_line = text[-EDGE_BYTES:], text.find(b"\n") + 1
    body = memoryview(text)[: len(text) - len(tail) + len(tail.rstrip(b"\r\n"))]
    blocks = np.array_split(np.frombuffer(body, np.uint8), 1 + len(body) // 2**19)
    line_count = 1 + sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
    check_shape(source, line_count, width)
    if text.find(b'"', second_line) < 0 and text.count(b'"', 0, second_line) % 2 == 0:
        table, widths = _padded(source, body, separator, width, quoted=False)
        return table, widths, np.arange(1, len(table) + 1)
    # Arrow takes an open quote for closed. Only such a quote swallows a last, empty line.
    table, widths = _padded(source, b"".join([body, b"\n\n"]), separator, width, quoted=True)
    breaks = np.zeros(len(table), dtype=np.int64)
    for column in table.columns if len(table) != line_count + 1 else []:
        breaks += pc.count_substring_regex(column, r"\r\n?|\n").fill_null(0).to_numpy()
    lines = np.arange(1, len(table) + 1) + np.cumsum(breaks) - breaks
    if breaks[-1]:
        raise KnnexpError(f"{source}, line {lines[-1]}: a quote is never closed. Correct it.")
    written = text.splitlines() if breaks.any() and not request.legacy else []
    known = [set(c[:HEAD_ROWS].to_pylist()) for c in table.columns] if written else []
    for line, more in zip(lines[breaks > 0], breaks[breaks > 0], strict=True):
        if _are_rows(written[line - 1 : line + more], separator, known[:width]):
            raise KnnexpError(
                f"{source}, line {line}: a stray quote joins the rows up to line {line + more}"
                ' into one. Remove it, or put the cell in quotes and write its own as "".'
            )
    return table[:-1], widths[:-1], lines[:-1]


def _are_rows(lines: list[bytes], separator: str, known: list[set[str]]) -> bool:
    """Whether the lines of one row are rows themselves: as wide, with numbers or known values."""
    split = (line.decode().replace('"', "").split(separator) for line in lines)
    rows = [cells for cells in split if len(cells) == len(known)]
    return 2 * len(rows) > len(lines) and any(
        all(is_number(cell.strip()) or cell in values for cell in column)
        for values, *column in zip(known, *rows, strict=True)
    )


def _padded(source: str, text: Any, separator: str, width: int, quoted: bool) -> tuple[Arrow, Ints]:
    with suppress(pa.ArrowInvalid):  # only on one core does Arrow number the rows of other widths
        block = max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * width)
        table = _split(text, separator, width, block, newlines_in_values=quoted)
        return table, np.full(len(table), width)
    table, others = _split_unevenly(text, separator, width)
    widths = np.full(len(table) + len(others), width)
    widths[[row.number - 1 for row in others]] = [row.actual_columns for row in others]
    check_shape(source, len(widths), widest := int(widths.max()))
    if others:
        rows = (row.text + separator * (widest - row.actual_columns) for row in others)
        rest, unclosed = _split_unevenly("\n".join(rows).encode(), separator, widest)
        if unclosed:  # it swallowed its padding too
            rest = pa.concat_tables([rest, pa.table({"0": ["\n"]})], promote_options="default")
        both = pa.concat_tables([table, rest], promote_options="default")
        table = both.take(np.argsort(np.argsort(widths != width, kind="stable")))
    return table, widths


def _split_unevenly(text: Any, separator: str, width: int) -> tuple[Arrow, list[Any]]:
    """The rows that have this width, and Arrow's account of the others."""
    others: list[Any] = []

    def set_aside(row: Any) -> str:
        others.append(row)
        return "skip"

    block = min(len(text) + 1, MOST_BLOCK_BYTES)
    return _split(text, separator, width, block, invalid_row_handler=set_aside), others


def _split(text: Any, separator: str, width: int, block: int, **parsing: object) -> Arrow:
    types = dict.fromkeys(map(str, range(width)), pa.string())
    threads = "invalid_row_handler" not in parsing
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(column_names=list(types), block_size=block, use_threads=threads),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, **parsing),
        pyarrow.csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )


def _rows(table: Arrow, widths: Ints, lines: Ints) -> Iterator[Row]:
    for start in range(0, len(table), BATCH_ROWS):
        rows = zip(*(c.to_pylist() for c in table.slice(start, BATCH_ROWS).columns), strict=True)
        for place, cells in enumerate(rows, start):
            yield int(lines[place]), [cell or "" for cell in cells[: widths[place]]]


def _empty_lines(text: bytes, table: Arrow, widths: Ints, lines: Ints) -> Mask:
    """Arrow gives these as rows of blank cells."""
    first, last = (flags(table[place].is_null()) for place in (0, table.num_columns - 1))
    empty = last & (first | (widths == 1))
    written = text.splitlines() if empty.any() else []
    spaces = PADDING.replace("\t", "")
    empty[empty] = [not written[line - 1].decode().strip(spaces) for line in lines[empty].tolist()]
    return np.asarray(empty)
