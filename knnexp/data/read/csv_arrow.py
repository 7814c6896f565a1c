"""The fast way through text: Arrow, on every core, for a body with one full row to a line."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv

from knnexp.data.column_names import name_key, named_like_identifier
from knnexp.data.read.cells import Arrow, on_every_core
from knnexp.data.read.header import Layout, Request, Row
from knnexp.data.read.limits import check_shape
from knnexp.data.read.parse_numbers import PLAIN_GAPS
from knnexp.engine.arrays import Array, Ints

BLOCK_BYTES = 1 << 20
BLOCK_BYTES_PER_COLUMN = 4096  # a wide table in small blocks is many tiny arrays
PLAIN = re.compile(rf"[-+.\deE]+|{'|'.join(map(re.escape, PLAIN_GAPS))}")
NEWLINE, QUOTE, SPACE = map(ord, '\n" ')


def plain_columns(head: list[Row], layout: Layout, separator: str, request: Request) -> set[int]:
    """The columns that the head shows to be numbers, and whose spelling nothing will need."""
    options = request.options
    rows = [cells for line, cells in head if line >= layout.start]
    has_commas = any(re.search(r"\d,\d", "\n".join(cells)) for cells in rows)
    if request.follows or has_commas or separator == ";" or options.decimal == ",":
        return set()
    dates = options.date_format if isinstance(options.date_format, dict) else {}
    named = [options.target, options.id, *options.categorical, *options.ordered, *dates]
    spelled = {name_key(name) for name in named if name}
    return {
        place
        for place, (name, *cells) in enumerate(zip(layout.names, *rows, strict=False))
        if name and any(cells) and all(map(PLAIN.fullmatch, cells))
        if name_key(name) not in spelled and not named_like_identifier(name)
    }


def read_regular(
    source: str, body: Arrow, separator: str, layout: Layout, plain: set[int]
) -> tuple[list[Arrow], Ints] | None:
    """The columns and lines of the body's bytes, or None if it is not regular."""
    data = np.frombuffer(body, np.uint8)
    blocks = [data[at : at + BLOCK_BYTES + 1] for at in range(0, len(data), BLOCK_BYTES)]
    counts = on_every_core(_count, blocks, len(data) // 100)
    breaks, quotes, spaced_quotes = np.sum([(0, 0, 0), *counts], axis=0)
    rows, width = int(breaks) + 1, len(layout.names)
    check_shape(source, rows, width)
    # Arrow sees no quote after a space, and takes a quote that is never closed as closed.
    if separator == " " or spaced_quotes or quotes % 2:
        return None
    names = [str(place) for place in range(width)]
    block_size = max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * width)
    for numbers in [plain, set()] if plain else [plain]:  # the head may have hidden a stray cell
        types = {name: pa.float64() if int(name) in numbers else pa.string() for name in names}
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                body,
                pyarrow.csv.ReadOptions(column_names=names, block_size=block_size),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=bool(quotes)),
                pyarrow.csv.ConvertOptions(
                    column_types=types, null_values=PLAIN_GAPS, check_utf8=False
                ),
            )
            lines = np.arange(layout.start, layout.start + rows)
            return (table.columns, lines) if len(table) == rows else None
    return None


def _count(block: Array) -> tuple[int, int, int]:
    """Line breaks, quotes, and quotes after a space. A block overlaps the next by one byte."""
    own = block[:BLOCK_BYTES]
    breaks = int(np.count_nonzero(own == NEWLINE))
    quotes = int(np.count_nonzero(own == QUOTE))
    spaced = np.count_nonzero((block[:-1] == SPACE) & (block[1:] == QUOTE)) if quotes else 0
    return breaks, quotes, int(spaced)
