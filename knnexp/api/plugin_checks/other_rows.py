"""What a metric on texts, sparse rows or given distances must do."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from knnexp.api.plugin_checks.samples import agree, require, training_on
from knnexp.data.arrays import as_rows
from knnexp.model.fitting.searcher import Searcher
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Training

TEXTS = [
    "red apple",
    "red apples",
    "a green pear",
    "Pear, green!",
    "piña colada",
    "no",
    "red apple",
]


def other_samples(metric: Metric) -> Iterator[Training]:
    from scipy.sparse import csr_array

    places = np.arange(len(TEXTS))
    apart = 1.0 * np.abs(places - places[:, None])
    rows = {"text": np.array(TEXTS, dtype=object)[:, None], "sparse": as_rows(csr_array(apart % 3))}
    for kind in metric.row_kinds:
        yield replace(
            training_on(apart[:, :1], metric), rows=rows.get(kind, apart), positions=places
        )


def check_other_metric(metric: Choice[Metric], training: Training) -> None:
    """It need not be 0 from a row to itself: a compression distance is not."""
    index = Searcher(training, None, metric, dense=False).index
    found, again = (index.distances(index.rows, index.rows) for _ in range(2))

    def pair(i: int, j: int) -> str:
        names = (repr(TEXTS[i]), repr(TEXTS[j])) if training.rows.dtype == object else (i, j)
        return f"d({names[0]}, {names[1]}) = {found[i, j]:.12g}"

    require("not finite", np.isfinite(found), pair)
    require("negative", found >= 0, pair)
    require("not repeatable", found == again, pair)
    symmetric = agree(found, found.T) | (not metric.component.symmetric)
    require(
        "not symmetric (or declare `symmetric=False`)",
        symmetric,
        lambda i, j: f"{pair(i, j)}, but {pair(j, i)}",
    )
