import json
from pathlib import Path

from knnexp.experiment import workers as conduct

TABLE = "w,h,y\n" + "".join(f"{i},{i * 7 % 5},{'ab'[i > 9]}\n" for i in range(20))
CONFIG = """
dataset: {path: t.csv, target: y}
k: 1..3
metrics: [euclidean, hamming]
scalers: none
votes: majority
validation: kfold
"""


def test_runs_are_listed_compared_and_redrawn_without_their_table(cli, write, monkeypatch):
    table, config = write("t.csv", TABLE), write("trial.yaml", CONFIG)
    cli("run", config, "--no-report")
    assert "only one run" in cli("compare", "results/trial", status=2).err
    cli("run", config, "--no-report", "--set", "metrics=hamming")
    table.unlink()
    monkeypatch.delattr(conduct, "run_sweep")
    first, last = sorted(Path("results/trial").iterdir())

    listed = cli("list").out
    assert listed.index(first.name) < listed.index(last.name)

    assert "metrics" in cli("compare", "results/trial", "--out", "versus").out
    (pair,) = json.loads(Path("versus/compare.json").read_text())["pairs"]
    assert pair["paired"]
    assert pair["difference"] < 0
    assert {file.suffix for file in Path("versus").iterdir()} == {".html", ".png", ".json"}
    assert "hamming" in cli("compare", first, "--by", "metric").out

    scores = (last / "scores.csv").read_bytes()
    assert "hamming" in cli("report", "results/trial").out
    assert (last / "report.html").exists()
    assert not (first / "report.html").exists()
    assert (last / "scores.csv").read_bytes() == scores


def test_a_missing_run_is_named(cli):
    for command in ("report", "compare"):
        assert "results/absent" in cli(command, "results/absent", status=2).err
