"""Models and sweeps from plain arrays, without a file or a config."""

import numpy as np

from knnexp.builtin import load_registry
from knnexp.data.folds import Folds
from knnexp.data.schema import Column, Schema
from knnexp.data.table import Table
from knnexp.model.searcher import Searcher, training_of
from knnexp.plugin.components import Metric, Scaler, Vote
from knnexp.sweep.execute import run_sweep
from knnexp.sweep.make_plan import make_plan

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


def model_of(features, target, metric="euclidean", scaler="none", jobs=1, **columns):
    training = training_of(table_of(features, target, **columns))
    return Searcher(training, choose(Scaler, scaler), choose(Metric, metric), jobs)


def folds_of(assignment):
    """From each row's fold. A count stands for leave-one-out."""
    if isinstance(assignment, int):
        return Folds("loo", "", np.arange(assignment)[None], np.arange(assignment))
    assignment = np.atleast_2d(assignment)
    return Folds("kfold", "", assignment, np.arange(assignment.shape[1]))


def plan_of(
    table, folds, k, scalers=("none",), metrics=("euclidean",), votes=("majority",), **rest
):
    defaults = {"ties": "share", "train_rows": "all", "seed": 0}
    defaults["scores"] = ["accuracy"] if table.schema.classes else ["mae"]
    return make_plan(
        table,
        folds,
        scalers=[choose(Scaler, name) for name in scalers],
        metrics=[choose(Metric, name) for name in metrics],
        votes=[choose(Vote, name) for name in votes],
        k=k,
        **defaults | rest,
    )


def sweep_of(*arguments, jobs=2, **keys):
    return run_sweep(plan_of(*arguments, **keys), jobs=jobs)
