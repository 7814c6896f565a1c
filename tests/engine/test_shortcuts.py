"""Each way of measuring fewer rows, held to measuring them all."""

import math
import tracemalloc

import numpy as np
import pytest

import knnexp
from knnexp import Bound, KnnexpError, Metric, Scaler, Training
from knnexp.api.plugin_checks.verdicts import check_choice
from knnexp.engine.compiler import Kernel
from knnexp.engine.jit.host import host_features
from knnexp.engine.search import precision, scheduling
from knnexp.engine.search.duplicates import Targets
from knnexp.engine.search.index import Index
from knnexp.model.fitting.metric import FittedMetric
from knnexp.model.fitting.preprocess import Preprocessor
from knnexp.utils.blocks import map_rows
from tests import reference
from tests.engine.test_search import SHAPES, assert_exact
from tests.making import choose


def fitted(rows, metric, scaler=None, categorical=(), weights=None):
    width = rows.shape[1]
    weights = np.ones(width) if weights is None else np.array(weights, float)
    training = Training(rows, None, 0, np.isin(range(width), categorical), weights)
    choice = choose(Metric, metric)
    scaling = Preprocessor(training, scaler and choose(Scaler, scaler), choice.component.gaps, 2)
    return FittedMetric.after(scaling, choice, 2)


def assert_as_measured(measuring, target, k, queries=30, skip=None):
    """Returns the index. Float targets are a regression's."""
    rows, kernel, counted = measuring.rows, Kernel(measuring.formula), target.dtype.kind == "i"
    targets = (
        Targets(target, np.ones(len(rows))) if counted else Targets(0 * target.view(int), target)
    )
    width = targets.columns.max() + 1
    index = Index(rows, kernel, measuring.bound, measuring.categorical, targets, width)
    asked = np.vstack([rows[: queries - 2], 40.0 * rows[-2:] + 1000])
    found = index.search(asked, k, skip, 2, voting=True)
    for query, measured in enumerate(kernel.all_pairs(asked, rows)):
        others = np.delete(np.arange(len(rows)), [] if skip is None else skip[query])
        groups = [others[group] for group in reference.tie_groups(measured[others], k)]
        np.testing.assert_array_equal(found.rows[query], np.concatenate(groups)[:k])
        assert found.tail_sizes[query] == len(groups[-1])
        totals = np.bincount(*(part[groups[-1]] for part in targets), width)
        np.testing.assert_allclose(found.tail_totals[query], totals, atol=1e-9)
    return index


def labels(count):
    return np.random.default_rng(0).integers(3, size=count)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_monotone_metric_loses_no_neighbour(shape):
    random = np.random.default_rng(len(shape))
    for metric, count, width, k in [("canberra", 5000, 2, 3), ("hassanat", 1500, 19, 40)]:
        assert_as_measured(fitted(SHAPES[shape](random, (count, width)), metric), labels(count), k)


def capped(a, b, cap):
    return min(abs(a - b), cap) if a < b else 2 * abs(a - b)


@pytest.mark.parametrize("combine", ["max", "mean"])
def test_monotone_among_gaps_categories_weights_and_a_finish(combine):
    random = np.random.default_rng(1)
    rows = np.column_stack([random.integers(90, size=2000), random.normal(size=(2000, 3))])
    rows[30:-2][random.random((1968, 4)) < 0.1 * (combine == "mean")] = np.nan
    rows[5, 2] = np.nan if combine == "mean" else 0
    metric = Metric(
        "m",
        per_feature=capped,
        fit=lambda training: {"cap": np.array([1, 0.5, 2, 9])},
        finish=lambda total: math.sqrt(total / 7),
        combine=combine,
        gaps=combine == "mean",
        monotone=True,
        symmetric=False,
    )
    measuring = fitted(rows, metric, categorical=[0], weights=[0.2, 1, 3, 0.5])
    assert assert_as_measured(measuring, labels(2000), 9)._searchable.shortlist


def around(a, b, period):
    return min(abs(a - b), abs(period - abs(a - b)))


def test_a_false_promise_is_caught_by_the_fit_or_else_by_the_query_that_it_would_mislead():
    metric = Metric("m", per_feature=around, fit=lambda _: {"period": 24.0}, monotone=True)
    rows = np.random.default_rng(2).uniform(0, 24, (900, 2))
    with pytest.raises(KnnexpError, match=r"'m' declares `monotone=True`, but with a = "):
        knnexp.nearest(rows[:20], rows[:1], 1, metric)
    knnexp.nearest(rows / 3, rows[:20] / 3, 1, metric)
    with pytest.raises(KnnexpError, match=r"with a = 23, its term is"):
        knnexp.nearest(rows / 3, np.full((20, 2), 23.0), 1, metric)


@pytest.mark.parametrize(("period", "suggested"), [(1000.0, True), (4.0, False)])
def test_the_check_suggests_the_promise_where_it_seems_to_hold(period, suggested):
    metric = Metric("m", per_feature=around, fit=lambda _: {"period": period})
    verdict = check_choice(choose(Metric, metric))
    assert verdict.passed
    assert ("monotone=True" in str(verdict)) == suggested


def test_a_divergence_passes_the_check_and_gets_the_query_first():
    keys = {"per_feature": capped, "fit": lambda _: {"cap": 0.5}}
    assert "symmetric=False" in str(check_choice(choose(Metric, Metric("m", **keys))))
    metric = Metric("m", symmetric=False, **keys)
    assert check_choice(choose(Metric, metric)).passed
    assert knnexp.nearest([[3.0], [0.0]], [[1.0]], 2, metric)[0].tolist() == [[0.5, 2]]


@pytest.mark.parametrize("metric", ["hamming", "euclidean"])
@pytest.mark.parametrize("repeats", [1, 30])
def test_the_rows_that_differ_in_every_column_are_one_tie_group(metric, repeats):
    random = np.random.default_rng(3)
    rows = random.permutation(1.0 * random.integers(200, size=(700, 2)).repeat(repeats, axis=0))
    measuring = fitted(rows, metric, categorical=[0, 1], weights=[1, 2])
    skip = np.concatenate([np.arange(15), random.integers(700, size=15)])
    for k in (1, 8 * repeats, 699):
        assert_as_measured(measuring, labels(len(rows)), k)
        assert_as_measured(measuring, random.normal(size=len(rows)), k, skip=skip)


def test_a_bound_that_is_far_from_the_metric_costs_only_time():
    metric = Metric("m", per_feature=capped, fit=lambda _: {"cap": 1e9}, bound=Bound("l1", 0.9))
    rows = np.random.default_rng(4).normal(size=(3000, 5))
    index = assert_as_measured(fitted(rows, metric), labels(3000), 7, queries=80)
    assert not index._searchable.shortlist.guess


@pytest.mark.skipif(host_features().isdisjoint({"avx512vnni", "avxvnni"}), reason="needs VNNI")
@pytest.mark.parametrize("shape", ["gaussian", "small integers", "offset", "wild row"])
def test_eight_bits_lose_no_neighbour(shape, monkeypatch):
    monkeypatch.setattr(precision, "_int8_saves_time", lambda *_: True)
    rows = SHAPES[shape](np.random.default_rng(5), (2000, 101))
    index = assert_as_measured(fitted(rows, "euclidean"), labels(2000), 5)
    assert index._searchable.shortlist._tile.precision == "int8"


@pytest.mark.parametrize("shape", ["tenths", "copies", "offset"])
def test_float32_rows_are_measured_in_float64(shape):
    rows = SHAPES[shape](np.random.default_rng(6), (2500, 3)).astype(np.float32)
    for metric, count in [("euclidean", 2500), ("cosine", 2500), ("hamming", 99)]:
        given = knnexp.nearest(rows[:count], rows[-20:], 6, metric)
        wide = knnexp.nearest(rows[:count].astype(float), rows[-20:].astype(float), 6, metric)
        np.testing.assert_array_equal(given, wide)


@pytest.mark.parametrize(
    ("scaler", "metric", "copies"),
    [(None, "euclidean", 0), ("none", "hamming", 0), ("standard", "cosine", 1)],
)
def test_float32_rows_are_copied_at_most_once(scaler, metric, copies):
    rows = np.random.default_rng(7).random((50_000, 384), np.float32)
    tracemalloc.start()
    measuring = fitted(rows, metric, scaler)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (copies + 0.8) * 8 * rows.size
    wide = rows.astype(float)
    if copies:
        wide = (wide[-5:] - wide.mean(axis=0)) / wide.std(axis=0)
        wide /= np.linalg.norm(wide, axis=1, keepdims=True)
    np.testing.assert_allclose(measuring.rows[-5:, :384], wide[-5:], atol=1e-12)


def test_blocks_that_a_step_leaves_alone_keep_their_place():
    rows = np.arange(1 << 21, dtype=np.float32).reshape(-1, 2)
    found = map_rows(lambda block: block if block.min() else -block, rows, 1000, 2)
    np.testing.assert_array_equal(found, np.vstack([-rows[:1000], rows[1000:]]))


def test_short_rows_of_a_large_table_are_gathered_in_order(monkeypatch):
    monkeypatch.setattr("knnexp.engine.search.tree._MAX_SUBTREE_ROWS", 128)
    monkeypatch.setattr(scheduling, "_MIN_COST_FOR_THREADS", 0)
    rows = np.random.default_rng(8).normal(size=(3000, 2))
    assert_exact(rows[40:], rows[:40], 4, "manhattan")
