import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.builtin import load_registry
from knnexp.data.folds import make_folds
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table
from knnexp.data.validation import Validation
from knnexp.sweep.default_grid import default_grid


def frame_of(rows=200, numbers=3, texts=0, share=0.5):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, numbers))).add_prefix("n")
    words = {f"t{j}": random.choice(["red", "green", "blue"], rows) for j in range(texts)}
    return frame.assign(**words, y=np.where(random.random(rows) < share, "yes", "no"))


def grid_for(frame, *, method="auto", score="accuracy", plugins=(), **keys):
    table, _ = load_table(frame, TableOptions(target="y", **keys))
    _, folds = make_folds(table, Validation(method=method), 0, [score])
    grid = default_grid(table, load_registry(plugins), folds, score)
    assert all(table.schema.task in choice.component.tasks for part in grid for choice in part)
    return [[choice.label for choice in part] for part in grid]


@pytest.mark.parametrize("shape", [(20, 2), (200, 1), (200, 3), (60, 1001), (60_000, 2)])
def test_the_usual_recipe_is_always_tried(shape):
    assert [part[0] for part in grid_for(frame_of(*shape))] == ["standard", "euclidean", "majority"]


def test_a_big_job_gets_fewer_searches():
    assert "nca" in grid_for(frame_of(2000))[0]
    lean = [["standard", "relevance"], ["euclidean"]]
    assert grid_for(frame_of(2000), method="loo")[:2] == grid_for(frame_of(60_000))[:2] == lean


def test_weighted_numbers_are_never_mixed():
    assert "within_class" in grid_for(frame_of(texts=1), weights={"t0": 2})[0]
    assert grid_for(frame_of(2000), weights={"n0": 2})[0] == ["standard", "quantile", "relevance"]


def test_categories_and_gaps_bring_their_metrics():
    assert grid_for(frame_of(numbers=0, texts=4))[:2] == [["none"], ["hamming", "hvdm"]]
    frame = frame_of(texts=1)
    frame.loc[::9, "n0"] = np.nan
    assert grid_for(frame)[1] == ["euclidean", "manhattan", "heom", "hvdm"]
    regression = frame.assign(y=frame["n1"] ** 2)
    assert grid_for(regression, score="rmse")[1] == ["euclidean", "manhattan", "heom"]


def test_balanced_votes_join_when_a_rare_class_counts_for_the_score():
    rare, plain = frame_of(share=0.1), ["majority", "distance"]
    assert "distance(balanced=true)" in grid_for(rare, score="balanced_accuracy")[2]
    assert grid_for(rare)[2] == grid_for(frame_of(), score="balanced_accuracy")[2] == plain


def test_a_plugin_that_claims_a_default_name_does_not_take_its_place(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import knnexp\n@knnexp.hookimpl\n"
        "def knnexp_votes(): return [knnexp.Vote('majority', weights=abs)]"
    )
    assert grid_for(frame_of(), plugins=[tmp_path])[2][0] == "builtin/majority"


def test_the_default_beats_the_recipe_where_most_columns_are_noise():
    frame = frame_of(400, numbers=12)
    frame["y"] = np.where(frame["n0"] + frame["n1"] > 0, "yes", "no")
    config = {"dataset": {"target": "y"}, "k": "1..15", "validation": {"method": "kfold"}}
    recipe = {"scalers": ["standard"], "metrics": ["euclidean"], "votes": ["majority"]}
    default, usual = (
        1 - knnexp.run(config | grid, data=frame[:200], test=frame[200:]).recommended[0].test
        for grid in ({}, recipe)
    )
    assert default < usual / 2
