"""The default model is a blend, and every way to use the model uses that."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import knnexp
from knnexp.experiment.selection.blend import Blender
from knnexp.report.figures.pictures import curves_figure
from tests.making import folds_of, sweep_of, table_of

CONFIG = {"dataset": {"target": "y"}, "validation": "kfold", "references": "none"}


@pytest.fixture(scope="module", params=[True, False], ids=["classes", "values"])
def blended(request, noisy, tmp_path_factory):
    frame, test = noisy(200, request.param), noisy(60, request.param, seed=1)
    run = knnexp.run(CONFIG, data=frame, test=test, out=tmp_path_factory.mktemp("blend") / "run")
    assert len(run.recommended[0].blend.members) > 1
    return run, frame, test


def answers(frame):
    return frame.filter(like="share_") if "tied" in frame else frame[["prediction"]]


def test_the_members_are_added_greedily_by_squared_error(noisy):
    frame = noisy(120, classes=False)
    table = table_of(frame.drop(columns="y"), frame["y"])
    grid = {"metrics": ["euclidean", "chebyshev"], "votes": ["majority", "local_linear"]}
    sweep = sweep_of(table, folds_of(np.arange(120) % 4), [1, 4, 9, 30], blends=True, **grid)
    errors, picked = sweep.out_of_fold.value - sweep.out_of_fold.truth, []
    for _ in range(10):
        allowed = range(len(errors)) if len(set(picked)) < 5 else set(picked)
        picked.append(min(allowed, key=lambda one: np.square(errors[[*picked, one]].sum(0)).sum()))
    expected = {one: picked.count(one) / 10 for one in picked}
    assert Blender(sweep.plan, sweep.out_of_fold).blend() == pytest.approx(expected)


def test_a_prediction_is_the_weighted_mean_of_the_members(blended):
    run, _, test = blended
    members = run.recommended[0].blend.members
    parts = ("k", "metric", "scaler", "vote")
    each = [run.predict(test, **{part: getattr(one, part) for part in parts}) for one in members]
    mean = sum(one.weight * answers(own) for one, own in zip(members, each, strict=True))
    np.testing.assert_allclose(answers(run.predict(test)), mean, atol=1e-12)


def test_the_test_score_the_stored_run_and_the_estimator_use_the_blend(blended):
    run, frame, test = blended
    said, blend = run.predict(test), run.recommended[0].blend
    if "tied" in said:
        assert blend.test == pytest.approx((said["prediction"] == test["y"]).mean())
    else:
        assert blend.test == pytest.approx(np.square(said["prediction"] - test["y"]).mean() ** 0.5)
    pd.testing.assert_frame_equal(knnexp.load(run.folder, data=frame).predict(test), said)
    X, estimator = frame.drop(columns="y"), run.estimator()
    for model in (
        estimator,
        pickle.loads(pickle.dumps(estimator)),
        clone(estimator).fit(X, frame.y),
    ):
        assert model.predict(test[X.columns]).tolist() == pytest.approx(said["prediction"].tolist())
    assert b"knnexp.model" not in pickle.dumps(estimator)


def test_the_held_out_predictions_are_those_of_a_model_that_never_saw_the_row(blended):
    run, frame, _ = blended
    held_out = run.predictions
    assert held_out.columns[:5].tolist() == ["dataset", "row", "fold", "actual", "prediction"]
    assert held_out["actual"].tolist() == frame["y"].tolist()
    pd.testing.assert_frame_equal(knnexp.load(run.folder).predictions, held_out, check_dtype=False)
    folds, X = PredefinedSplit(held_out["fold"]), frame.drop(columns="y")
    expected = cross_val_predict(run.estimator(), X, frame["y"], cv=folds)
    assert held_out["prediction"].tolist() == pytest.approx(expected.tolist())


def test_the_explanations_votes_add_up_to_the_answer(blended):
    run, _, test = blended
    predictor = run._predictor(None, knnexp.api.run.Overrides())
    rows, expected = predictor.read(test[:9]).features, answers(run.predict(test[:9])).to_numpy()
    for voters, own in zip(predictor.fitted.explain(rows), expected, strict=True):
        if len(own) == 1:
            assert voters.shares @ (
                voters.targets if voters.adjusted is None else voters.adjusted
            ) == pytest.approx(own.item())
        elif all(setting.vote.label != "adjusted" for setting in predictor.model.settings):
            assert np.bincount(voters.targets, voters.shares, 2) == pytest.approx(own)
        else:
            assert voters.shares.sum() == pytest.approx(1)


def test_run_json_has_the_best_setting_and_the_blend_which_is_drawn_as_a_level(blended):
    run = blended[0]
    (best,) = json.loads(Path(run.folder, "run.json").read_bytes())["recommended"]
    assert {"members", "validation", "corrected", "interval", "test"} <= best["blend"].keys()
    assert sum(member["weight"] for member in best["blend"]["members"]) == pytest.approx(1)
    assert best["validation"] in run.scores["validation"].tolist()
    for axes in curves_figure(run._result).axes:
        assert [best["blend"]["validation"]] * 2 in [list(line.get_ydata()) for line in axes.lines]


def test_select_best_gives_one_setting(noisy):
    assert knnexp.run(CONFIG | {"select": "best"}, data=noisy(80)).recommended[0].blend is None


def test_on_noise_the_correction_takes_back_the_luck_of_choosing(noisy):
    keys = {"k": "1..25", "select": "blend", "scalers": "none", "votes": ["majority", "distance"]}
    keys["metrics"] = ["euclidean", "manhattan", "chebyshev", "cosine", "canberra"]
    frames = (noisy(80, seed=seed).assign(y=[*"ab"] * 40) for seed in range(16))
    blends = [knnexp.run(CONFIG | keys, data=frame).recommended[0].blend for frame in frames]
    assert np.mean([blend.validation for blend in blends]) > 0.55
    assert np.mean([blend.corrected for blend in blends]) == pytest.approx(0.5, abs=0.03)


RANDOM = np.random.default_rng(0)
ODD_COLUMNS = {
    "categories alone": {"a": RANDOM.choice([*"uvw"], 60), "b": RANDOM.choice([*"uv"], 60)},
    "one flag": {"a": RANDOM.random(60) < 0.5},
    "constant": {"a": np.ones(60), "b": 1.0 * (np.arange(60) == 3)},
    "mostly gaps": {"a": np.where(np.arange(60) % 9, np.nan, RANDOM.random(60)), "b": "u"},
    "extreme": {"a": RANDOM.normal(0, 1e150, 60), "b": RANDOM.normal(0, 1e-150, 60)},
}
ODD_TARGETS = {
    "one rare row": np.where(np.arange(60) == 7, "p", "q"),
    "huge": RANDOM.normal(0, 1e100, 60),
    "mostly zero": np.where(np.arange(60) % 20, 0, RANDOM.random(60)),
}


@pytest.mark.filterwarnings("error", "ignore::knnexp.KnnexpWarning")
@pytest.mark.parametrize(
    ("columns", "target"), list(zip(ODD_COLUMNS, [*ODD_TARGETS] * 2, strict=False))
)
def test_a_default_run_on_an_odd_table_has_all_its_extras_and_answers(columns, target):
    frame = pd.DataFrame(ODD_COLUMNS[columns] | {"y": ODD_TARGETS[target]})
    run = knnexp.run(CONFIG, data=frame, report=True)
    assert run._result.datasets[0].diagnostics.skipped == []
    said = run.predict(frame)
    assert said["prediction"].notna().all()
    assert ("tied" in said) == (target == "one rare row")


def test_the_maps_of_a_local_fit_are_those_of_the_lesson_curve(noisy):
    keys = {"metrics": "euclidean", "scalers": "none", "votes": ["majority", "local_linear"]}
    frame = noisy(60, classes=False).assign(y=lambda t: t.a + t.b + t.c + t.d + t.y / 9)
    dataset = knnexp.run(CONFIG | keys, data=frame, report=True)._result.datasets[0]
    assert dataset.recommended.vote == "local_linear"
    assert {k for k, _ in dataset.diagnostics.maps.panels} <= set(dataset.diagnostics.maps.ks)
