"""Costs, the positive class, a plugin's score, and the other models."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import knnexp

PLAIN = {"dataset": {"target": "y"}, "metrics": "euclidean", "scalers": "none", "votes": "majority"}
MISS = {"costs": {"yes": {"no": 5}}}
SCORE = """
import numpy as np, knnexp

def worst(truth, prediction):
    return min(np.mean(prediction[truth == c] == c) for c in np.unique(truth))

@knnexp.hookimpl
def knnexp_scores():
    return [knnexp.Score("worst", worst)]
"""


def cost(truth, said):
    return np.mean(5 * ((truth == "yes") & (said == "no")) + ((truth == "no") & (said == "yes")))


@pytest.mark.parametrize("select", ["best", "blend"])
def test_with_costs_the_answer_changes_at_a_threshold_and_costs_less(noisy, select):
    train, test = noisy(900, cut=1.2), noisy(3000, seed=1, cut=1.2)
    keys = PLAIN | {"k": [5, 15, 45], "validation": "kfold", "select": select}
    run = knnexp.run(keys | MISS, data=train, test=test)
    best, said = run.recommended[0], run.predict(test)
    assert (best.score, 0.05 < best.threshold < 0.35) == ("cost", True)
    assert ((said["share_yes"] >= best.threshold - 1e-9) == (said["prediction"] == "yes")).all()
    assert best.model.test == pytest.approx(cost(test["y"], said["prediction"]))
    assert best.model.validation == pytest.approx(
        cost(*run.predictions[["actual", "prediction"]].T.values)
    )
    assert best.model.corrected > best.model.validation
    assert best.model.test < 0.8 * cost(
        test["y"], knnexp.run(keys, data=train).predict(test)["prediction"]
    )
    assert run.estimator().predict(test).tolist() == said["prediction"].tolist()


@pytest.mark.parametrize(("keys", "positive"), [({}, "yes"), ({"positive": "NO"}, "no")])
def test_the_positive_class_is_the_rarer_one_unless_it_is_named(noisy, keys, positive):
    run = knnexp.run(
        PLAIN | keys | {"k": 5, "scores": "recall", "validation": "kfold"}, data=noisy(200, cut=1)
    )
    expected = recall_score(*run.predictions[["actual", "prediction"]].T.values, pos_label=positive)
    assert run.recommended[0].validation == pytest.approx(expected)


@pytest.mark.parametrize("keys", [{"positive": "yse"}, {"costs": {"no": {"yse": 2}}}])
def test_a_misspelt_class_is_named(noisy, keys):
    with pytest.raises(knnexp.KnnexpError, match=r"no class 'yse'\. Did you mean 'yes'"):
        knnexp.run(PLAIN | keys, data=noisy(30))


def test_a_plugins_score_chooses_is_corrected_and_is_compared_without_the_plugin(cli, write, noisy):
    noisy(300, cut=1).to_csv("t.csv", index=False)
    plugin = write("worst.py", SCORE)
    keys = ["--set=metrics=[euclidean, hamming]", "--set=scalers=none", "--set=k=1..20"]
    cli("run", "t.csv", "--target=y", "--plugin", plugin, "--score=worst", *keys, "--out=run")
    plugin.unlink()
    run = knnexp.load("run")
    best = run.recommended[0]
    assert (best.score, best.validation) == ("worst", run.scores["validation"].max())
    assert best.interval[0] < best.corrected <= best.validation < best.interval[1]
    assert "Expect worst" in cli("report", "run").out
    cli("compare", "run", "--by", "metric", "--out", "versus")
    (pair,) = json.loads(Path("versus/compare.json").read_bytes())["pairs"]
    assert (pair["better"], pair["p_value"] < 0.01) == ("euclidean", True)


def test_the_references_are_scikit_learns_on_the_same_folds(noisy):
    frame, folds = noisy(150), StratifiedKFold(3, shuffle=True, random_state=0)
    peers = {
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
        "forest": RandomForestClassifier(random_state=0),
        "boosting": HistGradientBoostingClassifier(random_state=0),
    }
    keys = {"k": 5, "validation": {"method": "kfold", "folds": 3}, "references": list(peers)}
    found = knnexp.run(PLAIN | keys, data=frame)._result.datasets[0].info.references
    for name, peer in peers.items():
        said = cross_val_predict(peer, frame.drop(columns="y"), frame["y"], cv=folds)
        assert found[name] == pytest.approx(np.mean(said == frame["y"]), abs=1 / 290)  # half a tie


def test_the_summary_says_when_knn_loses(cli, noisy):
    frame = noisy(300, classes=False)
    frame.assign(y=frame["a"] + frame["y"] / 50).to_csv("t.csv", index=False)
    keys = ["--target=y", "--set=metrics=euclidean", "--set=scalers=none", "--set=k=5"]
    assert "kNN loses: a linear model" in cli("run", "t.csv", *keys).out
    assert "other models" not in cli("run", "t.csv", *keys, "--no-report").out


def test_the_estimator_takes_a_splitter_every_core_and_no_rows_to_ask(noisy):
    frame = noisy(90)
    X, folds = frame.drop(columns="y"), StratifiedKFold(3)
    model = knnexp.KNNClassifier([1, 5, 9], validation=folds, jobs=-1).fit(X, frame["y"])
    for k, validation in zip(model.curve_["k"], model.curve_["validation"], strict=True):
        said = cross_val_predict(KNeighborsClassifier(k), X, frame["y"], cv=folds)
        assert validation == pytest.approx(np.mean(said == frame["y"]))
    peer = KNeighborsClassifier(model.k_).fit(X, frame["y"])
    np.testing.assert_allclose(model.kneighbors(), peer.kneighbors())


def test_a_function_is_a_metric_and_a_transformer_a_scaler(noisy):
    frame = noisy(90)
    X, y = frame.drop(columns="y") * [1, 10, 100, 1], frame["y"]
    ours = knnexp.KNNClassifier(metric=lambda a, b: abs(a - b).sum(), scaler=StandardScaler())
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(p=1))
    expected = peer.fit(X[:60], y[:60]).predict_proba(X[60:])
    np.testing.assert_allclose(ours.fit(X[:60], y[:60]).predict_proba(X[60:]), expected)


def test_a_target_in_any_unit_gives_the_same_model(noisy):
    frame = noisy(100, classes=False)
    plain, tiny, huge = (
        knnexp.run(PLAIN | {"k": "1..20"}, data=frame.assign(y=frame["y"] * unit)).recommended[0]
        for unit in (1, 1e-200, 1e200)
    )
    assert plain.k == tiny.k == huge.k
    assert [tiny.corrected * 1e200, huge.corrected / 1e200] == pytest.approx([plain.corrected] * 2)
