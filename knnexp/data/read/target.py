"""The target column: its gaps, its task, and its classes or values."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.categories import code_categories, find_categories
from knnexp.data.read.cells import Cells, Distinct, flags, matches
from knnexp.data.read.columns import FEW_LEVELS, MOST_NUMBERED_CLASSES, ColumnReader
from knnexp.data.read.missing_values import (
    AMONG_NUMBERS,
    AMONG_WORDS,
    BUT_NA,
    missing_for,
    present_texts,
    word_gaps,
)
from knnexp.data.read.parse_numbers import plain_numbers, read_numbers
from knnexp.data.schema import Column, Schema
from knnexp.messages import KnnexpError, Notice, listing
from knnexp.utils.arrays import Array, Floats, Mask, Task

LONELY_SHARE = 0.25  # of the rows have a value of their own, which classes would not
WIDEST_CLASSES = 100  # from the lowest of over ten class numbers to the highest


def drop_unlabelled(cells: Cells, name: str, classes: Sequence[str] = ()) -> Cells:
    numbers = plain_numbers(cells.columns[name])
    if numbers is not None and not missing_for(name, cells.options) and not classes:
        return cells.drop(np.isnan(numbers), f"with no '{name}'")
    column = cells.distinct(name)
    gaps = ~present_texts(column, _gap_pattern(column))
    gaps &= ~flags(pc.is_in(column.texts, pa.array(classes, pa.string())))
    words = column.texts.filter(gaps & ~matches(column.texts, "")).to_pylist()
    spelled = f", taking {listing(words)} for a gap" if words else ""
    return cells.drop(gaps[column.index], f"with no '{name}'{spelled}")


def _gap_pattern(column: Distinct) -> str:
    """NA is a class among codes such as EU and AS, beside None, or by the target's `missing`."""
    options = column.cells.options
    if options.task == "regression":
        return AMONG_NUMBERS
    is_listed = isinstance(options.missing, dict) and column.name in options.missing
    others = column.texts.filter(~matches(column.texts, AMONG_NUMBERS))
    if len(others) > 1 and read_numbers(others, column.cells.request.legacy).valid.all():
        are_classes = len(others) <= MOST_NUMBERED_CLASSES and matches(others, r"-?\d+").all()
        return AMONG_WORDS if is_listed and are_classes else AMONG_NUMBERS
    if is_listed or not (usual := word_gaps(column)):
        return ""
    return BUT_NA if matches(column.texts, "None").any() else usual


def read_target(
    reader: ColumnReader, name: str, rows: Mask, known: Schema | None = None
) -> tuple[Task, list[str], Array]:
    """The task, the classes with any `known` ones first, and the given rows' class or value."""
    task = known.task if known else reader.options.task
    kind = None if task else reader.kind(name)
    if (
        task == "regression"
        or kind == "number"
        or (kind == "date" and name in reader.numbers.plain)
    ):
        read, values = reader.numbers.read(name)
        if (task or _task_of(reader.cells.keep(rows), read, values[rows])) == "regression":
            return "regression", [], values[rows]
    column, merging = reader.cells.keep(rows).distinct(name), reader.merging(name)
    every = np.ones(len(column.texts), dtype=bool)
    classes = known.classes if known else []
    codes = code_categories(column, every, classes, merging)
    unseen = codes == len(classes)
    classes = classes + find_categories(column, unseen, merging)
    codes[unseen] = code_categories(column, unseen, classes, merging)[unseen]
    return "classification", classes, codes.astype(np.int64)[column.index]


def check_test_labels(cells: Cells, trained: list[str], classes: list[str], codes: Array) -> None:
    unseen = classes[len(trained) :]
    if unseen and codes.min() >= len(trained):
        raise KnnexpError(
            f"None of the labels in {cells.source} ({listing(map(repr, unseen))}) is among the"
            f" training labels ({listing(map(repr, trained))}). Spell them alike."
        )
    if unseen:
        text = f"{cells.source} has labels that training never saw, and so always misses"
        cells.notices.append(Notice(f"{text}: {listing(unseen)}.", warning=True))


def _task_of(cells: Cells, target: Column, values: Floats) -> Task:
    """Classes recur, and are few whole numbers or spelled as no amount is. Amounts scatter."""
    different, counts = np.unique(values, return_counts=True)
    count, span, name = len(different), float(different[-1]) - float(different[0]) + 1, target.name
    is_whole, is_few = not (different % 1).any(), count <= MOST_NUMBERED_CLASSES
    # NaN stands for a cell such as None or -, which was kept as a label.
    if np.isnan(span) or (is_whole and (span <= MOST_NUMBERED_CLASSES or count == 2)):
        return "classification"
    is_scattered = np.count_nonzero(counts == 1) >= LONELY_SHARE * len(values)
    recur = not is_scattered and np.median(counts) > 1
    if recur and _spelled_as_codes(column := cells.distinct(name), different):
        column.tell(
            "the numbers recur and look like codes, so they are classes. If not, set `task`."
        )
        return "classification"
    if not is_whole or target.unit or (span > count and (is_scattered or not is_few)):
        return "regression"
    if is_few and (count <= 2 * FEW_LEVELS or span <= WIDEST_CLASSES):
        return "classification"
    raise KnnexpError(
        f"{cells.source}, column '{name}' holds {count} whole numbers from"
        f" {different[0]:.0f} to {different[-1]:.0f}, which could be classes or amounts. Set"
        " `task: classification` or `task: regression` (--task on the command line)."
    )


def _spelled_as_codes(column: Distinct, different: Floats) -> bool:
    """As 038.9 is, or 1.1 beside 1.10, or a handful such as 250.01 that lie on no scale."""
    if matches(column.texts, r"0[1-9]\d[\d.]*").any():
        return True
    are_bare = matches(column.texts, r"\d+([.,]\d+)?").all()
    if len(different) > MOST_NUMBERED_CLASSES or not are_bare or not (different % 0.25).any():
        return False
    is_uneven = len(different) <= FEW_LEVELS and not np.allclose(np.diff(different, 2), 0)
    return is_uneven or len(find_categories(column, column.counts > 0, "slips")) > len(different)
