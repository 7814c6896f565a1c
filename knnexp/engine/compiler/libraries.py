"""Tells a library's functions from those that a metric's author wrote."""

import sys
from typing import Any

import numpy as np

_NUMERIC_LIBRARIES = ("numpy", "numba", "scipy")


def is_library(module_name: str | None) -> bool:
    """Say whether a module belongs to NumPy, numba, SciPy or the standard library.

    The source of their functions is never compiled: either numba knows a function, or it refuses.
    """
    package = (module_name or "").partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _NUMERIC_LIBRARIES
    # An author's file may have the name of a standard module, such as `statistics.py`.
    file = getattr(sys.modules.get(package), "__file__", None)
    return not file or file.startswith(sys.base_prefix)


def package_of(function: Any) -> str:
    """Return the name of the top-level package that defines a function."""
    if isinstance(function, np.ufunc):
        return "numpy"
    module_name = getattr(function, "__module__", None)
    return str(module_name).partition(".")[0]


def library_name_of(function: Any) -> str:
    """Return a name such as "math.log" for a library's function, and "" for any other."""
    package = sys.modules.get(package_of(function))
    if package is None or not is_library(package.__name__):
        return ""
    function_name = getattr(function, "__name__", None)
    return f"{package.__name__}.{function_name}"
