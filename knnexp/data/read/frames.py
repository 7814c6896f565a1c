"""A DataFrame's columns, each at its own type."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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
from knnexp.utils.arrays import Array

MIDNIGHT = r" 00:00:00(\.0+)?$|\.0+$"


def read_frame(frame: pd.DataFrame, request: Request, source: str = "The table") -> Cells:
    check_shape(source, *frame.shape)
    named = [(str(label), column) for label, column in frame.items()]
    if not request.legacy:
        named = [part for name, column in named for part in _spread(source, name, column)]
    arrays = [_as_arrow(column, request.legacy) for _, column in named]
    columns = named_columns(source, [name for name, _ in named], arrays)
    cells = Cells(source, request, columns, np.arange(1, len(frame) + 1))
    for name, (_, column) in zip(columns, named, strict=True):
        if isinstance(column.dtype, pd.CategoricalDtype):
            order = column.cat.categories[: None if column.cat.ordered else 0].tolist()
            cells.declared[name] = as_written(from_objects(order, request.legacy)).to_pylist()
    return cells


def _spread(source: str, name: str, column: pd.Series) -> list[tuple[str, pd.Series]]:
    """Lists of numbers, all of one length, become a column for each place."""
    filled = column.notna().to_numpy() if column.dtype.kind == "O" else np.zeros(0, dtype=bool)
    lists: Array = np.empty(0)
    if filled.any() and isinstance(column.iloc[filled.argmax()], list | tuple | np.ndarray):
        with suppress(ValueError, TypeError):  # their lengths differ, or they hold no numbers
            lists = np.array(column[filled].tolist())
            lists = lists.astype(float) if lists.dtype == object and None in lists else lists
    if lists.ndim != 2 or not lists.size or lists.dtype.kind not in "biuf":
        return [(name, column)]
    check_shape(source, len(column), lists.shape[1])
    matrix = np.full((lists.shape[1], len(column)), np.nan)
    matrix[:, filled] = lists.T
    return [(f"{name}[{place}]", pd.Series(values)) for place, values in enumerate(matrix)]


def _as_arrow(column: pd.Series, legacy: bool) -> Arrow:
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    if column.dtype.kind in "iuf":
        is_exotic = str(column.dtype) in ("float16", "float128") or str(column.dtype)[0] in "<>"
        return pa.array(column.astype(float) if is_exotic else column)
    if isinstance(column.dtype, pd.StringDtype):
        return pa.array(column).cast(pa.string())
    if column.dtype.kind == "M":  # without its zone, as Arrow may have no database of them
        times = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
        texts = pc.replace_substring_regex(pa.array(times).cast(pa.string()), MIDNIGHT, "")
        return with_values(texts, days=days_since_1970(times))
    if column.dtype == object or column.dtype.type is list:
        return from_objects(column.astype(object).where(column.notna(), None).tolist(), legacy)
    if column.dtype.kind == "m":
        seconds = pa.array(column.dt.total_seconds())
        return seconds if legacy else with_values(as_written(seconds), seconds=seconds)
    codes, values = column.factorize()
    return from_objects(values.tolist(), legacy).take(pa.array(codes, mask=codes < 0))
