import numpy as np
import pytest

from knnexp import Dataset, KnnexpError
from knnexp.plugins.builtin import load_registry


def load(spec, seed=0):
    dataset = load_registry().choose(Dataset, spec)
    return dataset.call(dataset.component.load, seed=seed)


def test_foods_keep_their_spelling_and_can_be_mislabelled():
    right, wrong = load("foods"), load({"name": "foods", "mislabel": {"camarón": "fruta"}})
    assert right.shape == (15, 4)
    assert right["nombre"][right["tipo"] != wrong["tipo"]].tolist() == ["camarón"]
    with pytest.raises(KnnexpError, match="Did you mean 'camarón'"):
        load({"name": "foods", "mislabel": {"camaron": "fruta"}})


def test_bundled_tables_have_named_classes():
    assert load("iris")["species"].value_counts().to_dict() == dict.fromkeys(
        ["setosa", "versicolor", "virginica"], 50
    )


@pytest.mark.parametrize("name", ["moons", "circles", "blobs"])
def test_generators_follow_their_options_and_the_seed(name):
    clean = load(f"{name}(rows=200, minority=0.2)")
    flipped = load(f"{name}(rows=200, minority=0.2, flip=0.1)")
    assert clean["label"].value_counts().to_dict() == {"a": 160, "b": 40}
    assert (clean["label"] != flipped["label"]).sum() == 20
    assert not load(name).equals(load(name, seed=1))


def test_circles_without_noise_lie_on_their_rings():
    table = load("circles(noise=0)")
    expected = np.where(table["label"] == "a", 1, 0.4)
    assert np.hypot(table["x"], table["y"]).to_numpy() == pytest.approx(expected)
