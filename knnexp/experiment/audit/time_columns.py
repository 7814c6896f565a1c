"""Finds the columns that may tell the time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knnexp.experiment.audit.finding import Evidence
from knnexp.utils.arrays import Floats

MIN_UNIX_SECONDS = 3e8  # in 1979
MAX_UNIX_SECONDS = 4e9  # in 2096
UNIX_TICKS_PER_SECOND = (1, 1e3, 1e6, 1e9)
TIME_NAME = re.compile(r"(?i)t|ts|time|timestamp|datetime|date|day|week|period|epoch")
WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
MAX_DAYS_IN_MONTH = 31


class DatePart(NamedTuple):
    """A part of a date that may have a column of its own. Its values start from 0 or above."""

    name_pattern: str
    max_value: int


YEAR = DatePart(r"year|yr|yyyy|jahr|año|ano|année|annee|anno", 2200)
MONTH = DatePart(r"month|mo|mnth|mon|mm|monat|mes|mês|mois|mese", 12)
DAY = DatePart(r"day|dd|tag|día|dia|jour|giorno", 366)
HOUR = DatePart(r"hour|hr|hh|stunde|hora|heure|ora", 24)
MINUTE = DatePart(r"minute|min|minuto", 60)
DATE_PARTS = (YEAR, MONTH, DAY, HOUR, MINUTE)
# The parts are joined as digits in this base, which exceeds the values of all but the year.
DATE_PART_BASE = 400.0


def find_time_columns(evidence: Evidence) -> Iterator[tuple[list[str], Floats]]:
    """Yield each possible time: its columns, and a number for every row that rises with it.

    Dates come first, then a date that is spread over several columns, and then plain numbers.
    """
    table = evidence.table
    positions = {column.name: position for position, column in enumerate(table.schema.features)}
    column_of_part: dict[DatePart, str] = {}
    numeric_times = []
    for column, sample in evidence.columns:
        values = sample[~np.isnan(sample)]
        if not len(values):
            continue
        if column.kind == "date" and np.ptp(values) > 1:  # more than a time of day
            yield [column.name], table.features[:, positions[column.name]]
        elif column.kind == "number":
            if _is_numeric_time(column.name, values):
                numeric_times.append(column.name)
            for part in _matching_date_parts(column.name, values):
                column_of_part.setdefault(part, column.name)

    if YEAR in column_of_part and MONTH in column_of_part:
        names = [column_of_part[part] for part in DATE_PARTS if part in column_of_part]
        digits = table.features[:, [positions[name] for name in names]]
        digit_values = DATE_PART_BASE ** -np.arange(len(names))
        yield names, digits @ digit_values
    for name in numeric_times:
        yield [name], table.features[:, positions[name]]


def _is_numeric_time(name: str, values: Floats) -> bool:
    """Say whether one numeric column looks like a whole time, by its values or by its name."""
    if _are_unix_times(values) or _are_compact_dates(values):
        return True
    # With few different values, a "day" may be the day of the month.
    return bool(TIME_NAME.fullmatch(name)) and len(np.unique(values)) > MAX_DAYS_IN_MONTH


def _matching_date_parts(name: str, values: Floats) -> Iterator[DatePart]:
    """Yield the parts of a date that suit both a word of a column's name and its values."""
    words = [word.lower() for word in WORD_BOUNDARY.split(name)]
    lowest = values.min()
    highest = values.max()
    for part in DATE_PARTS:
        is_in_range = 0 <= lowest <= highest <= part.max_value
        if is_in_range and any(re.fullmatch(part.name_pattern, word) for word in words):
            yield part


def _are_unix_times(values: Floats) -> bool:
    lowest = values.min()
    highest = values.max()
    return any(
        MIN_UNIX_SECONDS * ticks < lowest and highest < MAX_UNIX_SECONDS * ticks
        for ticks in UNIX_TICKS_PER_SECOND
    )


def _are_compact_dates(values: Floats) -> bool:
    """Say whether all the values are dates written like 20230101."""
    if not 19e6 < values.min() <= values.max() < 22e6:
        return False
    month = values // 100 % 100
    day = values % 100
    is_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= MAX_DAYS_IN_MONTH)
    return bool(is_date.all())
