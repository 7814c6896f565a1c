"""Where the checks of a table must act, and where they must hold back."""

import json

import numpy as np
import pandas as pd
import pytest

import knnexp

ROWS = 240
PLAIN = {"metrics": "euclidean", "scalers": "standard", "votes": "majority", "k": 3}


@pytest.fixture
def checked(tmp_path):
    """Run a small sweep, and return what run.json says of its dataset."""

    def run(frame, **dataset):
        config = PLAIN | {"dataset": {"target": "y", **dataset}}
        knnexp.run(config, data=frame, out=tmp_path / "run", report=False, jobs=1)
        return json.loads((tmp_path / "run" / "run.json").read_bytes())["datasets"][0]

    return run


def normal_columns():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 3)), columns=[*"uvw"])


def feature_names(dataset):
    return [column["name"] for column in dataset["table"]["features"]]


def fixes(dataset):
    return [notice["fix"] for notice in dataset["notices"] if notice["warning"]]


def test_an_identifier_with_one_value_for_each_class_makes_no_groups(checked):
    labels = np.arange(ROWS) % 6
    frame = normal_columns().assign(
        code=[f"c{label}" for label in labels], y=[f"kind {label}" for label in labels]
    )
    assert checked(frame, id="code")["splits"]["method"] == "kfold"


@pytest.mark.parametrize("order", [["visit_id", "patient_id"], ["patient_id", "visit_id"]])
def test_of_two_nested_identifiers_the_coarser_splits_the_folds(checked, order):
    rows = np.arange(ROWS)
    identifiers = pd.DataFrame({"visit_id": rows // 2, "patient_id": rows // 8})
    frame = identifiers[order].join(normal_columns()).rename(columns={"w": "y"})
    splits = checked(frame)["splits"]
    assert splits["method"] == "group"
    assert "'patient_id'" in splits["reason"]


def test_a_subject_column_that_is_named_as_a_feature_splits_the_folds_and_stays(checked):
    subjects = np.arange(ROWS) % 40
    frame = normal_columns().assign(
        person=[f"p{subject}" for subject in subjects],
        y=np.random.default_rng(1).normal(size=40)[subjects],
    )
    frame[[*"uvw"]] = frame[[*"uvw"]].to_numpy()[subjects] + normal_columns() / 20
    dataset = checked(frame, features=[*"uvw", "person"])
    assert dataset["splits"]["method"] == "group"
    assert feature_names(dataset) == [*"uvw", "person"]


@pytest.mark.parametrize(("is_easy", "expected"), [(True, []), (False, ["ignore: [x]"])])
def test_a_column_is_no_giveaway_where_the_others_do_as_well(checked, is_easy, expected):
    frame, labels = normal_columns(), np.arange(ROWS) % 2
    frame["x"] = labels + np.random.default_rng(1).random(ROWS) / 2
    if is_easy:  # two parallel lines, which neither column tells apart alone
        frame["v"] = frame["u"] + 2 * labels
    frame = frame.drop(columns="w").assign(y=np.where(labels, "yes", "no"))
    assert fixes(checked(frame)) == expected


def test_columns_whose_product_is_the_target_are_suspects(checked):
    frame = np.exp(normal_columns() / 2)
    dataset = checked(frame.assign(y=frame["u"] * frame["v"]))
    assert fixes(dataset) == ["ignore: [u, v]"]
    assert feature_names(dataset) == [*"uvw"]


def test_a_column_that_falls_as_the_target_rises_restates_it(checked):
    frame = normal_columns().rename(columns={"w": "y"})
    assert feature_names(checked(frame.assign(x=np.exp(-frame["y"])))) == ["u", "v"]
