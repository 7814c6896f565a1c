"""Tables as UTF-8 CSV in which no user's text is a formula when a spreadsheet opens it."""

import csv
import io
import uuid
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.engine.threads import spans

FORMULA = r"^ *[-=+@\t\r]"
HARMLESS = r"^\s*([+-]+|[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?)\s*$"
CELLS_AT_ONCE = 1 << 20


def as_text(cell: str) -> str:
    """The cell as it stands in the file."""
    return str(_guarded(pa.array([cell]))[0].as_py())


def write_csv(table: pd.DataFrame, stream: IO[bytes]) -> None:
    header = _guarded(pa.array(map(str, table.columns), pa.large_string()))
    columns = [_spelled(cells) for _, cells in table.items()]
    texts = (cells for cells in [header, *columns] if not isinstance(cells, np.ndarray))
    # The writer quotes a carriage return in a cell only if the line ending has one too.
    has_return = any(pc.any(pc.match_substring(text, "\r")).as_py() for text in texts)

    def write(rows: Any) -> None:
        lines = io.StringIO()
        csv.writer(lines, lineterminator="\r\n" if has_return else "\n").writerows(rows)
        stream.write(lines.getvalue().encode())

    write([header.to_pylist()])
    for span in spans(len(table), -(-CELLS_AT_ONCE // len(columns))):
        write(zip(*(np.asarray(cells[span]).tolist() for cells in columns), strict=True))


def save_csv(table: pd.DataFrame, path: Path) -> None:
    """An earlier file is replaced only once the new one is whole."""
    if path.exists() and not path.is_file():  # a pipe, or a device such as /dev/null
        with path.open("wb") as stream:
            return write_csv(table, stream)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}.csv")
    try:
        with draft.open("xb") as stream:
            write_csv(table, stream)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return None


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
