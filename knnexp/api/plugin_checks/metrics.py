"""What a metric must do. It is tried as a run uses it: fitted, prepared and compiled."""

import time

import numpy as np

from knnexp.api.plugin_checks.samples import agree, require
from knnexp.engine.compiler import falling_term
from knnexp.model.fitting.index import DenseIndex
from knnexp.model.fitting.searcher import Searcher
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Training
from knnexp.utils.arrays import TIE_TOLERANCE, Floats
from knnexp.utils.row_text import row_text

NORM_ORDERS = {"l0": 0, "l1": 1, "l2": 2, "max": np.inf}
TIMED_ROWS = {True: 1000, False: 100}  # by whether the metric is compiled


def check_metric(metric: Choice[Metric], training: Training) -> None:
    rows = training.rows
    model = Searcher(training, None, metric)
    found = model.distances(rows, rows)

    def pair(i: int, j: int) -> str:
        return f"d({row_text(rows[i])}, {row_text(rows[j])}) = {found[i, j]:.12g}"

    whole = ~np.isnan(rows).any(axis=1) | (not metric.component.gaps)
    apart = np.isposinf(found) & ~np.outer(whole, whole)  # gaps may leave nothing to compare
    if np.isnan(found).any():
        model.search(rows, len(rows))  # if the metric raised, this shows its traceback
    require("not finite", np.isfinite(found) | apart, pair)
    require("negative", found >= 0, pair)
    require(
        "not zero to itself", agree(found.diagonal(), np.zeros(1)) | ~whole, lambda i: pair(i, i)
    )
    require(
        "not symmetric (a divergence declares `symmetric=False`)",
        agree(found, found.T) | (not metric.component.symmetric),
        lambda i, j: f"{pair(i, j)}, but {pair(j, i)}",
    )
    again = Searcher(training, None, metric).distances(rows, rows)
    require("not repeatable", found == again, lambda i, j: f"{pair(i, j)}, then {again[i, j]:.12g}")
    alone = np.vstack([model.distances(row[None], rows) for row in rows])
    require(
        "`prepare` looks at other rows",
        agree(found, alone),
        lambda i, j: f"{pair(i, j)} among other queries, but {alone[i, j]:.12g} alone",
    )
    if not training.categorical.any():
        least = _promised(model, rows)
        require(
            "below its declared bound",
            found >= least * (1 - TIE_TOLERANCE),
            lambda i, j: f"{pair(i, j)}, but the bound promises {least[i, j]:.12g} or more",
        )
        _check_search(model, rows, found)


def _index(model: Searcher) -> DenseIndex:
    assert isinstance(model.index, DenseIndex)
    return model.index


def _promised(model: Searcher, rows: Floats) -> Floats:
    if (bound := _index(model).metric.bound) is None:
        return np.zeros((len(rows), len(rows)))
    prepared = model.transform(rows)
    norms = np.linalg.norm(prepared[:, None] - prepared, NORM_ORDERS[bound.norm], axis=2)
    least: Floats = bound.factor * norms**bound.power - bound.slack
    return least


def _check_search(model: Searcher, rows: Floats, found: Floats, k: int = 3) -> None:
    searched, expected = model.search(rows, k).distances[:, :k], np.sort(found)[:, :k]
    require(
        "a search misses neighbours (does `finish` only ever rise?)",
        agree(searched, expected),
        lambda i, _: (
            f"from {row_text(rows[i])} it finds {row_text(searched[i])}, not {row_text(expected[i])}"
        ),
    )


def metric_remarks(metric: Choice[Metric], accepted: list[Training]) -> list[str]:
    """How fast it is on the widest sample that it took, and whatever the compiler had to say."""
    sample = max(accepted, key=lambda training: training.rows.shape[1])
    model = Searcher(sample, None, metric)
    compiled, bound = not model.slowness(), _index(model).metric.bound
    rows = sample.rows.take(range(TIMED_ROWS[compiled]), axis=0, mode="wrap")
    start = time.perf_counter()
    model.distances(rows, rows)
    millions = len(rows) ** 2 / (time.perf_counter() - start) / 1e6
    how = "compiled" if compiled else "not compiled"
    speed = f"{how}: {millions:.3g} million distances a second, on {rows.shape[1]} columns"
    remarks = [speed, *(notice.text for notice in model.slowness())]
    unpromised = metric.component.per_feature and not (metric.component.monotone or bound)
    if unpromised and compiled and all(_seems_monotone(metric, t) for t in accepted):
        remarks.append(
            "On these samples, a term never falls as b moves away from a. If that always holds, "
            "declare `monotone=True`: large tables are then searched several times faster."
        )
    return remarks


def _seems_monotone(metric: Choice[Metric], training: Training) -> bool:
    kernel = _index(Searcher(training, None, metric)).kernel
    return not falling_term(kernel.formula.sample, kernel.in_python(terms=True))
