import pytest

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table
from knnexp.messages import KnnexpError


def labelled(labels):
    return "x;y\n" + "".join(f"{row};{label}\n" for row, label in enumerate(labels))


@pytest.mark.parametrize(
    ("labels", "classes", "target"),
    [
        (["None", "no", "TRUE"], ["None", "TRUE", "no"], [0, 2, 1]),
        (["10", "9", "01", "1.0", "01"], ["01", "9", "10"], [2, 1, 0, 0, 0]),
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
    assert "1 row with no 'y', taking NA for a gap (line 5)" in told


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
    ],
)
def test_the_task_is_read_from_the_target(read, labels, task):
    assert read(labelled(labels)).schema.task == task


def test_many_consecutive_numbers_need_the_task(read):
    content = labelled(range(21))
    with pytest.raises(KnnexpError, match="`task: classification`"):
        read(content)
    assert len(read(content, task="classification").schema.classes) == 21
    assert read(content, task="regression").target.tolist() == list(range(21))


def test_a_bad_cell_in_a_numeric_target_is_named(read):
    with pytest.raises(KnnexpError, match="line 32, column 'y'"):
        read(labelled([*(i / 4 for i in range(30)), "high"]))


def test_test_labels_are_matched_by_value(save, said):
    def load(labels):
        test = save(labelled(labels), "test.csv")
        return load_table(save(labelled([1, 2])), TableOptions(target="y"), test=test)

    table, test = load(["2.0", "0", "1.0"])
    assert (table.schema.classes, test.schema.classes) == (["1", "2"], ["1", "2", "0"])
    assert test.target.tolist() == [1, 2, 0]
    assert "never saw, and so always misses: 0" in said(test)
    with pytest.raises(KnnexpError, match=r"None of the labels in test\.csv \('one'\)"):
        load(["one"])


def test_numbers_that_are_one_label_are_named(read, said):
    assert "read '3.10' as '3.1'" in said(
        read("w,y\n1,3.1\n2,3.10\n3,3.2\n", task="classification")
    )
