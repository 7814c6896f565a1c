"""The target column: its missing values, its task, and its classes or values."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.categories import code_categories, find_categories
from knnexp.data.read.cells import Cells, Distinct, matches, to_mask
from knnexp.data.read.columns import MAX_LEVELS, ColumnReader
from knnexp.data.read.missing_values import (
    MISSING_AMONG_NUMBERS,
    MISSING_AMONG_WORDS,
    MISSING_EXCEPT_NA,
    ONLY_BLANK,
    configured_missing,
    missing_pattern_for_words,
    present_texts,
)
from knnexp.data.read.parse_numbers import plain_numbers, read_numbers
from knnexp.data.schema import Column, Schema
from knnexp.data.table import Table
from knnexp.data.task import MAX_NUMBERED_CLASSES, are_scattered, infer_task
from knnexp.messages import KnnexpError, Notice, listing
from knnexp.utils.arrays import Array, Floats, Mask, Task

TAG_SEPARATOR = re.compile("[|;,]")


def drop_unlabelled(cells: Cells, name: str, classes: Sequence[str] = ()) -> Cells:
    """Drop the rows whose target is missing. None of the known `classes` counts as missing."""
    numbers = plain_numbers(cells.columns[name])
    if numbers is not None and not configured_missing(name, cells.options) and not classes:
        return cells.drop(np.isnan(numbers), f"with no '{name}'")
    column = cells.distinct(name)
    missing = ~present_texts(column, _missing_pattern(column))
    missing &= ~to_mask(pc.is_in(column.texts, pa.array(classes, pa.string())))
    reason = f"with no '{name}'"
    words = column.texts.filter(missing & ~matches(column.texts, "")).to_pylist()
    if words:
        reason += f", taking {listing(words)} for missing"
    return cells.drop(missing[column.index], reason)


def _missing_pattern(column: Distinct) -> str:
    """Choose the pattern of the target's missing values.

    NA is a class among codes such as EU and AS, beside None, or if `missing` lists the target.
    """
    options = column.cells.options
    if options.task == "regression":
        return MISSING_AMONG_NUMBERS
    is_listed = isinstance(options.missing, dict) and column.name in options.missing
    labels = column.texts.filter(~matches(column.texts, MISSING_AMONG_NUMBERS))
    number_rules = column.cells.request.number_rules(column.name)
    if len(labels) > 1 and read_numbers(labels, number_rules).valid.all():
        are_classes = len(labels) <= MAX_NUMBERED_CLASSES and matches(labels, r"-?\d+").all()
        return MISSING_AMONG_WORDS if is_listed and are_classes else MISSING_AMONG_NUMBERS
    if is_listed:
        return ONLY_BLANK
    pattern = missing_pattern_for_words(column)
    if pattern != ONLY_BLANK and matches(column.texts, "None").any():
        return MISSING_EXCEPT_NA
    return pattern


def read_target(
    reader: ColumnReader, name: str, rows: Mask, known: Schema | None = None
) -> tuple[Task, list[str], Array]:
    """Return the task, the classes with any `known` ones first, and the given rows' targets."""
    task = known.task if known else reader.options.task
    if task == "regression" or (task is None and _holds_numbers(reader, name)):
        description, values = reader.numbers.read(name)
        if task is None:
            task = _infer_task(reader.cells.keep(rows), description, values[rows])
        if task == "regression":
            return "regression", [], values[rows]
    column = reader.cells.keep(rows).distinct(name)
    merging = reader.merging(name)
    all_texts = np.ones(len(column.texts), dtype=bool)
    known_classes = known.classes if known else []
    codes = code_categories(column, all_texts, known_classes, merging)
    unseen = codes == len(known_classes)
    classes = known_classes + find_categories(column, unseen, merging)
    if task is None:
        _check_one_label_each(column, classes)
    codes[unseen] = code_categories(column, unseen, classes, merging)[unseen]
    return "classification", classes, codes.astype(np.int64)[column.index]


def _holds_numbers(reader: ColumnReader, name: str) -> bool:
    """Tell whether the target is numbers, which here include dates such as 20230101."""
    kind = reader.kind(name)
    return kind == "number" or (kind == "date" and name in reader.numbers.plain)


def check_test_labels(source: str, training_classes: list[str], test: Table) -> list[Notice]:
    """Return a warning about test labels that training never saw. Raise if it saw none of them."""
    unseen = test.schema.classes[len(training_classes) :]
    if not unseen:
        return []
    if test.target.min() >= len(training_classes):
        raise KnnexpError(
            f"None of the labels in {source} ({listing(map(repr, unseen))}) is among the"
            f" training labels ({listing(map(repr, training_classes))}). Spell them alike."
        )
    text = f"{source} has labels that training never saw, and so always misses"
    return [Notice(f"{text}: {listing(unseen)}.", warning=True)]


def _infer_task(cells: Cells, target: Column, values: Floats) -> Task:
    """Decide whether a target's numbers are classes or amounts, by their spelling too."""
    unique, counts = np.unique(values, return_counts=True)
    are_small_integers = not (unique % 1).any() and np.ptp(unique) < MAX_NUMBERED_CLASSES
    recur = not are_scattered(values) and np.median(counts) > 1
    if recur and not are_small_integers and _spelled_as_codes(cells.distinct(target.name), unique):
        cells.distinct(target.name).notify(
            "the numbers recur and look like codes, so they are classes. If not, set `task`."
        )
        return "classification"
    return infer_task(values, f"{cells.source}, column '{target.name}'", bool(target.unit))


def _check_one_label_each(column: Distinct, classes: list[str]) -> None:
    """Refuse labels that list the same tags in two orders, such as art|news and news|art."""
    label_of_tags: dict[frozenset[str], str] = {}
    for label in classes:
        tags = frozenset(tag.strip() for tag in TAG_SEPARATOR.split(label))
        other = label_of_tags.setdefault(tags, label)
        if other != label and len(tags) > 1:
            raise KnnexpError(
                f"{column.cells.source}, column '{column.name}' has both {other!r} and {label!r}, "
                "which look like lists of labels. knnexp predicts one target, with one label for "
                "each row. Make a yes-or-no column for each label, and run each. If these are "
                "different classes, set `task: classification`."
            )


def _spelled_as_codes(column: Distinct, unique: Floats) -> bool:
    """Recognise codes: 038.9, or 1.1 beside 1.10, or a handful such as 250.01 on no scale."""
    if matches(column.texts, r"0[1-9]\d[\d.]*").any():
        return True
    are_bare_digits = matches(column.texts, r"\d+([.,]\d+)?").all()
    are_quarters = not (unique % 0.25).any()
    if len(unique) > MAX_NUMBERED_CLASSES or not are_bare_digits or are_quarters:
        return False
    if len(unique) <= MAX_LEVELS and not np.allclose(np.diff(unique, 2), 0):
        return True  # they are unevenly spaced
    spellings = find_categories(column, column.counts > 0, "slips")
    return len(spellings) > len(unique)
