"""Compiles metrics, built-in and plugin alike, into code that the search calls by its address.

A `Formula` holds a metric's functions and their arguments. A `Kernel` joins them into source code
(`formula`), and checks that they keep to a subset of Python (`subset`, `library`). It copies them
for numba (`translation`, `rewriting`, `arithmetic`), compiles them (`entries`), and compares the
compiled code with Python on real rows (`trials`). If any step fails, the metric runs as plain
Python (`interpreter`), and a notice says why.
"""

from knnexp.engine.compiler.formula import NOISE, Formula, FormulaPart, is_by_column
from knnexp.engine.compiler.kernel import DIFFERENCES, Kernel
from knnexp.engine.compiler.least_terms import box_entries
from knnexp.engine.compiler.scipy_bounds import known_bound
from knnexp.engine.compiler.trials import (
    falling_term,
    not_monotone_error,
    pairs_that_won,
    sample_of,
)

__all__ = [
    "DIFFERENCES",
    "NOISE",
    "Formula",
    "FormulaPart",
    "Kernel",
    "box_entries",
    "falling_term",
    "is_by_column",
    "known_bound",
    "not_monotone_error",
    "pairs_that_won",
    "sample_of",
]
