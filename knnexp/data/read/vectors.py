"""Vectors that were saved as text, such as "[0.12, -1.3]". Each place becomes a column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import Cells, is_filled, matches, trimmed
from knnexp.data.read.limits import check_shape
from knnexp.data.read.typed_cells import Arrow
from knnexp.utils.arrays import Floats

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
VECTOR = rf"\[\s*{NUMBER}(?:[\s,]+{NUMBER})+\s*\]"
FIRST_ROWS = 20


def spread_vectors(cells: Cells) -> None:
    """Replace each column of vectors of one length by a column for each place."""
    options = cells.options
    settled = {options.target, options.text, *options.categorical, *options.ignore}
    columns = {}
    for name, column in cells.columns.items():
        matrix = None
        if name not in settled and not cells.request.had_column(name):
            matrix = _as_matrix(cells.source, column)
        if matrix is None:
            columns[name] = column
            continue
        for place, values in enumerate(matrix.T):
            columns[f"{name}[{place}]"] = pa.array(values, from_pandas=True)
    cells.columns = columns


def _as_matrix(source: str, column: Arrow) -> Floats | None:
    """Read a column of vectors as rows × places. Return None if it holds anything else."""
    if column.type != pa.string():
        return None
    if not any("[" in (text or "") for text in column[:FIRST_ROWS].to_pylist()):
        return None
    filled = is_filled(column)
    texts = trimmed(column).filter(filled)
    if not matches(texts, VECTOR).all():
        return None
    spaced = pc.replace_substring_regex(texts, r"[\[\],]", " ")
    vectors = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(spaced))
    lengths = pc.list_value_length(vectors).unique().to_pylist()
    if len(lengths) > 1:
        return None
    check_shape(source, len(column), lengths[0])
    matrix = np.full((len(column), lengths[0]), np.nan)
    numbers = np.asarray(pc.list_flatten(vectors).cast(pa.float64()))
    matrix[filled] = numbers.reshape(-1, lengths[0])
    return matrix
