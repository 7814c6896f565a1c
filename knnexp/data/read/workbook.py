"""Tables in Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path

from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from knnexp.data.column_names import name_key
from knnexp.data.read.cells import Cells
from knnexp.data.read.csv_rows import body_cells, gather
from knnexp.data.read.frames import cell_text
from knnexp.data.read.header import Request, Row, find_layout, first_full_row
from knnexp.data.read.limits import MAX_SHEET_CELLS, check_shape
from knnexp.data.read.workbook_limits import check_parts
from knnexp.messages import KnnexpError, Notice, listing, suggestion

DECIMAL_COMMA = re.compile(r"\d,\d")


def read_workbook(path: Path, request: Request) -> Cells:
    if zipfile.is_zipfile(path):
        check_parts(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = {name: _rows(path, book, name, request) for name in _candidates(path, book, request)}
    name = _choose(path, sheets, request)
    source = path.name if len(book.sheet_names) == 1 else f"{path.name} (sheet {name})"
    layout = find_layout(source, request.head(sheets[name]), request)
    if len(sheets) > 1:
        layout.notices.append(Notice(f"{path.name}: read the sheet '{name}'."))
    return body_cells(source, layout, *gather(source, sheets[name], layout), "row")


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
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    return shown or book.sheet_names


def _rows(path: Path, book: CalamineWorkbook, name: str, request: Request) -> list[Row]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    last_row, last_column = sheet.end or (0, 0)  # a binary sheet's size is not known before
    check_shape(path.name, last_row + 1, last_column + 1, MAX_SHEET_CELLS)
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in merged:
        for row in grid[top + 1 : bottom + 1]:  # a cell merged down holds for each of its rows
            row[left : left + 1] = grid[top][left : left + 1]
    among_commas = request.options.decimal == "," or any(
        DECIMAL_COMMA.search(cell) for row in grid for cell in row if isinstance(cell, str)
    )
    return [(n, [cell_text(cell, among_commas) for cell in row]) for n, row in enumerate(grid, 1)]


def _choose(path: Path, sheets: dict[str, list[Row]], request: Request) -> str:
    """The sheet whose header has the wanted names; failing that, the largest."""
    heads = {name: head for name, rows in sheets.items() if (head := request.head(rows))}
    tables = {name: head[first_full_row(head) :] for name, head in heads.items()}
    found = {name: request.found_in(rows[:1])[0] for name, rows in tables.items() if len(rows) > 1}
    best = [name for name, count in found.items() if 0 < count == max(found.values())]
    if len(best) > 1:
        raise KnnexpError(
            f"{path.name} has such a table on several sheets: {listing(best)}."
            f" Choose one, as in `sheet: {best[0]}`."
        )
    return best[0] if best else max(sheets, key=lambda s: sum(len(row) for _, row in sheets[s]))
