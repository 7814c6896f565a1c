"""Which rows a task asks about: the held-out ones, and those of the training curve."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from knnexp.data.folds import Fold
from knnexp.experiment.sweep.batch_scorer import Batch
from knnexp.experiment.sweep.plan import Plan, SweepTask
from knnexp.experiment.sweep.task_result import TRAIN
from knnexp.model.fitting.searcher import Searcher, queries_numbered
from knnexp.model.voting.neighbourhood import block_size
from knnexp.utils.arrays import Ints, take_rows
from knnexp.utils.threads import block_slices


def fold_batch(plan: Plan, task: SweepTask, number: int, fold: Fold) -> Batch:
    """Make the task's block of one fold's held-out rows and training-curve rows."""
    train_rows = fold.train
    if plan.train_sample is not None and plan.folds.leave_one_out:
        train_rows, _ = _sampled_pairs(plan, range(number, number + 1))
    elif plan.train_sample is not None:
        quota = plan.train_sample_before(number + 1) - plan.train_sample_before(number)
        random = np.random.default_rng([plan.seed, number])
        sample = random.choice(train_rows, min(quota, len(train_rows)), replace=False)
        train_rows = np.sort(sample)
    space = plan.searches[task.search]
    held_out = fold.held_out[plan.kept[fold.held_out]] if plan.is_raced(space) else fold.held_out
    batch = Batch.of(held_out, train_rows if plan.scores_training_rows(space) else None)
    start = len(batch.rows) * task.block // task.blocks
    stop = len(batch.rows) * (task.block + 1) // task.blocks
    return batch.take(slice(start, stop))


def leave_one_out_batches(plan: Plan, folds: range, searcher: Searcher) -> Iterator[Batch]:
    """Yield batches that cover many folds, for a model of all rows that skips the one left out."""
    held_out = np.array(folds)
    if plan.train_sample is not None:
        train_rows, left_out = _sampled_pairs(plan, folds)
        yield Batch.of(held_out, train_rows, np.concatenate([held_out, left_out]))
        return
    yield Batch.of(held_out, skip=held_out)
    for span in block_slices(len(held_out), block_size(searcher.size, 0)):
        with queries_numbered(held_out[span]):
            batch = _all_pairs(plan, held_out[span], searcher)
        yield batch


@lru_cache(maxsize=1)
def _shuffled_offsets(rows: int, seed: int) -> Ints:
    """Shuffle the steps that lead from one row to each of the others."""
    return 1 + np.random.default_rng(seed).permutation(rows - 1)


def _sampled_pairs(plan: Plan, folds: range) -> tuple[Ints, Ints]:
    """Sample training rows, each with the row that is left out while it is scored."""
    n_rows = len(plan.table)
    sample_size = plan.train_sample or 0
    fold_edges = np.arange(folds.start, folds.stop + 1) * sample_size // n_rows
    pairs_per_fold = np.diff(fold_edges)
    left_out = np.repeat(folds, pairs_per_fold)
    positions = np.arange(fold_edges[0], fold_edges[-1])
    if sample_size >= n_rows:
        # With the same offsets in every fold, all rows are scored equally often.
        positions -= np.repeat(fold_edges[:-1], pairs_per_fold)
    offsets = _shuffled_offsets(n_rows, plan.seed).take(positions, mode="wrap")
    return (left_out + offsets) % n_rows, left_out


def _all_pairs(plan: Plan, rows: Ints, searcher: Searcher) -> Batch:
    """Make a batch that scores each row as a training row of every other row's fold.

    Leaving out a row beyond its neighbours changes nothing, so one such fold stands for them all.
    """
    n_rows = searcher.size
    features = take_rows(plan.table.features, rows)
    n_near = np.full(len(rows), n_rows)
    if not plan.every_pair:
        k = min(plan.ks[-1] + 1, n_rows)
        voters = searcher.search_prepared(searcher.transform(features), k, None, voting=True)
        n_near = np.minimum(voters.rows.shape[1] + voters.tail_sizes, n_rows)
    neighbours = searcher.search(features, min(n_near.max() + 1, n_rows)).rows
    ranks = np.arange(neighbours.shape[1])

    # Each near row's fold counts once, and the first far row's counts for all the other folds.
    is_near = (ranks < n_near[:, None]) & (neighbours != rows[:, None])
    weights = is_near.astype(np.float64)
    n_far = n_rows - 1 - weights.sum(axis=1, keepdims=True)
    weights += np.where(ranks == n_near[:, None], n_far, 0.0)

    pair_rows, pair_ranks = np.nonzero(weights)
    left_out = neighbours[pair_rows, pair_ranks]
    batch = Batch(rows[pair_rows], np.zeros((2, len(pair_rows))), left_out)
    batch.weights[TRAIN] = weights[pair_rows, pair_ranks]
    return batch
