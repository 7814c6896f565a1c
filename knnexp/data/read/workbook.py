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
from knnexp.data.read.head_rows import Row, count_wanted_names, first_full_row, table_head
from knnexp.data.read.header import find_layout
from knnexp.data.read.limits import MAX_SHEET_CELLS, SMALL_SHEET_CELLS, check_shape
from knnexp.data.read.request import Request
from knnexp.data.read.sheet_sizes import SheetSize, sheet_sizes
from knnexp.data.read.typed_cells import from_objects, spelling
from knnexp.messages import KnnexpError, Notice, listing, suggestion

SheetRows = list[tuple[int, list[Any]]]  # each row's number, and its cells

MAX_SPAN_PER_FILLED_CELL = 100  # a large sheet that is emptier has been stretched by a stray cell


def read_workbook(path: Path, request: Request) -> Cells:
    """Read the cells of the sheet that the config names, or else of the one with the table."""
    sizes = sheet_sizes(path) if zipfile.is_zipfile(path) else {}
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    candidates = _candidate_sheets(path, book, request)
    sheets, heads = _open_sheets(path, book, candidates, sizes, request)
    with_table = _sheets_with_table(heads, request)
    if len(with_table) > 1:
        raise KnnexpError(
            f"{path.name} has such a table on several sheets: {listing(with_table)}."
            f" Choose one, as in `sheet: {with_table[0]}`."
        )
    name = max(with_table or sheets, key=lambda name: sum(len(row) for _, row in sheets[name]))
    source = path.name if len(book.sheet_names) == 1 else f"{path.name} (sheet {name})"
    layout = find_layout(source, heads[name], request)
    if len(candidates) > 1:
        layout.notices.append(Notice(f"{path.name}: read the sheet '{name}'."))
    body = [(line, row) for line, row in sheets[name] if line >= layout.start]
    _, first_row = heads[name][0]
    columns = [from_objects([row[place] for _, row in body]) for place in range(len(first_row))]
    lines = np.array([line for line, _ in body], np.int64)
    return data_cells(source, request, layout, columns, lines)


def _candidate_sheets(path: Path, book: CalamineWorkbook, request: Request) -> list[str]:
    """List the sheet that the config names, or else the visible worksheets."""
    requested = request.options.sheet
    if requested is not None:
        by_number = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        by_key = by_number | {name_key(name): name for name in book.sheet_names}
        if name_key(requested) in by_key:
            return [by_key[name_key(requested)]]
        if not request.training_columns:
            hint = suggestion(requested, book.sheet_names)
            raise KnnexpError(f"{path.name} has no sheet '{requested}'. {hint}")
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return [sheet.name for sheet in visible or sheets]


def _open_sheets(
    path: Path,
    book: CalamineWorkbook,
    names: list[str],
    sizes: dict[str, SheetSize],
    request: Request,
) -> tuple[dict[str, SheetRows], dict[str, list[Row]]]:
    """Return each sheet's rows, and its first rows as text.

    A sheet that a stray cell has stretched is opened only if the table is on no other.
    """
    stretched = {name for name, size in sizes.items() if _is_stretched(size)}
    sheets: dict[str, SheetRows] = {}
    heads: dict[str, list[Row]] = {}
    for name in sorted(names, key=lambda name: name in stretched):
        is_last_resort = name in stretched and len(heads) > 0
        if is_last_resort and (_sheets_with_table(heads, request) or not request.wanted_names):
            break
        if name in sizes:
            check_shape(path.name, sizes[name].rows, sizes[name].columns, MAX_SHEET_CELLS)
        sheets[name] = _rows(path, book, name)
        texts = ((line, list(map(spelling, row))) for line, row in sheets[name])
        heads[name] = table_head(texts, request)
    return sheets, heads


def _is_stretched(size: SheetSize) -> bool:
    span = size.rows * size.columns
    return span > max(SMALL_SHEET_CELLS, MAX_SPAN_PER_FILLED_CELL * size.filled_cells)


def _rows(path: Path, book: CalamineWorkbook, name: str) -> SheetRows:
    """Read a sheet's rows. A cell that is merged downwards holds for each of its rows."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        merged_ranges = []
    last_row, last_column = sheet.end or (0, 0)  # a binary sheet's size is not known before
    check_shape(path.name, last_row + 1, last_column + 1, MAX_SHEET_CELLS)
    grid = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    for (top, left), (bottom, _) in merged_ranges:
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]  # a range may lie beyond the grid
    return list(enumerate(grid, 1))


def _sheets_with_table(heads: dict[str, list[Row]], request: Request) -> list[str]:
    """List the sheets whose header has the most of the wanted names."""
    name_counts = {}
    for name, head in heads.items():
        table = head[first_full_row(head) :] if head else []
        if len(table) > 1:
            name_counts[name] = count_wanted_names(table[:1], request)[0]
    highest = max(name_counts.values(), default=0)
    return [name for name, count in name_counts.items() if 0 < count == highest]
