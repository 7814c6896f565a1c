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
    """Make and check a plan, whose other `fields` are those of `Plan`.

    This searches for no neighbours, so `with_auto_k` must follow to settle `k: auto`.
    """
    notices: list[Notice] = []
    if isinstance(k, str):
        ks = [1]  # a placeholder until `with_auto_k`
    else:
        ks, notices = within_fold(k, folds.smallest_train)
    notices += [*folds.notices, *rare_classes(table, folds), *_empty_columns(table, folds)]
    plan = Plan(table, folds, ks=ks, auto_k=isinstance(k, str), notices=notices, **fields)
    return _checked(plan)


def with_auto_k(plan: Plan, jobs: int) -> Plan:
    """Return the plan with its values of k chosen, if it has `k: auto`."""
    if not plan.auto_k:
        return plan
    train_size, _ = plan.fold_sizes
    root = round(train_size**0.5)
    largest_k = plan.folds.smallest_train
    if not runs_to_whole_fold(largest_k, len(plan.table.schema.features)):
        largest_k = largest_useful_k(plan, root, jobs)
    return _checked(replace(plan, ks=k_grid(largest_k, root)))


def _checked(plan: Plan) -> Plan:
    """Return the plan, or raise if it does not suit the table or is too large."""
    check_compatible(plan.table, list(plan.choices()))
    check_settings(plan)
    check_memory([plan])
    return plan


def _empty_columns(table: Table, folds: Folds) -> list[Notice]:
    """Report the columns whose values are all missing in some fold's training rows."""
    columns = table.schema.features
    incomplete = [index for index, column in enumerate(columns) if column.gaps]
    if not incomplete or table.kind != "dense":
        return []
    is_present = ~np.isnan(table.features[:, incomplete])
    if folds.leave_one_out:
        is_empty = is_present.sum(axis=0) <= 1
    else:
        empty_by_fold = [~is_present[fold.train].any(axis=0) for fold in folds]
        is_empty = np.any(empty_by_fold, axis=0)
    names = [f"'{columns[incomplete[index]].name}'" for index in np.flatnonzero(is_empty)]
    if not names:
        return []
    return [Notice(f"Left out of the folds in whose training rows it is empty: {listing(names)}.")]
