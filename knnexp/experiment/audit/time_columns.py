"""Finds the columns that may tell the time. Only evidence from their values makes a clock."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knnexp.data.derived.calendar import days_of
from knnexp.data.splitters import joint_ranks
from knnexp.experiment.audit.finding import Evidence
from knnexp.experiment.audit.split import Split
from knnexp.messages import joined
from knnexp.utils.arrays import Floats

TIME_NAME = re.compile(r"(?i)time|timestamp|datetime|date|day|week|period|year")
BIRTH_NAME = re.compile(r"(?i)birth|born|dob|built")  # such a date describes a row, like an age
WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
MIN_DISTINCT_TIMES = 6
MIN_DATED_SHARE = 0.9
MAX_CLOCKS = 3


class DatePart(NamedTuple):
    """A part of a date that may have a column of its own. Its values start from 0 or above."""

    name_pattern: str
    max_value: int


YEAR = DatePart(r"year|yr|yyyy|jahr|año|ano|année|annee|anno", 2200)
QUARTER = DatePart(r"quarter|qtr", 4)
MONTH = DatePart(r"month|mo|mnth|mon|mm|monat|mes|mês|mois|mese", 12)
WEEK = DatePart(r"week|wk|woche|semana|semaine", 53)
DAY = DatePart(r"day|dd|tag|día|dia|jour|giorno", 366)
HOUR = DatePart(r"hour|hr|hh|stunde|hora|heure|ora", 24)
MINUTE = DatePart(r"minute|min|minuto", 60)
DATE_PARTS = (YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE)


def find_clocks(evidence: Evidence) -> list[Split]:
    """List the splits by time that a table allows, those with the best evidence first."""
    clocks: list[Split] = []
    for names, parts, is_evident in _possible_times(evidence):
        is_known = any(set(names) <= set(clock.columns) for clock in clocks)
        if is_known or BIRTH_NAME.search(names[0]):
            continue
        ranks = joint_ranks(parts)
        is_dated = np.mean(~np.isnan(parts[0])) >= MIN_DATED_SHARE
        if is_dated and ranks.max() + 1 >= MIN_DISTINCT_TIMES:
            reason = f"the rows change with the time ({joined(map(repr, names))})"
            clocks.append(Split("time", names, ranks, may_lead=is_evident, reason=reason))
        if len(clocks) == MAX_CLOCKS:
            break
    return clocks


def _possible_times(evidence: Evidence) -> Iterator[tuple[list[str], list[Floats], bool]]:
    """Yield each possible time's columns and their values, with whether those show it to be one."""
    table = evidence.table
    columns = evidence.columns if table.has_columns else []
    dates = dict(table.left_out_dates)
    numbers = {}
    for column, sample in columns:
        if days_of(column, sample) is not None:
            dates[column.name] = table.column(column.name)
        elif column.kind == "number" and not np.isnan(sample).all():
            numbers[column.name] = sample[~np.isnan(sample)]
    for name, days in dates.items():
        if np.fmax.reduce(days) - np.fmin.reduce(days) > 1:  # more than a time of day
            yield [name], [days], True
    for names in _dates_in_parts(numbers):
        yield names, [table.column(name) for name in names], True
    for name in numbers:
        if TIME_NAME.fullmatch(name):
            yield [name], [table.column(name)], False


def _dates_in_parts(numbers: dict[str, Floats]) -> Iterator[list[str]]:
    """Yield the parts of each date that has several columns, from the year down.

    Parts belong together if the rest of their names is the same, as in Year_Sold and Mo_Sold.
    """
    parts_by_stem: dict[tuple[str, ...], dict[DatePart, str]] = defaultdict(dict)
    for name, values in numbers.items():
        words = [word.lower() for word in WORD_BOUNDARY.split(name) if word]
        for part in DATE_PARTS:
            stem = tuple(word for word in words if not re.fullmatch(part.name_pattern, word))
            if len(stem) < len(words) and _fits(part, values):
                parts_by_stem[stem].setdefault(part, name)
    for name_of_part in parts_by_stem.values():
        if YEAR in name_of_part and name_of_part.keys() & {QUARTER, MONTH, WEEK}:
            yield [name_of_part[part] for part in DATE_PARTS if part in name_of_part]


def _fits(part: DatePart, values: Floats) -> bool:
    return bool(0 <= values.min() <= values.max() <= part.max_value and not (values % 1).any())
