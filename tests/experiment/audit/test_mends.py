"""What is plainly wrong is mended and named, and what is only suspect gets both figures."""

import numpy as np
import pandas as pd
import pytest
import yaml

import knnexp
from knnexp.report.summary import Summary

ROWS = 300
RANDOM = np.random.default_rng(0)
BASE = pd.DataFrame(RANDOM.normal(size=(ROWS, 3)), columns=[*"uvw"])
BASE["y"] = np.where(BASE.u + RANDOM.normal(size=ROWS) > 0, "yes", "no")
UNIFORM = RANDOM.random(ROWS)
VALUES = BASE.assign(y=np.exp(BASE.u + UNIFORM))
FIFTH = np.arange(ROWS) % 5 == 0


def headline(found):
    return Summary(found.run, found).headline[0]


@pytest.mark.parametrize(
    ("frame", "columns"),
    [
        (BASE.sort_values("y"), {"序号": range(1, ROWS + 1)}),
        (BASE.sort_values("y"), {"lfd": np.delete(np.arange(5000, 5003 + ROWS), [7, 8, 90])}),
        (BASE, {"x": BASE.y.map({"yes": "paid", "no": "due"})}),
        (BASE, {"is_yes": BASE.y == "yes", "is_no": 1 * (BASE.y == "no")}),
        (VALUES, {"x": np.log(VALUES.y)}),
    ],
    ids=["counter", "counter with holes", "relabelling", "one-hot", "logarithm"],
)
def test_what_is_no_feature_is_left_out_until_features_names_it(audited, frame, columns):
    found = audited(frame.assign(**columns))
    assert found.columns == [*"uvw"]
    assert found.recommended.validation == audited(frame).recommended.validation
    assert any(repr(min(columns)) in notice.text for notice in Summary(found.run, found).doubts)
    every = [*"uvw", *columns]
    assert audited(frame.assign(**columns), dataset={"features": every}).columns == every


def test_the_headline_names_a_column_that_restated_the_target(audited):
    assert "without 'x'" in headline(audited(BASE.assign(x=BASE.y + "!")))


def test_a_short_run_of_doses_is_no_counter(audited):
    assert "dose" in audited(BASE[:30].assign(dose=range(1, 31))).columns


def test_a_test_table_need_not_have_what_was_left_out(audited):
    assert audited(BASE[:200].assign(No=range(200)), BASE[200:]).recommended.test > 0.6


def test_a_counter_hides_no_copies(audited):
    found = audited(pd.concat([BASE, BASE[:100]]).assign(No=range(ROWS + 100)))
    assert "duplicate rows kept together" in found.info.splits.description


LEVELS = RANDOM.integers(3, size=(2, ROWS)).astype(str)


@pytest.mark.parametrize(
    ("frame", "suspects"),
    [
        (BASE.assign(x=UNIFORM + (BASE.y == "yes")), ["x"]),
        (BASE.assign(x=np.where(BASE.y == "yes", UNIFORM, np.nan)), ["x"]),
        (BASE.assign(y=BASE.u + BASE.v), ["u", "v"]),
        (BASE.assign(a="a" + LEVELS[0], b="b" + LEVELS[1], y=LEVELS[0] + "-" + LEVELS[1]), [*"ab"]),
    ],
    ids=["nearly", "by its gaps", "a sum", "joined"],
)
def test_a_suspect_stays_and_the_figure_without_it_leads(audited, frame, suspects):
    found, without = audited(frame), audited(frame.drop(columns=suspects))
    assert set(suspects) <= set(found.columns)
    assert found.info.cautious.value == pytest.approx(without.recommended.corrected, rel=0.1)
    assert f"{found.info.cautious.value:.3f} without '{suspects[0]}'" in headline(found)
    assert [yaml.safe_load(fix) for fix in found.fixes] == [{"ignore": suspects}]


@pytest.mark.parametrize(("column", "code"), [("u", -999), ("v", -200), ("w", 9999), ("y", -999)])
def test_a_plain_code_is_a_gap_until_missing_keeps_it(audited, column, code):
    coded = VALUES.assign(**{column: VALUES[column].mask(FIFTH, code)})

    def missing_cells(found):
        return ROWS - found.info.rows + sum(feature.gaps for feature in found.info.table.features)

    found = audited(coded)
    summary = Summary(found.run, found)
    assert missing_cells(found) == FIFTH.sum()
    assert str(code) in " ".join(line.text for line in [*summary.columns(), *summary.doubts])
    assert missing_cells(audited(coded, dataset={"missing": {column: []}})) == 0


def test_a_code_in_new_rows_is_a_gap_too_in_any_column():
    frame = VALUES.assign(u=VALUES.u.mask(FIFTH, -999))
    run = knnexp.run({"dataset": {"target": "y"}, "k": 3, "metrics": "manhattan"}, data=frame)
    coded, gappy = (run.predict(frame[1:9].assign(v=gap)) for gap in (-999, np.nan))
    assert coded["prediction"].tolist() == gappy["prediction"].tolist()


@pytest.mark.parametrize(
    ("values", "fix"),
    [
        (np.where(FIFTH, 0, 60 + 40 * UNIFORM), "missing: {x: [0]}"),
    ],
)
def test_a_doubtful_code_is_kept_and_comes_with_the_line_that_mends_it(audited, values, fix):
    assert audited(BASE.assign(x=values)).fixes == [fix]
    assert audited(BASE.assign(x=values), dataset=yaml.safe_load(fix)).fixes == []


@pytest.mark.parametrize(
    "values",
    [
        np.where(FIFTH, 50 + UNIFORM, 0),
        np.round(2 * BASE.v).clip(-1),
        np.floor(10 * UNIFORM) - 1,
        np.floor(3 * UNIFORM),
    ],
)
def test_ordinary_extremes_are_not_codes(audited, values):
    found = audited(BASE.assign(x=values))
    assert (found.fixes, found.info.table.features[-1].gaps) == ([], 0)


def test_a_ceiling_that_tells_the_class_stays_a_number(audited):
    gains = np.where(FIFTH & (BASE.y == "yes"), 99999, np.round(9000 * UNIFORM))
    assert audited(BASE.assign(x=gains)).info.table.features[-1].gaps == 0


def test_rows_that_are_simply_common_are_no_copies(audited):
    zeros = pd.DataFrame({"u": [0.0] * 200, "v": 0.0, "w": 0.0, "y": "no"})
    found = audited(pd.concat([BASE, zeros]).sample(frac=1, random_state=0))
    assert "copies" not in found.info.splits.description
    assert found.recommended.corrected > found.info.baseline["accuracy"]


@pytest.mark.parametrize("validation", ["kfold", "loo", "holdout"])
def test_copies_that_span_chosen_folds_are_warned_of(audited, validation):
    frame = pd.concat([BASE, BASE[:60]])
    assert audited(frame, validation=validation).fixes == ["validation: auto"]
    assert audited(frame).fixes == []


def test_copied_test_rows_are_counted_and_not_scored(audited):
    train, fresh = VALUES[:200], VALUES[200:]
    found = audited(train, pd.concat([train[:50], fresh]))
    assert found.recommended.test == audited(train, fresh).recommended.test
    assert any("50 are copies" in notice.text for notice in found.info.notices)
    assert audited(train, train[:50]).recommended.test is None
    assert audited(train, train[:50], {"score_copies": True}, k=1).recommended.test == 0


def test_a_test_score_below_the_interval_leads(audited):
    found = audited(VALUES[:200], VALUES[200:].assign(y=lambda t: t.y + 30))
    assert headline(found).startswith(f"Expect RMSE {found.recommended.test:.3f} on rows like")


def test_a_wide_column_swamps_only_the_unscaled_distance(audited):
    frame = BASE.assign(x=1000 * UNIFORM)
    assert audited(frame, scalers="none").fixes[-1:] == ["scalers: [standard]"]
    assert audited(frame).fixes == audited(BASE, scalers="none").fixes == []
    assert audited(frame, dataset={"weights": {"x": 1e-5}}, scalers="none").fixes == []


def test_a_warning_reaches_python_at_the_callers_line():
    config = {"dataset": {"target": "y"}, "k": 1, "metrics": "euclidean", "scalers": "standard"}
    with pytest.warns(knnexp.KnnexpWarning, match="only restates") as caught:
        knnexp.run(config, data=BASE.assign(x=BASE.y + "!"))
    assert [warning.filename for warning in caught] == [__file__]
