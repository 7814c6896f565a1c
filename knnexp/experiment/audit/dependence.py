"""Rows that are not independent: those of one subject, of one period, or next to each other.

Names only find candidates. A quick kNN under both splits then says whether shuffling flatters.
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
from knnexp.data.splitters import places_within
from knnexp.data.table import Table
from knnexp.experiment.audit.finding import Evidence
from knnexp.experiment.audit.probe import CLEAR, Probe, flatters
from knnexp.experiment.audit.time_columns import clocks
from knnexp.messages import joined
from knnexp.utils.arrays import Floats, Ints

SUBJECT = re.compile(
    r"(?i)(^|[\W_])(person|patient|subject|participant|speaker|specimen|individual|animal|donor"
    r"|user|customer|client|student|household|session|writer|author)s?[\W_\d]*(name)?$"
)
FEWEST_GROUPS, MANY_GROUPS, MOST_TRIED = 5, 10, 3
REPEATING = 0.02  # of the rows share their identifier
NEAR_PLACES, PROBED_BLOCKS = 3, 10
# So many times the shuffled error, under the other split:
NAMED_TIMES, UNNAMED_TIMES, TIME_TIMES, BLOCKS_TIMES = 1.05, 1.5, 1.15, 2.0
DRIFT_SHARE = 0.02  # of the plain kNN's error, that the rows just before and after explain


@dataclass(frozen=True)
class Dependence:
    reason: str
    folds: Folds
    key: dict[str, str]  # the `validation` that asks for the same
    columns: list[str] = field(default_factory=list)  # features that now only split the folds


def find_dependence(evidence: Evidence, seed: int, jobs: int, thorough: bool) -> Dependence | None:
    """Unless `thorough`, only columns that say so themselves are tried."""
    table = evidence.table
    found = _by_identifier(table, seed)
    if found or len(table) <= TINY_ROWS or table.kind == "text":
        return found
    if table.kind == "dense":
        found = _by_subject(evidence, seed, jobs, thorough) or _by_time(evidence, jobs)
    return found or (_by_blocks(table, jobs) if thorough else None)


def _grouped(table: Table, name: str, codes: Ints, seed: int, drop: bool) -> Dependence | None:
    groups = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    sizes = np.bincount(groups)
    if len(sizes) < FEWEST_GROUPS or np.mean(sizes[groups] > 1) < REPEATING:
        return None
    if table.classes:  # a group that is a whole class names that class, and no subject
        per_class = pd.Series(groups).groupby(table.target).transform("nunique")
        if np.mean(per_class == 1) > 0.5:
            return None
    folds = group_folds(table, groups, name, AUTO_FOLDS, seed, auto_repeats(len(table)))
    reason = f"'{name}' repeats ({len(sizes):,} values in {len(table):,} rows)"
    return Dependence(reason, folds, {"method": "group", "column": name}, [name] * drop)


def _by_identifier(table: Table, seed: int) -> Dependence | None:
    """Of several, the coarsest: a patient holds her visits."""
    coarsest_first = sorted(table.identifiers.items(), key=lambda item: len(pd.unique(item[1])))
    return next(
        filter(None, (_grouped(table, *item, seed, False) for item in coarsest_first)), None
    )


def _by_subject(evidence: Evidence, seed: int, jobs: int, thorough: bool) -> Dependence | None:
    table = evidence.table
    for name, codes in _subjects(evidence, thorough):
        if not (found := _grouped(table, name, codes, seed, not _is_meant(evidence, name))):
            continue
        is_named = bool(SUBJECT.search(name))
        # Under any other name, the other columns must tell which subject a row is of.
        probe = Probe(table if is_named else table.without_columns([name]), jobs)
        tells = is_named or np.mean(codes[probe.neighbours[:, 0]] == codes[probe.asked]) > 0.5
        times = NAMED_TIMES if is_named else UNNAMED_TIMES
        if tells and _shuffling_flatters(probe, found.folds, times):
            return found
    return None


def _is_meant(evidence: Evidence, name: str) -> bool:
    return any(c.name == name and evidence.is_meant(c) for c in evidence.table.schema.features)


def _subjects(evidence: Evidence, thorough: bool) -> Iterator[tuple[str, Ints]]:
    features = list(enumerate(evidence.table.schema.features))
    named = [
        (j, c) for j, c in features if c.kind in ("number", "category") and SUBJECT.search(c.name)
    ]
    many = [(j, c) for j, c in features if len(c.categories) >= MANY_GROUPS and (j, c) not in named]
    many.sort(key=lambda pair: -len(pair[1].categories))
    for place, column in (named + many * thorough)[:MOST_TRIED] if len(features) > 1 else []:
        values = evidence.table.features[:, place]
        if not (values % 1 > 0).any():
            yield column.name, pd.factorize(values)[0]


def _shuffling_flatters(probe: Probe, folds: Folds, times: float) -> bool:
    """Against folds of the same sizes, drawn at random."""
    honest = Folds(folds.method, "", folds.assignment[:1], folds.units)
    drawn = np.random.default_rng(0).permutation(folds.assignment[0])
    easy = Folds(folds.method, "", drawn[None], folds.units)
    return flatters(probe.errors(easy), probe.errors(honest), times)


def _by_time(evidence: Evidence, jobs: int) -> Dependence | None:
    table = evidence.table
    for names, times in list(clocks(evidence))[:MOST_TRIED]:
        ranks = np.unique(np.nan_to_num(times, nan=-np.inf), return_inverse=True)[1]
        if ranks.max() < FEWEST_GROUPS:
            continue
        clock, others = joined(map(repr, names)), len(evidence.columns) > len(names)
        folds, probe = (
            time_folds(ranks, clock, AUTO_FOLDS),
            Probe(table.without_columns(names * others), jobs),
        )
        if _shuffling_flatters(probe, folds, TIME_TIMES) or _drifts(probe, ranks):
            # A month or an hour comes round again, and stays a feature. A date never does.
            drop = len(names) == 1 and others and not _is_meant(evidence, names[0])
            key = {"method": "time", "column": names[0]} if len(names) == 1 else {"method": "auto"}
            return Dependence(f"the rows change with the time ({clock})", folds, key, names * drop)
    return None


def _drifts(probe: Probe, ranks: Ints) -> bool:
    """Whether rows that are near in time err alike, which a model that sees the time would use."""
    ties = np.random.default_rng(0).random(len(probe.asked))
    own = probe.residuals()[np.lexsort((ties, ranks[probe.asked]))]
    before = sum(own[NEAR_PLACES - lag : -lag] for lag in range(1, NEAR_PLACES + 1))
    agreement = (own[NEAR_PLACES:] * before).sum(axis=1)
    is_clear = agreement.sum() > (CLEAR + 0.5) * np.linalg.norm(agreement)
    return bool(
        is_clear
        and agreement.sum() ** 2 > DRIFT_SHARE * np.square(own).sum() * np.square(before).sum()
    )


def _by_blocks(table: Table, jobs: int) -> Dependence | None:
    distinct = table.take(np.unique(duplicate_groups(table), return_index=True)[1])
    if table.kind == "dense":  # in a table that is merely sorted, neighbours share only that column
        in_order = [
            c.name
            for c, v in zip(table.schema.features, distinct.features.T, strict=True)
            if _is_sorted(v, distinct)
        ]
        if len(in_order) == len(table.schema.features):
            return None
        distinct = distinct.without_columns(in_order) if in_order else distinct
    if len(distinct) <= TINY_ROWS:
        return None
    probe, target = Probe(distinct, jobs), distinct.target
    places = places_within(target if table.classes else np.zeros(len(target), np.int64))
    nearest, asked = probe.neighbours[:, 0], probe.asked
    twins = np.abs(places[nearest] - places[asked]) <= NEAR_PLACES
    if table.classes or _is_sorted(target, distinct):
        twins &= target[nearest] == target[asked]
    if twins.mean() <= 0.5 or not _shuffling_flatters(
        probe, block_folds(distinct, PROBED_BLOCKS), BLOCKS_TIMES
    ):
        return None
    reason = "rows that follow each other in the file are near twins"
    return Dependence(reason, block_folds(table, AUTO_FOLDS), {"method": "blocks"})


def _is_sorted(values: Floats, table: Table) -> bool:
    """Down the table, or within each class. The first rows nearly always settle it."""
    for rows in (slice(200), slice(None)):
        steps = np.diff(values[rows])
        steps = steps[np.diff(table.target[rows]) == 0] if table.classes else steps
        if (steps > 0).any() and (steps < 0).any():
            return False
    return True
