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
        """Find where a value was written, or else where its nearest parent was."""
        for length in range(len(keys), -1, -1):
            if keys[:length] in self.places:
                return self.places[keys[:length]]
        return Place()

    def resolve(self, keys: Keys, path: Path) -> Path:
        """Make a path absolute, starting from the folder of the place where it was written."""
        return (self.place(keys).folder / path.expanduser()).resolve()

    def describe(self, keys: Keys, problem: str) -> str:
        """Put the file, line and key in front of a problem."""
        label = self.place(keys).label
        names = [key for key in keys if isinstance(key, str)]
        dotted_key = ".".join(names)
        if names and label == f"--{names[-1]}":
            dotted_key = ""  # an option such as --target already names its key
        prefixes = [prefix for prefix in (label, dotted_key) if prefix]
        return ": ".join([*prefixes, problem])

    def error(self, keys: Keys, problem: str) -> KnnexpError:
        """Make an error that points at the place of `keys`."""
        return KnnexpError(self.describe(keys, problem))

    @contextmanager
    def at(self, *keys: str | int, keyed_only: bool = False) -> Iterator[None]:
        """Make a `KnnexpError` that is raised inside the block point at its line in the config.

        The line is that of `keys` followed by the error's own key. With `keyed_only`, an error
        that has no key is taken to be about a file, and is left as it is.
        """
        try:
            yield
        except KnnexpError as error:
            if not error.key and (keyed_only or not keys):
                raise
            # `validation` is a top-level key, even when the error comes up inside a dataset.
            is_top_level = error.key[:1] == ("validation",)
            keys = error.key if is_top_level else (*keys, *error.key)
            keys = self._with_list_index(keys, error.item)
            raise self.error(keys, str(error)) from error.__cause__

    def _with_list_index(self, keys: Keys, entry: str | None) -> Keys:
        """Add the index of `entry` to the keys, if they lead to a list that holds it."""
        container: Any = self.values
        with suppress(LookupError, TypeError, ValueError):
            for key in keys:
                container = container[key]
            if isinstance(container, list):
                return (*keys, container.index(entry))
        return keys
