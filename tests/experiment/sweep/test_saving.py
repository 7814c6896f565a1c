"""Saved work is used only by the very experiment that made it."""

import sys
from pathlib import Path

import numpy as np
import pytest

from knnexp.experiment.config.document import Document
from knnexp.experiment.config.experiment import check
from knnexp.experiment.prepare import prepare
from knnexp.experiment.sweep import code_version as code
from knnexp.experiment.sweep.checkpoint import Checkpoints
from knnexp.experiment.sweep.task_result import TaskResult
from tests.experiment.sweep.commands import table

SCORED = TaskResult({"count": np.arange(6.0).reshape(2, 3)}, {"rows": np.arange(4)})
PLUGIN = """
from pathlib import Path

import knnexp
import scipy
from saving_helper import POWER

FACTOR = float(Path("factor.txt").read_text())
WORDS = {"a", "b", "c"}

def transform(rows):
    import saving_late
    return FACTOR * rows**POWER

@knnexp.hookimpl
def knnexp_scalers():
    return [knnexp.Scaler("own", transform=transform)]
"""
CONFIG = {
    "dataset": {"target": "y"},
    "k": "1..5",
    "metrics": "minkowski(p=3)",
    "scalers": "own",
    "votes": "majority",
    "validation": "kfold",
    "plugins": "own.py",
}


def saved(data=None, **keys):
    """As a new process would see the folder."""
    for name in [n for n in sys.modules if n.startswith(("saving_", "knnexp_plugin_"))]:
        if str(Path.cwd()) in repr(sys.modules[name]):
            del sys.modules[name]
    experiment = check(Document(CONFIG | keys), data=table() if data is None else data)
    return Checkpoints(Path("saved"), prepare(experiment, experiment.sources, 1)[0].plan)


@pytest.fixture(autouse=True)
def one_task_saved(write, monkeypatch):
    write("own.py", PLUGIN)
    write("factor.txt", "2")
    write("saving_helper.py", "from saving_deeper.values import POWER")
    write("saving_deeper/values.py", "POWER = 1")
    write("saving_late.py", "")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(code, "_first_seen", {})
    saved().save(0, SCORED)
    yield
    for name in [name for name in sys.modules if name.startswith("saving_")]:
        del sys.modules[name]


def test_the_same_experiment_finds_its_work():
    np.testing.assert_equal(saved().load(0).to_arrays(), SCORED.to_arrays())
    assert saved().load(1) is None


@pytest.mark.parametrize(
    "change",
    [
        {"k": "1..6"},
        {"metrics": "minkowski(p=4)"},
        {"votes": "distance"},
        {"validation": {"method": "kfold", "folds": 4}},
        {"scores": "mae"},
        {"ties": "first"},
        {"train_rows": 10},
        {"seed": 1},
        {"dataset": {"target": "y", "weights": {"x0": 2}}},
    ],
    ids=str,
)
def test_another_setting_does_not(change):
    assert saved(**change).load(0) is None


@pytest.mark.parametrize("column", ["x1", "y"])
def test_one_changed_cell_does_not(column):
    data = table()
    data.loc[100, column] += 1e-9
    assert saved(data).load(0) is None


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("own.py", PLUGIN.replace("FACTOR *", "FACTOR +")),
        ("factor.txt", "3"),
        ("saving_deeper/values.py", "POWER = 1  # edited"),
        ("saving_late.py", "edited = True"),
    ],
    ids=["the plugin", "a file that it loads", "an import of an import", "an import in a function"],
)
def test_edited_code_does_not(file, text, write):
    write(file, text)
    assert saved().load(0) is None


@pytest.mark.parametrize("version_of", ["_own_code", "version"], ids=["knnexp", "a library"])
def test_another_version_does_not(version_of, monkeypatch):
    monkeypatch.setattr(code, version_of, lambda *_: "another")
    assert saved().load(0) is None


def test_a_damaged_file_is_never_taken_for_a_result():
    (file,), store = Path("saved").rglob("*.npz"), saved()
    whole = file.read_bytes()
    cut = [whole[:length] for length in range(0, len(whole), 50)]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in cut + flipped:
        file.write_bytes(damaged)
        if (loaded := store.load(0)) is not None:
            np.testing.assert_equal(loaded.to_arrays(), SCORED.to_arrays())
