"""Tables whose cells already have types: DataFrames and Parquet files."""

import datetime
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import Arrow, Cells, named_columns
from knnexp.data.read.limits import MAX_BYTES, check_shape, check_unpacked
from knnexp.messages import KnnexpError

LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def cell_text(value: object, among_commas: bool) -> str:
    """A typed cell as text. Beside decimal commas, the number 1.234 must not pass for 1234."""
    if isinstance(value, float):
        text = str(value).removesuffix(".0")
        return text + "0" if among_commas and LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def read_frame(frame: pd.DataFrame, source: str = "The table") -> Cells:
    check_shape(source, *frame.shape)
    series = [column for _, column in frame.items()]
    columns = named_columns(source, list(map(str, frame.columns)), list(map(_as_arrow, series)))
    codes = {
        name: [cell_text(value, False) for value in column.cat.categories if column.cat.ordered]
        for name, column in zip(columns, series, strict=True)
        if isinstance(column.dtype, pd.CategoricalDtype)
    }
    return Cells(source, columns, np.arange(1, len(frame) + 1), "row", codes=codes)


def read_parquet(path: Path) -> Cells:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    check_shape(path.name, metadata.num_rows, metadata.num_columns)
    unpacked = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    check_unpacked(path.name, path.stat().st_size, unpacked)
    # Repeated text is stored once. Read so, its size is known before it is spelled out.
    table = pq.read_table(path, read_dictionary=pq.read_schema(path).names)
    if sum(map(_spelled_out_bytes, table.columns)) > MAX_BYTES:
        raise KnnexpError(f"{path.name} holds more than 2 GB of text. Drop its longest columns.")
    frame = table.to_pandas()
    named_index = [name for name in frame.index.names if name and name not in frame.columns]
    cells = read_frame(frame.reset_index(named_index) if named_index else frame, path.name)
    declared = {f.name for f in pq.read_schema(path) if pa.types.is_dictionary(f.type)}
    cells.codes = {name: order for name, order in cells.codes.items() if name in declared}
    return cells


def _spelled_out_bytes(column: Arrow) -> int:
    if not pa.types.is_dictionary(column.type) or column.type.value_type != pa.string():
        return 0
    lengths = (pc.binary_length(c.dictionary).take(c.indices) for c in column.chunks)
    return sum(chunk.sum().as_py() or 0 for chunk in lengths)


def _as_arrow(column: pd.Series) -> Arrow:
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    if column.dtype.kind in "iuf":
        return pa.array(column.astype(float) if column.dtype == np.float16 else column)
    if column.dtype.kind == "M":
        texts = pa.array(column).cast(pa.string())
        return pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    if column.dtype.kind == "m":
        return pa.array(column.dt.total_seconds())
    try:
        codes, values = column.factorize()
    except TypeError:  # lists and the like
        codes, values = column.map(str, na_action="ignore").factorize()
    spelled = [cell_text(value, among_commas=column.dtype == object) for value in values]
    return pa.array(spelled, pa.string()).take(pa.array(codes, mask=codes < 0))
