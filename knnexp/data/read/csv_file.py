"""Tables saved as text.

The `csv` module reads the head of the file, which settles the separator and the layout. Arrow then
reads the body on every core if it is regular: one full row to a line. If not, `csv` reads on.
"""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import pyarrow as pa

from knnexp.data.read.cells import Arrow, Cells
from knnexp.data.read.csv_arrow import plain_columns, read_regular
from knnexp.data.read.csv_rows import body_cells, body_rows, gather
from knnexp.data.read.encoding import WINDOWS, as_utf8, find_encoding
from knnexp.data.read.header import Request, Row, find_layout
from knnexp.messages import KnnexpError, Notice

SEPARATORS = "\t;|, "  # commas and spaces come last, since they also occur inside cells
EDGE_BYTES = 1000
END = "\ue000"  # a last line that only an unclosed quote can swallow


def read_delimited(source: str, data: Arrow, request: Request) -> Cells:
    """`data` is an Arrow buffer, so that a large file in UTF-8 is read where it lies."""
    data, notices = _text(source, data, request.options.encoding)
    separator = request.options.separator
    if separator is None or request.follows:  # a second file may have been saved another way
        candidates = (separator or "") + SEPARATORS
        separator = max(candidates, key=lambda mark: _fit(data, mark, request))
    head = request.head(_rows(source, data, separator, []))
    layout = find_layout(source, head, request)
    layout.notices += notices
    # Only the reader knows where a header with line breaks in its cells ends.
    layout.start, _ = next(
        body_rows(_rows(source, data, separator, []), layout), (layout.start, [])
    )
    start = sum(len(line.encode()) for line in islice(_lines(data), layout.start - 1))
    plain = plain_columns(head, layout, separator, request)
    columns, lines = read_regular(source, data[start:], separator, layout, plain) or gather(
        source, _rows(source, data, separator, layout.notices), layout
    )
    cells = body_cells(source, layout, columns, lines, "line")
    cells.separator = separator
    return cells


def _text(source: str, data: Arrow, given: str | None) -> tuple[Arrow, list[Notice]]:
    """The file as UTF-8, without a BOM or the line ends that close it."""
    encoding = given or find_encoding(data)
    text = as_utf8(source, data, encoding)
    head, tail = text[:EDGE_BYTES].to_pybytes(), text[-EDGE_BYTES:].to_pybytes()
    if 3 * head.count(0) > len(head):
        raise KnnexpError(f"{source} is not text, or needs an `encoding` such as utf-16-le.")
    start = len(head) - len(head.removeprefix(codecs.BOM_UTF8))
    end = len(text) - len(tail) + len(tail.rstrip(b"\r\n"))
    notice = Notice(f"{source} is read as Windows-1252. For another kind, set `encoding`.")
    return text[start:end], [notice] if encoding == WINDOWS and not given else []


def _lines(data: Arrow) -> Iterator[str]:
    return io.TextIOWrapper(pa.BufferReader(data), "utf-8", newline="")


def _rows(source: str, data: Arrow, separator: str, notices: list[Notice]) -> Iterator[Row]:
    lines = _lines(data)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(chain(lines, [END]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [END]:
                return
            if cells and cells[-1].endswith(END):
                break
            if reader.line_num > line and _swallows_rows(cells, separator):
                text = (
                    f"{source}: quotes join lines {line} to {reader.line_num} into one row."
                    " If they are separate rows, remove the stray quotes."
                )
                notices.append(Notice(text, warning=True))
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        pass  # the cell outgrew the module's limit
    raise KnnexpError(
        f"{source}, line {line}: a quote is never closed, or a cell has more than"
        f" {csv.field_size_limit():,} characters. Correct that line."
    )


def _swallows_rows(cells: list[str], separator: str) -> bool:
    return any(0 < (len(cells) - 1) * c.count("\n") == c.count(separator) for c in cells)


def _fit(data: Arrow, separator: str, request: Request) -> tuple[int, float]:
    """How well a separator suits: by the names that it reveals, then by how even the rows are."""
    head = request.head(_rows_before_error(data, separator))
    if request.follows and len(request.wanted) == 1 and all(len(cells) == 1 for _, cells in head):
        return max(request.found_in(head), default=0), 1  # one column, perhaps with decimal commas
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    evenness = max(widths.values()) / len(head) if widths else 0
    return max(request.found_in(head), default=0), evenness / 2 if separator == " " else evenness


def _rows_before_error(data: Arrow, separator: str) -> Iterator[Row]:
    with suppress(KnnexpError):  # the error comes again if this separator is chosen
        yield from _rows("", data, separator, [])
