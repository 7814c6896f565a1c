"""Every score against scikit-learn's, and its standard error against the jackknife."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from knnexp import Score
from knnexp.experiment.sweep.baseline import baseline
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.out_of_fold import OutOfFold
from tests.making import folds_of, scorer_of, sweep_of, table_of

ON_LABELS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "macro_f1": lambda *pair, **keys: metrics.f1_score(*pair, average="macro", **keys),
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
}
ON_VALUES = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}
COUNT, K = 240, 7
SCHEMES = {
    "repeated": np.array([np.arange(COUNT) % 4, np.arange(COUNT) // 60]),
    "single": np.where(np.arange(COUNT) < 140, 0, -1),
}


def data(classes):
    random = np.random.default_rng(classes)
    features = random.normal(size=(COUNT, 3))
    signal = features[:, 0] + 0.7 * random.normal(size=COUNT)
    return features, np.digitize(signal, [0.4, -0.6][: classes - 1]) if classes else 1e6 + signal


def names(classes):
    return [*ON_LABELS, "roc_auc", "brier"] if classes else list(ON_VALUES)


def peer_score(name, truth, answers):
    if name in ON_VALUES:
        return ON_VALUES[name](truth, answers)
    if name in ON_LABELS:
        return ON_LABELS[name](truth, answers.argmax(axis=1))
    wanted = np.eye(answers.shape[1])[truth]
    if name == "roc_auc":
        return metrics.roc_auc_score(wanted, answers)
    return ((answers - wanted) ** 2).sum(axis=1).mean() / (2 if answers.shape[1] == 2 else 1)


def peer_answers(features, target, fold, classes):
    peer = (KNeighborsClassifier if classes else KNeighborsRegressor)(K, weights="distance")
    peer.fit(features[fold.train], target[fold.train])
    return (peer.predict_proba if classes else peer.predict)(features[fold.held_out])


def swept(classes, scheme):
    features, target = data(classes)
    folds = folds_of(SCHEMES[scheme])
    table = table_of(features, target)
    sweep = sweep_of(table, folds, [K], votes=["distance"], scores=names(classes))
    return sweep, [(target[f.held_out], peer_answers(features, target, f, classes)) for f in folds]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_scores_are_pooled_within_a_repeat_and_averaged(classes):
    sweep, by_fold = swept(classes, "repeated")
    repeats = [map(np.concatenate, zip(*own, strict=True)) for own in (by_fold[:4], by_fold[4:])]
    repeats = [tuple(pair) for pair in repeats]
    for name, curve in sweep.curves.items():
        each = [peer_score(name, *fold) for fold in by_fold]
        pooled = np.mean([peer_score(name, *repeat) for repeat in repeats])
        assert curve.validation == pytest.approx([pooled]), name
        assert curve.folds[0] == pytest.approx(each), name
        assert curve.se == pytest.approx([np.std(each, ddof=1) / 2]), name
        stored = OutOfFold.from_arrays(sweep.out_of_fold.to_arrays())
        assert stored.score(
            scorer_of(name, classes), np.ones((1, 2 * COUNT))
        ).item() == pytest.approx(pooled), name


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_single_splits_error_comes_from_its_rows(classes):
    sweep, [(truth, answers)] = swept(classes, "single")
    count = len(truth)
    for name, curve in sweep.curves.items():
        without = [
            peer_score(name, np.delete(truth, i), np.delete(answers, i, 0)) for i in range(count)
        ]
        exact = name in ("accuracy", "brier", "mae")
        jackknife = np.std(without) * np.sqrt(count - 1)
        assert curve.se == pytest.approx([jackknife], rel=1e-6 if exact else 0.05), name


@pytest.mark.parametrize("classes", [0, 3])
def test_scores_under_row_weights(classes):
    sweep, [(truth, answers)] = swept(classes, "single")
    weights = 1.0 * np.random.default_rng(0).integers(4, size=len(truth))
    for name, score in (ON_LABELS if classes else ON_VALUES).items():
        expected = score(
            truth, answers.argmax(axis=1) if classes else answers, sample_weight=weights
        )
        assert sweep.out_of_fold.score(
            scorer_of(name, classes), weights[None]
        ).item() == pytest.approx(expected), name


def test_a_tied_vote_is_a_fair_draw():
    table = table_of([0, 1, 2, 3, 4, 5], [0, 1, 2, 0, 1, 2])
    sweep = sweep_of(table, folds_of([0, 0, 0, 1, 1, 1]), [3], scores=names(3))
    expected = [1 / 3, 1 / 3, 1 / 3, 0, 0, 1 / 2, 2 / 3]
    assert [curve.validation.item() for curve in sweep.curves.values()] == pytest.approx(expected)


def on_labels(score, **keys):
    return lambda truth, shares: score(truth, shares.argmax(axis=1), **keys)


COSTS = np.array([[0.0, 1, 2], [5, 0, 1], [3, 3, 0]])
MORE_SCORES = [
    ("log_loss", 3, metrics.log_loss),
    ("average_precision", 2, lambda t, shares: metrics.average_precision_score(t, shares[:, 1])),
    ("precision", 2, on_labels(metrics.precision_score)),
    ("recall", 2, on_labels(metrics.recall_score)),
    ("f1", 2, on_labels(metrics.f1_score)),
    ("f1", 3, on_labels(metrics.f1_score, labels=[1], average="macro")),
    ("mape", 0, metrics.mean_absolute_percentage_error),
    ("cost", 3, lambda truth, shares: COSTS[truth, (shares @ COSTS).argmin(axis=1)].mean()),
    (
        Score("own", lambda truth, shares: np.median(shares[:, 0])),
        3,
        lambda _, s: np.median(s[:, 0]),
    ),
]


@pytest.mark.parametrize(("score", "classes", "peer"), MORE_SCORES)
def test_each_further_score_is_scikit_learns(score, classes, peer):
    (features, target), folds = data(classes), folds_of(SCHEMES["single"])
    keys = {"votes": ["distance"], "scores": [score], "costs": COSTS if score == "cost" else None}
    (curve,) = sweep_of(table_of(features, target), folds, [K], **keys).curves.values()
    expected = peer(target[folds[0].held_out], peer_answers(features, target, folds[0], classes))
    assert curve.validation == pytest.approx([expected])


def test_top_k_is_scikit_learns_and_draws_fairly_among_equals():
    random, scorer = np.random.default_rng(0), scorer_of("top_k(k=2)", 5)
    truth, shares = np.arange(50) % 5, random.dirichlet(np.ones(5), 50)
    found = scorer.of_rows(Predictions(shares=shares, truth=truth))
    assert found == pytest.approx(metrics.top_k_accuracy_score(truth, shares, k=2))
    even = Predictions(shares=np.full((50, 5), 0.2), truth=truth)
    assert scorer.of_rows(even) == pytest.approx(2 / 5)


@pytest.mark.parametrize("folds", [SCHEMES["single"], SCHEMES["repeated"], COUNT])
def test_one_minus_accuracy_has_accuracys_standard_error(folds):
    error = Score("error", lambda truth, prediction: np.mean(truth != prediction), False)
    curves = sweep_of(table_of(*data(3)), folds_of(folds), [1], scores=["accuracy", error]).curves
    assert curves["error"].validation == pytest.approx(1 - curves["accuracy"].validation)
    assert curves["error"].se == pytest.approx(curves["accuracy"].se)


def test_the_baseline_answers_the_largest_class():
    table = table_of(np.arange(8), [0, 1, 1, 1, 0, 1, 1, 1])
    sweep = sweep_of(table, folds_of(8), [1], scores=["accuracy", "balanced_accuracy", "brier"])
    assert list(baseline(sweep.plan).values()) == pytest.approx([3 / 4, 1 / 2, 3 / 16])
