"""A table's feature columns, read into one matrix."""

import numpy as np

from knnexp.data.column_names import Names
from knnexp.data.derived.calendar import calendar_values
from knnexp.data.derived.flags import FLAG, flag_column
from knnexp.data.derived.text_guesses import GUESS, text_stand_ins
from knnexp.data.read.cells import Cells, map_in_threads
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.roles import Roles
from knnexp.data.schema import Column, LeftOut, Schema
from knnexp.messages import KnnexpError, Notice, listing
from knnexp.utils.arrays import Array, Mask

CELLS_PER_BLOCK = 1 << 16
MIN_ROWS_PER_BLOCK = 512


def infer_features(
    reader: ColumnReader, roles: Roles, keeps_empty: bool
) -> tuple[list[Column], Array]:
    """Describe and read each feature. An empty column is left out, unless `keeps_empty`."""
    cells = reader.cells
    columns = []
    column_values = []
    for name in roles.features:
        if name == roles.text:
            column = Column(name=name, kind="text")
            values = reader.read(column, name)
        else:
            column, values = reader.infer(name)
        column.gaps = int(np.count_nonzero(_is_missing(values)))
        column.weight = cells.options.weights.get(name, 1.0)
        if column.gaps == len(values) and not keeps_empty:
            roles.leave_out(name, LeftOut.EMPTY)
        else:
            columns.append(column)
            column_values.append(values)
    for column in list(columns):
        if odd_values := _odd_values_that_occur(reader, column):
            flag = flag_column(column, odd_values)
            flags = reader.read_flags(column, column.name, odd_values)
            flag.gaps = int(np.count_nonzero(np.isnan(flags)))
            columns.append(flag)
            column_values.append(flags)
    if roles.guessed:
        guesses = [f"'{name}' ({roles.left_out[name].words})" for name in roles.guessed]
        cells.notices.append(Notice(f"{cells.source}: left out {listing(guesses)}."))
    if not any(column.weight for column in columns):
        raise _no_features_error(cells, roles)
    features = _stack_columns(column_values)
    # Empty rows will be dropped, so their missing values do not count.
    missing_in_empty_rows = _is_missing(features[empty_rows(features, columns)]).sum(axis=0)
    for column, count in zip(columns, missing_in_empty_rows.tolist(), strict=True):
        column.gaps -= count
    return columns, features


def _odd_values_that_occur(reader: ColumnReader, column: Column) -> list[str]:
    """List a column's odd values, without the codes that only new rows may have."""
    if not column.odd_values:
        return []
    flags = reader.read_flags(column, column.name, column.odd_values)
    return [text for place, text in enumerate(column.odd_values, 1) if (flags == place).any()]


def _no_features_error(cells: Cells, roles: Roles) -> KnnexpError:
    message = f"{cells.source} has no column left to measure distances with."
    if roles.left_out:
        reasons = listing(f"{name} ({why.words})" for name, why in roles.left_out.items())
        message += f" Left out: {reasons}."
    return KnnexpError(
        f"{message} Name some under `features`, with weights above 0, or check `separator`."
    )


def read_known_features(
    cells: Cells, schema: Schema, other_names: list[str]
) -> tuple[ColumnReader, Array, dict[str, Array]]:
    """Read the features and the texts as a schema describes them.

    The reader that is returned with them can read `other_names` too.
    """
    name_in_table = _locate_features(cells, schema)
    reader = ColumnReader(cells, [*name_in_table.values(), *other_names])
    texts = {
        column.name: reader.read(column, name_in_table[column.name]) for column in schema.texts
    }
    column_of_name = {column.name: column for column in schema.features}
    values: dict[str, Array] = {}
    for column in schema.features:  # a derived column comes after its source
        source = column.source
        if source is None:
            values[column.name] = reader.read(column, name_in_table[column.name])
        elif column.part == GUESS:
            values[column.name] = text_stand_ins(texts[source])
        elif column.part == FLAG:
            _, *odd_values = column.categories
            flags = reader.read_flags(column_of_name[source], name_in_table[source], odd_values)
            values[column.name] = flags
        else:
            values[column.name] = calendar_values(column, column_of_name[source], values[source])
    return reader, _stack_columns([values[column.name] for column in schema.features]), texts


def _locate_features(cells: Cells, schema: Schema) -> dict[str, str]:
    """Map each feature's name to its name in this table. An exact name has the first claim."""
    names = Names(cells.columns, cells.source)
    features = [column.name for column in schema.inputs]
    name_in_table = {}
    claimed = set()
    for feature in sorted(features, key=lambda feature: feature not in cells.columns):
        name = names.get(feature)
        if name and name not in claimed:
            name_in_table[feature] = name
            claimed.add(name)
    absent = [feature for feature in features if feature not in name_in_table]
    if absent:
        raise KnnexpError(
            f"{cells.source} lacks {listing(map(repr, absent))}, which training used. Its columns"
            f" are: {listing(cells.columns)}. Add what is absent; the cells may be blank."
        )
    return name_in_table


def empty_rows(features: Array, columns: list[Column]) -> Mask:
    """Find the rows in which every feature is missing. A flag of a missing value does not count."""
    counts = np.array([column.part != FLAG for column in columns])
    empty = _is_missing(features[:, 0])  # the first column rules out most rows cheaply
    empty[empty] = _is_missing(features[empty][:, counts]).all(axis=1)
    return empty


def _is_missing(values: Array) -> Mask:
    if values.dtype == object:
        return np.asarray(values == "")
    return np.asarray(np.isnan(values))


def _stack_columns(columns: list[Array]) -> Array:
    """Put columns side by side, in blocks that fit the cache. Equal values get equal bits."""
    if columns[0].dtype == object:
        return columns[0][:, None]
    matrix = np.empty((len(columns[0]), len(columns)))
    block_rows = max(CELLS_PER_BLOCK // len(columns), MIN_ROWS_PER_BLOCK)

    def fill_block(start: int) -> None:
        block = matrix[start : start + block_rows]
        for place, column in enumerate(columns):
            block[:, place] = column[start : start + block_rows]
        block += 0.0  # -0.0 becomes 0.0
        np.copyto(block, np.nan, where=np.isnan(block))

    map_in_threads(fill_block, range(0, len(matrix), block_rows), matrix.size)
    return matrix
