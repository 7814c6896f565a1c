"""Compiling with numba: kernels that Python calls, their steps, and entries called by address."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from knnexp.engine.jit.code_cache import CodeCache, function_identity, is_writable
from knnexp.engine.jit.drafts import POLISHED, drafting
from knnexp.utils.hashing import digest
from knnexp.utils.threads import log

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts, which would slow every slice.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    compiled._cache = CodeCache(function_identity(function))
    return cast(Function, compiled)


def is_compiled(kernel: Any) -> bool:
    """Whether this process, or one before it, has compiled the kernel."""
    return bool(kernel.signatures or kernel._cache.had_code)


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined there."""
    return subroutine(function, forceinline=True)


def subroutine(function: Function, **options: bool) -> Function:
    """Compile a function that kernels call from several places."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS, **options))


def inlined(function: Function, tag: str = "", **options: Any) -> Function:
    """Compile a part of a metric. Machine code is linked by name, so copies each need a `tag`."""
    function.__qualname__ += f"{POLISHED}_{tag}"
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    # NumPy's error model lets a loop with a division vectorise.
    return cast(Function, numba.njit(function, error_model="numpy", **options))


def compile_entry(source: str, names: Mapping[str, Any], identity: str = "") -> Any:
    """Compile the function `entry` of generated source, for kernels to call by its address.

    It takes and returns 64-bit integers. `identity` must change whenever `names` does.
    """
    space = {**names, "__name__": __name__}  # cached code loads only if its module imports
    exec(compile(source, "<knnexp>", "exec"), space)
    function, identity = space["entry"], digest(source, identity)
    function.__qualname__ += f"_{identity}"  # machine code is linked by name
    return _entry(function, identity)


@cache
def entry_of(function: Callable[..., int]) -> Any:
    """The same for a function that stands in a file."""
    return _entry(function, function_identity(function))


def _entry(function: Callable[..., int], identity: str) -> Any:
    signature = (numba.int64,) * function.__code__.co_argcount, numba.int64
    entry: Any = CFunc(function, signature, {}, {"error_model": "numpy"})
    entry._cache = CodeCache(identity)
    with global_compiler_lock, drafting():
        entry.compile()
    return entry


@cache
def _announce() -> None:
    later = "later runs reuse it" if is_writable() else "no cache folder is writable"
    log.info("Compiling for this machine (a few seconds; %s).", later)


class _Compilations(event.Listener):  # type: ignore[misc]
    """numba holds its lock from each start to its end, and they nest."""

    def __init__(self) -> None:
        self._open: list[ExitStack] = []

    def on_start(self, started: Any) -> None:
        self._open.append(ExitStack())
        dispatcher = started.data["dispatcher"]
        if (dispatcher.py_func.__module__ or "").startswith("knnexp"):
            _announce()
        if isinstance(getattr(dispatcher, "_cache", None), CodeCache):
            self._open[-1].enter_context(drafting())

    def on_end(self, ended: Any) -> None:
        if self._open:  # this module may have been imported in the middle of one
            self._open.pop().close()


event.register("numba:compile", _Compilations())
