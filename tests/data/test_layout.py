import pytest

from knnexp.messages import KnnexpError

BARE = "M, 1, 15\nF, 2, 7\nM, 3, 15\nF, 4, 7\n"


@pytest.mark.parametrize(
    "content", [BARE, "1,2,15\n3,4,7\n5,6,7\n", "a,x,p\nb,y,e\na,y,p\nb,x,e\n"]
)
@pytest.mark.parametrize("target", ["15", "y"])
def test_a_missing_header_names_the_keys(read, content, target):
    with pytest.raises(KnnexpError, match=r"no header.*`columns.*`header: false`"):
        read(content, target=target)


@pytest.mark.parametrize("above", ["", "|1x3 a remark\n"])
def test_headerless_files(read, above):
    named = read(above + BARE, columns=["sex", "size", "y"])
    numbered = read(above + BARE, target="Column 3", header=False)
    assert named.features.tolist() == numbered.features.tolist() == [[1, 1], [0, 2], [1, 3], [0, 4]]
    assert named.schema.classes == ["7", "15"]


def test_columns_replace_a_header_that_the_file_has(read):
    for keys in ({}, {"header": True}):
        table = read("a,b,c\n" + BARE, columns=["sex", "size", "y"], **keys)
        assert [column.name for column in table.schema.features] == ["sex", "size"]
        assert table.features[:, 1].tolist() == [1, 2, 3, 4]


def test_too_few_names_are_refused(read):
    with pytest.raises(KnnexpError, match="has 3 columns, but `columns` names 2"):
        read(BARE, columns=["size", "y"])


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,y"])
def test_numbers_can_be_names(read, header):
    table = read(header + "\n5,6,1\n7,8,0\n9,9,1\n", target=header[-1])
    assert table.features.tolist() == [[5, 6], [7, 8], [9, 9]]


def test_header_gives_a_line(read):
    assert read("note\n" * 80 + "w,y\n1,a\n2,b\n", header=81).names.tolist() == [82, 83]
    with pytest.raises(KnnexpError, match="no column names on line 9"):
        read("w,y\n1,a\n", header=9)


def test_a_bad_first_row_is_not_taken_for_units(read):
    with pytest.raises(KnnexpError, match="line 2, column 'w'"):
        read("w,y\n12.5kg,c\n1,a\n2,b\n3,a\n")


def test_a_last_row_is_a_total_only_if_it_adds_up(read):
    body = "y;w\nlow;1,5\nhigh;2\n"
    assert read(body + "average;9\n").schema.classes == ["average", "high", "low"]
    assert read(body + "Total;3,5\nAverage;1,75\n").schema.classes == ["high", "low"]


def test_names_may_be_values_in_a_table_of_words(read):
    assert len(read("a,b,y\na,b,n\nb,a,y\n")) == 2


def test_one_column_of_decimal_commas(ask):
    assert ask("w,y\n1,a\n", "w\n1,5\n2,5\n").features.tolist() == [[1.5], [2.5]]


def test_rows_to_predict_for_a_headerless_table(ask):
    keys = {"columns": ["sex", "size", "y"]}
    for rows in ("F, 9, 7\nM, 8, 7\n", "F,9\nM,8\n", "size,sex\n9,F\n8,M\n"):
        assert ask(BARE, rows, **keys).features.tolist() == [[0, 9], [1, 8]]


@pytest.mark.parametrize("last", ["average,2,5", "average,,9", "Mean,7,", "Mean,2,9"])
def test_a_last_row_that_starts_with_average_may_be_data(read, last):
    assert len(read(f"y,w,h\nlow,1,4\naverage,2,5\nhigh,3,6\n{last}\n")) == 4


@pytest.mark.parametrize("last", ["average,2,", "Total,7,"])
def test_a_last_row_to_predict_is_dropped_only_as_a_sum(ask, last):
    training, rows = "firm,w,h,y\nx,1,2,a\n", "firm,w,h\nx,1,1\nx,3,1\n"
    assert len(ask(training, rows + last).features) == 3
    assert len(ask(training, rows + "Total,4,2").features) == 2


def test_a_first_row_of_words_is_not_taken_for_units(read, ask):
    rest = "1,2,a\n3,4,b\n5,6,a\n"
    missing = ["unknown", "refused"]
    assert (
        len(ask("w,h,y\n" + rest, "w,h\nunknown,refused\n1,2\n3,4\n", missing=missing).names) == 3
    )
    assert len(read("w,h,c,y\nunknown,refused,p,z\n1,2,,a\n3,4,,b\n", missing=missing)) == 3
    assert len(read("unknown,p,z\n1,q,a\n3,q,b\n", columns=["w", "c", "y"], missing=missing)) == 3
    assert read("w,h,y\nstudio,9,c\n" + rest).schema.features[0].odd_values == ["studio"]
    with pytest.raises(KnnexpError, match="line 2, column 'w'"):
        ask("w,h,y\n" + rest, "w,h\nfive,six\n1,2\n3,4\n")
    assert len(read("w,h,y\nknots,fathoms,\n" + rest)) == 3
    assert len(ask("w,h,y\n" + rest, "w,h\ncm,kg\n1,2\n3,4\n").features) == 2


def test_a_first_row_with_gaps_is_no_title(read, ask):
    rows, keys = "1,,,a\n1,2,3,b\n4,5,6,a\n7,8,9,b\n", {"columns": ["u", "v", "w", "y"]}
    assert len(read(rows, **keys)) == len(read("Our survey,,,\n" + rows, **keys)) == 4
    assert len(ask(rows, ",,\n1,,\n1,2,3\n4,5,6\n", **keys).features) == 4


def test_a_rounded_average_is_still_one(read):
    assert len(read("name,w,y\na,1,0.5\nb,1,1\nc,2,1\nAverage,1.3,0.8\n")) == 3


def test_rows_to_predict_are_told_which_names_they_lack(ask):
    with pytest.raises(KnnexpError, match="Add a first line that names w, h"):
        ask("w,h,y\n1,2,a\n", "1,2\n3,4\n")


@pytest.mark.parametrize("last", ["Total,26,,b", "Total,90,0,b"])
def test_a_firm_may_be_called_total(read, last):
    assert len(read(f"firm,w,h,y\nAster,33,0,a\nEos,15,0,b\n{last}\n")) == 3


QUESTIONS = "The food was good,How often do you come?,Would you return?\n"
CODES = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(3)) + "\n"


@pytest.mark.parametrize("extra", [QUESTIONS, CODES, QUESTIONS + CODES])
@pytest.mark.parametrize("answers", ["Agree,Often,p\nDisagree,Never,q\n", "1,2,p\n4,5,q\n"])
def test_a_surveys_further_header_rows_are_skipped(read, extra, answers):
    table = read("Q1,Q2,y\n" + extra + answers * 5)
    assert (len(table), table.schema.classes) == (10, ["p", "q"])


def test_a_first_row_of_rare_answers_is_data(read):
    assert len(read("Q1,Q2,y\nI do not know,Not at all,p\n" + "Agree,Often,p\n" * 9)) == 10


@pytest.mark.parametrize("separator", " \t,")
@pytest.mark.parametrize("names", [("1", "2", "3"), ("Fiat 128", "Valiant", "Volvo")])
def test_r_leaves_the_row_names_without_a_header(read, separator, names):
    rows = [[f'"{name}"', str(w), '"a"'] for w, name in enumerate(names)]
    table = read("\n".join(map(separator.join, [['"w"', '"y"'], *rows])))
    assert table.features.tolist() == [[0], [1], [2]]


@pytest.mark.parametrize("content", ["w,y\n7,5,a\n2,5,b\n4,1,a\n", "id,y\n1,a,x\n2,b,x\n"])
def test_other_rows_with_a_cell_too_many_are_refused(read, content):
    with pytest.raises(KnnexpError, match="line 2 has 3 cells"):
        read(content)
