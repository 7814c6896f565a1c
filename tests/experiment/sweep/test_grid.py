import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.experiment.config.document import Document
from knnexp.experiment.config.experiment import check
from knnexp.experiment.prepare import prepare

LEARNED = ["learned_weights", "learned_axes", "learned_effects"]


def frame_of(rows=200, numbers=3, texts=0, share=0.5):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, numbers))).add_prefix("n")
    words = {f"t{j}": random.choice(["red", "green", "blue"], rows) for j in range(texts)}
    return frame.assign(**words, y=np.where(random.random(rows) < share, "yes", "no"))


def grid_for(frame, **keys):
    experiment = check(Document({"dataset": {"target": "y"}, "k": [1, 2]} | keys), data=frame)
    (prepared,) = prepare(experiment, experiment.sources, 1)
    plan = prepared.plan
    return [
        *([c.label for c in own] for own in (plan.scalers, plan.metrics, plan.votes)),
        prepared.select,
    ]


@pytest.mark.parametrize("shape", [(20, 2), (200, 1), (60, 1001), (60_000, 2)])
def test_the_lesson_curves_are_always_tried(shape):
    scalers, metrics, votes, _ = grid_for(frame_of(*shape))
    assert (scalers[0], metrics[:2], votes[0]) == (
        "standard",
        ["euclidean", "manhattan"],
        "majority",
    )


@pytest.mark.parametrize("rows", [51, 60_000])
def test_above_50_rows_a_table_of_any_size_gets_the_learned_parts_and_a_blend(rows):
    _, metrics, votes, select = grid_for(frame_of(rows))
    assert (metrics[2:], votes[1:], select) == (
        LEARNED,
        ["kriging", "local_linear", "adjusted"],
        "blend",
    )
    assert grid_for(frame_of(50))[1:] == [
        ["euclidean", "manhattan"],
        ["majority", "distance"],
        "best",
    ]


@pytest.mark.parametrize("keys", [{"metrics": "cosine"}, {"scalers": "robust"}, {"votes": "rank"}])
def test_a_config_that_names_a_part_gets_one_setting(keys):
    assert grid_for(frame_of(), **keys)[3] == "best"


def test_a_forest_needs_some_rows_and_a_wide_table_gets_cosine():
    assert "forest_proximity" in grid_for(frame_of(400))[1]
    assert grid_for(frame_of(numbers=300))[1][2:] == ["learned_weights", "learned_axes", "cosine"]


def test_a_plugin_that_claims_a_default_name_does_not_take_its_place(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import knnexp\n@knnexp.hookimpl\n"
        "def knnexp_votes(): return [knnexp.Vote('majority', weights=abs)]"
    )
    assert grid_for(frame_of(), plugins=[str(tmp_path)])[2][0] == "builtin/majority"


def test_the_default_beats_the_recipe_where_most_columns_are_noise():
    frame = frame_of(400, numbers=12)
    frame["y"] = np.where(frame["n0"] + frame["n1"] > 0, "yes", "no")
    config = {"dataset": {"target": "y"}, "k": "1..15", "validation": {"method": "kfold"}}
    recipe = {"scalers": ["standard"], "metrics": ["euclidean"], "votes": ["majority"]}
    default, usual = (
        1 - knnexp.run(config | grid, data=frame[:200], test=frame[200:]).recommended[0].model.test
        for grid in ({}, recipe)
    )
    assert default < usual / 2
