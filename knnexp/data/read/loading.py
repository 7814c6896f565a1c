"""From a source to a typed table, a test table, or rows to predict."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from knnexp.data.column_names import Names
from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Cells, on_every_core, trimmed
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.formats import TableSource, read_cells
from knnexp.data.read.identifiers import is_identifier, never_repeats
from knnexp.data.read.missing_values import AMONG_WORDS
from knnexp.data.read.request import Request
from knnexp.data.read.roles import (
    IDENTIFIER,
    Roles,
    assign_roles,
    identifiers,
    leave_out_evident,
    with_exact_names,
)
from knnexp.data.read.target import check_test_labels, drop_unlabelled, read_target
from knnexp.data.read.typed_cells import as_written
from knnexp.data.schema import FIRST_RULES, PRESENT_RULES, Column, Schema
from knnexp.data.table import Queries, Table
from knnexp.messages import KnnexpError, Notice, listing
from knnexp.utils.arrays import Array, Mask

BLOCK_CELLS = 1 << 16


def column_names(source: TableSource, options: TableOptions) -> list[str]:
    """A table's columns, for choosing a target."""
    return list(read_cells(source, Request(options)).columns)


def load_table(
    source: TableSource, options: TableOptions, split_column: str | None = None
) -> Table:
    every, target, roles, reader = _open_labelled(source, options, split_column)
    leave_out_evident(reader, roles)
    schema, features = _infer_features(reader, roles, keeps_empty=False)
    rows = _rows_with_features(reader.cells, features)
    schema.target = target
    schema.task, schema.classes, labels = read_target(reader, target, rows)
    table = _table(reader, schema, features, labels, rows, every, roles.split)
    del every, reader
    pa.default_memory_pool().release_unused()
    return table


def load_test_table(source: TableSource, schema: Schema, options: TableOptions) -> Table:
    """Read as the training table was. Its unseen labels are its last classes."""
    return _load_known(source, schema, options, is_test=True)


def load_targets(
    source: TableSource, options: TableOptions, split_column: str | None, known: Schema | None
) -> tuple[Table, int]:
    """For rows that a matrix describes: a table with no feature, and the rows in the source."""
    every, target, roles, reader = _open_labelled(source, options, split_column)
    for name in roles.features:
        if is_identifier(reader, name) or never_repeats(reader, name):
            roles.leave_out(name, IDENTIFIER)
    rows, schema = np.ones(len(reader.cells), np.bool_), _schema([], roles, every)
    schema.target = target
    schema.task, schema.classes, labels = read_target(reader, target, rows, known)
    features = np.empty((len(rows), 0))
    return _table(reader, schema, features, labels, rows, every, roles.split), len(every)


def load_stored_table(
    source: TableSource, schema: Schema, options: TableOptions, split_column: str | None
) -> Table:
    """A stored run's training table, read as its schema says and with no new guess."""
    return _load_known(source, schema, options, split_column)


def load_features(frame: pd.DataFrame, options: TableOptions, split_column: str | None) -> Table:
    """An estimator's X. The table has no target yet, and `positions` says which rows it holds."""
    cells = _open(frame, Request(options.model_copy(update={"target": None})))
    roles = assign_roles(cells, split_column)
    formats = cells.options.date_format
    texts = [name for name, column in cells.columns.items() if column.type == pa.string()]
    # Text is a category, unless a key says how its numbers or dates are written.
    kinds = {"number"} if options.decimal else set()
    kinds |= {"date"} if isinstance(formats, str) else set()
    guess = ColumnReader(cells, texts if kinds else [])
    for name in texts:
        is_date = isinstance(formats, dict) and name in formats
        if not is_date and not (kinds and guess.kind(name) in kinds):
            cells.declared.setdefault(name, [])
    reader = ColumnReader(cells, [*roles.features, *filter(None, [roles.split])])
    schema, features = _infer_features(reader, roles, keeps_empty=True)
    rows = _rows_with_features(cells, features)
    return _table(reader, schema, features, np.zeros(rows.sum()), rows, cells, roles.split)


def load_queries(source: TableSource, schema: Schema, options: TableOptions) -> Queries:
    """Rows to predict, with their columns matched by name and read as they were in training."""
    wanted, legacy = [column.name for column in schema.features], schema.rules == FIRST_RULES
    cells = _open(source, Request(options, wanted, schema.columns, True, legacy), required=False)
    _, features = _read_features(cells, schema, [])
    frame = source if isinstance(source, pd.DataFrame) else _shown(cells)
    return Queries(frame, features, _row_names(cells, schema), cells.notices)


def _shown(cells: Cells) -> pd.DataFrame:
    """A file's cells as written. Only columns that the file declares as numbers stay so."""
    columns = {
        name: column
        if pa.types.is_primitive(column.type) and not cells.is_sheet
        else as_written(column)
        for name, column in cells.columns.items()
    }
    return pd.DataFrame(pa.table(columns).to_pandas())


def _named(options: TableOptions, split_column: str | None) -> list[str]:
    names = [options.target, options.id, options.text, split_column, *options.ignore]
    return list(filter(None, [*names, *(options.features or [])]))


def _open(source: TableSource, request: Request, *, required: bool = True) -> Cells:
    cells = _with_rows(read_cells(source, request))
    options = with_exact_names(request.options, cells, required=required)
    cells.request = replace(request, options=options)
    return cells


def _open_labelled(
    source: TableSource, options: TableOptions, split_column: str | None
) -> tuple[Cells, str, Roles, ColumnReader]:
    """Every row, the target's name, the columns' roles, and a reader of the labelled rows."""
    every = _open(source, Request(options, _named(options, split_column)))
    if (target := every.options.target) is None:
        raise KnnexpError(
            f"Which column of {every.source} is to be predicted? Set `target` (--target on the"
            f" command line) to one of: {listing(map(repr, every.columns))}."
        )
    roles = assign_roles(every, split_column)
    cells = _with_rows(drop_unlabelled(every, target), f" with a '{target}'")
    names = [*roles.features, target, *filter(None, [roles.split])]
    return every, target, roles, ColumnReader(cells, names)


def _infer_features(reader: ColumnReader, roles: Roles, keeps_empty: bool) -> tuple[Schema, Array]:
    cells, columns, values = reader.cells, [], []
    for name in roles.features:
        if name == roles.text:
            column = Column(name=name, kind="text")
            read = reader.read(column, name)
        else:
            column, read = reader.infer(name)
        column.gaps = int(np.count_nonzero(_is_gap(read)))
        column.weight = cells.options.weights.get(name, 1.0)
        if column.gaps == len(read) and not keeps_empty:
            roles.leave_out(name, "empty")
        else:
            columns.append(column)
            values.append(read)
    if guessed := [f"'{name}' ({roles.left_out[name]})" for name in roles.guessed]:
        cells.notices.append(Notice(f"{cells.source}: left out {listing(guessed)}."))
    if not any(column.weight for column in columns):
        reasons = listing(f"{name} ({reason})" for name, reason in roles.left_out.items())
        raise KnnexpError(
            f"{cells.source} has no column left to measure distances with."
            + (f" Left out: {reasons}." if reasons else "")
            + " Name some under `features`, with weights above 0, or check `separator`."
        )
    features = _matrix(values)
    empty = np.count_nonzero(_empty_rows(features))
    for column in columns:
        column.gaps -= int(empty)
    return _schema(columns, roles, cells), features


def _schema(columns: list[Column], roles: Roles, cells: Cells) -> Schema:
    """It still lacks its target."""
    return Schema(
        features=columns,
        target="y",
        task="regression",
        id=next(iter(identifiers(roles.left_out)), None),
        left_out=roles.left_out,
        columns=list(cells.columns),
        rules=PRESENT_RULES,
    )


def _load_known(
    source: TableSource,
    schema: Schema,
    options: TableOptions,
    split_column: str | None = None,
    is_test: bool = False,
) -> Table:
    """Labelled rows, read by a schema: a test table, or the training table once more."""
    request = Request(options, _named(options, split_column), legacy=schema.rules == FIRST_RULES)
    if is_test:
        wanted = [column.name for column in schema.features]
        request = Request(options.model_copy(update={"task": schema.task}), wanted, schema.columns)
    every = _open(source, request, required=False)
    names = Names(every.columns, every.source)
    target = names.find(schema.target, "target")
    split = names.find(split_column, "validation.column") if split_column else None
    if not (is_test or options.features or options.text):
        known = Names(schema.columns, every.source)
        if new := [n for n in every.columns if not (known.get(n) or n in every.detached)]:
            raise KnnexpError(f"{every.source} has gained columns: {listing(new)}.")
    cells = _with_rows(drop_unlabelled(every, target, schema.classes), f" with a '{target}'")
    reader, features = _read_features(cells, schema, [target, *filter(None, [split])])
    rows = _rows_with_features(cells, features)
    _, classes, labels = read_target(reader, target, rows, schema)
    if is_test:
        check_test_labels(cells, schema.classes, classes, labels)
    schema = schema.model_copy(update={"classes": classes})
    return _table(reader, schema, features, labels, rows, every, split)


def _read_features(cells: Cells, schema: Schema, also: list[str]) -> tuple[ColumnReader, Array]:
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
    reader = ColumnReader(cells, [*places.values(), *also])
    return reader, _matrix([reader.read(c, places[c.name]) for c in schema.features])


def _table(
    reader: ColumnReader,
    schema: Schema,
    features: Array,
    target: Array,
    rows: Mask,
    every: Cells,
    split: str | None,
) -> Table:
    """The given rows of the reader's cells. `every` has the unlabelled rows too."""
    cells, kept = reader.cells, slice(None) if rows.all() else rows
    positions = (
        np.arange(len(cells)) if cells is every else np.searchsorted(every.lines, cells.lines)
    )
    table = Table(
        schema=schema,
        features=features[kept],
        target=target,
        names=_row_names(cells, schema)[kept],
        notices=cells.notices,
        lines=cells.lines[kept],
        positions=positions[kept],
    )
    for name in filter(cells.columns.__contains__, identifiers(schema.left_out)):
        column, present = reader.texts(name, AMONG_WORDS)
        codes = column.texts.dictionary_encode().indices.to_numpy()  # padding makes no difference
        table.identifiers[name] = np.where(present, codes, -1).astype(np.int64)[column.index[rows]]
    if split:
        described, values = reader.infer(split)
        if (absent := rows & np.isnan(values)).any():
            raise KnnexpError(
                f"{cells.source}: validation needs '{split}' in every row, but it is missing"
                f" on {cells.places(absent)}. Fill it in, or delete those rows."
            )
        table.split, table.split_kind = values[rows], described.kind
    return table


def _with_rows(cells: Cells, kind: str = "") -> Cells:
    if not len(cells):
        raise KnnexpError(f"{cells.source} has column names but no rows{kind}.")
    return cells


def _is_gap(values: Array) -> Mask:
    return np.asarray(values == "" if values.dtype == object else np.isnan(values))


def _empty_rows(features: Array) -> Mask:
    empty = _is_gap(features[:, 0])
    empty[empty] = _is_gap(features[empty]).all(axis=1)
    return empty


def _rows_with_features(cells: Cells, features: Array) -> Mask:
    empty = _empty_rows(features)
    _with_rows(cells.drop(empty, "with no feature at all"), " with a feature")
    return ~empty


def _matrix(columns: list[Array]) -> Array:
    """Columns side by side, copied in blocks that fit the cache. Equal values get equal bits."""
    if columns[0].dtype == object:
        return columns[0][:, None]
    matrix = np.empty((len(columns[0]), len(columns)))
    step = max(BLOCK_CELLS // len(columns), 512)

    def fill(start: int) -> None:
        block = matrix[start : start + step]
        for place, column in enumerate(columns):
            block[:, place] = column[start : start + step]
        block += 0.0  # -0.0 becomes 0.0
        np.copyto(block, np.nan, where=np.isnan(block))

    on_every_core(fill, range(0, len(matrix), step), matrix.size)
    return matrix


def _row_names(cells: Cells, schema: Schema) -> Array:
    name = schema.id and Names(cells.columns, cells.source).get(schema.id)
    if not name:
        return cells.lines
    names = np.array(trimmed(cells.columns[name]), dtype=object)
    blank = names == ""
    names[blank] = [f"{cells.line_word} {line}" for line in cells.lines[blank]]
    return names
