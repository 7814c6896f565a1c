import numpy as np
import pandas as pd
import pytest

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import column_names
from knnexp.messages import KnnexpError

MIXED = "id,Body Mass,colour,size,zip,y\n7,1,red,S,10,a\n8,2,blue,L,20,b\n9,3,,M,10,a\n"


def names(table):
    return [column.name for column in table.schema.features]


def test_each_kind_of_column(read):
    keys = {"categorical": "ZIP", "ordered": {"size": ["S", "M", "L"]}, "weights": {"body_mass": 2}}
    table = read(MIXED, **keys)
    assert [c.kind for c in table.schema.features] == ["number", "category", "ordered", "category"]
    np.testing.assert_array_equal(table.features, [[1, 1, 0, 0], [2, 0, 2, 1], [3, np.nan, 1, 0]])
    assert table.features.flags.c_contiguous
    assert table.schema.weights.tolist() == [2, 1, 1, 1]
    assert table.names.tolist() == [2, 3, 4]


@pytest.mark.parametrize("name", ["id", "customer_id", "PassengerId", "index", "", "Unnamed: 0"])
def test_identifiers_by_name_are_left_out(read, said, name):
    table = read(f"{name},w,y\n1,5,a\n2,6,a\n3,7,b\n")
    assert names(table) == ["w"]
    assert "an identifier" in said(table)


@pytest.mark.parametrize("name", ["citric acid", "paid", "refractive_index", "width"])
def test_other_names_are_features(read, name):
    assert names(read(f"{name},y\n1,a\n2,b\n")) == [name]


def test_text_that_never_repeats_is_left_out_and_names_no_row(read):
    frame = pd.DataFrame({"food": list("abcdefghij"), "w": range(10), "y": list("ab") * 5})
    assert (names(read(frame)), read(frame).names[2]) == (["w"], 3)
    assert names(read(frame[:9])) == names(read(frame, features=["food", "w"])) == ["food", "w"]


def test_levels_and_codes_that_mix_in_numbers_are_text(column):
    assert column(["0", "1", "2", "3+"] * 5)[0].categories == ["0", "1", "2", "3+"]
    tickets = [*map(str, range(20)), *(f"PC {number}" for number in range(8))]
    assert column(tickets * 2)[0].kind == "category"


def test_empty_columns_and_rows_are_left_out_and_named(read, ask, said):
    content = "w,h,y\n1,,a\n5,,b\n,,c\n"
    table = read(content)
    assert (table.schema.left_out, table.schema.classes) == ({"h": "empty"}, ["a", "b"])
    assert "1 row with no feature at all (line 4)" in said(table)
    assert ask(content, "w,h\n2,7\n").features.tolist() == [[2]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target": None}, "Set `target`"),
        ({"target": "color"}, "Did you mean 'colour'"),
        ({"weights": {"mass": 2}}, "no column 'mass' .named by `weights`"),
        ({"features": ["y", "zip"]}, "is the target"),
        ({"features": ["zip"], "ignore": ["zip"]}, "under `ignore`"),
        ({"features": ["zip"], "weights": {"zip": 0}}, "no column left"),
        ({"ordered": {"size": ["S", "L"]}}, "line 4, column 'size': 'M' is not in"),
        ({"ordered": {"size": ["S", "M", "L", "S"]}}, "twice"),
        ({"split_column": "colour"}, "missing on line 4"),
    ],
)
def test_mistaken_keys(read, keys, message):
    with pytest.raises(KnnexpError, match=message):
        read(MIXED, **keys)


def test_new_rows_are_matched_by_name_and_kept_as_written(ask):
    queries = ask("w,h,y\n1,2,a\n", "note;H;w\nx;02;1,50\n")
    assert queries.features.tolist() == [[1.5, 2]]
    assert queries.frame.to_numpy().tolist() == [["x", "02", "1,50"]]
    with pytest.raises(KnnexpError, match="lacks 'A'"):
        ask("a,A,y\n1,2,a\n", "a,b\n1,2\n")


def test_unseen_categories_and_rows_of_gaps(ask, said):
    rows = pd.DataFrame({"colour": ["teal", " RED", None], "zip": ["10.0", 30, None]})
    queries = ask(MIXED, rows, features=["colour", "zip"], categorical=["zip"])
    np.testing.assert_array_equal(queries.features, [[2, 0], [1, 2], [np.nan, np.nan]])
    assert "never saw teal" in said(queries)


@pytest.mark.parametrize(
    ("rows", "empty"),
    [
        ("w,h\n1,2\n,\n3,4\n,\n", [False, True, False, True]),
        ("w,h\n,\n1,2\n\n  \n3,4\n\n", [True, False, False]),
        ('w,h,"two\nlines"\n,,x\n1,2,\n', [True, False]),
        ("name,w,h\n,,\nana,1,2\nbea,,\n,,\n", [False, True]),
        ("w,h\n-,-\n1,2\n3,4\n", [True, False, False]),
        ("w,h\n1,2\n,\n3,4\n,\nSource: our own,\n", [False, True, False]),
        (pd.DataFrame({"w": [1, None, 3], "h": [2, None, 4]}), [False, True, False]),
    ],
)
def test_a_blank_row_to_predict_keeps_its_place(ask, rows, empty):
    queries = ask("w,h,y\n1,2,a\n", rows)
    assert np.isnan(queries.features).all(axis=1).tolist() == empty
    assert len(queries.frame) == len(empty)


def test_an_empty_line_is_a_gap_in_a_lone_column_to_predict(ask):
    features = ask("w,y\n1,a\n", "w\n\n1\n\n2\n\n").features
    np.testing.assert_array_equal(features[:, 0], [np.nan, 1, np.nan, 2])


def test_serial_numbers_are_identifiers_but_counts_are_not(read):
    table = read("Member No.,S.No,Order number,Mach number,NO,y\n1,1,1,2,3,a\n")
    assert [column.name for column in table.schema.features] == ["Mach number", "NO"]


def test_fingerprints_tell_features_from_labels(read):
    first = read("w,y\n0,a\n1,b\n").fingerprints()
    assert read("w,y\n-0.0,a\n1e0,b\n").fingerprints() == first
    changed = [read(text).fingerprints() for text in ("w,y\n0,a\n2,b\n", "w,y\n0,b\n1,a\n")]
    same = [[other[key] == first[key] for key in ("features", "labels")] for other in changed]
    assert same == [[False, True], [True, False]]


def test_column_names_need_no_target(save):
    assert column_names(save("Title\n\n,w,y\n0,1,a\n1,2,b\n"), TableOptions())[1:] == ["w", "y"]


def test_na_among_codes_is_no_gap(column, ask):
    described, _ = column(["EU", "NA", "", "AS"])
    assert (described.categories, described.gaps) == (["AS", "EU", "NA"], 1)
    assert ask("c,y\nEU,a\nNA,b\n", "c\nNA\n").features.tolist() == [[1]]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", [0, 0.6, 0.63, 0.1]),
        ("id", [0, 0, 2, 0]),
        ("index", [0.1, 0.87, 0.35, 0.2]),
        ("index", [3, 1, 3, 5]),
        ("index", ["DAX", "FTSE", "DAX", "DAX"]),
        ("has_id", [True, False, True, True]),
    ],
)
def test_a_name_alone_makes_no_identifier(read, name, cells):
    assert names(read(pd.DataFrame({name: cells, "y": "a"}).to_csv(index=False))) == [name]


@pytest.mark.parametrize("name", ["patient_id", "subject#", "id"])
@pytest.mark.parametrize("cells", [["7", "7", "", "9", "9"], ["P7", "P7 ", "NA", "P9", "P9"]])
def test_an_identifier_that_repeats_is_read_as_codes(read, name, cells):
    content = f"{name},w,y\n0,1,\n" + "".join(f"{cell},1,a\n" for cell in cells)
    table = read(content, ignore=name)
    for codes in (table.left_out_codes[name], read(content).column(name)):
        first, _, _, last, _ = codes
        np.testing.assert_array_equal(codes, [first, first, np.nan, last, last])
    assert first != last
    assert (table.lines.tolist(), table.positions.tolist()) == ([3, 4, 5, 6, 7], [1, 2, 3, 4, 5])


def test_text_that_is_left_out_is_shown(read, said):
    told = said(read(pd.DataFrame({"note": [f"n{i}" for i in range(10)], "w": 1, "y": "a"})))
    assert "'note' (text that almost never repeats)" in told
    assert "identifier" not in told


def test_codes_under_categorical_are_taken_as_written(column, ask):
    cells = ["007", "7", "Shh", "shh"]
    assert column(cells, categorical="x")[0].categories == cells
    queries = ask("x,y\n007,a\nShh,b\n", "x\n7\nshh\nShh\n", categorical="x")
    assert queries.features[:, 0].tolist() == [2, 2, 1]


REVIEWS = [f"Review {number}: it was, well, NA" for number in range(12)]


def test_a_text_column_is_the_only_feature(read, ask):
    frame = pd.DataFrame({"w": 1, "Review": ["Good, Really", "", "NA", "12"], "y": list("abab")})
    for source in (frame, frame.to_csv(index=False)):
        table = read(source, text="review")
        assert [(c.name, c.kind) for c in table.schema.features] == [("Review", "text")]
        assert table.features.tolist() == [["Good, Really"], ["NA"], ["12"]]
        assert (table.features.dtype, table.positions.tolist()) == (object, [0, 2, 3])
        assert ask(source, source, text="review").features[:2].tolist() == [["Good, Really"], [""]]
    assert list(read(frame.assign(user_id=[5, 5, 6, 6]), text="review").left_out_codes) == [
        "user_id"
    ]
    with pytest.raises(KnnexpError, match="Remove `features`"):
        read(frame, text="review", features=["w"])


@pytest.mark.parametrize(
    "columns",
    [
        {"t": REVIEWS},
        {"t": REVIEWS[:8] + REVIEWS[:4]},
        {"t": [f"ACGT{'TG' * n}" for n in range(12)]},
        {"key": [f"a3f9c2e1-{n:020}" for n in range(12)], "t": REVIEWS, "id": range(12)},
    ],
)
def test_free_text_is_used_where_nothing_else_is_left(read, said, columns):
    table = read(pd.DataFrame(columns | {"y": "a"}).to_csv(index=False))
    assert table.features[:, 0].tolist() == columns["t"]
    assert "'t' is the only feature left, so it is used as free text" in said(table)
    assert table.schema.left_out.keys() == columns.keys() - {"t"}
