"""Runs a plan's tasks, on threads or on Dask, and gathers them into a sweep."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from knnexp.experiment.sweep.checkpoint import Checkpoints
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult, assemble, summarise
from knnexp.experiment.sweep.task_result import TaskResult
from knnexp.experiment.sweep.worker import Worker
from knnexp.model.fitting.searcher import SharedCache
from knnexp.utils.blas import one_blas_thread
from knnexp.utils.threads import in_threads, log, usable_cores

SLOW_REFITS_FROM = 2000  # rows

Finished = Generator[tuple[int, TaskResult], None, None]


def run_sweep(
    plan: Plan,
    *,
    jobs: int | None = None,
    client: Any = None,
    saved: Path | None = None,
    fits: SharedCache | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SweepResult:
    """`client` is a Dask client or address, and `saved` a folder for finished tasks."""
    _warn_of_refits(plan)
    tasks = plan.tasks
    sizes = Counter(task.search for task in tasks)
    waiting: dict[int, dict[int, TaskResult]] = defaultdict(dict)
    searched: dict[int, SweepResult] = {}
    report = progress or (lambda _done, _all: None)
    report(0, len(tasks))
    finishing = _finish(plan, jobs, client, Checkpoints(saved, plan), fits)
    with one_blas_thread(), closing(finishing) as finished:
        for done, (number, result) in enumerate(finished, 1):
            search = tasks[number].search
            waiting[search][number] = result
            if len(waiting[search]) == sizes[search]:
                in_order = [(tasks[n], own) for n, own in sorted(waiting.pop(search).items())]
                searched[search] = summarise(plan, in_order)
                in_order.clear()
            report(done, len(tasks))
        return assemble(plan, [searched.pop(search) for search in range(len(sizes))])


def _finish(
    plan: Plan, jobs: int | None, client: Any, saved: Checkpoints, fits: SharedCache | None
) -> Finished:
    """Each task's number and result, first the saved ones."""
    left = []
    for number in range(len(plan.tasks)):
        if (result := saved.load(number)) is None:
            left.append(number)
        else:
            yield number, result
    if len(left) < len(plan.tasks):
        log.info(
            "Going on from %d of %d saved tasks.", len(plan.tasks) - len(left), len(plan.tasks)
        )
    if client is not None:
        from knnexp.experiment.sweep.dask.client import on_cluster

        yield from on_cluster(plan, left, client, saved.save)
        return
    jobs = jobs or usable_cores()
    worker = Worker(plan, -(-jobs // max(len(left), 1)), fits)

    def run(number: int) -> tuple[int, TaskResult]:
        result = worker.run(plan.tasks[number])
        saved.save(number, result)
        return number, result

    yield from in_threads(run, left, jobs)


def _warn_of_refits(plan: Plan) -> None:
    rows = len(plan.table)
    if (
        plan.folds.leave_one_out
        and rows >= SLOW_REFITS_FROM
        and any(map(plan.refits, plan.searches))
    ):
        log.info(
            "Leave-one-out must refit the scaler, the filled gaps or the metric for each of "
            "%s rows, or the left-out row would leak. Folds are far quicker: "
            "`validation: {method: kfold, folds: 10}`.",
            f"{rows:,}",
        )
