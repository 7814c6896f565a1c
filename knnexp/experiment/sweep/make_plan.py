"""From an experiment's choices to a plan that fits the table and the machine."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from knnexp.data.folds import Folds, rare_classes
from knnexp.data.table import Table
from knnexp.experiment.sweep.auto_k import largest_useful_k
from knnexp.experiment.sweep.k_grid import k_grid, runs_to_whole_fold, within_fold
from knnexp.experiment.sweep.limits import check_memory, check_settings
from knnexp.experiment.sweep.plan import Plan
from knnexp.messages import Notice, listing
from knnexp.model.setting import check_compatible


def make_plan(
    table: Table, folds: Folds, k: Sequence[int] | Literal["auto"], **fields: Any
) -> Plan:
    """`fields` are those of `Plan`. This searches nothing: `with_auto_k` comes next."""
    ks, notices = ([1], []) if isinstance(k, str) else within_fold(k, folds.smallest_train)
    notices += [*folds.notices, *rare_classes(table, folds), *_empty_columns(table, folds)]
    return _checked(Plan(table, folds, ks=ks, auto_k=isinstance(k, str), notices=notices, **fields))


def with_auto_k(plan: Plan, jobs: int) -> Plan:
    if not plan.auto_k:
        return plan
    root, limit = round(plan.fold_sizes[0] ** 0.5), plan.folds.smallest_train
    is_small = runs_to_whole_fold(limit, len(plan.table.schema.features))
    largest = limit if is_small else largest_useful_k(plan, root, jobs)
    return _checked(replace(plan, ks=k_grid(largest, root)))


def _checked(plan: Plan) -> Plan:
    check_compatible(plan.table, list(plan.choices()))
    check_settings(plan)
    check_memory([plan])
    return plan


def _empty_columns(table: Table, folds: Folds) -> list[Notice]:
    gappy = [j for j, column in enumerate(table.schema.features) if column.gaps]
    if not gappy or table.kind != "dense":
        return []
    present = ~np.isnan(table.features[:, gappy])
    if folds.leave_one_out:
        empty = present.sum(axis=0) <= 1
    else:
        empty = np.any([~present[fold.train].any(axis=0) for fold in folds], axis=0)
    names = [f"'{table.schema.features[gappy[j]].name}'" for j in np.flatnonzero(empty)]
    text = f"Left out of the folds in whose training rows it is empty: {listing(names)}."
    return [Notice(text)] if names else []
