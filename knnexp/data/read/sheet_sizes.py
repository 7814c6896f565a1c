"""How far the sheets of an xlsx or ods file reach, before they are opened.

The reader makes room for a sheet's whole rectangle, so one far-off cell can fill memory.
"""

import re
import zipfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from knnexp.data.read.limits import MAX_SHEET_CELLS, check_shape, check_unpacked
from knnexp.messages import KnnexpError

FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^<>]*? r="([A-Z]{1,4})(\d{1,10})"[^<>]*(?<!/)>')
ODS_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)(?![\w-])([^<>]*)")
ODS_REPEATED = re.compile(rb'-repeated="(\d{1,18})"')
ODS_MERGED_DOWN = re.compile(rb'number-rows-spanned="(?!1")')


class SheetSize(NamedTuple):
    """Says how far a sheet reaches, and how much of it is filled."""

    rows: int
    columns: int
    filled_cells: int


def sheet_sizes(path: Path) -> dict[str, SheetSize]:
    """Measure each sheet of an xlsx file. An ods file is only checked against the limits."""
    with zipfile.ZipFile(path) as archive:
        unpacked_size = sum(member.file_size for member in archive.filelist)
        check_unpacked(path.name, path.stat().st_size, unpacked_size)
        members = {name.lower().removeprefix("xl/"): name for name in archive.namelist()}
        if "content.xml" in members:
            _check_ods(path.name, archive.read(members["content.xml"]))
        if "workbook.xml" not in members:
            return {}
        return _xlsx_sizes(archive, members)


def _xlsx_sizes(archive: zipfile.ZipFile, members: dict[str, str]) -> dict[str, SheetSize]:
    """Follow the workbook's links from each sheet's name to its XML, and measure that."""
    targets = {}
    for link in ElementTree.fromstring(archive.read(members["_rels/workbook.xml.rels"])):
        targets[link.get("Id")] = re.sub("^/?xl/", "", link.get("Target", "").lower())
    workbook = ElementTree.fromstring(archive.read(members["workbook.xml"]))
    sizes = {}
    for sheet in workbook.iterfind("*/{*}sheet"):
        for attribute, link_id in sheet.items():
            if attribute.endswith("}id") and targets.get(link_id) in members:
                sizes[sheet.attrib["name"]] = _xlsx_size(archive.read(members[targets[link_id]]))
    return sizes


def _xlsx_size(content: bytes) -> SheetSize:
    addresses = FILLED_CELL.findall(content) or [(b"A", b"1")]
    column_letters = {letters for letters, _ in addresses}
    width = 0
    for letter in max(column_letters, key=lambda letters: (len(letters), letters)):
        width = 26 * width + letter - ord("A") + 1
    height = max(int(row) for _, row in addresses)
    return SheetSize(height, width, len(addresses))


def _check_ods(source: str, content: bytes) -> None:
    """Refuse an ods file with a sheet that is too large, or with cells merged downwards."""
    if ODS_MERGED_DOWN.search(content):
        raise KnnexpError(
            f"{source} has a cell merged over several rows, which in this format would be read as"
            " missing values. Unmerge it, or save the file as xlsx."
        )
    row = column = width = 0
    for tag in ODS_TAG.finditer(content):
        kind, attributes = tag.groups()
        repeated = ODS_REPEATED.search(attributes)
        count = int(repeated[1]) if repeated else 1
        if not kind:  # a new sheet starts
            row = width = 0
        elif kind == b"-row":
            row += count
            column = 0
        else:
            column += count
            if b"value-type" in attributes:
                width = max(width, column)
                check_shape(source, row, width, MAX_SHEET_CELLS)
