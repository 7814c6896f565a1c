"""Runs a plan's tasks, on threads or on Dask, and gathers them into a sweep."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from knnexp.data.table import Table
from knnexp.engine.arrays import TieRule
from knnexp.engine.threads import in_threads, log, usable_cores
from knnexp.model.searcher import Searcher, training_of
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Metric, Scaler, Vote
from knnexp.sweep.checkpoint import Checkpoints
from knnexp.sweep.plan import Plan, Search
from knnexp.sweep.result import SearchResult, SweepResult, assemble, scores_of, summarise
from knnexp.sweep.scoring import Batch, Scorer, TaskResult
from knnexp.sweep.worker import Worker, naming_rows

SLOW_REFITS_FROM = 2000  # rows

Finished = Generator[tuple[int, TaskResult], None, None]


def run_sweep(
    plan: Plan,
    *,
    jobs: int | None = None,
    client: Any = None,
    saved: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SweepResult:
    """`client` is a Dask client or address, and `saved` a folder for finished tasks."""
    _warn_of_refits(plan)
    tasks = plan.tasks
    sizes = Counter(task.search for task in tasks)
    waiting: dict[Search, dict[int, TaskResult]] = defaultdict(dict)
    searched: dict[Search, SearchResult] = {}
    report = progress or (lambda _done, _all: None)
    report(0, len(tasks))
    # The tasks are the parallelism, and BLAS rounds differently with each number of threads.
    with (
        threadpool_limits(1),
        closing(_finish(plan, jobs, client, Checkpoints(saved, plan))) as finished,
    ):
        for done, (number, scored) in enumerate(finished, 1):
            search = tasks[number].search
            waiting[search][number] = scored
            if len(waiting[search]) == sizes[search]:
                in_order = [(tasks[n], scored) for n, scored in sorted(waiting.pop(search).items())]
                searched[search] = summarise(plan, in_order)
            report(done, len(tasks))
        return assemble(plan, searched)


def _finish(plan: Plan, jobs: int | None, client: Any, saved: Checkpoints) -> Finished:
    """Each task's number and result, first the saved ones."""
    left = []
    for number in range(len(plan.tasks)):
        if (scored := saved.load(number)) is None:
            left.append(number)
        else:
            yield number, scored
    if len(left) < len(plan.tasks):
        log.info(
            "Going on from %d of %d saved tasks.", len(plan.tasks) - len(left), len(plan.tasks)
        )
    if client is not None:
        from knnexp.sweep.dask.client import on_cluster

        yield from on_cluster(plan, left, client, saved.save)
        return
    jobs = jobs or usable_cores()
    worker = Worker(plan, -(-jobs // max(len(left), 1)))

    def run(number: int) -> tuple[int, TaskResult]:
        scored = worker.run(plan.tasks[number])
        saved.save(number, scored)
        return number, scored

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


def score_test(
    table: Table,
    test: Table,
    scaler: Choice[Scaler],
    metric: Choice[Metric],
    vote: Choice[Vote],
    k: int,
    scores: Sequence[str],
    ties: TieRule,
    seed: int,
    jobs: int,
) -> dict[str, float]:
    """The scores on a test table, of one setting fitted to the whole training table."""
    training = replace(training_of(table, seed=seed), classes=len(test.schema.classes))
    scorer = Scorer(test, [vote], [k], scores, ties, np.zeros(len(test), np.bool_))
    with naming_rows(test, table, np.arange(len(table))):
        scored = scorer.score(
            Searcher(training, scaler, metric, jobs), Batch.of(np.arange(len(test)))
        )
    return {name: float(scores_of(scored, name, test.target)[0]) for name in scores}
