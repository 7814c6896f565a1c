"""Tables as UTF-8 CSV in which no user's text is a formula when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.utils.atomic_write import atomic_write
from knnexp.utils.threads import block_slices

FORMULA = r"^ *[-=+@\t\r]"
HARMLESS = r"^\s*([+-]+|[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?)\s*$"
STREAMS = ("/dev/std", "/dev/fd/", "/proc/")
CELLS_AT_ONCE = 1 << 20


def as_text(cell: str) -> str:
    """The cell as it stands in the file."""
    return str(_guarded(pa.array([cell]))[0].as_py())


def write_csv(blocks: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    """Blocks of rows with the same columns, so that the whole need never be in memory."""
    for number, block in enumerate(blocks):
        _write_block(block, stream, with_header=not number)


def _write_block(table: pd.DataFrame, stream: IO[bytes], *, with_header: bool) -> None:
    header = _guarded(pa.array(map(str, table.columns), pa.large_string()))
    columns = [_spelled(cells) for _, cells in table.items()]
    texts = (cells for cells in [header, *columns] if not isinstance(cells, np.ndarray))
    # The writer quotes a carriage return in a cell only if the line ending has one too.
    has_return = any(pc.any(pc.match_substring(text, "\r")).as_py() for text in texts)

    def write(rows: Any) -> None:
        lines = io.StringIO()
        csv.writer(lines, lineterminator="\r\n" if has_return else "\n").writerows(rows)
        stream.write(lines.getvalue().encode())

    write([header.to_pylist()] * with_header)
    for span in block_slices(len(table), -(-CELLS_AT_ONCE // len(columns))):
        write(zip(*(np.asarray(cells[span]).tolist() for cells in columns), strict=True))


def save_csv(blocks: Iterable[pd.DataFrame], path: Path) -> None:
    """A pipe, a device or a redirected stream is added to. A file is replaced once whole."""
    is_stream = path.absolute().as_posix().startswith(STREAMS) or (
        path.exists() and not path.is_file()
    )
    with path.open("ab") if is_stream else atomic_write(path.resolve()) as stream:
        write_csv(blocks, stream)


def _spelled(cells: "pd.Series[Any]") -> Any:
    """Numbers as a NumPy array of objects, and all else as Arrow text."""
    if cells.dtype == np.float64:  # shares repeat, and spelling floats is most of the writing
        codes, distinct = pd.factorize(cells.to_numpy())
        return np.array([*map(repr, distinct.tolist()), ""], dtype=object)[codes]
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(object, na_value="")
    return _guarded(pa.array(cells.astype("string"), pa.large_string()))


def _guarded(cells: Any) -> Any:
    """An apostrophe goes before a formula. Numbers and bare signs stay as they are."""
    risky, harmless = (pc.match_substring_regex(cells, pattern) for pattern in (FORMULA, HARMLESS))
    return pc.if_else(pc.and_not(risky, harmless), pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
