"""Validation schemes: which rows train and which are held out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from knnexp.data.duplicates import copy_sets
from knnexp.data.splitters import NEVER_HELD_OUT, deal, forward_folds, holdout, shuffled_folds
from knnexp.data.table import Table, fingerprint
from knnexp.data.validation import Validation
from knnexp.engine.arrays import Ints
from knnexp.messages import KnnexpError, Notice, counted, listing

TINY_ROWS = 50
AUTO_FOLDS = 5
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
        return fingerprint(self.method == "time", self.assignment)

    @cached_property
    def smallest_train(self) -> int:
        if self.method == "time":
            return len(self[0].train)
        largest = max(np.bincount(folds[folds >= 0]).max() for folds in self.assignment)
        return len(self.units) - int(largest)

    def __len__(self) -> int:
        return self.repeats * self.per_repeat

    def __getitem__(self, index: int) -> Fold:
        repeat, number = divmod(range(len(self))[index], self.per_repeat)
        folds = self.assignment[repeat]
        trains = folds < number if self.method == "time" else folds != number
        return Fold(np.flatnonzero(trains), np.flatnonzero(folds == number), repeat)

    def __iter__(self) -> Iterator[Fold]:
        return (self[index] for index in range(len(self)))


def make_folds(
    table: Table,
    validation: Validation,
    seed: int,
    scores: Sequence[str],
    test: Table | None = None,
) -> tuple[Table, Folds]:
    """The folds, and the table that they index: under `test`, the training rows then the test's."""
    _check_learnable(table)
    match validation:
        case Validation(method="test"):
            return _on_test(table, test)
        case Validation(method="loo"):
            folds = _leave_one_out(copy_sets(table))
        case Validation(method="kfold", folds=int(count), repeats=int(repeats)):
            folds = _kfold(table, count, repeats, seed)
        case Validation(method="holdout", fraction=float(fraction)):
            folds = _holdout(table, fraction, seed)
        case Validation(method="group", column=str(column), folds=int(count)):
            folds = _by_group(table, column, count, seed)
        case Validation(method="time", column=str(column), folds=int(count)):
            folds = _by_time(table, column, count)
        case Validation(method="column", column=str(column)):
            ranks = _split_ranks(table, column)
            text = f"{ranks.max() + 1} folds, one for each value of '{column}'"
            folds = Folds("column", text, ranks[None], copy_sets(table))
        case _:
            folds = _auto(table, seed, biased_by_loo="roc_auc" in scores)
    folds.notices += _rare_classes(table, folds)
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


def _auto(table: Table, seed: int, *, biased_by_loo: bool) -> Folds:
    units = copy_sets(table)
    sets = int(units.max()) + 1
    if len(table) <= TINY_ROWS and not biased_by_loo:
        if sets == len(table):
            return _leave_one_out(units)
        folds = Folds("kfold", "leave-one-out", units[None], units)
    else:
        count = min(AUTO_FOLDS, sets)
        repeats = next((n for rows, n in AUTO_REPEATS.items() if len(table) <= rows), 1)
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
    return Folds("kfold", text, assignment, copy_sets(table))


def _holdout(table: Table, fraction: float, seed: int) -> Folds:
    held = math.ceil(fraction * len(table))
    if held == len(table):
        raise KnnexpError(
            f"A `fraction` of {fraction} leaves none of {held} rows to train. Lower it."
        )
    classes = table.target if table.schema.task == "classification" else _strata(table)
    assignment, stratified = holdout(classes, held, seed)
    text = f"one {'stratified ' * stratified}split, holding out {counted(held, 'row')}"
    return Folds("holdout", text, assignment[None], copy_sets(table))


def _split_ranks(table: Table, column: str) -> Ints:
    if table.split is None:
        raise KnnexpError(f"The table was read without its validation column '{column}'.")
    values, ranks = np.unique(table.split, return_inverse=True)
    if len(values) < 2:
        raise KnnexpError(f"'{column}' has one value, so it cannot split the rows. Name another.")
    return ranks


def _fewer_folds(folds: Folds, asked: int, column: str) -> Folds:
    if len(folds) < asked:
        text = f"The values of '{column}' allow {counted(len(folds), 'fold')}, not {asked}."
        folds.notices.append(Notice(text))
    return folds


def _by_group(table: Table, column: str, asked: int, seed: int) -> Folds:
    # Numbered by first appearance, so that the groups' names change no fold.
    groups = pd.factorize(_split_ranks(table, column))[0].astype(np.int64)
    count = min(asked, int(groups.max()) + 1)
    assignment = deal(groups, _strata(table), count, np.random.default_rng(seed))
    text = f"{count} folds that keep each '{column}' together"
    return _fewer_folds(Folds("group", text, assignment[None], groups), asked, column)


def _by_time(table: Table, column: str, asked: int) -> Folds:
    if table.split_kind == "category":
        raise KnnexpError(
            f"'{column}' was read as text, which has no order in time. Set `date_format` for it,"
            " or list its values under `ordered`."
        )
    assignment = forward_folds(_split_ranks(table, column), asked)
    text = (
        f"{counted(assignment.max() + 1, 'fold')} in order of '{column}', each trained on its past"
    )
    return _fewer_folds(Folds("time", text, assignment[None], np.arange(len(table))), asked, column)


def _on_test(table: Table, test: Table | None) -> tuple[Table, Folds]:
    if test is None:
        raise KnnexpError("`validation: test` needs a test table. Give its path as `dataset.test`.")
    both = Table(
        test.schema,
        np.concatenate([table.features, test.features]),
        np.concatenate([table.target, test.target]),
        np.concatenate([table.names, test.names]),
        notices=table.notices,
    )
    assignment = np.repeat([NEVER_HELD_OUT, 0], [len(table), len(test)])
    text = f"the test table's {counted(len(test), 'row')}"
    return both, Folds("test", text, assignment[None], copy_sets(both))


def _rare_classes(table: Table, folds: Folds) -> list[Notice]:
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
