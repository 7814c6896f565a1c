"""What a sampler must do. The fitted path itself refuses a result of the wrong form."""

import numpy as np

from knnexp.api.plugin_checks.samples import require
from knnexp.model.fitting.searcher import Searcher
from knnexp.plugins.builtin import builtin
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric, Sampler, Training


def check_sampler(sampler: Choice[Sampler], training: Training) -> None:
    if sampler.component.resample is None:
        return
    first, second = (
        Searcher(training, None, builtin(Metric, "euclidean"), 1, sampler).index for _ in range(2)
    )
    same = all(map(np.array_equal, (first.rows, *first.targets), (second.rows, *second.targets)))
    require("not repeatable", same, lambda: "two calls differ. Seed by `training.seed`")
