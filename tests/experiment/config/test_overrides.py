from pathlib import Path

import pytest

from knnexp.experiment.config.experiment import check
from knnexp.experiment.config.overrides import apply_assignment
from knnexp.experiment.config.yaml_reader import read_config
from knnexp.messages import KnnexpError

CONFIG = "dataset: foods\nk: 3\nmetrics: [euclidean, minkowski]\nvalidation: kfold\n"


@pytest.fixture
def changed(write):
    def apply(*assignments, config=CONFIG):
        document = read_config(write("lab/c.yaml", config))
        for assignment in assignments:
            apply_assignment(document, assignment)
        return check(document).resolved()

    return apply


@pytest.mark.parametrize(
    ("assignment", "key", "value"),
    [
        ("k=1..20", "k", "1..20"),
        ("k=1,3,5", "k", [1, 3, 5]),
        ("k = [1, 3]", "k", [1, 3]),
        ("seed=010", "seed", 10),
        ("metrics=hamming,manhattan", "metrics", ["hamming", "manhattan"]),
        ("metrics.1.p=3", "metrics", ["euclidean", {"name": "minkowski", "p": 3}]),
        ("validation.folds=3", "validation", {"method": "kfold", "folds": 3, "repeats": 1}),
        ("validation={method: loo}", "validation", {"method": "loo"}),
        ("datasets=iris", "dataset", {"name": "iris", "target": "species"}),
        ("metrics=null", "metrics", None),
    ],
)
def test_a_key_is_replaced(changed, assignment, key, value):
    assert changed(assignment).get(key) == value


def test_dataset_keys_need_no_quotes(changed):
    keys = changed("dataset.separator=,", "dataset.missing=?", "dataset.target=007")["dataset"]
    assert (keys["separator"], keys["missing"], keys["target"]) == (",", ["?"], "007")


def test_a_typed_path_starts_at_the_current_folder(changed, write):
    write("here.csv", "a,y\n")
    write("lab/there.csv", "a,y\n")
    keys = changed("dataset.test=here.csv", config="dataset: there.csv")["dataset"]
    assert Path(keys["test"]) == Path("here.csv").resolve()
    assert Path(keys["path"]) == Path("lab/there.csv").resolve()


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("k", "--set k: write KEY=VALUE"),
        ("k=0", "--set k=0: k: k counts neighbours"),
        ("sed=1", "--set sed=1: sed: unknown key. Did you mean 'seed'"),
        ("metrics=[manhatan]", r"--set metrics=\[manhatan\]: .* Did you mean 'manhattan'"),
        ("metrics.5.p=3", "'metrics' is a list. Give the number of an item, from 0 to 1"),
        ("k=[1", r"--set k=\[1: this is not valid YAML"),
    ],
)
def test_a_mistake_blames_the_option_and_not_the_file(changed, assignment, message):
    with pytest.raises(KnnexpError, match=message):
        changed(assignment)
