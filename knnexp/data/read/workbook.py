"""Tables in Excel and OpenDocument workbooks."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import (
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from knnexp.data.column_names import name_key
from knnexp.data.read.cells import Cells
from knnexp.data.read.data_rows import data_cells
from knnexp.data.read.header import Row, find_layout, first_full_row, found_in, table_head
from knnexp.data.read.limits import MAX_SHEET_CELLS, SMALL_SHEET_CELLS, check_shape
from knnexp.data.read.request import Request
from knnexp.data.read.sheet_sizes import sheet_sizes
from knnexp.data.read.typed_cells import from_objects, spelling
from knnexp.messages import KnnexpError, Notice, listing, suggestion

SheetRows = list[tuple[int, list[Any]]]


def read_workbook(path: Path, request: Request) -> Cells:
    sizes = sheet_sizes(path) if zipfile.is_zipfile(path) else {}
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    names = _candidates(path, book, request)
    # A sheet that a stray cell has stretched is opened only if the table is on no other.
    stretched = [
        name
        for name, (rows, columns, cells) in sizes.items()
        if name in names and rows * columns > max(SMALL_SHEET_CELLS, 100 * cells)
    ]
    sheets: dict[str, SheetRows] = {}
    heads: dict[str, list[Row]] = {}
    for name in sorted(names, key=lambda name: name in stretched):
        if name in stretched and heads and (_holding(heads, request) or not request.wanted):
            break
        check_shape(path.name, *sizes.get(name, (0, 0))[:2], max_cells=MAX_SHEET_CELLS)
        sheets[name] = _rows(path, book, name)
        texts = ((line, list(map(spelling, row))) for line, row in sheets[name])
        heads[name] = table_head(texts, request)
    if len(holding := _holding(heads, request)) > 1:
        raise KnnexpError(
            f"{path.name} has such a table on several sheets: {listing(holding)}."
            f" Choose one, as in `sheet: {holding[0]}`."
        )
    name = max(holding or sheets, key=lambda name: sum(len(row) for _, row in sheets[name]))
    source = path.name if len(book.sheet_names) == 1 else f"{path.name} (sheet {name})"
    layout = find_layout(source, heads[name], request)
    if len(names) > 1:
        layout.notices.append(Notice(f"{path.name}: read the sheet '{name}'."))
    body = [(line, row) for line, row in sheets[name] if line >= layout.start]
    places = range(len(heads[name][0][1]))
    columns = [from_objects([row[at] for _, row in body], request.legacy) for at in places]
    return data_cells(source, request, layout, columns, np.array([n for n, _ in body], np.int64))


def _candidates(path: Path, book: CalamineWorkbook, request: Request) -> list[str]:
    if (asked := request.options.sheet) is not None:
        numbered = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        known = numbered | {name_key(name): name for name in book.sheet_names}
        if name_key(asked) in known:
            return [known[name_key(asked)]]
        if not request.follows:
            raise KnnexpError(
                f"{path.name} has no sheet '{asked}'. {suggestion(asked, book.sheet_names)}"
            )
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return [sheet.name for sheet in shown or sheets]


def _rows(path: Path, book: CalamineWorkbook, name: str) -> SheetRows:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    last_row, last_column = sheet.end or (0, 0)  # a binary sheet's size is not known before
    check_shape(path.name, last_row + 1, last_column + 1, MAX_SHEET_CELLS)
    grid = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    for (top, left), (bottom, _) in merged:
        for row in grid[top + 1 : bottom + 1]:  # a cell merged down holds for each of its rows
            row[left : left + 1] = grid[top][left : left + 1]
    return list(enumerate(grid, 1))


def _holding(heads: dict[str, list[Row]], request: Request) -> list[str]:
    """The sheets whose header has the most of the wanted names."""
    tables = {name: head[first_full_row(head) :] for name, head in heads.items() if head}
    found = {name: found_in(t[:1], request)[0] for name, t in tables.items() if len(t) > 1}
    return [name for name, count in found.items() if 0 < count == max(found.values())]
