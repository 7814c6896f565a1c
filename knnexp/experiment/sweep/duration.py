"""How long a large sweep will take, from a timed trial. It is only shown, and decides nothing."""

import time

import numpy as np

from knnexp.experiment.sweep.plan import Plan
from knnexp.model.fitting.searcher import fit_searcher
from knnexp.model.setting import MAX_BLEND_MEMBERS
from knnexp.utils.arrays import take_rows

MIN_COMPARED_CELLS = 1e12  # rows × rows × columns; a smaller sweep is over too soon to matter
TRIAL_QUERIES = 2000
BLEND_SEARCHES = MAX_BLEND_MEMBERS // 2  # that the chosen model usually takes, on every row


def estimated_seconds(plan: Plan, jobs: int) -> float | None:
    """Time a search for some held-out rows under each metric, and scale that up to the sweep."""
    table = plan.table
    if len(table) * table.features.size < MIN_COMPARED_CELLS or plan.folds.leave_one_out:
        return None
    fold = plan.folds[-1]
    queries = take_rows(
        table.features, np.random.default_rng(0).permutation(fold.held_out)[:TRIAL_QUERIES]
    )
    full_searches = [space for space in plan.searches if not plan.is_raced(space)]
    seconds_of_metric = {}
    for space in {space.metric: space for space in full_searches}.values():
        start = time.perf_counter()
        searcher = fit_searcher(table, fold.train, space, plan.seed, jobs=jobs)
        searcher.search(queries[:1], 1)  # which builds the tree
        built = time.perf_counter()
        searcher.search(queries, min(plan.ks[-1], searcher.size))
        per_query = (time.perf_counter() - built) / queries.shape[0]
        seconds_of_metric[space.metric] = built - start + per_query * len(fold.held_out)
    seconds_per_fold = [seconds_of_metric[space.metric] for space in full_searches]
    if plan.blends:
        seconds_per_fold += [min(seconds_per_fold)] * BLEND_SEARCHES
    return sum(seconds_per_fold) * len(plan.folds)
