"""Dates as days since 1970, with one format for a whole column."""

import re

import numpy as np
import pandas as pd

from knnexp.data.read.cells import Arrow, Distinct, matches
from knnexp.engine.arrays import Flags, Floats
from knnexp.messages import KnnexpError, Notice

ISO = "ISO8601"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
CLOCK = r"(?:,? |T)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AaPp][Mm])?"
DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d\d-(?:0[1-9]|1[0-2])|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?"
    rf"|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d|\d\d?[- ]{MONTH}[- ]\d\d(?:\d\d)?"
    rf"|{MONTH} (?:\d\d?,? )?\d{{4}}"
)
TIME_OF_DAY = r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d)?"
LIKE_DATE = rf"(?:{DAY})(?:{CLOCK})?(?:Z| UTC| ?[-+]\d\d(?::?\d\d)?)?|{TIME_OF_DAY}"
YEARLESS = ["%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m.", "%d %b ", "%d %B ", "%d-%b-"]
FORMATS = [
    *(ISO, "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y-%m-%d", "%H:%M", "%H:%M:%S"),
    *(start + year for start in YEARLESS for year in ("%Y", "%y")),
    *(month + rest for month in ("%b", "%B") for rest in (" %d, %Y", " %d %Y", " %Y")),
]
TRIED_FIRST = 200
LAST_SHORT_YEAR = 2039  # strptime's own is 2068, which has people born in '55 born in 2055


def like_dates(texts: Arrow) -> Flags:
    return matches(texts, LIKE_DATE)


def read_dates(
    column: Distinct, present: Flags, given: str | None, trained: str | None = None
) -> tuple[Floats, str | None]:
    """The value of each different text, and the format. `trained` settles 01/02/2024."""
    values = np.full(len(present), np.nan)
    if not present.any():
        return values, trained
    texts = pd.Series(column.texts.filter(present).to_pylist(), dtype=object)
    first = given or trained or ISO
    readings = {first: _days(texts, first)}
    if np.isnan(readings[first]).any() and (trained or not given):
        fits = {form: np.isfinite(_days(texts[:TRIED_FIRST], form)).sum() for form in FORMATS}
        readings |= {
            form: _days(texts, form) for form in fits if fits[form] == max(fits.values()) > 0
        }
    best = max(readings, key=lambda form: np.isfinite(readings[form]).sum())
    values[present] = readings[best]
    if (bad := present & np.isnan(values)).any():
        raise column.error(
            bad,
            f"is not a date in the column's format ({best}). Write it as one, set"
            " `date_format`, or list the column under `categorical` or `ignore`.",
        )
    for form, days in readings.items():
        if best not in (first, ISO) and np.isfinite(days).all() and (days != readings[best]).any():
            differs = present.copy()
            differs[present] = days != readings[best]
            raise column.error(
                differs,
                f'could be more than one date. Set `date_format: "{best}"` or'
                f' `date_format: "{form}"`.',
            )
    if "%y" in best:
        years = f"{LAST_SHORT_YEAR - 99} to {LAST_SHORT_YEAR}"
        text = f"{column.place}: dates are read as {best}, with years from {years}."
        column.cells.notices.append(Notice(text))
    return values, best


def _days(texts: pd.Series, form: str) -> Floats:
    """Unless the format says how the time of day is written, any usual way will do."""
    if form == ISO:
        return _parse(texts.str.removesuffix(" UTC").where(texts.str.match(r"\d{4}-")), form)
    if re.search("%[HI]", form) or not texts.str.contains(":").any():
        return _parse(texts, form)
    clock = texts.str.extract(CLOCK + "$")
    hour, minute, second = clock[[0, 1, 2]].astype(float).fillna(0).to_numpy().T
    half = clock[3].fillna("").astype(str).str.lower().to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    seconds = np.where((hour <= 24) & (minute < 60), 3600 * hour + 60 * minute + second, np.nan)
    return _parse(texts.str.replace(CLOCK + "$", "", regex=True), form, seconds)


def _parse(texts: pd.Series, form: str, seconds: Floats | float = 0) -> Floats:
    if form == ISO:  # pandas 2 gives a time with no zone that of the cell before it
        texts = texts.mask(texts.str.contains(r"[T ][\d:.]+$", na=False), texts + "Z")
        texts = texts.mask(texts.str.fullmatch(r"\d{4}-\d\d-\d\d", na=False), texts + "T00Z")
    try:
        times = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise KnnexpError(f"`date_format` is not a format like %d/%m/%Y: {error}") from None
    if "%y" in form:
        times = times.mask(times.dt.year > LAST_SHORT_YEAR, times - pd.DateOffset(years=100))
    since = times.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray((since / np.timedelta64(1, "s") + seconds) / 86_400)
