import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel, haversine_distances

import knnexp
from knnexp.plugins.builtin import load_registry
from knnexp.testing import check_plugin

PLUGINS = Path(__file__).parents[2] / "plugins"
PACKAGE = PLUGINS / "knnexp-timeseries"


def add_on(kind, spec):
    return load_registry([PLUGINS, PACKAGE]).choose(kind, spec)


def nearest(name, rows, queries):
    return knnexp.nearest(rows, queries, 4, metric=add_on(knnexp.Metric, name).component)[0]


@pytest.mark.parametrize("folder", [PLUGINS, PACKAGE])
def test_the_add_ons_keep_the_contract(folder):
    check_plugin(folder)


def test_the_package_points_at_its_module():
    project = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]
    assert (PACKAGE / f"{project['entry-points']['knnexp']['timeseries']}.py").is_file()


def test_chi_square_equals_scikit_learn():
    rows, queries = np.random.default_rng(0).integers(0, 5, (2, 30, 6)).astype(float)
    expected = np.sort(-additive_chi2_kernel(queries, rows))[:, :4]
    assert nearest("chi_square", rows, queries) == pytest.approx(expected)


def test_haversine_equals_scikit_learn():
    rows, queries = np.random.default_rng(0).uniform(-1, 1, (2, 500, 2)) * [90, 180]
    expected = np.sort(haversine_distances(np.radians(queries), np.radians(rows)))[:, :4]
    assert nearest("haversine", rows, queries) == pytest.approx(6371.0088 * expected)


def test_haversine_joins_the_date_line_and_refuses_swapped_columns():
    places = np.array([[10.0, 180], [10, -180], [90, 5], [90, 77]])
    assert not nearest("haversine", places, places)[:, :2].any()
    with pytest.raises(knnexp.KnnexpError, match="no latitude"):
        nearest("haversine", places[:, ::-1], places[:, ::-1])


@pytest.mark.parametrize("window", [0, 0.25, 1])
def test_dtw_equals_its_recursion(window):
    a, b = np.random.default_rng(0).normal(size=(2, 12))

    @cache
    def cost(i, j):
        if min(i, j) < 0 or abs(i - j) > window * 12:
            return 0 if i == j else np.inf
        return (a[i] - b[j]) ** 2 + min(cost(i - 1, j), cost(i, j - 1), cost(i - 1, j - 1))

    dtw = add_on(knnexp.Metric, {"name": "dtw", "window": window})
    assert dtw.call(dtw.component.distance, a, b) == pytest.approx(np.sqrt(cost(11, 11)))


def test_softmax_keeps_its_ratios_far_from_the_training_rows():
    vote = add_on(knnexp.Vote, "softmax(temperature=2)")
    weights = vote.call(vote.component.weights, np.array([[1e6, 1e6 + 2]]))
    assert weights[0] == pytest.approx([1, np.exp(-1)])


def test_fuzzy_knn_is_kellers_formula():
    random = np.random.default_rng(0)
    rows, queries = random.normal(size=(40, 3)), random.normal(size=(6, 3))
    labels = random.integers(3, size=40)
    memberships = np.zeros((40, 3))
    for row in range(40):
        for other in np.argsort(cdist(rows, rows)[row])[1:4]:
            memberships[row, labels[other]] += 0.49 / 3
        memberships[row, labels[row]] += 0.51
    expected = []
    for distances in cdist(queries, rows):
        nearest = np.argsort(distances)[:5]
        weights = 1 / distances[nearest] ** (2 / (3 - 1))
        expected.append(weights @ memberships[nearest] / weights.sum())
    model = knnexp.KNNClassifier(5, vote="fuzzy(m=3)", plugins=PLUGINS).fit(rows, labels)
    np.testing.assert_allclose(model.predict_proba(queries), expected)


def test_mutual_proximity_is_the_papers_formula_on_the_scaled_rows():
    random = np.random.default_rng(0)
    rows, queries = random.normal(size=(30, 4)) * [1, 9, 1, 5], random.normal(size=(3, 4))
    model = knnexp.KNNClassifier(metric="mutual_proximity", scaler="standard", plugins=PLUGINS)
    distances, _ = model.fit(rows, np.arange(30) % 2).kneighbors(queries, 30)
    rows, queries = ((part - rows.mean(0)) / rows.std(0) for part in (rows, queries))
    for x, measured in zip(queries, distances, strict=True):
        from_x, between = cdist([x], rows)[0], cdist(rows, rows)
        shared = [np.sum((from_x > from_x[y]) & (between[y] > from_x[y])) for y in range(30)]
        np.testing.assert_allclose(measured, np.sort(1 - np.array(shared) / 30))


def test_a_run_takes_both_examples_with_categories(blobs):
    frame = blobs(2).assign(tint=[*"abcd"] * 25)
    config = {"dataset": {"target": "y"}, "metrics": "mutual_proximity", "votes": "fuzzy", "k": 5}
    run = knnexp.run(config | {"plugins": str(PLUGINS)}, data=frame, report=True)
    assert run.recommended[0].validation > 0.85
    assert run._result.datasets[0].diagnostics.skipped == []
