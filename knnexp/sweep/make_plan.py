"""From an experiment's choices to a plan that fits the table and the machine."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from knnexp.data.folds import Folds
from knnexp.data.table import Table
from knnexp.engine.arrays import TieRule
from knnexp.messages import KnnexpError, Notice, listing
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Component, Metric, Scaler, Vote
from knnexp.scoring.scores import SCORES
from knnexp.sweep.auto_k import largest_useful_k
from knnexp.sweep.k_grid import WHOLE_FOLD_UNTIL, k_grid, within_fold
from knnexp.sweep.limits import check_memory, check_settings
from knnexp.sweep.plan import Plan, TrainRows


def make_plan(
    table: Table,
    folds: Folds,
    *,
    scalers: Sequence[Choice[Scaler]],
    metrics: Sequence[Choice[Metric]],
    votes: Sequence[Choice[Vote]],
    k: Sequence[int] | Literal["auto"],
    scores: Sequence[str],
    ties: TieRule,
    train_rows: TrainRows,
    seed: int,
) -> Plan:
    check_task(table, [*scalers, *metrics, *votes], scores)
    limit = folds.smallest_train
    ks, notices = ([1], []) if isinstance(k, str) else within_fold(k, limit)
    plan = Plan(table, folds, scalers, metrics, votes, ks, scores, ties, train_rows, seed, notices)
    check_settings(plan)
    check_memory(plan)
    if isinstance(k, str):
        root = round(plan.fold_sizes[0] ** 0.5)
        largest = limit if limit <= WHOLE_FOLD_UNTIL else largest_useful_k(plan, root)
        plan = replace(plan, ks=k_grid(largest, root))
        check_settings(plan)
        check_memory(plan)
    plan.notices.extend(_empty_columns(table, folds))
    return plan


def check_task(
    table: Table, choices: Sequence[Choice[Component]], scores: Sequence[str] = ()
) -> None:
    schema = table.schema
    unfit = [c.title for c in choices if schema.task not in c.component.tasks]
    unfit += [c.title for c in choices if c.balanced and not schema.classes]
    unfit += [f"score '{name}'" for name in scores if SCORES[name].task != schema.task]
    if unfit:
        raise KnnexpError(
            f"The {unfit[0]} is not for {schema.task}, which the target '{schema.target}' was "
            "read as. Choose another, or set the dataset's `task`."
        )


def _empty_columns(table: Table, folds: Folds) -> list[Notice]:
    present = ~np.isnan(table.features)
    if present.all():
        return []
    if folds.leave_one_out:
        empty = present.sum(axis=0) <= 1
    else:
        empty = np.any([~present[fold.train].any(axis=0) for fold in folds], axis=0)
    names = [f"'{table.schema.features[j].name}'" for j in np.flatnonzero(empty)]
    text = f"Left out of the folds in whose training rows it is empty: {listing(names)}."
    return [Notice(text)] if names else []
