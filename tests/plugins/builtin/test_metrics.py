import math

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from knnexp import Metric, Scaler, Training
from knnexp.model.fitting.searcher import Searcher
from knnexp.plugins.builtin import load_registry

GAP = np.nan


def model(spec, rows, *, categorical=(), weights=None, target=None, scaler="none"):
    rows, registry = np.array(rows, dtype=float), load_registry()
    width = rows.shape[1]
    target = np.arange(len(rows)) % 2 if target is None else np.array(target)
    weights = np.ones(width) if weights is None else np.array(weights, dtype=float)
    training = Training(rows, target, target.max() + 1, np.isin(range(width), categorical), weights)
    return Searcher(training, registry.choose(Scaler, scaler), registry.choose(Metric, spec))


def distances(spec, rows, query, **more):
    rows = np.array(rows, dtype=float)
    return model(spec, rows, **more).distances(np.array([query], dtype=float), rows)[0]


def assert_searches_as(fitted, queries, expected, k=5):
    """The search goes through the shortlist, so this holds the declared bound to account."""
    found = fitted.search(queries, k)
    assert found.distances == pytest.approx(np.sort(expected)[:, :k], rel=1e-8)
    assert found.distances == pytest.approx(np.take_along_axis(expected, found.rows, 1), rel=1e-8)


@pytest.mark.parametrize(
    "name",
    ["euclidean", "manhattan", "chebyshev", "cosine", "correlation", "canberra", "braycurtis"],
)
def test_equals_scipy(name):
    rows, queries = np.random.default_rng(0).gamma(2, size=(2, 700, 6)).round(1)
    expected = cdist(queries, rows, name.replace("manhattan", "cityblock"))
    assert_searches_as(model(name, rows), queries, expected)


@pytest.mark.parametrize("p", [0.5, 1, 1.3, 1.5, 1.9, 2, 3, 4, 7])
def test_weighted_minkowski_equals_scipy(p):
    rows, queries = np.random.default_rng(0).normal(size=(2, 700, 4))
    weights = [0.1, 1, 2, 30]
    fitted = model({"name": "minkowski", "p": p}, rows, weights=weights)
    assert_searches_as(fitted, queries, cdist(queries, rows, "minkowski", p=p, w=weights))


def test_weighted_braycurtis_equals_scipy():
    rows, queries = np.random.default_rng(0).gamma(2, size=(2, 30, 3))
    expected = cdist(queries, rows, "braycurtis", w=[0.5, 1, 4])
    assert_searches_as(model("braycurtis", rows, weights=[0.5, 1, 4]), queries, expected)


def test_mahalanobis_equals_scipy_with_the_training_covariance():
    random = np.random.default_rng(0)
    rows, queries = random.normal(size=(2, 300, 4)) @ random.normal(size=(4, 4)) * [1, 1e3, 1, 1e-3]
    expected = cdist(3 * queries, rows, "mahalanobis", VI=np.linalg.inv(np.cov(rows.T)))
    assert_searches_as(model("mahalanobis", rows), 3 * queries, expected)


@pytest.mark.parametrize("width", [3, 48, 49, 130])
@pytest.mark.parametrize("weighted", [False, True])
def test_jaccard_equals_scipy(width, weighted):
    random = np.random.default_rng(0)
    rows, queries = random.integers(-1, 2, (2, 60, width)).astype(float)
    weights = random.choice([0.5, 1, 3], width) if weighted else None
    expected = cdist(queries != 0, rows != 0, "jaccard", w=weights)
    assert_searches_as(
        model("jaccard", rows, weights=weights, scaler="standard"), queries, expected
    )


def test_hamming_counts_columns_and_takes_a_gap_for_a_value():
    rows = [[0, 1, GAP], [0, 2, 5], [GAP, 2, GAP]]
    assert distances("hamming", rows, [0, 1, GAP], categorical=[0]).tolist() == [0, 2, 2]


def test_hassanat_worked_example():
    expected = [1 - 2 / 4, 1 - 1 / 2, 1 - 1 / 4]
    assert distances("hassanat", [[3], [0], [-2]], [1]) == pytest.approx(expected)
    assert distances("hassanat", [[-1]], [-3]) == pytest.approx([2 / 3])


@pytest.mark.parametrize("spec", ["euclidean", "minkowski(p=400)"])
@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_powers_neither_overflow_nor_vanish(spec, unit):
    found = distances(spec, np.array([[20, 0], [10, 0], [0, 0]]) * unit, [0, 0])
    assert found / unit == pytest.approx([20, 10, 0])


@pytest.mark.parametrize("name", ["canberra", "braycurtis", "jaccard", "cosine"])
def test_a_row_of_zeros_is_at_0_from_its_like_and_1_from_others(name):
    assert distances(name, [[1, 0], [0, 0]], [0, 0]).tolist() == [1, 0]


def test_parallel_rows_are_at_exactly_zero():
    parallel = np.outer([1, 3, 0.7, 1e200, 1e-200], [0.1, 0.2, 0.7])
    assert not distances("cosine", parallel, parallel[0]).any()
    assert not distances("correlation", parallel[:3] + 100, parallel[0]).any()
    assert distances("correlation", [[0.3, 0.1 + 0.2], [1, 2]], [5, 5]) == pytest.approx([0, 1])


def test_a_singular_covariance_gives_finite_distances():
    found = distances("mahalanobis", [[0, 0], [1, 2], [2, 4]], [0, 0])
    assert found == pytest.approx([0, 1, 2])
    assert found[0] == 0


def test_gower_takes_the_training_range_and_needs_a_column_in_common():
    assert distances("gower", [[-10], [-6], [-2]], [-8]).tolist() == [0.25, 0.25, 0.75]
    assert distances("gower", [[GAP, 1], [0, 2], [4, 3]], [1, GAP]).tolist() == [np.inf, 0.25, 0.75]


def plain_mixed(name, query, row, rows, target, weights):
    """The formulas as written. Columns 2 and 3 are categories."""
    terms = []
    for j, (x, y) in enumerate(zip(query, row, strict=True)):
        column = rows[:, j]
        if math.isnan(x) or math.isnan(y):
            terms.append(GAP if name == "gower" else 1)
        elif j < 2:
            spread = (
                4 * np.nanstd(column) if name == "hvdm" else np.nanmax(column) - np.nanmin(column)
            )
            terms.append(abs(x - y) / spread)
        elif name == "hvdm":
            counts = [np.bincount(target[column == v], minlength=target.max() + 1) for v in (x, y)]
            terms.append(math.dist(*(count / max(count.sum(), 1) for count in counts)))
        else:
            terms.append(x != y)
    terms = np.array(terms, dtype=float)
    if name == "gower":
        return np.average(terms[~np.isnan(terms)], weights=weights[~np.isnan(terms)])
    return math.sqrt(weights @ terms**2)


@pytest.mark.parametrize(("name", "classes"), [("gower", 2), ("heom", 2), ("hvdm", 2), ("hvdm", 9)])
def test_mixed_metrics_follow_their_formulas(name, classes):
    random = np.random.default_rng(0)
    rows, queries = (
        np.column_stack(
            [random.normal(5, codes, (count, 2)), random.integers(0, codes, (count, 2))]
        )
        for count, codes in [(150, 3), (12, 5)]  # the queries go beyond the training values
    )
    for table in (rows, queries):
        table[:, 1:][random.random((len(table), 3)) < 0.2] = GAP
    target, weights = random.integers(0, classes, 150), np.array([1, 2, 0.5, 3])
    fitted = model(name, rows, categorical=[2, 3], weights=weights, target=target, scaler="robust")
    expected = [[plain_mixed(name, q, row, rows, target, weights) for row in rows] for q in queries]
    assert_searches_as(fitted, queries, np.array(expected))


def test_whole_row_metrics_see_categories_one_hot():
    rows = np.array([[1.5, 0], [2, 1], [0.5, 2]])
    wide = pd.get_dummies(pd.DataFrame(rows), columns=[1]).to_numpy(float)
    for name in ("cosine", "correlation", "braycurtis"):
        assert distances(name, rows, rows[0], categorical=[1]) == pytest.approx(
            cdist(wide[:1], wide, name)[0]
        )
