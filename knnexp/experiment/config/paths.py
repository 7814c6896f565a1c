"""Rewrites the paths in a resolved config, which are absolute, for a reader on another machine."""

import os
from collections.abc import Callable
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any

PATH_KEYS = ("path", "test", "labels", "distances", "plugins", "predict")


def with_paths_changed(config: Any, change: Callable[[PurePath], str], key: str = "") -> Any:
    """Copy a config, with each absolute path replaced by what `change` makes of it."""
    if isinstance(config, dict):
        return {name: with_paths_changed(part, change, name) for name, part in config.items()}
    if isinstance(config, list):
        return [with_paths_changed(part, change, key) for part in config]
    if key in PATH_KEYS and isinstance(config, str):
        for path in (PureWindowsPath(config), PurePosixPath(config)):
            if path.is_absolute():
                return change(path)
    return config


def relative_path(folder: Path, path: PurePath) -> str:
    """Write a path as seen from a folder. One on another drive stays as it is."""
    if path.anchor != folder.anchor:
        return str(path)
    return Path(os.path.relpath(path, folder)).as_posix()
