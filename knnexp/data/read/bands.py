"""Bands of numbers, such as 0, 1, 2-10, 11-100 and "Over 100". They have an order."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

MAX_BANDS = 30
NUMBER = r"[$€£]?(-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?)%?"
BELOW = r"<=?|≤|under|below|less than|fewer than|up to"
ABOVE = r">=?|≥|over|above|more than"
OR_MORE = r"\+|or more|or over|or older|and over|and above|and older"
UNIT = r" ?([^\W\d]*?)s?"
OPEN_BELOW = re.compile(rf"(?:{BELOW}) ?{NUMBER}{UNIT}")
OPEN_ABOVE = re.compile(rf"(?:{ABOVE}) ?{NUMBER}{UNIT}")
OPEN_AFTER = re.compile(rf"{NUMBER} ?(?:{OR_MORE}){UNIT}")
CLOSED = re.compile(rf"{NUMBER} ?(?:-|–|to) ?{NUMBER}{UNIT}")
DECIMAL = r"(-?\d+(?:\.\d+)?)"
BRACKETED = re.compile(rf"[(\[]{DECIMAL}, ?{DECIMAL}[)\]]")  # as R and pandas write them
SINGLE = re.compile(rf"{NUMBER}{UNIT}")


class Band(NamedTuple):
    """A range of numbers. A single number has equal ends."""

    low: float
    high: float
    unit: str


def band_order(texts: list[str]) -> list[str]:
    """Sort texts from the lowest band to the highest. Return none unless they are such bands.

    They must not overlap or mix units, and at least one must be more than a single number.
    """
    if not 1 < len(texts) <= MAX_BANDS:
        return []
    band_of_text = {}
    for text in texts:
        band = _read_band(" ".join(text.casefold().split()))
        if band is None or band.low > band.high:
            return []
        band_of_text[text] = band
    bands = sorted(set(band_of_text.values()))
    units = {band.unit for band in bands if band.unit}
    overlap = any(later.low < earlier.high for earlier, later in pairwise(bands))
    if overlap or len(units) > 1 or all(band.low == band.high for band in bands):
        return []
    # Of two spellings of one band, the reader's usual rule will take one for the other.
    text_of_band = {band_of_text[text]: text for text in sorted(texts, reverse=True)}
    if len(text_of_band) < len({text.casefold() for text in texts}):
        return []
    return [text_of_band[band] for band in bands]


def _read_band(text: str) -> Band | None:
    if match := OPEN_BELOW.fullmatch(text):
        return Band(-math.inf, _number(match[1]), match[2])
    if match := OPEN_ABOVE.fullmatch(text) or OPEN_AFTER.fullmatch(text):
        return Band(_number(match[1]), math.inf, match[2])
    if match := CLOSED.fullmatch(text):
        return Band(_number(match[1]), _number(match[2]), match[3])
    if match := BRACKETED.fullmatch(text):
        return Band(_number(match[1]), _number(match[2]), "")
    if match := SINGLE.fullmatch(text):
        return Band(_number(match[1]), _number(match[1]), match[2])
    return None


def _number(digits: str) -> float:
    return float(digits.replace(",", ""))
