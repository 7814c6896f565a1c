"""Checks a metric on texts, sparse rows or precomputed distances."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from knnexp.api.plugin_checks.rules import agree, require
from knnexp.api.plugin_checks.samples import training_on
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


def non_dense_samples(metric: Metric) -> Iterator[Training]:
    """Yield one sample for each kind of row that the metric takes."""
    from scipy.sparse import csr_array

    positions = np.arange(len(TEXTS))
    precomputed = np.abs(positions - positions[:, None]).astype(np.float64)
    rows_by_kind = {
        "text": np.array(TEXTS, dtype=object)[:, None],
        "sparse": as_rows(csr_array(precomputed % 3)),
    }
    for kind in metric.row_kinds:
        training = training_on(precomputed[:, :1], metric)
        yield replace(training, rows=rows_by_kind.get(kind, precomputed), positions=positions)


def check_non_dense_metric(metric: Choice[Metric], training: Training) -> None:
    """Check that the distances are finite, not negative, repeatable and symmetric.

    They need not be 0 from a row to itself: a compression distance is not.
    """
    index = Searcher(training, None, metric, dense=False).index
    distances = index.distances(index.rows, index.rows)
    repeated = index.distances(index.rows, index.rows)

    def pair_text(i: int, j: int) -> str:
        if training.rows.dtype == object:
            return f"d({TEXTS[i]!r}, {TEXTS[j]!r}) = {distances[i, j]:.12g}"
        return f"d({i}, {j}) = {distances[i, j]:.12g}"

    require("not finite", np.isfinite(distances), pair_text)
    require("negative", distances >= 0, pair_text)
    require("not repeatable", distances == repeated, pair_text)
    if metric.component.symmetric:
        require(
            "not symmetric (or declare `symmetric=False`)",
            agree(distances, distances.T),
            lambda i, j: f"{pair_text(i, j)}, but {pair_text(j, i)}",
        )
