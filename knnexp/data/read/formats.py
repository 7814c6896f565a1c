"""Opens a source by what it holds, whatever its name says."""

import bz2
import gzip
import lzma
import math
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from knnexp.data.read.arff import read_arff
from knnexp.data.read.cells import Cells
from knnexp.data.read.csv_file import read_delimited
from knnexp.data.read.encoding import MAX_CHAOS, WINDOWS, as_utf8
from knnexp.data.read.frames import read_frame
from knnexp.data.read.limits import MAX_BYTES, check_unpacked, unpacked_limit
from knnexp.data.read.parquet import read_parquet
from knnexp.data.read.request import Request
from knnexp.data.read.statistics_files import read_spss, read_stata
from knnexp.data.read.vectors import spread_vectors
from knnexp.data.read.workbook import read_workbook
from knnexp.messages import KnnexpError, Notice, listing, suggestion

TableSource = Path | pd.DataFrame

# Each format is known by its signature, a pattern of the first bytes.
SIGNATURE_BYTES = 16
ZIP = b"PK\3\4"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
ARFF = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:%[^\r\n]*+\s*+)*+@relation\s", re.I)
TYPED_READERS: dict[bytes, Callable[[Path, Request], Cells]] = {
    b"PAR1\x15": lambda path, request: read_frame(read_parquet(path), request, path.name),
    b"<stata_dta>|[f-s][\1\2]\1": read_stata,
    rb"\$FL[23]": read_spss,
}
UNSUPPORTED_SUFFIXES = {".json", ".jsonl", ".html", ".xml", ".pdf", ".pkl", ".npy", ".feather"}


def read_cells(source: TableSource, request: Request) -> Cells:
    """Read the cells of a DataFrame, or of a file in any supported format."""
    if isinstance(source, pd.DataFrame):
        cells = read_frame(source, request)
    else:
        cells = _read_file(source, request)
    spread_vectors(cells)
    return cells


def _read_file(source: Path, request: Request) -> Cells:
    try:
        _check_path(source)
        return _read_path(source, request)
    except (KnnexpError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise KnnexpError(
            f"Cannot read {source}: {str(error).rstrip('.')}. If it is damaged, locked or has a"
            " password, save it again as CSV, Excel or Parquet."
        ) from error


def _check_path(path: Path) -> None:
    if not path.exists():
        nearby = [other.name for other in path.parent.glob(f"*{path.suffix}") if path.suffix]
        hint = suggestion(path.name, nearby) if nearby else "Check the path."
        raise KnnexpError(f"There is no file {path}. {hint}")
    is_table = path.is_file() or any(path.rglob("*.parquet"))
    if not is_table or path.suffix.lower() in UNSUPPORTED_SUFFIXES:
        raise KnnexpError(f"{path} is not a table. Give a CSV, TSV, Excel or Parquet file.")
    if path.stat().st_size > MAX_BYTES:
        raise KnnexpError(f"{path} is larger than the limit of 2 GB. Keep a sample of the rows.")


def _read_path(path: Path, request: Request) -> Cells:
    if path.is_dir():
        return read_frame(read_parquet(path), request, path.name)
    with path.open("rb") as file:
        first_bytes = file.read(SIGNATURE_BYTES)
    for signature, read in TYPED_READERS.items():
        if re.match(signature, first_bytes):
            return read(path, request)
    if first_bytes.startswith((ZIP, OLD_EXCEL)) and path.suffix.lower() != ".zip":
        return read_workbook(path, request)
    return _read_text_file(path, first_bytes, request)


def _read_text_file(path: Path, first_bytes: bytes, request: Request) -> Cells:
    given_encoding = request.options.encoding
    max_chaos = MAX_CHAOS if request.file_rules.checks_windows_text else math.inf
    text, encoding = as_utf8(path.name, _unpack(path, first_bytes), given_encoding, max_chaos)
    if request.file_rules.reads_arff and ARFF.match(text):
        follows_declarations = request.file_rules.follows_declarations
        frame = read_arff(path.name, text.decode("utf-8-sig"), follows_declarations)
        cells = read_frame(frame, request, path.name)
    else:
        cells = read_delimited(path.name, text, request)
    if encoding == WINDOWS and not given_encoding:
        cells.notices.append(
            Notice(f"{path.name} is read as Windows-1252. If not, set `encoding`.")
        )
    return cells


def _unpack(path: Path, first_bytes: bytes) -> bytes:
    """Return a file's content, decompressed if it is compressed."""
    for signature, open_packed in UNPACKERS.items():
        if re.match(signature, first_bytes):
            packed_size = path.stat().st_size
            with open_packed(path) as file:
                content: bytes = file.read(unpacked_limit(packed_size) + 1)
            check_unpacked(path.name, packed_size, len(content))
            return content
    return path.read_bytes()


def _open_zip(path: Path) -> Any:
    """Open the one text file in a zip archive, passing over folders and hidden files."""
    with zipfile.ZipFile(path) as archive:
        names = [
            name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)
        ]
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
