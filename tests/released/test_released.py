"""What a release stored opens whole, and gives the answers that it gave then."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knnexp

HERE = Path(__file__).parent
RUNS = sorted(path.parent.name for path in HERE.glob("*/run"))
PICKLES = sorted(path.parent.name for path in HERE.glob("*/estimator.pickle"))
MODEL_FILES = sorted(path.parent.name for path in HERE.glob("*/model.knnexp"))


@pytest.fixture
def stored(name, write):
    shutil.copytree(HERE / name, ".", dirs_exist_ok=True)
    return pd.read_csv("answers.csv", dtype=str, keep_default_na=False)


def assert_same_answers(answers, expected):
    for column in expected:
        if column.startswith("share_") or (column == "prediction" and "tied" not in expected):
            # Learned metrics are fitted in single precision, which rounds by the processor.
            now, then = answers[column].astype(float), expected[column].astype(float)
            np.testing.assert_allclose(now, then, rtol=1e-4, atol=1e-4)
        elif column in ("prediction", "tied"):
            assert answers[column].astype(str).tolist() == expected[column].tolist()


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_is_reported_and_compared(name, stored, cli):
    assert "Expect" in cli("report", "run").out
    assert name in Path("run/report.html").read_text(encoding="utf-8")
    assert "score the same" in cli("compare", "run", "run", "--out", "both").out
    written = pd.read_csv("run/scores.csv")
    pd.testing.assert_frame_equal(knnexp.load("run").scores[written.columns], written)


@pytest.mark.parametrize("name", sorted(set(RUNS) - {"frame"}))
def test_a_stored_run_predicts_as_it_did(name, stored, cli):
    plugins = ["--plugin", "capped.py"] if name == "plugin" else []
    (new_rows,) = Path().glob("new.*")
    assert_same_answers(cli("predict", "run", new_rows, *plugins).table, stored)


@pytest.mark.parametrize("name", ["frame"])
def test_a_run_on_a_dataframe_predicts_as_it_did(name, stored):
    run = knnexp.load("run", data=pd.read_csv("table.csv"))
    assert_same_answers(run.predict(pd.read_csv("new.csv")), stored)


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickled_estimator_predicts_as_it_did(name, stored):
    Path("capped.py").unlink(missing_ok=True)
    estimator = pickle.loads(Path("estimator.pickle").read_bytes())
    expected = stored.filter(["prediction", "tied"])
    for model in (estimator, pickle.loads(pickle.dumps(estimator))):
        answers = expected.assign(prediction=model.predict(pd.read_csv("new.csv")))
        assert_same_answers(answers, expected)


@pytest.mark.parametrize("name", MODEL_FILES)
def test_an_exported_model_predicts_as_it_did(name, stored, cli):
    assert_same_answers(cli("predict", "model.knnexp", "new.csv").table, stored)


@pytest.mark.parametrize("name", ["exported"])
def test_an_exported_model_gives_bounds_like_those_that_it_gave(name, stored, cli):
    answers = cli("predict", "model.knnexp", "new.csv", "--interval", "0.8").table
    bounds = ["low", "high"]  # measured when asked for, by today's method
    np.testing.assert_allclose(
        answers[bounds].astype(float), stored[bounds].astype(float), rtol=0.1
    )


@pytest.mark.parametrize(("version", "warns"), [("0.1.0", True), ("0.2.0", False)])
def test_predict_warns_that_nca_changed_for_large_runs_of_the_first_release(version, warns, cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2050, 2)), columns=["a", "b"])
    table.assign(y=np.where(table["a"] > 0, "p", "q")).to_csv("table.csv", index=False)
    config = {"dataset": {"path": "table.csv", "target": "y"}, "k": 3, "validation": "holdout"}
    config |= {"scalers": "nca", "metrics": "euclidean", "votes": "majority"}
    knnexp.run(config, out="run", report=False)
    manifest = json.loads(Path("run/run.json").read_bytes())
    Path("run/run.json").write_text(json.dumps(manifest | {"version": version}))
    assert ("learns another map" in cli("predict", "run", "--row", "a=1,b=0").err) == warns
