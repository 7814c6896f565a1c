"""Which cells stand for a missing value."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Distinct, matches, to_mask, trimmed
from knnexp.data.read.parse_numbers import read_numbers
from knnexp.utils.arrays import Mask

SPREADSHEET_ERRORS = r"#N/A|#DIV/0!|#VALUE!|#REF!|#NAME\?|#NUM!|#NULL!"
ONLY_BLANK = ""  # the pattern that matches no written cell
MISSING_AMONG_WORDS = rf"|\?|NA|N/A|n/a|NaN|nan|NULL|<NA>|\\N|{SPREADSHEET_ERRORS}"
MISSING_EXCEPT_NA = MISSING_AMONG_WORDS.replace("|NA|", "|")
# "None", "null", "-" and "Na" can be categories, but never numbers or dates.
MISSING_AMONG_NUMBERS = rf"(?i:{MISSING_AMONG_WORDS}|n\.a\.|n\.d\.|nat|none|missing|[-–—.?]+)"


def is_missing_number(text: str) -> bool:
    """Tell whether a text would be a missing value in a column of numbers."""
    return re.fullmatch(MISSING_AMONG_NUMBERS, text.strip()) is not None


def missing_pattern_for_words(column: Distinct) -> str:
    """Choose the pattern of the missing values in a column of words.

    A declared category is taken as it is spelled, unless the schema says how labels were merged.
    Among codes such as EU and AS, NA is one more code.
    """
    cells = column.cells
    if column.name in cells.declared and cells.request.label_merging is None:
        return ONLY_BLANK
    words = column.texts.filter(~matches(column.texts, MISSING_AMONG_NUMBERS))
    if len(words) and matches(words, "[A-Z]{2}").all():
        return MISSING_EXCEPT_NA
    return MISSING_AMONG_WORDS


def configured_missing(name: str, options: TableOptions) -> list[str]:
    """List the values that the config's `missing` gives for a column."""
    missing = options.missing
    return missing if isinstance(missing, list) else missing.get(name, [])


def missing_numbers(name: str, options: TableOptions) -> list[float]:
    """List the `missing` values that are numbers, so that -200 also stands for -200.0."""
    numbers = []
    for text in configured_missing(name, options):
        with suppress(ValueError):
            numbers.append(float(text))
    return numbers


def present_texts(column: Distinct, missing_pattern: str) -> Mask:
    """Find the texts that match neither `missing_pattern` nor the config's `missing`."""
    options = column.cells.options
    is_missing = matches(column.texts, missing_pattern)
    configured = configured_missing(column.name, options)
    if configured:
        lowercase = pc.utf8_lower(trimmed(pa.array(configured)))
        is_missing |= to_mask(pc.is_in(pc.utf8_lower(column.texts), lowercase))
    numbers = missing_numbers(column.name, options)
    if numbers:
        is_missing |= np.isin(read_numbers(column.texts).values(options.decimal or "."), numbers)
    return ~is_missing
