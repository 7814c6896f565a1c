"""Finds the columns that may say which subject a row is of, whether or not they are features."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.data.read.identifiers import names_subjects
from knnexp.data.schema import LeftOut
from knnexp.data.table import Table
from knnexp.utils.arrays import Floats, Ints

MIN_GROUPS = 5
MIN_UNNAMED_GROUPS = 10
MIN_SHARE_IN_GROUPS = 0.02  # of the rows, that share their value with another row
MAX_SHARE_OF_ONE_GROUP = 0.2
MAX_SIZE_VARIATION = 0.25  # of a designed panel's groups: their standard deviation over their mean
MAX_CANDIDATES = 3  # with a subject's name, and again with any other


class Subjects(NamedTuple):
    """A column whose values could be subjects with several rows each."""

    column: str
    groups: Ints  # for each row
    is_named: bool  # like an identifier or a subject, or declared as the rows' names

    @property
    def sizes(self) -> Ints:
        """The number of rows in each group."""
        return np.bincount(self.groups)

    @property
    def are_even(self) -> bool:
        """Whether the groups are of about one size, as in a designed panel."""
        return bool(self.sizes.std() <= MAX_SIZE_VARIATION * self.sizes.mean())


def find_subjects(table: Table) -> list[Subjects]:
    """List the likeliest candidates: the named ones from the coarsest, and then the others."""
    named = []
    unnamed = []
    for name, codes, is_named in _coded_columns(table):
        groups = _groups_of(codes)
        if not _could_be_subjects(table, groups):
            continue
        if is_named:
            named.append(Subjects(name, groups, is_named))
        elif len(pd.unique(codes)) >= MIN_UNNAMED_GROUPS:
            unnamed.append(Subjects(name, groups, is_named))
    # A patient's group holds all her visits, so a coarser identifier is the safer one.
    named.sort(key=lambda subjects: (len(subjects.sizes), subjects.column))
    unnamed.sort(key=lambda subjects: (-len(subjects.sizes), subjects.column))
    return named[:MAX_CANDIDATES] + unnamed[:MAX_CANDIDATES]


def _coded_columns(table: Table) -> Iterator[tuple[str, Floats, bool]]:
    """Yield each column that holds codes, with whether it is named as a subject."""
    for name, codes in table.left_out_codes.items():
        names_rows = table.schema.left_out_reasons[name] in (LeftOut.NAMES_ROWS, LeftOut.INDEX)
        yield name, codes, names_rows or names_subjects(name)
    if not table.has_columns or len(table.schema.features) <= 1:
        return
    for position, column in enumerate(table.schema.features):
        is_named = names_subjects(column.name)
        values = table.features[:, position]
        if column.source:
            continue
        if column.kind == "category" or (is_named and not (values % 1 > 0).any()):
            yield column.name, values, is_named


def _groups_of(codes: Floats) -> Ints:
    """Number the groups of equal codes. A row with a missing code is a group of its own."""
    numbers, distinct = pd.factorize(codes)
    is_missing = numbers < 0
    numbers[is_missing] = len(distinct) + np.arange(is_missing.sum())
    return numbers.astype(np.int64)


def _could_be_subjects(table: Table, groups: Ints) -> bool:
    sizes = np.bincount(groups)
    if np.count_nonzero(sizes > 1) < MIN_GROUPS:
        return False
    if np.mean(sizes[groups] > 1) < MIN_SHARE_IN_GROUPS:
        return False
    if sizes.max() > MAX_SHARE_OF_ONE_GROUP * len(table):
        return False
    if not table.classes:
        return True
    # A group that is a whole class names that class, and no subject.
    groups_in_class = pd.Series(groups).groupby(table.target).transform("nunique")
    return bool(np.mean(groups_in_class == 1) <= 0.5)
