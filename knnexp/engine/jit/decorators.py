"""Decorators that compile functions with numba.

A *kernel* is called from Python. A *step* or a *subroutine* is called only from compiled code. An
*entry* is called by its address, so a kernel can use it without being compiled again.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from knnexp.engine.jit.code_cache import CodeCache, function_identity, is_writable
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
    """Tell whether this process, or an earlier one, has compiled the kernel."""
    return bool(kernel.signatures or kernel._cache.had_code)


def step(function: Function) -> Function:
    """Compile a function that only kernels call, and inline it there."""
    return subroutine(function, forceinline=True)


def subroutine(function: Function, **options: bool) -> Function:
    """Compile a function that kernels call from several places."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS, **options))


def inlined(function: Function, tag: str = "", **options: Any) -> Function:
    """Compile a part of a metric.

    Machine code is linked by name, so each copy of a function needs a different `tag`.
    """
    function.__qualname__ += f"_{tag}"
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    # NumPy's error model lets a loop with a division vectorise.
    return cast(Function, numba.njit(function, error_model="numpy", **options))


def compile_entry(source: str, names: Mapping[str, Any], identity: str = "") -> Any:
    """Compile the function `entry` of generated source, for kernels to call by its address.

    It takes and returns 64-bit integers. `identity` must change whenever `names` does.
    """
    namespace = {**names, "__name__": __name__}  # cached code loads only if its module imports
    exec(compile(source, "<knnexp>", "exec"), namespace)
    function = namespace["entry"]
    full_identity = digest(source, identity)
    function.__qualname__ += f"_{full_identity}"  # machine code is linked by name
    return _compile_c_function(function, full_identity)


@cache
def entry_of(function: Callable[..., int]) -> Any:
    """Compile a function of a source file, for kernels to call by its address."""
    return _compile_c_function(function, function_identity(function))


def _compile_c_function(function: Callable[..., int], identity: str) -> Any:
    argument_types = (numba.int64,) * function.__code__.co_argcount
    entry: Any = CFunc(function, (argument_types, numba.int64), {}, {"error_model": "numpy"})
    entry._cache = CodeCache(identity)
    with global_compiler_lock:
        entry.compile()
    return entry


@cache
def _announce_once() -> None:
    outlook = "later runs reuse it" if is_writable() else "no cache folder is writable"
    log.info("Compiling for this machine (a few seconds; %s).", outlook)


class _CompileAnnouncer(event.Listener):  # type: ignore[misc]
    """Explains the wait to the user when numba first compiles a function of knnexp."""

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("knnexp"):
            _announce_once()

    def on_end(self, ended: Any) -> None:
        """Do nothing. numba requires a listener to have this method."""


event.register("numba:compile", _CompileAnnouncer())
