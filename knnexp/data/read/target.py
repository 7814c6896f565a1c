"""The target column: its gaps, its task, and its classes or values."""

import numpy as np

from knnexp.data.column_names import for_column
from knnexp.data.options import TableOptions
from knnexp.data.read.categories import code_categories
from knnexp.data.read.cells import Cells, Distinct, matches
from knnexp.data.read.columns import MOST_NUMBERED_CLASSES, ColumnReader
from knnexp.data.read.missing_values import (
    AMONG_NUMBERS,
    BUT_NA,
    missing_for,
    present_texts,
    word_gaps,
)
from knnexp.data.read.parse_numbers import plain_numbers, read_numbers
from knnexp.data.schema import Schema
from knnexp.engine.arrays import Array, Flags, Floats, Task
from knnexp.messages import KnnexpError, Notice, listing


def drop_unlabelled(cells: Cells, name: str, options: TableOptions) -> Cells:
    numbers = plain_numbers(cells.columns[name])
    if numbers is not None and not missing_for(name, options):
        return cells.drop(np.isnan(numbers), f"with no '{name}'")
    column = cells.distinct(name)
    gaps = ~present_texts(column, _gap_pattern(column, options), options)
    words = column.texts.filter(gaps & ~matches(column.texts, "")).to_pylist()
    spelled = f", taking {listing(words)} for a gap" if words else ""
    return cells.drop(gaps[column.index], f"with no '{name}'{spelled}")


def _gap_pattern(column: Distinct, options: TableOptions) -> str:
    """NA is a class among codes such as EU and AS, or beside None. `missing` has the last word."""
    if options.task == "regression":
        return AMONG_NUMBERS
    if isinstance(options.missing, dict) and for_column(options.missing, column.name) is not None:
        return ""
    others = column.texts.filter(~matches(column.texts, AMONG_NUMBERS))
    if len(others) > 1 and read_numbers(others).valid.all():
        return AMONG_NUMBERS
    return BUT_NA if matches(column.texts, "None").any() else word_gaps(column)


def read_target(reader: ColumnReader, name: str, rows: Flags) -> tuple[Task, list[str], Array]:
    """The task, the classes, and the class number or value of the given rows."""
    task = reader.options.task
    if task == "regression" or (task is None and reader.kind(name) == "number"):
        values = reader.numbers.read(name)[1][rows]
        if (task or _task_of(reader.cells, name, values)) == "regression":
            return "regression", [], values
    codes, classes = _classes(reader.cells.keep(rows), name, [])
    return "classification", classes, codes


def read_test_target(
    reader: ColumnReader, name: str, rows: Flags, schema: Schema
) -> tuple[list[str], Array]:
    """The classes that training never saw, and the class number or value of the given rows."""
    if schema.task == "regression":
        return [], reader.numbers.read(name)[1][rows]
    cells = reader.cells
    codes, unseen = _classes(cells.keep(rows), name, schema.classes)
    if codes.min() >= len(schema.classes):
        raise KnnexpError(
            f"None of the labels in {cells.source} ({listing(map(repr, unseen))}) is among the"
            f" training labels ({listing(map(repr, schema.classes))}). Spell them alike."
        )
    if unseen:
        text = f"{cells.source} has labels that training never saw, and so always misses"
        cells.notices.append(Notice(f"{text}: {listing(unseen)}.", warning=True))
    return unseen, codes


def _classes(cells: Cells, name: str, known: list[str]) -> tuple[Array, list[str]]:
    column = cells.distinct(name)
    codes, classes = code_categories(
        column, np.ones(len(column.texts), dtype=bool), known, labels=True
    )
    return codes.astype(np.int64)[column.index], classes


def _task_of(cells: Cells, name: str, values: Floats) -> Task:
    if np.isnan(values).any():  # such as None or -, which were kept as labels
        return "classification"
    if (values != np.round(values)).any():
        return "regression"
    different = np.unique(values)
    if len(different) <= MOST_NUMBERED_CLASSES:
        return "classification"
    if different[-1] - different[0] + 1 > len(different):
        return "regression"
    raise KnnexpError(
        f"{cells.source}, column '{name}' holds every whole number from {different[0]:.0f} to"
        f" {different[-1]:.0f}, which could be classes or amounts. Set `task: classification` or"
        " `task: regression` (--task on the command line)."
    )
