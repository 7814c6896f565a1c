import numpy as np
import pandas as pd
import pytest

from knnexp.messages import KnnexpError

NAN = float("nan")


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234.5", "12,000", "7"], ",", [1234.5, 12000, 7]),
        (["1.234,5", "12.000", "7"], ";", [1234.5, 12000, 7]),
        (["1\xa0234,5", "1'000", "0,125"], ";", [1234.5, 1000, 0.125]),
        (["12,34,567", "1,000"], ",", [1234567, 1000]),
        (["52,000", "900"], ",", [52000, 900]),
        (["1.234", "2.5"], ";", [1.234, 2.5]),
        (["1.234", "2.500"], ",", [1.234, 2.5]),
        (["$1,200", "-$5", "($7.50)", "$ -", "3"], "\t", [1200, -5, -7.5, 0, 3]),
        (["1,5 €", "2 €"], ";", [1.5, 2]),
        (["12%", "7.5 %", "0"], ",", [12, 7.5, 0]),
        (["12.5kg", "3 kg"], ",", [12.5, 3]),
        (["23 years", "1 year", "n/a"], ",", [23, 1, NAN]),
        (["23 Years", "1 Year"], ",", [23, 1]),
        (["Rp 3.650.000", "Rp 950"], ",", [3_650_000, 950]),
        (["Rs. 1,20,000", "Rs. 500"], ",", [120_000, 500]),
        (["12.-", "7.50"], ";", [12, 7.5]),
        (["25:47", "9:05", "1:02:03", "-"], ",", [1547, 545, 3723, NAN]),
        (["1 day, 2:00:00", "0 days 00:00:01.5"], ",", [93_600, 1.5]),
        (["TRUE", "false", "", "True"], ",", [1, 0, NAN, 1]),
        (["007", "120"], ",", [7, 120]),
        (["000120", "004500"], ",", [120, 4500]),
        (["5,5 mmol/L", "7 mmol/L"], ";", [5.5, 7]),
        (["−2", "5-", "+1e3", "\uff11\uff12"], ",", [-2, -5, 1000, 12]),
        (["1", "NA", "?", "", "n/a", "-", "None", "#DIV/0!"], ",", [1, *[NAN] * 7]),
    ],
)
def test_numbers_as_people_write_them(column, cells, separator, expected):
    described, values = column(cells, separator)
    assert described.kind == "number"
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_an_ambiguous_mark_needs_the_key(column, cell, point, comma):
    with pytest.raises(KnnexpError, match=f"line 3, column 'x': '{cell}'.*`decimal"):
        column(["7", cell], ";")
    assert column(["7", cell], ";", decimal=".")[1] == [7, point]
    assert column(["7", cell], ";", decimal=",")[1] == [7, comma]


def test_other_columns_settle_the_mark(read):
    assert read("w\th\ty\n1.234\t2,5\ta\n").features.tolist() == [[1234, 2.5]]
    assert read("w;h;y\n1,234;2.5;a\n").features.tolist() == [[1234, 2.5]]
    assert read("w;h;y\n1.234;2.5;a\n").features.tolist() == [[1.234, 2.5]]


@pytest.mark.parametrize("bad", ["12.5kg", "about 3", "inf", "10²", "1,2,3"])
def test_one_bad_cell_names_its_line_and_column(column, bad):
    cells = [str(i / 2) for i in range(500)]
    cells[300] = bad
    with pytest.raises(KnnexpError, match="line 302, column 'x'"):
        column(cells)
    described, values = column(cells, missing=[bad])
    assert described.gaps == 1
    assert values[299] == 149.5


@pytest.mark.parametrize("cells", [["$5", "€6"], ["5kg", "6lb"], ["12%", "0.15"]])
def test_mixed_units_are_refused(column, cells):
    with pytest.raises(KnnexpError, match="line 3"):
        column(cells)


def test_infinity_never_turns_numbers_into_categories(read):
    frame = pd.DataFrame({"x": [0.0, np.inf] * 5, "y": "a"})
    for source in (frame, frame.to_csv(index=False, sep=";")):
        with pytest.raises(KnnexpError, match="column 'x': 'inf' is not a number"):
            read(source)


def test_missing_numbers_match_by_value_and_by_column(read):
    content = "w,h,y\n-200.0,-200,a\n1,2,b\n3,4,a\n"
    assert len(read(content, missing=-200)) == 2
    np.testing.assert_array_equal(read(content, missing={"W": [-200]}).features[0], [NAN, -200])


def test_new_rows_follow_the_training_column(ask):
    assert ask("w;y\n1,5;a\n", "w;z\n1.234;k\n").features.tolist() == [[1234]]
    assert ask("w;y\n1,5;a\n", "w,z\n1.25,k\n").features.tolist() == [[1.25]]
    assert ask("w,y\n12%,a\n", "w\n15\n").features.tolist() == [[15]]
    for training, row in [("12%", "0.15"), ("0.12", "15%"), ("5kg", "5lb"), ("1", "big")]:
        with pytest.raises(KnnexpError, match="line 2, column 'w'"):
            ask(f"w,y\n{training},a\n", f"w\n{row}\n")


@pytest.mark.parametrize("cells", [["6 months", "1 year"], ["12 Main", "5 Oak"], ["12A", "3A"]])
def test_a_word_is_a_unit_only_after_every_number_and_a_space(column, cells):
    assert column(cells)[0].kind == "category"


def test_new_rows_keep_a_spelled_unit(ask):
    assert ask("w,y\n23 years,a\n", "w\n1 year\n").features.tolist() == [[1]]
    with pytest.raises(KnnexpError, match="line 2, column 'w'"):
        ask("w,y\n23 years,a\n", "w\n6 months\n")


@pytest.mark.parametrize(
    "cells",
    [
        ["1 Main", "4 Main"],
        ["Room 12", "Room 14"],
        ["02134", "10001", "94110"],
        ["0" * 166, "1" * 166],
        ["00010", "01100", "10001"],
        ["1", "1-", "2", "2-"],
        ["10", "10+", "10-"],
        ["False", "True", "maybe"],
    ],
)
def test_codes_that_look_like_numbers_are_categories(column, cells):
    assert column(cells)[0].categories == cells


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("cells", [["980", "1.110", "12.500"], ["750", "1.204"], ["5", "2.000"]])
def test_points_that_may_mark_thousands_need_the_key(column, cells, separator):
    with pytest.raises(KnnexpError, match=r"line 3.*`decimal"):
        column(cells, separator)
    assert column(cells, separator, decimal=",")[1][1] > 1000
    assert column([*cells, "0.5"], separator)[1][1] < 10


def test_a_duration_is_not_taken_for_another_number(ask):
    assert ask("w,y\n25:47,a\n", "w\n12:30\n").features.tolist() == [[750]]
    with pytest.raises(KnnexpError, match="line 2, column 'w'"):
        ask("w,y\n25,a\n", "w\n12:30\n")
