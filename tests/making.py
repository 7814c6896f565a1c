"""Models and sweeps from plain arrays, without a file or a config."""

from types import SimpleNamespace

import numpy as np

from knnexp.data.folds import Folds
from knnexp.data.schema import Column, Schema
from knnexp.data.table import Table
from knnexp.experiment.sweep.execute import run_sweep
from knnexp.experiment.sweep.make_plan import make_plan, with_auto_k
from knnexp.experiment.sweep.result import score_table
from knnexp.model.fitted_model import FittedModel
from knnexp.model.fitting.searcher import fit_searcher
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.setting import PARTS, Model, Setting, Space
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.components import Metric, Scaler, Score

choose = load_registry().choose


def table_of(features, target, categorical=(), weights=None):
    """Whole-number targets are classes."""
    features, target = np.array(features, float).reshape(len(target), -1), np.asarray(target)
    columns = [
        Column(
            name=f"x{j}",
            kind="category" if j in categorical else "number",
            weight=1.0 if weights is None else weights[j],
        )
        for j in range(features.shape[1])
    ]
    classes = [] if target.dtype.kind == "f" else [str(c) for c in range(target.max() + 1)]
    task = "classification" if classes else "regression"
    schema = Schema(features=columns, target="y", task=task, classes=classes)
    return Table(schema, features, target, np.array([f"row{i}" for i in range(len(target))]))


def searcher_of(features, target, metric="euclidean", scaler="none", jobs=1, **columns):
    space = Space(choose(Scaler, scaler), choose(Metric, metric), None)
    return fit_searcher(table_of(features, target, **columns), None, space, 0, jobs=jobs)


def setting_of(k, metric="euclidean", scaler="none", vote="majority", sampler="none"):
    parts = {"scaler": scaler, "metric": metric, "vote": vote, "sampler": sampler}
    return Setting.of({part: choose(PARTS[part], spec) for part, spec in parts.items()}, k)


def fitted_of(features, target, k, ties="share", categorical=(), weights=None, **parts):
    table = table_of(features, target, categorical, weights)
    return FittedModel.fit(table, None, Model((setting_of(k, **parts),), ties=ties))


def scorer_of(score, classes=2, positive=1, costs=None):
    return Scorer.of(choose(Score, score), classes, positive, costs)


def folds_of(assignment):
    """From each row's fold. A count stands for leave-one-out."""
    if isinstance(assignment, int):
        return Folds("loo", "", np.arange(assignment)[None], np.arange(assignment))
    assignment = np.atleast_2d(assignment)
    return Folds("kfold", "", assignment, np.arange(assignment.shape[1]))


def plan_of(table, folds, k, scores=None, positive=1, costs=None, **rest):
    defaults = {"scaler": "none", "metric": "euclidean", "vote": "majority", "sampler": "none"}
    grid = {
        f"{part}s": [choose(PARTS[part], spec) for spec in rest.pop(f"{part}s", [default])]
        for part, default in defaults.items()
    }
    names = scores or ["accuracy" if table.classes else "mae"]
    grid["scores"] = [scorer_of(name, table.classes, positive, costs) for name in names]
    rules = {"train_rows": "all", "positive": positive, "costs": costs} | rest
    return with_auto_k(make_plan(table, folds, k, **grid, **rules), 1)


def sweep_of(*arguments, jobs=2, **keys):
    """The sweep's `curves` and `out_of_fold`, with its `plan` and the labels of its `settings`."""
    plan = plan_of(*arguments, **keys)
    sweep = run_sweep(plan, jobs=jobs)
    settings = score_table(plan, sweep, plan.scores[0].name)[["scaler", "metric", "vote", "k"]]
    return SimpleNamespace(**vars(sweep), plan=plan, settings=settings)
