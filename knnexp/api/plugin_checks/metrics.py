"""Checks a metric on dense rows. It is tried as a run uses it: fitted, prepared and compiled."""

import time
from functools import partial

import numpy as np

from knnexp.api.plugin_checks.rules import agree, require
from knnexp.engine.compiler import falling_term
from knnexp.model.fitting.index import DenseIndex
from knnexp.model.fitting.searcher import Searcher
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Training
from knnexp.utils.arrays import TIE_TOLERANCE, Floats
from knnexp.utils.row_text import row_text

NORM_ORDERS = {"l0": 0, "l1": 1, "l2": 2, "max": np.inf}
SEARCHED_NEIGHBOURS = 3
TIMED_ROWS_IF_COMPILED = 1000
TIMED_ROWS_IN_PYTHON = 100


def check_metric(metric: Choice[Metric], training: Training) -> None:
    """Check a metric's distances between all the rows of one sample."""
    rows = training.rows
    searcher = Searcher(training, None, metric)
    distances = searcher.distances(rows, rows)
    if np.isnan(distances).any():
        searcher.search(rows, len(rows))  # if the metric raised, this shows its traceback
    _check_axioms(metric.component, rows, distances)

    pair_text = partial(_pair_text, rows, distances)
    refitted = Searcher(training, None, metric).distances(rows, rows)
    require(
        "not repeatable",
        distances == refitted,
        lambda i, j: f"{pair_text(i, j)}, then {refitted[i, j]:.12g}",
    )
    one_by_one = np.vstack([searcher.distances(row[None], rows) for row in rows])
    require(
        "`prepare` looks at other rows",
        agree(distances, one_by_one),
        lambda i, j: f"{pair_text(i, j)} among other queries, but {one_by_one[i, j]:.12g} alone",
    )
    if metric.component.has_formula and not training.categorical.any():
        _check_bound(searcher, rows, distances)
        _check_search(searcher, rows, distances)


def _pair_text(rows: Floats, distances: Floats, i: int, j: int) -> str:
    return f"d({row_text(rows[i])}, {row_text(rows[j])}) = {distances[i, j]:.12g}"


def _dense_index(searcher: Searcher) -> DenseIndex:
    assert isinstance(searcher.index, DenseIndex)
    return searcher.index


def _check_axioms(metric: Metric, rows: Floats, distances: Floats) -> None:
    """Check that distances are finite, not negative and symmetric.

    They need not be 0 from a row to itself: a mass-based measure is not, and a run takes it.
    """
    pair_text = partial(_pair_text, rows, distances)
    # Only a metric with `gaps` sees missing values, which may leave it nothing to compare.
    is_incomplete = np.isnan(rows).any(axis=1) & metric.gaps
    is_incomparable = np.isposinf(distances) & np.logical_or.outer(is_incomplete, is_incomplete)
    require("not finite", np.isfinite(distances) | is_incomparable, pair_text)
    require("negative", distances >= 0, pair_text)
    if metric.symmetric:
        require(
            "not symmetric (a divergence declares `symmetric=False`)",
            agree(distances, distances.T),
            lambda i, j: f"{pair_text(i, j)}, but {pair_text(j, i)}",
        )


def _check_bound(searcher: Searcher, rows: Floats, distances: Floats) -> None:
    """Check that no distance is below the metric's declared bound, if it has one."""
    bound = _dense_index(searcher).metric.bound
    if bound is None:
        return
    prepared = searcher.transform(rows)
    norms = np.linalg.norm(prepared[:, None] - prepared, NORM_ORDERS[bound.norm], axis=2)
    promised = bound.factor * norms**bound.power - bound.slack
    pair_text = partial(_pair_text, rows, distances)
    require(
        "below its declared bound",
        distances >= promised * (1 - TIE_TOLERANCE),
        lambda i, j: f"{pair_text(i, j)}, but the bound promises {promised[i, j]:.12g} or more",
    )


def _check_search(searcher: Searcher, rows: Floats, distances: Floats) -> None:
    """Check that a search finds the same nearest distances as sorting them all."""
    k = SEARCHED_NEIGHBOURS
    searched = searcher.search(rows, k).distances[:, :k]
    expected = np.sort(distances)[:, :k]

    def example(i: int, _: int) -> str:
        return (
            f"from {row_text(rows[i])} it finds {row_text(searched[i])}, "
            f"not {row_text(expected[i])}"
        )

    rule = "a search misses neighbours (does `finish` only ever rise?)"
    require(rule, agree(searched, expected), example)


def metric_remarks(metric: Choice[Metric], accepted: list[Training]) -> list[str]:
    """Report a metric's speed on the widest sample that it accepted, and how to make it faster."""
    widest = max(accepted, key=lambda training: training.rows.shape[1])
    searcher = Searcher(widest, None, metric)
    remarks = []
    if not agree(searcher.distances(widest.rows, widest.rows).diagonal(), np.zeros(1)).all():
        remarks.append("It is not 0 from a row to itself. If that is not meant, check the formula.")
    if not metric.component.has_formula:
        return remarks
    notices = searcher.slowness()
    is_compiled = not notices
    remarks.append(_speed_remark(searcher, widest.rows, is_compiled))
    remarks += [notice.text for notice in notices]

    has_promise = metric.component.monotone or _dense_index(searcher).metric.bound is not None
    could_be_faster = is_compiled and metric.component.per_feature is not None and not has_promise
    if could_be_faster and all(_seems_monotone(metric, training) for training in accepted):
        remarks.append(
            "On these samples, a term never falls as b moves away from a. If that always holds, "
            "declare `monotone=True`: large tables are then searched several times faster."
        )
    return remarks


def _speed_remark(searcher: Searcher, sample_rows: Floats, is_compiled: bool) -> str:
    row_count = TIMED_ROWS_IF_COMPILED if is_compiled else TIMED_ROWS_IN_PYTHON
    rows = sample_rows.take(range(row_count), axis=0, mode="wrap")
    start = time.perf_counter()
    searcher.distances(rows, rows)
    seconds = time.perf_counter() - start
    millions = row_count**2 / seconds / 1e6
    status = "compiled" if is_compiled else "not compiled"
    return f"{status}: {millions:.3g} million distances a second, on {rows.shape[1]} columns"


def _seems_monotone(metric: Choice[Metric], training: Training) -> bool:
    kernel = _dense_index(Searcher(training, None, metric)).kernel
    return falling_term(kernel.formula.sample, kernel.in_python(terms=True)) is None
