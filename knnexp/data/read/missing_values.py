"""Which cells stand for a missing value."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Distinct, flags, matches, trimmed
from knnexp.data.read.parse_numbers import read_numbers
from knnexp.utils.arrays import Mask

SPREADSHEET_ERRORS = r"#N/A|#DIV/0!|#VALUE!|#REF!|#NAME\?|#NUM!|#NULL!"
# "None", "null", "-" and "Na" can be categories, but never numbers or dates.
AMONG_WORDS = rf"|\?|NA|N/A|n/a|NaN|nan|NULL|<NA>|\\N|{SPREADSHEET_ERRORS}"
BUT_NA = AMONG_WORDS.replace("|NA|", "|")
AMONG_NUMBERS = rf"(?i:{AMONG_WORDS}|n\.a\.|n\.d\.|nat|none|missing|[-–—.?]+)"


def is_gap_among_numbers(text: str) -> bool:
    return re.fullmatch(AMONG_NUMBERS, text.strip()) is not None


def word_gaps(column: Distinct) -> str:
    """The gaps of a column of words. Among codes such as EU and AS, NA is one more."""
    if column.name in column.cells.declared and not column.cells.request.legacy:
        return ""
    others = column.texts.filter(~matches(column.texts, AMONG_NUMBERS))
    return BUT_NA if len(others) and matches(others, "[A-Z]{2}").all() else AMONG_WORDS


def missing_for(name: str, options: TableOptions) -> list[str]:
    missing = options.missing
    return missing if isinstance(missing, list) else missing.get(name, [])


def missing_numbers(name: str, options: TableOptions) -> list[float]:
    """The `missing` values that are numbers, so that -200 also stands for -200.0."""
    values = []
    for text in missing_for(name, options):
        with suppress(ValueError):
            values.append(float(text))
    return values


def present_texts(column: Distinct, usual_gaps: str) -> Mask:
    """The texts that match neither the pattern `usual_gaps` nor the config's `missing`."""
    options, gaps = column.cells.options, matches(column.texts, usual_gaps)
    if missing := missing_for(column.name, options):
        named = pc.utf8_lower(trimmed(pa.array(missing)))
        gaps |= flags(pc.is_in(pc.utf8_lower(column.texts), named))
    if numbers := missing_numbers(column.name, options):
        gaps |= np.isin(read_numbers(column.texts).values(options.decimal or "."), numbers)
    return ~gaps
