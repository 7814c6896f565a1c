"""Names and numbers as a person should read them, in any medium."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

from knnexp.utils.number_format import figure

NAME_LENGTH = 60
NO_VALUE = "–"

# Controls, line separators, the marks that reverse what follows them, and what XML cannot hold.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escaped(character: str) -> str:
    return character.encode("unicode_escape").decode()


def printable(text: object) -> str:
    """Text whose control characters are spelt out, so that it cannot steer what shows it."""
    return UNPRINTABLE.sub(lambda match: escaped(match[0]), str(text))


def shortened(text: str, length: int = NAME_LENGTH) -> str:
    """Cut in the middle, since long names tend to differ at one end or the other."""
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[len(text) - tail :]}"


def text_width(text: str) -> float:
    """In usual characters, of which an East Asian one takes two, and a capital over one."""
    return sum(
        2 if unicodedata.east_asian_width(c) in "WF" or c in "WM" else 1 + 0.25 * c.isupper()
        for c in printable(text)
    )


def told_apart(names: Sequence[str], length: int) -> list[str]:
    """Short names that still differ: the start that most of them share goes first."""
    long = [name for name in names if len(name) > length]
    words = takewhile(
        lambda own: len(set(own)) == 1, zip(*(n.split(" ")[:-1] for n in long), strict=False)
    )
    shared = " ".join(own[0] for own in words) if len(long) > 1 else ""
    cut = [f"…{name[len(shared) :]}" if shared and name in long else name for name in names]
    short = [shortened(name, length) for name in cut]
    return [
        f"{name} ({at + 1})" if short.count(name) > 1 else name for at, name in enumerate(short)
    ]


def number(value: float | None, like: float | None = None) -> str:
    return NO_VALUE if value is None or not math.isfinite(value) else figure(value, like)


def span(interval: tuple[float, float] | None, like: float | None = None) -> str:
    return " to ".join(number(end, like) for end in interval) if interval else NO_VALUE


def amount(value: float) -> str:
    """A number of rows, which tied votes and repeats can make fractional."""
    return f"{value:,.1f}".removesuffix(".0")


def percent(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def probability(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves RMSE as it is."""
    return text[:1].upper() + text[1:]
