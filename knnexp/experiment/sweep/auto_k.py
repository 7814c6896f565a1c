"""How far `k: auto` must go on a large table, found by a trial on a sample of one fold."""

import numpy as np

from knnexp.engine.count_votes import Truth
from knnexp.experiment.sweep.k_grid import k_grid
from knnexp.experiment.sweep.plan import TRAIN_SAMPLE, Plan
from knnexp.model.fitting.searcher import fit_searcher, naming_rows, queries_numbered
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.setting import Space
from knnexp.model.voting.neighbourhood import Neighbourhood
from knnexp.plugins.builtin import builtin
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Vote
from knnexp.utils.arrays import Array, Floats, Ints, take_rows

MAX_TRIAL_ROWS = 600
# These limit the query rows × the largest k, unless k = √n alone needs more.
MAX_NEIGHBOURS_PER_SEARCH = 20_000_000
MAX_NEIGHBOURS_PER_SWEEP = 50_000_000
# In a wider table, measuring a neighbour costs more than listing it, so those limits shrink.
MAX_COLUMNS_AT_FULL_BUDGET = 100
SIGNIFICANT_STANDARD_ERRORS = 3.0  # of the paired difference between two losses


def largest_useful_k(plan: Plan, root: int, jobs: int) -> int:
    """Find the first k past the best one whose loss is significantly worse, as time allows.

    `root` is the square root of the number of training rows. No smaller k ends the search.
    """
    table = plan.table
    affordable_k = _largest_affordable_k(plan, root)
    if affordable_k <= root:
        return affordable_k
    held_out, train = _trial_split(plan)
    affordable_k = min(affordable_k, len(train))
    space = min(plan.searches, key=_space_preference)
    vote = _trial_vote(plan)
    by_content = bool(vote.component.decide)
    searcher = fit_searcher(table, train, space, plan.seed, by_content=by_content, jobs=jobs)
    queries = take_rows(table.features_for(train), held_out)
    target = table.target[held_out]
    truth = Truth(target, np.empty((0, len(target)))) if table.classes else None

    largest_k = root
    while True:
        largest_k = min(4 * largest_k, affordable_k)
        ks = np.array(k_grid(largest_k, root))
        with naming_rows(table, table), queries_numbered(held_out):
            neighbourhood = Neighbourhood(searcher, queries, largest_k, plan.ties)
        outcomes = neighbourhood.answers(vote, ks.tolist(), truth).value.T
        if table.classes:
            losses = 1 - outcomes
        else:
            losses = np.abs(outcomes - target) / power_of_two_scale(target)
        too_large = _significantly_too_large(ks, losses, root)
        if len(too_large):
            return int(too_large[0])
        if largest_k == affordable_k:
            return affordable_k


def _largest_affordable_k(plan: Plan, root: int) -> int:
    """Return the largest k at which the whole sweep stays within its budget of neighbours."""
    _, held_out_size = plan.fold_sizes
    n_queries = held_out_size * len(plan.folds) + TRAIN_SAMPLE
    budget = min(MAX_NEIGHBOURS_PER_SEARCH, MAX_NEIGHBOURS_PER_SWEEP / len(plan.searches))
    budget /= max(len(plan.table.schema.features) / MAX_COLUMNS_AT_FULL_BUDGET, 1)
    return min(plan.folds.smallest_train, max(root, int(budget / n_queries)))


def _trial_split(plan: Plan) -> tuple[Ints, Ints]:
    """Draw the trial's held-out rows, and return them with its training rows."""
    random = np.random.default_rng(plan.seed)
    if plan.folds.leave_one_out:
        shuffled = random.permutation(len(plan.table))
        n_held_out = min(MAX_TRIAL_ROWS, len(plan.table) // 5)
        return shuffled[:n_held_out], shuffled[n_held_out:]
    last_fold = plan.folds[-1]
    return random.permutation(last_fold.held_out)[:MAX_TRIAL_ROWS], last_fold.train


def _space_preference(space: Space) -> tuple[bool, bool, str]:
    """Return a sort key that prefers no sampler, and then the standard scaler.

    The name decides the rest, so that the order of the config's lists changes nothing.
    """
    is_standardised = space.scaler is not None and space.scaler.label == "standard"
    return space.sampler is not None, not is_standardised, repr(space)


def _trial_vote(plan: Plan) -> Choice[Vote]:
    """Choose one of the plan's cheap votes, preferring the majority vote."""
    cheap_votes = [vote for vote in plan.votes if not vote.component.auto_k]
    if not cheap_votes:
        return builtin(Vote, "majority")
    return min(cheap_votes, key=lambda vote: (vote.label != "majority", vote.label))


def _significantly_too_large(ks: Ints, losses: Floats, root: int) -> Array:
    """Find the ks, from `root` on and past the best, whose losses (ks × rows) are clearly worse."""
    best = losses.mean(axis=1).argmin()
    excess = losses - losses[best]
    noise = SIGNIFICANT_STANDARD_ERRORS * excess.std(axis=1) / np.sqrt(losses.shape[1])
    is_worse = excess.mean(axis=1) > noise
    return np.asarray(ks[is_worse & (ks > ks[best]) & (ks >= root)])
