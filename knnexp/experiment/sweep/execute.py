"""Runs a plan's tasks, on threads or on Dask, and gathers them into a sweep."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from knnexp.engine.compiler import DIFFERENCES
from knnexp.experiment.sweep.checkpoint import Checkpoints
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult, assemble, summarise
from knnexp.experiment.sweep.task_result import TaskResult
from knnexp.experiment.sweep.worker import Worker
from knnexp.messages import Notice
from knnexp.utils.blas import one_blas_thread
from knnexp.utils.shared_cache import SharedCache
from knnexp.utils.threads import in_threads, log, usable_cores

SLOW_REFITS_FROM = 2000  # rows

FinishedTasks = Generator[tuple[int, TaskResult], None, None]


def run_sweep(
    plan: Plan,
    *,
    jobs: int | None = None,
    client: Any = None,
    saved: Path | None = None,
    fits: SharedCache | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SweepResult:
    """Run every task of a plan, and gather their results.

    `client` is a Dask client or address, and `saved` a folder for finished tasks.
    """
    _warn_of_refits(plan)
    n_differences = len(DIFFERENCES)
    sweep = _sweep_once(plan, jobs, client, saved, fits, progress)
    if differences := DIFFERENCES[n_differences:]:
        # Earlier tasks used compiled code that has since been caught out.
        log.info("%s The sweep starts again.", " ".join(differences))
        sweep = _sweep_once(plan, jobs, client, None, None, progress)
        return replace(sweep, notices=[Notice(text, warning=True) for text in differences])
    return sweep


def _sweep_once(
    plan: Plan,
    jobs: int | None,
    client: Any,
    saved: Path | None,
    fits: SharedCache | None,
    progress: Callable[[int, int], None] | None,
) -> SweepResult:
    tasks = plan.tasks
    tasks_per_search = Counter(task.search for task in tasks)
    pending: dict[int, dict[int, TaskResult]] = defaultdict(dict)
    summaries: dict[int, SweepResult] = {}
    report = progress or (lambda _done, _all: None)
    report(0, len(tasks))
    finished_tasks = _run_tasks(plan, jobs, client, Checkpoints(saved, plan), fits)
    with one_blas_thread(), closing(finished_tasks):
        for n_done, (number, task_result) in enumerate(finished_tasks, 1):
            search = tasks[number].search
            pending[search][number] = task_result
            if len(pending[search]) == tasks_per_search[search]:
                summaries[search] = _summarise_search(plan, pending.pop(search))
            report(n_done, len(tasks))
        return assemble(plan, [summaries.pop(search) for search in range(len(tasks_per_search))])


def _summarise_search(plan: Plan, results: dict[int, TaskResult]) -> SweepResult:
    """Summarise one search's tasks in the plan's order, so that the sums never vary."""
    return summarise(plan, [(plan.tasks[number], results[number]) for number in sorted(results)])


def _run_tasks(
    plan: Plan, jobs: int | None, client: Any, checkpoints: Checkpoints, fits: SharedCache | None
) -> FinishedTasks:
    """Yield each task's number and result, starting with the saved ones."""
    remaining = []
    for number in range(len(plan.tasks)):
        saved_result = checkpoints.load(number)
        if saved_result is None:
            remaining.append(number)
        else:
            yield number, saved_result
    n_saved = len(plan.tasks) - len(remaining)
    if n_saved:
        log.info("Going on from %d of %d saved tasks.", n_saved, len(plan.tasks))
    if client is not None:
        from knnexp.experiment.sweep.dask.client import on_cluster

        yield from on_cluster(plan, remaining, client, checkpoints.save)
        return
    jobs = jobs or usable_cores()
    jobs_per_task = math.ceil(jobs / max(len(remaining), 1))
    worker = Worker(plan, jobs_per_task, fits)

    def run(number: int) -> tuple[int, TaskResult]:
        task_result = worker.run(plan.tasks[number])
        checkpoints.save(number, task_result)
        return number, task_result

    yield from in_threads(run, remaining, jobs)


def _warn_of_refits(plan: Plan) -> None:
    """Tell the user if leave-one-out will be slow because it must refit for each row."""
    rows = len(plan.table)
    if (
        plan.folds.leave_one_out
        and rows >= SLOW_REFITS_FROM
        and any(map(plan.refits, plan.searches))
    ):
        log.info(
            "Leave-one-out must refit the scaler, the filled-in values or the metric for each of "
            "%s rows, or the left-out row would leak. Folds are far quicker: "
            "`validation: {method: kfold, folds: 10}`.",
            f"{rows:,}",
        )
