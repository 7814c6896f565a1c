import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from knnexp import KnnexpError
from knnexp.cli import app
from knnexp.plugins.builtin import PROVIDER


@pytest.fixture
def knnexp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = CliRunner(env={"COLUMNS": "200"})
    return lambda line: runner.invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize("kind", ["metric", "scaler", "vote", "sampler", "score", "dataset"])
def test_a_scaffold_passes_and_runs_with_the_commands_that_it_prints(knnexp, kind):
    printed = knnexp(f"plugins new {kind} mine --out 'my plugins'").stdout
    check, run = (line.split("knnexp ", 1)[1] for line in printed.splitlines()[1:])
    assert knnexp(check).stdout.startswith(f"ok      {kind} 'mine'")
    assert (
        knnexp(
            f"{run} --set k=1..3 --set validation={{method:\\ holdout}} --no-report --out run"
        ).exit_code
        == 0
    )
    assert "mine" in set(pd.read_csv("run/scores.csv")[kind])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("metric mine", "exists already"),
        ("metric euclidean", "already a metric"),
        ("metric ../other", "cannot name a metric"),
        ("metric other --out mine.py", "Cannot write"),
        ("metrik other", "Did you mean 'metric'"),
    ],
)
def test_a_scaffold_overwrites_nothing(knnexp, arguments, message):
    Path("mine.py").write_text("precious")
    with pytest.raises(KnnexpError, match=message):
        knnexp(f"plugins new {arguments}")
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"mine.py": "precious"}


def test_a_failed_check_has_status_1_and_a_counter_example(knnexp):
    knnexp("plugins new vote mine")
    result = knnexp("plugins check mine.py --only 'mine(offset=0)'")
    assert result.exit_code == 1
    assert "not finite: the distances (0) get the weights (inf)" in result.stdout


def test_checking_nothing_is_no_pass(knnexp):
    Path("empty.py").touch()
    with pytest.raises(KnnexpError, match="offers no component"):
        knnexp("plugins check empty.py")


def test_the_list_shows_source_options_and_description_as_text(knnexp):
    knnexp("plugins new vote mine")
    Path("mine.py").write_text(
        Path("mine.py").read_text().replace("1 / (offset + distance).", "[red]x")
    )
    lines = [line.split() for line in knnexp("plugins list --plugin mine.py").stdout.splitlines()]
    assert ["mine", "mine.py", "offset=1", "[red]x"] in lines
    assert {c.name for c in PROVIDER.components()} <= {words[0] for words in lines if words}
