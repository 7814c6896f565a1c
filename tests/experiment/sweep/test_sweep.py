"""Whole sweeps against the plain reference, on data full of ties."""

import logging
import tracemalloc

import numpy as np
import pytest

from knnexp import Metric, Scaler
from tests import reference
from tests.making import folds_of, plan_of, sweep_of, table_of

GRID = {
    "scalers": ["none", "standard", "minmax"],
    "metrics": ["euclidean", "manhattan", "hamming"],
    "votes": ["majority", "distance", "triangular"],
}


def tied_data(seed, count, regression=False):
    random = np.random.default_rng(seed)
    features = random.integers(3, size=(count, 3)) / 10
    target = random.normal(size=count) if regression else random.integers(3, size=count)
    return features, target, random.permutation(count) % 3


def assert_is_reference(features, target, folds, ks, ties, **grid):
    sweep = sweep_of(table_of(features, target), folds, ks, ties=ties, **grid)
    (curve,) = sweep.curves.values()
    splits = [(fold.train, fold.held_out) for fold in folds]
    for i, (scaler, metric, vote, k) in enumerate(sweep.settings.itertuples(index=False)):
        name, _, balanced = vote.partition("(")
        expected = reference.curve(
            features, target, splits, scaler, metric, name, k, ties, balanced=bool(balanced)
        )
        assert (curve.train[i], curve.validation[i]) == pytest.approx(expected), (metric, vote, k)


@pytest.mark.parametrize("ties", ["share", "first"])
@pytest.mark.parametrize("regression", [False, True])
def test_folds(ties, regression):
    features, target, assignment = tied_data(0, 24, regression)
    assert_is_reference(features, target, folds_of(assignment), [1, 2, 5, 16], ties, **GRID)


@pytest.mark.parametrize("ties", ["share", "first"])
@pytest.mark.parametrize("regression", [False, True])
def test_leave_one_out(ties, regression):
    features, target, _ = tied_data(1, 16, regression)
    grid = {"scalers": ["none", "standard"], "votes": GRID["votes"]}
    assert_is_reference(features, target, folds_of(16), [1, 3], ties, **grid)
    assert_is_reference(features, target, folds_of(16), [15], ties)


def test_leave_one_out_leaks_neither_fills_nor_class_counts():
    features, target, _ = tied_data(2, 14)
    assert_is_reference(
        features, target, folds_of(14), [2, 5], "share", votes=["majority(balanced=true)"]
    )
    features = np.random.default_rng(2).normal(size=(14, 2))
    features[:5, 0] = np.nan
    assert_is_reference(features, target, folds_of(14), [1, 4], "share")


@pytest.mark.parametrize("count", [30, 900])
def test_no_order_name_thread_count_or_largest_k_changes_a_score(count):
    features, target, assignment = tied_data(3, count)
    keys = {**GRID, "scores": ["accuracy", "macro_f1", "roc_auc", "brier"]}
    plain = sweep_of(table_of(features, target), folds_of(assignment), [1, 4], jobs=1, **keys)
    threaded = sweep_of(table_of(features, target), folds_of(assignment), [1, 4], jobs=5, **keys)
    order = np.random.default_rng(0).permutation(count)
    changed = table_of(features[order][:, [2, 0, 1]], np.array([2, 0, 1])[target[order]])
    other = sweep_of(changed, folds_of(assignment[order]), [1, 4, 19], **keys)
    shared = (other.settings["k"] < 19).to_numpy()
    for name, curve in plain.curves.items():
        for own, same, alike in zip(curve, threaded.curves[name], other.curves[name], strict=True):
            np.testing.assert_array_equal(own, same)
            np.testing.assert_allclose(own, alike[shared], atol=1e-12)


def test_leave_one_outs_sample_scores_every_training_row_equally_often():
    features = np.random.default_rng(4).normal(size=(100, 2))
    table = table_of(features, 1 * (np.arange(100) < 30))
    curve = sweep_of(table, folds_of(100), [99], train_rows=7).curves["accuracy"]
    assert curve.train == pytest.approx([0.7])


def test_a_sampled_training_curve_is_near_the_whole_one():
    random = np.random.default_rng(4)
    features = random.normal(size=(600, 2))
    table = table_of(features, 1 * (features[:, 0] + random.normal(size=600) > 0))
    for folds in (folds_of(600), folds_of(np.arange(600) % 30)):
        whole, sampled, none = (
            sweep_of(table, folds, [1, 5], train_rows=n) for n in ("all", 50, 0)
        )
        curve = whole.curves["accuracy"]
        assert sampled.curves["accuracy"].train == pytest.approx(curve.train, abs=0.03)
        assert np.isnan(none.curves["accuracy"].train).all()
        np.testing.assert_array_equal(none.curves["accuracy"].validation, curve.validation)


def test_a_scaler_is_fitted_once_for_each_fold_on_its_training_rows_alone():
    seen = []

    def fit(training):
        seen.append(sorted(training.rows[:, 0]))
        return {}

    spy = Scaler("spy", fit=fit, transform=lambda rows: rows)
    table = table_of([0, 1, 2], [0, 1, 0])
    sweep_of(table, folds_of(3), [1], scalers=[spy], metrics=["euclidean", "manhattan"], jobs=1)
    assert sorted(seen) == [[0, 1], [0, 2], [1, 2]]


def test_leave_one_out_with_a_scaler_on_a_large_table_offers_folds(caplog, monkeypatch):
    monkeypatch.setattr("knnexp.experiment.sweep.execute.SLOW_REFITS_FROM", 10)
    table = table_of(*tied_data(5, 12)[:2])
    with caplog.at_level(logging.INFO, "knnexp"):
        sweep_of(table, folds_of(12), [1])
        assert "kfold" not in caplog.text
        sweep_of(table, folds_of(12), [1], scalers=["standard"])
        assert "kfold" in caplog.text


def test_auto_k_covers_a_small_fold_and_reaches_underfitting_on_a_large_one():
    random = np.random.default_rng(6)
    features = random.random((3000, 2))
    target = (8 * features).astype(int).sum(axis=1) % 2  # a chessboard, which a large k blurs
    small = plan_of(table_of(features[:100], target[:100]), folds_of(np.arange(100) % 5), "auto")
    assert {*range(1, 11), 80} <= set(small.ks)
    sweep = sweep_of(table_of(features, target), folds_of(np.arange(3000) % 5), "auto")
    scores = sweep.curves["accuracy"].validation
    assert 49 in sweep.settings["k"].tolist()
    assert scores[-1] < scores.max() - 0.03


def test_memory_grows_with_the_rows_not_their_square():
    metric, peaks = Metric("own", per_feature=lambda a, b: abs(a - b)), []
    for count in (400, 400, 4000):
        features, target, assignment = tied_data(7, count)
        features += np.random.default_rng(0).normal(size=features.shape)
        tracemalloc.start()
        sweep_of(table_of(features, target), folds_of(assignment), [1, 5], metrics=[metric], jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 12 * peaks[1]


def test_a_big_job_keeps_the_outcomes_of_a_sample_and_the_curves_of_all(monkeypatch):
    features, target, assignment = tied_data(1, 3000)
    job = table_of(features, target), folds_of(assignment), [1, 5]
    whole = sweep_of(*job)
    monkeypatch.setattr("knnexp.experiment.sweep.plan.MAX_KEPT_OUTCOMES", 2400)
    sampled = sweep_of(*job)
    kept = sampled.out_of_fold
    assert kept.coverage == pytest.approx(0.4, abs=0.001)
    np.testing.assert_array_equal(kept.value, whole.out_of_fold.value[:, kept.rows])
    for own, expected in zip(sampled.curves["accuracy"], whole.curves["accuracy"], strict=True):
        np.testing.assert_array_equal(own, expected)
