"""What `nearest` accepts and refuses. The tests of the engine hold its answers to brute force."""

import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.messages import KnnexpError
from knnexp.model.fitting.searcher import nearest_rows

ROWS = np.array([[0.0, 0.0], [3.0, 4.0], [0.0, 1.0]])


def test_the_columns_of_frames_are_matched_by_name():
    train = pd.DataFrame(ROWS, columns=["w", "h"])
    distances, rows = knnexp.nearest(train, pd.DataFrame({"h": [4], "note": ["x"], "w": [3]}), 2)
    assert rows.tolist() == [[1, 2]]
    assert distances[0] == pytest.approx([0, 18**0.5])


def test_any_layout_gives_the_same_answer_and_is_left_as_it_was():
    wide = np.random.default_rng(0).normal(size=(800, 6)).astype(np.float32)
    before, expected = wide.copy(), knnexp.nearest(wide[::2, ::2].astype(float), wide[:40, :3], 3)
    for train in (wide[::2, ::2], np.asfortranarray(wide[::2, ::2]), wide[::2, ::2].tolist()):
        np.testing.assert_array_equal(knnexp.nearest(train, wide[:40, :3], 3), expected)
    np.testing.assert_array_equal(wide, before)


def test_no_queries_give_empty_answers():
    assert [part.shape for part in knnexp.nearest(ROWS, np.empty((0, 2)), 2)] == [(0, 2), (0, 2)]


def test_a_metric_with_a_rule_for_gaps_takes_them():
    assert knnexp.nearest(ROWS, [[np.nan, 1]], 1, "gower")[1].item() == 2


@pytest.mark.parametrize(
    ("train", "queries", "k", "message"),
    [
        (ROWS, ROWS, 4, "from 1 to the 3 training rows"),
        (ROWS, ROWS, 0, "from 1 to the 3 training rows"),
        (ROWS, ROWS, 1.5, "whole number"),
        (ROWS, [[1, 2, 3]], 1, "2 columns and `queries` has 3"),
        (ROWS, [1, 2], 1, "rows × columns"),
        (ROWS, [["a", "b"]], 1, "matrix of numbers"),
        (ROWS, [[1j, 0]], 1, "complex"),
        (ROWS, [[np.nan, 0]], 1, "NaN"),
        ([[np.inf, 0]], ROWS, 1, "infinite"),
    ],
)
def test_bad_input_is_named(train, queries, k, message):
    with pytest.raises(knnexp.KnnexpError, match=message):
        knnexp.nearest(train, queries, k)


@pytest.mark.parametrize("metric", ["euclidean", "builtin/manhattan", "minkowski(p=3)"])
def test_nearest_rows_answers_as_nearest_does(metric):
    rows = np.random.default_rng(0).integers(4, size=(60, 3))
    expected = knnexp.nearest(rows, rows[:9], 5, metric, jobs=1)
    np.testing.assert_array_equal(nearest_rows(rows, rows[:9], 5, metric), expected)


@pytest.mark.parametrize(
    ("queries", "k", "metric", "message"),
    [
        (ROWS, 4, "euclidean", "from 1 to the 3 training rows"),
        (ROWS[:, :1], 1, "euclidean", "has 2 columns"),
        (ROWS * np.nan, 1, "euclidean", "NaN or infinity"),
        (ROWS, 1, "euclidian", "Did you mean 'euclidean'"),
    ],
)
def test_nearest_rows_refuses_what_nearest_does(queries, k, metric, message):
    with pytest.raises(KnnexpError, match=message):
        nearest_rows(ROWS, queries, k, metric)
