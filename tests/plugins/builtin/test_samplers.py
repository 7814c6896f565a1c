from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from knnexp import KnnexpError, Sampler
from knnexp.data.content_order import content_order
from tests.making import fitted_of, folds_of, sweep_of, table_of

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(150, 2))
LABELS = np.digitize(ROWS[:, 0] + 0.5 * RANDOM.normal(size=150), [0.3, 1.2])
APART = cdist(ROWS, ROWS)


def sampled(sampler, rows=ROWS, labels=LABELS, **keys):
    return fitted_of(rows, labels, 1, sampler=sampler, **keys).leading


@pytest.mark.parametrize("k", [1, 3, 4])
def test_edited_drops_the_rows_that_their_neighbours_outvote(k):
    tallies = [Counter(LABELS[np.argsort(own)[1 : k + 1]]) for own in APART]
    expected = [row for row, own in enumerate(tallies) if own[LABELS[row]] == max(own.values())]
    assert sorted(sampled(f"edited(k={k})").rows) == expected
    assert len(expected) < len(ROWS)


def test_condensed_is_harts_rule():
    order = content_order(ROWS, LABELS, 3, 0).rows.tolist()
    store, size = order[:1], 0
    while size < (size := len(store)):
        for row in order:
            if LABELS[store[APART[row, store].argmin()]] != LABELS[row]:
                store.append(row)
    assert sorted(sampled("condensed").rows) == sorted(store)
    assert len(store) < 0.7 * len(ROWS)


def test_smote_fills_each_class_with_points_between_a_row_and_a_near_one_of_its_class():
    searcher = sampled("smote(k=3)")
    rows, labels = searcher.training.rows, searcher.training.target
    assert set(np.bincount(labels)) == {np.bincount(LABELS).max()}
    assert sorted(searcher.rows[searcher.rows >= 0]) == list(range(len(ROWS)))
    for point, label in zip(rows[searcher.rows < 0], labels[searcher.rows < 0], strict=True):
        own = ROWS[label == LABELS]
        between, to_point = cdist(own, own), cdist([point], own)[0]
        near = np.argsort(between)[:, 1:4]
        detours = to_point[:, None] + to_point[near] - np.take_along_axis(between, near, 1)
        assert detours.min() < 1e-9


def test_smote_invents_no_category():
    rows = np.column_stack([ROWS, np.arange(150) % 4])
    assert set(sampled("smote", rows, categorical=[2]).training.rows[:, 2]) == {0, 1, 2, 3}


def test_a_smaller_subsample_lies_within_a_larger_one():
    fifth, half = (set(sampled(f"subsample(fraction={own})").rows) for own in (0.2, 0.5))
    assert (len(fifth), len(half), fifth < half) == (30, 75, True)


def test_label_noise_changes_just_its_share():
    searcher = sampled("label_noise(share=0.2)")
    assert np.count_nonzero(searcher.training.target != LABELS[searcher.rows]) == 30


@pytest.mark.parametrize("folds", [folds_of(np.arange(12) % 3), folds_of(12)], ids=["3", "loo"])
def test_a_sampler_sees_no_held_out_row_and_changes_none(folds):
    seen = []

    def flip(training):
        seen.append(sorted(training.rows[:, 0]))
        return training.rows, 1 - training.target

    values = np.array([*range(6), *range(100, 106)])
    table, spy = table_of(values, 1 * (values > 50)), Sampler("flip", resample=flip)
    sweep = sweep_of(table, folds, [1], samplers=["none", spy], jobs=1)
    assert sorted(seen) == sorted(values[fold.train].tolist() for fold in folds)
    assert sweep.curves["accuracy"].validation.tolist() == [1, 0]


def test_smote_finds_nothing_in_noise():
    labels = 1 * (np.random.default_rng(1).random(600) < 0.15)
    table = table_of(np.random.default_rng(2).normal(size=(600, 8)), labels)
    keys = {"samplers": ["smote"], "scores": ["balanced_accuracy"]}
    curve = sweep_of(table, folds_of(np.arange(600) % 5), [1], **keys).curves["balanced_accuracy"]
    assert curve.validation.item() == pytest.approx(0.5, abs=0.06)


def test_where_fewer_than_k_rows_are_left_all_of_them_vote():
    few = fitted_of(ROWS, ROWS[:, 0], 100, sampler="subsample(fraction=0.1)")
    assert few.predict(ROWS[:3]).values == pytest.approx(ROWS[few.leading.rows, 0].mean())


@pytest.mark.parametrize(
    ("resample", "message"),
    [
        (lambda training: np.zeros(150, bool), "kept none"),
        (lambda training: [999], "must return the rows to keep"),
        (lambda training: (training.rows, training.target + 7), "class number"),
        (lambda training: training.rows.__imul__(2), "read-only"),
    ],
)
def test_a_samplers_output_is_not_trusted(resample, message):
    with pytest.raises(KnnexpError, match=message):
        sampled(Sampler("s", resample=resample))
