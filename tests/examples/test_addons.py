import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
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
