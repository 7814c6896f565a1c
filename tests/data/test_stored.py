"""A stored run's table is read by its schema, whatever would be guessed today."""

import pickle
from decimal import Decimal

import pandas as pd
import pytest

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_queries, load_stored_table
from knnexp.data.schema import LeftOut, Schema
from knnexp.messages import KnnexpError

OPTIONS = TableOptions(target="y")
NUMBER = {"kind": "number"}


def released(column, classes=("a",), **keys):
    """A schema with only the keys that the first release wrote."""
    features = [{"name": "x"} | column]
    keys = {"columns": ["x", "y"], "task": "classification", "classes": classes} | keys
    return Schema.model_validate({"features": features, "target": "y"} | keys)


def category(*categories):
    return {"kind": "category", "categories": categories}


@pytest.mark.parametrize(
    ("cells", "column", "values"),
    [
        (["SHH", "Shh", "007", "7"], category("007", "SHH"), [1, 1, 0, 0]),
        ([True, False], category("False", "True"), [1, 0]),
        (["25:47", "6:10 PM"], category("25:47", "6:10 PM"), [0, 1]),
        (["01/01/39", "01/01/70"], {"kind": "date", "date_format": "%d/%m/%y"}, [25_202, 0]),
        (["1 Main", "4 Main"], NUMBER | {"unit": "Main"}, [1, 4]),
        (["1-", "2", "3.-"], NUMBER, [-1, 2, -3]),
        (["980", "1.110"], NUMBER, [980, 1.11]),
        (["02134", "20230101"], NUMBER, [2134, 20230101]),
        ([Decimal("1.234")], NUMBER | {"decimal": ","}, [1234]),
    ],
)
def test_columns_of_the_first_release(save, cells, column, values):
    frame, schema = pd.DataFrame({"x": cells, "y": "a"}), released(column)
    for source in (frame, save(frame.to_csv(index=False, sep="\t"))):
        assert load_stored_table(source, schema, OPTIONS, None).features[:, 0].tolist() == values
        assert load_queries(source, schema, OPTIONS).features[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("rows", "classes", "lines"),
    [
        ('"p,1,a\nq",2,a\nr,3,a\n', ["a"], [2, 4]),
        ("p,1,1.10\nq,2,1.1\n", ["1.1"], [2, 3]),
        ("p,1,вишня\nq,2,вишня\n", ["âèøíÿ"], [2, 3]),
    ],
)
def test_rows_of_the_first_release(save, rows, classes, lines):
    keys = {"columns": ["id", "x", "y"], "id": "id", "left_out": {"id": "an identifier"}}
    source = save(f"id,x,y\n{rows}".encode("cp1251"))
    table = load_stored_table(source, released(NUMBER, classes, **keys), OPTIONS, None)
    assert (table.lines.tolist(), table.schema.classes) == (lines, classes)


def test_the_first_release_dropped_a_firm_called_total(save, read):
    source = save("firm,x,z,y\np,5,1,a\nq,7,1,a\nTotal,3,,a\n")
    schema = released(NUMBER, columns=["firm", "x", "z", "y"])
    assert (len(load_stored_table(source, schema, OPTIONS, None)), len(read(source))) == (2, 3)


TABLE = "id,w,kind,y\n1,1.5,Shh,a\n2,2.5,SHH,b\n3,4,wnt,a\n"


@pytest.fixture
def again(read, save):
    def again(content):
        stored = Schema.model_validate_json(read(TABLE).schema.model_dump_json())
        return load_stored_table(save(content), stored, OPTIONS, None)

    return again


def test_a_table_saved_another_way_is_the_same(read, again):
    table = again(TABLE.replace(",", ";").replace(".", ",").replace("kind", "Kind"))
    assert table.fingerprints() == read(TABLE).fingerprints()
    assert table.names.tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("old", "new"),
    [("2.5", "2.6"), ("wnt", "bmp"), ("SHH", "Shh"), (",b", ",c"), ("3,4,wnt,a\n", "")],
)
def test_a_changed_table_is_noticed(read, again, old, new):
    assert again(TABLE.replace(old, new)).fingerprints() != read(TABLE).fingerprints()


def test_other_columns_are_noticed(again):
    with pytest.raises(KnnexpError, match="has gained columns: h"):
        again(TABLE.replace("\n", ",h\n", 1))
    with pytest.raises(KnnexpError, match="lacks 'w'"):
        again("id,kind,y\n1,wnt,a\n")


def test_a_migrated_schema_is_stored_and_pickled_as_it_is():
    schema = released(NUMBER)
    assert schema.features[0].number_rules.dash_is_minus
    assert Schema.model_validate_json(schema.model_dump_json()) == schema
    assert pickle.loads(pickle.dumps(schema)) == schema


def test_a_schema_of_the_second_release_keeps_its_rules():
    frame = pd.DataFrame({"x": ["3.-", "4.50"]})
    assert load_queries(frame, released(NUMBER, rules=2), OPTIONS).features.tolist() == [[3], [4.5]]


def test_durations_and_lists_of_the_first_release():
    durations = pd.DataFrame({"x": pd.to_timedelta([1, 2], unit="min")})
    assert load_queries(durations, released(NUMBER), OPTIONS).features.tolist() == [[60], [120]]
    lists = pd.DataFrame({"x": [[3, 4], [1, 2]]})
    schema = released(category("[1, 2]", "[3, 4]"))
    assert load_queries(lists, schema, OPTIONS).features.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        *((reason.words, reason) for reason in LeftOut if reason not in ("index", "shown")),
        ("an identifier, by its name", LeftOut.IDENTIFIER),
        ("an identifier: text that almost never repeats", LeftOut.NEVER_REPEATS),
        ("text that almost never repeats, such as 'empty'", LeftOut.NEVER_REPEATS),
    ],
)
def test_stored_words_give_the_reason_for_leaving_out(words, reason):
    schema = released(NUMBER, left_out={"z": words})
    assert (schema.left_out, schema.left_out_reasons) == ({"z": words}, {"z": reason})


def test_leaving_out_extends_a_copy(read):
    schema = read(TABLE).schema
    extended = schema.leaving_out(["w"], LeftOut.ROW_COUNTER)
    assert extended.left_out == {"id": "an identifier", "w": "a row counter"}
    assert extended.left_out_reasons == {"id": LeftOut.IDENTIFIER, "w": LeftOut.ROW_COUNTER}
    assert list(schema.left_out) == list(schema.left_out_reasons) == ["id"]
