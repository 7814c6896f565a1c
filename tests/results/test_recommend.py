import numpy as np
import pandas as pd
import pytest

from knnexp.messages import KnnexpError
from knnexp.results.best_settings import best_of_each, leading_settings, recommend
from tests.making import scorer_of

FOODS = [29 / 30, 29 / 30, 1, 1, 1, 14 / 15, 0.9, 11 / 15, 0.6, 11 / 30, 4 / 15, 2 / 15, 0, 0]


def results_of(curves, ks=None, se=0.0):
    return pd.DataFrame(
        {"scaler": "none", "metric": metric, "vote": "majority", "k": k, "validation": v, "se": se}
        for metric, values in curves.items()
        for k, v in zip(ks or range(1, len(values) + 1), values, strict=True)
    ).assign(sampler="none")


def pick(results, score="accuracy", select="best"):
    row = results.iloc[recommend(results, scorer_of(score), select)]
    return row["metric"], row["k"]


@pytest.mark.parametrize(
    ("curves", "expected"),
    [
        ({"euclidean": FOODS}, ("euclidean", 4)),
        ({"a": [0.5, 1, 1, 0.5]}, ("a", 3)),
        ({"a": [1, 0.5, 1, 0.5]}, ("a", 3)),
        ({"a": [1, 1, 0, 0], "b": [0, 1, 1, 1]}, ("b", 3)),
        ({"b": [1, 1, 0], "a": [0, 1, 1]}, ("a", 3)),
        ({"a": [0.9, 0.9 + 5e-10, 0.9]}, ("a", 2)),
        ({"a": [0.9 + 1e-8, 0.9, 0.9]}, ("a", 1)),
        ({"a": [np.nan, 0.2, np.nan]}, ("a", 2)),
    ],
)
def test_the_best_is_the_middle_of_the_longest_run_in_any_order(curves, expected):
    results = results_of(curves)
    for seed in range(4):
        assert pick(results.sample(frac=1, random_state=seed, ignore_index=True)) == expected


def test_a_run_does_not_continue_into_the_next_curve():
    assert pick(results_of({"a": [0, 0, 1], "b": [1, 0, 0], "c": [0, 1, 1]})) == ("c", 3)


@pytest.mark.parametrize("ks", [[1, 3], [3, 1]])
def test_the_order_of_the_k_list_does_not_decide(ks):
    assert pick(results_of({"a": [1, 1]}, ks)) == ("a", 3)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_the_lowest_error_wins_in_any_unit(unit):
    assert pick(results_of({"a": np.array([2, 3, 4, 5]) * unit}), "rmse") == ("a", 1)


def test_one_se_takes_the_largest_k_within_one_standard_error():
    curves = {"a": [0.8, 0.9, 0.87, 0.8, 0.7], "b": [0.7, 0.8, 0.88, 0.84, 0.7]}
    assert pick(results_of(curves, se=0.05), select="one_se") == ("b", 3)
    assert pick(results_of(curves, se=np.nan), select="one_se") == ("a", 2)
    assert pick(results_of({"a": [3, 2, 2.4, 2.6]}, se=0.5), "mae", "one_se") == ("a", 3)


def test_a_score_that_is_never_defined_is_an_error():
    with pytest.raises(KnnexpError, match="undefined"):
        pick(results_of({"a": [np.nan, np.nan]}), "roc_auc")


def test_the_leaders_are_the_chosen_setting_and_the_best_of_each_part():
    results = results_of({"a": [0.5, 0.9, 0.6], "b": [0.8, 0.7, 0.6]})
    assert best_of_each(results, scorer_of("accuracy"), "metric") == {"a": 1, "b": 3}
    assert leading_settings(results, scorer_of("accuracy"), 5, []).tolist() == [1, 3, 5]
