"""The library functions that a compiled metric may call, each with what is called in its place.

A function is listed only if that gives Python's value, or raises and so hands the pair back.
"""

import math
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit, objmode, types

from knnexp.engine.compiler.arithmetic import MAX_INTEGER, by_type, element_type, is_scalar, power
from knnexp.engine.jit.decorators import inlined


class LibraryFunction(NamedTuple):
    """What compiled code calls, with how many positional arguments, and how each is converted."""

    compiled: Callable[..., Any]
    max_positional: int = 1
    keywords: tuple[str, ...] = ()
    convert: Callable[..., Any] | None = None


@by_type
def as_array(values: Any) -> Callable[..., Any]:
    """Turn a list or a tuple into an array, as NumPy's functions do."""
    if isinstance(values, types.List | types.UniTuple):
        return lambda values: np.array(values)
    return lambda values: values


@by_type
def as_numbers(values: Any) -> Callable[..., Any] | None:
    """Do the same, but refuse truth values, of which NumPy makes 16-bit floats or an error."""
    if isinstance(element_type(values), types.Boolean):
        return None
    return lambda values: as_array(values)


@by_type
def _set(values: Any) -> Callable[..., Any] | None:
    return (lambda values: set(values)) if isinstance(element_type(values), types.Integer) else None


@by_type
def _float(number: Any) -> Callable[..., Any] | None:
    return (lambda number: 1.0 * number) if is_scalar(number) else None


@inlined
def _int(number: Any) -> int:
    if not abs(_float(number)) <= MAX_INTEGER:
        raise OverflowError
    return int(1.0 * number)


@inlined
def smaller(first: Any, second: Any) -> Any:
    """Return the smaller of two as Python's `min` does, which keeps the first beside a NaN."""
    return second if second < first else first


@inlined
def larger(first: Any, second: Any) -> Any:
    """Return the larger of two as Python's `max` does."""
    return second if second > first else first


@inlined
def _without_nan(values: Any) -> Any:
    """Pass on values that have an order: with a NaN, the answer depends on the algorithm."""
    for number in values:
        if math.isnan(number):
            raise ValueError
    return values


@inlined
def as_long_as(first: Any, second: Any) -> Any:
    """Pass on the second sequence of a strict `zip`."""
    if len(first) != len(second):
        raise ValueError
    return second


def _from_math(function: Callable[..., float]) -> LibraryFunction:
    """Wrap a function of `math`, which raises an error where numba's gives NaN or infinity."""

    def checked(x: Any) -> float:
        y = function(_float(x))
        if not math.isfinite(y) and x == x:
            raise ValueError
        return y

    return LibraryFunction(inlined(checked, function.__name__))


def _stand_in(function: Callable[..., Any], tag: str, *details: Any) -> LibraryFunction:
    return LibraryFunction(inlined(function, tag, boundscheck=True), *details)


def _any(values: Any) -> bool:
    for element in values:  # noqa: SIM110  (numba has no generators)
        if element:
            return True
    return False


def _all(values: Any) -> bool:
    for element in values:  # noqa: SIM110
        if not element:
            return False
    return True


def _dist(p: Any, q: Any) -> float:
    distance = 0.0
    for j in range(len(as_long_as(q, p))):
        distance = math.hypot(distance, p[j] - q[j])
    return distance


def _median(values: Any) -> Any:
    if not len(values):
        raise ValueError
    return np.median(_without_nan(as_numbers(values)))


@inlined
def _var(a: Any, ddof: int = 0) -> Any:
    return np.var(a) * a.size / max(a.size - ddof, 0)


def _norm(x: Any, ord: Any = 2) -> Any:
    if x.ndim != 1 or not ord >= 1:
        raise ValueError
    if ord == 2:
        return np.sqrt(np.sum(1.0 * x * x))
    return 1.0 * np.max(np.abs(x)) if ord == np.inf else np.sum(np.abs(x) ** ord) ** (1 / ord)


def _corrcoef(x: Any, y: Any) -> Any:
    """Correlate two vectors. numba's own version takes several seconds to compile."""
    u = x - x.mean()
    v = as_long_as(x, y) - y.mean()
    r = np.dot(u, v) / np.sqrt(np.dot(u, u)) / np.sqrt(np.dot(v, v))
    if not math.isfinite(r):
        raise ValueError
    r = min(max(r, -1.0), 1.0)
    return np.array(((1.0, r), (r, 1.0)))


def _argsort(a: Any) -> Any:
    """Sort as NumPy does. Its order of ties depends on the processor, so ties go to NumPy."""
    order = np.argsort(_without_nan(a), kind="mergesort")
    for i in range(1, len(a)):
        if a[order[i - 1]] == a[order[i]]:
            return _argsort_in_numpy(a)
    return order


@njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[untyped-decorator]
def _argsort_in_numpy(a: Any) -> Any:
    with objmode(order="intp[::1]"):
        order = np.argsort(a)
    return order  # noqa: RET504


def _listed(module: Any, names: str, *details: Any) -> dict[Any, LibraryFunction]:
    """List functions that numba compiles as they are."""
    functions = [getattr(module, name) for name in names.split()]
    return {function: LibraryFunction(function, *details) for function in functions}


_MATH = "sqrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh"
_MATH += " atanh erf fabs radians degrees"
_UFUNCS = "sqrt square exp expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh"
_UFUNCS += " tanh arcsinh arccosh arctanh fabs floor ceil sign radians deg2rad"

LIBRARY: dict[Any, LibraryFunction] = {
    abs: LibraryFunction(np.abs),
    all: _stand_in(_all, "all"),
    any: _stand_in(_any, "any"),
    bool: LibraryFunction(bool),
    enumerate: LibraryFunction(enumerate, 2),
    float: LibraryFunction(_float),
    int: LibraryFunction(_int),
    len: LibraryFunction(len),
    list: LibraryFunction(list),
    max: _stand_in(lambda values: max(_without_nan(values)), "max"),
    min: _stand_in(lambda values: min(_without_nan(values)), "min"),
    range: LibraryFunction(range, 3),
    round: _stand_in(lambda number: _int(np.rint(_float(as_numbers(number)))), "round"),
    set: LibraryFunction(_set),
    sorted: LibraryFunction(sorted, 1, ("reverse",), _without_nan),
    sum: LibraryFunction(sum),
    zip: LibraryFunction(zip, 5),
    **{getattr(math, name): _from_math(getattr(math, name)) for name in _MATH.split()},
    **_listed(math, "isnan isinf isfinite"),
    **_listed(math, "atan2 copysign", 2, (), _float),
    math.floor: _stand_in(lambda x: _int(np.floor(_float(x))), "floor"),
    math.ceil: _stand_in(lambda x: _int(np.ceil(_float(x))), "ceil"),
    math.hypot: LibraryFunction(math.hypot, 2, (), _float),
    math.pow: _stand_in(lambda x, y: power(_float(x), _float(y)), "pow", 2),
    pow: LibraryFunction(power, 2),
    math.dist: _stand_in(_dist, "dist", 2),
    statistics.median: _stand_in(_median, "median"),
    **_listed(np, _UFUNCS + " cumsum diff sort", 1, (), as_numbers),
    **_listed(np, "arctan2 hypot minimum maximum dot", 2, (), as_numbers),
    **_listed(np, "abs isnan isinf isfinite logical_not count_nonzero any all", 1, (), as_array),
    **_listed(np, "sum mean min max argmin argmax zeros_like ones_like", 1, (), as_array),
    **_listed(np, "logical_and logical_or array_equal", 2, (), as_array),
    **_listed(np, "zeros ones", 1, ("dtype",)),
    **_listed(np, "concatenate"),
    **_listed(np, "full", 2),
    **_listed(np, "arange", 3),
    **_listed(np, "where", 3, (), as_array),
    **_listed(np, "asarray", 1, ("dtype",), as_array),
    **_listed(np, "searchsorted", 2, ("side",), as_numbers),
    **_listed(np, "correlate", 2, ("mode",), as_numbers),
    np.array: _stand_in(
        lambda a, dtype=None: np.asarray(a, dtype).copy(), "array", 1, ("dtype",), as_array
    ),
    np.clip: _stand_in(
        lambda a, low, high: np.minimum(np.maximum(a, low), high), "clip", 3, (), as_numbers
    ),
    np.median: _stand_in(_median, "median"),
    np.var: LibraryFunction(_var, 1, ("ddof",), as_numbers),
    np.std: _stand_in(lambda a, ddof=0: np.sqrt(_var(a, ddof)), "std", 1, ("ddof",), as_numbers),
    np.linalg.norm: _stand_in(_norm, "norm", 2, ("ord",), as_numbers),
    np.corrcoef: _stand_in(_corrcoef, "corrcoef", 2, (), as_numbers),
    np.argsort: _stand_in(_argsort, "argsort", 1, (), as_numbers),
}
# Of an array, or for `append` of a list. Each has its number of arguments.
METHODS = dict.fromkeys(("sum", "mean", "min", "max", "argmin", "argmax", "any", "all", "copy"), 0)
METHODS |= {"std": 0, "var": 0, "astype": 1, "append": 1}
ATTRIBUTES = ("size", "shape")
DTYPES = {float: np.float64, np.float64: np.float64, bool: np.bool_, np.bool_: np.bool_}
# These work value by value, so that a sum or a maximum over them needs no array.
ELEMENTWISE = {abs, np.abs, np.minimum, np.maximum, *_listed(np, _UFUNCS)}
