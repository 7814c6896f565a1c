"""Names and numbers as a person should read them, in any medium."""

import math
import os
import re
import unicodedata
from collections.abc import Sequence

from knnexp.utils.number_format import figure

MAX_NAME_LENGTH = 60
NO_VALUE = "–"

FOLDERS = re.compile(r"(?<![^\s'\"(\[])(?:[A-Za-z]:|\\)?[/\\](?:[^/\\,'\"\n]+[/\\])+")
# Controls, line separators, the marks that reverse what follows them, and what XML cannot hold.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escaped(character: str) -> str:
    """Write a character as its Python escape sequence."""
    return character.encode("unicode_escape").decode()


def printable(text: object) -> str:
    """Spell out control characters, so that the text cannot steer a terminal or a page."""
    return UNPRINTABLE.sub(lambda match: escaped(match[0]), str(text))


def shortened(text: str, length: int = MAX_NAME_LENGTH) -> str:
    """Cut a long text in the middle, since long names tend to differ at one end or the other."""
    if len(text) <= length:
        return text
    tail_length = length // 3
    head = text[: length - tail_length - 1]
    tail = text[len(text) - tail_length :]
    return f"{head}…{tail}"


def without_folders(text: str) -> str:
    """Cut each absolute path in a text down to its file's name, since a page may be sent on."""
    return FOLDERS.sub("", text)


def text_width(text: str) -> float:
    """Estimate the width of a text, in ordinary lower-case characters."""
    return sum(_character_width(character) for character in printable(text))


def _character_width(character: str) -> float:
    is_east_asian_wide = unicodedata.east_asian_width(character) in ("W", "F")
    if is_east_asian_wide or character in "WM":
        return 2
    return 1.25 if character.isupper() else 1


def told_apart(names: Sequence[str], length: int) -> list[str]:
    """Shorten names so that they still differ.

    The words that all the long names start with go first. Names that end up equal are numbered.
    """
    prefix = _shared_first_words([name for name in names if len(name) > length])
    short_names = []
    for name in names:
        if prefix and len(name) > length:
            name = f"…{name[len(prefix) :]}"
        short_names.append(shortened(name, length))
    return [
        f"{name} ({position})" if short_names.count(name) > 1 else name
        for position, name in enumerate(short_names, start=1)
    ]


def _shared_first_words(names: list[str]) -> str:
    """Find the words that two or more names all start with, leaving each name its last word."""
    if len(names) < 2:
        return ""
    shared_start = os.path.commonprefix(names)  # noqa: RUF071  (these are no paths)
    word_ends = [separator.start() for separator in re.finditer(r"[ _-]", shared_start)]
    return shared_start[: max(word_ends, default=0)]


def number(value: float | None, like: float | None = None) -> str:
    """Write a number with the precision of `like`, or a dash if it is missing or not finite."""
    if value is None or not math.isfinite(value):
        return NO_VALUE
    return figure(value, like)


def span(interval: tuple[float, float] | None, like: float | None = None) -> str:
    """Write an interval as "low to high", or a dash if there is none."""
    if not interval:
        return NO_VALUE
    low, high = interval
    return f"{number(low, like)} to {number(high, like)}"


def amount(row_count: float) -> str:
    """Write a number of rows, which tied votes and repeats can make fractional."""
    return f"{row_count:,.1f}".removesuffix(".0")


def percent(share: float) -> str:
    """Write a share as a percentage, with at most one decimal."""
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def probability(p_value: float) -> str:
    """Write a p-value."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def capitalised(text: str) -> str:
    """Make the first letter a capital. Unlike `str.capitalize`, this leaves RMSE as it is."""
    return text[:1].upper() + text[1:]
