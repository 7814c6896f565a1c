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
    """Remove the differences that cannot be seen: invisible characters and extra spaces."""
    visible = re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", text))
    return " ".join(visible.split())


@lru_cache(maxsize=MAX_COLUMNS)
def name_key(name: str) -> str:
    """Return a key that is equal for names that differ in case, spaces, `_` or `-` alone."""
    folded = unicodedata.normalize("NFKC", tidy(name)).casefold()
    return re.sub(r"[ _-]", "", folded)


def for_column(by_name: Mapping[str, T], name: str) -> T | None:
    """Look up a column in a config key that is given by column.

    This may scan every entry, so use `Names` to look up many columns.
    """
    if name in by_name:
        return by_name[name]
    for written_name, entry in by_name.items():
        if name_key(written_name) == name_key(name):
            return entry
    return None


class Names:
    """Finds the columns of one table, whatever their case or spacing."""

    def __init__(self, names: Iterable[str], source: str) -> None:
        self._source = source
        self._by_key: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_key[name_key(name)].append(name)

    def get(self, name: str) -> str | None:
        """Return the table's spelling of a name, or None if it has no such column."""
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
        """Return the table's spelling of a name, or raise an error about the config's `key`."""
        match = self.get(name)
        if match is None:
            known_names = (known for names in self._by_key.values() for known in names)
            raise KnnexpError(
                f"{self._source} has no column '{name}' (named by `{key}`). "
                + suggestion(name, known_names)
            ).about(*key.split("."), item=name)
        return match
