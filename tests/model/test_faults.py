"""Faults that other kNN tools have, each with its right answer."""

import numpy as np
import pytest

import knnexp
from knnexp import KnnexpError, Metric, Scaler, Vote
from tests.making import fitted_of, folds_of, searcher_of, sweep_of, table_of

A, B, C = range(3)
GAP = np.nan


def ask(rows, labels, query, k=1, vote="majority", **keys):
    queries = np.array(query, float).reshape(1, -1)
    return fitted_of(rows, labels, k, vote=vote, **keys).predict(queries, shares=True)


@pytest.mark.parametrize(
    ("rows", "labels", "query", "k", "vote", "winner", "share"),
    [
        ([-1, 1, 1], [A, B, B], 0, 1, "majority", B, 2 / 3),
        ([1, 1, -1], [B, B, A], 0, 1, "majority", B, 2 / 3),
        ([1, 1, 1, 1, 0, 5, 6, 7], [A, B, B, B, A, C, C, C], 0, 2, "majority", A, 5 / 8),
        ([0] * 1200, [A] * 800 + [B] * 400, 0, 3, "majority", A, 2 / 3),
        ([1700000000, 1700000005, 1700000009], [A, B, C], 1700000004, 1, "majority", B, 1),
        ([1000, 1000.000001], [B, A], 1000, 2, "distance", B, 1),
        ([0, 0, 0, 0.001, 0.001], [A, B, B, A, A], 0, 5, "distance", B, 2 / 3),
        ([0, 20240100, 20240101], [C, A, B], 20240101, 1, "majority", B, 1),
        ([1e-200, 3e-200], [B, A], 0, 2, "distance", B, 3 / 4),
        ([1e200, 3e200], [B, A], 0, 2, "distance", B, 3 / 4),
    ],
)
def test_a_clear_winner(rows, labels, query, k, vote, winner, share):
    found = ask(rows, labels, query, k, vote)
    assert (found.values.item(), found.tied.item()) == (winner, False)
    assert found.shares[0, winner] == pytest.approx(share)
    ks = range(1, min(5, len(rows)) + 1)
    values, tied = fitted_of(rows, labels, k, vote=vote).predict_each_k(
        np.array([[query]], float), ks
    )
    assert (values[0, k - 1], tied[0, k - 1]) == (winner, False)


@pytest.mark.parametrize(
    ("rows", "labels", "k", "ties", "winner"),
    [
        ([1, 2, 10, 11], [A, B, B, A], 2, "share", A),  # the nearest row
        ([1, 2, 10, 11], [B, A, A, B], 2, "share", B),
        ([-1, 1, 9], [A, B, B], 2, "share", B),  # then the larger class
        ([-1, 1], [B, A], 2, "share", A),  # then the lowest label
        ([1, 2, 10, 11], [B, A, A, B], 2, "first", A),
    ],
)
def test_a_tied_vote_is_marked_and_names_one_class(rows, labels, k, ties, winner):
    found = ask(rows, labels, 0, k, ties=ties)
    assert (found.values.item(), found.tied.item()) == (winner, True)


def test_rounding_breaks_no_tie():
    assert ask([0.1, 0.3], [A, B], 0.2).shares.ravel() == pytest.approx([0.5, 0.5])
    assert ask([0.1, 0.3], [A, B], 0.2, ties="first").values.item() == A


def test_a_twin_is_not_taken_for_the_row_itself():
    sweep = sweep_of(table_of([4, 4, 9], [A, B, B]), folds_of(3), [1])
    assert sweep.curves["accuracy"].validation == pytest.approx([1 / 6])


def test_small_integers_do_not_wrap():
    rows, query = np.array([[11], [40]], np.uint8), np.array([[10]], np.uint8)
    for metric in ("euclidean", Metric("own", distance=lambda a, b: abs(a[0] - b[0]))):
        assert knnexp.nearest(rows, query, 2, metric)[0].tolist() == [[1, 30]]


def test_the_scale_is_not_learnt_from_the_queries():
    model = fitted_of([[0, 0], [4, 2]], [A, B], 1, scaler="minmax")
    for queries in ([[1.0, 2]], [[1.0, 2], [1, 100]]):
        assert model.predict(np.array(queries)).values[0] == B


def test_an_unseen_category_differs_from_all():
    for metric in ("euclidean", "hamming", "cosine"):
        found = ask([0, 1, 2], [A, B, C], 7, categorical=[0], metric=metric, scaler="standard")
        assert found.shares.ravel() == pytest.approx([1 / 3] * 3)


def test_a_missing_category_is_one_of_its_own():
    assert ask([0, 1, GAP], [A, B, C], GAP, categorical=[0]).values.item() == C


def test_a_gap_takes_the_training_median():
    model = searcher_of([[1, 0], [2, 0], [6, 0], [100, 0], [GAP, 0]], [A] * 5)
    assert model.search(np.array([[GAP, 0]]), 3).distances.tolist() == [[0, 2, 2]]


def test_a_query_with_no_feature_gets_no_answer():
    assert not ask([[1, 2], [3, 4]], [A, B], [GAP, GAP]).answered.item()
    assert not ask([[1, GAP], [5, GAP]], [A, B], [GAP, 7]).answered.item()


def test_a_column_empty_in_training_is_left_out():
    assert ask([[1, GAP], [5, GAP]], [A, B], [2, 7]).values.item() == A


def test_rows_with_no_column_in_common_do_not_vote():
    found = ask([[0, GAP], [1, GAP], [GAP, 1]], [A, A, B], [GAP, 1], 3, metric="gower")
    assert found.shares.ravel().tolist() == [0, 1]


def test_k_above_the_training_rows_is_refused_with_the_limit():
    with pytest.raises(KnnexpError, match="3 training rows"):
        ask([0, 10, 11], [A, B, B], 0, 5)
    with pytest.raises(KnnexpError, match="at most 2"):
        sweep_of(table_of([0, 10, 11], [A, B, B]), folds_of(3), [5])


def test_a_weight_counts_as_a_repeated_column():
    rows = np.random.default_rng(0).normal(size=(20, 2))
    for metric in ("euclidean", "manhattan", "cosine", "braycurtis"):
        weighted = searcher_of(rows, [A] * 20, metric, weights=[1, 2]).search(rows, 5)
        repeated = searcher_of(rows[:, [0, 1, 1]], [A] * 20, metric).search(rows[:, [0, 1, 1]], 5)
        np.testing.assert_allclose(weighted.distances, repeated.distances)


def test_an_explanation_lists_the_whole_last_tie_group():
    model = fitted_of([[3, 4], [0, 1], [5, 0], [0, 5], [4, 3], [9, 9]], [A, A, B, B, B, C], 2)
    (found,) = model.explain(np.zeros((1, 2)), listed=50)
    assert found.rows.tolist() == [1, 0, 2, 3, 4]
    assert found.shares == pytest.approx([1 / 2, 1 / 8, 1 / 8, 1 / 8, 1 / 8])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"vote": Vote("v", weights=lambda d: 1 / d)}, "vote 'v' gave the weights"),
        ({"vote": Vote("v", weights=lambda d: -d)}, "vote 'v' gave the weights"),
        ({"vote": Vote("v", weights=lambda d: np.ones(7))}, "vote 'v' must return a weight"),
        ({"scaler": Scaler("s", transform=lambda rows: rows * GAP)}, "scaler 's' turned the row"),
        ({"scaler": Scaler("s", transform=lambda rows: rows[0])}, "scaler 's' must return"),
        ({"scaler": Scaler("s", transform=lambda rows: rows.__imul__(2))}, "read-only"),
    ],
)
def test_a_plugins_output_is_not_trusted(keys, message):
    with pytest.raises(KnnexpError, match=message):
        ask([0, 1, 2], [A, B, C], 0, 2, **keys)
