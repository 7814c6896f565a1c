"""Holds a metric's functions, and joins them into the source of `pair(a, b, ...)`."""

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

# Sets the names of a metric's arguments apart from the generated source's own variables.
ARGUMENT_PREFIX = "v_"


def denoised(distance: float) -> float:
    """Return 0 for a distance that is negative only through rounding, and else the distance."""
    return 0.0 if -NOISE < distance < 0 else distance


class FormulaPart(NamedTuple):
    """Pairs one function of a metric with the keyword arguments to call it with."""

    function: Callable[..., float]
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Formula:
    """Describes a metric with its options and fitted values filled in."""

    # By role: `distance`, or `per_feature` with any of `finish` and `fallback`.
    parts: Mapping[str, FormulaPart]
    weights: Floats
    differ: Mask  # the columns whose term is 1 for unequal values, and else 0
    combine: Literal["sum", "max", "mean"] = "sum"
    gaps: bool = False  # whether the metric is given missing values
    reorder_sums: bool = False
    monotone: bool = False
    title: str = "metric"
    is_trusted: bool = False  # it is built in, so tests hold its compiled code to Python
    # Real rows, on which the compiled code and the promise of `monotone` are tried.
    sample: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def largest(self) -> float:
        """Return the largest valid distance. Only missing values can make one infinite."""
        return np.inf if self.gaps else sys.float_info.max

    @property
    def only_compares(self) -> bool:
        """Say whether every term is 1 for values that differ, and else 0."""
        per_feature = self.parts.get("per_feature")
        if per_feature is None:
            return False
        if per_feature.function is operator.ne:
            return True
        return not self.gaps and bool(self.differ.all())


def is_by_column(value: Any) -> bool:
    """Say whether `per_feature` gets this argument's entry for the column, and not all of it."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple)


class PairSource:
    """Writes the source code that measures the distance between the rows `a` and `b`.

    Attributes:
        pair: The definition of `pair(a, b, ...)`.
        arguments: The further parameters of `pair`, with their values.
        term: The expression for the term of column `j`, whose two values are `x` and `y`.
        weight: The expression for the weight of column `j`.
        finish: The expression that turns `total` into the distance.

    The last three exist only for a metric with `per_feature`.
    """

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self.arguments: dict[str, Any] = {}
        if "distance" in formula.parts:
            body = [f"measured = {self._call('distance', 'a, b')}"]
        else:
            self.term = self._term()
            self.weight = self._weight()
            self.finish = self._finish()
            self._fallback = self._call("fallback", "a, b") if "fallback" in formula.parts else ""
            body = self._column_loop()
        # Adding 0.0 makes a float of an integer, and 0.0 of -0.0.
        self.pair = self.function(*body, "return measured + 0.0")
        if "per_feature" in formula.parts:
            header = f"def column_term(x, y, j, {', '.join(self.arguments)}):"
            definition = f"{header}\n    return 1.0 * ({self.term})\n"
            self.pair = f"{definition}\ncolumn_term = inlined(column_term)\n\n{self.pair}"

    def function(self, *body: str) -> str:
        """Write a definition of `pair(a, b, ...)` with the given lines as its body."""
        header = f"def pair(a, b, {', '.join(self.arguments)}):"
        return "\n    ".join([header, *body]) + "\n"

    def _pass_in(self, name: str, argument: Any) -> str:
        """Return the expression for an argument: a literal, or else a new parameter of `pair`."""
        if argument is None or isinstance(argument, str):
            return repr(argument)
        self.arguments[name] = argument
        return name

    def _call(self, role: str, positional: str) -> str:
        """Write the call of the metric's function that has this role."""
        part = self.formula.parts[role]
        expressions = [positional]
        for name, argument in part.values.items():
            if role == "per_feature" and is_by_column(argument):
                expressions.append(f"{name}={self._pass_in(ARGUMENT_PREFIX + name, argument)}[j]")
            elif not _is_non_numeric_default(part.function, name, argument):
                expressions.append(f"{name}={self._pass_in(ARGUMENT_PREFIX + name, argument)}")
        return f"{role}({', '.join(expressions)})"

    def _term(self) -> str:
        formula = self.formula
        if formula.only_compares:
            return "1.0 * (x != y)"
        numeric_term = self._call("per_feature", "x, y")
        if not formula.differ.any():
            return numeric_term
        is_compared = self._pass_in("differ", formula.differ) + "[j]"
        if formula.gaps:  # a missing category goes to the metric's function too
            is_compared += " & (x == x) & (y == y)"
        return f"1.0 * (x != y) if {is_compared} else {numeric_term}"

    def _weight(self) -> str:
        if (self.formula.weights != 1).any():
            return self._pass_in("weights", self.formula.weights) + "[j]"
        return "1.0"

    def _finish(self) -> str:
        if "finish" in self.formula.parts:
            return self._call("finish", "total")
        return "total"

    def _column_loop(self) -> list[str]:
        """Write the lines that combine the columns' terms into `measured`."""
        lines = [
            "total = present = 0.0",
            "for j in range(len(a)):",
            "    x, y = a[j], b[j]",
            # A term that fails is -inf. It does not end the loop, so the loop can be vectorised.
            f"    term = call_or_failure(column_term, (x, y, j, {', '.join(self.arguments)}))",
        ]
        if self.formula.combine == "sum":
            lines.append(f"    total = add(total, {self.weight} * term)")
        elif self.formula.combine == "max":
            lines.append(f"    total = larger(total, {self.weight} * term)")
        else:  # the mean leaves out the terms that are NaN
            lines += [
                f"    total = add(total, {self.weight} * (term if term == term else 0.0))",
                f"    present = add(present, {self.weight} * (term == term))",
                "if present == 0.0:",
                "    return np.inf",
                "total /= present",
            ]
        distance = self.finish
        if self._fallback:  # for a total that has underflowed or overflowed
            distance += f" if 1e-290 < total < np.inf else {self._fallback}"
        return [*lines, "if has_failed(total):", "    return np.nan", f"measured = {distance}"]


def as_numbers(candidate: Any) -> Array | None:
    """Copy a number, or nested sequences of numbers, into an array. Return None for all else."""
    try:
        array = np.array(candidate, order="C")
    except ValueError:  # the sequences are ragged
        return None
    # Other types round or wrap in their own ways, which compiled code would not follow.
    return array if array.dtype in (np.float64, np.int64, np.bool_) else None


def _is_non_numeric_default(function: Callable[..., Any], name: str, argument: Any) -> bool:
    """Say whether an argument is not numeric, and is the function's default anyway.

    Such an argument, a function for example, cannot go through a frame, but can be compiled in.
    """
    if isinstance(argument, float | int | np.ndarray) or as_numbers(argument) is not None:
        return False
    return inspect.signature(function).parameters[name].default is argument
