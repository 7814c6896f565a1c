"""Arrays, sparse rows, texts and matrices of distances: each gives what a plain table would."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline

import knnexp
from knnexp import KNNClassifier, KnnexpError, Metric
from tests import reference

RANDOM = np.random.default_rng(0)
TIED = 1.0 * RANDOM.integers(-1, 3, size=(90, 7)) * (RANDOM.random((90, 7)) < 0.3)
SMOOTH = RANDOM.random((90, 12)) * (RANDOM.random((90, 12)) < 0.6)
LABELS = np.arange(90) % 3
SPARSE_METRICS = ["euclidean", "manhattan", "cosine", "jaccard"]
SWEEP = {
    "k": [1, 4, 9],
    "scalers": "none",
    "votes": ["majority", "distance"],
    "validation": "kfold",
}
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
WORDS = [f"word{number}" for number in range(30)]
TEXTS = [" ".join(RANDOM.choice(WORDS[5 * label :][:20], 12)) for label in LABELS]


def scores(config, **given):
    return knnexp.run(SWEEP | config, **given).scores[["train", "validation", "se"]].to_numpy()


@pytest.mark.parametrize("metric", SPARSE_METRICS)
@pytest.mark.parametrize("rows", [TIED, SMOOTH, 1e9 * (SMOOTH > 0) + SMOOTH], ids=range(3))
def test_sparse_rows_find_the_neighbours_that_dense_ones_do(metric, rows):
    expected = knnexp.nearest(rows[20:], rows[:30], 8, metric)
    found = knnexp.nearest(sparse.csr_array(rows[20:]), sparse.coo_matrix(rows[:30]), 8, metric)
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(found[1], expected[1])


@pytest.mark.parametrize("metric", SPARSE_METRICS[:3])
def test_sparse_rows_equal_scikit_learn(metric):
    train, queries = sparse.csr_array(SMOOTH[20:]), sparse.csr_array(SMOOTH[:20])
    expected = NearestNeighbors(n_neighbors=5, metric=metric).fit(train).kneighbors(queries)
    np.testing.assert_allclose(knnexp.nearest(train, queries, 5, metric), expected, atol=1e-9)
    ours, theirs = (
        model.fit(train, LABELS[20:]).predict_proba(queries)
        for model in (KNNClassifier(5, metric=metric), KNeighborsClassifier(5, metric=metric))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("validation", ["kfold", "loo"])
@pytest.mark.parametrize("ties", ["share", "first"])
def test_every_form_of_the_same_rows_gives_the_same_sweep(write, validation, ties):
    keys = {"metrics": "manhattan", "validation": validation, "ties": ties}
    frame = pd.DataFrame(TIED).add_prefix("x").assign(y=LABELS)
    expected = scores(keys | {"dataset": {"target": "y"}}, data=frame)
    np.save("X.npy", TIED.astype(np.float32))
    np.save("y.npy", LABELS)
    np.save("D.npy", cdist(TIED, TIED, "cityblock"))
    sparse.save_npz("X.npz", sparse.csr_array(TIED))
    frame[["y"]].assign(name=[f"row {n}" for n in range(90)]).to_csv("t.csv", index=False)
    for rows in (TIED, sparse.csr_matrix(TIED), frame.drop(columns="y")):
        np.testing.assert_allclose(scores(keys, data=(rows, LABELS)), expected)
    for path in ("X.npy", "X.npz"):
        found = scores(keys | {"dataset": {"path": path, "labels": "y.npy"}})
        np.testing.assert_allclose(found, expected)
    for dataset in ({"path": "t.csv", "target": "y"}, {"labels": "y.npy"}):
        given = {"dataset": dataset | {"distances": "D.npy"}, "metrics": "precomputed"}
        np.testing.assert_allclose(scores(keys | given), expected)


def test_sparse_rows_are_never_made_dense():
    cells = RANDOM.random(6000), (np.arange(6000) % 600, RANDOM.integers(10**6, size=6000))
    rows = sparse.csr_array(cells, (600, 10**6))
    knnexp.nearest(rows[:9], rows[:9], 1, "cosine")  # compiles
    tracemalloc.start()
    knnexp.run(SWEEP, data=(rows, np.arange(600) % 2), report=True, jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 600 * 10**6 / 20


def test_tfidf_is_scikit_learns_fitted_in_each_fold():
    peer = make_pipeline(
        TfidfVectorizer(), KNeighborsClassifier(4, metric="cosine", weights="distance")
    )
    frame = pd.DataFrame({"message": TEXTS, "y": LABELS})
    run = knnexp.run({"dataset": {"target": "y"}, **SWEEP, "k": 4, "votes": "distance"}, data=frame)
    assert set(run.scores["metric"]) == {"tfidf"}
    assert run.recommended[0].validation == pytest.approx(
        cross_val_score(peer, TEXTS, LABELS, cv=FOLDS).mean()
    )
    new = [text[12:] for text in TEXTS[:9]]
    expected = peer.fit(TEXTS, LABELS).predict_proba(new)
    found = run.predict(pd.DataFrame({"message": new})).filter(like="share_")
    np.testing.assert_allclose(found, expected)
    estimator = KNNClassifier(4, metric="tfidf", vote="distance").fit(TEXTS, LABELS)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(estimator)).predict_proba(new), expected)


def edits(a, b):
    previous = range(len(b) + 1)
    for i, own in enumerate(a, 1):
        row = [i]
        for j, other in enumerate(b):
            row.append(min(previous[j] + (own != other), previous[j + 1] + 1, row[j] + 1))
        previous = row
    return previous[-1]


def test_levenshtein_and_a_plugin_on_strings_are_the_reference():
    names = np.array(["".join(RANDOM.choice([*"abñ"], RANDOM.integers(2, 7))) for _ in LABELS])
    right = []
    for train, held_out in FOLDS.split(names, LABELS):
        for row in held_out:
            found = np.array([edits(names[row], other) for other in names[train]], float)
            shares = reference.shares(found, LABELS[train], 4, "majority", "share")
            right.append((LABELS[row] in (won := reference.winners(shares, "share"))) / len(won))
    keys = {"k": 4, "votes": "majority", "scores": "accuracy"}
    keys["dataset"] = {"target": "y", "text": "name"}
    keys["metrics"] = ["levenshtein", Metric("own", strings=edits)]
    found = scores(keys, data=pd.DataFrame({"name": names, "y": LABELS}))
    assert found[:, 1] == pytest.approx([np.mean(right)] * 2)


def test_precomputed_distances_pass_through_scikit_learns_cross_validation():
    apart = cdist(SMOOTH, SMOOTH)
    models = KNNClassifier(1, metric="precomputed"), KNeighborsClassifier(1, metric="precomputed")
    ours, theirs = (cross_val_score(model, apart, LABELS, cv=FOLDS) for model in models)
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("kind", ["dense", "sparse", "distances"])
def test_a_stored_run_on_arrays_predicts_and_exports(cli, write, kind):
    train, new, path = SMOOTH[10:], SMOOTH[:10], "X.npz" if kind == "sparse" else "X.npy"
    if kind == "distances":
        train, new = cdist(train, train), cdist(new, train)
    if kind == "sparse":
        sparse.save_npz(path, sparse.csr_array(train))
    else:
        np.save(path, train)
    np.save("y.npy", np.array([*"abc"])[LABELS[10:]])
    np.save("new.npy", new)
    key, metric = ("distances", "precomputed") if kind == "distances" else ("path", "euclidean")
    config = f"dataset: {{{key}: {path}, labels: y.npy}}\nk: 1\nscalers: none\nmetrics: {metric}"
    cli("run", write("c.yaml", config), "--out", "run")
    cli("export", "run", "model.knnexp")
    expected = ["abc"[label] for label in LABELS[10:][cdist(SMOOTH[:10], SMOOTH[10:]).argmin(1)]]
    for model in ("run", "model.knnexp"):
        assert cli("predict", model, "new.npy").table["prediction"].tolist() == expected
    assert "neighbour" in cli("predict", "run", "new.npy", "--explain").out


@pytest.mark.parametrize(
    ("keys", "data", "message"),
    [
        ({"scalers": "standard"}, (sparse.csr_array(TIED), LABELS), "has sparse rows. Use `none`"),
        ({"metrics": "chebyshev"}, (sparse.csr_array(TIED), LABELS), "Choose another metric"),
        ({"metrics": "tfidf"}, (TIED, LABELS), "measures texts"),
        ({}, (TIED, LABELS[1:]), "90 rows, but targets of shape"),
        ({"metrics": "precomputed"}, (TIED, LABELS), "90 × 90"),
        ({"metrics": "precomputed"}, (1 / (1 + cdist(TIED, TIED)), LABELS), "similarities"),
    ],
)
def test_what_makes_no_sense_for_such_rows_is_refused_with_the_reason(keys, data, message):
    with pytest.raises(KnnexpError, match=message):
        knnexp.run(keys, data=data)


def test_an_array_file_that_holds_a_pickle_is_not_opened(write):
    np.save("X.npy", np.array([[{}]] * 9, dtype=object))
    np.save("y.npy", LABELS[:9])
    with pytest.raises(KnnexpError, match=r"Cannot read .*X\.npy"):
        knnexp.run({"dataset": {"path": "X.npy", "labels": "y.npy"}})
