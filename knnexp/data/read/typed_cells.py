"""Cells that have a type of their own: in DataFrames, workbooks and the like.

A column is an Arrow array of text, of numbers, or of `TYPED` cells. Such a cell has a spelling, for
when it is a label, and a value unless it is text.
"""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from knnexp.utils.arrays import Array, Floats

Arrow = Any  # an Arrow array, chunked or not; pyarrow ships no types

VALUES = ("number", "seconds", "days")
TYPED = pa.struct([("text", pa.string()), *((name, pa.float64()) for name in VALUES)])
CLOCK_DAY = datetime.date(1900, 1, 1)  # where strptime puts a time that has no date


def from_objects(cells: Sequence[object], legacy: bool) -> Arrow:
    """A column of Python objects, in which None is a gap."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {str} or types == {float}:
        return pa.array(cells, pa.float64() if float in types else pa.string())
    return pa.array([{"text": spelling(cell), **_value(cell, legacy)} for cell in cells], TYPED)


def spelling(cell: object) -> str:
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return "" if cell is None else str(cell).removesuffix(".0" if isinstance(cell, float) else "")


def _value(cell: object, legacy: bool) -> dict[str, float]:
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return {"seconds": float(np.timedelta64(cell) / np.timedelta64(1, "s"))}
    if isinstance(cell, Real | np.bool_) or (isinstance(cell, Decimal) and not legacy):
        return {"number": float(cell)}
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(CLOCK_DAY, cell)
    if isinstance(cell, datetime.datetime) and cell.tzinfo:
        cell = cell.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(cell, datetime.date):
        return {"days": float(days_since_1970(np.array(cell, "datetime64[us]")))}
    return {}


def days_since_1970(times: Array, seconds: Floats | float = 0) -> Floats:
    since = times.astype("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray((since / np.timedelta64(1, "s") + seconds) / 86_400)


def with_values(texts: Arrow, **values: Arrow) -> Arrow:
    fields = [values.get(name, pa.nulls(len(texts), pa.float64())) for name in VALUES]
    return pa.StructArray.from_arrays([texts, *fields], fields=list(TYPED))


def typed_values(column: Arrow, name: str) -> Floats:
    """One of the `VALUES` of each cell; NaN where a cell is of another type."""
    if column.type == TYPED:
        return np.asarray(column.flatten()[1 + VALUES.index(name)])
    if column.type == pa.string() or name != "number":
        return np.full(len(column), np.nan)
    return np.asarray(column).astype(np.float64, copy=False)


def as_written(column: Arrow) -> Arrow:
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):  # a long whole number is not spelled 1.2345e+10
            column = column.cast(pa.int64())
    texts = column.flatten()[0] if column.type == TYPED else column.cast(pa.string())
    return texts.fill_null("")
