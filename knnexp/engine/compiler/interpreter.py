"""A metric as plain Python, which is what it means. It can stand behind an address too."""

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

# `entry(query, rows, width, picks, count, out, frame)`, all addresses or counts.
Callback = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 8)

PairFunction = Callable[[Floats, Floats], Any]


class Interpreter:
    def __init__(self, source: PairSource) -> None:
        self._source = source
        self.mended = 0  # distances that the compiled code could not give

    @cached_property
    def distance(self) -> PairFunction:
        pair = self._function(self._source.pair)
        return lambda a, b: denoised(pair(a, b))

    @cached_property
    def terms(self) -> PairFunction:
        """Each column's unweighted term."""
        terms = f"[{self._source.term} for j, (x, y) in enumerate(zip(a, b))]"
        return self._function(self._source.function(f"return {terms}"))

    def measure(self, *words: int) -> int:
        """The entry of a metric that is not compiled."""
        *_, count, out, _ = words
        _at(out, count, np.float64, writable=True)[:] = np.nan
        return self.mend(*words)

    def mend(
        self, query: int, rows: int, width: int, picks: int, count: int, out: int, _: int
    ) -> int:
        """Work out the distances that are not valid. An error leaves the rest as they are.

        An entry returns 0 only where it knows that all its distances are valid.
        """
        a, distances = _at(query, width, np.float64), _at(out, count, np.float64, writable=True)
        largest, stop = self._source.formula.largest, stop_flag()
        # What stays invalid stops the search, which calls the metric again to say why.
        with suppress(Exception), np.errstate(all="ignore"):
            for i, pick in enumerate(_at(picks, count, np.int32).tolist()):
                if not (0 <= distances[i] <= largest or stop[0]):
                    distances[i] = np.nan
                    b = _at(rows + 8 * width * pick, width, np.float64)
                    distances[i] = distance = float(self.distance(a, b))
                    self.mended += 0 <= distance <= largest
        return 1

    def _function(self, text: str) -> PairFunction:
        space: dict[str, Any] = {"np": np, "add": operator.add, "larger": _larger_or_invalid}
        for role, (function, _) in self._source.formula.parts.items():
            on = {"per_feature": _on_floats, "finish": _on_total}.get(role, _on_rows)
            space[role] = partial(on, function)
        exec(text, space)
        pair = partial(space["pair"], **self._source.values)
        return lambda a, b: pair(np.asarray(a, np.float64), np.asarray(b, np.float64))


def _on_rows(function: Callable[..., Any], a: Floats, b: Floats, /, **values: Any) -> float:
    return float(function(a, b, **values))


def _on_total(function: Callable[..., Any], total: float, /, **values: Any) -> Any:
    return _on_floats(function, denoised(total), **values)


def _on_floats(function: Callable[..., Any], /, *numbers: float, **values: Any) -> Any:
    """Python's floats come first. Where they have no answer, as for 0 / 0, NumPy's may."""
    try:
        return float(function(*map(float, numbers), **values))
    except Exception:
        pass
    return function(*map(np.float64, numbers), **values)


def _at(address: int, count: int, dtype: Any, writable: bool = False) -> Array:
    memory = memoryview((ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address))
    return np.frombuffer(memory if writable else memory.toreadonly(), dtype)


def _larger_or_invalid(total: float, term: float) -> float:
    term = denoised(term)
    return total if not total >= 0 or 0 <= term <= total else term
