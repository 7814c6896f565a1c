import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import knnexp
from knnexp import KNNClassifier, KnnexpError, KNNRegressor

PLUGIN = """
import knnexp

def soft_gap(a, b):
    return abs(a - b) / (1 + abs(a) + abs(b))

@knnexp.hookimpl
def knnexp_metrics():
    return [knnexp.Metric("soft_gap", per_feature=soft_gap)]
"""
PEERS = [(KNNClassifier, KNeighborsClassifier), (KNNRegressor, KNeighborsRegressor)]


def numbers(rows=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3)) * [1, 10, 100]
    return X, (X[:, 0] + rng.normal(size=rows) > 0).astype(int)


def mixed(rows=120):
    rng = np.random.default_rng(1)
    size = rng.normal(size=rows)
    colour = rng.choice(["red", "green", "blue"], rows)
    frame = pd.DataFrame({"size": size, "colour": colour, "zip": rng.choice([10, 11, 90], rows)})
    label = np.where(size + (colour == "red") + rng.normal(size=rows) > 0.3, "yes", "no")
    frame.loc[::7, "size"] = np.nan
    frame.loc[::11, "colour"] = None
    return frame, pd.Series(label)


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.parametrize("k", [5, "auto"])
@pytest.mark.parametrize("kind", [KNNClassifier, KNNRegressor])
def test_scikit_learns_own_checks_pass(kind, k):
    results = check_estimator(kind(k), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(("ours", "theirs"), PEERS)
@pytest.mark.parametrize(("vote", "weights"), [("majority", "uniform"), ("distance", "distance")])
def test_cross_validation_agrees_with_scikit_learn(ours, theirs, vote, weights):
    X, y = numbers()
    peer = make_pipeline(StandardScaler(), theirs(7, metric="manhattan", weights=weights))
    expected = cross_val_score(peer, X, y)
    piped = make_pipeline(StandardScaler(), ours(7, metric="manhattan", vote=vote))
    assert cross_val_score(piped, X, y) == pytest.approx(expected)
    alone = ours(7, metric="manhattan", vote=vote, scaler="standard")
    assert cross_val_score(alone, X, y) == pytest.approx(expected)


def test_shares_and_neighbours_agree_with_scikit_learn():
    X, y = numbers()
    ours, theirs = KNNClassifier().fit(X, y), KNeighborsClassifier().fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X + 1), theirs.predict_proba(X + 1))
    np.testing.assert_allclose(ours.kneighbors(X + 1, 3), theirs.kneighbors(X + 1, 3))


def test_a_grid_search_takes_text_and_gaps():
    X, y = mixed()
    search = GridSearchCV(KNNClassifier(), {"k": [1, 15]}, scoring="roc_auc", error_score="raise")
    assert search.fit(X, y).best_params_ == {"k": 15}


def test_a_tied_vote_goes_to_the_nearest_class_in_both_methods():
    model = KNNClassifier(2).fit(column(1, 2, 10, 11), ["z", "b", "b", "z"])
    shares = model.predict_proba([[0]])
    assert shares == pytest.approx(np.full((1, 2), 0.5))
    assert model.predict([[0]])[0] == model.classes_[shares.argmax()] == "z"
    assert model.set_params(ties="first").fit(column(1, 2), ["z", "b"]).predict([[0]])[0] == "b"


def test_small_integers_do_not_wrap():
    model = KNNClassifier(2).fit(np.array([[11], [40]], np.uint8), ["a", "b"])
    assert model.kneighbors(np.array([[10]], np.uint8))[0].tolist() == [[1, 30]]


def test_an_unseen_category_differs_from_all():
    model = KNNClassifier(1).fit(pd.DataFrame({"c": ["blue", "green", "red"]}), ["a", "b", "c"])
    assert model.predict_proba(pd.DataFrame({"c": ["teal"]}))[0] == pytest.approx([1 / 3] * 3)


def test_an_array_may_hold_text_or_codes():
    model = KNNClassifier(2, metric="hamming").fit([["red", "S"], ["blue", "L"]], ["a", "b"])
    assert model.kneighbors([["blue", "M"]])[0].tolist() == [[1, 2]]
    coded = KNNClassifier(2, dataset={"categorical": [0]}).fit(column(10, 90), ["a", "b"])
    assert coded.kneighbors(column(90))[0].tolist() == [[0, 1]]


def test_columns_are_matched_by_name_and_those_of_an_array_by_place():
    X, y = numbers()
    frame = pd.DataFrame(X, columns=["w", "h", "d"])
    model, expected = KNNRegressor().fit(frame, y), KNNRegressor().fit(X, y).predict(X + 1)
    frame += 1
    for rows in (frame, frame[["d", "w", "h"]], frame.assign(more="x"), frame.astype(str), X + 1):
        assert model.predict(rows).tolist() == expected.tolist()
    with pytest.raises(KnnexpError, match="lacks 'h'"):
        model.predict(frame.rename(columns={"h": "other"}))


def test_nullable_columns_are_gaps():
    frame = pd.DataFrame({"a": pd.array([1, None, 5, 9], "Int64"), "b": [0.0, 0.0, 0.0, 0.0]})
    model = KNNRegressor(1).fit(frame, [1, 2, 4, 8])
    assert model.predict(frame).tolist() == [1, 3, 3, 8]


@pytest.mark.parametrize("name", ["id", "index", "row", "zone_id", ("a", "b")])
def test_every_column_is_used_whatever_its_name(name):
    X = np.column_stack([np.arange(200.0), np.random.default_rng(0).normal(size=200)])
    frame, y = pd.DataFrame(X, columns=[name, ("c", "d")]), np.repeat([0, 1], 100)
    found, expected = (cross_val_score(KNNClassifier(), rows, y) for rows in (frame, X))
    assert found.tolist() == expected.tolist()


def test_a_row_with_no_feature_neither_votes_nor_is_answered():
    model = KNNClassifier(1).fit(column(np.nan, 0, 10), ["blank", "a", "b"])
    assert model.classes_.tolist() == ["a", "b"]
    assert model.kneighbors(column(9))[1].tolist() == [[2]]
    for method in (model.predict, model.kneighbors):
        with pytest.raises(KnnexpError, match=r"nothing to compare .* row 1 "):
            method(column(9, np.nan))


def test_later_changes_to_the_callers_arrays_do_not_reach_the_model():
    X, y = column(0, 10), np.array([1.0, 2.0])
    model = KNNRegressor(1).fit(X, y)
    X[:], y[:] = 99, 99
    assert model.predict(column(1)).tolist() == [1]


@pytest.mark.parametrize("k", ["auto", range(1, 30, 2)])
def test_k_is_chosen_as_a_run_chooses_it(k):
    X, y = mixed()
    setting = {"metrics": "manhattan", "scalers": "minmax", "votes": "majority"}
    run = knnexp.run({"dataset": {"target": "y"}, "k": k, **setting}, data=X.assign(y=y))
    model = KNNClassifier(k, metric="manhattan", scaler="minmax").fit(X, y)
    scores = run.scores[run.scores["score"] == model.curve_["score"][0]]
    assert model.k_ == run.recommended[0].k > 1
    assert model.curve_["validation"].tolist() == scores["validation"].tolist()
    assert model.predict(X).tolist() == run.predict(X)["prediction"].tolist()


def test_k_can_be_chosen_by_groups_on_another_score():
    X, y = mixed()
    validation = {"method": "group", "column": "zip", "folds": 3}
    model = KNNClassifier("auto", validation=validation, scoring="brier").fit(X, y)
    assert model.k_ == model.curve_["k"][model.curve_["validation"].idxmin()]
    new = X.dropna()
    assert model.predict(new.drop(columns="zip")).tolist() == model.predict(new).tolist()


@pytest.mark.parametrize("target", ["label", "amount"])
def test_a_runs_estimator_predicts_as_the_run_and_can_be_fitted_again(target, write):
    X, y = mixed()
    y = y if target == "label" else X["size"].fillna(0) + 0.5
    keys = {"target": "y", "categorical": "zip", "weights": {"size": 3}, "ignore": "note"}
    config = {"dataset": keys, "k": "3..9", "metrics": "soft_gap", "scalers": "standard"}
    table = X.assign(y=y, note=1)
    run = knnexp.run(config, data=table, plugins=write("soft.py", PLUGIN))
    new, model = mixed(50)[0], run.estimator()
    expected = run.predict(new)["prediction"].tolist()
    assert model.k == run.recommended[0].k
    assert model.predict(new).tolist() == expected
    assert clone(model).fit(table.drop(columns="y"), y).predict(new).tolist() == expected


def test_a_pickle_works_in_a_new_process_without_the_plugin_file(write):
    X, y = mixed()
    plugin = write("soft.py", PLUGIN)
    models = [
        kind("auto", metric="soft_gap", scaler="standard", plugins=plugin).fit(X, y == "yes")
        for kind in (KNNClassifier, KNNRegressor)
    ]
    plugin.unlink()
    write("models.pickle", pickle.dumps((models, X)))
    script = "import pickle; ms, X = pickle.load(open('models.pickle', 'rb'));"
    script += "print([m.predict(X).tolist() for m in ms])"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == str([model.predict(X).tolist() for model in models])


def test_a_component_may_be_an_object():
    farthest = knnexp.Vote("last", weights=lambda distances, k: 1.0 * (np.arange(k) == k - 1))
    model = clone(KNNRegressor(2, vote=farthest)).fit(column(0, 1, 5), [10, 20, 30])
    assert model.predict(column(0)).tolist() == [20]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"k": 4}, "n_samples=3"),
        ({"k": 0}, "starts at 1"),
        ({"k": 2.5}, "not a whole number"),
        ({"metric": "manhatan"}, "Did you mean 'manhattan'"),
        ({"ties": "random"}, "ties: unknown value"),
        ({"dataset": {"categoricl": [0]}}, "Did you mean 'categorical'"),
        ({"dataset": ["categorical"]}, "`dataset` is a dict"),
        ({"k": "auto", "scoring": "rmse"}, "not for classification"),
        ({"jobs": 0}, "must be 1 or more"),
        ({"plugins": "absent.py"}, "no plugin file"),
    ],
)
def test_a_bad_parameter_is_named_and_nothing_is_fitted(parameters, message):
    model = KNNClassifier(**{"k": 1, **parameters})
    with pytest.raises(KnnexpError, match=message):
        model.fit(column(0, 10, 11), ["a", "b", "b"])
    with pytest.raises(NotFittedError):
        model.predict(column(0))


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_label_is_refused(gap):
    with pytest.raises(KnnexpError, match="row 1 "):
        KNNClassifier(1).fit(column(0, 1, 2), ["a", gap, "b"])


def test_infinity_is_refused():
    with pytest.raises(KnnexpError, match="inf"):
        KNNRegressor(1).fit(column(0, np.inf), [0, 1])
    with pytest.raises(KnnexpError, match="infinite"):
        KNNRegressor(1).fit(column(0, 1), [0, 1]).predict(column(np.inf))
