import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.plugins.choice import Choice


def houses(rows, seed):
    random = np.random.default_rng(seed)
    area, town = random.uniform(40, 200, rows).round(1), random.choice(["Ys", "Ur", "Åre"], rows)
    price = 3 * area + 80 * (town == "Ur") + random.normal(0, 30, rows)
    return pd.DataFrame(
        {"area": area, "town": town, "age": random.integers(90, size=rows), "y": price}
    )


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    houses(150, 0).to_csv(folder / "houses.csv", index=False, sep=";", decimal=",")
    config = {"dataset": {"path": str(folder / "houses.csv"), "target": "y"}, "references": "none"}
    run = knnexp.run(config | {"validation": "kfold"}, out=folder / "run")
    run.export(folder / "model.knnexp")
    return folder, run.predict(houses(20, 1), interval=0.8)


@pytest.fixture
def model(stored, write):
    houses(20, 1).to_csv("new.csv", index=False)
    return Path(shutil.copy(stored[0] / "model.knnexp", "."))


def test_a_model_file_predicts_alone_and_learns_nothing_again(stored, model, cli, monkeypatch):
    monkeypatch.setattr("knnexp.experiment.load.read_stored_training_table", None)
    pd.testing.assert_frame_equal(
        knnexp.load(model).predict(houses(20, 1), interval=0.8), stored[1]
    )
    monkeypatch.setattr(Choice, "_fit", None)
    said = cli("predict", model, "new.csv").table["prediction"].astype(float)
    assert said.tolist() == stored[1]["prediction"].tolist()


def test_an_explanation_shows_the_neighbours_own_values_beside_the_rows(model, cli):
    lines = cli("predict", model, "--row", "area=101.5,town=Ur,age=3", "--explain").out.splitlines()
    (own,) = [number for number, line in enumerate(lines) if "(this row)" in line]
    assert {"101.5", "Ur"} <= set(lines[own].split())
    first = lines[own + 1].split()
    assert f"{houses(150, 0)['area'][int(first[1]) - 2]:g}" in first


def test_export_says_what_the_file_holds_and_replaces_only_a_model(stored, model, cli):
    assert "150 training rows" in cli("export", stored[0] / "run", model).out
    assert "no model file" in cli("export", stored[0] / "run", "new.csv", status=2).err
    with zipfile.ZipFile(model) as archive:
        assert json.loads(archive.read("model.json"))["format"] == 2
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            assert np.load(archive.open(name), allow_pickle=False).dtype != object


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name == "model.json" else content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b""), "cut or edited"),
        (lambda path: path.write_bytes(path.read_bytes()[:-999]), "cut or edited"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b'"Ur"', b'"Uz"')),
            "cut or edited",
        ),
        (lambda path: rewritten(path, lambda text: text.replace(b'"Ur"', b'"Uz"')), "checksum"),
        (lambda path: rewritten(path, lambda text: text.replace(b": 2,", b": 3,", 1)), "Upgrade"),
    ],
    ids=["empty", "cut", "edited", "edited and packed again", "later format"],
)
def test_a_damaged_file_gets_a_clear_error(model, cli, damage, message):
    damage(model)
    assert message in cli("predict", model, "new.csv", status=2).err


def test_a_plugins_code_is_not_in_the_file_and_must_be_named(cli, write):
    cli("plugins", "new", "metric", "mine", "--out", ".")
    plugin = ["--plugin", "mine.py"]
    cli("run", "foods", "--set=metrics=mine", *plugin, "--out=run", "--no-report")
    cli("export", "run", "model.knnexp", *plugin)
    asked = ["predict", "model.knnexp", "--row", "dulzura=9,crujiente=4"]
    assert "--plugin" in cli(*asked, status=2).err
    assert cli(*asked, *plugin).table["prediction"].tolist() == ["fruta"]
