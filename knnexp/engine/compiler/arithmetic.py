"""Python's arithmetic for compiled code.

Wherever Python would raise an error or leave the range of a float's integers, these functions
raise. That pair of rows is then handed back to Python, which gives its own value or error.
"""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import overload

MAX_INTEGER = 2.0**53

Chooser = Callable[..., Callable[..., Any] | None]


def by_type(choose: Chooser) -> Callable[..., Any]:
    """Make a function for compiled code, whose body `choose` picks by its arguments' types.

    If it picks None, the metric is not compiled.
    """

    def stub(*arguments: Any) -> Any:
        raise NotImplementedError("Only compiled code calls this.")

    options = {"error_model": "numpy", "forceinline": True, "boundscheck": True}
    overload(stub, jit_options=options, strict=False)(choose)
    return stub


def element_type(numba_type: Any) -> Any:
    """Return the type of an array's or a list's elements, or else the type itself."""
    return getattr(numba_type, "dtype", numba_type)


def is_scalar(numba_type: Any) -> bool:
    """Say whether a type is that of one number or truth value."""
    return isinstance(numba_type, types.Number | types.Boolean)


def _operator(operation: Callable[[Any, Any], Any], divides: bool = False) -> Callable[..., Any]:
    """Make the stand-in of an arithmetic operator."""

    def on_floats(left: Any, right: Any) -> Any:
        if divides and right == 0:
            raise ZeroDivisionError
        return operation(left, right)

    def on_integers(left: Any, right: Any) -> Any:
        if divides and right == 0:
            raise ZeroDivisionError
        if abs(operation(1.0 * left, 1.0 * right)) > MAX_INTEGER:
            raise OverflowError
        return operation(left, right)

    def choose(left: Any, right: Any) -> Callable[..., Any] | None:
        # True + True is 2 in Python and True in NumPy, and numba cannot tell which it has.
        are_truths = all(isinstance(element_type(one), types.Boolean) for one in (left, right))
        if are_truths and operation is not operator.mul:
            return None
        if not (is_scalar(left) and is_scalar(right)):
            return lambda left, right: operation(left, right)
        has_float = isinstance(left, types.Float) or isinstance(right, types.Float)
        return on_floats if has_float else on_integers

    return by_type(choose)


@by_type
def power(base: Any, exponent: Any) -> Callable[..., Any] | None:
    """Raise to a power. That of two integers is a float, so it cannot be an index."""
    are_integers = not isinstance(base, types.Float) and not isinstance(exponent, types.Float)

    def on_scalars(base: Any, exponent: Any) -> Any:
        raised = (1.0 * base) ** exponent
        if not math.isfinite(raised) and base == base and exponent == exponent:
            raise OverflowError
        if are_integers and (exponent < 0 or abs(raised) > MAX_INTEGER):
            raise OverflowError  # Python's integers and NumPy's differ here
        return raised

    if is_scalar(base) and is_scalar(exponent):
        return on_scalars
    has_floats = any(isinstance(element_type(one), types.Float) for one in (base, exponent))
    return (lambda base, exponent: base**exponent) if has_floats else None


@by_type
def negative(number: Any) -> Callable[..., Any] | None:
    """Negate anything but a truth value, which NumPy refuses."""
    return None if isinstance(element_type(number), types.Boolean) else lambda number: -number


@by_type
def storable(container: Any, element: Any) -> Callable[..., Any] | None:
    """Pass on what is to be stored in a list or an array, unless it would change on the way."""
    holds = element_type(container)
    given = element_type(element)
    loses_fraction = isinstance(holds, types.Integer) and isinstance(given, types.Float)
    loses_number = isinstance(holds, types.Boolean) and not isinstance(given, types.Boolean)
    return None if loses_fraction or loses_number else lambda container, element: element


OPERATORS: dict[type[ast.operator], Callable[..., Any]] = {
    ast.Add: _operator(operator.add),
    ast.Sub: _operator(operator.sub),
    ast.Mult: _operator(operator.mul),
    ast.Div: _operator(operator.truediv, divides=True),
    ast.FloorDiv: _operator(operator.floordiv, divides=True),
    ast.Mod: _operator(operator.mod, divides=True),
    ast.Pow: power,
}
# `x += y` changes an array in place, which another name for it sees.
IN_PLACE_OPERATORS: dict[type[ast.operator], Callable[..., Any]] = {
    ast.Add: _operator(operator.iadd),
    ast.Sub: _operator(operator.isub),
    ast.Mult: _operator(operator.imul),
    ast.Div: _operator(operator.itruediv, divides=True),
    ast.FloorDiv: _operator(operator.ifloordiv, divides=True),
    ast.Mod: _operator(operator.imod, divides=True),
}
