"""Dates as days since 1970, with one format for a whole column."""

import re
from datetime import date

import numpy as np
import pandas as pd

from knnexp.data.read.cells import Distinct, matches
from knnexp.data.read.typed_cells import Arrow, days_since_1970, typed_values
from knnexp.data.schema import Column
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Floats, Mask

ISO = "ISO8601"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
CLOCK = r"(?:,? |T)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AaPp][Mm])?"
DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d\d-(?:0[1-9]|1[0-2])|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?"
    rf"|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d|\d\d?[- ]{MONTH}[- ]\d\d(?:\d\d)?"
    rf"|{MONTH} (?:\d\d?,? )?\d{{4}}"
)
TIME_OF_DAY = r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d)?(?: ?[AaPp][Mm])?"
COMPACT_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
LIKE_DATE = (
    rf"(?:(?:{DAY})(?:{CLOCK})?|{COMPACT_DAY}T\d{{4,6}})(?:Z| UTC| ?[-+]\d\d(?::?\d\d)?)?"
    rf"|{TIME_OF_DAY}"
)
DAY_AND_MONTH = ["%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m.", "%d %b ", "%d %B ", "%d-%b-"]
FORMATS = [
    *(ISO, "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y-%m-%d", "%H:%M", "%H:%M:%S"),
    *("%I:%M %p", "%I:%M%p", "%I:%M:%S %p", "%I:%M:%S%p"),
    *(start + year for start in DAY_AND_MONTH for year in ("%Y", "%y")),
    *("%b %d, %Y", "%b %d %Y", "%b %Y", "%B %d, %Y", "%B %d %Y", "%B %Y"),
]
MAX_SAMPLED_TEXTS = 200  # on which every format is tried
LAST_STRPTIME_YEAR = 2068  # which has people born in '55 born in 2055
MAX_YEARS_AHEAD = 15  # that rows to predict may lie past the training rows


def like_dates(texts: Arrow) -> Mask:
    """Find the texts that look like a date or a time of day."""
    return matches(texts, LIKE_DATE)


def read_dates(
    column: Distinct, present: Mask, given_format: str | None, trained: Column | None
) -> tuple[Column, Floats]:
    """Describe a column of dates, and read each distinct cell. `trained` settles 01/02/2024."""
    description = trained.model_copy() if trained else Column(name=column.name, kind="date")
    days = np.where(present, typed_values(column.originals, "days"), np.nan)
    is_text = present & np.isnan(days)
    date_format = description.date_format or ISO
    if is_text.any():
        texts = pd.Series(column.texts.filter(is_text).to_pylist(), dtype=object)
        date_format, text_days = _best_reading(column, is_text, texts, given_format, description)
        if not trained and "%y" in date_format:
            text_days = _parse_days(texts, date_format, _likeliest_last_year(texts, date_format))
        days[is_text] = text_days
    if not trained and present.any():
        description.last_year = _last_year_for_new_rows(days, date_format)
    if "%y" in date_format:
        years = f"{description.last_year - 99} to {description.last_year}"
        column.notify(f"dates are read as {date_format}, with years from {years}.")
    description.date_format = date_format
    return description, days


def _last_year_for_new_rows(days: Floats, date_format: str) -> int:
    """Choose the latest year that two digits will stand for, given the training dates."""
    extremes = np.floor(np.nanpercentile(days, [0, 100])).astype("M8[D]").astype("M8[Y]")
    earliest, latest = (1970 + extremes.astype(int)).tolist()
    last_year: int = min(max(date.today().year, latest + MAX_YEARS_AHEAD), LAST_STRPTIME_YEAR)
    if "%y" in date_format:
        last_year = min(last_year, earliest + 99)
    return last_year


def _best_reading(
    column: Distinct, is_text: Mask, texts: pd.Series, given_format: str | None, description: Column
) -> tuple[str, Floats]:
    """Find the format that reads every text. Raise if none does, or if two that do disagree."""
    expected = given_format or description.date_format or ISO
    last_year = description.last_year
    readings = {expected: _parse_days(texts, expected, last_year)}
    if np.isnan(readings[expected]).any() and (description.date_format or not given_format):
        for date_format in _promising_formats(texts, last_year):
            readings[date_format] = _parse_days(texts, date_format, last_year)
    best = max(readings, key=lambda date_format: np.isfinite(readings[date_format]).sum())
    at_fault = is_text.copy()
    at_fault[is_text] = np.isnan(readings[best])
    if at_fault.any():
        raise column.error(
            at_fault,
            f"is not a date in the column's format ({best}). Write it as one, set"
            " `date_format`, or list the column under `categorical` or `ignore`.",
        )
    if best not in (expected, ISO):
        for other, days in readings.items():
            at_fault[is_text] = days != readings[best]
            if np.isfinite(days).all() and at_fault.any():
                choice = f'Set `date_format: "{best}"` or `date_format: "{other}"`.'
                raise column.error(at_fault, f"could be more than one date. {choice}")
    return best, readings[best]


def _promising_formats(texts: pd.Series, last_year: int) -> list[str]:
    """List the formats that read the most of the first texts."""
    sample = texts[:MAX_SAMPLED_TEXTS]
    read_counts = {
        date_format: np.isfinite(_parse_days(sample, date_format, last_year)).sum()
        for date_format in FORMATS
    }
    highest = max(read_counts.values())
    return [date_format for date_format, count in read_counts.items() if count == highest]


def _likeliest_last_year(texts: pd.Series, date_format: str) -> int:
    """Take two digits for a past year, unless the dates lie far closer together otherwise."""
    today = date.today()
    past_year = today.year
    if _parse_days(texts, date_format, today.year).max() > (today - date(1970, 1, 1)).days:
        past_year -= 1
    span_in_past = np.ptp(_parse_days(texts, date_format, past_year))
    span_with_future = np.ptp(_parse_days(texts, date_format, LAST_STRPTIME_YEAR))
    return LAST_STRPTIME_YEAR if 2 * span_with_future < span_in_past else past_year


def _parse_days(texts: pd.Series, date_format: str, last_year: int) -> Floats:
    """Parse texts as days since 1970, with NaN where they do not fit the format.

    Unless the format says how the time of day is written, any usual way will do.
    """
    seconds: Floats | float = 0
    if date_format == ISO:
        texts = _with_time_zones(texts)
    elif not re.search("%[HI]", date_format) and texts.str.contains(":").any():
        seconds = _seconds_since_midnight(texts)
        texts = texts.str.replace(CLOCK + "$", "", regex=True)
    try:
        times = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise KnnexpError(f"`date_format` is not a format like %d/%m/%Y: {error}") from None
    if "%y" in date_format:
        times = times.mask(times.dt.year > last_year, times - pd.DateOffset(years=100))
    return days_since_1970(times.dt.tz_localize(None).to_numpy(), seconds)


def _with_time_zones(texts: pd.Series) -> pd.Series:
    """Mark ISO times with no zone as UTC, since pandas 2 gives them that of the cell before."""
    starts_like_iso = texts.str.match(rf"\d{{4}}-|{COMPACT_DAY}")
    texts = texts.str.removesuffix(" UTC").where(starts_like_iso)
    texts = texts.mask(texts.str.contains(r"[T ][\d:.]+$", na=False), texts + "Z")
    return texts.mask(texts.str.fullmatch(r"\d{4}-?\d\d-?\d\d", na=False), texts + "T00Z")


def _seconds_since_midnight(texts: pd.Series) -> Floats:
    """Read the time of day that ends each text: 0 if there is none, and NaN if it is impossible."""
    clock = texts.str.extract(CLOCK + "$")
    hour, minute, second = clock[[0, 1, 2]].astype(float).fillna(0).to_numpy().T
    am_or_pm = clock[3].fillna("").astype(str).str.lower().to_numpy()
    hour = np.where(am_or_pm == "", hour, hour % 12 + np.where(am_or_pm == "pm", 12, 0))
    return np.where((hour <= 24) & (minute < 60), 3600 * hour + 60 * minute + second, np.nan)
