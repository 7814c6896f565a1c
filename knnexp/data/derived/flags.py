"""Odd values among numbers: a code such as -999, or a word such as "rotary".

An odd value is read as missing, and a flag column remembers which one it was. So the model loses
nothing, whether or not the value really meant "missing".
"""

from contextlib import suppress

import numpy as np

from knnexp.data.schema import Column
from knnexp.utils.arrays import Floats

FLAG = "flag"
ORDINARY = "a number"  # the first category of a flag column


def flag_column(source: Column, odd_values: list[str]) -> Column:
    """Describe the column that says which of these odd values a row has, if any."""
    return Column(
        name=f"odd value of {source.name}",
        kind="category",
        categories=[ORDINARY, *odd_values],
        weight=source.weight,
        source=source.name,
        part=FLAG,
    )


def codes_among(odd_values: list[str]) -> dict[str, float]:
    """Pick out the odd values that are numbers, and return each with its value."""
    codes = {}
    for text in odd_values:
        with suppress(ValueError):
            codes[text] = float(text)
    return codes


def without_codes(numbers: Floats, odd_values: list[str]) -> Floats:
    """Replace each code by NaN."""
    codes = list(codes_among(odd_values).values())
    return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers
