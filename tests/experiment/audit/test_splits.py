"""Each plausible kind of new row gets its figure, and no column is split by on its name alone."""

import numpy as np
import pandas as pd
import pytest

from knnexp.report.summary import Summary

RANDOM = np.random.default_rng(0)
ROWS = 400
PLAIN = pd.DataFrame(RANDOM.normal(size=(ROWS, 2)), columns=["u", "v"])
PLAIN["y"] = PLAIN["u"] + RANDOM.normal(0, 0.3, ROWS)
PATIENT = np.arange(ROWS) % 80
VISITS = pd.DataFrame(RANDOM.normal(size=(80, 3))[PATIENT] + RANDOM.normal(0, 0.02, (ROWS, 3)))
VISITS = VISITS.add_prefix("x").assign(patient_id=PATIENT, y=np.where(PATIENT % 2, "ill", "well"))
DAYS = pd.date_range("2023-01-01", periods=ROWS)
DRIFTING = PLAIN.assign(date=DAYS, y=PLAIN["y"] + np.linspace(0, 8, ROWS))


def lines(found):
    return {(split.method, split.column): split.value for split in found.info.other_splits}


@pytest.mark.parametrize(
    ("frame", "keys"),
    [
        (VISITS, {"ignore": "patient_id"}),
        (VISITS, {"show": "patient_id"}),
        (VISITS, {"features": ["x0", "x1", "x2"]}),
        (VISITS.set_index("patient_id"), {}),
    ],
    ids=["ignored", "shown", "not listed", "index"],
)
def test_an_identifier_that_is_no_feature_still_splits_the_folds(audited, frame, keys):
    found = audited(frame, dataset=keys)
    assert (found.info.splits.method, found.info.splits.column) == ("group", "patient_id")
    assert found.recommended.corrected < 0.7 < 0.9 < lines(found)["shuffle", None]


def test_shuffle_is_obeyed_without_a_warning(audited):
    found = audited(VISITS, validation="shuffle")
    assert (found.info.splits.method, found.fixes) == ("kfold", [])
    assert found.recommended.corrected > 0.9


def test_an_ignored_date_still_splits_the_folds(audited):
    drifting_columns = DRIFTING.assign(v=PLAIN["v"] / 20 + np.linspace(0, 8, ROWS))
    assert audited(drifting_columns, dataset={"ignore": "date"}).info.splits.method == "time"


@pytest.mark.parametrize(
    "columns",
    [
        {"customer_id": RANDOM.integers(4000, size=ROWS)},
        {"Unnamed: 0": np.arange(ROWS) % 40},
    ],
    ids=["repeats by chance", "an index that starts again"],
)
def test_a_weak_identifier_hides_no_drift(audited, columns):
    found = audited(DRIFTING.assign(**columns))
    assert found.info.splits.method == "time"
    assert "date" in found.columns


@pytest.mark.parametrize(
    "codes",
    [np.where(np.arange(ROWS) % 2, 0, np.arange(ROWS) % 30), np.arange(ROWS) % 4],
    ids=["mostly one value", "four values"],
)
def test_an_identifier_that_is_no_subject_is_a_category(audited, codes):
    found = audited(PLAIN.assign(store_id=codes))
    assert found.info.splits.method == "kfold"
    assert found.info.table.features[-1].kind == "category"


def test_a_name_alone_makes_no_clock(audited):
    found = audited(PLAIN.rename(columns={"u": "T"}))
    assert (found.info.splits.method, found.info.other_splits) == ("kfold", [])
    assert "T" in found.columns


def test_only_parts_that_belong_together_make_a_clock(audited):
    years = RANDOM.integers(1900, 2000, ROWS)
    houses = PLAIN.assign(Year_Built=years, Mo_Sold=RANDOM.integers(1, 13, ROWS))
    houses["y"] += years / 10
    found = audited(houses)
    assert (found.info.splits.method, found.info.other_splits) == ("kfold", [])


def test_the_flag_of_a_date_in_parts_gives_the_same_folds(audited):
    frame = DRIFTING.drop(columns="date").assign(year=DAYS.year, month=DAYS.month)
    guessed = audited(frame)
    asked = audited(frame, validation={"method": "time", "column": guessed.info.splits.column})
    assert guessed.info.splits.column == "year,month"
    assert asked.info.fingerprints == guessed.info.fingerprints


@pytest.mark.parametrize(("is_even", "method"), [(True, "group"), (False, "kfold")])
def test_an_unnamed_column_leads_only_with_groups_of_one_size(audited, is_even, method):
    company = PATIENT if is_even else np.minimum(RANDOM.geometric(0.05, ROWS), 79)
    frame = VISITS.iloc[company].drop(columns="patient_id").reset_index(drop=True)
    frame[["x0", "x1", "x2"]] += RANDOM.normal(0, 0.02, (ROWS, 3))
    found = audited(frame.assign(company=[f"c{code}" for code in company]))
    assert found.info.splits.method == method
    assert ("company" in found.columns) != is_even
    if not is_even:
        assert ("--group company") in [
            flag for *_, flag in Summary(found.run, found).kinds_of_row()
        ]


def test_many_subjects_stay_together_though_it_makes_no_difference(audited):
    assert audited(PLAIN.assign(patient_id=PATIENT)).info.splits.method == "group"


def test_a_few_periods_have_a_headline_whose_interval_starts_above_zero(audited):
    frame = DRIFTING.drop(columns="date").assign(year=2020 + np.arange(ROWS) // 100)
    best = audited(frame, validation={"method": "time", "column": "year"}).recommended
    assert 0 < best.interval[0] < best.corrected < best.interval[1]


def test_equal_rows_of_different_subjects_are_no_copies(audited):
    frame = pd.concat([PLAIN[:100]] * 4).assign(person=np.arange(ROWS) // 2)
    assert audited(frame, validation={"method": "group", "column": "person"}).fixes == []


def test_a_table_whose_only_feature_is_the_subject_is_scored(audited):
    random = np.random.default_rng(0)
    artist = np.repeat(np.arange(60), random.geometric(0.1, 60))
    names = [f"a{number}" for number in artist]
    frame = pd.DataFrame({"artist": names, "y": np.where(artist % 2, "oil", "ink")})
    assert ("group", "artist") not in lines(audited(frame))
