"""Carries out a plan's tasks, in any thread or process."""

from functools import partial

from knnexp.experiment.sweep.batch_scorer import BatchScorer
from knnexp.experiment.sweep.batches import fold_batch, leave_one_out_batches
from knnexp.experiment.sweep.plan import Plan, SweepTask
from knnexp.experiment.sweep.task_result import TaskResult
from knnexp.model.fitting.searcher import Searcher, fit_searcher, naming_rows
from knnexp.utils.arrays import Ints
from knnexp.utils.shared_cache import SharedCache
from knnexp.utils.threads import check_stop

MAX_CACHED_SEARCHERS = 1  # for the next blocks of the same fold, which follow in order
MAX_CACHED_FITS = 256  # what scalers and metrics learnt, for other searches and the chosen model


class Worker:
    """Runs a plan's tasks, and caches the fitted parts that several of them share."""

    def __init__(self, plan: Plan, jobs: int = 1, fits: SharedCache | None = None) -> None:
        self._plan = plan
        self._jobs = jobs
        self._searchers = SharedCache(MAX_CACHED_SEARCHERS)
        self._fits = fits or SharedCache(MAX_CACHED_FITS)

    def run(self, task: SweepTask) -> TaskResult:
        """Score every vote and k on the task's rows."""
        plan = self._plan
        scorer = BatchScorer(plan, plan.searches[task.search])
        batch_results = []
        with naming_rows(plan.table, plan.table):
            if plan.folds.leave_one_out and not plan.refits(plan.searches[task.search]):
                searcher = self._searcher(task, fold=None, train=None)
                for batch in leave_one_out_batches(plan, task.folds, searcher):
                    batch_results.append(scorer.score(searcher, plan.table.features, batch))
            else:
                for number in task.folds:
                    check_stop()
                    fold = plan.folds[number]
                    searcher = self._searcher(task, number, fold.train)
                    batch = fold_batch(plan, task, number, fold)
                    features = plan.table.features_for(fold.train)
                    batch_results.append(scorer.score(searcher, features, batch))
        return TaskResult.over_rows(batch_results)

    def _searcher(self, task: SweepTask, fold: int | None, train: Ints | None) -> Searcher:
        """Fit or reuse the task's searcher for a fold, or for all rows if `fold` is None."""
        plan = self._plan
        fit = partial(
            fit_searcher,
            plan.table,
            train,
            plan.searches[task.search],
            plan.seed,
            by_content=plan.by_content,
            jobs=self._jobs,
            recall=self._fits.under(fold),
        )
        is_shared = fold is None or task.blocks > 1
        return self._searchers.get((task.search, fold), fit) if is_shared else fit()
