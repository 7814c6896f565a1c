"""Carries out a plan's tasks, in any thread or process."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np

from knnexp.data.table import Table
from knnexp.engine.arrays import Ints
from knnexp.engine.threads import check_stop
from knnexp.messages import KnnexpError
from knnexp.model.searcher import PairError, Searcher, training_of
from knnexp.plugin.components import Training
from knnexp.sweep.batches import fold_batch, leave_one_out_batches
from knnexp.sweep.plan import Plan, Search, SweepTask
from knnexp.sweep.scoring import Scorer, TaskResult, combine

Value = TypeVar("Value")

MODELS_KEPT = 2  # for the next blocks of the same fold
SCALINGS_KEPT = 64  # for the other metrics


class Shared:
    """The latest values, each made once however many threads ask for it at the same time."""

    def __init__(self, size: int) -> None:
        self._cell: Any = lru_cache(size)(lambda _key: (threading.Lock(), []))

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        lock, made = self._cell(key)
        with lock:
            if not made:
                made.append(make())
        return cast(Value, made[0])


@contextmanager
def naming_rows(queries: Table, table: Table, train: Ints) -> Iterator[None]:
    """Say which of the user's rows a metric failed on."""
    try:
        yield
    except PairError as error:
        names = queries.names[error.query], table.names[train[error.row]]
        raise KnnexpError(error.naming(f"the rows '{names[0]}' and '{names[1]}'")) from None


class Worker:
    def __init__(self, plan: Plan, jobs: int = 1) -> None:
        self._plan, self._jobs = plan, jobs
        self._scorer = Scorer(plan.table, plan.votes, plan.ks, plan.scores, plan.ties, plan.kept)
        self._models, self._scalings = Shared(MODELS_KEPT), Shared(SCALINGS_KEPT)

    def run(self, task: SweepTask) -> TaskResult:
        plan, table, parts = self._plan, self._plan.table, []
        if plan.folds.leave_one_out and not plan.refits(task.search):
            everything = np.arange(len(table))
            model = self._model(task.search, None, everything)
            with naming_rows(table, table, everything):
                for batch in leave_one_out_batches(plan, task.folds, model):
                    parts.append(self._scorer.score(model, batch))
        else:
            for number in task.folds:
                check_stop()
                fold = plan.folds[number]
                model = self._model(task.search, number, fold.train)
                with naming_rows(table, table, fold.train):
                    parts.append(self._scorer.score(model, fold_batch(plan, task, number, fold)))
        notices = np.array([notice.text for notice in model.notices], dtype=np.str_)
        return combine(parts) | {"notices": notices}

    def _model(self, search: Search, fold: int | None, train: Ints) -> Searcher:
        plan = self._plan
        scaler, metric = plan.parts(search)

        def fit_scaler(training: Training) -> dict[str, Any]:
            assert scaler is not None
            return self._scalings.get((search.scaler, fold), lambda: scaler.fit(training))

        def fit() -> Searcher:
            training = training_of(plan.table, train, plan.seed)
            return Searcher(training, scaler, metric, self._jobs, fit_scaler)

        return self._models.get((search, fold), fit)
