"""How sure a prediction is: its interval, and whether its row is unfamiliar."""

import numpy as np
import pandas as pd
import pytest

import knnexp

PLAIN = {
    "dataset": {"target": "y"},
    "metrics": "euclidean",
    "scalers": "standard",
    "votes": "distance",
}


def uneven(rows, seed):
    """The noise grows fourfold along `spread`, which says nothing of the value."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 3)), columns=["a", "b", "spread"])
    noise = random.normal(0, 0.25 * (1 + 3 * frame["spread"]))
    return frame.assign(y=3 * frame["a"] + np.sin(5 * frame["b"]) + noise)


@pytest.mark.parametrize("config", [PLAIN, {"dataset": {"target": "y"}}], ids=["single", "blend"])
def test_an_interval_covers_its_share_of_fresh_rows(config):
    run, fresh = knnexp.run(config, data=uneven(1500, 0)), uneven(5000, 1)
    for keys in ({}, {"k": 7}):
        said = run.predict(fresh, interval=0.9, **keys)
        inside = fresh["y"].between(said["low"], said["high"])
        assert 0.88 <= inside.mean() <= 0.93


@pytest.mark.parametrize(
    ("labels", "level", "message"),
    [
        (False, 90, "between 0 and 1"),
        (False, 0.999, "needs 999 held-out"),
        (True, 0.9, "regression"),
    ],
)
def test_an_interval_that_cannot_be_given_is_refused(labels, level, message):
    frame = uneven(60, 0)
    run = knnexp.run(PLAIN, data=frame.assign(y=frame["y"] > 1) if labels else frame)
    with pytest.raises(knnexp.KnnexpError, match=message):
        run.predict(frame, interval=level)


@pytest.fixture(scope="module")
def run():
    return knnexp.run(PLAIN, data=uneven(400, 0))


@pytest.mark.filterwarnings("error")
def test_fresh_rows_are_familiar(run):
    assert run.predict(uneven(1000, 1))["unfamiliar"].mean() < 0.03


@pytest.mark.parametrize("change", [lambda b: 100 * b + 5, lambda b: np.nan], ids=["units", "gaps"])
def test_a_column_in_other_units_or_of_gaps_alone_is_named(run, change):
    with pytest.warns(knnexp.KnnexpWarning, match="'b'"):
        said = run.predict(uneven(20, 1).assign(b=lambda rows: change(rows["b"])))
    assert said["unfamiliar"].all()


def test_a_row_within_every_range_may_still_be_far_from_all():
    frame = uneven(400, 0).assign(b=lambda rows: rows["a"] + rows["b"] / 50)
    asked = pd.DataFrame({"a": [0.5, 0.05], "b": [0.51, 0.95], "spread": 0.5})
    assert knnexp.run(PLAIN, data=frame).predict(asked)["unfamiliar"].tolist() == [False, True]
