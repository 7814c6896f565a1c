"""How far `k: auto` must go on a large table, found by a trial on a sample of one fold."""

import numpy as np

from knnexp.model.searcher import Searcher, training_of
from knnexp.sweep.k_grid import k_grid
from knnexp.sweep.plan import TRAIN_SAMPLE, Plan
from knnexp.sweep.scoring import Batch, Scorer
from knnexp.sweep.worker import naming_rows

TRIAL_ROWS = 600
# Rows asked about × the largest k, unless √n alone is more.
PLACES_IN_A_SEARCH, PLACES_IN_ALL = 20_000_000, 50_000_000
COLUMNS_IN_A_PLACE = 100  # in a wider table, measuring a neighbour costs more than listing it
CLEAR_DROP = 3.0  # standard errors of the paired difference


def largest_useful_k(plan: Plan, root: int) -> int:
    """The first k from √n on whose loss is clearly above the best, as far as time allows."""
    folds, table = plan.folds, plan.table
    queries = plan.fold_sizes[1] * len(folds) + TRAIN_SAMPLE
    places = min(PLACES_IN_A_SEARCH, PLACES_IN_ALL / len(plan.searches))
    places /= max(table.features.shape[1] / COLUMNS_IN_A_PLACE, 1)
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
    scaler, metric = min(
        map(plan.parts, plan.searches),
        key=lambda parts: (not parts[0] or parts[0].label != "standard", repr(parts)),
    )
    vote = min(plan.votes, key=lambda vote: (vote.label != "majority", vote.label))
    model = Searcher(training_of(table, train, plan.seed), scaler, metric)
    largest = root
    while True:
        largest = min(4 * largest, affordable)
        ks = np.array(k_grid(largest, root))
        scorer = Scorer(table, [vote], ks.tolist(), (), plan.ties, np.ones(len(table), np.bool_))
        with naming_rows(table, table, train):
            value = scorer.score(model, Batch.of(held_out))["value"]
        losses = 1 - value if model.classes else np.abs(value - table.target[held_out])
        gaps = losses - losses[losses.mean(axis=1).argmin()]
        clear = gaps.mean(axis=1) > CLEAR_DROP * gaps.std(axis=1) / np.sqrt(len(held_out))
        beyond = clear & (ks > ks[losses.mean(axis=1).argmin()]) & (ks >= root)
        if beyond.any() or largest == affordable:
            return int(ks[beyond][0]) if beyond.any() else affordable
