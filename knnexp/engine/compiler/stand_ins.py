"""Library functions that numba lacks, or gives another meaning, written in what it has."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from knnexp.engine.compiler.formula import FormulaPart
from knnexp.engine.jit.decorators import inlined
from knnexp.engine.jit.intrinsics import intrinsic
from knnexp.engine.search.bounds import Bound

_STAND_INS: dict[str, Any] = {"builtins.abs": np.abs}
_BOUNDS = {
    "scipy.cityblock": Bound("l1"),
    "scipy.euclidean": Bound("l2"),
    "scipy.sqeuclidean": Bound("l2", power=2),
    "scipy.chebyshev": Bound("max"),
}


def library_of(value: Any) -> str:
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    return str(module).partition(".")[0]


def _key(value: Any) -> str:
    """Empty for an author's function, even if its file is called `statistics.py`."""
    module, name = sys.modules.get(library_of(value)), getattr(value, "__name__", None)
    return f"{module.__name__}.{name}" if module and is_library(module.__name__) else ""


def is_library(module: str | None) -> bool:
    """Whether numba has its own versions of what this module offers."""
    name = (module or "").partition(".")[0]
    if name not in sys.stdlib_module_names:
        return name in ("numpy", "numba", "scipy")
    file = getattr(sys.modules.get(name), "__file__", None) or sys.base_prefix
    return file.startswith(sys.base_prefix)


def stand_in(value: Any) -> Any:
    return _STAND_INS.get(_key(value), value) if callable(value) else value


def known_bound(distance: FormulaPart) -> Bound | None:
    """That of the built-in metric which one of SciPy's functions equals."""
    unweighted = all(value is None for value in distance.values.values())
    return _BOUNDS.get(_key(distance.function)) if unweighted else None


def _for(*names: str) -> Callable[[Callable[..., Any]], Any]:
    def register(function: Callable[..., Any]) -> Any:
        compiled = inlined(function, boundscheck=True)
        _STAND_INS.update(dict.fromkeys(names, compiled))
        return compiled

    return register


# What the rewriter wraps values in.


@intrinsic
def unlisted(_typing: Any, value: Any) -> Any:
    """A list as an array, and any other value as it is."""
    if not isinstance(value, types.List):
        return value(value), lambda context, builder, _, values: _kept(
            context, builder, value, values
        )
    kind, depth = value.dtype, 1
    while isinstance(kind, types.List):
        kind, depth = kind.dtype, depth + 1

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.compile_internal(builder, lambda items: np.array(items), signature, values)

    return types.Array(kind, depth, "C")(value), emit


def _kept(context: Any, builder: Any, kind: Any, values: Any) -> Any:
    context.nrt.incref(builder, kind, values[0])
    return values[0]


@inlined
def defined(result: Any) -> Any:
    """Where `math` raises an error, its compiled functions give NaN or infinity."""
    if not math.isfinite(result):
        raise ValueError
    return result


def divisor(value: Any) -> Any:
    """Raises an error for a number that is 0."""


def whole_divisor(value: Any) -> Any:
    """Raises an error for an integer that is 0."""


def _not_zero(value: Any) -> Any:
    if value == 0:
        raise ZeroDivisionError
    return value


def _refusing_zero(kind: Any) -> Callable[[Any], Any]:
    return lambda value: _not_zero if isinstance(value, kind) else lambda value: value


overload(divisor, strict=False)(_refusing_zero(types.Number))
overload(whole_divisor, strict=False)(_refusing_zero(types.Integer))


# Python's own.


@_for("builtins.any")
def _any(values: Any) -> bool:
    found = False
    for value in values:
        found |= bool(value)
    return found


@_for("builtins.all")
def _all(values: Any) -> bool:
    found = True
    for value in values:
        found &= bool(value)
    return found


@_for("builtins.pow")
def _pow(base: Any, power: Any) -> Any:
    return base ** (1.0 * power)


@_for("builtins.reversed")
def _reversed(values: Any) -> Any:
    return list(values)[::-1]


@inlined
def _positive(x: Any) -> Any:
    if x <= 0:
        raise ValueError
    return x


@_for("math.log")
def _log(x: Any, base: Any = None) -> float:
    if base is None:
        return math.log(_positive(x))
    return math.log(_positive(x)) / math.log(_positive(base))


@_for("math.log2")
def _log2(x: Any) -> Any:
    return np.log2(1.0 * _positive(x))


@_for("math.log10")
def _log10(x: Any) -> float:
    return math.log10(_positive(x))


@_for("math.fsum")
def _fsum(values: Any) -> Any:
    return 1.0 * sum(values)


@_for("math.prod")
def _prod(values: Any) -> Any:
    product = 1.0
    for value in values:
        product *= value
    return product


@_for("math.isclose")
def _isclose(a: float, b: float, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    return a == b or abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol) < math.inf


@_for("statistics.mean", "statistics.fmean")
def _mean(values: Any) -> Any:
    return sum(values) / len(values)


@_for("statistics.median")
def _median(values: Any) -> Any:
    return np.median(np.asarray(values))


@_for("itertools.accumulate")
def _accumulate(values: Any) -> Any:
    return np.cumsum(np.asarray(values))


@_for("itertools.pairwise")
def _pairwise(values: Any) -> Any:
    return [(values[i], values[i + 1]) for i in range(len(values) - 1)]


@_for("itertools.combinations")
def _combinations(values: Any, r: int) -> Any:
    if r != 2:
        raise ValueError
    items = list(values)
    return [(items[i], items[j]) for i in range(len(items)) for j in range(i + 1, len(items))]


@_for("itertools.product")
def _product(first: Any, second: Any) -> Any:
    return [(x, y) for x in first for y in second]


# NumPy's.


@_for("numpy.array")
def _array(values: Any, dtype: Any = None) -> Any:
    return np.asarray(values, dtype).copy()


@_for("numpy.clip")
def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    if a_min is None:
        return np.minimum(a, a_max)
    if a_max is None:
        return np.maximum(a, a_min)
    return np.minimum(np.maximum(a, a_min), a_max)


@_for("numpy.var")
def _var(a: Any, ddof: int = 0) -> Any:
    return np.var(a) * a.size / (a.size - ddof)


@_for("numpy.std")
def _std(a: Any, ddof: int = 0) -> Any:
    return np.sqrt(_var(a, ddof))


@_for("numpy.corrcoef")
def _corrcoef(x: Any, y: Any) -> Any:
    """numba's own takes several seconds to compile."""
    r = 1 - _correlation(x, y)
    return np.array(((1.0, r), (r, 1.0)))


@_for("numpy.argsort")
def _argsort(a: Any, kind: Any = None) -> Any:
    """Unless it is to be stable, the order of ties depends on the processor: NumPy is asked."""
    order = np.argsort(a, kind="mergesort")
    if kind is None:
        for i in range(1, len(a)):
            if a[order[i - 1]] == a[order[i]]:
                return _numpy_order(a)
    return order


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[untyped-decorator]
def _numpy_order(a: Any) -> Any:
    with numba.objmode(order="intp[::1]"):
        order = np.argsort(a)
    return order  # noqa: RET504


# SciPy's, without their weights.


@_for("scipy.cityblock")
def _cityblock(u: Any, v: Any) -> Any:
    total = 0.0
    for j in range(len(u)):
        total += abs(u[j] - v[j])
    return total


@_for("scipy.sqeuclidean")
def _sqeuclidean(u: Any, v: Any) -> Any:
    total = 0.0
    for j in range(len(u)):
        total += (u[j] - v[j]) ** 2
    return total


@_for("scipy.euclidean", "math.dist")
def _euclidean(u: Any, v: Any) -> Any:
    return math.sqrt(_sqeuclidean(u, v))


@_for("scipy.chebyshev")
def _chebyshev(u: Any, v: Any) -> Any:
    return np.abs(u - v).max()


@_for("scipy.minkowski")
def _minkowski(u: Any, v: Any, p: float = 2) -> Any:
    return _chebyshev(u, v) if p == np.inf else (np.abs(u - v) ** p).sum() ** (1 / p)


@_for("scipy.cosine")
def _cosine(u: Any, v: Any) -> Any:
    return _clip(1 - (u * v).sum() / np.sqrt((u * u).sum() * (v * v).sum()), 0.0, 2.0)


@_for("scipy.correlation")
def _correlation(u: Any, v: Any, centered: bool = True) -> Any:
    return _cosine(u - centered * u.mean(), v - centered * v.mean())


@_for("scipy.canberra")
def _canberra(u: Any, v: Any) -> Any:
    return np.nansum(np.abs(u - v) / (np.abs(u) + np.abs(v)))


@_for("scipy.braycurtis")
def _braycurtis(u: Any, v: Any) -> Any:
    return _cityblock(u, v) / np.abs(u + v).sum()


@_for("scipy.hamming")
def _hamming(u: Any, v: Any) -> Any:
    return (u != v).sum() / len(u)


@_for("scipy.jaccard")
def _jaccard(u: Any, v: Any) -> Any:
    return ((u != 0) != (v != 0)).sum() / max(((u != 0) | (v != 0)).sum(), 1)
