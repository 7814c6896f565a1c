"""A metric behind an address, so that the search itself is compiled only once.

Python says what a metric means. Compiled code stands in for it once it has given the same
distances on real rows, and hands back any pair on which it fails.
"""

import ctypes
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from knnexp.engine.compiler import trials
from knnexp.engine.compiler.entries import Compilation, compilation_of, frame_of, unpacking
from knnexp.engine.compiler.formula import Formula, PairSource, as_numbers
from knnexp.engine.compiler.interpreter import Callback, Interpreter, PairFunction
from knnexp.engine.compiler.refusals import difference_refusal, value_refusal
from knnexp.utils.arrays import Array, Floats

_ENTRY = """
pair = inlined(pair)

def entry(query, rows, width, picks, count, out, frame):
    a = readable(query, (width,), np.float64)
    picked = readable(picks, (count,), np.int32)
    distances = writable(out, (count,), np.float64)
    {unpack}
    for i in range(count):
        b = readable(rows + 8 * width * picked[i], (width,), np.float64)
        distances[i] = or_nan(pair, (a, b, {values}))
    worst = 0.0
    for i in range(count):
        distances[i] = denoised(distances[i])
        worst = larger(worst, distances[i])
    if 0 <= worst {within} np.inf:
        return 0
    return call(words[0], (query, rows, width, picks, count, out, frame))
"""
_TIMED_FOR = 0.01  # seconds


class Kernel:
    """A metric that the search can call: `address`, with `frame` as its last argument."""

    def __init__(self, formula: Formula) -> None:
        self.formula, self.source = formula, PairSource(formula)
        self._python = Interpreter(self.source)
        arrays = {name: as_numbers(value) for name, value in self.source.values.items()}
        self.arrays: dict[str, Array] = {n: a for n, a in arrays.items() if a is not None}
        self._mend = Callback(self._python.mend)
        self.frame = frame_of(_address(self._mend), self.arrays)
        if unfit := [name.removeprefix("v_") for name in arrays if name not in self.arrays]:
            compilation = Compilation(refusal=value_refusal(formula, unfit[0]))
        else:
            compilation = compilation_of(self._text(), formula)
        self._entry = compilation.entry and compilation.entry.ctypes
        if len(formula.sample):
            self._try(compilation)
        # Why it runs as Python, if it does: the author's line, and a rewrite where one is known.
        self.refusal = compilation.refusal
        if self.refusal:
            self._entry = Callback(self._python.measure)
        self.address = _address(self._entry)

    def in_python(self, terms: bool = False) -> PairFunction:
        """The same distance, or its unweighted terms, uncompiled: slow, but with tracebacks."""
        return self._python.terms if terms else self._python.distance

    def all_pairs(self, queries: Floats, rows: Floats) -> Floats:
        """Every distance, unchecked. For small inputs only."""
        queries, rows = (np.ascontiguousarray(part, np.float64) for part in (queries, rows))
        out = np.full((len(queries), len(rows)), np.nan)
        picks = np.arange(len(rows), dtype=np.int32)
        shared = rows.ctypes.data, rows.shape[1], picks.ctypes.data, len(rows)
        for query, distances in zip(queries, out, strict=True):
            self._entry(query.ctypes.data, *shared, distances.ctypes.data, self.frame.ctypes.data)
        return out

    @cached_property
    def seconds_per_pair(self) -> float:
        """On one core, measured on the formula's sample."""
        sample, pairs = self.formula.sample, 1
        while True:
            rows = sample.take(np.arange(1, pairs + 1), axis=0, mode="wrap")
            start = time.perf_counter()
            self.all_pairs(sample[:1], rows)
            seconds = time.perf_counter() - start
            if seconds > _TIMED_FOR or rows.size > 1e5:
                return seconds / pairs
            pairs *= 4

    def _text(self) -> str:
        within = "<=" if self.formula.gaps else "<"
        names = ", ".join(self.arrays)
        entry = _ENTRY.format(unpack=unpacking(self.arrays), values=names, within=within)
        return self.source.pair + entry

    def _try(self, compilation: Compilation) -> None:
        """Once for each kind of table, so that further folds and small calls pay nothing."""
        formula = self.formula
        options = [array.item() for array in self.arrays.values() if not array.ndim]
        kind = trials.kind_of(formula.sample), formula.monotone, repr(options)
        if kind in compilation.tried_on:
            return
        if formula.monotone:
            trials.require_monotone(formula, self._python.terms)
        if not compilation.refusal and (found := trials.difference(formula, self._both)):
            compilation.refusal = difference_refusal(formula, found)
        compilation.tried_on.add(kind)

    def _both(self, a: Floats, b: Floats) -> trials.Outcome:
        before = self._python.mended
        compiled = self.all_pairs(a[None], b[None]).item()
        try:
            with np.errstate(all="ignore"):
                meant = float(self._python.distance(a, b))
        except OverflowError:  # where `math` gives up, infinity is the answer of the floats
            meant = compiled
        except Exception:
            meant = np.nan
        return trials.Outcome(compiled, meant, self._python.mended > before)


def _address(function: Callable[..., Any]) -> int:
    """Not by `ctypes.cast`, which ties the function in a cycle that keeps its metric alive."""
    return ctypes.c_size_t.from_buffer_copy(function).value  # type: ignore[arg-type]
