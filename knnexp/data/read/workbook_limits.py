"""Looks inside an xlsx or ods file for what its reader would handle badly.

The reader makes room for a sheet's whole rectangle, so one far-off cell can fill memory.
"""

import re
import zipfile
from functools import reduce
from pathlib import Path

from knnexp.data.read.limits import MAX_SHEET_CELLS, check_shape, check_unpacked
from knnexp.messages import KnnexpError

FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^<>]*? r="([A-Z]{1,4})(\d{1,10})"[^<>]*(?<!/)>')
ODS_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)(?![\w-])([^<>]*)")
ODS_REPEATED = re.compile(rb'-repeated="(\d{1,18})"')
ODS_MERGED_DOWN = re.compile(rb'number-rows-spanned="(?!1")')


def check_parts(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        check_unpacked(path.name, path.stat().st_size, sum(part.file_size for part in parts))
        for part in parts:
            check = _check_ods if part.filename == "content.xml" else _check_xlsx
            check(path.name, archive.read(part))


def _check_xlsx(source: str, content: bytes) -> None:
    if places := FILLED_CELL.findall(content):
        last = max({letters for letters, _ in places}, key=lambda c: (len(c), c))
        width = reduce(lambda total, letter: 26 * total + letter - ord("@"), last, 0)
        check_shape(source, max(int(row) for _, row in places), width, MAX_SHEET_CELLS)


def _check_ods(source: str, content: bytes) -> None:
    if ODS_MERGED_DOWN.search(content):
        raise KnnexpError(
            f"{source} has a cell merged over several rows, which in this format would be read as"
            " gaps. Unmerge it, or save the file as xlsx."
        )
    row = column = width = 0
    for tag in ODS_TAG.finditer(content):
        kind, attributes = tag.groups()
        count = int(repeated[1]) if (repeated := ODS_REPEATED.search(attributes)) else 1
        if not kind:
            row = width = 0
        elif kind == b"-row":
            row, column = row + count, 0
        else:
            column += count
            if b"value-type" in attributes:
                width = max(width, column)
                check_shape(source, row, width, MAX_SHEET_CELLS)
