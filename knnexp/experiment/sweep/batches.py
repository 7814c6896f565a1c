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
    trained = fold.train
    if plan.train_sample is not None and plan.folds.leave_one_out:
        trained, _ = _sampled_pairs(plan, range(number, number + 1))
    elif plan.train_sample is not None:
        count = plan.train_sample_before(number + 1) - plan.train_sample_before(number)
        random = np.random.default_rng([plan.seed, number])
        trained = np.sort(random.choice(trained, min(count, len(trained)), replace=False))
    batch = Batch.of(fold.held_out, trained)
    start, stop = (len(batch.rows) * block // task.blocks for block in (task.block, task.block + 1))
    return batch.take(slice(start, stop))


def leave_one_out_batches(plan: Plan, folds: range, searcher: Searcher) -> Iterator[Batch]:
    """Many folds at once, from a model of all the rows that skips the one left out."""
    own = np.array(folds)
    if plan.train_sample is not None:
        trained, left_out = _sampled_pairs(plan, folds)
        yield Batch.of(own, trained, np.concatenate([own, left_out]))
        return
    yield Batch.of(own, skip=own)
    for span in block_slices(len(own), block_size(searcher.size, 0)):
        with queries_numbered(own[span]):
            batch = _all_pairs(plan, own[span], searcher)
        yield batch


@lru_cache(maxsize=1)
def _offsets(rows: int, seed: int) -> Ints:
    return 1 + np.random.default_rng(seed).permutation(rows - 1)


def _sampled_pairs(plan: Plan, folds: range) -> tuple[Ints, Ints]:
    """Training rows, and the row that is left out while each is scored."""
    count = len(plan.table)
    edges = np.arange(folds.start, folds.stop + 1) * (plan.train_sample or 0) // count
    left_out = np.repeat(folds, np.diff(edges))
    turns = np.arange(edges[0], edges[-1])
    if (plan.train_sample or 0) >= count:  # the same offsets in every fold score all rows alike
        turns -= np.repeat(edges[:-1], np.diff(edges))
    offsets = _offsets(count, plan.seed).take(turns, mode="wrap")
    return (left_out + offsets) % count, left_out


def _all_pairs(plan: Plan, rows: Ints, searcher: Searcher) -> Batch:
    """Each row as a training row of every other row's fold.

    Leaving out a row beyond its neighbours changes nothing, so one such fold stands for them all.
    """
    count, features = searcher.size, take_rows(plan.table.features, rows)
    near = np.full(len(rows), count)
    if not plan.every_pair:
        found = searcher.search_prepared(
            searcher.transform(features), min(plan.ks[-1] + 1, count), None, voting=True
        )
        near = np.minimum(found.rows.shape[1] + found.tail_sizes, count)
    others = searcher.search(features, min(near.max() + 1, count)).rows
    places = np.arange(others.shape[1])
    weights = 1.0 * ((places < near[:, None]) & (others != rows[:, None]))
    weights += (places == near[:, None]) * (count - 1 - weights.sum(axis=1, keepdims=True))
    pairs = np.nonzero(weights)
    batch = Batch(rows[pairs[0]], np.zeros((2, len(pairs[0]))), others[pairs])
    batch.weights[TRAIN] = weights[pairs]
    return batch
