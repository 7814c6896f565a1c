"""How far `k: auto` must go on a large table, found by a trial on a sample of one fold."""

import numpy as np

from knnexp.engine.count_votes import Truth
from knnexp.experiment.sweep.k_grid import k_grid
from knnexp.experiment.sweep.plan import TRAIN_SAMPLE, Plan
from knnexp.model.fitting.searcher import fit_searcher, naming_rows, queries_numbered
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.voting.neighbourhood import Neighbourhood
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Vote
from knnexp.utils.arrays import take_rows

TRIAL_ROWS = 600
# Rows asked about × the largest k, unless √n alone is more.
PLACES_IN_A_SEARCH, PLACES_IN_ALL = 20_000_000, 50_000_000
COLUMNS_IN_A_PLACE = 100  # in a wider table, measuring a neighbour costs more than listing it
CLEAR_DROP = 3.0  # standard errors of the paired difference


def largest_useful_k(plan: Plan, root: int, jobs: int) -> int:
    """The first k from √n on whose loss is clearly above the best, as far as time allows."""
    folds, table = plan.folds, plan.table
    queries = plan.fold_sizes[1] * len(folds) + TRAIN_SAMPLE
    places = min(PLACES_IN_A_SEARCH, PLACES_IN_ALL / len(plan.searches))
    places /= max(len(table.schema.features) / COLUMNS_IN_A_PLACE, 1)
    limit = folds.smallest_train
    affordable = min(limit, max(root, int(places / queries)))
    if affordable <= root:
        return affordable
    random = np.random.default_rng(plan.seed)
    if folds.leave_one_out:
        held_out, train = np.split(
            random.permutation(len(table)), [min(TRIAL_ROWS, len(table) // 5)]
        )
    else:
        held_out, train = random.permutation(folds[-1].held_out)[:TRIAL_ROWS], folds[-1].train
    affordable = min(affordable, len(train))
    # By name, so that the order of the config's lists changes nothing.
    space = min(
        plan.searches,
        key=lambda s: (
            s.sampler is not None,
            not s.scaler or s.scaler.label != "standard",
            repr(s),
        ),
    )
    cheap = [vote for vote in plan.votes if not vote.component.auto_k] or [
        builtin(Vote, "majority")
    ]
    vote = min(cheap, key=lambda vote: (vote.label != "majority", vote.label))
    by_content = bool(vote.component.decide)
    searcher = fit_searcher(table, train, space, plan.seed, by_content=by_content, jobs=jobs)
    rows, target, largest = take_rows(table.features, held_out), table.target[held_out], root
    truth = Truth(target, np.empty((0, len(target)))) if table.classes else None
    while True:
        largest = min(4 * largest, affordable)
        ks = np.array(k_grid(largest, root))
        with naming_rows(table, table), queries_numbered(held_out):
            near = Neighbourhood(searcher, rows, largest, plan.ties)
        value = near.answers(vote, ks.tolist(), truth).value.T
        losses = 1 - value if table.classes else np.abs(value - target) / power_of_two_scale(target)
        gaps = losses - losses[losses.mean(axis=1).argmin()]
        clear = gaps.mean(axis=1) > CLEAR_DROP * gaps.std(axis=1) / np.sqrt(len(held_out))
        beyond = clear & (ks > ks[losses.mean(axis=1).argmin()]) & (ks >= root)
        if beyond.any() or largest == affordable:
            return int(ks[beyond][0]) if beyond.any() else affordable
