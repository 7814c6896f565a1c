"""How far the sheets of an xlsx or ods file reach, before they are opened.

The reader makes room for a sheet's whole rectangle, so one far-off cell can fill memory.
"""

import re
import zipfile
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

from knnexp.data.read.limits import MAX_SHEET_CELLS, check_shape, check_unpacked
from knnexp.messages import KnnexpError

FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^<>]*? r="([A-Z]{1,4})(\d{1,10})"[^<>]*(?<!/)>')
ODS_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)(?![\w-])([^<>]*)")
ODS_REPEATED = re.compile(rb'-repeated="(\d{1,18})"')
ODS_MERGED_DOWN = re.compile(rb'number-rows-spanned="(?!1")')


def sheet_sizes(path: Path) -> dict[str, tuple[int, int, int]]:
    """The rows, columns and filled cells of each xlsx sheet. An ods file is only checked."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path.name, path.stat().st_size, sum(p.file_size for p in archive.filelist))
        parts = {name.lower().removeprefix("xl/"): name for name in archive.namelist()}
        if "content.xml" in parts:
            _check_ods(path.name, archive.read(parts["content.xml"]))
        if "workbook.xml" not in parts:
            return {}
        links = ElementTree.fromstring(archive.read(parts["_rels/workbook.xml.rels"]))
        targets = {k.get("Id"): re.sub("^/?xl/", "", k.get("Target", "").lower()) for k in links}
        sheets = ElementTree.fromstring(archive.read(parts["workbook.xml"])).iterfind("*/{*}sheet")
        return {
            sheet.attrib["name"]: _xlsx_size(archive.read(parts[targets[link]]))
            for sheet in sheets
            for key, link in sheet.items()
            if key.endswith("}id") and targets.get(link) in parts
        }


def _xlsx_size(content: bytes) -> tuple[int, int, int]:
    places = FILLED_CELL.findall(content) or [(b"A", b"1")]
    last = max({letters for letters, _ in places}, key=lambda c: (len(c), c))
    width = reduce(lambda total, letter: 26 * total + letter - ord("@"), last, 0)
    return max(int(row) for _, row in places), width, len(places)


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
