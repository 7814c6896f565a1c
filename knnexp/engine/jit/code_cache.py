"""Compiled code on disk, where it can neither go stale nor stop a run.

numba's own cache checks only the file that a function stands in, and trusts what it reads. Here a
file is named after all that went into it, and starts with a checksum. One that is missing, damaged
or cannot be written costs a compilation and no more.
"""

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

from knnexp.engine.jit.host import host_description
from knnexp.utils.atomic_write import write_whole
from knnexp.utils.hashing import digest

_ENGINE = Path(__file__).parent.parent
_CHECKSUM_BYTES = sha256().digest_size


@cache
def _source_digest(place: Path) -> str:
    """Hash a file, or every Python file under a folder."""
    files = sorted(place.rglob("*.py")) if place.is_dir() else [place]
    return digest(*(sha256(file.read_bytes()).digest() for file in files))


def function_identity(function: Callable[..., Any]) -> str:
    """Name a function by a hash of its file or, inside knnexp, of the package around it."""
    place = Path(function.__code__.co_filename)
    if place.is_relative_to(_ENGINE.parent):
        package = place.relative_to(_ENGINE.parent).parts[0]
        place = _ENGINE.parent / package
    try:
        return digest(function.__module__, function.__qualname__, _source_digest(place))
    except OSError:  # with no source to hash, cached code could be stale
        return uuid4().hex


@cache
def cache_folder() -> Path:
    """Name the folder for this processor, these library versions and this engine source."""
    base = numba.config.CACHE_DIR or platformdirs.user_cache_dir("knnexp")
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    return Path(base, digest(versions, host_description(), _source_digest(_ENGINE))).absolute()


def is_writable() -> bool:
    """Tell whether compiled code can be saved. This creates the cache folder."""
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
        """Tell whether any code of the function was on disk when this was first asked."""
        with suppress(OSError):
            return any(cache_folder().glob(f"{self._identity}-*.nbc"))
        return False

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load the code for a signature, or return None if it is missing or damaged."""
        context.refresh()
        with suppress(Exception):  # whatever went wrong, compiling again mends it
            content = self._path(signature).read_bytes()
            checksum = content[:_CHECKSUM_BYTES]
            pickled = content[_CHECKSUM_BYTES:]
            if sha256(pickled).digest() == checksum:
                return CompileResult._rebuild(context, *pickle.loads(pickled))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save the code for a signature, if that is possible."""
        with suppress(Exception):
            # Addresses end with the process, and so do the objects of a call back to NumPy.
            library = compiled.library
            if library.has_dynamic_globals or "ndarray_to_python" in library.get_llvm_str():
                return
            pickled = dumps(compiled._reduce())
            write_whole(self._path(signature), sha256(pickled).digest() + pickled)

    def _path(self, signature: Any) -> Path:
        return cache_folder() / f"{self._identity}-{digest(str(signature))}.nbc"
