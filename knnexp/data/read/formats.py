"""Opens a source by what it holds, whatever its name says."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from knnexp.data.read.cells import Cells
from knnexp.data.read.csv_file import read_delimited
from knnexp.data.read.frames import read_frame, read_parquet
from knnexp.data.read.header import Request
from knnexp.data.read.limits import MAX_BYTES, check_unpacked, unpacked_limit
from knnexp.data.read.workbook import read_workbook
from knnexp.messages import KnnexpError, listing, suggestion

TableSource = Path | pd.DataFrame

ZIP, OLD_EXCEL, PARQUET = b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1\x15"
OTHER_FORMATS = {".json", ".jsonl", ".html", ".xml", ".pdf", ".pkl", ".npy", ".feather", ".sav"}
DAMAGED = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
    *(RuntimeError, CalamineError, pa.ArrowException),  # RuntimeError: a zip with a password
)


def read_cells(source: TableSource, request: Request) -> Cells:
    if isinstance(source, pd.DataFrame):
        return read_frame(source)
    try:
        _check_file(source)
        return _read_file(source, request)
    except DAMAGED as error:
        raise KnnexpError(
            f"Cannot read {source}: {error}. If it is damaged, locked or has a password, save it"
            " again as CSV, Excel or Parquet."
        ) from error


def _check_file(path: Path) -> None:
    if not path.exists():
        nearby = [p.name for p in path.parent.glob(f"*{path.suffix}") if path.suffix]
        hint = suggestion(path.name, nearby) if nearby else "Check the path."
        raise KnnexpError(f"There is no file {path}. {hint}")
    if not path.is_file() or path.suffix.lower() in OTHER_FORMATS:
        raise KnnexpError(f"{path} is not a table. Give a CSV, TSV, Excel or Parquet file.")
    if path.stat().st_size > MAX_BYTES:
        raise KnnexpError(f"{path} is larger than the limit of 2 GB. Keep a sample of the rows.")


def _read_file(path: Path, request: Request) -> Cells:
    with path.open("rb") as file:
        start = file.read(10)
    if start.startswith(PARQUET):
        return read_parquet(path)
    if start.startswith((ZIP, OLD_EXCEL)) and path.suffix.lower() != ".zip":
        return read_workbook(path, request)
    for signature, unpack in UNPACKERS.items():
        if re.match(signature, start):
            packed = path.stat().st_size
            with unpack(path) as file:
                data = file.read(unpacked_limit(packed) + 1)
            check_unpacked(path.name, packed, len(data))
            return read_delimited(path.name, pa.py_buffer(data), request)
    with pa.memory_map(os.fsencode(path)) as mapped:
        return read_delimited(path.name, mapped.read_buffer(), request)


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
        if len(names) != 1 or Path(names[0]).suffix.lower() in {".xlsx", ".xls", ".parquet"}:
            raise KnnexpError(
                f"{path.name} holds {listing(names)}, not one CSV file. Unpack the one you want."
            )
        return archive.open(names[0])


UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    ZIP: _open_zip,
}
