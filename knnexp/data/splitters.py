"""Ways to assign rows to folds. Each gives, for every row, the fold that holds it out."""

import heapq
import warnings

import numpy as np

from knnexp.utils.arrays import Floats, Ints

NEVER_HELD_OUT = -1


def deal(units: Ints, strata: Ints, fold_count: int, rng: np.random.Generator) -> Ints:
    """Assign whole units of rows to folds, keeping the folds balanced and stratified.

    Units are taken class by class, largest first. Each goes to the fold with the fewest rows.
    """
    unit_sizes = np.bincount(units)
    unit_strata = np.zeros(len(unit_sizes), dtype=np.int64)
    unit_strata[units] = strata
    has_mixed_classes = np.bincount(units, weights=strata != unit_strata[units]) > 0
    unit_strata[has_mixed_classes] = -1  # so that they go first

    shuffled = rng.permutation(len(unit_sizes))
    dealing_order = shuffled[np.lexsort((-unit_sizes[shuffled], unit_strata[shuffled]))]
    folds_by_size = [(0, fold) for fold in range(fold_count)]  # a heap, with the smallest first
    chosen_folds = []
    for unit_size in unit_sizes[dealing_order].tolist():
        fold_size, fold = folds_by_size[0]
        heapq.heapreplace(folds_by_size, (fold_size + unit_size, fold))
        chosen_folds.append(fold)

    fold_of_unit = np.empty_like(unit_sizes)
    fold_of_unit[dealing_order] = chosen_folds
    return fold_of_unit[units]


def shuffled_folds(
    classes: Ints | None, row_count: int, fold_count: int, repeats: int, seed: int
) -> Ints:
    """Assign rows as scikit-learn's repeated k-fold does, stratified if `classes` are given.

    The shape is repeats × rows.
    """
    from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

    splitter_type = RepeatedKFold if classes is None else RepeatedStratifiedKFold
    splitter = splitter_type(n_splits=fold_count, n_repeats=repeats, random_state=seed)
    no_features = np.empty((row_count, 0))
    assignment = np.empty((repeats, row_count), dtype=np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The (least populated|number of unique) class")
        for index, (_, held_out) in enumerate(splitter.split(no_features, classes)):
            repeat, fold = divmod(index, fold_count)
            assignment[repeat, held_out] = fold
    return assignment


def holdout(strata: Ints, held_out_count: int, seed: int) -> Ints:
    """Assign rows as `train_test_split` does, stratified by class where that is possible."""
    from sklearn.model_selection import train_test_split

    class_sizes = np.bincount(strata)
    # In a stratified split, a row that is alone in its class stays in training.
    candidates = np.flatnonzero(class_sizes[strata] > 1)
    class_count = np.count_nonzero(class_sizes > 1)
    smaller_side = min(held_out_count, len(candidates) - held_out_count)
    is_stratified = bool(1 < class_count <= smaller_side)
    if is_stratified:
        stratify = strata[candidates]
    else:
        candidates = np.arange(len(strata))
        stratify = None
    _, held_out = train_test_split(
        candidates, test_size=held_out_count, random_state=seed, stratify=stratify
    )
    assignment = np.full(len(strata), NEVER_HELD_OUT)
    assignment[held_out] = 0
    return assignment


def forward_folds(ranks: Ints, fold_count: int) -> Ints:
    """Cut the rows, in time order, into `fold_count + 1` blocks of about equal size.

    Each cut moves to the nearest change of time. The first block is never held out.
    """
    row_count = len(ranks)
    time_changes = np.cumsum(np.bincount(ranks))[:-1]  # the number of rows before each change
    if fold_count >= len(time_changes):
        return ranks - 1
    block_size = row_count // (fold_count + 1)
    even_cuts = row_count - block_size * np.arange(fold_count, 0, -1)
    first_ranks = np.unique([np.abs(time_changes - cut).argmin() + 1 for cut in even_cuts])
    return np.searchsorted(first_ranks, ranks, side="right") - 1


def joint_ranks(columns: list[Floats]) -> Ints:
    """Rank rows by the first column, then by the second, and so on. Equal rows share a rank."""
    filled = np.nan_to_num(np.column_stack(columns), nan=-np.inf)  # a missing time comes first
    _, ranks = np.unique(filled, axis=0 if len(columns) > 1 else None, return_inverse=True)
    return ranks.ravel()


def positions_within_strata(strata: Ints) -> Ints:
    """Count, for each row, the rows of its stratum that come before it."""
    sorted_positions = np.empty(len(strata), np.int64)
    sorted_positions[np.argsort(strata, kind="stable")] = np.arange(len(strata))
    stratum_sizes = np.bincount(strata)
    stratum_starts = stratum_sizes.cumsum() - stratum_sizes
    return np.asarray(sorted_positions - stratum_starts[strata])


def stretches(strata: Ints, count: int) -> Ints:
    """Cut each stratum's rows, in their order, into `count` equal parts, and number the parts."""
    stratum_sizes = np.bincount(strata)
    return np.asarray(positions_within_strata(strata) * count // stratum_sizes[strata])
