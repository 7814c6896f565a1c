"""Compiling with numba, under a cache that cannot go stale.

numba checks only the file that a function stands in. Our cache folder is named after the source
of the whole engine, and a generated module after all that went into it.
"""

import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

from knnexp.engine.threads import log

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts, which would slow every slice.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_lock = threading.RLock()


@cache
def cache_folder() -> Path | None:
    """Where compiled code is kept, or None if that place cannot be written."""
    digest = sha256(numba.__version__.encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    base = numba.config.CACHE_DIR or platformdirs.user_cache_dir("knnexp")
    folder = Path(base, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


@contextmanager
def _caching() -> Iterator[bool]:
    """Point numba at our folder for the decorators inside, and say whether there is one."""
    folder = cache_folder()
    with _lock:
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder or users_folder)
        try:
            yield folder is not None
        finally:
            numba.config.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL."""
    with _caching() as cached:
        return cast(Function, numba.njit(function, nogil=True, cache=cached, **_OPTIONS))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined there."""
    return subroutine(function, forceinline=True)


def subroutine(function: Function, **options: bool) -> Function:
    """Compile a function that kernels call from several places."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS, **options))


def compile_entry(source: str, names: Mapping[str, Any], identity: str, arguments: int) -> Any:
    """Compile the function `entry` of generated source, for kernels to call by its address.

    It takes and returns 64-bit integers. `identity` must change whenever `names` does.
    """
    name = "knnexp_" + sha256((source + identity).encode()).hexdigest()[:24]
    module = ModuleType(name)
    vars(module).update(names)
    with _caching() as cached:
        # numba caches only functions that stand in a file, of a module that it can import.
        path = Path(numba.config.CACHE_DIR, name + ".py")
        if cached and not path.exists():
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_text(source, encoding="utf-8")
            draft.replace(path)
        sys.modules[name] = module
        exec(compile(source, path, "exec"), vars(module))
        signature = numba.int64(*[numba.int64] * arguments)
        return numba.cfunc(signature, cache=cached, error_model="numpy")(module.entry)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("knnexp") and not self.said:
            self.said = True
            later = "later runs reuse it" if cache_folder() else "no cache folder is writable"
            log.info("Compiling for this machine (a few seconds; %s).", later)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
