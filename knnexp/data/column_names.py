"""Column names, matched as people type them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypeVar

from knnexp.data.read.limits import MAX_COLUMNS
from knnexp.messages import KnnexpError, listing, suggestion

T = TypeVar("T")


def tidy(text: str) -> str:
    """Text without the differences that cannot be seen."""
    visible = re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", text))
    return " ".join(visible.split())


@lru_cache(maxsize=MAX_COLUMNS)
def name_key(name: str) -> str:
    return re.sub(r"[ _-]", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def for_column(by_name: Mapping[str, T], name: str) -> T | None:
    """A column's entry in a config key that is given by column. For one column, not for each."""
    if name in by_name or not by_name:
        return by_name.get(name)
    return next((value for key, value in by_name.items() if name_key(key) == name_key(name)), None)


class Names:
    """The columns of one table, found whatever their case or spacing."""

    def __init__(self, names: Iterable[str], source: str) -> None:
        self._source = source
        self._by_key: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_key[name_key(name)].append(name)

    def get(self, name: str) -> str | None:
        matches = self._by_key.get(name_key(name), [])
        if name in matches:
            return name
        if len(matches) > 1:
            raise KnnexpError(
                f"{self._source}: '{name}' could be any of the columns {listing(matches)}."
                " Spell it exactly."
            )
        return matches[0] if matches else None

    def find(self, name: str, key: str) -> str:
        """The column that the config's `key` names."""
        if (match := self.get(name)) is None:
            known = (name for names in self._by_key.values() for name in names)
            raise KnnexpError(
                f"{self._source} has no column '{name}' (named by `{key}`). "
                + suggestion(name, known)
            ).about(*key.split("."), item=name)
        return match
