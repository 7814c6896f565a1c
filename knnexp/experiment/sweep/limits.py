"""The sizes past which a sweep is refused before it starts."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import psutil

from knnexp.experiment.sweep.batch_scorer import shares_in_a_search
from knnexp.experiment.sweep.plan import MAX_LEAVE_ONE_OUT_TASKS, Plan
from knnexp.messages import KnnexpError, counted, listing
from knnexp.model.fitting.metric import category_rule
from knnexp.model.setting import MAX_BLEND_MEMBERS
from knnexp.plugins.choice import Choice

MAX_SETTINGS = 100_000
MAX_FITS = 1_000_000

GIGABYTE = 1e9
BASE_MEMORY = 0.6 * GIGABYTE  # the libraries, and the blocks of queries being searched
# Of a fold's rows: taken, scaled and packed, in the models being searched.
LIVE_COPIES = 8
COPIES_PER_BLEND_MEMBER = 4
COLUMN_BYTES = 30_000  # in the reader's libraries
CLASS_BYTES = 40_000  # in the report
FLOAT_BYTES = 8
SPARSE_CELL_BYTES = 12  # a value and its column index
ROW_BYTES = 200  # labels, folds and indices
OUTCOME_BYTES = 30  # for a setting and a held-out row
KEPT_SHARE_BYTES = 16  # for a setting, a held-out row and a class
RESULT_BYTES = 1000  # for a setting and a score: its rows in tables, and its curve
TOTAL_BYTES = 64  # for a setting and a class, in each task that awaits the rest of its search
SHARE_BYTES = 12  # for a setting, a row and each class among its neighbours
CONTAINER_CAPS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def check_settings(plan: Plan) -> None:
    """Refuse a plan that has too many settings, or would fit too many models."""
    if plan.settings > MAX_SETTINGS:
        lists: dict[str, Sequence[Any]] = {
            "scalers": plan.scalers,
            "metrics": plan.metrics,
            "votes": plan.votes,
        }
        if len(plan.samplers) > 1:
            lists["samplers"] = plan.samplers
        lists["k"] = plan.ks
        product = " × ".join(f"{len(choices):,} {key}" for key, choices in lists.items())
        raise KnnexpError(
            f"The sweep has {plan.settings:,} settings ({product}), and the limit is "
            f"{MAX_SETTINGS:,}. Shorten a list, or give k a `step`."
        )
    if not plan.folds.leave_one_out:
        check_fits(len(plan.grid), len(plan.folds))


def check_fits(pairs: int, folds: int) -> None:
    """Refuse to fit too many models: one for each pair of scaler and metric in each fold."""
    if pairs * folds > MAX_FITS:
        raise KnnexpError(
            f"The sweep would fit {pairs * folds:,} models ({pairs:,} pairs of scaler and metric × "
            f"{folds:,} folds), and the limit is {MAX_FITS:,}. Use fewer `folds` or `repeats`."
        )


def memory_needs(plan: Plan) -> dict[str, float]:
    """Estimate a sweep's bytes in parts, each keyed by the advice that would lower it."""
    table = plan.table
    needs = {
        "Use fewer rows or columns": _data_bytes(plan),
        "Sweep fewer settings, or use fewer folds": _outcome_bytes(plan),
    }
    one_hot_metrics = [
        metric for metric in plan.metrics if category_rule(metric.component) == "one_hot"
    ]
    if one_hot_metrics:
        n_categories = sum(
            len(column.categories) for column in table.schema.features if column.kind == "category"
        )
        title = one_hot_metrics[0].title
        advice = f"Ignore the columns with many categories, which the {title} gets one-hot"
        needs[advice] = FLOAT_BYTES * len(table) * n_categories * LIVE_COPIES
    if plan.needs_answers:
        names = listing(scorer.name for scorer in plan.scores if not scorer.streams)
        advice = f"Leave out {names or '`costs`'}, or try fewer values of k"
        needs[advice] = SHARE_BYTES * shares_in_a_search(plan)
    return needs


def _data_bytes(plan: Plan) -> float:
    """Estimate the memory for the working copies of the table, and for its columns and classes."""
    copies = LIVE_COPIES
    if plan.blends:
        extra_members = min(len(plan.searches), MAX_BLEND_MEMBERS) - 1
        copies += COPIES_PER_BLEND_MEMBER * extra_members
    overhead = COLUMN_BYTES * len(plan.table.schema.columns) + CLASS_BYTES * plan.table.classes
    return _table_bytes(plan) * copies + overhead


def _outcome_bytes(plan: Plan) -> float:
    """Estimate the memory for the outcomes, totals and fold scores of all the settings."""
    n_classes = plan.table.classes
    n_parts = MAX_LEAVE_ONE_OUT_TASKS if plan.folds.leave_one_out else len(plan.folds)
    bytes_per_outcome = OUTCOME_BYTES
    if plan.keeps_shares:
        bytes_per_outcome += KEPT_SHARE_BYTES * n_classes
    outcomes = bytes_per_outcome * plan.settings * plan.folds.repeats * int(plan.kept.sum())
    totals = TOTAL_BYTES * plan.per_search * n_classes * n_parts
    fold_scores = FLOAT_BYTES * plan.settings * len(plan.scores) * n_parts
    return outcomes + totals + fold_scores


def _table_bytes(plan: Plan) -> float:
    features = plan.table.features
    cell_bytes = SPARSE_CELL_BYTES if plan.table.kind == "sparse" else features.dtype.itemsize
    return float(features.size * cell_bytes)


def _lasting_bytes(plan: Plan) -> float:
    """Estimate the memory that a dataset's table and results hold until the run ends."""
    result_bytes = RESULT_BYTES * plan.settings * len(plan.scores)
    return _table_bytes(plan) + ROW_BYTES * len(plan.table) + result_bytes


def estimated_memory(plans: Sequence[Plan]) -> float:
    """Estimate the peak memory, in bytes, of sweeping the datasets one after another."""
    lasting = sum(_lasting_bytes(plan) for plan in plans)
    largest_sweep = max(sum(memory_needs(plan).values()) for plan in plans)
    return BASE_MEMORY + lasting + largest_sweep


def memory_caps() -> dict[str, float]:
    """Find the limits on this process's memory, in bytes, keyed by what sets each."""
    caps = {"this machine has": float(psutil.virtual_memory().total)}
    for file in CONTAINER_CAPS:
        with suppress(OSError, ValueError):  # absent, or "max"
            caps["this container allows"] = float(file.read_text())
    if sys.platform == "linux":
        soft_limit, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        if soft_limit > 0:
            caps["`ulimit -v` allows"] = soft_limit
    return caps


def check_memory(plans: Sequence[Plan]) -> None:
    """Refuse plans that would not fit in memory, with advice on their largest need."""
    cap_source, cap = min(memory_caps().items(), key=itemgetter(1))
    estimate = estimated_memory(plans)
    if estimate > cap:
        needs = [need for plan in plans for need in memory_needs(plan).items()]
        advice, _ = max(needs, key=itemgetter(1))
        raise KnnexpError(
            f"The sweep would need about {estimate / GIGABYTE:,.1f} GB of memory, and "
            f"{cap_source} {cap / GIGABYTE:,.1f} GB. {advice}."
        )


def _tuning_lines(plan: Plan) -> list[str]:
    """Say which votes each metric of the tuned grid gets, and whether some are raced."""
    lines = [f"  {metric}: {', '.join(votes)}" for metric, votes in plan.votes_by_metric.items()]
    if plan.race_rows:
        lines.append(f"the learned metrics are scored on {int(plan.kept.sum()):,} held-out rows")
    return lines


def describe(plan: Plan, all_plans: Sequence[Plan]) -> list[str]:
    """Describe the plan in lines of text, for a dry run."""
    kinds: dict[str, Sequence[Choice[Any]]] = {
        "scalers": plan.scalers,
        "metrics": plan.metrics,
        "votes": plan.votes,
        "samplers": plan.samplers,
    }
    rows, columns = plan.table.features.shape
    return [
        f"{counted(rows, 'row')} × {counted(columns, 'column')}, {plan.table.schema.task}",
        f"validation: {plan.folds.description}",
        *(f"{key}: {', '.join(choice.label for choice in kind)}" for key, kind in kinds.items()),
        *_tuning_lines(plan),
        f"k: {counted(len(plan.ks), 'value')} from {plan.ks[0]:,} to {plan.ks[-1]:,}",
        f"{counted(plan.settings, 'setting')} in {counted(len(plan.tasks), 'task')}",
        f"estimated memory: {estimated_memory(all_plans) / GIGABYTE:,.1f} GB",
    ]
