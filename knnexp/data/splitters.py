"""Ways to assign rows to folds. Each gives, for every row, the fold that holds it out."""

import heapq
import warnings

import numpy as np

from knnexp.utils.arrays import Ints

NEVER_HELD_OUT = -1


def deal(units: Ints, strata: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """Whole units, class by class and largest first, each to the fold with the fewest rows."""
    sizes = np.bincount(units)
    stratum = np.zeros(len(sizes), dtype=np.int64)
    stratum[units] = strata
    stratum[np.bincount(units, strata != stratum[units]) > 0] = -1  # mixed units go first
    shuffled = rng.permutation(len(sizes))
    order = shuffled[np.lexsort((-sizes[shuffled], stratum[shuffled]))]
    loads = [(0, fold) for fold in range(folds)]
    chosen = []
    for size in sizes[order].tolist():
        load, fold = loads[0]
        heapq.heapreplace(loads, (load + size, fold))
        chosen.append(fold)
    fold_of = np.empty_like(sizes)
    fold_of[order] = chosen
    return fold_of[units]


def shuffled_folds(classes: Ints | None, rows: int, folds: int, repeats: int, seed: int) -> Ints:
    """scikit-learn's folds, stratified if `classes` are given: repeats × rows."""
    from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

    splitter = RepeatedKFold if classes is None else RepeatedStratifiedKFold
    splits = splitter(n_splits=folds, n_repeats=repeats, random_state=seed)
    assignment = np.empty((repeats, rows), dtype=np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The (least populated|number of unique) class")
        for index, (_, held_out) in enumerate(splits.split(np.empty((rows, 0)), classes)):
            assignment[index // folds, held_out] = index % folds
    return assignment


def holdout(strata: Ints, held: int, seed: int) -> tuple[Ints, bool]:
    """scikit-learn's `train_test_split`, and whether it could be stratified."""
    from sklearn.model_selection import train_test_split

    counts = np.bincount(strata)
    rows = np.flatnonzero(counts[strata] > 1)  # the only row of its class stays in training
    stratified = 1 < np.count_nonzero(counts > 1) <= min(held, len(rows) - held)
    if not stratified:
        rows = np.arange(len(strata))
    _, held_out = train_test_split(
        rows, test_size=held, random_state=seed, stratify=strata[rows] if stratified else None
    )
    assignment = np.full(len(strata), NEVER_HELD_OUT)
    assignment[held_out] = 0
    return assignment, bool(stratified)


def forward_folds(ranks: Ints, folds: int) -> Ints:
    """Blocks of equal size in time order, each cut moved to the nearest change of time."""
    rows = len(ranks)
    starts = np.cumsum(np.bincount(ranks))[:-1]  # rows before each time but the first
    if folds >= len(starts):
        return ranks - 1
    cuts = rows - rows // (folds + 1) * np.arange(folds, 0, -1)
    first_ranks = np.unique([np.abs(starts - cut).argmin() + 1 for cut in cuts])
    return np.searchsorted(first_ranks, ranks, side="right") - 1


def places_within(strata: Ints) -> Ints:
    """For each row, how many rows of its stratum come before it."""
    sizes, places = np.bincount(strata), np.empty(len(strata), np.int64)
    places[np.argsort(strata, kind="stable")] = np.arange(len(strata))
    return np.asarray(places - (sizes.cumsum() - sizes)[strata])


def stretches(strata: Ints, count: int) -> Ints:
    """Each stratum's rows, in their order, cut into `count` equal parts."""
    return np.asarray(places_within(strata) * count // np.bincount(strata)[strata])
