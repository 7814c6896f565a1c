"""Validation schemes: which rows train and which are held out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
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

TINY_ROWS = 50
AUTO_FOLDS = 5
STRETCHES = 10  # in a fold of neighbouring rows, which a bootstrap draws whole
AUTO_REPEATS = {300: 5, 1000: 3}  # up to so many rows, so many repeats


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
    units: Ints  # for each row, the group or set of copies that a bootstrap keeps together
    notices: list[Notice] = field(default_factory=list)
    trains: list[Ints] | None = None  # of each fold, where they are not all the other rows

    @property
    def repeats(self) -> int:
        return len(self.assignment)

    @property
    def leave_one_out(self) -> bool:
        """Whether fold i holds out row i alone."""
        return self.method == "loo"

    @cached_property
    def per_repeat(self) -> int:
        return int(self.assignment.max()) + 1

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.method == "time", self.assignment, *self.trains or ())

    @cached_property
    def smallest_train(self) -> int:
        if self.trains or self.method == "time":
            return min(len(fold.train) for fold in self)
        largest = max(np.bincount(folds[folds >= 0]).max() for folds in self.assignment)
        return len(self.units) - int(largest)

    def __len__(self) -> int:
        return self.repeats * self.per_repeat

    def __getitem__(self, index: int) -> Fold:
        repeat, number = divmod(range(len(self))[index], self.per_repeat)
        folds = self.assignment[repeat]
        trains = folds < number if self.method == "time" else folds != number
        train = self.trains[index] if self.trains else np.flatnonzero(trains)
        return Fold(train, np.flatnonzero(folds == number), repeat)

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
    """The folds, and the table that they index: under `test`, the training rows then the test's.

    `pools_ranks` says that a score ranks rows across folds, which leave-one-out would bias.
    """
    _check_learnable(table)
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
            ranks = _split_ranks(table, column)
            text = f"{ranks.max() + 1} folds, one for each value of '{column}'"
            folds = Folds("column", text, ranks[None], duplicate_groups(table))
        case _:
            folds = shuffled_auto(table, seed, leave_one_out=not pools_ranks)
    return table, folds


def _check_learnable(table: Table) -> None:
    if table.target.min() == table.target.max():
        schema = table.schema
        value = schema.classes[0] if schema.classes else table.target[0]
        raise KnnexpError(
            f"Every row has the same '{schema.target}' ({value}), so there is nothing to predict."
            " Choose another `target`, or add rows."
        )


def _strata(table: Table) -> Ints:
    """Classes by first appearance, so that their names change no fold. A regression has one."""
    if table.schema.task == "regression":
        return np.zeros(len(table), dtype=np.int64)
    return pd.factorize(table.target)[0].astype(np.int64)


def _describe(folds: int, repeats: int, *, stratified: bool) -> str:
    text = f"{folds} {'stratified ' * stratified}folds"
    return f"{text}, repeated {repeats} times" if repeats > 1 else text


def _leave_one_out(units: Ints) -> Folds:
    return Folds("loo", "leave-one-out", np.arange(len(units))[None], units)


def auto_repeats(rows: int) -> int:
    return next((repeats for most, repeats in AUTO_REPEATS.items() if rows <= most), 1)


def shuffled_auto(table: Table, seed: int, *, leave_one_out: bool = True) -> Folds:
    units = duplicate_groups(table)
    sets = int(units.max()) + 1
    if len(table) <= TINY_ROWS and leave_one_out:
        if sets == len(table):
            return _leave_one_out(units)
        folds = Folds("kfold", "leave-one-out", units[None], units)
    else:
        count = min(AUTO_FOLDS, sets)
        repeats = auto_repeats(len(table))
        rng, strata = np.random.default_rng(seed), _strata(table)
        assignment = np.array([deal(units, strata, count, rng) for _ in range(repeats)])
        text = _describe(count, repeats, stratified=bool(strata.any()))
        folds = Folds("kfold", text, assignment, units)
    if copies := len(table) - sets:
        folds.description += ", with copies kept together"
        text = f"The table has {counted(copies, 'copied row')}. Copies stay in one fold"
        folds.notices.append(Notice(f"{text}, so that none gives another its answer."))
    return folds


def _kfold(table: Table, count: int, repeats: int, seed: int) -> Folds:
    if count > len(table):
        raise KnnexpError(
            f"{count:,} folds need as many rows, and the table has {len(table):,}."
            " Lower `folds`, or use `validation: loo`."
        )
    stratified = table.schema.task == "classification" and np.bincount(table.target).max() >= count
    classes = table.target if stratified else None
    assignment = shuffled_folds(classes, len(table), count, repeats, seed)
    text = _describe(count, repeats, stratified=bool(stratified))
    return Folds("kfold", text, assignment, duplicate_groups(table))


def _holdout(table: Table, fraction: float, seed: int) -> Folds:
    held = math.ceil(fraction * len(table))
    if held == len(table):
        raise KnnexpError(
            f"A `fraction` of {fraction} leaves none of {held} rows to train. Lower it."
        )
    classes = table.target if table.schema.task == "classification" else _strata(table)
    assignment, stratified = holdout(classes, held, seed)
    text = f"one {'stratified ' * stratified}split, holding out {counted(held, 'row')}"
    return Folds("holdout", text, assignment[None], duplicate_groups(table))


def _split_ranks(table: Table, column: str) -> Ints:
    if table.split is None:
        raise KnnexpError(f"The table was read without its validation column '{column}'.")
    values, ranks = np.unique(table.split, return_inverse=True)
    if len(values) < 2:
        raise KnnexpError(f"'{column}' has one value, so it cannot split the rows. Name another.")
    return ranks


def _fewer_folds(folds: Folds, asked: int, what: str) -> Folds:
    if folds.per_repeat < asked:
        text = f"The values of {what} allow {counted(folds.per_repeat, 'fold')}, not {asked}."
        folds.notices.append(Notice(text))
    return folds


def group_folds(
    table: Table, groups: Ints, column: str, asked: int, seed: int, repeats: int = 1
) -> Folds:
    # Numbered by first appearance, so that the groups' names change no fold.
    groups = pd.factorize(groups)[0].astype(np.int64)
    count, rng = min(asked, int(groups.max()) + 1), np.random.default_rng(seed)
    assignment = np.array([deal(groups, _strata(table), count, rng) for _ in range(repeats)])
    text = f"{count} folds that keep each '{column}' together"
    text += f", repeated {repeats} times" if repeats > 1 else ""
    return _fewer_folds(Folds("group", text, assignment, groups), asked, f"'{column}'")


def _time_ranks(table: Table, column: str) -> Ints:
    if table.split_kind == "category":
        raise KnnexpError(
            f"'{column}' was read as text, which has no order in time. Set `date_format` for it,"
            " or list its values under `ordered`."
        )
    return _split_ranks(table, column)


def time_folds(ranks: Ints, clock: str, asked: int) -> Folds:
    assignment = forward_folds(ranks, asked)
    units = forward_folds(ranks, STRETCHES * (asked + 1)) + 1
    text = f"{counted(assignment.max() + 1, 'fold')} in order of {clock}, each trained on its past"
    return _fewer_folds(Folds("time", text, assignment[None], units), asked, clock)


def block_folds(table: Table, asked: int) -> Folds:
    strata = _strata(table)
    assignment = np.unique(stretches(strata, asked), return_inverse=True)[1]
    units = pd.factorize(stretches(strata, STRETCHES * asked) * len(table) + strata)[0]
    whose = "each class's rows" if strata.any() else "the rows"
    if not assignment.any():
        raise KnnexpError("Every class has one row, so blocks cannot split them. Use `kfold`.")
    text = f"{assignment.max() + 1} folds, each a stretch of {whose}"
    return Folds("blocks", text, assignment[None], units.astype(np.int64))


def _by_splitter(table: Table, splitter: Any) -> Folds:
    """Splits that follow each other without sharing a held-out row make one repeat."""
    try:
        splits = [
            tuple(map(np.sort, split)) for split in splitter.split(table.features, table.target)
        ]
    except ValueError as error:
        raise KnnexpError(f"{splitter!r} cannot split these rows: {error}") from None
    times_held = np.cumsum([np.bincount(held, minlength=len(table)) for _, held in splits], axis=0)
    per_repeat = int(np.count_nonzero(times_held.max(axis=1) <= 1))
    per_repeat = 1 if len(splits) % per_repeat else per_repeat
    assignment = np.full((len(splits) // per_repeat, len(table)), NEVER_HELD_OUT)
    for number, (_, held_out) in enumerate(splits):
        assignment[number // per_repeat, held_out] = number % per_repeat
    if np.count_nonzero(assignment >= 0) < times_held[-1].sum():
        raise KnnexpError(f"{splitter!r} holds out rows unevenly. Use another splitter.")
    text = f"{counted(len(splits), 'split')} by {type(splitter).__name__}"
    return Folds(
        "splitter", text, assignment, duplicate_groups(table), trains=[t for t, _ in splits]
    )


def _stacked(first: Any, second: Any) -> Any:
    if is_sparse(first):
        from scipy.sparse import vstack

        return vstack([first, second], format="csr")
    return None if first is None or second is None else np.concatenate([first, second])


def _on_test(table: Table, test: Table | None) -> tuple[Table, Folds]:
    if test is None:
        raise KnnexpError("`validation: test` needs a test table. Give its path as `dataset.test`.")
    both = with_test_rows(table, test)
    assignment = np.repeat([NEVER_HELD_OUT, 0], [len(table), len(test)])
    text = f"the test table's {counted(len(test), 'row')}"
    return both, Folds("test", text, assignment[None], duplicate_groups(both))


def with_test_rows(table: Table, test: Table) -> Table:
    return Table(
        test.schema,
        _stacked(table.features, test.features),
        np.concatenate([table.target, test.target]),
        np.concatenate([table.names, test.names]),
        notices=table.notices,
        lines=_stacked(table.lines, test.lines),
        positions=_stacked(table.positions, np.zeros(len(test), np.int64)),
        of_distances=table.of_distances,
    )


def rare_classes(table: Table, folds: Folds) -> list[Notice]:
    if table.schema.task == "regression":
        return []
    counts = np.bincount(table.target)
    needed = (
        folds.per_repeat if folds.method == "kfold" and folds.per_repeat <= folds.units.max() else 2
    )
    rare = [
        f"'{table.schema.classes[number]}' ({counted(counts[number], 'row')})"
        for number in np.flatnonzero(counts < needed)
    ]
    text = f"Too rare to be in every fold, and so scored unreliably: {listing(rare)}."
    return [Notice(text)] if rare else []
