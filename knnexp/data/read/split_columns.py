"""The columns that the folds may have to respect, whether or not they are features."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.identifiers import is_row_index, names_subjects
from knnexp.data.read.missing_values import MISSING_AMONG_WORDS
from knnexp.data.read.typed_cells import TYPED
from knnexp.data.schema import Kind, LeftOut
from knnexp.data.splitters import joint_ranks
from knnexp.data.table import Table
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Floats, Mask

MAX_OTHER_COLUMNS = 20  # that are looked at, beside those that are named like a subject


def read_split(reader: ColumnReader, names: list[str], rows: Mask) -> tuple[Floats, Kind]:
    """Read the columns that `validation` names, as one value for each of the rows, and its kind."""
    cells = reader.cells
    parts = []
    kinds = []
    for name in names:
        column, values = reader.infer(name)
        missing = rows & np.isnan(values)
        if missing.any():
            raise KnnexpError(
                f"{cells.source}: validation needs '{name}' in every row, but it is missing"
                f" on {cells.places(missing)}. Fill it in, or delete those rows."
            )
        parts.append(values[rows])
        kinds.append(column.kind)
    if len(parts) == 1:
        return parts[0], kinds[0]
    return joint_ranks(parts).astype(np.float64), "category" if "category" in kinds else "number"


def add_left_out_columns(table: Table, reader: ColumnReader, rows: Mask) -> None:
    """Give a table the left-out columns that could be a subject or a time.

    Leaving a patient's number out of the features does not make her visits independent.
    """
    cells = reader.cells
    subjects = []
    others = []
    for name, reason in table.schema.left_out_reasons.items():
        if names_subjects(name) or reason in (LeftOut.NAMES_ROWS, LeftOut.INDEX):
            subjects.append(name)
        elif cells.columns[name].type in (pa.string(), TYPED):
            others.append(name)
    names = subjects + others[:MAX_OTHER_COLUMNS]
    side_reader = ColumnReader(cells, names)
    for name in names:
        with suppress(KnnexpError):  # a column that is not used need not be readable
            kind = side_reader.kind(name)
            if kind == "date":
                _, days = side_reader.infer(name)
                table.left_out_dates[name] = days[rows]
            elif (name in subjects or kind == "category") and not is_row_index(side_reader, name):
                table.left_out_codes[name] = _codes(side_reader, name)[rows]


def _codes(reader: ColumnReader, name: str) -> Floats:
    """Give equal cells equal numbers, whatever their padding, and missing values NaN."""
    column, present = reader.texts(name, MISSING_AMONG_WORDS)
    codes = column.texts.dictionary_encode().indices.to_numpy()
    return np.asarray(np.where(present, codes, np.nan)[column.index])
