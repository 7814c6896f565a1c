"""What every layer says to the user: errors that name a cause, and notices."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

LISTED_AT_MOST = 12


class KnnexpError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix."""

    key: tuple[str, ...] = ()  # the config key at fault, below whatever was being worked on
    item: str | None = None  # the entry at fault, if that key holds a list

    def about(self, *key: str, item: str | None = None) -> Self:
        self.key, self.item = key, item
        return self


class KnnexpWarning(RuntimeWarning):
    """A reason to doubt a result, as Python users get it."""


@dataclass(frozen=True)
class Notice:
    """Something worth knowing about a run. A warning is shown beside the score that it affects."""

    text: str
    fix: str | None = None
    warning: bool = False
    mended: bool = False  # it tells of a change that knnexp made, and the summary shows it

    @property
    def in_summary(self) -> bool:
        return self.warning or self.mended

    def __str__(self) -> str:
        return f"{self.text} To mend it: {self.fix}" if self.fix else self.text


def warn(notices: Iterable[Notice]) -> None:
    """Raise the warnings among the notices, at the line that called our caller."""
    for notice in dict.fromkeys(notices):
        if notice.warning:
            warnings.warn(str(notice), KnnexpWarning, stacklevel=3)


def listing(names: Iterable[object]) -> str:
    """Names joined by commas, cut short when there are many."""
    words = [str(name) for name in names]
    rest = len(words) - LISTED_AT_MOST
    return ", ".join(words[:LISTED_AT_MOST]) + (f" and {rest:,} more" if rest > 0 else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the closest match, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {listing(by_folded.values())}." if by_folded else "There are none."


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def joined(words: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *first, last = words
    return f"{listing(first)} and {last}" if first else last
