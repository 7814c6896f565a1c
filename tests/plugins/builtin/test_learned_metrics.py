import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

import knnexp
from knnexp.messages import KnnexpError
from knnexp.plugins.builtin import builtin
from knnexp.plugins.builtin.metrics.learned_axes import fitted_slopes
from knnexp.plugins.builtin.metrics.learned_weights import prediction_loss
from tests.making import fitted_of, searcher_of

LEARNED = ["learned_weights", "learned_axes"]


def test_the_weights_gradient_is_the_finite_difference():
    random = np.random.default_rng(0)
    given = random.random((30, 8, 4)), random.normal(size=(30, 8, 2)), random.normal(size=(30, 2))
    logs = random.normal(size=4)
    expected = approx_fprime(logs, lambda at: prediction_loss(at, *given)[0], 1e-7)
    np.testing.assert_allclose(prediction_loss(logs, *given)[1], expected, atol=1e-6)


def training_of(**fields):
    rows = np.random.default_rng(0).normal(size=(30, 2))
    return knnexp.Training(rows, rows[:, 0], 0, np.zeros(2, bool), np.ones(2), **fields)


def test_the_weights_are_learnt_with_the_search_that_training_offers():
    metrics = []

    def nearest(rows, queries, k, metric="euclidean"):
        metrics.append(metric)
        return knnexp.nearest(rows, queries, k, metric)

    training = training_of(nearest=nearest).take(np.arange(20))
    builtin(knnexp.Metric, "learned_weights(rounds=2)").fit(training)
    assert metrics == ["manhattan", "manhattan"]


def test_a_training_without_a_search_says_how_to_give_one():
    with pytest.raises(KnnexpError, match=r"without a neighbour search.*nearest=knnexp\.nearest"):
        builtin(knnexp.Metric, "learned_weights").fit(training_of())


def test_the_axes_slopes_are_the_finite_differences_of_the_fit():
    random = np.random.default_rng(0)
    rows, target = random.normal(size=(25, 3)), random.normal(size=(25, 2))
    width = 2 * cdist(rows, rows).mean()
    coefficients = np.linalg.solve(np.exp(-cdist(rows, rows) / width) + 0.03 * np.eye(25), target)
    for own, slopes in enumerate(fitted_slopes(rows, target, 0.03, float)):
        others = np.arange(25) != own

        def fit(at, others=others):
            return (np.exp(-cdist([at], rows[others]) / width) @ coefficients[others])[0]

        np.testing.assert_allclose(slopes, approx_fprime(rows[own], fit, 1e-7), atol=1e-5)


@pytest.mark.parametrize("metric", LEARNED)
@pytest.mark.parametrize("classes", [False, True])
def test_columns_of_noise_cost_far_less_than_under_euclidean(metric, classes):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.integers(3, size=900), random.normal(size=(900, 12))])
    value = rows[:, 1] + 2.0 * (rows[:, 0] == 1)
    target = 1 * (value > 0.7) if classes else value

    def error(name):
        fitted = fitted_of(rows[:400], target[:400], 5, metric=name, categorical=[0])
        return np.square(fitted.predict(rows[400:]).values - target[400:]).mean()

    assert error(metric) < error("euclidean") / 2


@pytest.mark.parametrize("metric", LEARNED)
def test_a_columns_unit_plays_no_part(metric):
    rows = np.random.default_rng(0).normal(size=(100, 3))
    plain, wide = (
        searcher_of(own, rows[:, 0] * rows[:, 1], metric).search(own, 5).distances
        for own in (rows, rows * [2.0**40, 1, 2.0**-30])
    )
    np.testing.assert_allclose(plain, wide, atol=1e-3 * plain.max())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", LEARNED)
@pytest.mark.parametrize(
    ("rows", "target"),
    [([[1, 1]] * 6, [0, 1] * 3), ([[0, 1], [2, 3]], [0, 1]), (np.eye(5), [2.5] * 5), ([7], [0])],
    ids=["equal rows", "two rows", "one value", "one row"],
)
def test_nothing_to_learn_is_no_error(metric, rows, target):
    queries = np.array(rows, float).reshape(len(target), -1)
    assert fitted_of(rows, target, 1, metric=metric).predict(queries).answered.all()
