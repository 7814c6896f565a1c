import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import knnexp
from knnexp.messages import KnnexpError
from knnexp.results.compare import pairs as pairs_module
from knnexp.results.compare.compare import compare
from knnexp.results.compare.significance import holm

HOLDOUT = {"method": "holdout", "fraction": 0.4}


def test_folds_get_the_corrected_t_test(sweep, blobs):
    frames, validation = (blobs(0.5), blobs(0.9, 1)), {"method": "kfold", "folds": 5, "repeats": 3}
    (pair,) = compare([sweep(frame, k=3, validation=validation) for frame in frames]).pairs
    splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
    a, b = (
        cross_val_score(KNeighborsClassifier(3), f.drop(columns="y"), f["y"], cv=splitter)
        for f in frames
    )
    se = np.sqrt((1 / 15 + 20 / 80) * np.var(b - a, ddof=1))
    assert pair.difference == pytest.approx(np.mean(b - a))
    assert pair.p_value == pytest.approx(2 * stats.t.sf(abs(np.mean(b - a)) / se, 14))
    assert pair.interval == pytest.approx(stats.t.interval(0.95, 14, np.mean(b - a), se))


@pytest.mark.parametrize(
    ("validation", "widening"), [("loo", 1 + 100 / 99), (HOLDOUT, 1 + 40 / 60)]
)
def test_one_split_gets_a_paired_test_on_the_rows(validation, widening, sweep, blobs):
    records = [sweep(f, k=3, validation=validation) for f in (blobs(0.5), blobs(0.9, 1))]
    (pair,) = compare(records).pairs
    a, b = (record.datasets[0].out_of_fold.value[0].astype(float) for record in records)
    t = stats.ttest_rel(b, a).statistic / np.sqrt(widening)
    assert pair.p_value == pytest.approx(2 * stats.t.sf(abs(t), len(a) - 1))
    assert "approximate" in pair.test


@pytest.mark.parametrize("validation", ["auto", "loo", HOLDOUT])
def test_equal_results_get_p_of_one(validation, sweep, blobs):
    (pair,) = compare([sweep(blobs(), validation=validation)] * 2).pairs
    assert (pair.difference, pair.p_value, pair.better) == (0, 1, None)
    assert pair.a != pair.b


@pytest.mark.parametrize("score", ["accuracy", "brier", "roc_auc", "macro_f1"])
@pytest.mark.parametrize("validation", ["auto", "loo"])
def test_a_real_gap_is_found_in_either_order(score, validation, sweep, blobs):
    keys = {"scores": [score], "validation": validation}
    weak, strong = sweep(blobs(0), name="weak", **keys), sweep(blobs(3), name="strong", **keys)
    (forth,), (back,) = compare([weak, strong]).pairs, compare([strong, weak]).pairs
    assert forth.better == back.better == "strong"
    assert forth.p_value == pytest.approx(back.p_value)
    assert (forth.difference < 0) == (score == "brier")


def test_runs_that_cannot_be_paired_say_why(sweep, blobs):
    others = {
        "different folds": sweep(blobs(), seed=1),
        "different rows": sweep(blobs(rows=80)),
        "labels differ": sweep(blobs().iloc[::-1]),
        "not scored in both": sweep(blobs(), scores=["mcc"]),
    }
    for reason, other in others.items():
        comparison = compare([sweep(blobs()), other])
        (pair,) = json.loads(comparison.model_dump_json(), parse_constant=pytest.fail)["pairs"]
        assert (pair["paired"], pair["p_value"]) == (False, None)
        assert reason in pair["verdict"]


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert holm([0.6, 0.7]) == [1, 1]


def test_by_metric_sets_the_best_of_each_against_the_others(sweep, blobs, monkeypatch):
    record = sweep(blobs(2), metrics=["euclidean", "manhattan", "hamming"], validation="loo")
    comparison = compare([record], by="metric")
    best = record.datasets[0].results().groupby("metric")["validation"].max()
    assert {c.label: c.validation for c in comparison.boards[0].contenders} == best.to_dict()
    assert [pair.better is not None for pair in comparison.pairs] == [False, True, True]
    assert [pair.p_holm for pair in comparison.pairs] == holm([p.p_value for p in comparison.pairs])

    monkeypatch.setattr(pairs_module, "ALL_PAIRS_UP_TO", 2)
    fewer = compare([record], by="metric").pairs
    smallest = min(fewer, key=lambda pair: pair.p_value)
    assert len(fewer) == 2
    assert smallest.p_holm == pytest.approx(3 * smallest.p_value, abs=0)


def test_by_metric_counts_equal_results_once_and_says_so(sweep, blobs):
    usual, mine = sweep(blobs(), name="a"), sweep(blobs(), metrics=["euclidean", "manhattan"])
    comparison = compare([usual, mine], by="metric")
    (pair,) = comparison.pairs
    assert "so it counts once" in comparison.notes[0]
    assert (pair.a, pair.b, pair.paired) == ("euclidean", "manhattan", True)
    (pair,) = compare([usual, sweep(blobs(seed=1), name="b")], by="metric").pairs
    assert (pair.a, pair.b) == ("euclidean (a)", "euclidean (b)")


def test_one_run_alone_needs_by(sweep, blobs):
    with pytest.raises(KnnexpError, match="--by metric"):
        compare([sweep(blobs())])
    assert "only one vote" in compare([sweep(blobs())], by="vote").notes[0]


def test_what_differs_is_listed(sweep, blobs):
    first, second = sweep(blobs(), k="1..9"), sweep(blobs().drop(columns="w"), k=[1, 5])
    second.manifest.plugins["mine"] = "1.0"
    found = {(d.section, d.key): d.values for d in compare([first, second]).differences}
    assert found.pop(("data", "features fingerprint"))
    assert found == {
        ("config", "k"): ["1..9", "1, 5"],
        ("data", "columns not in every run"): ["w", "none"],
        ("plugins", "mine"): ["(not set)", "1.0"],
    }


def test_several_datasets_give_mean_ranks(blobs, tmp_path):
    for seed in range(3):
        blobs(2, seed).to_csv(tmp_path / f"table{seed}.csv", index=False)
    datasets = [{"path": str(path), "target": "y"} for path in sorted(tmp_path.iterdir())]
    config = {"datasets": datasets, "k": 3, "scalers": ["none"], "votes": ["majority"]}
    good, bad = (knnexp.run(config | {"name": m, "metrics": [m]}) for m in ("euclidean", "hamming"))
    comparison = compare([bad._result, good._result, good._result])
    assert [board.dataset for board in comparison.boards] == ["table0", "table1", "table2"]
    assert [(rank.mean_rank, rank.wins) for rank in comparison.ranks] == [
        (1.5, 3),
        (1.5, 3),
        (3, 0),
    ]


def test_rounding_noise_is_no_difference_and_a_time_is_kept_short(sweep, blobs):
    a, b = sweep(blobs()), sweep(blobs())
    b.datasets[0].fold_scores["accuracy"] += 3e-16
    a.folder, b.folder = Path("2030-01-02_03-04-05_678901"), Path("scaled")
    (pair,) = compare([a, b]).pairs
    assert (pair.difference, pair.p_value) == (0, 1)
    assert pair.verdict == "01-02_03-04-05 and scaled score the same."
