import json
from pathlib import Path

import pandas as pd
import pytest

from knnexp.experiment import workers as conduct

FOODS_CURVE = [0.967, 0.967, 1, 1, 1, 0.933, 0.9, 0.733, 0.6, 0.367, 0.267, 0.133, 0, 0]
SMALL = "dataset: foods\nk: 1..3\nmetrics: euclidean\nscalers: none\nvotes: majority\n"
TABLE = "w,h,note,y\n" + "".join(f"{i},{i % 3},{i % 2},{'ab'[i > 5]}\n" for i in range(12))


def manifest(folder):
    return json.loads((Path(folder) / "run.json").read_text(encoding="utf-8"))


def test_the_foods_give_the_tutorials_figures(cli, repository):
    done = cli("run", repository / "configs/foods.yaml")
    (folder,) = Path("results/foods").iterdir()
    files = {"scores.csv", "run.json", "curves.png", "curves.svg", "report.html", "config.yaml"}
    assert files <= {file.name for file in folder.iterdir()}
    curve = pd.read_csv(folder / "scores.csv").query(
        "metric == 'euclidean' and score == 'accuracy'"
    )
    assert curve["validation"].tolist() == pytest.approx(FOODS_CURVE, abs=5e-4)
    assert curve["train"].iloc[[0, -1]].tolist() == pytest.approx([1, 0.357], abs=5e-4)
    (best,) = manifest(folder)["recommended"]
    assert (best["metric"], best["k"]) == ("euclidean", 4)
    assert "tomate: fruta" in done.out
    assert "piña: fruta" in done.out
    assert str(folder / "report.html") in done.out
    assert "classification of 'tipo'" in done.err


def test_every_bundled_config_can_be_planned(cli, repository):
    configs = sorted((repository / "configs").glob("*.yaml"))
    assert len(configs) >= 5
    for config in configs:
        assert "memory" in cli("run", config, "--dry-run").out.lower()
    assert not list(Path().iterdir())


def test_a_table_needs_no_config_and_its_run_can_be_repeated(cli, write):
    table = write("data/shapes.csv", TABLE)
    options = ["--target", "y", "--ignore", "note", "--set", "metrics=euclidean", "--no-report"]
    assert "By default, the sweep has" in cli("run", table, *options, "--name", "trial").err
    (folder,) = Path("results/trial").iterdir()
    assert not (folder / "report.html").exists()
    config = manifest(folder)["config"]
    assert config["dataset"]["ignore"] == ["note"]
    assert "majority" in config["votes"]
    cli("run", folder / "config.yaml", "--out", "again", "--no-report", "--jobs", "1")
    assert Path("again/scores.csv").read_bytes() == (folder / "scores.csv").read_bytes()


def test_a_finished_run_is_refused_before_any_computing(cli, write, monkeypatch):
    write("taken/run.json", "{}")
    monkeypatch.delattr(conduct, "run_sweep")
    done = cli("run", write("c.yaml", SMALL), "--out", "taken", status=2)
    assert "never overwritten" in done.err
    assert Path("taken/run.json").read_text() == "{}"


def test_every_dataset_is_checked_before_any_is_swept(cli, write, monkeypatch):
    write("shapes.csv", TABLE)
    monkeypatch.delattr(conduct, "run_sweep")
    config = "datasets:\n- foods\n- path: shapes.csv\n  target: y\n  ignore:\n  - h\n  - notes\n"
    done = cli("run", write("c.yaml", config), status=2)
    assert "c.yaml:7: datasets.ignore: " in done.err
    assert "Did you mean 'note'?" in done.err
    assert "the dataset 'shapes'" in done.err
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("lines", "where", "fix"),
    [
        ("k: 20..30", "c.yaml:2: k: ", "14"),
        ("scores: [accuracy,\n rmse]", "c.yaml:3: scores: ", "classification"),
        ("validation: {method: group,\n column: tip}", "c.yaml:3: validation.column: ", "'tipo'"),
        ("validation: test", "c.yaml:2: validation: ", "test"),
        ("predict: [{dulzura: 3}]", "c.yaml:2: predict: ", "'crujiente'"),
    ],
)
def test_a_mistake_that_only_the_table_shows_has_its_line(cli, write, lines, where, fix):
    done = cli("run", write("c.yaml", f"dataset: foods\n{lines}"), status=2)
    assert where in done.err
    assert fix in done.err
    assert done.out == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.yaml"], "There is no config file absent.yaml"),
        (["shape.csv", "--target", "y"], "Did you mean 'shapes.csv'?"),
        (["shapes.csv"], "target"),
        (["shapes.csv", "--target", "nota"], "Did you mean 'note'?"),
        (["shapes.csv", "--target", "y", "--task", "regress"], "Did you mean 'regression'?"),
        (["irsi"], "Did you mean 'iris'?"),
        (["foods", "--plugin", "absent.py"], "absent.py"),
        (["foods", "--jobs", "0"], "--jobs"),
        (["foods", "--set", "k=1..1000000000"], "10,000 values of k at most"),
        (["foods", "--out", "shapes.csv"], "Name another with --out"),
    ],
)
def test_a_mistake_ends_with_status_2_and_the_fix(cli, write, arguments, message):
    write("shapes.csv", TABLE)
    assert message in cli("run", *arguments, status=2).err


@pytest.mark.parametrize("out", [[], ["--out", "there"]], ids=["default", "out"])
def test_ctrl_c_keeps_the_finished_tasks_for_the_same_command(cli, write, monkeypatch, out):
    command = ["run", write("c.yaml", SMALL + "validation: kfold"), "--no-report", *out]
    sweep, seen = conduct.run_sweep, []

    def interrupted_once(plan, *, saved, **options):
        seen.append((saved, saved.exists() and any(saved.iterdir())))
        result = sweep(plan, saved=saved, **options)
        if len(seen) == 1:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(conduct, "run_sweep", interrupted_once)
    assert "The same command goes on" in cli(*command, status=130).err
    assert not list(Path().rglob("run.json"))
    cli(*command)
    saved = seen[0][0]
    assert seen == [(saved, False), (saved, True)]
    assert not saved.exists()
    assert len(list(Path().rglob("run.json"))) == 1


def test_ignore_adds_to_what_the_config_ignores(cli, write):
    write("t.csv", "a,b,c,y\n1,2,3,p\n4,5,6,q\n7,8,9,p\n")
    config = write("c.yaml", "dataset: {path: t.csv, target: y, ignore: a}")
    assert "from 1 column," in cli("run", config, "--ignore", "b", "--dry-run").err
    assert "Error: --ignore: t.csv has no" in cli("run", config, "--ignore", "d", status=2).err


def test_a_setting_names_no_scaler_that_its_metric_ignores(cli):
    settings = ["metrics=gower", "scalers=standard", "votes=majority"]
    done = cli("run", "wine", "--no-report", *(f"--set={setting}" for setting in settings))
    assert "gower, majority vote" in done.out
    assert "standard" not in done.out
