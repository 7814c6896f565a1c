"""Tables as UTF-8 CSV in which no user's text is a formula when a spreadsheet opens it."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.utils.atomic_write import atomic_write
from knnexp.utils.threads import block_slices

FORMULA_START = r"^ *[-=+@\t\r]"
NUMBER_OR_SIGNS = r"^\s*([+-]+|[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?)\s*$"
STREAM_PATH_PREFIXES = ("/dev/std", "/dev/fd/", "/proc/")
CELLS_AT_ONCE = 1 << 20


def as_text(cell: str) -> str:
    """Return a cell's text as it is written to the file, with any formula escaped."""
    escaped = _escape_formulas(pa.array([cell]))
    return str(escaped[0].as_py())


def write_csv(blocks: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    """Write blocks of rows with the same columns as one table, holding one block at a time."""
    for index, block in enumerate(blocks):
        _write_block(block, stream, with_header=index == 0)


def _write_block(table: pd.DataFrame, stream: IO[bytes], *, with_header: bool) -> None:
    header = _escape_formulas(pa.array(map(str, table.columns), pa.large_string()))
    columns = [_format_column(cells) for _, cells in table.items()]
    line_ending = _line_ending([header, *columns])
    if with_header:
        _write_rows([header.to_pylist()], stream, line_ending)
    rows_at_once = math.ceil(CELLS_AT_ONCE / len(columns))
    for span in block_slices(len(table), rows_at_once):
        cells_by_column = [np.asarray(cells[span]).tolist() for cells in columns]
        _write_rows(zip(*cells_by_column, strict=True), stream, line_ending)


def _line_ending(columns: list[Any]) -> str:
    """Choose CRLF if a cell holds a carriage return, since only then does `csv` quote that cell."""
    for cells in columns:
        is_text = not isinstance(cells, np.ndarray)
        if is_text and pc.any(pc.match_substring(cells, "\r")).as_py():
            return "\r\n"
    return "\n"


def _write_rows(rows: Iterable[Iterable[Any]], stream: IO[bytes], line_ending: str) -> None:
    lines = io.StringIO()
    csv.writer(lines, lineterminator=line_ending).writerows(rows)
    stream.write(lines.getvalue().encode())


def save_csv(blocks: Iterable[pd.DataFrame], path: Path) -> None:
    """Save blocks of rows as CSV. A file is replaced once complete, and a stream is appended to."""
    destination = path.open("ab") if _is_stream(path) else atomic_write(path.resolve())
    with destination as stream:
        write_csv(blocks, stream)


def _is_stream(path: Path) -> bool:
    """Tell whether a path is a pipe, a device or a redirected stream."""
    if path.absolute().as_posix().startswith(STREAM_PATH_PREFIXES):
        return True
    return path.exists() and not path.is_file()


def _format_column(cells: "pd.Series[Any]") -> Any:
    """Prepare a column for writing: numbers as a NumPy array of objects, the rest as Arrow text."""
    if cells.dtype == np.float64:
        # Formatting floats takes most of the time, and probabilities repeat, so each is done once.
        codes, distinct = pd.factorize(cells.to_numpy())
        texts = [repr(number) for number in distinct.tolist()]
        texts.append("")  # for missing values, whose code is -1
        return np.array(texts, dtype=object)[codes]
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(object, na_value="")
    return _escape_formulas(pa.array(cells.astype("string"), pa.large_string()))


def _escape_formulas(cells: Any) -> Any:
    """Put an apostrophe before each formula. Numbers and bare signs stay as they are."""
    starts_like_formula = pc.match_substring_regex(cells, FORMULA_START)
    is_harmless = pc.match_substring_regex(cells, NUMBER_OR_SIGNS)
    with_apostrophe = pc.utf8_replace_slice(cells, 0, 0, "'")
    return pc.if_else(pc.and_not(starts_like_formula, is_harmless), with_apostrophe, cells)
