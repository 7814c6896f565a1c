"""From a source to a typed table, a test table, or rows to predict."""

import numpy as np
import pandas as pd
import pyarrow as pa

from knnexp.data.column_names import Names, for_column
from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Cells, on_every_core
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.formats import TableSource, read_cells
from knnexp.data.read.header import Request
from knnexp.data.read.missing_values import AMONG_WORDS, present_texts
from knnexp.data.read.roles import (
    EMPTY,
    NAMED_LIKE_ID,
    NAMES_ROWS,
    NEVER_REPEATS,
    Roles,
    assign_roles,
)
from knnexp.data.read.target import drop_unlabelled, read_target, read_test_target
from knnexp.data.schema import Column, Schema
from knnexp.data.table import Queries, Table
from knnexp.engine.arrays import Array, Flags, Floats
from knnexp.messages import KnnexpError, listing

BLOCK_CELLS = 1 << 16


def column_names(source: TableSource, options: TableOptions) -> list[str]:
    """A table's columns, for choosing a target."""
    return list(read_cells(source, Request(options)).columns)


def load_table(
    source: TableSource,
    options: TableOptions,
    *,
    test: TableSource | None = None,
    split_column: str | None = None,
) -> tuple[Table, Table | None]:
    """The training table, and the test table, whose unseen labels are its last classes."""
    table = _load_training(source, options, split_column)
    tested = None if test is None else _load_test(test, table.schema, options)
    pa.default_memory_pool().release_unused()
    return table, tested


def load_stored_table(
    source: TableSource, schema: Schema, options: TableOptions, split_column: str | None
) -> Table:
    """A stored run's training table, read as its schema says and with no new guess."""
    return _load_training(source, options, split_column)


def load_features(frame: pd.DataFrame, options: TableOptions, split_column: str | None) -> Table:
    """An estimator's X. The table has no target yet, and `positions` says which rows it holds."""
    frame = frame.assign(**{"(position in X)": np.arange(len(frame))})
    asked = options.model_copy(update={"target": "(position in X)", "task": "regression"})
    return _load_training(frame, asked, split_column)


def load_queries(source: TableSource, schema: Schema, options: TableOptions) -> Queries:
    """Rows to predict, with their columns matched by name and read as they were in training."""
    cells = _read_following(source, schema, options, to_predict=True)
    _, features = _read_features(cells, schema, options)
    frame = source if isinstance(source, pd.DataFrame) else pa.table(cells.columns).to_pandas()
    return Queries(frame, features, _row_names(cells, schema), cells.notices)


def _load_training(source: TableSource, options: TableOptions, split_column: str | None) -> Table:
    wanted = [options.target, options.id, split_column, *options.ignore, *(options.features or [])]
    cells = _with_rows(read_cells(source, Request(options, [name for name in wanted if name])))
    every_line = cells.lines
    roles = assign_roles(cells, options, split_column)
    cells = _with_rows(drop_unlabelled(cells, roles.target, options), f" with a '{roles.target}'")
    reader = ColumnReader(
        cells, options, [*roles.features, roles.target, *filter(None, [roles.split])]
    )
    columns, features = _infer_features(reader, roles)
    rows = _rows_with_features(cells, features)
    task, classes, target = read_target(reader, roles.target, rows)
    if not rows.all():
        features = features[rows]
    for column in columns:
        column.gaps -= len(rows) - len(features)
    schema = Schema(
        features=columns,
        target=roles.target,
        task=task,
        classes=classes,
        id=roles.row_names(),
        left_out=roles.left_out,
        columns=list(cells.columns),
    )
    table = Table(schema, features, target, _row_names(cells, schema)[rows], notices=cells.notices)
    table.lines, table.positions = cells.lines[rows], np.searchsorted(every_line, cells.lines[rows])
    for name, reason in roles.left_out.items():
        if reason in (NAMES_ROWS, NAMED_LIKE_ID, NEVER_REPEATS):
            distinct = cells.distinct(name)
            named = present_texts(distinct, AMONG_WORDS, options)[distinct.index]
            table.identifiers[name] = np.where(named, distinct.index, -1)[rows]
    if roles.split:
        split, values = reader.infer(roles.split)
        if (absent := rows & np.isnan(values)).any():
            raise KnnexpError(
                f"{cells.source}: validation needs '{roles.split}' in every row, but it is missing"
                f" on {cells.places(absent)}. Fill it in, or delete those rows."
            )
        table.split, table.split_kind = values[rows], split.kind
    return table


def _infer_features(reader: ColumnReader, roles: Roles) -> tuple[list[Column], Floats]:
    cells, options = reader.cells, reader.options
    columns, values = [], []
    for name in roles.features:
        if options.features is None and reader.is_identifier(name):
            roles.left_out[name] = NEVER_REPEATS
            continue
        column, numbers = reader.infer(name)
        column.gaps = int(np.count_nonzero(np.isnan(numbers)))
        if column.gaps == len(numbers):
            roles.left_out[name] = EMPTY
            continue
        weight = for_column(options.weights, name)
        column.weight = 1.0 if weight is None else weight
        columns.append(column)
        values.append(numbers)
    cells.notices += roles.notices(cells.source)
    if not any(column.weight for column in columns):
        reasons = listing(f"{name} ({reason})" for name, reason in roles.left_out.items())
        raise KnnexpError(
            f"{cells.source} has no column left to measure distances with."
            + (f" Left out: {reasons}." if reasons else "")
            + " Name some under `features`, with weights above 0, or check `separator`."
        )
    return columns, _matrix(values)


def _load_test(source: TableSource, schema: Schema, options: TableOptions) -> Table:
    cells = _read_following(source, schema, options, to_predict=False)
    name = Names(cells.columns, cells.source).find(schema.target, "target")
    options = options.model_copy(update={"task": schema.task})
    cells = _with_rows(drop_unlabelled(cells, name, options), f" with a '{name}'")
    reader, features = _read_features(cells, schema, options, name)
    rows = _rows_with_features(cells, features)
    unseen, target = read_test_target(reader, name, rows, schema)
    schema = schema.model_copy(update={"classes": schema.classes + unseen})
    names = _row_names(cells, schema)[rows]
    return Table(
        schema, features[rows], target, names, notices=cells.notices, lines=cells.lines[rows]
    )


def _read_following(
    source: TableSource, schema: Schema, options: TableOptions, *, to_predict: bool
) -> Cells:
    wanted = [column.name for column in schema.features]
    return _with_rows(read_cells(source, Request(options, wanted, schema.columns, to_predict)))


def _read_features(
    cells: Cells, schema: Schema, options: TableOptions, *also: str
) -> tuple[ColumnReader, Floats]:
    names = Names(cells.columns, cells.source)
    found: dict[str, Column] = {}
    for column in sorted(schema.features, key=lambda column: column.name not in cells.columns):
        found.setdefault(names.get(column.name) or "", column)  # exact names have the first claim
    places = {column.name: name for name, column in found.items() if name}
    if absent := [column.name for column in schema.features if column.name not in places]:
        raise KnnexpError(
            f"{cells.source} lacks {listing(map(repr, absent))}, which training used. Its columns"
            f" are: {listing(cells.columns)}. Add what is absent; the cells may be blank."
        )
    reader = ColumnReader(cells, options, [*places.values(), *also])
    return reader, _matrix([reader.read(c, places[c.name]) for c in schema.features])


def _with_rows(cells: Cells, kind: str = "") -> Cells:
    if not len(cells):
        raise KnnexpError(f"{cells.source} has column names but no rows{kind}.")
    return cells


def _rows_with_features(cells: Cells, features: Floats) -> Flags:
    empty = np.isnan(features[:, 0])
    empty[empty] = np.isnan(features[empty]).all(axis=1)
    _with_rows(cells.drop(empty, "with no feature at all"), " with a feature")
    return ~empty


def _matrix(columns: list[Floats]) -> Floats:
    """Columns side by side, copied in blocks that fit the cache. Equal values get equal bits."""
    matrix = np.empty((len(columns[0]), len(columns)))
    step = max(BLOCK_CELLS // len(columns), 512)

    def fill(start: int) -> None:
        block = matrix[start : start + step]
        for place, column in enumerate(columns):
            block[:, place] = column[start : start + step]
        block += 0.0  # -0.0 becomes 0.0
        np.copyto(block, np.nan, where=np.isnan(block))

    on_every_core(fill, range(0, len(matrix), step), len(matrix))
    return matrix


def _row_names(cells: Cells, schema: Schema) -> Array:
    name = schema.id and Names(cells.columns, cells.source).get(schema.id)
    if not name:
        return cells.lines
    names = np.array(cells.text(name), dtype=object)
    blank = names == ""
    names[blank] = [f"{cells.line_word} {line}" for line in cells.lines[blank]]
    return names
