"""The sizes past which a sweep is refused before it starts."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import psutil

from knnexp.experiment.sweep.batch_scorer import shares_in_a_search
from knnexp.experiment.sweep.plan import MOST_LEAVE_ONE_OUT_TASKS, Plan
from knnexp.messages import KnnexpError, counted, listing
from knnexp.model.fitting.metric import category_rule
from knnexp.model.setting import MOST_MEMBERS
from knnexp.plugins.choice import Choice

MOST_SETTINGS = 100_000
MOST_FITS = 1_000_000

GIGABYTE = 1e9
BASE_MEMORY = 0.6 * GIGABYTE  # the libraries, and the blocks of queries being searched
# Of a fold's rows: taken, scaled and packed, in the models being searched.
LIVE_COPIES, COPIES_FOR_A_MEMBER = 8, 4
COLUMN_BYTES, CLASS_BYTES = 30_000, 40_000  # in the reader's libraries, and in the report
ROW_BYTES = 200  # labels, folds and indices
OUTCOME_BYTES = 30  # for a setting and a held-out row
KEPT_SHARE_BYTES = 16  # and a class
RESULT_BYTES = 1000  # for a setting and a score: its rows in tables, and its curve
TOTAL_BYTES = 64  # for a setting and a class, in each task that awaits the rest of its search
SHARE_BYTES = 12  # for a setting, a row and each class among its neighbours
CONTAINER_CAPS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def check_settings(plan: Plan) -> None:
    if plan.settings > MOST_SETTINGS:
        sizes = {
            "scalers": plan.scalers,
            "metrics": plan.metrics,
            "votes": plan.votes,
            **({"samplers": plan.samplers} if len(plan.samplers) > 1 else {}),
            "k": plan.ks,
        }
        product = " × ".join(f"{len(values):,} {key}" for key, values in sizes.items())
        raise KnnexpError(
            f"The sweep has {plan.settings:,} settings ({product}), and the limit is "
            f"{MOST_SETTINGS:,}. Shorten a list, or give k a `step`."
        )
    if not plan.folds.leave_one_out:
        check_fits(len(plan.grid), len(plan.folds))


def check_fits(pairs: int, folds: int) -> None:
    if pairs * folds > MOST_FITS:
        raise KnnexpError(
            f"The sweep would fit {pairs * folds:,} models ({pairs:,} pairs of scaler and metric × "
            f"{folds:,} folds), and the limit is {MOST_FITS:,}. Use fewer `folds` or `repeats`."
        )


def memory_needs(plan: Plan) -> dict[str, float]:
    """Estimated bytes, by what the user could change to lower them."""
    table, classes = plan.table, plan.table.classes
    parts = MOST_LEAVE_ONE_OUT_TASKS if plan.folds.leave_one_out else len(plan.folds)
    outcome = OUTCOME_BYTES + KEPT_SHARE_BYTES * classes * plan.keeps_shares
    outcomes = outcome * plan.settings * plan.folds.repeats * int(plan.kept.sum())
    totals = TOTAL_BYTES * plan.per_search * classes * parts
    fold_scores = 8 * plan.settings * len(plan.scores) * parts
    further = (min(len(plan.searches), MOST_MEMBERS) - 1) * plan.blends
    rows = _table_bytes(plan) * (LIVE_COPIES + COPIES_FOR_A_MEMBER * further)
    rows += COLUMN_BYTES * len(table.schema.columns) + CLASS_BYTES * classes
    needs: dict[str, float] = {
        "Use fewer rows or columns": rows,
        "Sweep fewer settings, or use fewer folds": outcomes + totals + fold_scores,
    }
    if wide := [m for m in plan.metrics if category_rule(m.component) == "one_hot"]:
        columns = sum(len(c.categories) for c in table.schema.features if c.kind == "category")
        fix = f"Ignore the columns with many categories, which the {wide[0].title} gets one-hot"
        needs[fix] = 8 * len(table) * columns * LIVE_COPIES
    if plan.needs_answers:
        names = listing(scorer.name for scorer in plan.scores if not scorer.streams)
        needs[f"Leave out {names or '`costs`'}, or try fewer values of k"] = (
            SHARE_BYTES * shares_in_a_search(plan)
        )
    return needs


def _table_bytes(plan: Plan) -> float:
    features = plan.table.features
    return float(features.size * (12 if plan.table.kind == "sparse" else features.dtype.itemsize))


def estimated_memory(plans: Sequence[Plan]) -> float:
    """The datasets are swept one by one, but each one's table and results stay."""
    held = [
        _table_bytes(p) + ROW_BYTES * len(p.table) + RESULT_BYTES * p.settings * len(p.scores)
        for p in plans
    ]
    return BASE_MEMORY + sum(held) + max(sum(memory_needs(plan).values()) for plan in plans)


def memory_caps() -> dict[str, float]:
    """The bytes that this process may use, by what sets the cap."""
    caps = {"this machine has": float(psutil.virtual_memory().total)}
    for file in CONTAINER_CAPS:
        with suppress(OSError, ValueError):  # absent, or "max"
            caps["this container allows"] = float(file.read_text())
    if sys.platform == "linux" and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        caps["`ulimit -v` allows"] = cap
    return caps


def check_memory(plans: Sequence[Plan]) -> None:
    setter, cap = min(memory_caps().items(), key=itemgetter(1))
    if (estimate := estimated_memory(plans)) > cap:
        fix, _ = max(
            (need for plan in plans for need in memory_needs(plan).items()), key=itemgetter(1)
        )
        raise KnnexpError(
            f"The sweep would need about {estimate / GIGABYTE:,.1f} GB of memory, and "
            f"{setter} {cap / GIGABYTE:,.1f} GB. {fix}."
        )


def describe(plan: Plan, all_plans: Sequence[Plan]) -> list[str]:
    """The plan in words, for a dry run."""
    kinds: dict[str, Sequence[Choice[Any]]] = {
        "scalers": plan.scalers,
        "metrics": plan.metrics,
        "votes": plan.votes,
    }
    kinds["samplers"] = plan.samplers
    rows, columns = plan.table.features.shape
    return [
        f"{counted(rows, 'row')} × {counted(columns, 'column')}, {plan.table.schema.task}",
        f"validation: {plan.folds.description}",
        *(f"{key}: {', '.join(choice.label for choice in kind)}" for key, kind in kinds.items()),
        f"k: {counted(len(plan.ks), 'value')} from {plan.ks[0]:,} to {plan.ks[-1]:,}",
        f"{counted(plan.settings, 'setting')} in {counted(len(plan.tasks), 'task')}",
        f"estimated memory: {estimated_memory(all_plans) / GIGABYTE:,.1f} GB",
    ]
