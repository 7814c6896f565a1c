"""Interrupted runs, through the command line."""

import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.experiment.sweep.commands import (
    FOLDS,
    arguments,
    ending,
    fits,
    forget_fits,
    lay_out,
    saved_tasks,
    scores,
    start,
    unbroken_scores,
    until,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


@pytest.fixture
def unbroken(write):
    lay_out(write)
    return unbroken_scores()


def held_after(tasks, write):
    """A run that has finished so many more tasks, and is stuck in the next one's scaler."""
    forget_fits()
    write("hold", str(tasks + 1))
    process = start(*arguments("out", "--jobs", 1))
    until(lambda: len(fits()) > tasks or process.poll() is not None)
    return process


def fits_of_rerun(cli):
    Path("hold").unlink(missing_ok=True)
    forget_fits()
    cli(*arguments("out", "--jobs", 2))
    return len(fits())


@pytest.mark.parametrize("kills", [[0, 3], [FOLDS - 1]], ids=str)
def test_a_killed_run_goes_on_and_matches_an_unbroken_one(kills, unbroken, cli, write):
    for tasks in kills:
        process = held_after(tasks, write)
        process.kill()
        assert ending(process)[0] == -signal.SIGKILL
    assert not Path("out/run.json").exists()
    assert fits_of_rerun(cli) == FOLDS - sum(kills)
    assert scores("out") == unbroken
    assert not list(Path("out").glob(".unfinished*"))


def test_a_run_killed_while_it_writes_its_folder_repeats_no_task(unbroken, cli):
    dying = "import os, knnexp.report.write as f; f.write_report = lambda *_, **__: os._exit(9)"
    assert ending(start(*arguments("out"), before=dying))[0] == 9
    assert not Path("out/run.json").exists()
    assert fits_of_rerun(cli) == 0
    assert scores("out") == unbroken


def test_ctrl_c_does_not_wait_for_a_scaler_that_never_returns(unbroken, cli, write):
    process = held_after(2, write)
    process.send_signal(signal.SIGINT)
    status, said = ending(process)
    assert (status, "Traceback" in said) == (130, False)
    assert "goes on from here" in said
    assert fits_of_rerun(cli) == FOLDS - 2
    assert scores("out") == unbroken


@pytest.mark.skipif(sys.platform != "linux", reason="limits the files of another process")
def test_a_full_disk_is_named_and_loses_nothing(unbroken, cli, write):
    process = held_after(3, write)
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (1000, 1000))
    Path("hold").unlink()
    status, said = ending(process)
    assert (status, "Traceback" in said) == (2, False)
    assert "Could not save finished work in out" in said
    assert len(saved_tasks("out")) == 3
    assert not list(Path("out").rglob("*.part"))
    assert fits_of_rerun(cli) == FOLDS - 3
    assert scores("out") == unbroken


def test_two_runs_at_once_both_finish(unbroken, cli, write):
    command = "run", "config.yaml", "--no-report", "--jobs", 1
    write("hold", "3")
    slow = start(*command)
    until(lambda: len(fits()) == 3)
    slow.send_signal(signal.SIGSTOP)
    try:
        Path("hold").unlink()
        cli(*command)  # ends first, and clears away the saved work that both were using
    finally:
        slow.send_signal(signal.SIGCONT)
    assert ending(slow)[0] == 0
    assert [scores(folder) for folder in Path("results/config").iterdir()] == [unbroken] * 2
