"""Bundled and generated tables. pandas and scikit-learn load only when one is used."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from knnexp.messages import KnnexpError, suggestion
from knnexp.plugins.components import Dataset, Options
from knnexp.utils.arrays import Array, Floats

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 10_000_000

Shape = Callable[[Floats, Array], tuple[Floats, Floats]]


class FoodsOptions(Options):
    mislabel: dict[str, str] = Field({}, description="Wrong labels to give, as {food: label}.")


def foods(mislabel: dict[str, str]) -> "pd.DataFrame":
    import pandas as pd

    with (files("knnexp") / "builtin" / "foods.csv").open(encoding="utf-8") as stream:
        table = pd.read_csv(stream)
    for food, label in mislabel.items():
        if food not in set(table["nombre"]):
            raise KnnexpError(f"There is no food '{food}'. {suggestion(food, table['nombre'])}")
        table.loc[table["nombre"] == food, "tipo"] = label
    return table


def from_sklearn(name: str, target: str) -> "pd.DataFrame":
    import pandas as pd
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    table = pd.DataFrame(bunch.data, columns=[str(column) for column in bunch.feature_names])
    table[target] = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    return table


def _bundled(name: str, target: str, description: str) -> Dataset:
    load = partial(from_sklearn, name, target)
    return Dataset(name, description=description, load=load, keys={"target": target})


class CloudOptions(Options):
    rows: int = Field(400, ge=4, le=MOST_ROWS, description="The number of rows.")
    noise: float = Field(0.25, ge=0, description="The deviation of the noise on each column.")
    minority: float = Field(0.5, gt=0, le=0.5, description="The share of the rows in class b.")
    flip: float = Field(0.0, ge=0, le=0.5, description="The share of labels that are made wrong.")


def moons(position: Floats, second: Array) -> tuple[Floats, Floats]:
    x, y = np.cos(np.pi * position), np.sin(np.pi * position)
    return np.where(second, 1 - x, x), np.where(second, 0.5 - y, y)


def circles(position: Floats, second: Array) -> tuple[Floats, Floats]:
    radius = np.where(second, 0.4, 1.0)
    return radius * np.cos(2 * np.pi * position), radius * np.sin(2 * np.pi * position)


def blobs(position: Floats, second: Array) -> tuple[Floats, Floats]:
    centre = np.where(second, 0.5, 0.0)
    return centre, centre


def two_classes(
    shape: Shape, rows: int, noise: float, minority: float, flip: float, seed: int
) -> "pd.DataFrame":
    """Points along a shape for each class, blurred, with some labels swapped."""
    import pandas as pd

    random = np.random.default_rng(seed)
    second = random.permutation(rows) < max(1, round(minority * rows))
    points = np.column_stack(shape(random.random(rows), second))
    table = pd.DataFrame(points + random.normal(0, noise, points.shape), columns=["x", "y"])
    wrong = random.permutation(rows) < round(flip * rows)
    table["label"] = np.where(second ^ wrong, "b", "a")
    return table


def _generated(shape: Shape, description: str) -> Dataset:
    return Dataset(
        shape.__name__,
        description=description,
        options=CloudOptions,
        load=partial(two_classes, shape),
        keys={"target": "label"},
    )


DATASETS = [
    Dataset(
        "foods",
        description="15 foods rated for sweetness and crunch: fruit, vegetable or protein.",
        options=FoodsOptions,
        load=foods,
        keys={"target": "tipo", "id": "nombre"},
    ),
    _bundled("iris", "species", "150 flowers, 4 measures, 3 species."),
    _bundled("wine", "cultivar", "178 wines, 13 measures on very different scales, 3 cultivars."),
    _bundled("breast_cancer", "diagnosis", "569 tumours, 30 measures, benign or malignant."),
    _bundled("digits", "digit", "1,797 handwritten digits of 8 × 8 pixels."),
    _bundled("diabetes", "progression", "442 patients, 10 measures; a regression."),
    _generated(moons, "Two interlocking half circles."),
    _generated(circles, "A small ring inside a large one."),
    _generated(blobs, "Two overlapping round clouds."),
]
