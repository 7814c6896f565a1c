"""One k answers "which k?", and the neighbours and doubtful labels can be seen."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import knnexp
from knnexp.report.charts.curves import Curves
from knnexp.utils.number_format import figure

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("name", ["iris", "foods"])
def test_the_sentence_the_picture_and_the_map_have_the_plain_k(name, cli):
    summary = cli("run", name, "--out", "run").out
    dataset = knnexp.load("run")._result.datasets[0]
    k = dataset.recommended.plain.k
    assert f"Use k = {k}," in summary
    assert f"best at k = {k} " in summary
    curves = Curves(dataset, "accuracy")
    assert f"the k to use: {k}" in curves.plate(curves.plain, 4).legend
    assert (k, "best") in dataset.diagnostics.maps.panels
    assert "kriging" not in summary
    assert len(summary.splitlines()) <= 32
    plain = knnexp.load("run").scores
    cli("run", name, "--plain", "--no-report", "--out", "plain")
    assert knnexp.load("plain").recommended[0].k == k
    assert len(knnexp.load("plain").scores) < len(plain)


def test_a_tuned_model_that_gains_nothing_gives_way():
    best = knnexp.run("foods").recommended[0]
    assert (best.model.label, best.blend) == (best.plain.label, None)


def test_a_crowded_summary_keeps_to_its_lines(cli):
    rows = np.arange(400)
    frame = pd.DataFrame(RANDOM.normal(size=(400, 2)), columns=["u", "v"])
    frame = frame.assign(No=rows, patient_id=rows % 50, date=pd.date_range("2020", periods=400))
    frame = frame.assign(kind=RANDOM.choice([*"abc"], 400), band=RANDOM.choice(["<5", "5+"], 400))
    frame["y"] = np.where(RANDOM.random(400) < 0.1, "rare", "usual")
    frame["z"] = frame["y"] + "!"
    frame.loc[3, "u"] = 1e30
    frame.to_csv("table.csv", index=False)
    frame[:20].to_csv("new.csv", index=False)
    summary = cli("run", "table.csv", "--target", "y", "--set", "predict=new.csv").out
    assert len(summary.splitlines()) <= 32
    assert "highest probability holds" in summary
    assert "always guessing 'usual'" in summary


def test_a_figure_near_one_shows_its_mistakes():
    assert figure(1 - 23 / 58_000) == "0.99960"


def test_each_threshold_counts_the_rows_called_and_caught():
    run = knnexp.run({"dataset": "moons", "k": 7, "votes": "majority"}, report=True)
    dataset = run._result.datasets[0]
    curves = dataset.diagnostics.thresholds
    positive = dataset.info.table.classes[dataset.info.positive]
    is_called = run.predictions[f"share_{positive}"] >= 0.3
    place = curves.thresholds.index(0.3)
    assert curves.called[place] == is_called.sum()
    assert curves.caught[place] == (is_called & (run.predictions["actual"] == positive)).sum()


@pytest.mark.parametrize(
    ("config", "answer"),
    [("learning_curve", "More rows would"), ("edited_moons", "At k = 1, the accuracy goes from")],
)
def test_a_sweep_over_samplers_answers_its_question(config, answer, cli, repository):
    path = repository / "configs" / f"{config}.yaml"
    assert answer in cli("run", path, "--set", "metrics=euclidean", "--no-report").out


def test_the_neighbours_are_a_table_in_python_and_in_a_file(cli, repository):
    cli("run", repository / "configs/foods.yaml", "--out", "run", "--no-report")
    neighbours = knnexp.load("run").explain({"nombre": "tomate", "dulzura": 6, "crujiente": 4})
    assert list(neighbours)[:5] == ["row", "neighbour", "distance", "share", "tipo"]
    assert neighbours.iloc[0].tolist() == ["tomate", "naranja", 5**0.5, 0.25, "fruta", 8, 3]
    assert neighbours.groupby("tipo")["share"].sum().tolist() == [0.5, 0.375, 0.125]
    cli("predict", "run", "--row", "nombre=tomate,dulzura=6,crujiente=4", "--neighbours", "n.csv")
    pd.testing.assert_frame_equal(pd.read_csv("n.csv"), neighbours, check_dtype=False)


def test_a_shown_column_is_no_feature_and_stays_text(cli):
    frame = pd.DataFrame({"x": np.arange(40) / 7, "note": "=<b>1</b>", "y": [*"ab"] * 20})
    frame.to_csv("table.csv", index=False)
    cli("run", "table.csv", "--target", "y", "--set", "dataset.show=note", "--out", "run")
    features = json.loads(Path("run/run.json").read_bytes())["datasets"][0]["table"]["features"]
    assert [column["name"] for column in features] == ["x"]
    for file in ("n.csv", "n.html"):
        explained = cli("predict", "run", "--row", "x=1", "--neighbours", file, "--explain")
    assert "=<b>1</b>" in explained.out
    assert "=&lt;b&gt;1" in Path("n.html").read_text(encoding="utf-8")
    assert ",=<b>" not in Path("n.csv").read_text() + Path("run/predictions.csv").read_text()


def test_wrong_labels_among_pictures_have_the_most_doubt(cli, write):
    digits = load_digits()
    labels = digits.target[:500].copy()
    labels[:10] = (labels[:10] + 5) % 10
    np.save("pictures.npy", digits.images[:500])
    np.save("new.npy", digits.images[500:503])
    files = [f"{number}.png" for number in range(500)]
    pd.DataFrame({"file": files, "digit": labels}).to_csv("labels.csv", index=False)
    write("c.yaml", "dataset: {path: pictures.npy, labels: labels.csv, target: digit, show: file}")
    cli("run", "c.yaml", "--plain", "--set", "k=7", "--out", "run")
    doubted = pd.read_csv("run/predictions.csv").nlargest(14, "label_doubt")
    assert len(set(doubted["file"]) & set(files[:10])) >= 9
    assert 'class="row-picture"' in Path("run/report.html").read_text(encoding="utf-8")
    cli("predict", "run", "new.npy", "--neighbours", "n.html")
    assert Path("n.html").read_text(encoding="utf-8").count('class="row-picture"') >= 3 * 8
