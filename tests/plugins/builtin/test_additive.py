"""The additive model, and the metrics and the vote that stand on it, against slow references."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import knnexp
from knnexp.plugins.builtin.additive import PENALTIES, RidgeSolver
from knnexp.plugins.builtin.additive_terms import fit_terms, term_values

RANDOM = np.random.default_rng(0)


def houses(count):
    frame = pd.DataFrame({"size": RANDOM.uniform(-2, 2, count), "noise": RANDOM.normal(size=count)})
    frame["area"] = RANDOM.choice([*"abcdefgh"], count)
    levels = frame["area"].map(ord) % 3
    return frame, 3 * frame["size"].abs() + levels - 4 + RANDOM.normal(0, 0.1, count)


def test_leave_one_out_predictions_equal_those_of_refitting():
    terms = RANDOM.normal(size=(30, 5))
    outputs = terms[:, :2] + RANDOM.normal(size=(30, 2))

    def refitted(penalty):
        others = [np.delete(np.arange(30), row) for row in range(30)]
        models = [Ridge(penalty).fit(terms[rows], outputs[rows]) for rows in others]
        return np.array([model.predict(terms[[row]])[0] for row, model in enumerate(models)])

    best = min(map(refitted, PENALTIES), key=lambda left_out: np.square(left_out - outputs).sum())
    np.testing.assert_allclose(RidgeSolver(terms).fit(outputs).left_out, best, atol=1e-9)


def test_the_line_follows_a_trend_but_not_a_wild_cell():
    terms = fit_terms(np.linspace(0, 1, 50)[:, None], np.array([0]), np.array([False]))
    line = term_values(np.array([[0.0], [1], [1.5], [2], [1e300]]), terms)[:, 0]
    np.testing.assert_allclose((line - line[0]) / (line[1] - line[0]), [0, 1, 1.5, 2, 2])


@pytest.mark.parametrize(
    "parts",
    [{"metric": "learned_effects"}, {"metric": "forest_proximity"}, {"vote": "adjusted"}],
    ids=lambda parts: next(iter(parts.values())),
)
def test_each_halves_the_error_of_plain_knn_whatever_the_order(parts):
    rows, prices = houses(500)
    new_rows, new_prices = houses(200)

    def predictions(rows, prices, **parts):
        return (
            knnexp.KNNRegressor(8, scaler="standard", **parts).fit(rows, prices).predict(new_rows)
        )

    learned = predictions(rows, prices, **parts)
    assert np.std(learned - new_prices) < 0.5 * np.std(predictions(rows, prices) - new_prices)
    reordered = predictions(rows.iloc[::-1, ::-1], prices[::-1], **parts)
    np.testing.assert_allclose(reordered, learned, atol=1e-9)


@pytest.mark.parametrize(
    "parts", [{"metric": "learned_effects"}, {"metric": "forest_proximity"}, {"vote": "adjusted"}]
)
def test_the_names_of_the_classes_play_no_part(parts):
    rows, prices = houses(300)
    codes = np.digitize(prices, [-1, 1])
    first, second = (
        knnexp.KNNClassifier(8, **parts).fit(rows, labels).predict_proba(rows[:50])
        for labels in (codes, 2 - codes)
    )
    np.testing.assert_allclose(first, second[:, ::-1], atol=1e-9)


def test_the_adjusted_neighbours_add_up_to_the_answer(cli):
    rows, prices = houses(300)
    config = {"dataset": {"target": "y"}, "k": 6, "metrics": "euclidean", "votes": "adjusted"}
    run = knnexp.run(config, data=rows.assign(y=prices))
    neighbours = run.explain(rows[:5])
    assert neighbours["share"].min() > 0
    answers = (neighbours["share"] * neighbours["adjusted"]).groupby(neighbours["row"]).sum()
    np.testing.assert_allclose(answers, run.predict(rows[:5])["prediction"])
    run.export("model.knnexp")
    explained = cli("predict", "model.knnexp", "--row", "size=1,noise=0,area=a", "--explain")
    assert "differences are worth" in explained.out


def test_forest_proximity_counts_the_trees_that_part_two_rows():
    rows, prices = houses(200)
    model = knnexp.KNNRegressor(5, metric="forest_proximity(trees=7)").fit(rows, prices)
    distances, _ = model.kneighbors(rows, 200)
    assert set(np.unique(distances)) <= set(range(8))
    assert (distances[:, 0] == 0).all()
    assert (distances[:, -1] == 7).all()
