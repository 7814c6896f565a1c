import bz2
import datetime
import gzip
import lzma
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest

from knnexp.data.read import limits
from knnexp.data.read import workbook as workbooks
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


def test_a_workbooks_rows_to_predict_are_shown_as_written(ask, workbook):
    queries = ask("w,y\n1,a\n", workbook(data=[["w", "ok"], [1, True], [2.5, None]]))
    assert queries.frame.to_numpy().tolist() == [["1", "True"], ["2.5", ""]]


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
            "swapped": np.array([1, 2], dtype=">f8"),
            "flag": [True, False],
            "zone": pd.Categorical([30, 10]),
            "size": pd.Categorical(["S", "L"], ["S", "M", "L"], ordered=True),
            "wait": [datetime.timedelta(minutes=1), datetime.timedelta(0)],
            "y": [True, False],
        }
    )
    table = read(frame)
    assert table.features.tolist() == [[11, 2**60, 0.5, 1, 1, 1, 0, 60], [200, 0, 1, 2, 0, 0, 2, 0]]
    assert np.flatnonzero(table.schema.categorical).tolist() == [5]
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

    with pytest.raises(KnnexpError, match="the limit is 100,000"):
        read(header(100_000) + "a,1\n")
    with pytest.raises(KnnexpError, match="250,000,000 cells"):
        read(header(5000) + "a,1\n" * 60_000)


def test_a_gene_table_is_read_with_keys_in_another_spelling(read):
    genes = [f"GENE_{number}" for number in range(61_000)]
    content = f"y,{','.join(genes)}\na{',0.5' * len(genes)}\n"
    table = read(content, weights={gene.lower(): 2 for gene in genes})
    assert table.features.sum() == 30_500
    assert set(table.schema.weights) == {2}


@pytest.mark.parametrize("far", ["S1000000", "XFD1048576"])
def test_a_far_cell_on_another_sheet_is_never_opened(read, workbook, monkeypatch, far):
    path = workbook(notes=[["a note"]], data=ROWS)
    book = openpyxl.load_workbook(path)
    book["notes"][far] = 1
    book.save(path)
    opened, rows = [], workbooks._rows
    monkeypatch.setattr(workbooks, "_rows", lambda *at: opened.append(at[-1]) or rows(*at))
    assert (len(read(path)), opened) == (3, ["data"])


def test_a_binary_workbook_with_a_chart_sheet(read, tmp_path):
    def record(kind, body=b""):
        return bytes([kind, len(body)] if kind < 128 else [kind, 1, len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def cell(place, value):
        if isinstance(value, str):
            return record(6, struct.pack("<II", place, 0) + wide(value))
        return record(5, struct.pack("<IId", place, 0, value))

    rows = b"".join(
        record(0, struct.pack("<I", number) + bytes(21)) + cell(0, w) + cell(1, y)
        for number, (w, y) in enumerate([("w", "y"), (1.5, "a"), (2, "b")])
    )
    kinds = ["chartsheet", "worksheet"]
    sheets = (record(156, struct.pack("<II", 0, 1) + wide(kind) + wide(kind)) for kind in kinds)
    relation = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="{kind}" Type="{relation}/{kind}" Target="{kind}s/sheet1.bin"/>'
        for kind in kinds
    )
    size = record(148, struct.pack("<4I", 0, 2, 0, 1))
    parts = {
        "workbook.bin": b"".join([*sheets, record(144), record(157), record(132)]),
        "_rels/workbook.bin.rels": f"<Relationships>{links}</Relationships>",
        "chartsheets/sheet1.bin": record(129) + record(130),
        "worksheets/sheet1.bin": size + record(145) + rows + record(146) + record(130),
    }
    with zipfile.ZipFile(tmp_path / "t.xlsb", "w") as archive:
        for name, content in parts.items():
            archive.writestr(f"xl/{name}", content)
    assert read(tmp_path / "t.xlsb").features.tolist() == [[1.5], [2]]


def test_notes_beyond_a_blank_column_are_no_feature(read, workbook, said):
    rows = [[n, "ab"[n % 2], None, n * n] for n in range(8)]
    for row, note in zip(rows, ["w is the width", "y is the grade"], strict=False):
        row.append(note)
    table = read(workbook(data=[["w", "y", None, "h", "Notes"], *rows]))
    assert [column.name for column in table.schema.features] == ["w", "h"]
    assert "'Notes' (notes beside the table)" in said(table)


def test_percent_cells_of_a_workbook_are_not_taken_for_small_percents(ask, workbook):
    training = "quota,y\n150%,a\n50%,b\n"
    with pytest.raises(KnnexpError, match=r"row 2.*keeps 150% as 1\.5"):
        ask(training, workbook(data=[["quota"], [1.5], [1.8]]))
    assert ask(training, workbook(data=[["quota"], [150], [80]])).features[0] == 150


def test_a_parquet_folder_gives_columns_and_its_parent_does_not(read, tmp_path):
    folder = tmp_path / "run=5"
    folder.mkdir()
    FRAME.to_parquet(folder / "t.parquet")
    assert read(folder / "t.parquet").fingerprints() == read(FRAME).fingerprints()
    FRAME.assign(y=["a", "a", "b"]).to_parquet(folder / "parts", partition_cols=["y"])
    (folder / "parts" / "_SUCCESS").touch()
    table = read(folder / "parts")
    assert (table.schema.columns, table.target.tolist()) == (list(FRAME), [0, 0, 1])
    np.testing.assert_array_equal(table.features, read(FRAME).features)


def test_arff_is_read_by_its_declarations(read, save):
    path = save(
        "% a, comment\n% and, another\n@RELATION r\n@attribute 'leaf size' real\n"
        "@attribute plot {007, 7}\n@attribute sown date yyyy-MM-dd\n@attribute y {'so so', NA}\n"
        "@data\n1.5, 007, 1970-01-03, 'so so'\n% between\n?, 7, 1970-01-05, NA\n",
        "t.arff",
    )
    table = read(path)
    np.testing.assert_array_equal(table.features, [[1.5, 0, 2], [np.nan, 1, 4]])
    assert (table.schema.columns[0], table.schema.classes) == ("leaf size", ["NA", "so so"])
    with pytest.raises(KnnexpError, match="line 4 has 2 values"):
        read("@relation r\n@attribute y real\n@data\n1,2\n")


@pytest.mark.parametrize("version", [114, 118])
def test_stata(read, tmp_path, version):
    frame = FRAME.astype({"kind": "category"})
    frame.to_stata(tmp_path / "t.dta", write_index=False, version=version)
    assert read(tmp_path / "t.dta").fingerprints() == read(FRAME).fingerprints()


def test_spss(read, tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    labels = {"kind": {1: "red", 2: "blue"}}
    frame = FRAME.assign(kind=[1, None, 2])
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"), variable_value_labels=labels)
    assert read(tmp_path / "t.sav").fingerprints() == read(FRAME).fingerprints()


def test_no_file_stays_open_or_mapped(read, save, workbook, tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    held = []
    for source in (save(CSV), workbook(data=ROWS), tmp_path / "t.parquet"):
        with pytest.raises(KnnexpError) as error:  # a notebook keeps its last traceback
            read(source, target="absent")
        held += [error, read(source)]
    process = psutil.Process()
    files = [*process.open_files(), *getattr(process, "memory_maps", list)()]
    assert [file.path for file in files if str(tmp_path) in file.path] == []
