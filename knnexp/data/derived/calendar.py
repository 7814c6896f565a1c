"""The calendar parts of a date: its hour, its weekday and its season."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from knnexp.data.read.typed_cells import SECONDS_PER_DAY, days_since_1970
from knnexp.data.schema import Column
from knnexp.utils.arrays import Floats

MIN_UNIX_SECONDS = 6e8  # in 1989
MAX_UNIX_SECONDS = 2.5e9  # in 2049
UNIX_TICKS_PER_SECOND = (1, 1e3, 1e6, 1e9)
MIN_COMPACT_DATE = 1900_01_01
MAX_COMPACT_DATE = 2199_12_31

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
FIRST_WEEKDAY = 3  # 1 January 1970 was a Thursday
DAYS_PER_YEAR = 365.2425
MIN_DAYS_FOR_HOURS = 2
MIN_DAYS_FOR_WEEKDAYS = 14
MAX_STEP_FOR_WEEKDAYS = 3  # days; the weekday of a weekly or monthly date says nothing
MIN_DAYS_FOR_SEASONS = 366
MAX_STEP_FOR_SEASONS = 200


def _hour(days: Floats) -> Floats:
    seconds = np.round(days % 1 * SECONDS_PER_DAY) % SECONDS_PER_DAY
    return np.asarray(seconds / 3600)


def _weekday(days: Floats) -> Floats:
    return np.asarray((np.floor(days) + FIRST_WEEKDAY) % 7)


def _season_angle(days: Floats) -> Floats:
    return 2 * np.pi * np.floor(days) / DAYS_PER_YEAR


# A sine and a cosine together put midnight beside 23:00, and December beside January. They are
# rounded, since stored runs check their bits. The keys are stored too.
CALENDAR_PARTS: dict[str, Callable[[Floats], Floats]] = {
    "hour": _hour,
    "hour (sine)": lambda days: np.sin(_hour(days) * np.pi / 12).round(6),
    "hour (cosine)": lambda days: np.cos(_hour(days) * np.pi / 12).round(6),
    "weekday": _weekday,
    "weekend": lambda days: _weekday(days) // 5,
    "season (sine)": lambda days: np.sin(_season_angle(days)).round(6),
    "season (cosine)": lambda days: np.cos(_season_angle(days)).round(6),
}
SEASON_PARTS = ("season (sine)", "season (cosine)")


def calendar_columns(source: Column, days: Floats) -> list[Column]:
    """Describe the parts of a date that come round often enough in these days to be learnt."""
    days = days[~np.isnan(days)]
    span = np.ptp(days)
    step = np.median(np.diff(np.unique(np.floor(days)))) if span >= 1 else np.inf
    parts = []
    if np.ptp(_hour(days)) > 1 and span >= MIN_DAYS_FOR_HOURS:
        parts += ["hour", "hour (sine)", "hour (cosine)"]
    if span >= MIN_DAYS_FOR_WEEKDAYS and step <= MAX_STEP_FOR_WEEKDAYS:
        parts += ["weekday", "weekend"]
    if span >= MIN_DAYS_FOR_SEASONS and step <= MAX_STEP_FOR_SEASONS:
        parts += SEASON_PARTS
    return [_part_column(source, part) for part in parts]


def _part_column(source: Column, part: str) -> Column:
    noun, _, wave = part.partition(" ")
    return Column(
        name=f"{noun} of {source.name} {wave}".strip(),
        kind="category" if part == "weekday" else "number",
        categories=WEEKDAYS if part == "weekday" else [],
        weight=source.weight,
        gaps=source.gaps,
        source=source.name,
        part=part,
    )


def calendar_values(column: Column, source: Column, source_values: Floats) -> Floats:
    """Compute one calendar part from its source's values."""
    days = days_of(source, source_values)
    if days is None:  # new rows may have no time at all, or one that is not Unix time
        return np.full(len(source_values), np.nan)
    assert column.part
    return CALENDAR_PARTS[column.part](days) + 0.0  # with no -0.0


def days_of(column: Column, values: Floats) -> Floats | None:
    """Convert a column to days since 1970, if it is a date, Unix time, or such as 20230101."""
    present = values[~np.isnan(values)]
    if not len(present) or column.kind not in ("date", "number") or column.source:
        return None
    if column.kind == "date":
        return values
    lowest = present.min()
    highest = present.max()
    for ticks in UNIX_TICKS_PER_SECOND:
        if MIN_UNIX_SECONDS * ticks < lowest and highest < MAX_UNIX_SECONDS * ticks:
            return values / (ticks * SECONDS_PER_DAY)
    if MIN_COMPACT_DATE <= lowest <= highest <= MAX_COMPACT_DATE and not (present % 1).any():
        dates = pd.to_datetime(pd.Series(values), format="%Y%m%d", errors="coerce")
        if dates.count() == len(present):
            return days_since_1970(dates.to_numpy())
    return None
