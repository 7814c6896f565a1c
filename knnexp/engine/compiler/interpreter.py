"""Runs a metric as plain Python, which defines what the metric means."""

import ctypes
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from knnexp.engine.compiler.formula import PairSource, denoised
from knnexp.utils.arrays import Array, Floats
from knnexp.utils.threads import stop_flag

# Gives a Python function an address, with the signature of a compiled entry:
# `entry(query, rows, width, picks, count, out, frame)`. Each is an address or a count.
Callback = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 8)

PairFunction = Callable[[Floats, Floats], Any]

_FLOAT_BYTES = 8


class Interpreter:
    """Measures distances in Python, for a metric that is not compiled or a pair that failed."""

    def __init__(self, source: PairSource) -> None:
        self._source = source

    @cached_property
    def distance(self) -> PairFunction:
        """Return a function that gives the distance between two rows."""
        pair = self._define(self._source.pair)
        return lambda a, b: denoised(pair(a, b))

    @cached_property
    def terms(self) -> PairFunction:
        """Return a function that gives each column's unweighted term for two rows."""
        body = f"return [{self._source.term} for j, (x, y) in enumerate(zip(a, b))]"
        return self._define(self._source.function(body))

    def measure(
        self, query: int, rows: int, width: int, picks: int, count: int, out: int, frame: int
    ) -> int:
        """Work out every distance. This is the entry of a metric that is not compiled."""
        distances = _array_at(out, count, np.float64, writable=True)
        distances[:] = np.nan
        return self.mend(query, rows, width, picks, count, out, frame)

    def mend(
        self, query: int, rows: int, width: int, picks: int, count: int, out: int, _frame: int
    ) -> int:
        """Work out the distances in `out` that are not valid. An error leaves the rest as they are.

        It returns 1, because an entry returns 0 only if it knows that all its distances are valid.
        """
        query_row = _array_at(query, width, np.float64)
        distances = _array_at(out, count, np.float64, writable=True)
        largest = self._source.formula.largest
        stop_requested = stop_flag()
        # What stays invalid stops the search, which calls the metric again to say why.
        with suppress(Exception), np.errstate(all="ignore"):
            for i, row_index in enumerate(_array_at(picks, count, np.int32).tolist()):
                if 0 <= distances[i] <= largest or stop_requested[0]:
                    continue
                distances[i] = np.nan
                row = _array_at(rows + _FLOAT_BYTES * width * row_index, width, np.float64)
                distances[i] = float(self.distance(query_row, row))
        return 1

    def _define(self, source: str) -> PairFunction:
        """Run a definition of `pair`, and return it with all but the two rows filled in."""
        namespace: dict[str, Any] = {"np": np, "add": operator.add, "larger": _larger_or_invalid}
        namespace["inlined"] = lambda function: function
        namespace["call_or_failure"] = lambda function, arguments: function(*arguments)
        namespace["has_failed"] = lambda total: False  # here a failure is an exception
        callers = {"per_feature": _call_on_floats, "finish": _call_on_total}
        for role, part in self._source.formula.parts.items():
            namespace[role] = partial(callers.get(role, _call_on_rows), part.function)
        exec(source, namespace)
        pair = partial(namespace["pair"], **self._source.arguments)
        return lambda a, b: pair(np.asarray(a, np.float64), np.asarray(b, np.float64))


def _call_on_rows(function: Callable[..., Any], a: Floats, b: Floats, /, **keywords: Any) -> float:
    return float(function(a, b, **keywords))


def _call_on_total(function: Callable[..., Any], total: float, /, **keywords: Any) -> Any:
    return _call_on_floats(function, denoised(total), **keywords)


def _call_on_floats(function: Callable[..., Any], /, *numbers: float, **keywords: Any) -> Any:
    """Call a function on Python's floats or, where they have no answer (0 / 0), on NumPy's."""
    try:
        return float(function(*map(float, numbers), **keywords))
    except Exception:
        pass  # the second call stands outside, so that its traceback shows only one error
    return function(*map(np.float64, numbers), **keywords)


def _array_at(address: int, count: int, dtype: Any, writable: bool = False) -> Array:
    """View the memory at an address as an array, without copying it."""
    byte_count = count * np.dtype(dtype).itemsize
    memory = memoryview((ctypes.c_char * byte_count).from_address(address))
    return np.frombuffer(memory if writable else memory.toreadonly(), dtype)


def _larger_or_invalid(total: float, term: float) -> float:
    """Return the larger number, unless one is negative or NaN: then that one is passed on."""
    term = denoised(term)
    if not total >= 0 or 0 <= term <= total:
        return total
    return term
