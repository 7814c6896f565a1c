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

VALUE_FIELDS = ("number", "seconds", "days")
TYPED = pa.struct([("text", pa.string()), *((name, pa.float64()) for name in VALUE_FIELDS)])
DATE_OF_BARE_TIMES = datetime.date(1900, 1, 1)  # where strptime puts a time that has no date
SECONDS_PER_DAY = 86_400


def from_objects(cells: Sequence[object], decimals_as_text: bool = False) -> Arrow:
    """Make a column from Python objects, in which None is a missing value."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {str}:
        return pa.array(cells, pa.string())
    if types == {float}:
        return pa.array(cells, pa.float64())
    typed = [{"text": spelling(cell), **_value_field(cell, decimals_as_text)} for cell in cells]
    return pa.array(typed, TYPED)


def spelling(cell: object) -> str:
    """Write a cell as text, without the .0 of a whole number or the time of midnight."""
    if cell is None:
        return ""
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell)


def _value_field(cell: object, decimals_as_text: bool) -> dict[str, float]:
    """Return the one of `VALUE_FIELDS` that a cell fills, or nothing if it is text."""
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return {"seconds": float(np.timedelta64(cell) / np.timedelta64(1, "s"))}
    if isinstance(cell, Real | np.bool_) or (isinstance(cell, Decimal) and not decimals_as_text):
        return {"number": float(cell)}
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(DATE_OF_BARE_TIMES, cell)
    if isinstance(cell, datetime.datetime) and cell.tzinfo:
        cell = cell.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(cell, datetime.date):
        return {"days": float(days_since_1970(np.array(cell, "datetime64[us]")))}
    return {}


def days_since_1970(times: Array, seconds: Floats | float = 0) -> Floats:
    """Convert times to days since 1970, after adding `seconds` to them."""
    elapsed = times.astype("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray((elapsed / np.timedelta64(1, "s") + seconds) / SECONDS_PER_DAY)


def with_values(texts: Arrow, **values: Arrow) -> Arrow:
    """Make a column of `TYPED` cells from their spellings and some of their `VALUE_FIELDS`."""
    fields = [values.get(name, pa.nulls(len(texts), pa.float64())) for name in VALUE_FIELDS]
    return pa.StructArray.from_arrays([texts, *fields], fields=list(TYPED))


def typed_values(column: Arrow, field: str) -> Floats:
    """Return one of the `VALUE_FIELDS` of each cell, and NaN where a cell is of another type."""
    if column.type == TYPED:
        return np.asarray(_struct_field(column, field))
    if column.type == pa.string() or field != "number":
        return np.full(len(column), np.nan)
    return np.asarray(column).astype(np.float64, copy=False)


def as_written(column: Arrow) -> Arrow:
    """Return each cell as text. A missing value is the empty text."""
    if column.type == TYPED:
        return _struct_field(column, "text").fill_null("")
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):  # a long whole number is not spelled 1.2345e+10
            column = column.cast(pa.int64())
    return column.cast(pa.string()).fill_null("")


def _struct_field(column: Arrow, field: str) -> Arrow:
    return column.flatten()[TYPED.get_field_index(field)]
