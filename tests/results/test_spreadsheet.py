import csv
import io

import pandas as pd
import pytest

from knnexp.results.store import spreadsheet
from knnexp.results.store.spreadsheet import save_csv, write_csv


def written(table):
    stream = io.BytesIO()
    write_csv([table], stream)
    return list(csv.reader(io.StringIO(stream.getvalue().decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+1+1", "-A1", " =1", "\t=1", "-1+1"])
def test_a_formula_becomes_text_in_cells_and_headers(text):
    assert written(pd.DataFrame({text: [text]})) == [[f"'{text}"], [f"'{text}"]]


@pytest.mark.parametrize(
    "text",
    ["+", "-", "-1", "-1.5e3", "-1,5", "", "[red]", "a=b", "007", "camarón", "a\r=1", "a,\n"],
)
def test_other_text_is_unchanged(text):
    assert written(pd.DataFrame({"y": [text], "x": [-0.5]})) == [["y", "x"], [text, "-0.5"]]


def test_every_kind_of_column_is_written_as_pandas_would_across_blocks(monkeypatch):
    monkeypatch.setattr(spreadsheet, "CELLS_AT_ONCE", 12)
    table = pd.DataFrame(
        {
            "text": ["a", None, 'b "c"', "-4", "d,e"],
            "float": [0.1, float("nan"), 1.0, -1e-300, 0.1],
            "whole": pd.array([1, None, -3, 4, 2**60], "Int64"),
            "flag": [True, False, True, True, False],
            "mixed": [1, "x", None, 2.5, float("nan")],
        }
    )
    for rows in (table, table[:0]):
        stream = io.BytesIO()
        write_csv([rows], stream)
        assert stream.getvalue().decode() == rows.to_csv(index=False, lineterminator="\n")


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(table, stream):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(spreadsheet, "write_csv", full_disk)
    path = tmp_path / "answers.csv"
    path.write_text("earlier")
    with pytest.raises(OSError, match="No space"):
        save_csv([pd.DataFrame({"y": [1]})], path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
