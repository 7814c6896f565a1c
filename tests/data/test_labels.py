import pytest

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table, load_test_table
from knnexp.messages import KnnexpError


def labelled(labels):
    return "x;y\n" + "".join(f"{row};{label}\n" for row, label in enumerate(labels))


@pytest.mark.parametrize(
    ("labels", "classes", "target"),
    [
        (["None", "no", "TRUE"], ["None", "TRUE", "no"], [0, 2, 1]),
        (["10", "9", "1", "1.0", "1"], ["1", "9", "10"], [2, 1, 0, 0, 0]),
        (["007", "7", "7"], ["007", "7"], [0, 1, 1]),
        (["c1ccccc1"] * 6 + ["C1CCCCC1"], ["C1CCCCC1", "c1ccccc1"], [1] * 6 + [0]),
        (["SHH", "Shh"] * 2, ["SHH", "Shh"], [0, 1] * 2),
        (["Male"] * 5 + ["MALE"], ["Male"], [0] * 6),
        (["male", "MALE", "New york", "New York"], ["MALE", "New York"], [0, 0, 1, 1]),
        (["YES", "Yes", "NO", "No"], ["NO", "YES"], [1, 1, 0, 0]),
        (["+", "-", "-1"], ["+", "-", "-1"], [0, 1, 2]),
        (["Cat", "cat ", "cat", "cat.", "dog"], ["cat", "dog"], [0, 0, 0, 0, 1]),
        (["piña", "pin\u0303a", "piña"], ["piña"], [0, 0, 0]),
        (["AA", "Aa", "a", "A"], ["A", "AA", "Aa", "a"], [1, 2, 3, 0]),
        (["no", "No", "no", "yes"], ["no", "yes"], [0, 0, 0, 1]),
        (["1", "None"], ["1", "None"], [0, 1]),
        (["EU", "NA", "AS"], ["AS", "EU", "NA"], [1, 2, 0]),
        (["male", "NA", "?", "", "female"], ["female", "male"], [1, 0]),
        (["1", "-", "NA", "2"], ["1", "2"], [0, 1]),
        ([2**53, 2**53 + 1], [str(2**53), str(2**53 + 1)], [0, 1]),
    ],
)
def test_labels_keep_their_spelling(read, labels, classes, target):
    table = read(labelled(labels))
    assert (table.schema.classes, table.target.tolist()) == (classes, target)


def test_merged_and_dropped_labels_are_told(read, said):
    told = said(read(labelled(["cat", "Cat", "cat", "NA", "dog"])))
    assert "'Cat' as 'cat'" in told
    assert "1 row with no 'y', taking NA for missing (line 5)" in told


def test_missing_decides_whether_na_is_a_class(read):
    assert read(labelled(["EMEA", "NA"]), missing={"y": []}).schema.classes == ["EMEA", "NA"]
    assert read(labelled(["EU", "NA", "AS"]), missing="NA").schema.classes == ["AS", "EU"]


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (range(20), "classification"),
        (range(0, 42, 2), "regression"),
        (["1,5", "2"], "regression"),
        (["$1.50", "$2"], "regression"),
        ([*range(9), "other"] * 3, "classification"),
        ([1000 + 37 * i * i for i in range(18)], "regression"),
        ([3, 8, *[4, 5, 5, 6, 6, 7] * 5], "classification"),
        ([200, 404, 500] * 5, "classification"),
        ([250.01, 401.9, 428.0] * 5, "classification"),
        ([0.5, 1.5, 2, 4.5] * 5, "regression"),
        ([0.1, 0.2, 0.3] * 5, "regression"),
        (["$4.99", "$9.99", "$29.99"] * 5, "regression"),
        (["25:47", "31:02", "19:59", "40:00"], "regression"),
        ([True, False], "classification"),
    ],
)
def test_the_task_is_read_from_the_target(read, labels, task):
    assert read(labelled(labels)).schema.task == task


def test_many_consecutive_numbers_need_the_task(read):
    values = [*range(21), *[10] * 9]
    content = labelled(values)
    with pytest.raises(KnnexpError, match="`task: classification`"):
        read(content)
    assert len(read(content, task="classification").schema.classes) == 21
    assert read(content, task="regression").target.tolist() == values


def test_a_bad_cell_in_a_numeric_target_is_named(read):
    with pytest.raises(KnnexpError, match="line 32, column 'y'"):
        read(labelled([*(i / 4 for i in range(30)), "high"]))


def test_test_labels_are_matched_by_value(save, said):
    def load(labels):
        test = save(labelled(labels), "test.csv")
        table = load_table(save(labelled([1, 2])), options := TableOptions(target="y"))
        return table, load_test_table(test, table.schema, options)

    table, test = load(["2.0", "0", "1.0"])
    assert (table.schema.classes, test.schema.classes) == (["1", "2"], ["1", "2", "0"])
    assert test.target.tolist() == [1, 2, 0]
    assert "never saw, and so always misses: 0" in said(test)
    with pytest.raises(KnnexpError, match=r"None of the labels in test\.csv \('one'\)"):
        load(["one"])


@pytest.mark.parametrize(
    "codes",
    [["038.9", "250.01", "401.9"], ["1.1", "1.10", "1.2"], [f"0{n}.9" for n in range(10, 40)]],
)
def test_codes_are_classes_as_written(read, codes):
    assert read(labelled(codes * 4)).schema.classes == codes


def test_a_dozen_recurring_numbers_far_apart_need_the_task(read):
    with pytest.raises(KnnexpError, match="12 whole numbers from 199 to 749"):
        read(labelled([*range(199, 750, 50)] * 4))


@pytest.mark.parametrize("missing", [[], [-200]])
def test_the_targets_own_missing_values_add_to_the_usual_gaps(read, missing):
    table = read(labelled([1.5, "NA", -200, "-", 2.5, "-200.0"]), missing={"Y": missing})
    assert table.target.tolist() == ([1.5, 2.5] if missing else [1.5, -200, 2.5, -200])
    assert table.positions.tolist() == ([0, 4] if missing else [0, 2, 4, 5])


def test_test_labels_may_have_lost_zeros_or_gained_a_full_stop(save):
    def load(trained, tested):
        test = save(labelled(tested), "test.csv")
        options = TableOptions(target="y", task="classification")
        schema = load_table(save(labelled(trained)), options).schema
        return load_test_table(test, schema, options).target.tolist()

    assert load(["038.9", "1.1"], ["38.9", "1.10"]) == [1, 2]
    assert load(["<=50K", ">50K"], [">50K.", "<=50K."]) == [1, 0]
