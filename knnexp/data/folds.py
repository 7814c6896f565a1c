"""Validation schemes: which rows train and which are held out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.duplicates import duplicate_groups
from knnexp.data.splitters import (
    NEVER_HELD_OUT,
    deal,
    forward_folds,
    holdout,
    shuffled_folds,
    stretches,
)
from knnexp.data.table import Table
from knnexp.data.validation import Validation
from knnexp.messages import KnnexpError, Notice, counted, listing
from knnexp.utils.arrays import Ints, is_sparse
from knnexp.utils.hashing import fingerprint

TINY_ROWS = 50  # up to this many rows, `auto` is leave-one-out
AUTO_FOLDS = 5
AUTO_REPEATS_BY_MAX_ROWS = {300: 5, 1000: 3}
# A fold of neighbouring rows is cut into this many stretches, which a bootstrap draws whole.
STRETCHES_PER_FOLD = 10


@dataclass(frozen=True)
class Fold:
    """One split, as sorted row indices."""

    train: Ints
    held_out: Ints
    repeat: int


@dataclass
class Folds:
    """Every split of a validation scheme. A fold's indices are made when it is asked for."""

    method: str  # never "auto"
    description: str
    assignment: Ints  # repeats × rows: the fold that holds the row out, or NEVER_HELD_OUT
    units: Ints  # for each row, the group or set of duplicates that a bootstrap keeps together
    notices: list[Notice] = field(default_factory=list)
    trains: list[Ints] | None = None  # each fold's training rows, if a splitter chose them

    @property
    def repeats(self) -> int:
        """The number of times that the cross-validation is repeated."""
        return len(self.assignment)

    @property
    def leave_one_out(self) -> bool:
        """Whether fold i holds out row i alone."""
        return self.method == "loo"

    @cached_property
    def per_repeat(self) -> int:
        """The number of folds in one repeat."""
        return int(self.assignment.max()) + 1

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for equal splits."""
        training_rows = self.trains or []
        return fingerprint(self.method == "time", self.assignment, *training_rows)

    @cached_property
    def smallest_train(self) -> int:
        """The number of training rows in the fold that has the fewest."""
        if self.trains or self.method == "time":
            return min(len(fold.train) for fold in self)
        largest_held_out = 0
        for fold_of_row in self.assignment:
            fold_sizes = np.bincount(fold_of_row[fold_of_row != NEVER_HELD_OUT])
            largest_held_out = max(largest_held_out, int(fold_sizes.max()))
        return len(self.units) - largest_held_out

    def first_repeat(self) -> "Folds":
        """Return the folds of the first repeat alone."""
        trains = self.trains[: self.per_repeat] if self.trains else None
        return replace(self, assignment=self.assignment[:1], trains=trains)

    def __len__(self) -> int:
        return self.repeats * self.per_repeat

    def __getitem__(self, index: int) -> Fold:
        position = range(len(self))[index]  # allows a negative index, and checks the bounds
        repeat, fold_number = divmod(position, self.per_repeat)
        fold_of_row = self.assignment[repeat]
        if self.trains:
            train = self.trains[index]
        elif self.method == "time":
            train = np.flatnonzero(fold_of_row < fold_number)
        else:
            train = np.flatnonzero(fold_of_row != fold_number)
        held_out = np.flatnonzero(fold_of_row == fold_number)
        return Fold(train, held_out, repeat)

    def __iter__(self) -> Iterator[Fold]:
        return (self[index] for index in range(len(self)))


def make_folds(
    table: Table,
    validation: Validation,
    seed: int,
    test: Table | None = None,
    *,
    pools_ranks: bool = False,
) -> tuple[Table, Folds]:
    """Split a table as `validation` says, and return the folds with the table that they index.

    Under the method `test`, that table is the training rows followed by the test rows.
    `pools_ranks` says that a score ranks rows across folds, which leave-one-out would bias.
    """
    _check_target_varies(table)
    match validation:
        case Validation(splitter=splitter) if splitter is not None:
            folds = _by_splitter(table, splitter)
        case Validation(method="test"):
            return _on_test(table, test)
        case Validation(method="loo"):
            folds = _leave_one_out(duplicate_groups(table))
        case Validation(method="kfold", folds=int(count), repeats=int(repeats)):
            folds = _kfold(table, count, repeats, seed)
        case Validation(method="holdout", fraction=float(fraction)):
            folds = _holdout(table, fraction, seed)
        case Validation(method="group", column=str(column), folds=int(count)):
            folds = group_folds(table, _split_ranks(table, column), column, count, seed)
        case Validation(method="time", column=str(column), folds=int(count)):
            folds = time_folds(_time_ranks(table, column), f"'{column}'", count)
        case Validation(method="blocks", folds=int(count)):
            folds = block_folds(table, count)
        case Validation(method="column", column=str(column)):
            folds = _column_folds(table, column)
        case _:
            folds = default_folds(table, seed, leave_one_out=not pools_ranks)
    return table, folds


def _check_target_varies(table: Table) -> None:
    if table.target.min() == table.target.max():
        schema = table.schema
        only_target = schema.classes[0] if schema.classes else table.target[0]
        raise KnnexpError(
            f"Every row has the same '{schema.target}' ({only_target}), so there is nothing to"
            " predict. Choose another `target`, or add rows."
        )


def _strata(table: Table) -> Ints:
    """Give each row the number of its stratum: its class, or 0 in a regression.

    Classes are numbered by first appearance, so that renaming them changes no fold.
    """
    if table.schema.task == "regression":
        return np.zeros(len(table), dtype=np.int64)
    return pd.factorize(table.target)[0].astype(np.int64)


def _describe_kfold(fold_count: int, repeats: int) -> str:
    description = f"{fold_count} folds"
    if repeats > 1:
        description += f", repeated {repeats} times"
    return description


def _leave_one_out(units: Ints) -> Folds:
    return Folds("loo", "leave-one-out", np.arange(len(units))[None], units)


def auto_repeats(rows: int) -> int:
    """Choose how often to repeat the cross-validation. A small table's score is noisier."""
    for max_rows, repeats in AUTO_REPEATS_BY_MAX_ROWS.items():
        if rows <= max_rows:
            return repeats
    return 1


def default_folds(table: Table, seed: int, *, leave_one_out: bool = True) -> Folds:
    """Make the default folds: leave-one-out for a tiny table, and otherwise stratified k-fold.

    Duplicate rows stay in one fold.
    """
    units = duplicate_groups(table)
    unit_count = int(units.max()) + 1
    duplicate_count = len(table) - unit_count
    if len(table) <= TINY_ROWS and leave_one_out:
        if duplicate_count == 0:
            return _leave_one_out(units)
        folds = Folds("kfold", "leave-one-out", units[None], units)
    else:
        fold_count = min(AUTO_FOLDS, unit_count)
        repeats = auto_repeats(len(table))
        strata = _strata(table)
        assignment = _deal_repeatedly(units, strata, fold_count, repeats, seed)
        description = _describe_kfold(fold_count, repeats)
        folds = Folds("kfold", description, assignment, units)
    if duplicate_count:
        folds.description += ", with duplicate rows kept together"
        text = (
            f"The table has {counted(duplicate_count, 'copied row')}. Copies stay in one fold, "
            "so that none gives another its answer."
        )
        folds.notices.append(Notice(text))
    return folds


def _deal_repeatedly(units: Ints, strata: Ints, fold_count: int, repeats: int, seed: int) -> Ints:
    """Deal whole units to the folds, afresh for each repeat. The shape is repeats × rows."""
    rng = np.random.default_rng(seed)
    return np.array([deal(units, strata, fold_count, rng) for _ in range(repeats)])


def _kfold(table: Table, fold_count: int, repeats: int, seed: int) -> Folds:
    """Make scikit-learn's k-fold splits, stratified if some class has a row for every fold."""
    if fold_count > len(table):
        raise KnnexpError(
            f"{fold_count:,} folds need as many rows, and the table has {len(table):,}."
            " Lower `folds`, or use `validation: loo`."
        )
    classes = None
    if table.schema.task == "classification" and np.bincount(table.target).max() >= fold_count:
        classes = table.target
    assignment = shuffled_folds(classes, len(table), fold_count, repeats, seed)
    description = _describe_kfold(fold_count, repeats)
    return Folds("kfold", description, assignment, duplicate_groups(table))


def _holdout(table: Table, fraction: float, seed: int) -> Folds:
    held_out_count = math.ceil(fraction * len(table))
    if held_out_count == len(table):
        raise KnnexpError(
            f"A `fraction` of {fraction} leaves none of {held_out_count} rows to train. Lower it."
        )
    strata = table.target if table.schema.task == "classification" else _strata(table)
    assignment = holdout(strata, held_out_count, seed)
    description = f"one split, which sets {counted(held_out_count, 'row')} aside"
    return Folds("holdout", description, assignment[None], duplicate_groups(table))


def _column_folds(table: Table, column: str) -> Folds:
    ranks = _split_ranks(table, column)
    description = f"{ranks.max() + 1} folds, one for each value of '{column}'"
    return Folds("column", description, ranks[None], duplicate_groups(table))


def _split_ranks(table: Table, column: str) -> Ints:
    """Rank each row by its value in the validation column. Equal values share a rank."""
    if table.split is None:
        raise KnnexpError(f"The table was read without its validation column '{column}'.")
    values, ranks = np.unique(table.split, return_inverse=True)
    if len(values) < 2:
        raise KnnexpError(f"'{column}' has one value, so it cannot split the rows. Name another.")
    return ranks


def _note_if_fewer_folds(folds: Folds, requested_folds: int, split_by: str) -> None:
    if folds.per_repeat < requested_folds:
        possible = counted(folds.per_repeat, "fold")
        text = f"The values of {split_by} allow {possible}, not {requested_folds}."
        folds.notices.append(Notice(text))


def group_folds(
    table: Table, groups: Ints, column: str, requested_folds: int, seed: int, repeats: int = 1
) -> Folds:
    """Make folds that keep the rows of each group together."""
    # Groups are numbered by first appearance, so that renaming them changes no fold.
    groups = pd.factorize(groups)[0].astype(np.int64)
    fold_count = min(requested_folds, int(groups.max()) + 1)
    assignment = _deal_repeatedly(groups, _strata(table), fold_count, repeats, seed)
    description = f"{fold_count} folds that keep each '{column}' together"
    if repeats > 1:
        description += f", repeated {repeats} times"
    folds = Folds("group", description, assignment, groups)
    _note_if_fewer_folds(folds, requested_folds, f"'{column}'")
    return folds


def _time_ranks(table: Table, column: str) -> Ints:
    if table.split_kind == "category":
        raise KnnexpError(
            f"'{column}' was read as text, which has no order in time. Set `date_format` for it,"
            " or list its values under `ordered`."
        )
    return _split_ranks(table, column)


def time_folds(ranks: Ints, clock: str, requested_folds: int) -> Folds:
    """Make folds in time order, each of which trains on earlier rows only.

    `ranks` gives each row's place in time, and `clock` is what messages call that order.
    """
    _, ranks = np.unique(ranks, return_inverse=True)  # with no rank left out
    assignment = forward_folds(ranks, requested_folds)
    units = forward_folds(ranks, STRETCHES_PER_FOLD * (requested_folds + 1)) + 1
    if units.max() < STRETCHES_PER_FOLD:
        # A few periods are too few to draw from. The interval allows for how they differ anyway.
        units = np.arange(len(ranks))
    fold_count = assignment.max() + 1
    description = f"{counted(fold_count, 'fold')} in order of {clock}, each trained on its past"
    folds = Folds("time", description, assignment[None], units)
    _note_if_fewer_folds(folds, requested_folds, clock)
    return folds


def block_folds(table: Table, requested_folds: int) -> Folds:
    """Make folds without shuffling: each holds out consecutive rows of every class."""
    strata = _strata(table)
    # Small classes may leave a block empty, so the blocks are numbered again without gaps.
    _, assignment = np.unique(stretches(strata, requested_folds), return_inverse=True)
    if not assignment.any():
        raise KnnexpError("Every class has one row, so blocks cannot split them. Use `kfold`.")
    # A unit is one short stretch of one class.
    stretch_of_row = stretches(strata, STRETCHES_PER_FOLD * requested_folds)
    units, _ = pd.factorize(stretch_of_row * len(table) + strata)
    which_rows = "each class's rows" if strata.any() else "the rows"
    description = f"{assignment.max() + 1} folds, each a stretch of {which_rows}"
    return Folds("blocks", description, assignment[None], units.astype(np.int64))


def _by_splitter(table: Table, splitter: Any) -> Folds:
    """Take the folds from one of scikit-learn's splitters."""
    train_rows = []
    held_out_rows = []
    try:
        for train, held_out in splitter.split(table.features, table.target):
            train_rows.append(np.sort(train))
            held_out_rows.append(np.sort(held_out))
    except ValueError as error:
        raise KnnexpError(f"{splitter!r} cannot split these rows: {error}") from None
    assignment = _group_into_repeats(held_out_rows, len(table))
    if np.count_nonzero(assignment != NEVER_HELD_OUT) < sum(map(len, held_out_rows)):
        raise KnnexpError(f"{splitter!r} holds out rows unevenly. Use another splitter.")
    description = f"{counted(len(held_out_rows), 'split')} by {type(splitter).__name__}"
    return Folds("splitter", description, assignment, duplicate_groups(table), trains=train_rows)


def _group_into_repeats(held_out_rows: list[Ints], row_count: int) -> Ints:
    """Turn each split's held-out rows into an assignment of shape repeats × rows.

    A repeat is as long as the first run of splits that hold no row out twice. If the splits do
    not divide evenly into such repeats, each split is a repeat of its own.
    """
    split_count = len(held_out_rows)
    counts_by_split = [np.bincount(rows, minlength=row_count) for rows in held_out_rows]
    times_held_out_so_far = np.cumsum(counts_by_split, axis=0)
    per_repeat = int(np.count_nonzero(times_held_out_so_far.max(axis=1) <= 1))
    if per_repeat == 0 or split_count % per_repeat != 0:
        per_repeat = 1
    assignment = np.full((split_count // per_repeat, row_count), NEVER_HELD_OUT)
    for index, rows in enumerate(held_out_rows):
        repeat, fold_number = divmod(index, per_repeat)
        assignment[repeat, rows] = fold_number
    return assignment


def _stacked(first: Any, second: Any) -> Any:
    """Put the rows of two arrays or sparse matrices together. If either is None, return None."""
    if is_sparse(first):
        from scipy.sparse import vstack

        return vstack([first, second], format="csr")
    if first is None or second is None:
        return None
    return np.concatenate([first, second])


def _on_test(table: Table, test: Table | None) -> tuple[Table, Folds]:
    """Append the test rows to the table, and make one fold that holds them out."""
    if test is None:
        raise KnnexpError("`validation: test` needs a test table. Give its path as `dataset.test`.")
    both = with_test_rows(table, test)
    assignment = np.repeat([NEVER_HELD_OUT, 0], [len(table), len(test)])
    text = f"the test table's {counted(len(test), 'row')}"
    return both, Folds("test", text, assignment[None], duplicate_groups(both))


def with_test_rows(table: Table, test: Table) -> Table:
    """Make one table of the training rows followed by the test rows."""
    return Table(
        test.schema,
        _stacked(table.features, test.features),
        np.concatenate([table.target, test.target]),
        np.concatenate([table.names, test.names]),
        notices=table.notices,
        lines=_stacked(table.lines, test.lines),
        positions=_stacked(table.positions, np.zeros(len(test), np.int64)),
        texts={name: _stacked(texts, test.texts[name]) for name, texts in table.texts.items()},
        shown={
            name: _stacked(cells, test.shown.get(name, np.full(len(test), "", object)))
            for name, cells in table.shown.items()
        },
        of_distances=table.of_distances,
    )


def rare_classes(table: Table, folds: Folds) -> list[Notice]:
    """Return a notice that names the classes with too few rows to be in every fold, if any."""
    if table.schema.task == "regression":
        return []
    min_rows = 2
    # The default leave-one-out with duplicates is also "kfold", with one unit in each fold.
    if folds.method == "kfold" and folds.per_repeat <= folds.units.max():
        min_rows = folds.per_repeat
    class_sizes = np.bincount(table.target)
    rare = [
        f"'{table.schema.classes[number]}' ({counted(class_sizes[number], 'row')})"
        for number in np.flatnonzero(class_sizes < min_rows)
    ]
    if not rare:
        return []
    return [Notice(f"Too rare to be in every fold, and so scored unreliably: {listing(rare)}.")]
