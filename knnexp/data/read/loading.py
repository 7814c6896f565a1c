"""From a source to a typed table, a test table, or rows to predict."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from knnexp.data.column_names import Names
from knnexp.data.derived.text_guesses import guess_columns, text_stand_ins
from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Cells, trimmed
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.features import empty_rows, infer_features, read_known_features
from knnexp.data.read.formats import TableSource, read_cells
from knnexp.data.read.identifiers import is_identifier, never_repeats
from knnexp.data.read.request import Request
from knnexp.data.read.roles import (
    Roles,
    assign_roles,
    leave_out_evident,
    with_exact_names,
)
from knnexp.data.read.split_columns import add_left_out_columns, read_split
from knnexp.data.read.target import check_test_labels, drop_unlabelled, read_target
from knnexp.data.read.typed_cells import as_written
from knnexp.data.schema import PRESENT_RULES, Column, LeftOut, Schema
from knnexp.data.table import Queries, Table
from knnexp.data.validation import Validation
from knnexp.messages import KnnexpError, listing
from knnexp.utils.arrays import Array, Ints, Mask


def column_names(source: TableSource, options: TableOptions) -> list[str]:
    """List a table's columns, for choosing a target."""
    return list(read_cells(source, Request(options)).columns)


def load_table(
    source: TableSource,
    options: TableOptions,
    validation: Validation | None = None,
    missing_codes: Mapping[str, list[str]] | None = None,
) -> Table:
    """Read a training table, and infer whatever the options do not say.

    `missing_codes` has, for some features, the numbers to read as missing and to flag.
    """
    all_cells, target, roles, reader = _open_labelled(source, options, validation)
    for name, codes in (missing_codes or {}).items():
        reader.cells.missing_codes.setdefault(name, []).extend(codes)
    leave_out_evident(reader, roles)
    columns, features = infer_features(reader, roles, keeps_empty=False)
    text_columns = [
        Column(name=name, kind="text", weight=reader.options.weights.get(name, 1.0))
        for name in roles.texts_beside
    ]
    texts = {column.name: reader.read(column, column.name) for column in text_columns}
    rows = _rows_with_features(reader.cells, columns, features, texts.values())
    schema = _schema_without_target(columns, roles, reader.cells)
    schema.texts = text_columns
    schema.target = target
    schema.task, schema.classes, labels = read_target(reader, target, rows)
    table = _build_table(reader, schema, features, labels, rows, all_cells, roles.split)
    table.texts = {name: column_texts[rows] for name, column_texts in texts.items()}
    table = _with_guess_columns(table)
    add_left_out_columns(table, reader, rows)
    table.forget_left_out_cells()
    # Arrow would keep the memory of the cells for itself.
    del all_cells, reader
    pa.default_memory_pool().release_unused()
    return table


def _with_guess_columns(table: Table) -> Table:
    for text in table.schema.texts:
        texts = table.texts[text.name]
        columns = guess_columns(text, texts, table.target, table.schema)
        for column in columns:
            column.gaps = int(np.count_nonzero(texts == ""))
        table = table.with_columns(columns, [text_stand_ins(texts)] * len(columns))
    return table


def load_test_table(source: TableSource, schema: Schema, options: TableOptions) -> Table:
    """Read a test table as the training table was read. Unseen labels become its last classes."""
    request = Request(
        options.model_copy(update={"task": schema.task}),
        wanted_names=[column.name for column in schema.inputs],
        training_columns=schema.columns,
        schema=schema,
    )
    all_cells = _open(source, request, required=False)
    target = Names(all_cells.columns, all_cells.source).find(schema.target, "target")
    table = _read_by_schema(all_cells, schema, target)
    table.notices += check_test_labels(all_cells.source, schema.classes, table)
    return table


def load_stored_table(
    source: TableSource, schema: Schema, options: TableOptions, split_column: str | None
) -> Table:
    """Read a stored run's training table again, as its schema says and with no new guess."""
    request = Request(options, _configured_names(options, split_column), schema=schema)
    all_cells = _open(source, request, required=False)
    names = Names(all_cells.columns, all_cells.source)
    target = names.find(schema.target, "target")
    if not (options.features or options.text):
        _check_no_new_columns(all_cells, schema)
    return _read_by_schema(all_cells, schema, target)


def load_targets(
    source: TableSource, options: TableOptions, validation: Validation | None, known: Schema | None
) -> tuple[Table, int]:
    """Read the targets of rows whose distances are given as a matrix.

    Returns a table with no features, and the number of rows in the source.
    """
    all_cells, target, roles, reader = _open_labelled(source, options, validation)
    for name in roles.features:
        if is_identifier(reader, name) or never_repeats(reader, name):
            roles.leave_out(name, LeftOut.IDENTIFIER)
    rows = np.ones(len(reader.cells), np.bool_)
    schema = _schema_without_target([], roles, all_cells)
    schema.target = target
    schema.task, schema.classes, labels = read_target(reader, target, rows, known)
    features = np.empty((len(rows), 0))
    table = _build_table(reader, schema, features, labels, rows, all_cells, roles.split)
    add_left_out_columns(table, reader, rows)
    table.forget_left_out_cells()
    return table, len(all_cells)


def load_features(
    frame: pd.DataFrame, options: TableOptions, validation: Validation | None
) -> Table:
    """Read an estimator's X. The table has no target yet; `positions` says which rows it holds."""
    cells = _open(frame, Request(options.model_copy(update={"target": None})))
    roles = assign_roles(cells, validation)
    _declare_text_as_categories(cells)
    reader = ColumnReader(cells, _given(*roles.features, *roles.split))
    columns, features = infer_features(reader, roles, keeps_empty=True)
    schema = _schema_without_target(columns, roles, cells)
    rows = _rows_with_features(cells, columns, features)
    return _build_table(reader, schema, features, np.zeros(rows.sum()), rows, cells, roles.split)


def load_queries(source: TableSource, schema: Schema, options: TableOptions) -> Queries:
    """Read rows to predict. Their columns are matched by name, and read as in training."""
    request = Request(
        options,
        wanted_names=[column.name for column in schema.inputs],
        training_columns=schema.columns,
        to_predict=True,
        schema=schema,
    )
    cells = _open(source, request, required=False)
    _, features, texts = read_known_features(cells, schema, [])
    frame = source if isinstance(source, pd.DataFrame) else _frame_as_written(cells)
    return Queries(
        frame, features, _row_names(cells, schema), cells.notices, texts, _shown_cells(cells)
    )


def load_known_targets(
    frame: pd.DataFrame, schema: Schema, options: TableOptions
) -> tuple[Ints, Array] | None:
    """Find the rows to predict that have a target, and return their places with those targets.

    An unseen class gets a number after the known ones. Returns None if there is no such column.
    """
    name = Names(map(str, frame.columns), "The table").get(schema.target)
    if name is None:
        return None
    column = frame.iloc[:, list(map(str, frame.columns)).index(name)].to_frame(name)
    request = Request(options.model_copy(update={"task": schema.task}), schema=schema)
    cells = drop_unlabelled(_open(column, request, required=False), name, schema.classes)
    if not len(cells):
        return None
    rows = np.ones(len(cells), np.bool_)
    _, _, target = read_target(ColumnReader(cells, [name]), name, rows, schema)
    return cells.lines - 1, target


def _declare_text_as_categories(cells: Cells) -> None:
    """Declare columns of text as categories, unless a key says how to read numbers or dates."""
    date_format = cells.options.date_format
    text_columns = [name for name, column in cells.columns.items() if column.type == pa.string()]
    allowed_kinds = set()
    if cells.options.decimal:
        allowed_kinds.add("number")
    if isinstance(date_format, str):
        allowed_kinds.add("date")
    reader = ColumnReader(cells, text_columns if allowed_kinds else [])
    for name in text_columns:
        if isinstance(date_format, dict) and name in date_format:
            continue
        if not allowed_kinds or reader.kind(name) not in allowed_kinds:
            cells.declared.setdefault(name, [])


def _frame_as_written(cells: Cells) -> pd.DataFrame:
    """Return a file's cells as text. Only columns that the file declares as numbers stay so."""
    columns = {}
    for name, column in cells.columns.items():
        is_declared_number = pa.types.is_primitive(column.type) and not cells.is_sheet
        columns[name] = column if is_declared_number else as_written(column)
    return pd.DataFrame(pa.table(columns).to_pandas())


def _given(*names: str | None) -> list[str]:
    """List the names that are not None or empty."""
    return [name for name in names if name]


def _configured_names(options: TableOptions, split_column: str | None) -> list[str]:
    """List the columns that the config names, by which the header can be recognised."""
    features = options.features or []
    if split_column and "," in split_column:  # it may be several names
        split_column = None
    return _given(
        options.target, options.id, options.text, split_column, *options.ignore, *features
    )


def _open(source: TableSource, request: Request, *, required: bool = True) -> Cells:
    """Read a source's cells, and respell the options' columns as it spells them."""
    cells = read_cells(source, request)
    _check_has_rows(cells)
    options = with_exact_names(request.options, cells, required=required)
    cells.request = replace(request, options=options)
    return cells


def _open_labelled(
    source: TableSource, options: TableOptions, validation: Validation | None
) -> tuple[Cells, str, Roles, ColumnReader]:
    """Return every row, the target's name, the roles, and a reader of the labelled rows."""
    split_column = validation.column if validation else None
    all_cells = _open(source, Request(options, _configured_names(options, split_column)))
    target = all_cells.options.target
    if target is None:
        raise KnnexpError(
            f"Which column of {all_cells.source} is to be predicted? Set `target` (--target on the"
            f" command line) to one of: {listing(map(repr, all_cells.columns))}."
        )
    roles = assign_roles(all_cells, validation)
    cells = drop_unlabelled(all_cells, target)
    _check_has_rows(cells, f" with a '{target}'")
    reader = ColumnReader(cells, _given(*roles.features, target, *roles.split))
    return all_cells, target, roles, reader


def _schema_without_target(columns: list[Column], roles: Roles, cells: Cells) -> Schema:
    """Make a new table's schema, with placeholders for its target and task."""
    return Schema(
        features=columns,
        target="y",
        task="regression",
        id=cells.options.id,
        left_out={name: reason.words for name, reason in roles.left_out.items()},
        left_out_reasons=roles.left_out,
        columns=list(cells.columns),
        keeps_sign=True,
        rules=PRESENT_RULES,
    )


def _check_no_new_columns(cells: Cells, schema: Schema) -> None:
    known = Names(schema.columns, cells.source)
    unused = cells.detached | cells.index_names
    new = [name for name in cells.columns if not known.get(name) and name not in unused]
    if new:
        raise KnnexpError(f"{cells.source} has gained columns: {listing(new)}.")


def _read_by_schema(all_cells: Cells, schema: Schema, target: str) -> Table:
    """Read labelled rows as a schema says: a test table, or the training table once more."""
    cells = drop_unlabelled(all_cells, target, schema.classes)
    _check_has_rows(cells, f" with a '{target}'")
    reader, features, texts = read_known_features(cells, schema, [target])
    rows = _rows_with_features(cells, schema.features, features)
    _, classes, labels = read_target(reader, target, rows, schema)
    schema = schema.model_copy(update={"classes": classes})
    table = _build_table(reader, schema, features, labels, rows, all_cells, split=[])
    table.texts = {name: column_texts[rows] for name, column_texts in texts.items()}
    return table


def _build_table(
    reader: ColumnReader,
    schema: Schema,
    features: Array,
    target: Array,
    rows: Mask,
    all_cells: Cells,
    split: list[str],
) -> Table:
    """Make a table of the given rows of the reader's cells. `all_cells` has unlabelled rows too."""
    cells = reader.cells
    selection = slice(None) if rows.all() else rows  # a slice makes no copy
    if cells is all_cells:
        positions = np.arange(len(cells))
    else:
        positions = np.searchsorted(all_cells.lines, cells.lines)
    table = Table(
        schema=schema,
        features=features[selection],
        target=target,
        names=_row_names(cells, schema)[selection],
        notices=cells.notices,
        lines=cells.lines[selection],
        positions=positions[selection],
    )
    table.shown = {name: texts[selection] for name, texts in _shown_cells(cells).items()}
    if split:
        table.split, table.split_kind = read_split(reader, split, rows)
    return table


def _shown_cells(cells: Cells) -> dict[str, Array]:
    """Return the cells of the columns under `show` that this table has."""
    return {name: np.array(trimmed(cells.columns[name]), object) for name in cells.options.show}


def _check_has_rows(cells: Cells, condition: str = "") -> None:
    if not len(cells):
        raise KnnexpError(f"{cells.source} has column names but no rows{condition}.")


def _rows_with_features(
    cells: Cells, columns: list[Column], features: Array, texts: Iterable[Array] = ()
) -> Mask:
    """Find the rows that have some feature, and add a notice about the others."""
    empty = empty_rows(features, columns)
    for column_texts in texts:
        empty &= column_texts == ""
    remaining = cells.drop(empty, "with no feature at all")
    _check_has_rows(remaining, " with a feature")
    return ~empty


def _row_names(cells: Cells, schema: Schema) -> Array:
    """Name each row by the id column, or else by its line."""
    id_column = Names(cells.columns, cells.source).get(schema.id) if schema.id else None
    if not id_column:
        return cells.lines
    names = np.array(trimmed(cells.columns[id_column]), dtype=object)
    blank = names == ""
    names[blank] = [f"{cells.line_word} {line}" for line in cells.lines[blank]]
    return names
