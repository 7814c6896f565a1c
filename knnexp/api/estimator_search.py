"""The tuned search of a default run, for an estimator with `metric="auto"`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from knnexp.data.folds import AUTO_FOLDS
from knnexp.data.splitters import deal
from knnexp.experiment.config.document import Document
from knnexp.experiment.config.experiment import check
from knnexp.experiment.load import Overrides, predictor_from_run
from knnexp.experiment.prepare import prepare
from knnexp.experiment.runner import run_experiment
from knnexp.experiment.workers import Workers
from knnexp.messages import KnnexpError
from knnexp.model.serving.predictor import Predictor
from knnexp.results.overfitting import lesson_curve
from knnexp.utils.arrays import Array, Task

# The search chooses these itself, so they must be "auto" or left at their defaults.
TUNED_PARAMETERS = {"scaler": "none", "vote": "majority", "blend": None}
TARGET_COLUMN = "(target)"
GROUP_COLUMN = "(groups)"


def tuned_search(
    parameters: Mapping[str, Any],
    rows: Any,
    target: Array,
    task: Task,
    groups: Array | None,
    jobs: int,
) -> tuple[Predictor, pd.DataFrame]:
    """Run the default experiment on X and y, and return its model and its plain curve over k.

    The `target` of a classification holds the classes as text.
    """
    for name, default in TUNED_PARAMETERS.items():
        if parameters[name] not in (default, "auto"):
            raise KnnexpError(f'With metric="auto" the search chooses `{name}` too. Leave it out.')
    dataset = {**(parameters["dataset"] or {}), "task": task}
    config = {name: parameters[name] for name in ("k", "costs", "ties", "validation", "seed")}
    config |= {
        "dataset": dataset,
        "samplers": [parameters["sampler"]],
        "scores": parameters["scoring"] and [parameters["scoring"]],
        "plugins": parameters["plugins"],
        "references": "none",
        "train_rows": 0,
    }
    if isinstance(rows, pd.DataFrame):
        rows = rows.rename(columns=str).reset_index(drop=True)
        dataset["target"] = TARGET_COLUMN
        if not dataset.get("missing"):  # y is taken as it is, with no code for a missing value
            dataset["missing"] = {TARGET_COLUMN: []}
        if task == "classification":
            dataset["categorical"] = [*np.atleast_1d(dataset.get("categorical", [])), TARGET_COLUMN]
    if groups is not None:
        rows, config["validation"] = _with_groups(rows, groups, parameters["seed"])

    experiment = check(Document(config), data=(rows, target))
    prepared = prepare(experiment, experiment.sources, jobs)
    result = run_experiment(experiment, prepared, Workers(jobs), report=False)
    predictor = predictor_from_run(result, None, Overrides(), experiment.registry, jobs, prepared)
    curve = lesson_curve(result.datasets[0])
    scores = {
        "k": curve.k,
        "score": curve.score.name,
        "validation": curve.validation,
        "se": curve.se,
    }
    return replace(predictor, notices=result.datasets[0].info.notices), pd.DataFrame(scores)


def _with_groups(rows: Any, groups: Array, seed: int) -> tuple[Any, Any]:
    """Return the rows, and the `validation` that keeps each group together."""
    if isinstance(rows, pd.DataFrame):
        return rows.assign(**{GROUP_COLUMN: groups}), {"method": "group", "column": GROUP_COLUMN}
    codes, distinct = pd.factorize(groups, use_na_sentinel=False)
    n_folds = min(AUTO_FOLDS, len(distinct))
    return rows, PredefinedSplit(deal(codes, 0 * codes, n_folds, np.random.default_rng(seed)))
