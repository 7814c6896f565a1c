"""SPSS, Stata and ARFF files are read as they declare themselves."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from knnexp import KnnexpError
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table

ROWS = np.arange(60)
SURVEY = pd.DataFrame(
    {
        "income": np.where(ROWS % 10, 1000.0 + 37 * ROWS, -1),
        "agree": ROWS % 3 + 1.0,
        "scale": ROWS % 7 + 1.0,
        "y": ROWS % 2 + 1.0,
    }
)
LABELS = {
    "income": {-1: "refused"},
    "agree": {1: "no", 2: "perhaps", 3: "yes, fully"},
    "scale": {1: "low", 7: "high"},
    "y": {1: "rents", 2: "owns"},
}
ARFF_HEAD = """% a comment
@relation forms
@attribute	speed	integer [1,10]
@attribute 'seen on' date 'dd/MM/yyyy'
@attribute y{p,'q r'}
@data
"""


def read(path):
    table = load_table(path, TableOptions(target="y"))
    return table, {column.name: column for column in table.schema.features}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_a_column_is_categories_only_if_labels_cover_it(tmp_path, suffix):
    path = tmp_path / f"survey.{suffix}"
    if suffix == "sav":
        measures = {"agree": "ordinal", "y": "nominal"}
        pyreadstat.write_sav(
            SURVEY, str(path), variable_value_labels=LABELS, variable_measure=measures
        )
    else:
        SURVEY.astype(int).to_stata(path, value_labels=LABELS, write_index=False)
    table, columns = read(path)
    assert set(table.schema.classes) == {"rents", "owns"}
    assert (columns["income"].kind, columns["income"].odd_values) == ("number", ["-1"])
    assert (columns["scale"].kind, columns["scale"].odd_values) == ("number", [])
    assert columns["agree"].kind == ("ordered" if suffix == "sav" else "category")
    np.testing.assert_array_equal(table.column("odd value of income"), ROWS % 10 == 0)


def test_a_declared_missing_target_drops_its_rows(tmp_path):
    path = tmp_path / "survey.sav"
    frame = SURVEY.assign(y=SURVEY["income"]).drop(columns="income")
    labels = {"y": LABELS["income"]}
    pyreadstat.write_sav(frame, str(path), variable_value_labels=labels, missing_ranges={"y": [-1]})
    table, _ = read(path)
    assert (table.schema.task, len(table)) == ("regression", 54)


def test_arff_is_read_as_weka_reads_it(tmp_path):
    path = tmp_path / "forms.arff"
    rows = "1.5,01/02/2020,p % checked\n2.5 02/02/2020 'q r'\n?,03/02/2020,p, {1}\n{1 04/02/2020}\n"
    path.write_text(ARFF_HEAD + rows)
    table, _ = read(path)
    np.testing.assert_array_equal(table.column("speed"), [1.5, 2.5, np.nan, 0])
    np.testing.assert_array_equal(np.diff(table.column("seen on")), 1)
    assert [table.schema.classes[code] for code in table.target] == ["p", "q r", "p", "p"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,01/02/2020,p,{2}", "weight 2"),
        ("1,01/02/2020,z", "'z' does not fit"),
        ("1,p", "2 values"),
    ],
)
def test_a_bad_arff_row_is_named(tmp_path, row, message):
    path = tmp_path / "forms.arff"
    path.write_text(ARFF_HEAD + row)
    with pytest.raises(KnnexpError, match=message):
        read(path)
