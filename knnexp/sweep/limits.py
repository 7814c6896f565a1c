"""The sizes past which a sweep is refused before it starts."""

import sys
from contextlib import suppress
from numbers import Integral
from operator import itemgetter
from pathlib import Path

import psutil

from knnexp.messages import KnnexpError, counted
from knnexp.model.metric import category_rule
from knnexp.sweep.plan import Plan

MOST_SETTINGS = 100_000
MOST_FITS = 1_000_000

GIGABYTE = 1e9
BASE_MEMORY = 0.5 * GIGABYTE  # the libraries, and the blocks of queries being searched
LIVE_COPIES = 8  # of a fold's rows: taken, scaled and packed, in the models being searched
ROW_BYTES = 200  # labels, folds and indices
OUTCOME_BYTES = 30  # for a setting and a held-out row
TOTAL_BYTES = 64  # for a setting and a class, in each task that awaits the rest of its search
SHARE_BYTES = 12  # for a setting, a row and each class among its neighbours
MOST_LEAVE_ONE_OUT_TASKS = 256
CONTAINER_CAPS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def check_jobs(jobs: object) -> None:
    if jobs is not None and not (isinstance(jobs, Integral) and int(jobs) >= 1):
        raise KnnexpError(f"jobs must be 1 or more, not {jobs!r}. Leave it out to use every core.")


def check_settings(plan: Plan) -> None:
    if plan.settings > MOST_SETTINGS:
        sizes = {
            "scalers": plan.scalers,
            "metrics": plan.metrics,
            "votes": plan.votes,
            "k": plan.ks,
        }
        product = " × ".join(f"{len(values):,} {key}" for key, values in sizes.items())
        raise KnnexpError(
            f"The sweep has {plan.settings:,} settings ({product}), and the limit is "
            f"{MOST_SETTINGS:,}. Shorten a list, or give k a `step`."
        )
    pairs, folds = len(plan.scalers) * len(plan.metrics), len(plan.folds)
    if not plan.folds.leave_one_out and pairs * folds > MOST_FITS:
        raise KnnexpError(
            f"The sweep would fit {pairs * folds:,} models ({pairs:,} pairs of scaler and metric × "
            f"{folds:,} folds), and the limit is {MOST_FITS:,}. Use fewer `folds` or `repeats`."
        )


def memory_needs(plan: Plan) -> dict[str, float]:
    """Estimated bytes, by what the user could change to lower them."""
    table, classes = plan.table, len(plan.table.schema.classes)
    per_search = len(plan.votes) * len(plan.ks)
    parts = MOST_LEAVE_ONE_OUT_TASKS if plan.folds.leave_one_out else len(plan.folds)
    outcomes = OUTCOME_BYTES * plan.settings * plan.folds.repeats * int(plan.kept.sum())
    totals = TOTAL_BYTES * per_search * classes * parts
    fold_scores = 8 * plan.settings * len(plan.scores) * parts
    rows = table.features.nbytes * (1 + LIVE_COPIES) + ROW_BYTES * len(table)
    needs: dict[str, float] = {
        "Use fewer rows or columns": rows,
        "Sweep fewer settings, or use fewer folds": outcomes + totals + fold_scores,
    }
    if wide := [m for m in plan.metrics if category_rule(m.component) == "one_hot"]:
        columns = sum(len(c.categories) for c in table.schema.features if c.kind == "category")
        fix = f"Ignore the columns with many categories, which the {wide[0].title} gets one-hot"
        needs[fix] = 8 * len(table) * columns * LIVE_COPIES
    if "roc_auc" in plan.scores:
        train, held_out = (size * len(plan.folds) for size in plan.fold_sizes)
        scored = held_out + (train if plan.train_sample is None else plan.train_sample)
        needs["Leave out roc_auc, or try fewer values of k"] = (
            SHARE_BYTES * scored * per_search * min(classes, 2 * plan.ks[-1])
        )
    return needs


def estimated_memory(plan: Plan) -> float:
    return BASE_MEMORY + sum(memory_needs(plan).values())


def memory_caps() -> dict[str, float]:
    """The bytes that this process may use, by what sets the cap."""
    caps = {"this machine has": float(psutil.virtual_memory().total)}
    for file in CONTAINER_CAPS:
        with suppress(OSError, ValueError):  # absent, or "max"
            caps["this container allows"] = float(file.read_text())
    if sys.platform == "linux" and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        caps["`ulimit -v` allows"] = cap
    return caps


def check_memory(plan: Plan) -> None:
    setter, cap = min(memory_caps().items(), key=itemgetter(1))
    if (estimate := estimated_memory(plan)) > cap:
        fix, _ = max(memory_needs(plan).items(), key=itemgetter(1))
        raise KnnexpError(
            f"The sweep would need about {estimate / GIGABYTE:,.1f} GB of memory, and "
            f"{setter} {cap / GIGABYTE:,.1f} GB. {fix}."
        )


def describe(plan: Plan) -> list[str]:
    """The plan in words, for a dry run."""
    kinds = {"scalers": plan.scalers, "metrics": plan.metrics, "votes": plan.votes}
    rows, columns = plan.table.features.shape
    return [
        f"{counted(rows, 'row')} × {counted(columns, 'column')}, {plan.table.schema.task}",
        f"validation: {plan.folds.description}",
        *(f"{key}: {', '.join(choice.label for choice in kind)}" for key, kind in kinds.items()),
        f"k: {counted(len(plan.ks), 'value')} from {plan.ks[0]:,} to {plan.ks[-1]:,}",
        f"{counted(plan.settings, 'setting')} in {counted(len(plan.tasks), 'task')}",
        f"estimated memory: {estimated_memory(plan) / GIGABYTE:,.1f} GB",
    ]
