"""A metric's functions, joined into the source of `pair(a, b, ...)`."""

import inspect
import operator
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from knnexp.utils.arrays import Array, Floats, Mask

# A distance this little below 0 is rounding, as in 1 − cos for parallel rows.
NOISE = 1e-12


def denoised(distance: float) -> float:
    return 0.0 if -NOISE < distance < 0 else distance


class FormulaPart(NamedTuple):
    """One function of a metric, with the values of its further parameters."""

    function: Callable[..., float]
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Formula:
    """A metric with its options and fitted values filled in."""

    # `distance`, or `per_feature` with any of `finish` and `fallback`.
    parts: Mapping[str, FormulaPart]
    weights: Floats
    differ: Mask  # the columns whose term is 0 or 1
    combine: Literal["sum", "max", "mean"] = "sum"
    gaps: bool = False
    reorder_sums: bool = False
    monotone: bool = False
    title: str = "metric"
    # Real rows, on which the compiled code and the promise of `monotone` are tried.
    sample: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def largest(self) -> float:
        """The largest distance that it may give."""
        return np.inf if self.gaps else sys.float_info.max

    @property
    def only_compares(self) -> bool:
        """Whether every term is 1 for values that differ, and else 0."""
        term = self.parts.get("per_feature")
        if term and term.function is operator.ne:
            return True
        return bool(term and not self.gaps and self.differ.all())


def is_by_column(value: Any) -> bool:
    """Whether `per_feature` gets this value's entry for the column, rather than all of it."""
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


class PairSource:
    """Expressions in the rows `a` and `b`, or in the values `x` and `y` of their column `j`."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self.values: dict[str, Any] = {}  # what the expressions name, besides the functions
        if "distance" in formula.parts:
            body = [f"result = {self._call('distance', 'a, b')}"]
        else:
            self.term = self._term()
            weighted = (formula.weights != 1).any()
            self.weight = self._name("weights", formula.weights) + "[j]" if weighted else "1.0"
            self.finish = self._call("finish", "total") if "finish" in formula.parts else "total"
            body = self._by_column()
        self.pair = self.function(*body, "return result + 0.0")

    def function(self, *body: str) -> str:
        return "\n    ".join([f"def pair(a, b, {', '.join(self.values)}):", *body]) + "\n"

    def _name(self, name: str, value: Any) -> str:
        if value is None or isinstance(value, str):
            return repr(value)
        self.values[name] = value
        return name

    def _call(self, role: str, data: str) -> str:
        arguments, (function, values) = [data], self.formula.parts[role]
        for name, value in values.items():
            per_column = role == "per_feature" and is_by_column(value)
            if per_column or not _is_own_default(function, name, value):
                arguments.append(f"{name}={self._name('v_' + name, value)}{'[j]' * per_column}")
        return f"{role}({', '.join(arguments)})"

    def _term(self) -> str:
        formula = self.formula
        if formula.only_compares:
            return "1.0 * (x != y)"
        own = self._call("per_feature", "x, y")
        if not formula.differ.any():
            return own
        present = " & (x == x) & (y == y)" * formula.gaps
        return f"1.0 * (x != y) if {self._name('differ', formula.differ)}[j]{present} else {own}"

    def _by_column(self) -> list[str]:
        formula, weight = self.formula, self.weight
        add = {
            "sum": [f"total = add(total, {weight} * term)"],
            "max": [f"total = larger(total, {weight} * term)"],
            "mean": [
                f"total = add(total, {weight} * (term if term == term else 0.0))",
                f"present = add(present, {weight} * (term == term))",
            ],
        }[formula.combine]
        loop = ["x, y = a[j], b[j]", f"term = {self.term}", *add]
        lines = ["total = present = 0.0", "for j in range(len(a)):", *("    " + s for s in loop)]
        if formula.combine == "mean":
            lines += ["if present == 0.0:", "    return np.inf", "total /= present"]
        distance = self.finish
        if "fallback" in formula.parts:
            distance += f" if 1e-290 < total < np.inf else {self._call('fallback', 'a, b')}"
        return [*lines, f"result = {distance}"]


def as_numbers(value: Any) -> Array | None:
    """A number or a regular nest of them, as an array of its own."""
    try:
        array = np.array(value, order="C")
    except ValueError:  # ragged
        return None
    return array if array.dtype.kind in "biuf" else None


def _is_own_default(function: Callable[..., Any], name: str, value: Any) -> bool:
    """What cannot be passed as numbers, such as a function, may still be compiled in."""
    if isinstance(value, float | int | np.ndarray) or as_numbers(value) is not None:
        return False
    return inspect.signature(function).parameters[name].default is value
