"""Columns that name things or hold free text, and so measure nothing."""

import re

import numpy as np
import pyarrow.compute as pc

from knnexp.data.column_names import name_key
from knnexp.data.read.cells import matches
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.missing_values import AMONG_NUMBERS, AMONG_WORDS

WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
ROW_NUMBER = re.compile(r"index|idx|#|row(names?|num|number|no)?|s[lr]?\.?no\.?")
ANY_NUMBER = re.compile(r"id|uuid|guid|unnamed:\d+|\(column\d+\)|indexlevel\d+")
THING_NUMBER = re.compile(
    r"(row|record|sample|case|item|order|product|user|customer|client|employee|student|patient"
    r"|subject|passenger|member|account|invoice|serial)(id|no\.?|nr\.?|number|#)"
)
FEWEST_ROWS = 10
DIFFERENT_SHARE = 0.9
SENTENCE_WORDS = 4


def is_identifier(reader: ColumnReader, name: str) -> bool:
    """Whether a column is named like one, and its values bear that out."""
    key, words = name_key(name), [word.lower() for word in WORD_BREAK.split(name) if word]
    of_things = "id" in words[:1] + words[-1:] or THING_NUMBER.fullmatch(key)
    if not (of_things or ROW_NUMBER.fullmatch(key) or ANY_NUMBER.fullmatch(key)):
        return False
    column, present = reader.texts(name, AMONG_NUMBERS)
    counts, values = column.counts[present], reader.numbers.plain.get(name)
    if values is None:
        values = reader.numbers.readings(name).values(".")[column.index]
    is_flag = matches(column.texts, "(?i)true|false|yes|no|[01]")[present].all()
    if (values % 1 > 0).any() and np.isfinite(values).mean() > 0.5:
        return False
    if not len(counts) or (is_flag and counts.sum() > 2):
        return False
    if ROW_NUMBER.fullmatch(key):  # it may start again where two tables were joined
        counts_on = 2 * np.count_nonzero(np.diff(values) == 1) > len(values)
        return bool(counts_on or len(counts) >= DIFFERENT_SHARE * counts.sum())
    is_mostly_zero = 2 * np.count_nonzero(values == 0) > len(values) > 1  # counts of the word "id"
    return not (ANY_NUMBER.fullmatch(key) and is_mostly_zero)


def never_repeats(reader: ColumnReader, name: str) -> bool:
    """Whether a column is text whose cells are nearly all different."""
    rows = len(reader.cells)
    if rows < FEWEST_ROWS or reader.kind(name) != "category" or name in reader.coded:
        return False
    column, present = reader.texts(name, AMONG_WORDS)
    filled = column.counts[present].sum()
    return bool(2 * filled > rows and present.sum() >= DIFFERENT_SHARE * filled)


def is_prose(reader: ColumnReader, name: str) -> bool:
    if reader.kind(name) != "category" or name in reader.coded:
        return False
    column, present = reader.texts(name, AMONG_WORDS)
    is_varied = 2 * present.sum() > column.counts[present].sum()
    return bool(is_varied and wordiness(reader, name)[0] >= SENTENCE_WORDS)


def wordiness(reader: ColumnReader, name: str) -> tuple[int, float]:
    """The words in a column's usual cell, and its letters."""
    texts = reader.cells.distinct(name).texts[:1000]
    words, letters = (pc.count_substring_regex(texts, p) for p in (r"\S+", r"[^\d\s[:punct:]]"))
    return round(pc.mean(words).as_py()), pc.mean(letters).as_py()
