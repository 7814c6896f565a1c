"""Finds plugins among the installed packages and in the paths that the user names."""

import re
import sys
import tokenize
from collections.abc import Iterable
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path

from knnexp.messages import KnnexpError
from knnexp.plugins.hooks import PROJECT
from knnexp.plugins.providers import Provider

NOT_PLUGINS = ("_", ".", "test_", "conftest.py", "setup.py")


def installed_providers() -> tuple[Provider, ...]:
    """The plugins in the entry-point group `knnexp`."""
    folders = [Path(entry) for entry in sys.path]
    return _scan(
        tuple((folder, folder.stat().st_mtime_ns) for folder in filter(Path.exists, folders))
    )


@lru_cache(maxsize=1)
def _scan(folder_times: tuple[tuple[Path, int], ...]) -> tuple[Provider, ...]:
    """A scan costs more than a small search, so it is kept until a package comes or goes."""
    return tuple(
        Provider(entry.name, entry.value, entry.dist.version if entry.dist else None)
        for entry in sorted(entry_points(group=PROJECT), key=lambda e: (e.name, e.value))
    )


def loose_providers(paths: Iterable[Path]) -> list[Provider]:
    """The named files, and the Python files directly inside the named folders, each once."""
    providers: dict[tuple[str, str], Provider] = {}
    for path in paths:
        for file in _files(Path(path)):
            source = _read(file)
            name = re.sub(r"[^\w.-]+", "_", file.stem)  # `mine (1)` could not stand in a label
            providers.setdefault((name, source), Provider(name, str(file.resolve()), source=source))
    return list(providers.values())


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.glob("*.py") if not file.name.startswith(NOT_PLUGINS))
    if not path.exists():
        raise KnnexpError(f"There is no plugin file or folder '{path}'. Check the path.")
    if path.suffix != ".py":
        raise KnnexpError(f"'{path}' is not a plugin. Name a .py file, or a folder of them.")
    return [path]


def _read(file: Path) -> str:
    try:
        with tokenize.open(file) as stream:
            return stream.read()
    except OSError as error:
        raise KnnexpError(f"The plugin '{file}' cannot be read: {error.strerror}.") from None
    except (SyntaxError, UnicodeError):
        raise KnnexpError(f"The plugin '{file}' is not UTF-8 text. Save it as UTF-8.") from None
