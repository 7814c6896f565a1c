"""The votes that see their neighbours, against one query at a time in plain NumPy."""

import numpy as np
import pytest

from knnexp import KnnexpError, Metric, Vote
from tests import reference
from tests.making import fitted_of, folds_of, sweep_of, table_of

K = 6


def data(kind, classes, count=45, seed=0):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count + 12, 3))
    if kind == "tied":
        rows = 1.0 * random.integers(4, size=rows.shape)
    if kind == "repeated":
        rows = rows[random.integers(20, size=len(rows))]
    target = random.integers(classes, size=count) if classes else random.normal(size=count)
    return rows[:count], target, rows[count:]


def neighbourhood(rows, query, k):
    """The rows that belong, how much, their distances, and the distance of place k + 1."""
    found = reference.distances(rows, query, "euclidean")
    belongs = {
        row: m for row, m in reference.row_weights(found, k, "majority", "share").items() if m
    }
    near = np.array(list(belongs))
    return (
        near,
        np.array(list(belongs.values())),
        found[near],
        np.sort(found)[min(k, len(found) - 1)],
    )


def kriged(rows, outputs, query):
    near, membership, found, beyond = neighbourhood(rows, query, K)
    between = np.linalg.norm(rows[near, None] - rows[near], axis=2)
    system = np.ones((len(near) + 1, len(near) + 1))
    system[:-1, :-1] = np.exp(-between / (beyond or 1)) + np.diag(0.01 / membership)
    system[-1, -1] = 0
    return np.linalg.solve(system, [*np.exp(-found / (beyond or 1)), 1])[:-1] @ outputs[near]


def fitted_plane(rows, outputs, query):
    near, membership, found, beyond = neighbourhood(rows, query, K)
    offsets = (rows[near] - query) / (np.average(found**2, weights=membership) or 1) ** 0.5
    design = np.column_stack([np.ones(len(near)), offsets])
    say = membership * (1.05 - (found / (beyond or 1)) ** 2)
    normal = design.T @ (say[:, None] * design) + np.diag([0, 0.1, 0.1, 0.1])
    return np.linalg.solve(normal, design.T @ (say[:, None] * outputs[near]))[0]


@pytest.mark.parametrize("kind", ["plain", "tied", "repeated"])
@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize(("vote", "fit"), [("kriging", kriged), ("local_linear", fitted_plane)])
def test_a_local_fit_is_its_definition(vote, fit, classes, kind):
    rows, target, queries = data(kind, classes)
    outputs = np.eye(classes)[target] if classes else target[:, None]
    expected = np.array([fit(rows, outputs, query) for query in queries])
    found = fitted_of(rows, target, K, vote=vote).predict(queries, shares=True)
    if classes:
        shares = expected.clip(min=0)
        np.testing.assert_allclose(found.shares, shares / shares.sum(1, keepdims=True), atol=1e-8)
    else:
        np.testing.assert_allclose(found.values, expected[:, 0], atol=1e-8)


def test_the_median_of_a_tie_group_goes_by_membership():
    rows, target, queries = data("plain", 0)
    expected = [np.median(target[neighbourhood(rows, query, K)[0]]) for query in queries]
    assert fitted_of(rows, target, K, vote="median").predict(queries).values == pytest.approx(
        expected
    )
    tied = fitted_of([0, 1, 1, 1, 1], [5.0, 1.0, 2.0, 3.0, 9.0], 2, vote="median")
    assert tied.predict(np.zeros((1, 1))).values.item() == 5


@pytest.mark.parametrize("kind", ["plain", "repeated"])
def test_local_mean_names_the_class_with_the_nearest_mean(kind):
    rows, target, queries = data(kind, 3)

    def distance(own, query):
        near, membership, _, _ = neighbourhood(own, query, 4)
        return np.linalg.norm(np.average(own[near], axis=0, weights=membership) - query)

    apart = np.array([[distance(rows[target == c], q) for c in range(3)] for q in queries])
    named = fitted_of(rows, target, 4, vote="local_mean").predict(queries).values
    assert apart[np.arange(len(queries)), named] == pytest.approx(apart.min(axis=1))


def first_label(targets):
    return targets[:, 0]


@pytest.mark.parametrize(
    "parts",
    [
        {"votes": ["kriging", "local_linear", "local_mean", Vote("first", decide=first_label)]},
        {"samplers": ["edited", "condensed", "smote", "subsample", "label_noise"]},
        {"metrics": ["learned_weights", "learned_axes"]},
    ],
    ids=lambda parts: next(iter(parts)),
)
def test_no_score_depends_on_the_order_of_rows_the_names_of_classes_or_the_threads(parts):
    rows, target, _ = data("tied", 3, count=240)
    assignment, order = np.arange(240) % 3, np.random.default_rng(1).permutation(240)
    keys = {"scores": ["accuracy", "brier"], **parts}
    plain = sweep_of(table_of(rows, target), folds_of(assignment), [1, 5], jobs=1, **keys)
    changed = table_of(rows[order][:, [2, 0, 1]], np.array([2, 0, 1])[target[order]])
    other = sweep_of(changed, folds_of(assignment[order]), [1, 5], jobs=3, **keys)
    for name, curve in plain.curves.items():
        np.testing.assert_allclose(curve.validation, other.curves[name].validation, atol=1e-9)


def test_a_distance_that_is_no_kernel_still_gives_shares():
    rows, target, queries = data("plain", 3)
    steep = Metric("steep", per_feature=lambda a, b: abs(a - b) ** 7)
    shares = fitted_of(rows, target, 20, metric=steep, vote="kriging").predict_proba(queries)
    assert (shares >= 0).all()
    assert shares.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "decide", [lambda targets: targets, lambda targets: np.full(len(targets), np.nan)]
)
def test_what_a_vote_decides_is_not_trusted(decide):
    rows, target, queries = data("plain", 0)
    with pytest.raises(KnnexpError, match="must return a finite number for each query"):
        fitted_of(rows, target, K, vote=Vote("v", decide=decide)).predict(queries)


def test_between_holds_both_directions_of_a_divergence():
    uphill = Metric("uphill", per_feature=lambda a, b: max(b - a, 2 * (a - b)), symmetric=False)
    back = Vote("back", decide=lambda between: between[:, 1, 0] / between[:, 0, 1])
    assert (
        fitted_of([1, 4], [0.5, 0.5], 2, metric=uphill, vote=back).predict(np.zeros((1, 1))).values
        == 2
    )
