"""Large arrays must go as soon as they are done with: the cycle collector comes too seldom."""

import gc
import tracemalloc

import numpy as np

import knnexp
from knnexp.engine.compiler.formula import Formula
from knnexp.model.fitting.searcher import Searcher
from knnexp.model.scoring.out_of_fold import OutOfFold


def alive(*kinds):
    return sum(type(thing) in kinds for thing in gc.get_objects())


def test_a_run_keeps_no_fitted_rows_and_leaves_no_cycle():
    config = {"datasets": ["iris", "wine"], "k": "1..5", "references": "none"}
    knnexp.run(config, report=True)  # what is compiled stays
    gc.collect()
    searchers, others = alive(Searcher), alive(Formula, OutOfFold)
    gc.disable()
    try:
        run = knnexp.run(config, report=True)
        assert alive(Searcher) == searchers
        del run
        assert alive(Formula, OutOfFold) == others
    finally:
        gc.enable()


def test_a_vote_on_every_class_does_not_need_memory_for_the_classes_squared():
    rows, labels = np.random.default_rng(0).normal(size=(2400, 2)), np.arange(2400) % 300
    model = knnexp.KNNClassifier(3, vote="local_mean").fit(rows, labels)
    model.predict(rows[:20])
    tracemalloc.start()
    model.predict(rows[:500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 300**2 * 8 / 2
