"""Checks a sampler."""

import numpy as np

from knnexp.api.plugin_checks.rules import require
from knnexp.model.fitting.searcher import Searcher
from knnexp.plugins.builtin import builtin
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Sampler, Training


def check_sampler(sampler: Choice[Sampler], training: Training) -> None:
    """Check that a sampler is repeatable. Fitting itself refuses an output of the wrong form."""
    if sampler.component.resample is None:
        return
    euclidean = builtin(Metric, "euclidean")
    first = Searcher(training, None, euclidean, 1, sampler).index
    second = Searcher(training, None, euclidean, 1, sampler).index
    same_rows = np.array_equal(first.rows, second.rows)
    same_targets = all(map(np.array_equal, first.targets, second.targets))
    require(
        "not repeatable",
        same_rows and same_targets,
        lambda: "two calls differ. Seed by `training.seed`",
    )
