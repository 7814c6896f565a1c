"""Finds rows that are not independent: those of one subject, of one period, or next to each other.

A column's name only makes it a candidate. A quick kNN is then scored with shuffled folds and with
folds that respect the column, to see whether shuffling makes the score too good.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from knnexp.data.duplicates import duplicate_groups
from knnexp.data.folds import (
    AUTO_FOLDS,
    TINY_ROWS,
    Folds,
    auto_repeats,
    block_folds,
    group_folds,
    time_folds,
)
from knnexp.data.splitters import positions_within_strata
from knnexp.data.table import Table
from knnexp.experiment.audit.finding import Evidence
from knnexp.experiment.audit.probe import SIGNIFICANT_STANDARD_ERRORS, Probe, flatters
from knnexp.experiment.audit.time_columns import find_time_columns
from knnexp.messages import joined
from knnexp.utils.arrays import Floats, Ints

SUBJECT_NAME = re.compile(
    r"(?i)(^|[\W_])(person|patient|subject|participant|speaker|specimen|individual|animal|donor"
    r"|user|customer|client|student|household|session|writer|author)s?[\W_\d]*(name)?$"
)
MIN_GROUPS = 5
MIN_UNNAMED_SUBJECTS = 10  # categories, for a column whose name does not suggest subjects
MIN_SHARE_IN_GROUPS = 0.02  # of the rows, that share their identifier with another row
MAX_CANDIDATES = 3  # of subject columns, and again of time columns
MAX_LAG = 3  # rows at most this far apart in order count as following each other
PROBE_BLOCKS = 10
QUICK_CHECK_ROWS = 200

# A split is needed if the error under it is this many times the error with shuffled folds.
NAMED_SUBJECT_ERROR_RATIO = 1.05
UNNAMED_SUBJECT_ERROR_RATIO = 1.5
TIME_ERROR_RATIO = 1.15
BLOCKS_ERROR_RATIO = 2.0

DRIFT_STANDARD_ERRORS = SIGNIFICANT_STANDARD_ERRORS + 0.5
MIN_DRIFT_SHARE = 0.02  # of the quick kNN's squared error, that the rows just before explain


@dataclass(frozen=True)
class Dependence:
    """Why the rows must not be shuffled, and the folds to use instead."""

    reason: str
    folds: Folds
    key: dict[str, str]  # the `validation` setting that asks for the same folds
    columns: list[str] = field(default_factory=list)  # features that now only split the folds


def find_dependence(evidence: Evidence, seed: int, jobs: int, thorough: bool) -> Dependence | None:
    """Find a reason not to shuffle the rows.

    Unless `thorough`, only identifiers and columns that look like a subject or a time are tried.
    """
    table = evidence.table
    if by_identifier := _find_repeating_identifier(table, seed):
        return by_identifier
    if len(table) <= TINY_ROWS or table.has_texts:
        return None
    if table.has_columns:
        if by_subject := _find_subjects(evidence, seed, jobs, thorough):
            return by_subject
        if by_time := _find_change_over_time(evidence, jobs):
            return by_time
    return _find_similar_runs(table, jobs) if thorough else None


def _split_by_groups(
    table: Table, name: str, codes: Ints, seed: int, drop_column: bool
) -> Dependence | None:
    """Make folds that keep rows with equal codes together, if the codes could be subjects."""
    # A row with a missing code is a group of its own.
    codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    groups, _ = pd.factorize(codes)
    sizes = np.bincount(groups)
    if len(sizes) < MIN_GROUPS or np.mean(sizes[groups] > 1) < MIN_SHARE_IN_GROUPS:
        return None
    if table.classes:  # a group that is a whole class names that class, and no subject
        groups_in_class = pd.Series(groups).groupby(table.target).transform("nunique")
        if np.mean(groups_in_class == 1) > 0.5:
            return None
    return Dependence(
        reason=f"'{name}' repeats ({len(sizes):,} values in {len(table):,} rows)",
        folds=group_folds(table, groups, name, AUTO_FOLDS, seed, auto_repeats(len(table))),
        key={"method": "group", "column": name},
        columns=[name] if drop_column else [],
    )


def _find_repeating_identifier(table: Table, seed: int) -> Dependence | None:
    """Group by the coarsest identifier that repeats: a patient's group holds all her visits."""
    identifiers = table.identifiers
    for name in sorted(identifiers, key=lambda name: len(pd.unique(identifiers[name]))):
        if dependence := _split_by_groups(table, name, identifiers[name], seed, drop_column=False):
            return dependence
    return None


def _find_subjects(evidence: Evidence, seed: int, jobs: int, thorough: bool) -> Dependence | None:
    """Find a feature that says which subject a row is of, where shuffling flatters the score."""
    table = evidence.table
    for name, codes in _subject_candidates(evidence, thorough):
        drop_column = not _is_declared_feature(evidence, name)
        dependence = _split_by_groups(table, name, codes, seed, drop_column)
        if not dependence:
            continue
        if SUBJECT_NAME.search(name):
            probe = Probe(table, jobs)
            error_ratio = NAMED_SUBJECT_ERROR_RATIO
        else:
            # Under any other name, the other columns must tell which subject a row is of.
            probe = Probe(table.without_columns([name]), jobs)
            error_ratio = UNNAMED_SUBJECT_ERROR_RATIO
            nearest_has_same_code = codes[probe.neighbours[:, 0]] == codes[probe.asked]
            if np.mean(nearest_has_same_code) <= 0.5:
                continue
        if _shuffling_flatters(probe, dependence.folds, error_ratio):
            return dependence
    return None


def _is_declared_feature(evidence: Evidence, name: str) -> bool:
    columns = evidence.table.schema.features
    return any(column.name == name and evidence.is_declared_feature(column) for column in columns)


def _subject_candidates(evidence: Evidence, thorough: bool) -> Iterator[tuple[str, Ints]]:
    """Yield the name and codes of columns named like a subject, then of those with many values."""
    columns = evidence.table.schema.features
    if len(columns) <= 1:
        return
    named = []
    unnamed = []
    for position, column in enumerate(columns):
        if column.kind in ("number", "category") and SUBJECT_NAME.search(column.name):
            named.append(position)
        elif thorough and len(column.categories) >= MIN_UNNAMED_SUBJECTS:
            unnamed.append(position)
    unnamed.sort(key=lambda position: -len(columns[position].categories))
    for position in (named + unnamed)[:MAX_CANDIDATES]:
        values = evidence.table.features[:, position]
        has_fractions = (values % 1 > 0).any()
        if not has_fractions:
            codes, _ = pd.factorize(values)
            yield columns[position].name, codes


def _shuffling_flatters(probe: Probe, folds: Folds, error_ratio: float) -> bool:
    """Compare the error under the folds with that under random folds of the same sizes."""
    first_repeat = Folds(folds.method, "", folds.assignment[:1], folds.units)
    shuffled_assignment = np.random.default_rng(0).permutation(folds.assignment[0])
    shuffled = Folds(folds.method, "", shuffled_assignment[None], folds.units)
    return flatters(probe.errors(shuffled), probe.errors(first_repeat), error_ratio)


def _find_change_over_time(evidence: Evidence, jobs: int) -> Dependence | None:
    """Find a time such that the past predicts the future worse than shuffled rows do."""
    table = evidence.table
    for names, times in list(find_time_columns(evidence))[:MAX_CANDIDATES]:
        _, time_ranks = np.unique(np.nan_to_num(times, nan=-np.inf), return_inverse=True)
        if time_ranks.max() < MIN_GROUPS:
            continue
        quoted_names = joined(map(repr, names))
        folds = time_folds(time_ranks, quoted_names, AUTO_FOLDS)
        has_other_columns = len(evidence.columns) > len(names)
        probe = Probe(table.without_columns(names if has_other_columns else []), jobs)
        if not (_shuffling_flatters(probe, folds, TIME_ERROR_RATIO) or _drifts(probe, time_ranks)):
            continue
        reason = f"the rows change with the time ({quoted_names})"
        if len(names) > 1:
            # A month or an hour comes round again, and so stays a feature. A date never does.
            return Dependence(reason, folds, {"method": "auto"})
        name = names[0]
        drop_column = has_other_columns and not _is_declared_feature(evidence, name)
        dropped = [name] if drop_column else []
        return Dependence(reason, folds, {"method": "time", "column": name}, dropped)
    return None


def _drifts(probe: Probe, time_ranks: Ints) -> bool:
    """Say whether rows near in time have like residuals, which a model could use to cheat."""
    tie_breakers = np.random.default_rng(0).random(len(probe.asked))
    time_order = np.lexsort((tie_breakers, time_ranks[probe.asked]))
    residuals = probe.residuals()[time_order]
    preceding = sum(residuals[MAX_LAG - lag : -lag] for lag in range(1, MAX_LAG + 1))
    products = (residuals[MAX_LAG:] * preceding).sum(axis=1)
    covariation = products.sum()
    is_significant = covariation > DRIFT_STANDARD_ERRORS * np.linalg.norm(products)
    if not is_significant:
        return False
    threshold = MIN_DRIFT_SHARE * np.square(residuals).sum() * np.square(preceding).sum()
    return bool(covariation**2 > threshold)


def _find_similar_runs(table: Table, jobs: int) -> Dependence | None:
    """Find out whether rows that follow each other are so alike that they must stay in blocks."""
    _, first_copies = np.unique(duplicate_groups(table), return_index=True)
    distinct = table.take(first_copies)
    if table.has_columns:
        # In a table that is merely sorted, adjacent rows are alike only in the sorted columns.
        sorted_names = _sorted_columns(distinct)
        if len(sorted_names) == len(table.schema.features):
            return None
        if sorted_names:
            distinct = distinct.without_columns(sorted_names)
    if len(distinct) <= TINY_ROWS:
        return None
    probe = Probe(distinct, jobs)
    if _share_with_adjacent_neighbour(probe, distinct) <= 0.5:
        return None
    if not _shuffling_flatters(probe, block_folds(distinct, PROBE_BLOCKS), BLOCKS_ERROR_RATIO):
        return None
    reason = "rows that follow each other in the file are near twins"
    return Dependence(reason, block_folds(table, AUTO_FOLDS), {"method": "blocks"})


def _share_with_adjacent_neighbour(probe: Probe, table: Table) -> float:
    """Find the share of rows whose nearest neighbour stands just before or after them."""
    target = table.target
    labels = target if table.classes else np.zeros(len(target), np.int64)
    position_in_class = positions_within_strata(labels)
    nearest = probe.neighbours[:, 0]
    is_adjacent = np.abs(position_in_class[nearest] - position_in_class[probe.asked]) <= MAX_LAG
    if table.classes or _is_sorted(target, table):
        is_adjacent &= target[nearest] == target[probe.asked]
    return float(is_adjacent.mean())


def _sorted_columns(table: Table) -> list[str]:
    columns = zip(table.schema.features, table.features.T, strict=True)
    return [column.name for column, values in columns if _is_sorted(values, table)]


def _is_sorted(values: Floats, table: Table) -> bool:
    """Say whether values only rise or only fall, down the table or within each class."""
    # The first rows nearly always settle it, which saves a pass over the whole column.
    for rows in (slice(QUICK_CHECK_ROWS), slice(None)):
        steps = np.diff(values[rows])
        if table.classes:
            steps = steps[np.diff(table.target[rows]) == 0]
        if (steps > 0).any() and (steps < 0).any():
            return False
    return True
