import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_features, load_queries
from knnexp.data.validation import Validation
from knnexp.messages import KnnexpError

ROWS = 24
EVERY = {"parquet", "xlsx", "csv"}
# How a column is drawn, and the formats that can hold it.
COLUMNS = {
    "float": (lambda rng: rng.normal(size=ROWS).round(6) * 2.0 ** rng.integers(9), EVERY),
    "integer": (lambda rng: pd.array(rng.integers(-99, 10**6, ROWS)), EVERY),
    "boolean": (lambda rng: pd.array(rng.random(ROWS) < 0.5), EVERY),
    "word": (lambda rng: rng.choice(["piña", "a, b", 'say "x"', "None"], ROWS), EVERY),
    "zip": (lambda rng: rng.choice(["02134", "00501", "10001"], ROWS), EVERY),
    "day": (lambda rng: pd.to_datetime(rng.integers(20_000, size=ROWS), unit="D").date, EVERY),
    "moment": (lambda rng: pd.to_datetime(rng.integers(10**9, size=ROWS), unit="s"), EVERY),
    "clock": (lambda rng: pd.to_datetime(rng.integers(86_400, size=ROWS), unit="s").time, EVERY),
    "wait": (lambda rng: pd.to_timedelta(rng.integers(10**6, size=ROWS), unit="s"), EVERY),
    "decimal": (lambda rng: [Decimal(int(n)) / 100 for n in rng.integers(999, size=ROWS)], EVERY),
    "zoned": (
        lambda rng: pd.to_datetime(rng.integers(10**9, size=ROWS), unit="s", utc=True).tz_convert(
            "America/Lima"
        ),
        {"parquet", "csv"},
    ),
    "code": (lambda rng: pd.Categorical(rng.choice(["007", "7", "NA", "na"], ROWS)), {"parquet"}),
    "rank": (
        lambda rng: pd.Categorical(rng.choice(list("SML"), ROWS), list("XSML"), ordered=True),
        {"parquet"},
    ),
    "vector": (lambda rng: rng.normal(size=(ROWS, 3)).tolist(), {"parquet"}),
}


def write_workbook(frame, path):
    """pandas would write times of day as text, and durations as bare numbers."""
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]:
        book.active.append(row)
    book.save(path)


WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": write_workbook,
    "csv": lambda frame, path: frame.to_csv(path, index=False),
}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_table_of_the_dataframe(read, ask, tmp_path, form, seed):
    rng = np.random.default_rng(seed)
    held = [name for name, (_, formats) in COLUMNS.items() if form in formats]
    frame = pd.DataFrame({name: COLUMNS[name][0](rng) for name in rng.choice(held, 7, False)})
    frame["y"] = COLUMNS[["float", "boolean", "word", "integer"][seed % 4]][0](rng)
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    WRITERS[form](frame, path := tmp_path / f"t.{form}")
    expected, found = read(frame), read(path)
    assert len(expected.schema.features) >= 7
    assert found.fingerprints() == expected.fingerprints()
    assert found.positions.tolist() == expected.positions.tolist()
    for training, rows in ((frame, path), (path, frame)):
        asked = ask(training, rows).features
        np.testing.assert_array_equal(asked[expected.positions], expected.features)


def test_declared_categories_are_taken_as_written(read):
    codes = ["007", "7", "NA", "SHH", "Shh"]
    table = read(pd.DataFrame({"x": pd.Categorical(codes), "y": pd.Categorical(codes)}))
    assert table.schema.features[0].categories == table.schema.classes == codes


def test_typed_cells_keep_their_values_beside_text(read):
    frame = pd.DataFrame(
        {
            "exact": [Decimal("1.234"), Decimal("5.678")],
            "mixed": [1.234, "1.234"],
            "comma": ["2,5", "3"],
            "day": [datetime.date(1970, 1, 2), "13/01/1970"],
            "y": "a",
        }
    )
    assert read(frame).features.tolist() == [[1.234, 1.234, 2.5, 1], [5.678, 1234, 3, 12]]


def test_lists_of_one_length_become_columns(read):
    table = read(pd.DataFrame({"v": [[1, None], None, [3, 4.5]], "w": 0, "y": "a"}))
    assert [column.name for column in table.schema.features] == ["v[0]", "v[1]", "w"]
    np.testing.assert_array_equal(table.features[:, :2], [[1, np.nan], [np.nan] * 2, [3, 4.5]])
    uneven = read(pd.DataFrame({"v": [[1, 2], [3]], "y": "a"}))
    assert uneven.schema.features[0].categories == ["[1, 2]", "[3]"]


def test_a_time_zone_needs_no_database(read):
    zone = datetime.timezone(datetime.timedelta(hours=6, seconds=30))  # which Arrow cannot name
    times = pd.to_datetime(["1970-01-02 06:00:30"]).tz_localize(zone)
    assert read(pd.DataFrame({"at": times, "y": "a"})).features.tolist() == [[1]]


def features_of(frame, split=None, **keys):
    return load_features(
        frame, TableOptions(**keys), split and Validation(method="group", column=split)
    )


def test_an_estimator_uses_every_column_as_it_is():
    frame = pd.DataFrame(
        {
            "index": range(12),
            "zone_id": [1, 2] * 6,
            "y": np.arange(12).astype(object),
            "name": [f"n{i}" for i in range(12)],
            "price": ["1,5", "NA", "Shh", "shh"] * 3,
            "blank": np.nan,
        }
    )
    table = features_of(frame)
    kinds = {column.name: column.kind for column in table.schema.features}
    assert list(kinds) == list(frame)
    assert [name for name in kinds if kinds[name] == "category"] == ["name", "price"]
    assert table.schema.features[4].categories == ["1,5", "NA", "Shh", "shh"]
    assert (table.schema.target, table.target.tolist(), table.notices) == ("y", [0] * 12, [])
    asked = load_queries(frame.iloc[:, ::-1], table.schema, TableOptions())
    np.testing.assert_array_equal(asked.features, table.features)


@pytest.mark.parametrize("labels", [[0, 1], pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])])
def test_an_estimator_fitted_on_booleans_takes_numbers(labels):
    frame = pd.DataFrame([[True, False], [False, False]], columns=labels)
    table = features_of(frame)
    asked = load_queries(frame.astype(float), table.schema, TableOptions())
    assert table.features.tolist() == asked.features.tolist() == [[1, 0], [0, 0]]
    assert not table.schema.categorical.any()


def test_an_estimator_follows_its_dataset_keys():
    frame = pd.DataFrame(
        {
            "who": ["p", "q", "p"],
            "part": [3, 2, 1],
            "w": ["1,5", None, "2"],
            "day": ["02/01/1970", None, "03/01/1970"],
            "size": ["L", None, "S"],
            0: [-1, None, 5],
        }
    )
    keys = {"id": "who", "decimal": ",", "ordered": {"size": ["S", "L"]}, "missing": {0: [-1]}}
    for date_format in ("%d/%m/%Y", {"day": "%d/%m/%Y"}):
        table = features_of(frame, "part", date_format=date_format, **keys)
        np.testing.assert_array_equal(table.features, [[1.5, 1, 1, np.nan], [2, 2, 0, 5]])
        assert (table.positions.tolist(), table.split.tolist()) == ([0, 2], [3, 1])
        assert table.names.tolist() == ["p", "p"]


def test_an_estimator_refuses_infinity():
    with pytest.raises(KnnexpError, match="row 2, column '0': 'inf'"):
        features_of(pd.DataFrame([1, np.inf]))
