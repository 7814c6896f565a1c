import bz2
import datetime
import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from knnexp.data.read import limits
from knnexp.messages import KnnexpError

CSV = b"w,day,kind,y\n1.234,2024-01-31,red,1\n3,2024-02-01,,2\n,2024-03-01,blue,1\n"
FRAME = pd.DataFrame(
    {
        "w": [1.234, 3, None],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-01"]),
        "kind": ["red", None, "blue"],
        "y": [1.0, 2.0, 1.0],
    }
)
ROWS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]
REPEATS = 'table:number-rows-repeated="10000" table:number-columns-repeated="10000"'


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def open_document(folder, rows, marks=""):
    """An ods file. `marks` are attributes of the last row and of its cells."""

    def cell(value, marks):
        if value is None:
            return "<table:table-cell/>"
        if isinstance(value, str):
            kind, text = '"string"', f"<text:p>{value}</text:p>"
        elif isinstance(value, pd.Timestamp):
            kind, text = f'"date" office:date-value="{value.date()}"', ""
        else:
            kind, text = f'"float" office:value="{value}"', ""
        return f"<table:table-cell {marks} office:value-type={kind}>{text}</table:table-cell>"

    body = "".join(
        f"<table:table-row {own}>{''.join(cell(value, own) for value in row)}</table:table-row>"
        for row, own in zip(rows, [""] * (len(rows) - 1) + [marks], strict=True)
    )
    with zipfile.ZipFile(folder / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<d><table:table table:name="a">{body}</table:table></d>')
    return folder / "t.ods"


def test_every_format_gives_the_same_table(read, save, workbook, tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("folder/t.csv", CSV)
        archive.writestr("__MACOSX/._t.csv", "")
    sources = [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype(object),
        tmp_path / "t.parquet",
        tmp_path / "t.zip",
        save(CSV, "really_text.xls"),
        open_document(tmp_path, ROWS, 'table:number-rows-spanned="1"'),
        workbook(notes=[["About"], ["y", "the label"]], data=[["Title"], [], *ROWS]),
        *(save(packer.compress(CSV), f"t.{packer.__name__}") for packer in (gzip, bz2, lzma)),
    ]
    expected = read(CSV).fingerprints()
    assert [read(source).fingerprints() for source in sources] == [expected] * len(sources)


def test_two_sheets_that_fit_need_a_choice(read, workbook):
    path = workbook(train=ROWS, test=ROWS[:3])
    with pytest.raises(KnnexpError, match="`sheet: train`"):
        read(path)
    assert len(read(path, sheet="Test")) == len(read(path, sheet=2)) == 2
    with pytest.raises(KnnexpError, match="Did you mean 'train'"):
        read(path, sheet="trian")


def test_a_cell_merged_down_holds_for_each_row(read, workbook):
    path = workbook(data=[["y", "w"], ["a", 1], [None, 2], ["b", 3]])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("A2:A3")
    book.save(path)
    assert read(path).target.tolist() == [0, 0, 1]


def test_an_open_document_with_merged_rows_or_too_many_cells_is_refused(read, tmp_path):
    with pytest.raises(KnnexpError, match="merged over several rows"):
        read(open_document(tmp_path, ROWS, 'table:number-rows-spanned="12"'))
    with pytest.raises(KnnexpError, match="10,003 rows × 10,001 columns"):
        read(open_document(tmp_path, ROWS, REPEATS))


def test_true_numbers_are_not_thousands_beside_decimal_commas(read, workbook):
    path = workbook(data=[["w", "h", "y"], [1.234, "2,5", "a"], [5.678, "1.234", "b"]])
    assert read(path).features.tolist() == [[1.234, 2.5], [5.678, 1234]]


def test_types_of_a_dataframe(read):
    frame = pd.DataFrame(
        {
            "small": np.array([11, 200], dtype=np.uint8),
            "large": [2**60 + 1, 0],
            "half": np.array([0.5, 1], dtype=np.float16),
            "flag": [True, False],
            "zone": pd.Categorical([30, 10]),
            "size": pd.Categorical(["S", "L"], ["S", "M", "L"], ordered=True),
            "wait": [datetime.timedelta(minutes=1), datetime.timedelta(0)],
            "y": [True, False],
        }
    )
    table = read(frame)
    assert table.features.tolist() == [[11, 2.0**60, 0.5, 1, 1, 0, 60], [200, 0, 1, 0, 0, 2, 0]]
    assert table.schema.categorical.tolist() == [False, False, False, True, True, False, False]
    assert table.schema.classes == ["False", "True"]


@pytest.mark.parametrize("start", [b"PK\3\4", b"\x1f\x8b", b"PAR1\x15", b"\xd0\xcf\x11\xe0"])
def test_damaged_files(read, start):
    with pytest.raises(KnnexpError, match="Cannot read"):
        read(start + bytes(range(200)))


def test_a_missing_file_offers_its_neighbour(read, save):
    with pytest.raises(KnnexpError, match=r"Did you mean 'wines\.csv'"):
        read(save(CSV, "wines.csv").with_name("wine.csv"))


def test_bombs_are_refused(read, workbook, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 1000)
    padded = workbook(data=ROWS)
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.xml", bytes(10**7))
    for source in (padded, gzip.compress(b"1,2\n" * 10**6)):
        with pytest.raises(KnnexpError, match="unpacks to more than"):
            read(source)


def test_one_far_cell_does_not_fill_memory(read, workbook):
    path = workbook(data=ROWS)
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(KnnexpError, match="1,048,576 rows × 16,384 columns"):
        read(path)


def test_too_many_columns_or_cells(read):
    def header(width):
        return "y," + ",".join(f"x{i}" for i in range(width)) + "\n"

    with pytest.raises(KnnexpError, match="the limit is 20,000"):
        read(header(20_000) + "a,1\n")
    with pytest.raises(KnnexpError, match="250,000,000 cells"):
        read(header(5000) + "a,1\n" * 60_000)
