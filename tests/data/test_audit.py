import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn import datasets

from knnexp.data.audit import audit
from knnexp.data.folds import make_folds
from knnexp.data.validation import Validation

ROWS = 300
RNG = np.random.default_rng(0)
BASE = pd.DataFrame(RNG.normal(size=(ROWS, 3)), columns=list("uvw"))
BASE["y"] = np.where(BASE.u + RNG.normal(size=ROWS) > 0, "yes", "no")
UNIFORM = RNG.random(ROWS)
FIFTH = np.arange(ROWS) % 5 == 0


@pytest.fixture
def fixes(read):
    def fixes(frame, validation="auto", unscaled=False, **keys):
        validation = Validation.model_validate(validation)
        table = read(frame, split_column=validation.column, **keys)
        notices = audit(*make_folds(table, validation, 0, ["accuracy"]), unscaled=unscaled)
        assert all(notice.warning for notice in notices)
        return [notice.fix for notice in notices]

    return fixes


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_no_alarm_on_clean_tables(fixes, name):
    assert (
        fixes(getattr(datasets, f"load_{name}")(as_frame=True).frame, "kfold", target="target")
        == []
    )


@pytest.mark.parametrize(
    ("frame", "fix"),
    [
        (BASE.assign(x=BASE.y.map({"yes": "paid", "no": "due"})), "ignore: [x]"),
        (BASE.assign(x=UNIFORM + (BASE.y == "yes")), "ignore: [x]"),
        (BASE.assign(x=np.where(BASE.y == "yes", UNIFORM, np.nan)), "ignore: [x]"),
        (BASE.sort_values("y").assign(**{"row, no.": range(ROWS)}), 'ignore: ["row, no."]'),
        (BASE.assign(x=UNIFORM, y=np.exp(5 * UNIFORM)), "ignore: [x]"),
        (BASE.assign(x=np.where(FIFTH, -200, 12 * UNIFORM)), "missing: {x: [-200]}"),
        (BASE.assign(x=np.where(FIFTH, -999, 9000 * UNIFORM)), "missing: {x: [-999]}"),
        (BASE.assign(x=np.where(FIFTH, 99, np.ceil(10 * UNIFORM))), "missing: {x: [99]}"),
        (BASE.assign(x=np.where(FIFTH, 0, 60 + 40 * UNIFORM)), "missing: {x: [0]}"),
    ],
)
def test_a_warning_comes_with_the_line_that_mends_it(fixes, frame, fix):
    assert fixes(frame) == [fix]
    assert fixes(frame, **yaml.safe_load(fix)) == []


@pytest.mark.parametrize(
    "values",
    [np.where(FIFTH, 50 + UNIFORM, 0), np.round(2 * BASE.v).clip(-1), np.floor(10 * UNIFORM) - 1],
)
def test_ordinary_extremes_are_not_codes(fixes, values):
    assert fixes(BASE.assign(x=values)) == []


def test_a_wide_column_swamps_only_the_unscaled_distance(fixes):
    frame = BASE.assign(x=1000 * UNIFORM)
    assert fixes(frame, unscaled=True) == ["scalers: [standard]"]
    assert fixes(frame) == fixes(BASE, unscaled=True) == []
    assert fixes(frame, unscaled=True, weights={"x": 1e-5}) == []


@pytest.mark.parametrize("validation", ["kfold", "loo", "holdout"])
def test_copies_that_span_chosen_folds(fixes, validation):
    frame = pd.concat([BASE, BASE[:60]])
    assert fixes(frame, validation) == ["validation: auto"]
    assert fixes(frame) == []


def test_rows_in_date_order(fixes):
    frame = BASE.assign(day=pd.date_range("2024-01-01", periods=ROWS))
    fix = "validation: {method: time, column: day}"
    assert fixes(frame) == fixes(frame[::-1]) == [fix]
    assert fixes(frame, **yaml.safe_load(fix)) == fixes(frame.sample(frac=1, random_state=0)) == []
