"""The calendar parts of a date: its hour, its weekday and its season."""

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
