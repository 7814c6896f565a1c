"""Puts a metric behind an address, so that the search itself is compiled only once.

Python says what a metric means. Compiled code stands in for it within a subset of the language,
hands back any pair on which it fails, and is checked against it where a mistake would matter.
"""

import ctypes
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from knnexp.engine.compiler import trials
from knnexp.engine.compiler.entries import Compilation, compilation_of, frame_of, unpacking_source
from knnexp.engine.compiler.formula import ARGUMENT_PREFIX, Formula, PairSource, as_numbers
from knnexp.engine.compiler.interpreter import Callback, Interpreter, PairFunction
from knnexp.engine.compiler.subset import NotCompiled
from knnexp.utils.arrays import Array, Floats

# Measures from the query to each picked row. If a distance is not valid, it calls the first word
# of the frame, which is the address of `Interpreter.mend`.
_ENTRY_SOURCE = """
pair = inlined(pair)

def entry(query, rows, width, picks, count, out, frame):
    a = readable(query, (width,), np.float64)
    picked = readable(picks, (count,), np.int32)
    distances = writable(out, (count,), np.float64)
    {unpack}
    for i in range(count):
        b = readable(rows + 8 * width * picked[i], (width,), np.float64)
        distances[i] = call_or_nan(pair, (a, b, {arguments}))
    worst = 0.0
    for i in range(count):
        distances[i] = denoised(distances[i])
        worst = larger(worst, distances[i])
    if 0 <= worst {comparison} np.inf:
        return 0
    return call(words[0], (query, rows, width, picks, count, out, frame))
"""

# Timing goes on, with ever more rows, until it passes one of these.
_ENOUGH_TIMED_SECONDS = 0.01
_ENOUGH_TIMED_CELLS = 100_000
_FIRST_TRIAL_SECONDS = 0.1
_LATER_TRIAL_SECONDS = 0.002

# A sentence for each metric whose compiled code was caught differing from Python. Whoever has
# results from before an entry must work them out again.
DIFFERENCES: list[str] = []


class Kernel:
    """Makes a metric callable by the search, compiled if possible and else as Python.

    Attributes:
        address: The address of the entry that the search calls.
        frame: The array whose address is the entry's last argument.
        refusal: Why the metric runs as Python, or None if it is compiled.
    """

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self.source = PairSource(formula)
        self._interpreter = Interpreter(self.source)
        self.arrays: dict[str, Array] = {}
        for name, argument in self.source.arguments.items():
            array = as_numbers(argument)
            if array is not None:
                self.arrays[name] = array
        self._mend_callback = Callback(self._interpreter.mend)  # held, so that its address lasts
        self.frame = frame_of(_address_of(self._mend_callback), self.arrays)

        self.refusal: str | None = None
        self._compilation = self._compile()
        entry = self._compilation.entry
        self._entry: Any = None if entry is None else entry.ctypes
        if len(formula.sample) and not formula.is_trusted:
            self._try_on_sample()
        self.refusal = self._compilation.refusal
        if self.refusal:
            self._entry = Callback(self._interpreter.measure)
        self.address = _address_of(self._entry)

    def differs_from_python(self, pairs: Iterable[tuple[Floats, Floats]], seconds: float) -> bool:
        """Measure some pairs again in Python, for about so long.

        After a difference this kernel must not be used. Any new one for the metric runs as Python.
        """
        compilation = self._compilation
        if self.refusal or self.formula.is_trusted:
            return False
        difference = trials.find_difference(self.formula, pairs, self._measure_both_ways, seconds)
        if difference and not compilation.refusal:
            refusal = NotCompiled(f"compiled, {difference}", *compilation.definition)
            compilation.refusal = str(refusal)
            DIFFERENCES.append(f"The {self.formula.title} runs as plain Python. {refusal}")
        return compilation.refusal is not None

    def in_python(self, terms: bool = False) -> PairFunction:
        """Return the distance, or its unweighted terms, uncompiled: slow, but with tracebacks."""
        return self._interpreter.terms if terms else self._interpreter.distance

    def all_pairs(self, queries: Floats, rows: Floats) -> Floats:
        """Measure from every query to every row, with no checks. Use it for small inputs only."""
        queries = np.ascontiguousarray(queries, np.float64)
        rows = np.ascontiguousarray(rows, np.float64)
        distances = np.full((len(queries), len(rows)), np.nan)
        picks = np.arange(len(rows), dtype=np.int32)
        row_arguments = (rows.ctypes.data, rows.shape[1], picks.ctypes.data, len(rows))
        for query, out in zip(queries, distances, strict=True):
            self._entry(query.ctypes.data, *row_arguments, out.ctypes.data, self.frame.ctypes.data)
        return distances

    @cached_property
    def seconds_per_pair(self) -> float:
        """Time one distance on one core, with the formula's sample."""
        sample = self.formula.sample
        pair_count = 1
        while True:
            rows = sample.take(np.arange(1, pair_count + 1), axis=0, mode="wrap")
            start = time.perf_counter()
            self.all_pairs(sample[:1], rows)
            seconds = time.perf_counter() - start
            if seconds > _ENOUGH_TIMED_SECONDS or rows.size > _ENOUGH_TIMED_CELLS:
                return seconds / pair_count
            pair_count *= 4

    def _compile(self) -> Compilation:
        non_numeric = [name for name in self.source.arguments if name not in self.arrays]
        if non_numeric:
            parameter = non_numeric[0].removeprefix(ARGUMENT_PREFIX)
            cause = f"'{parameter}' is not a float64 or int64 number or array. Let `fit` return one"
            return Compilation(refusal=str(NotCompiled(cause)))
        entry_source = _ENTRY_SOURCE.format(
            unpack=unpacking_source(self.arrays),
            arguments=", ".join(self.arrays),
            comparison="<=" if self.formula.gaps else "<",
        )
        return compilation_of(self.source.pair + entry_source, self.formula)

    def _try_on_sample(self) -> None:
        """Test the promise of `monotone`, and the compiled code on the table's extreme rows.

        Later folds have much the same rows, and so get less time.
        """
        compilation = self._compilation
        seconds = _LATER_TRIAL_SECONDS if compilation.was_tried else _FIRST_TRIAL_SECONDS
        compilation.was_tried = True
        if self.formula.monotone:
            trials.require_monotone(self.formula, self._interpreter.terms, seconds)
        if not compilation.refusal:
            self.differs_from_python(trials.pairs_in_sample(self.formula.sample), seconds)

    def _measure_both_ways(self, a: Floats, b: Floats) -> trials.Outcome:
        compiled = self.all_pairs(a[None], b[None]).item()
        try:
            with np.errstate(all="ignore"):
                python = float(self._interpreter.distance(a, b))
        except Exception:
            python = np.nan
        return trials.Outcome(compiled, python)


def _address_of(function: Callable[..., Any]) -> int:
    """Return the address of a ctypes function."""
    # `ctypes.cast` would tie the function in a cycle that keeps its metric alive.
    return ctypes.c_size_t.from_buffer_copy(function).value  # type: ignore[arg-type]
