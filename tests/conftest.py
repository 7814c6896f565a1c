"""Fixtures for tests that use knnexp as its users do."""

from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def table(self):
        """Standard output as CSV, every cell as text."""
        return pd.read_csv(StringIO(self.out), dtype=str, keep_default_na=False)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parent.parent


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Moves to an empty folder. `write(name, text)` saves a file there and returns its path."""
    monkeypatch.chdir(tmp_path)

    def save(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.fixture
def cli(write, capsys):
    """Runs a command in this process, in the empty folder, and checks its exit status."""

    def invoke(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        outcome = Outcome(ending.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return invoke


SMALL_SWEEP = {
    "dataset": {"target": "y"},
    "k": [1, 3, 9],
    "metrics": ["euclidean"],
    "scalers": ["none"],
    "votes": ["majority"],
    "validation": {"method": "kfold", "folds": 5},
}


@pytest.fixture(scope="session")
def blobs():
    """Two classes, `signal` apart in each column. The seed changes the columns alone."""

    def make(signal=1.0, seed=0, rows=100):
        labels = np.arange(rows) % 2
        features = np.random.default_rng(seed).normal(size=(rows, 3)) + signal * labels[:, None]
        return pd.DataFrame(features, columns=["u", "v", "w"]).assign(y=labels)

    return make


@pytest.fixture(scope="session")
def sweep():
    def run(frame, report=False, **keys):
        return knnexp.run(SMALL_SWEEP | keys, data=frame, report=report, jobs=1)._result

    return run
