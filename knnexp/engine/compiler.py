"""The one compiler: built-in and plugin metrics alike become kernels here.

A metric's functions are joined into the source of `pair(a, b, ...)`. Compiled, it stands behind
an entry that the search calls by address, so the search itself is compiled only once. If numba
refuses, the same source runs as plain Python behind the same kind of address.
"""

import ctypes
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any, Literal, NamedTuple

import numba
import numpy as np

from knnexp.engine import intrinsics
from knnexp.engine.arrays import Array, Flags, Floats, Ints
from knnexp.engine.freezing import Freezer
from knnexp.engine.jit import compile_entry
from knnexp.engine.threads import stop_flag

_ENTRY = """
def fill(query, rows, width, picks, count, out, frame):
    a = readable(query, (width,), np.float64)
    picked = readable(picks, (count,), np.int32)
    distances = writable(out, (count,), np.float64)
    words = readable(frame, ({words},), np.int64)
{unpack}
    for i in range(count):
        distances[i] = np.nan  # marks the row, should the metric raise
        b = readable(rows + 8 * width * picked[i], (width,), np.float64)
        distances[i] = pair(a, b, {values}) + 0.0

pair, fill = inline(pair), inline(fill)

def entry(query, rows, width, picks, count, out, frame):
    try:
        fill(query, rows, width, picks, count, out, frame)
    except Exception:
        return 1
    return 0
"""
_ARGUMENTS = 7
_Callback = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + _ARGUMENTS))


class FormulaPart(NamedTuple):
    """One function of a metric, with the values of its further parameters."""

    function: Callable[..., float]
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Formula:
    """A metric with its options and fitted values filled in."""

    parts: Mapping[
        str, FormulaPart
    ]  # `distance`, or `per_feature` with any of `finish` and `fallback`
    weights: Floats
    differ: Flags  # the columns whose term is 0 or 1
    combine: Literal["sum", "max", "mean"] = "sum"
    gaps: bool = False
    reorder_sums: bool = False


def is_by_column(value: Any) -> bool:
    """Whether `per_feature` gets this value's entry for the column, rather than all of it."""
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


@dataclass
class _Source:
    """The source of `pair`, and the values that it takes after the two rows."""

    formula: Formula
    values: dict[str, Any] = field(default_factory=dict)

    def text(self) -> str:
        whole = "distance" in self.formula.parts
        body = [f"return {self._call('distance', 'a, b')}"] if whole else self._by_column()
        head = f"def pair(a, b, {', '.join(self.values)}):"
        return "\n    ".join([head, *body]) + "\n"

    def terms(self) -> str:
        """A `pair` that lists each column's term."""
        terms = f"[{self._term()} for j, (x, y) in enumerate(zip(a, b))]"
        return f"def pair(a, b, {', '.join(self.values)}):\n    return {terms}\n"

    def _name(self, name: str, value: Any) -> str:
        if value is None or isinstance(value, str):
            return repr(value)
        self.values[name] = value
        return name

    def _call(self, role: str, data: str) -> str:
        arguments = [data]
        for name, value in self.formula.parts[role].values.items():
            per_column = role == "per_feature" and is_by_column(value)
            arguments.append(f"{name}={self._name('v_' + name, value)}{'[j]' * per_column}")
        return f"{role}({', '.join(arguments)})"

    def _term(self) -> str:
        formula = self.formula
        if formula.differ.all() and not formula.gaps:
            return "1.0 * (x != y)"
        own = self._call("per_feature", "x, y")
        if not formula.differ.any():
            return own
        present = " & (x == x) & (y == y)" * formula.gaps
        return f"1.0 * (x != y) if {self._name('differ', formula.differ)}[j]{present} else {own}"

    def _by_column(self) -> list[str]:
        formula = self.formula
        weighted = (formula.weights != 1).any()
        weight = self._name("weights", formula.weights) + "[j]" if weighted else "1.0"
        add = {
            "sum": [f"total = add(total, {weight} * term)"],
            "max": [f"total = larger(total, {weight} * term)"],
            "mean": [
                f"total = add(total, {weight} * (term if term == term else 0.0))",
                f"present = add(present, {weight} * (term == term))",
            ],
        }[formula.combine]
        loop = ["x, y = a[j], b[j]", f"term = {self._term()}", *add]
        lines = ["total = present = 0.0", "for j in range(len(a)):", *("    " + s for s in loop)]
        if formula.combine == "mean":
            lines += ["if present == 0.0:", "    return np.inf", "total /= present"]
        if "fallback" in formula.parts:
            careful = self._call("fallback", "a, b")
            lines += ["if not 1e-290 < total < np.inf:", f"    return {careful}"]
        finished = self._call("finish", "total") if "finish" in formula.parts else "total"
        return [*lines, f"return {finished}"]


class Kernel:
    """A metric that the search can call: `address`, with `frame` as its last argument."""

    def __init__(self, formula: Formula) -> None:
        source = _Source(formula)
        self.formula = formula
        self._text = source.text()
        self._arrays = {name: _as_array(value) for name, value in source.values.items()}
        self.frame: Ints = np.array(
            [word for array in self._arrays.values() for word in (array.ctypes.data, *array.shape)],
            dtype=np.int64,
        )
        entry = self._compile()
        self.refusal = entry if isinstance(entry, str) else None  # why numba refused, if it did
        self._entry = self._interpret() if self.refusal else entry.ctypes
        self.address: int = ctypes.cast(self._entry, ctypes.c_void_p).value or 0

    def in_python(self, terms: bool = False) -> Callable[[Floats, Floats], Any]:
        """The same distance, or its unweighted terms, uncompiled: slow, but with tracebacks."""
        source = _Source(self.formula)
        space: dict[str, Any] = {role: part.function for role, part in self.formula.parts.items()}
        space.update(np=np, add=operator.add, larger=_larger_or_invalid)
        exec(source.terms() if terms else source.text(), space)
        return partial(space["pair"], **source.values)

    def all_pairs(self, queries: Floats, rows: Floats) -> Floats:
        """Every distance, unchecked. For small inputs only."""
        queries, rows = np.ascontiguousarray(queries), np.ascontiguousarray(rows)
        out = np.full((len(queries), len(rows)), np.nan)
        picks = np.arange(len(rows), dtype=np.int32)
        shared = rows.ctypes.data, rows.shape[1], picks.ctypes.data, len(rows)
        for query, distances in zip(queries, out, strict=True):
            self._entry(query.ctypes.data, *shared, distances.ctypes.data, self.frame.ctypes.data)
        return out

    def _compile(self) -> Any:
        unpack, word = [], 0
        for name, array in self._arrays.items():
            if array.dtype.kind not in "biuf":
                return f"'{name.removeprefix('v_')}' is not a number or an array of numbers"
            shape = "".join(f"words[{word + 1 + axis}], " for axis in range(array.ndim)) or "1,"
            view = f"readable(words[{word}], ({shape}), np.{array.dtype.name})"
            unpack.append(
                f"    {name} = {view.replace('np.bool', 'np.bool_')}{'[0]' * (array.ndim == 0)}"
            )
            word += 1 + array.ndim
        entry = _ENTRY.format(words=word, unpack="\n".join(unpack), values=", ".join(self._arrays))
        return _compiled(self._text + entry, self.formula)

    def _interpret(self) -> Any:
        pair = self.in_python()

        def entry(
            query: int, rows: int, width: int, picks: int, count: int, out: int, _: int
        ) -> int:
            a, distances = _at(query, width, np.float64), _at(out, count, np.float64, writable=True)
            distances[:] = np.nan
            try:
                with np.errstate(all="ignore"):
                    for i, pick in enumerate(_at(picks, count, np.int32).tolist()):
                        if stop_flag()[0]:
                            break
                        b = _at(rows + 8 * width * pick, width, np.float64)
                        distances[i] = float(pair(a, b)) + 0.0
            except Exception:  # the NaN stops the search, which calls the metric again to say why
                return 1
            return 0

        return _Callback(entry)


_entries: dict[tuple[object, ...], Any] = {}


def _compiled(source: str, formula: Formula) -> Any:
    """The compiled entry, or numba's reason for refusing."""
    describer = Freezer()
    for part in formula.parts.values():
        describer.freeze(part.function)
    identity = sha256(repr((describer.description, formula.reorder_sums)).encode()).hexdigest()[:24]
    # A refusal names the author's line, so the same code elsewhere is tried afresh.
    key = source, identity, *(getattr(p.function, "__code__", None) for p in formula.parts.values())
    if key not in _entries:
        freezer = Freezer(identity, formula.reorder_sums)
        names = {role: freezer.freeze(part.function) for role, part in formula.parts.items()}
        names.update(
            np=np,
            add=intrinsics.add_in_any_order,
            larger=intrinsics.larger_or_invalid,
            readable=intrinsics.readable,
            writable=intrinsics.writable,
            inline=numba.njit(
                error_model="numpy",
                forceinline=True,
                no_cpython_wrapper=True,
                no_cfunc_wrapper=True,
            ),
        )
        try:
            entry = compile_entry(source, names, identity)
        except Exception as error:  # numba refuses with errors of many kinds
            entry = _reason(error)
        _entries.setdefault(key, entry)
    return _entries[key]


def _reason(error: Exception) -> str:
    """numba's complaint in one line, with the author's line if it names one."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines()]
    cause = next((s for s in lines if s and not s.startswith("Failed in")), type(error).__name__)
    places = re.findall(r'File "([^"]+)", line (\d+)', text)
    own = [(file, line) for file, line in places if not re.search(r"knnexp_\w{24}|numba", file)]
    return f"{own[0][0]}, line {own[0][1]}: {cause}" if own else cause


def _as_array(value: Any) -> Array:
    try:
        return np.array(value, order="C")
    except ValueError:  # ragged
        return np.array(None)


def _at(address: int, count: int, dtype: Any, writable: bool = False) -> Array:
    memory = memoryview((ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address))
    return np.frombuffer(memory if writable else memory.toreadonly(), dtype)


def _larger_or_invalid(total: float, term: float) -> float:
    return total if not total >= 0 or 0 <= term <= total else term
