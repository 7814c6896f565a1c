"""Replaces library functions that numba lacks, or gives another meaning, with ones that it has."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from knnexp.engine.compiler.libraries import library_name_of
from knnexp.engine.jit.decorators import inlined
from knnexp.engine.jit.intrinsics import intrinsic

_STAND_INS: dict[str, Any] = {"builtins.abs": np.abs}


def stand_in_for(function: Any) -> Any:
    """Return what compiled code calls in place of a library's function, or None."""
    if not callable(function):
        return None
    return _STAND_INS.get(library_name_of(function))


def _stands_in_for(*library_names: str) -> Callable[[Callable[..., Any]], Any]:
    """Register the decorated function as the stand-in for the named library functions."""

    def register(function: Callable[..., Any]) -> Any:
        compiled = inlined(function, boundscheck=True)
        for name in library_names:
            _STAND_INS[name] = compiled
        return compiled

    return register


# Functions that the rewriter wraps around an expression.


@intrinsic
def array_if_list(_typing: Any, argument_type: Any) -> Any:
    """Turn a list into an array, and pass anything else through."""

    def emit_unchanged(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, argument_type, arguments[0])
        return arguments[0]

    def emit_array(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.compile_internal(
            builder, lambda elements: np.array(elements), signature, arguments
        )

    if not isinstance(argument_type, types.List):
        return argument_type(argument_type), emit_unchanged
    element_type = argument_type.dtype
    dimensions = 1
    while isinstance(element_type, types.List):
        element_type = element_type.dtype
        dimensions += 1
    array_type = types.Array(element_type, dimensions, "C")
    return array_type(argument_type), emit_array


def checked_divisor(divisor: Any) -> Any:
    """Raise Python's error for an integer divisor of 0. Only compiled code calls this."""


@overload(checked_divisor, strict=False)  # type: ignore[untyped-decorator]
def _compile_checked_divisor(divisor: Any) -> Any:
    def refuse_zero(divisor: Any) -> Any:
        if divisor == 0:
            raise ZeroDivisionError
        return divisor

    if isinstance(divisor, types.Integer):
        return refuse_zero
    return lambda divisor: divisor


# Stand-ins for the standard library. Their parameters keep the library's names.


@_stands_in_for("builtins.any")
def _any(values: Any) -> bool:
    any_true = False
    for element in values:
        any_true |= bool(element)
    return any_true


@_stands_in_for("builtins.all")
def _all(values: Any) -> bool:
    all_true = True
    for element in values:
        all_true &= bool(element)
    return all_true


@_stands_in_for("builtins.pow")
def _pow(base: Any, power: Any) -> Any:
    return base ** (1.0 * power)


@_stands_in_for("builtins.reversed")
def _reversed(values: Any) -> Any:
    return list(values)[::-1]


@inlined
def _require_positive(x: Any) -> Any:
    """Raise the error that a logarithm of `math` raises, and numba's does not."""
    if x <= 0:
        raise ValueError
    return x


@_stands_in_for("math.log")
def _log(x: Any, base: Any = None) -> float:
    if base is None:
        return math.log(_require_positive(x))
    return math.log(_require_positive(x)) / math.log(_require_positive(base))


@_stands_in_for("math.log2")
def _log2(x: Any) -> Any:
    return np.log2(1.0 * _require_positive(x))


@_stands_in_for("math.log10")
def _log10(x: Any) -> float:
    return math.log10(_require_positive(x))


@_stands_in_for("math.fsum")
def _fsum(values: Any) -> Any:
    return 1.0 * sum(values)


@_stands_in_for("math.dist")
def _dist(p: Any, q: Any) -> Any:
    total = 0.0
    for j in range(len(p)):
        total += (p[j] - q[j]) ** 2
    return math.sqrt(total)


@_stands_in_for("math.prod")
def _prod(values: Any) -> Any:
    product = 1.0
    for factor in values:
        product *= factor
    return product


@_stands_in_for("math.isclose")
def _isclose(a: float, b: float, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    tolerance = max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return a == b or abs(a - b) <= tolerance < math.inf


@_stands_in_for("statistics.mean", "statistics.fmean")
def _mean(values: Any) -> Any:
    return sum(values) / len(values)


@_stands_in_for("statistics.median")
def _median(values: Any) -> Any:
    return np.median(np.asarray(values))


@_stands_in_for("itertools.accumulate")
def _accumulate(values: Any) -> Any:
    return np.cumsum(np.asarray(values))


@_stands_in_for("itertools.pairwise")
def _pairwise(values: Any) -> Any:
    return [(values[i], values[i + 1]) for i in range(len(values) - 1)]


@_stands_in_for("itertools.combinations")
def _combinations(values: Any, r: int) -> Any:
    if r != 2:
        raise ValueError  # this hands the pair of rows back to Python
    elements = list(values)
    count = len(elements)
    return [(elements[i], elements[j]) for i in range(count) for j in range(i + 1, count)]


@_stands_in_for("itertools.product")
def _product(first: Any, second: Any) -> Any:
    return [(x, y) for x in first for y in second]


# Stand-ins for NumPy.


@_stands_in_for("numpy.array")
def _array(values: Any, dtype: Any = None) -> Any:
    return np.asarray(values, dtype).copy()


@_stands_in_for("numpy.clip")
def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    if a_min is None:
        return np.minimum(a, a_max)
    if a_max is None:
        return np.maximum(a, a_min)
    return np.minimum(np.maximum(a, a_min), a_max)


@_stands_in_for("numpy.var")
def _var(a: Any, ddof: int = 0) -> Any:
    return np.var(a) * a.size / (a.size - ddof)


@_stands_in_for("numpy.std")
def _std(a: Any, ddof: int = 0) -> Any:
    return np.sqrt(_var(a, ddof))


@_stands_in_for("numpy.corrcoef")
def _corrcoef(x: Any, y: Any) -> Any:
    """Correlate two vectors. numba's own version takes several seconds to compile."""
    u = x - x.mean()
    v = y - y.mean()
    cosine = (u * v).sum() / np.sqrt((u * u).sum() * (v * v).sum())
    r = 1 - _clip(1 - cosine, 0.0, 2.0)
    return np.array(((1.0, r), (r, 1.0)))


@_stands_in_for("numpy.argsort")
def _argsort(a: Any, kind: Any = None) -> Any:
    """Sort as NumPy does. Its order of ties depends on the processor, so ties go to NumPy."""
    order = np.argsort(a, kind="mergesort")
    if kind is None:
        for i in range(1, len(a)):
            if a[order[i - 1]] == a[order[i]]:
                return _argsort_in_numpy(a)
    return order


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[untyped-decorator]
def _argsort_in_numpy(a: Any) -> Any:
    with numba.objmode(order="intp[::1]"):
        order = np.argsort(a)
    return order  # noqa: RET504
