"""The command line as a real process, and an experiment that a test can watch and hold up."""

import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import knnexp

PATIENCE = 120  # seconds; only a failing test waits this long
FOLDS = 8

# Each fit is one task. It notes its process, and waits while the file `hold` names its turn.
WATCHED = """
import os
import time
from pathlib import Path

import knnexp

def fit(training):
    with open({folder!r} + "/fits", "a") as fits:
        print(os.getpid(), file=fits)
    turn, hold = len(Path({folder!r}, "fits").read_text().split()), Path({folder!r}, "hold")
    while turn >= held_from(hold):
        time.sleep(0.01)
    return {{"spread": training.rows.std(axis=0)}}

def held_from(hold):
    try:
        return int(hold.read_text())
    except FileNotFoundError:
        return float("inf")

@knnexp.hookimpl
def knnexp_scalers():
    return [knnexp.Scaler("watched", fit=fit, transform=lambda rows, spread: rows / spread)]
"""
CONFIG = f"""
dataset: {{path: table.csv, target: y}}
k: 1..9
metrics: [euclidean]
scalers: [watched]
votes: [majority, distance]
validation: {{method: kfold, folds: {FOLDS}}}
plugins: [watched.py]
"""


def table(rows=200, columns=3, seed=0):
    """A regression, whose scores show any change in the order of summing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=frame["x0"] + rng.normal(size=rows))


def lay_out(write):
    write("watched.py", WATCHED.format(folder=str(Path.cwd())))
    write("config.yaml", CONFIG)
    table().to_csv("table.csv", index=False)


@cache
def unbroken_scores():
    """Of the experiment that is laid out, on threads and with no interruption."""
    knnexp.run("config.yaml", out="unbroken", report=False)
    assert len(fits()) == FOLDS
    forget_fits()
    return scores("unbroken")


def arguments(out, *more):
    return ["run", "config.yaml", "--no-report", "--out", out, *more]


def start(*words, before=""):
    """`before` is Python code for the new process to run first."""
    # A shell's background job inherits an ignored Ctrl-C.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += f"{before}\nfrom knnexp.cli import main; main()"
    return subprocess.Popen(
        [sys.executable, "-c", script, *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def ending(process):
    """Its exit status and standard error."""
    try:
        said = process.communicate(timeout=PATIENCE)[1]
    finally:
        process.kill()
    return process.returncode, said


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def fits():
    """The process of each fit so far."""
    return list(map(int, Path("fits").read_text().split())) if Path("fits").exists() else []


def forget_fits():
    Path("fits").unlink(missing_ok=True)


def saved_tasks(out):
    return sorted(Path(out).glob(".unfinished-*/*/*.npz"))


def scores(out):
    return Path(out, "scores.csv").read_bytes()
