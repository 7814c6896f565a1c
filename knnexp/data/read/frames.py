"""A DataFrame's columns, each at its own type."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.column_names import name_key, tidy
from knnexp.data.read.cells import Cells, named_columns
from knnexp.data.read.limits import check_shape
from knnexp.data.read.request import Request
from knnexp.data.read.typed_cells import (
    Arrow,
    as_written,
    days_since_1970,
    from_objects,
    with_values,
)
from knnexp.data.schema import NumberRules
from knnexp.utils.arrays import Array

MIDNIGHT_OR_ZERO_FRACTION = r" 00:00:00(\.0+)?$|\.0+$"


def read_frame(frame: pd.DataFrame, request: Request, source: str = "The table") -> Cells:
    """Turn a DataFrame into cells. Its categorical columns are declared as such."""
    check_shape(source, *frame.shape)
    named_series = []
    for label, series in frame.items():
        if request.had_column(str(label)):  # training did not spread it
            named_series.append((str(label), series))
        else:
            named_series += _spread_lists(source, str(label), series)
    index_levels = _named_index_levels(frame, [name for name, _ in named_series])
    named_series += index_levels.items()
    names = [name for name, _ in named_series]
    arrays = [_as_arrow(series, request.number_rules(name)) for name, series in named_series]
    columns = named_columns(source, names, arrays)
    cells = Cells(source, request, columns, np.arange(1, len(frame) + 1))
    cells.index_names = set(map(tidy, index_levels))
    for name, (_, series) in zip(columns, named_series, strict=True):
        if isinstance(series.dtype, pd.CategoricalDtype):
            order = series.cat.categories.tolist() if series.cat.ordered else []
            cells.declared[name] = as_written(from_objects(order)).to_pylist()
    return cells


def _named_index_levels(frame: pd.DataFrame, column_names: list[str]) -> dict[str, pd.Series]:
    """Return the levels of the index that have a name of their own, as columns."""
    taken_keys = {"", *map(name_key, column_names)}
    levels = {}
    for level, name in enumerate(frame.index.names):
        if name is not None and name_key(str(name)) not in taken_keys:
            levels[str(name)] = pd.Series(frame.index.get_level_values(level))
            taken_keys.add(name_key(str(name)))
    return levels


def _spread_lists(source: str, name: str, column: pd.Series) -> list[tuple[str, pd.Series]]:
    """Turn lists of numbers, all of one length, into a column for each place in them."""
    if column.dtype.kind != "O":
        return [(name, column)]
    filled = column.notna().to_numpy()
    lists: Array = np.empty(0)
    if filled.any() and isinstance(column.iloc[filled.argmax()], list | tuple | np.ndarray):
        with suppress(ValueError, TypeError):  # their lengths differ, or they hold no numbers
            lists = np.array(column[filled].tolist())
            if lists.dtype == object and None in lists:
                lists = lists.astype(float)
    if lists.ndim != 2 or not lists.size or lists.dtype.kind not in "biuf":
        return [(name, column)]
    check_shape(source, len(column), lists.shape[1])
    matrix = np.full((lists.shape[1], len(column)), np.nan)
    matrix[:, filled] = lists.T
    return [(f"{name}[{place}]", pd.Series(values)) for place, values in enumerate(matrix)]


def _as_arrow(column: pd.Series, rules: NumberRules) -> Arrow:
    """Convert a column to Arrow's text, numbers or typed cells."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    if column.dtype.kind in "iuf":
        type_name = str(column.dtype)
        has_foreign_byte_order = type_name.startswith(("<", ">"))
        if type_name in ("float16", "float128") or has_foreign_byte_order:
            column = column.astype(float)
        return pa.array(column)
    if isinstance(column.dtype, pd.StringDtype):
        return pa.array(column).cast(pa.string())
    if column.dtype.kind == "M":  # without its zone, as Arrow may have no database of them
        times = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
        texts = pa.array(times).cast(pa.string())
        texts = pc.replace_substring_regex(texts, MIDNIGHT_OR_ZERO_FRACTION, "")
        return with_values(texts, days=days_since_1970(times))
    if column.dtype == object or column.dtype.type is list:
        objects = column.astype(object).where(column.notna(), None).tolist()
        return from_objects(objects, rules.decimals_as_text)
    if column.dtype.kind == "m":
        seconds = pa.array(column.dt.total_seconds())
        if rules.durations_as_seconds:
            return seconds
        return with_values(as_written(seconds), seconds=seconds)
    codes, unique = column.factorize()
    distinct_cells = from_objects(unique.tolist(), rules.decimals_as_text)
    return distinct_cells.take(pa.array(codes, mask=codes < 0))
