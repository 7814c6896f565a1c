"""Compiled code on disk, where it can neither go stale nor stop a run.

numba's own cache checks only the file that a function stands in, and trusts what it reads. Here a
file is named after all that went into it, and starts with a checksum. One that is missing, damaged
or cannot be written costs a compilation and no more.
"""

import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from knnexp.engine.host import host_description

_ENGINE = Path(__file__).parent
_CHECKSUM = sha256().digest_size


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def _source_digest(place: Path) -> str:
    files = sorted(place.rglob("*.py")) if place.is_dir() else [place]
    return digest(*(sha256(file.read_bytes()).digest() for file in files))


def function_identity(function: Callable[..., Any]) -> str:
    """Changes with the function's file and, inside knnexp, with the package around it."""
    place = Path(function.__code__.co_filename)
    if place.is_relative_to(_ENGINE.parent):
        place = _ENGINE.parent / place.relative_to(_ENGINE.parent).parts[0]
    try:
        return digest(function.__module__, function.__qualname__, _source_digest(place))
    except OSError:
        return uuid4().hex


@cache
def cache_folder() -> Path:
    base = numba.config.CACHE_DIR or platformdirs.user_cache_dir("knnexp")
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    return Path(base, digest(versions, host_description(), _source_digest(_ENGINE))).absolute()


def is_writable() -> bool:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError:
        return False
    return True


class CodeCache(NullCache):  # type: ignore[misc]
    """Keeps one function's machine code, in a file for each signature."""

    def __init__(self, identity: str) -> None:
        self._identity = identity

    @cached_property
    def had_code(self) -> bool:
        with suppress(OSError):
            return any(cache_folder().glob(f"{self._identity}-*.nbc"))
        return False

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(Exception):  # whatever went wrong, compiling again mends it
            content = self._path(signature).read_bytes()
            if sha256(content[_CHECKSUM:]).digest() == content[:_CHECKSUM]:
                return CompileResult._rebuild(context, *pickle.loads(content[_CHECKSUM:]))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature)
        draft = path.with_suffix(f".{os.getpid()}")
        with suppress(Exception):
            if not compiled.library.has_dynamic_globals:  # addresses, which end with the process
                content = dumps(compiled._reduce())
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(sha256(content).digest() + content)
                draft.replace(path)
        with suppress(OSError):
            draft.unlink()

    def _path(self, signature: Any) -> Path:
        return cache_folder() / f"{self._identity}-{digest(str(signature))}.nbc"
