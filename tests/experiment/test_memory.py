"""Large arrays must go as soon as they are done with: the cycle collector comes too seldom."""

import gc

import knnexp
from knnexp.engine.compiler.formula import Formula
from knnexp.model.searcher import Searcher
from knnexp.scoring.out_of_fold import OutOfFold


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
