import os
import subprocess
import sys

import pytest
from rich.console import Console

import knnexp
from knnexp.cli import terminal

HEAVY = {"numpy", "pandas", "numba", "matplotlib", "sklearn", "scipy", "pydantic", "pyarrow"}


def process(*arguments, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "knnexp", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, env=os.environ | environment)
    lines = done.stderr.decode().splitlines()
    return done, {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_no_heavy_library():
    done, imported = process("--help")
    assert b"predict" in done.stdout
    assert "knnexp.cli" in imported
    assert not HEAVY & imported


def test_the_foods_run_in_an_ascii_locale_and_without_the_slow_imports(repository, tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    foods = repository / "configs/foods.yaml"
    done, imported = process("run", foods, "--out", tmp_path, **ascii_only)
    assert done.returncode == 0, done.stderr[-2000:]
    assert b"tomate: fruta" in done.stdout
    assert "pandas" in imported
    assert not {"sklearn", "scipy.stats", "matplotlib.pyplot", "dask"} & imported


def test_version(cli):
    assert cli("--version").out == f"knnexp {knnexp.__version__}\n"


def test_an_error_cannot_steer_the_terminal(cli):
    done = cli("run", "foods", "--set", "ties=x[red]\x1b[2J", status=2)
    assert r"'x[red]\x1b[2J'" in done.err


@pytest.mark.parametrize(("is_terminal", "shown"), [(True, "30%"), (False, "3 of 10 tasks done")])
def test_progress_shows_only_on_a_long_run(monkeypatch, capsys, is_terminal, shown):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "_errors", Console(stderr=True, force_terminal=is_terminal))
    with terminal.working() as meter:
        meter("[red]", 2, 10)
        assert capsys.readouterr() == ("", "")
        meter.last_report_time -= 60
        meter("[red]", 3, 10)
    out, err = capsys.readouterr()
    assert shown in err
    assert "[red]" in err
    assert out == ""
