from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import knnexp

GRID = {"k": "1..3", "metrics": "euclidean", "scalers": "none", "votes": "majority"}
CONFIG = {"dataset": {"target": "y"}, **GRID}


def shapes(labels=("a", "b")):
    return pd.DataFrame({"w": [0, 1, 2, 3, 10, 11, 12, 13], "y": np.repeat(labels, 4)})


def test_a_run_prints_and_writes_nothing(write, repository, capfd):
    run = knnexp.run(repository / "configs/foods.yaml")
    columns = ["dataset", "scaler", "metric", "vote", "k", "score", "train", "validation", "se"]
    assert run.scores.columns.tolist() == [*columns, "sampler", "rows"]
    assert run.recommended[0].k == 4
    assert run.folder is None
    assert "k = 4" in repr(run)
    assert "k = 4" in run._repr_html_()
    assert capfd.readouterr() == ("", "")
    assert not list(Path().iterdir())


def test_plot_leaves_the_users_style_alone():
    before = dict.copy(matplotlib.rcParams)
    run = knnexp.run(CONFIG, data=shapes(), report=True)
    assert isinstance(run.plot(), Figure)
    assert isinstance(run.plot_maps(), Figure)
    assert dict.copy(matplotlib.rcParams) == before


@pytest.mark.parametrize("labels", [("a", "b"), (3, 10), (1.0, 2.0), (False, True), ("1", "2")])
def test_predictions_compare_equal_to_the_users_own_column(labels):
    frame = shapes(labels).set_axis(list("hgfedcba"))
    answers = knnexp.run(CONFIG, data=frame).predict(frame)
    assert (answers["prediction"] == frame["y"]).all()
    assert answers[["w", "y"]].equals(frame)


def test_a_run_keeps_its_own_copy_of_the_table():
    frame = shapes().astype({"w": float})
    run = knnexp.run(CONFIG, data=frame)
    frame.loc[:, "w"] = frame["w"].to_numpy()[::-1]
    assert run.predict(pd.DataFrame({"w": [0]}))["prediction"].tolist() == ["a"]


def test_a_stored_run_of_a_frame_needs_that_frame_to_predict(tmp_path):
    run = knnexp.run(CONFIG, data=shapes(), out=tmp_path / "run", report=False)
    new = pd.DataFrame({"w": [9]})
    pd.testing.assert_frame_equal(knnexp.load(run.folder).scores, run.scores)
    assert knnexp.load(run.folder, data=shapes()).predict(new).equals(run.predict(new))
    with pytest.raises(knnexp.KnnexpError, match="data="):
        knnexp.load(run.folder).predict(new)
    with pytest.raises(knnexp.KnnexpError, match="has changed"):
        knnexp.load(run.folder, data=shapes().assign(w=range(8))).predict(new)


def test_a_test_frame_is_scored_once():
    test = pd.DataFrame({"w": [0, 12, 1, 2], "y": ["a", "b", "a", "b"]})
    assert knnexp.run(CONFIG, data=shapes(), test=test).recommended[0].test == 0.75


def test_a_metric_may_be_an_object():
    def parity(a, b):
        return abs(a % 2 - b % 2)

    frame = pd.DataFrame({"w": range(10), "y": list("ab" * 5)})
    metrics = ["euclidean", knnexp.Metric("parity", per_feature=parity)]
    run = knnexp.run(CONFIG | {"metrics": metrics, "k": range(1, 3)}, data=frame)
    assert run.recommended[0].metric == "parity"
    new = pd.DataFrame({"w": [100]})
    assert run.predict(new)["prediction"].tolist() == ["a"]
    assert run.predict(new, k=1, metric="euclidean")["prediction"].tolist() == ["b"]


def test_a_built_in_never_stands_in_for_a_runs_own_metric(tmp_path):
    own = knnexp.Metric("manhattan", per_feature=lambda a, b: abs(a % 2 - b % 2))
    run = knnexp.run(CONFIG | {"metrics": [own]}, data=shapes(), out=tmp_path, report=False)
    with pytest.raises(knnexp.KnnexpError, match="plugins="):
        knnexp.load(run.folder, data=shapes()).predict(shapes())


def test_a_later_plugin_with_the_same_name_leaves_a_stored_run_usable(write):
    run = knnexp.run(CONFIG, data=shapes(), out="run", report=False)
    rival = write(
        "rival.py",
        "import knnexp\n@knnexp.hookimpl\ndef knnexp_metrics():\n"
        "    return [knnexp.Metric('euclidean', per_feature=lambda a, b: 0.0)]\n",
    )
    stored = knnexp.load("run", data=shapes(), plugins=rival)
    assert stored.predict(shapes()).equals(run.predict(shapes()))


def test_a_name_with_a_carriage_return_can_be_read_back(tmp_path):
    config = CONFIG | {"dataset": {"target": "y", "name": "=a\rb"}}
    run = knnexp.run(config, data=shapes(), out=tmp_path, report=False)
    assert knnexp.load(tmp_path).scores.equals(run.scores)


@pytest.mark.parametrize("k", [2.5, "3", [1, 2]])
def test_predict_takes_one_whole_k(k):
    with pytest.raises(knnexp.KnnexpError, match="one whole number"):
        knnexp.run(CONFIG, data=shapes()).predict(shapes(), k=k)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e6])
def test_the_leaderboard_and_the_neighbours_hold_at_any_unit(unit):
    frame = pd.DataFrame({"w": range(12), "y": (np.arange(12) + 0.25) * unit})
    keys = {"dataset": {"target": "y", "task": "regression"}, "k": "1..6", "predict": [{"w": 3}]}
    dataset = knnexp.run(CONFIG | keys, data=frame)._result.dataset()
    assert dataset.leaderboard()["validation"].is_monotonic_increasing
    nearest = dataset.info.predictions[0].neighbours[0]
    assert nearest.name.startswith("row ")
    assert nearest.label == {1e-12: "3.25e-12", 1: "3.25", 1e6: "3250000"}[unit]


def test_progress_and_notices_are_there_for_the_asking():
    calls = []
    config = {"datasets": ["foods", {"name": "blobs", "rows": 30}], **GRID, "k": [1, 20]}
    run = knnexp.run(config, progress=lambda *call: calls.append(call))
    finished = [name for name, done, total in calls if done == total]
    assert finished == [best.dataset for best in run.recommended] == ["foods", "blobs(rows=30)"]
    assert any("14" in notice.text for notice in run.notices)


@pytest.mark.parametrize(
    ("config", "arguments", "message"),
    [
        ({"dataset": "foods", "metric": "x"}, {}, "^metric: unknown key. Did you mean 'metrics'"),
        (CONFIG, {}, "give a table's `path`"),
        (CONFIG, {"data": np.zeros((3, 2))}, "An array needs its targets"),
        (shapes(), {}, "data="),
        ({"datasets": ["iris", "wine"]}, {"data": shapes()}, "one dataset only"),
        ({"dataset": "foods"}, {"jobs": 0}, "must be 1 or more"),
    ],
)
def test_a_mistake_names_the_fix(config, arguments, message):
    with pytest.raises(knnexp.KnnexpError, match=message):
        knnexp.run(config, **arguments)
