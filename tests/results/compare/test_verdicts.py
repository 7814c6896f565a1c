"""What the verdicts of `knnexp compare` allow for, as compare.json holds them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import knnexp

PLAIN = {
    "metrics": "euclidean",
    "scalers": "none",
    "votes": "majority",
    "validation": {"method": "kfold", "folds": 5},
    "references": "none",
}


def store(name, frame, **keys):
    config = PLAIN | {"name": name, "dataset": {"target": "y"}} | keys
    return knnexp.run(config, data=frame, out=name, report=False, jobs=1)


@pytest.fixture
def compared(cli):
    def compare(*arguments):
        cli("compare", *arguments, "--out", "comparison")
        return json.loads(Path("comparison/compare.json").read_bytes())

    return compare


def regression_table(seed, rows=60):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=[*"uvw"])
    return frame.assign(y=frame["u"] + random.normal(0, 0.5, rows))


def test_copies_of_a_row_count_once_in_the_test_on_the_rows(compared):
    frame = pd.concat([regression_table(0, rows=40)] * 3, ignore_index=True)
    errors = {}
    for name, k in [("small", 8), ("large", 29)]:
        held_out = store(name, frame, k=k, scores="mae", validation="loo").predictions
        errors[name] = (held_out["prediction"] - held_out["actual"]).abs()[:40]
    (pair,) = compared("small", "large")["pairs"]

    statistic = stats.ttest_rel(errors["large"], errors["small"]).statistic
    widening = np.sqrt(1 + 120 / 119)  # for the training rows that the folds share
    assert pair["p_value"] == pytest.approx(2 * stats.t.sf(abs(statistic) / widening, 39), rel=1e-4)


def store_study(metrics, units):
    """Store a run on one regression table for each unit that its target is measured in."""
    datasets = []
    for seed, unit in enumerate(units):
        frame = regression_table(seed)
        frame.assign(y=frame["y"] * unit).to_csv(f"table{seed}.csv", index=False)
        datasets.append({"path": f"table{seed}.csv", "target": "y"})
    config = PLAIN | {"datasets": datasets, "k": 5, "metrics": metrics, "scores": "rmse"}
    knnexp.run(config, out="study", report=False, jobs=1)


def test_the_lowest_error_ranks_first_over_datasets(compared):
    store_study(["euclidean", "hamming"], units=[1, 1, 1])
    ranks = compared("study", "--by", "metric")["ranks"]
    assert [(rank["label"], rank["wins"]) for rank in ranks] == [("euclidean", 3), ("hamming", 0)]


def test_errors_in_different_units_are_tested_as_shares_of_their_size(compared):
    store_study(["euclidean", "manhattan"], units=10.0 ** np.arange(6))
    across = compared("study", "--by", "metric")["across"]

    errors = np.array(across["scores"])
    gaps = errors[:, 0] - errors[:, 1]
    expected = stats.wilcoxon(gaps / errors.mean(axis=1)).pvalue
    assert expected != pytest.approx(stats.wilcoxon(gaps).pvalue)
    assert across["pairs"][0]["p_value"] == pytest.approx(expected)
