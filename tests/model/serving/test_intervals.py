"""Answers and bounds keep the target's sign, and hold at both ends of its range."""

import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.model.serving.intervals import Intervals

RANDOM = np.random.default_rng(0)


def prices(count):
    frame = pd.DataFrame(RANDOM.normal(size=(count, 2)), columns=["u", "v"])
    return frame.assign(y=np.exp(frame["u"] + RANDOM.normal(0, 0.4, count)))


def test_the_cheapest_and_the_dearest_fifth_are_both_covered():
    run = knnexp.run({"dataset": {"target": "y"}, "k": 15, "votes": "majority"}, data=prices(2000))
    answers = run.predict(prices(4000), interval=0.9)
    is_covered = answers["y"].between(answers["low"], answers["high"])
    by_fifth = is_covered.groupby(pd.qcut(answers["prediction"], 5), observed=True).mean()
    assert by_fifth.between(0.85, 0.95).all()
    assert (answers["high"] + answers["low"]).mean() > 2 * answers["prediction"].mean()


@pytest.mark.parametrize("sign", [1, -1])
def test_no_answer_or_bound_has_a_new_sign(sign):
    frame = prices(300).assign(y=lambda table: sign * (table["u"] - table["u"].min() + 0.01))
    config = {"dataset": {"target": "y", "features": ["u", "v"]}, "k": 16, "votes": "local_linear"}
    answers = knnexp.run(config, data=frame).predict(frame.assign(u=frame["u"] - 4), interval=0.9)
    assert (sign * answers[["prediction", "low", "high"]] > 0).all(axis=None)


def test_errors_that_keep_growing_widen_the_bounds():
    periods = np.arange(1000) // 200
    errors = RANDOM.normal(size=1000) * (1 + periods)
    low, high = Intervals.fit(RANDOM.random(1000), errors, periods).bounds(RANDOM.random(2000), 0.9)
    next_errors = 6 * RANDOM.normal(size=2000)
    assert np.mean((low <= next_errors) & (next_errors <= high)) == pytest.approx(0.9, abs=0.04)


def test_predict_scores_the_rows_that_have_a_target(cli):
    prices(200).to_csv("table.csv", index=False)
    new = prices(50)
    new.loc[:9, "y"] = None
    new.to_csv("new.csv", index=False)
    cli("run", "table.csv", "--target", "y", "--plain", "--no-report", "--out", "run")
    predicted = cli("predict", "run", "new.csv")
    errors = predicted.table["prediction"].astype(float) - new["y"]
    assert (
        f"40 rows with a known 'y', the RMSE is {np.sqrt((errors**2).mean()):.3f}" in predicted.err
    )
    assert "The run expected" in predicted.err


@pytest.mark.parametrize("keys", [{"samplers": "smote"}, {"votes": "majority(balanced=true)"}])
def test_tilted_shares_are_not_called_probabilities(keys):
    frame = prices(300).assign(y=lambda table: table["y"] > 4)
    run = knnexp.run({"dataset": {"target": "y"}, "k": 5, **keys}, data=frame)
    with pytest.warns(knnexp.KnnexpWarning, match="not probabilities"):
        run.predict(frame[:3])
