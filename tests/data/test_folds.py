import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection

from knnexp.data.folds import make_folds, rare_classes
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table, load_test_table
from knnexp.data.validation import Validation
from knnexp.messages import KnnexpError


def noise(rows, **columns):
    rng = np.random.default_rng(0)
    labels = rng.choice(["c", "a", "b"], rows, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {"w": rng.normal(size=rows), "h": rng.normal(size=rows), "y": labels} | columns
    )


@pytest.fixture
def split(read):
    def split(frame, method="auto", pools_ranks=False, seed=7, **keys):
        validation = Validation(method=method, **keys)
        table = read(frame, split_column=validation.column)
        return make_folds(table, validation, seed, pools_ranks=pools_ranks)[1]

    return split


def pairs(folds):
    return [(fold.train.tolist(), fold.held_out.tolist()) for fold in folds]


def reference(splits):
    return [(sorted(train), sorted(held_out)) for train, held_out in splits]


@pytest.mark.parametrize("repeats", [1, 3])
def test_kfold_is_scikit_learns(split, repeats):
    for frame, splitter in [
        (noise(53), model_selection.RepeatedStratifiedKFold),
        (noise(53, y=np.arange(53) / 2), model_selection.RepeatedKFold),
    ]:
        theirs = splitter(n_splits=4, n_repeats=repeats, random_state=7).split(frame, frame.y)
        folds = split(frame, "kfold", folds=4, repeats=repeats)
        assert pairs(folds) == reference(theirs)
        assert (folds[-1].repeat, folds.smallest_train) == (repeats - 1, 39)


def test_one_repeat_is_the_shuffled_splitter(split):
    frame = noise(53)
    theirs = model_selection.StratifiedKFold(5, shuffle=True, random_state=7).split(frame, frame.y)
    assert pairs(split(frame, "kfold")) == reference(theirs)


def test_holdout_is_scikit_learns(split):
    frame = noise(53)
    theirs = model_selection.train_test_split(
        range(53), test_size=0.3, stratify=frame.y, random_state=7
    )
    assert pairs(split(frame, "holdout", fraction=0.3)) == reference([theirs])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", ["aaabbbc", "aabbdde" + "c"])
@pytest.mark.parametrize("keys", [{"method": "kfold", "folds": 3}, {"method": "holdout"}, {}])
def test_a_rare_class_is_named_and_stops_nothing(split, read, labels, keys):
    folds = split(frame := noise(len(labels), y=list(labels)), **keys)
    assert "'c' (1 row)" in rare_classes(read(frame), folds)[0].text
    assert all(len(fold.train) and len(fold.held_out) for fold in folds)


def test_auto_by_size(split):
    assert pairs(split(noise(15))) == reference(model_selection.LeaveOneOut().split(range(15)))
    assert split(noise(15)).leave_one_out
    assert not split(noise(15), pools_ranks=True).leave_one_out
    assert [len(split(noise(rows))) for rows in (100, 500, 2000)] == [25, 15, 5]


def test_auto_is_stratified_seeded_and_blind_to_class_names(split):
    frame = noise(2003)
    folds = split(frame)
    counts = pd.crosstab(folds.assignment[0], frame.y)
    assert (counts.max() - counts.min()).max() <= 1
    assert split(frame.replace({"y": {"a": "z"}})).fingerprint == folds.fingerprint
    assert split(frame, seed=8).fingerprint != folds.fingerprint


@pytest.mark.parametrize("rows", [10, 100])
def test_auto_keeps_copies_together(split, said, rows):
    frame = pd.concat([noise(rows)] * 3).assign(id=range(3 * rows))
    folds = split(frame)
    assert all(not {*(fold.train % rows)} & {*(fold.held_out % rows)} for fold in folds)
    assert folds.units.tolist() == list(range(rows)) * 3
    assert f"{2 * rows} copied rows" in said(folds)


def test_copies_that_chance_explains_are_apart(split):
    rng = np.random.default_rng(1)
    w, h = rng.integers(0, 3, (2, 400))
    assert split(noise(400, w=w, h=h, y=(w + h) % 2)).units.tolist() == list(range(400))


def test_groups_never_span_a_split_whatever_their_names(split):
    groups = np.random.default_rng(2).integers(0, 23, 300)
    folds = split(noise(300, site=groups), "group", column="site")
    assert all(not {*groups[fold.train]} & {*groups[fold.held_out]} for fold in folds)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(300))
    assert np.ptp([len(fold.held_out) for fold in folds]) <= np.bincount(groups).max()
    renamed = noise(300, site=[f"s{7 * group % 23}" for group in groups])
    assert pairs(split(renamed, "group", column="site")) == pairs(folds)


def test_few_groups_give_fewer_folds(split, said):
    assert "allow 3 folds, not 5" in said(split(noise(9, g=list("xyz") * 3), "group", column="g"))


def test_time_is_scikit_learns_on_distinct_times(split):
    order = np.random.default_rng(3).permutation(47)
    frame = noise(47, day=pd.Timestamp("2024-01-01") + pd.to_timedelta(order, "D"))
    folds = split(frame, "time", column="day", folds=4)
    in_time = [(order[fold.train], order[fold.held_out]) for fold in folds]
    assert reference(in_time) == reference(model_selection.TimeSeriesSplit(4).split(order))
    assert folds.smallest_train == 11


@pytest.mark.parametrize("times", [2, 4, 9])
def test_equal_times_stay_together(split, times):
    year = np.random.default_rng(4).integers(0, times, 90)
    folds = split(noise(90, year=year), "time", column="year")
    assert len(folds) == min(5, times - 1)
    for fold in folds:
        assert fold.train.tolist() == np.flatnonzero(year < year[fold.held_out].min()).tolist()


def test_a_column_gives_the_folds_and_is_no_feature(split, read):
    frame = noise(5, part=[10, 2, 10, 2, 3])
    assert [held for _, held in pairs(split(frame, "column", column="Part"))] == [
        [1, 3],
        [4],
        [0, 2],
    ]
    assert read(frame, split_column="part").features.shape == (5, 2)


def test_the_test_table_is_the_one_fold():
    table = load_table(noise(4, y=list("abab")), options := TableOptions(target="y"))
    test = load_test_table(noise(2, y=list("bz")), table.schema, options)
    both, folds = make_folds(table, Validation(method="test"), 0, test)
    assert pairs(folds) == [([0, 1, 2, 3], [4, 5])]
    assert (both.target.tolist(), both.schema.classes) == ([0, 1, 0, 1, 1, 2], ["a", "b", "z"])


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"y": "a"}, {}, "nothing to predict"),
        ({}, {"method": "kfold", "folds": 9}, "9 folds need as many rows"),
        ({}, {"method": "holdout", "fraction": 0.99}, "leaves none"),
        ({}, {"method": "test"}, "dataset.test"),
        ({"g": 1}, {"method": "group", "column": "g"}, "has one value"),
        ({"g": list("xy") * 4}, {"method": "time", "column": "g"}, "no order in time"),
    ],
)
def test_impossible_splits(split, columns, keys, message):
    with pytest.raises(KnnexpError, match=message):
        split(noise(8, **columns), **keys)


def test_a_small_run_is_planned_without_scikit_learn(save):
    script = """
import sys, knnexp
knnexp.run({"dataset": {"path": sys.argv[1], "target": "y"}})
print("sklearn" in sys.modules)
"""
    command = [sys.executable, "-c", script, save(noise(15).to_csv(index=False))]
    assert subprocess.check_output(command, text=True).strip() == "False"
