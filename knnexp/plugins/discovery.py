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

SKIPPED_FILE_PREFIXES = ("_", ".", "test_", "conftest.py", "setup.py")


def installed_providers() -> tuple[Provider, ...]:
    """Find the plugins in the entry-point group `knnexp`."""
    folders = [Path(entry) for entry in sys.path]
    folder_times = [(folder, folder.stat().st_mtime_ns) for folder in folders if folder.exists()]
    return _scan_entry_points(tuple(folder_times))


@lru_cache(maxsize=1)
def _scan_entry_points(folder_times: tuple[tuple[Path, int], ...]) -> tuple[Provider, ...]:
    """Read the entry points, in the order of their names.

    A scan costs more than a small search, so it is cached. `folder_times` is only the cache's
    key: it changes when a package is installed or removed.
    """
    providers = []
    for entry in sorted(entry_points(group=PROJECT), key=lambda entry: (entry.name, entry.value)):
        release = entry.dist.version if entry.dist else None
        providers.append(Provider(entry.name, entry.value, release))
    return tuple(providers)


def loose_providers(paths: Iterable[Path]) -> list[Provider]:
    """Read the named files, and the Python files directly inside the named folders, each once."""
    providers: dict[tuple[str, str], Provider] = {}
    for path in paths:
        for file in _plugin_files(Path(path)):
            source = _read_source(file)
            name = re.sub(r"[^\w.-]+", "_", file.stem)  # `mine (1)` could not stand in a label
            provider = Provider(name, str(file.resolve()), source=source)
            providers.setdefault((name, source), provider)
    return list(providers.values())


def _plugin_files(path: Path) -> list[Path]:
    if path.is_dir():
        files = sorted(path.glob("*.py"))
        return [file for file in files if not file.name.startswith(SKIPPED_FILE_PREFIXES)]
    if not path.exists():
        raise KnnexpError(f"There is no plugin file or folder '{path}'. Check the path.")
    if path.suffix != ".py":
        raise KnnexpError(f"'{path}' is not a plugin. Name a .py file, or a folder of them.")
    return [path]


def _read_source(file: Path) -> str:
    try:
        with tokenize.open(file) as stream:
            return stream.read()
    except OSError as error:
        raise KnnexpError(f"The plugin '{file}' cannot be read: {error.strerror}.") from None
    except (SyntaxError, UnicodeError):
        raise KnnexpError(f"The plugin '{file}' is not UTF-8 text. Save it as UTF-8.") from None
