"""Columns that name things or hold free text, and so measure nothing."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from knnexp.data.column_names import name_key
from knnexp.data.read.cells import matches
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.missing_values import MISSING_AMONG_NUMBERS, MISSING_AMONG_WORDS
from knnexp.utils.words import words_of

WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
ROW_NUMBER_NAME = re.compile(r"index|idx|#|row(names?|num|number|no)?|s[lr]?\.?no\.?")
BARE_ID_NAME = re.compile(r"id|uuid|guid|unnamed:\d+|\(column\d+\)|indexlevel\d+")
THING_ID_NAME = re.compile(
    r"(row|record|sample|case|item|order|product|user|customer|client|employee|student|patient"
    r"|subject|passenger|member|account|invoice|serial)(id|no\.?|nr\.?|number|#)"
)
SUBJECT_NAME = re.compile(
    r"(?i)(^|[\W_])(person|patient|subject|participant|speaker|specimen|individual|animal|donor"
    r"|user|customer|client|student|household|session|writer|author|respondent)[\W_\d]*(name)?$"
)
CODED_THING_NAME = re.compile(r"shop|store|branch|outlet|sku|item|product|dept|department")
PERSONAL_NAME = re.compile(r"(?i)name|nombre|mail|address|phone|url")
MIN_DISTINCT_TEXTS = 50
MIN_ROWS = 10  # in fewer rows, categories need not repeat
MIN_DISTINCT_SHARE = 0.9
MIN_WORDS_OF_PROSE = 4
MAX_SAMPLED_TEXTS = 1000


class Wordiness(NamedTuple):
    """The size of a column's mean cell."""

    words: int
    letters: float


def is_identifier(reader: ColumnReader, name: str) -> bool:
    """Tell whether a column is named like an identifier, and its values bear that out."""
    if not is_named_like_identifier(name):
        return False
    column, present = reader.texts(name, MISSING_AMONG_NUMBERS)
    counts = column.counts[present]
    values = reader.numbers.plain.get(name)
    if values is None:
        values = reader.numbers.readings(name).values(".")[column.index]
    if (values % 1 > 0).any() and np.isfinite(values).mean() > 0.5:
        return False  # fractions are measurements
    is_boolean = matches(column.texts, "(?i)true|false|yes|no|[01]")[present].all()
    if not len(counts) or (is_boolean and counts.sum() > 2):
        return False
    if ROW_NUMBER_NAME.fullmatch(name_key(name)):
        # The count may start again where two tables were joined.
        mostly_counts_up = 2 * np.count_nonzero(np.diff(values) == 1) > len(values)
        return bool(mostly_counts_up or len(counts) >= MIN_DISTINCT_SHARE * counts.sum())
    # In a table of word counts, "id" is one more word.
    is_mostly_zero = 2 * np.count_nonzero(values == 0) > len(values) > 1
    return not (BARE_ID_NAME.fullmatch(name_key(name)) and is_mostly_zero)


def is_row_index(reader: ColumnReader, name: str) -> bool:
    """Tell whether an identifier only counts rows, though it may start again, as pandas' does."""
    key = name_key(name)
    is_unnamed = bool(BARE_ID_NAME.fullmatch(key)) and not key.endswith("id")
    if not is_unnamed and not ROW_NUMBER_NAME.fullmatch(key):
        return False
    return bool(reader.kind(name) == "number")


def often_repeats(reader: ColumnReader, name: str) -> bool:
    """Tell whether a column has at least two rows for each of its values, on average."""
    column, present = reader.texts(name, MISSING_AMONG_WORDS)
    n_values = len(pc.unique(column.texts.filter(present)))  # trimming makes some texts alike
    return bool(0 < 2 * n_values <= column.counts[present].sum())


def is_repeating_code(reader: ColumnReader, name: str) -> bool:
    """Tell whether a column's numbers only name things that recur, as a shop's number does."""
    if not (names_subjects(name) or CODED_THING_NAME.fullmatch(name_key(name))):
        return False
    if reader.kind(name) != "number" or is_row_index(reader, name):
        return False
    if is_named_like_identifier(name):
        return is_identifier(reader, name) and often_repeats(reader, name)
    values = reader.numbers.plain.get(name)
    return values is not None and not (values % 1 > 0).any() and often_repeats(reader, name)


def names_subjects(name: str) -> bool:
    """Tell whether a column's name says that it identifies people or other subjects."""
    return is_named_like_identifier(name) or bool(SUBJECT_NAME.search(name))


def is_named_like_identifier(name: str) -> bool:
    """Tell whether a name is such as `id`, `StoreID` or `order_no`."""
    words = [word.lower() for word in WORD_BREAK.split(name) if word]
    if words and "id" in (words[0], words[-1]):
        return True
    patterns = (THING_ID_NAME, ROW_NUMBER_NAME, BARE_ID_NAME)
    return any(pattern.fullmatch(name_key(name)) for pattern in patterns)


def never_repeats(reader: ColumnReader, name: str) -> bool:
    """Tell whether a column is text whose cells are nearly all different."""
    row_count = len(reader.cells)
    if row_count < MIN_ROWS or not _is_undeclared_text(reader, name):
        return False
    column, present = reader.texts(name, MISSING_AMONG_WORDS)
    filled_rows = column.counts[present].sum()
    return bool(2 * filled_rows > row_count and present.sum() >= MIN_DISTINCT_SHARE * filled_rows)


def is_prose(reader: ColumnReader, name: str) -> bool:
    """Tell whether a column holds sentences, most of which differ."""
    if not _is_undeclared_text(reader, name):
        return False
    column, present = reader.texts(name, MISSING_AMONG_WORDS)
    is_varied = 2 * present.sum() > column.counts[present].sum()
    return bool(is_varied and wordiness(reader, name).words >= MIN_WORDS_OF_PROSE)


def has_telling_words(reader: ColumnReader, name: str) -> bool:
    """Tell whether a column is free text: many different cells, made of words that recur."""
    if not _is_undeclared_text(reader, name) or PERSONAL_NAME.search(name) or names_subjects(name):
        return False
    column, present = reader.texts(name, MISSING_AMONG_WORDS)
    if present.sum() < MIN_DISTINCT_TEXTS:
        return False
    texts = sorted(column.texts.filter(present).to_pylist())
    sample = texts[:: len(texts) // MAX_SAMPLED_TEXTS + 1]
    are_phrases = [" " in text or not text.isascii() for text in sample]
    word_sets = [{word for word in words_of(text) if not word.isdigit()} for text in sample]
    n_texts_with = Counter(word for words in word_sets for word in words)
    share_a_word = [any(n_texts_with[word] > 1 for word in words) for words in word_sets]
    return bool(np.mean(are_phrases) > 0.5 and np.mean(share_a_word) > 0.5)


def _is_undeclared_text(reader: ColumnReader, name: str) -> bool:
    return reader.kind(name) == "category" and name not in reader.declared_categorical


def wordiness(reader: ColumnReader, name: str) -> Wordiness:
    """Count the words and the letters in a column's mean cell."""
    texts = reader.cells.distinct(name).texts[:MAX_SAMPLED_TEXTS]
    words = pc.count_substring_regex(texts, r"\S+")
    letters = pc.count_substring_regex(texts, r"[^\d\s[:punct:]]")
    return Wordiness(round(pc.mean(words).as_py()), pc.mean(letters).as_py())
