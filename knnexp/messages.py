"""What every layer says to the user: errors that name a cause, and notices."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

MAX_LISTED_NAMES = 12


class KnnexpError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix."""

    key: tuple[str, ...] = ()  # the config key at fault, below whatever was being worked on
    item: str | None = None  # the entry at fault, if that key holds a list

    def about(self, *key: str, item: str | None = None) -> Self:
        """Record which config key is at fault, so that the message can point at its line."""
        self.key = key
        self.item = item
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
    column: str | None = None  # whose cells it quotes, so that it goes if that column is left out

    @property
    def in_summary(self) -> bool:
        """Whether the run's summary shows this notice."""
        return self.warning or self.mended

    def __str__(self) -> str:
        return f"{self.text} To mend it: {self.fix}" if self.fix else self.text


def warn(notices: Iterable[Notice]) -> None:
    """Issue the notices that are warnings as Python warnings, at the caller's caller."""
    for notice in dict.fromkeys(notices):
        if notice.warning:
            warnings.warn(str(notice), KnnexpWarning, stacklevel=3)


def listing(names: Iterable[object], most: int = MAX_LISTED_NAMES) -> str:
    """Join names with commas, and cut a long list short."""
    words = [str(name) for name in names]
    text = ", ".join(words[:most])
    if len(words) > most:
        text += f" and {len(words) - most:,} more"
    return text


def suggestion(name: str, known: Iterable[str]) -> str:
    """Suggest the closest match for an unknown name, or else list the choices."""
    choices = {choice.casefold(): choice for choice in known}
    if not choices:
        return "There are none."
    if matches := get_close_matches(name.casefold(), choices, n=1):
        return f"Did you mean '{choices[matches[0]]}'?"
    return f"Choose from: {listing(choices.values())}."


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 row" and "2 classes"."""
    if count != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}"


def duration(seconds: float) -> str:
    """Write a rough length of time, as in "40 s" and "3 minutes"."""
    return f"{seconds / 60:,.0f} minutes" if seconds > 120 else f"{max(seconds, 1):.0f} s"


def joined(words: Iterable[str]) -> str:
    """Join words as in "a, b and c"."""
    *first, last = words
    return f"{listing(first)} and {last}" if first else last
