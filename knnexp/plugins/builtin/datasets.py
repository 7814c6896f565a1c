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

MAX_GENERATED_ROWS = 10_000_000

# From each row's position along the shape (0 to 1) and whether it is in class b, to its x and y.
Shape = Callable[[Floats, Array], tuple[Floats, Floats]]


class FoodsOptions(Options):
    """The options of the `foods` dataset."""

    mislabel: dict[str, str] = Field({}, description="Wrong labels to give, as {food: label}.")


def foods(mislabel: dict[str, str]) -> "pd.DataFrame":
    """Read the table of foods, and give the wrong labels that `mislabel` asks for."""
    import pandas as pd

    with (files("knnexp") / "builtin" / "foods.csv").open(encoding="utf-8") as stream:
        table = pd.read_csv(stream)
    for food, label in mislabel.items():
        if food not in set(table["nombre"]):
            raise KnnexpError(f"There is no food '{food}'. {suggestion(food, table['nombre'])}")
        table.loc[table["nombre"] == food, "tipo"] = label
    return table


def from_sklearn(name: str, target: str) -> "pd.DataFrame":
    """Load one of scikit-learn's small datasets, with its target in the column `target`."""
    import pandas as pd
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    columns = [str(column) for column in bunch.feature_names]
    table = pd.DataFrame(bunch.data, columns=columns)
    if "target_names" in bunch:
        table[target] = bunch.target_names[bunch.target]
    else:
        table[target] = bunch.target
    return table


def _sklearn_dataset(name: str, target: str, description: str) -> Dataset:
    load = partial(from_sklearn, name, target)
    return Dataset(name, description=description, load=load, keys={"target": target})


class CloudOptions(Options):
    """The options of the generated datasets."""

    rows: int = Field(400, ge=4, le=MAX_GENERATED_ROWS, description="The number of rows.")
    noise: float = Field(0.25, ge=0, description="The deviation of the noise on each column.")
    minority: float = Field(0.5, gt=0, le=0.5, description="The share of the rows in class b.")
    flip: float = Field(0.0, ge=0, le=0.5, description="The share of labels that are made wrong.")


def moons(position: Floats, in_class_b: Array) -> tuple[Floats, Floats]:
    """Place the rows on two interlocking half circles."""
    x = np.cos(np.pi * position)
    y = np.sin(np.pi * position)
    return np.where(in_class_b, 1 - x, x), np.where(in_class_b, 0.5 - y, y)


def circles(position: Floats, in_class_b: Array) -> tuple[Floats, Floats]:
    """Place class b on a small ring, inside the large ring of class a."""
    radius = np.where(in_class_b, 0.4, 1.0)
    angle = 2 * np.pi * position
    return radius * np.cos(angle), radius * np.sin(angle)


def blobs(position: Floats, in_class_b: Array) -> tuple[Floats, Floats]:
    """Place each class on one point, which the noise then spreads into a cloud."""
    centre = np.where(in_class_b, 0.5, 0.0)
    return centre, centre


def two_classes(
    shape: Shape, rows: int, noise: float, minority: float, flip: float, seed: int
) -> "pd.DataFrame":
    """Generate points along a shape for each class, add noise, and swap some labels."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    class_b_size = max(1, round(minority * rows))
    in_class_b = rng.permutation(rows) < class_b_size
    positions = rng.random(rows)
    points = np.column_stack(shape(positions, in_class_b))
    noisy_points = points + rng.normal(0, noise, points.shape)
    is_flipped = rng.permutation(rows) < round(flip * rows)
    table = pd.DataFrame(noisy_points, columns=["x", "y"])
    table["label"] = np.where(in_class_b ^ is_flipped, "b", "a")
    return table


def _generated_dataset(shape: Shape, description: str) -> Dataset:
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
    _sklearn_dataset("iris", "species", "150 flowers, 4 measures, 3 species."),
    _sklearn_dataset(
        "wine", "cultivar", "178 wines, 13 measures on very different scales, 3 cultivars."
    ),
    _sklearn_dataset(
        "breast_cancer", "diagnosis", "569 tumours, 30 measures, benign or malignant."
    ),
    _sklearn_dataset("digits", "digit", "1,797 handwritten digits of 8 × 8 pixels."),
    _sklearn_dataset("diabetes", "progression", "442 patients, 10 measures; a regression."),
    _generated_dataset(moons, "Two interlocking half circles."),
    _generated_dataset(circles, "A small ring inside a large one."),
    _generated_dataset(blobs, "Two overlapping round clouds."),
]
