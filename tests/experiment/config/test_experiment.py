from pathlib import Path

import pytest

from knnexp.experiment.config.document import Document
from knnexp.experiment.config.experiment import check
from knnexp.experiment.config.yaml_reader import read_config
from knnexp.messages import KnnexpError


@pytest.fixture
def checked(write):
    write("lab/wines.csv", "a,y\n1,p\n2,q\n")
    return lambda text: check(read_config(write("lab/trial.yaml", text)))


def labels(choices):
    return [choice.label for choice in choices]


def test_only_the_dataset_is_required(checked):
    experiment = checked("dataset: foods")
    assert experiment.resolved() == {
        "name": "trial",
        "dataset": {"name": "foods", "target": "tipo", "id": "nombre"},
        "k": "auto",
        "validation": {"method": "auto"},
        "select": "auto",
        "references": "auto",
        "ties": "share",
        "train_rows": "auto",
        "seed": 0,
    }


def test_paths_start_at_the_config(checked):
    (source,) = checked("dataset: {path: wines.csv, test: ../lab/wines.csv, target: no}").sources
    assert source.table == source.test == Path("lab/wines.csv").resolve()
    assert (source.name, source.options.target) == ("wines", "no")


def test_lists_may_be_typed_without_brackets(checked):
    experiment = checked(
        "dataset: foods\nmetrics: euclidean, minkowski(p=3), euclidean\nvotes: distance\n"
        "scores: Accuracy, mcc"
    )
    assert labels(experiment.metrics) == ["euclidean", "minkowski(p=3)"]
    assert labels(experiment.votes) == ["distance"]
    assert [score.label for score in experiment.scores] == ["accuracy", "mcc"]


def test_options_are_read_and_swept(checked):
    experiment = checked(
        "datasets: [iris, {name: moons, noise: {sweep: [0.1, 0.2]}}, {path: wines.csv, name: w}]\n"
        "metrics: [{name: minkowski, p: 1e1}, {name: minkowski, p: {sweep: [1.5, 3]}}]\nseed: 010"
    )
    assert labels(experiment.metrics) == ["minkowski(p=10)", "minkowski(p=1.5)", "minkowski(p=3)"]
    names = [source.name for source in experiment.sources]
    assert names == ["iris", "moons(noise=0.1)", "moons(noise=0.2)", "w"]
    assert experiment.config.seed == 10


def test_the_resolved_config_resolves_to_itself(checked):
    resolved = checked(
        "datasets: [{name: moons, rows: 50}, {path: wines.csv, target: y, missing: ['?']}]\n"
        "k: [3, 1, 2]\nmetrics: [{name: minkowski, p: 3}]\nvalidation: kfold\npredict: {a: 1}"
    ).resolved()
    assert resolved["k"] == "1..3"
    assert check(Document(resolved)).resolved() == resolved


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metric: [euclidean]", "2: metric: unknown key. Did you mean 'metrics'"),
        ("K: 3", "2: K: unknown key. Did you mean 'k'"),
        ("target: y", "2: target: this key belongs under `dataset`"),
        ("k: 1:20", r"2: k: '1:20' is not a range. Write 1\.\.20"),
        ("metrics:\n- manhattan\n- euclidian", "4: metrics: .* Did you mean 'euclidean'"),
        ("metrics:\n- name: minkowski\n  pp: 3", "4: metrics.pp: .* Did you mean 'p'"),
        ("metrics:\n- name: minkowski\n  p: abc", "4: metrics.p: .*cannot be 'abc'"),
        ("metrics: [{minkowski: 3}]", "2: metrics: give a name, or a name with options"),
        ("votes: []", "2: votes: the list is empty"),
        ("scores: [accuracy,\n  f1_macro]", "3: scores: There is no score 'f1_macro'"),
        ("ties: frist", "2: ties: unknown value 'frist'. Did you mean 'first'"),
        ("validation: kfolds", "2: validation: .* Did you mean 'kfold'"),
        ("validation:\n  method: kfold\n  fold: 3", "4: validation.fold: .* Did you mean 'folds'"),
        ("validation:\n  method: kfold\n  folds: 1", "4: validation.folds: 1 should be greater"),
        ("validation: {method: group}", "2: validation: the method group needs `column`"),
        ("seed: many", "2: seed: 'many' should be a valid integer"),
        ("train_rows: half", "2: train_rows: 'half' is not auto, all"),
        ("predict: [6, 4]", "2: predict: give the path of a table, or rows"),
        ("predict: wine.csv", "2: predict: there is no file .* Did you mean 'wines.csv'"),
        ("plugins: [mine.py]", "2: plugins: there is no file"),
        ("datasets: [iris]", " give `dataset` or `datasets`, not both"),
    ],
)
def test_a_wrong_key_is_named_with_its_line_and_the_fix(checked, text, message):
    with pytest.raises(KnnexpError, match=f"trial.yaml:{message}"):
        checked(f"dataset: foods\n{text}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k: 3", " `dataset` is required"),
        ("dataset: food", "1: dataset: .* Did you mean 'foods'"),
        ("dataset: wine.csv", "1: dataset.path: there is no file .* Did you mean 'wines.csv'"),
        ("dataset: {target: y}", "1: dataset: give a table's `path`"),
        ("dataset:\n  pth: wines.csv", "2: dataset.pth: unknown key. Did you mean 'path'"),
        ("dataset:\n  path: wines.csv\n  taget: y", "3: dataset.taget: .* Did you mean 'target'"),
        ("dataset:\n  path: wines.csv\n  k: 3", "3: dataset.k: this key belongs at the top level"),
        ("dataset:\n  name: moons\n  nose: 1", "3: dataset.nose: .* Did you mean 'noise'"),
        ("dataset:\n  name: moons\n  noise: -1", "3: dataset.noise: .* cannot be -1"),
        ("dataset:\n  name: iris\n  task: regresion", "3: dataset.task: .* 'regression'"),
        ("datasets:\n- iris\n- iris", "3: datasets: two datasets are called 'iris'"),
    ],
)
def test_a_wrong_dataset_is_named_with_its_line_and_the_fix(checked, text, message):
    with pytest.raises(KnnexpError, match=f"trial.yaml:{message}"):
        checked(text)


def test_several_mistakes_are_reported_at_once(checked):
    with pytest.raises(KnnexpError, match=r"yaml:2: k: .*\n.*yaml:3: seed: "):
        checked("dataset: foods\nk: 0\nseed: -1")


def test_a_billion_settings_are_refused(checked):
    values = list(range(1, 1001))
    sweeps = ", ".join(f"{key}: {{sweep: {values}}}" for key in ("rows", "noise", "flip"))
    with pytest.raises(KnnexpError, match="1,000,000,000 settings"):
        checked(f"dataset: {{name: moons, {sweeps}}}")
