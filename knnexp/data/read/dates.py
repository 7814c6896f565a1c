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
YEARLESS = ["%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m.", "%d %b ", "%d %B ", "%d-%b-"]
FORMATS = [
    *(ISO, "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y-%m-%d", "%H:%M", "%H:%M:%S"),
    *(clock + half for clock in ("%I:%M", "%I:%M:%S") for half in (" %p", "%p")),
    *(start + year for start in YEARLESS for year in ("%Y", "%y")),
    *(month + rest for month in ("%b", "%B") for rest in (" %d, %Y", " %d %Y", " %Y")),
]
TRIED_FIRST = 200
LAST_STRPTIME_YEAR = 2068  # which has people born in '55 born in 2055
YEARS_AHEAD = 15  # that rows to predict may lie past the training rows


def like_dates(texts: Arrow) -> Mask:
    return matches(texts, LIKE_DATE)


def read_dates(
    column: Distinct, present: Mask, given: str | None, trained: Column | None
) -> tuple[Column, Floats]:
    """The column, and the value of each different cell. `trained` settles 01/02/2024."""
    described = (trained or Column(name=column.name, kind="date")).model_copy()
    values = np.where(present, typed_values(column.different, "days"), np.nan)
    written = present & np.isnan(values)
    is_new = not trained and not column.cells.request.legacy
    form = described.date_format or ISO
    if written.any():
        texts = pd.Series(column.texts.filter(written).to_pylist(), dtype=object)
        form, values[written] = _best_reading(column, written, texts, given, described)
        if is_new and "%y" in form:
            values[written] = _days(texts, form, _likeliest_last_year(texts, form))
    if is_new and present.any():
        ends = np.floor(np.nanpercentile(values, [0, 100])).astype("M8[D]").astype("M8[Y]")
        first, last = (1970 + ends.astype(int)).tolist()
        ahead = min(max(date.today().year, last + YEARS_AHEAD), LAST_STRPTIME_YEAR)
        described.last_year = min(ahead, first + 99) if "%y" in form else ahead
    if "%y" in form:
        years = f"{described.last_year - 99} to {described.last_year}"
        column.tell(f"dates are read as {form}, with years from {years}.")
    described.date_format = form
    return described, values


def _best_reading(
    column: Distinct, written: Mask, texts: pd.Series, given: str | None, described: Column
) -> tuple[str, Floats]:
    first, last_year = given or described.date_format or ISO, described.last_year
    readings = {first: _days(texts, first, last_year)}
    if np.isnan(readings[first]).any() and (described.date_format or not given):
        fits = {f: np.isfinite(_days(texts[:TRIED_FIRST], f, last_year)).sum() for f in FORMATS}
        readings |= {f: _days(texts, f, last_year) for f in fits if fits[f] == max(fits.values())}
    best = max(readings, key=lambda form: np.isfinite(readings[form]).sum())
    odd = written.copy()
    odd[written] = np.isnan(readings[best])
    if odd.any():
        raise column.error(
            odd,
            f"is not a date in the column's format ({best}). Write it as one, set"
            " `date_format`, or list the column under `categorical` or `ignore`.",
        )
    for form, days in readings.items():
        odd[written] = days != readings[best]
        if best not in (first, ISO) and np.isfinite(days).all() and odd.any():
            choice = f'Set `date_format: "{best}"` or `date_format: "{form}"`.'
            raise column.error(odd, f"could be more than one date. {choice}")
    return best, readings[best]


def _likeliest_last_year(texts: pd.Series, form: str) -> int:
    """Two digits stand for a past year, unless the column is far closer together without that."""
    today = date.today()
    is_ahead = _days(texts, form, today.year).max() > (today - date(1970, 1, 1)).days
    past = today.year - int(is_ahead)
    spans = [np.ptp(_days(texts, form, year)) for year in (past, LAST_STRPTIME_YEAR)]
    return LAST_STRPTIME_YEAR if 2 * spans[1] < spans[0] else past


def _days(texts: pd.Series, form: str, last_year: int) -> Floats:
    """Unless the format says how the time of day is written, any usual way will do."""
    seconds: Floats | float = 0
    if form == ISO:  # pandas 2 gives a time with no zone that of the cell before it
        texts = texts.str.removesuffix(" UTC").where(texts.str.match(rf"\d{{4}}-|{COMPACT_DAY}"))
        texts = texts.mask(texts.str.contains(r"[T ][\d:.]+$", na=False), texts + "Z")
        texts = texts.mask(texts.str.fullmatch(r"\d{4}-?\d\d-?\d\d", na=False), texts + "T00Z")
    elif not re.search("%[HI]", form) and texts.str.contains(":").any():
        clock = texts.str.extract(CLOCK + "$")
        hour, minute, second = clock[[0, 1, 2]].astype(float).fillna(0).to_numpy().T
        half = clock[3].fillna("").astype(str).str.lower().to_numpy()
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
        seconds = np.where((hour <= 24) & (minute < 60), 3600 * hour + 60 * minute + second, np.nan)
        texts = texts.str.replace(CLOCK + "$", "", regex=True)
    try:
        times = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise KnnexpError(f"`date_format` is not a format like %d/%m/%Y: {error}") from None
    if "%y" in form:
        times = times.mask(times.dt.year > last_year, times - pd.DateOffset(years=100))
    return days_since_1970(times.dt.tz_localize(None).to_numpy(), seconds)
