"""A config's values together with where each was written, so that errors can point at it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from knnexp.messages import KnnexpError

Keys = tuple[str | int, ...]  # the way down to a value, such as ("metrics", 2, "p")


@dataclass(frozen=True)
class Place:
    """Where a value was written, and the folder that a path written there is relative to."""

    label: str = ""
    folder: Path = Path()


@dataclass
class Document:
    """The unchecked values of a config."""

    values: dict[str, Any]
    places: dict[Keys, Place] = field(default_factory=dict)
    path: Path | None = None

    def place(self, keys: Keys) -> Place:
        """The place of a value, or of the nearest thing that holds it."""
        for length in range(len(keys), -1, -1):
            if keys[:length] in self.places:
                return self.places[keys[:length]]
        return Place()

    def resolve(self, keys: Keys, path: Path) -> Path:
        return (self.place(keys).folder / path.expanduser()).resolve()

    def describe(self, keys: Keys, problem: str) -> str:
        """A problem, led by the file, line and key."""
        label, names = self.place(keys).label, [key for key in keys if isinstance(key, str)]
        is_own_option = bool(names) and label == f"--{names[-1]}"
        parts = (label, "" if is_own_option else ".".join(names))
        return ": ".join([*filter(None, parts), problem])

    def error(self, keys: Keys, problem: str) -> KnnexpError:
        return KnnexpError(self.describe(keys, problem))

    @contextmanager
    def at(self, *keys: str | int, keyed_only: bool = False) -> Iterator[None]:
        """Lead an error from a lower layer with its line: that of `keys`, and then its own key.

        With `keyed_only`, an error that has no key is about a file, and is left alone.
        """
        try:
            yield
        except KnnexpError as error:
            if not error.key and (keyed_only or not keys):
                raise
            keys = error.key if error.key[:1] == ("validation",) else (*keys, *error.key)
            raise self.error(self._entry(keys, error.item), str(error)) from error.__cause__

    def _entry(self, keys: Keys, item: str | None) -> Keys:
        value: Any = self.values
        with suppress(LookupError, TypeError, ValueError):
            for key in keys:
                value = value[key]
            return (*keys, value.index(item)) if isinstance(value, list) else keys
        return keys
