"""Tables in a Parquet file, or in a folder of them."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.limits import MAX_BYTES, check_shape, check_unpacked
from knnexp.data.read.typed_cells import Arrow
from knnexp.messages import KnnexpError


def read_parquet(path: Path) -> pd.DataFrame:
    """Read a Parquet file or folder, after checking its size. A named index becomes a column."""
    import pyarrow.dataset as ds

    # Folders such as year=2024 give columns only inside the folder that was named.
    partitioning = "hive" if path.is_dir() else None
    dataset = ds.dataset(path, format="parquet", partitioning=partitioning)
    check_shape(path.name, dataset.count_rows(), len(dataset.schema))
    row_groups = [group for file in dataset.get_fragments() for group in file.row_groups]
    packed_size = sum(Path(file).stat().st_size for file in dataset.files)
    check_unpacked(path.name, packed_size, sum(group.total_byte_size for group in row_groups))
    # Repeated text is stored once. Read so, its size is known before it is spelled out.
    texts = [field.name for field in dataset.schema if field.type in ("string", "large_string")]
    dictionary_format = ds.ParquetFileFormat(dictionary_columns=texts)
    table = ds.dataset(path, format=dictionary_format, partitioning=partitioning).to_table()
    if sum(_spelled_out_bytes(table[name]) for name in texts) > MAX_BYTES:
        raise KnnexpError(f"{path.name} holds more than 2 GB of text. Drop its longest columns.")
    frame: pd.DataFrame = table.cast(dataset.schema).to_pandas()
    named_index = [name for name in frame.index.names if name and name not in frame.columns]
    return frame.reset_index(named_index) if named_index else frame


def _spelled_out_bytes(column: Arrow) -> int:
    """Count the bytes that a dictionary-encoded column of text takes once it is decoded."""
    total = 0
    for chunk in column.chunks:
        if pa.types.is_dictionary(chunk.type):
            total += pc.binary_length(chunk.dictionary).take(chunk.indices).sum().as_py() or 0
    return total
