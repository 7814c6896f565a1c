"""Compiles metrics, built-in and plugin alike, into code that the search calls by its address.

A `Formula` holds a metric's functions and their arguments. A `Kernel` joins them into source code
(`formula`), copies them for numba (`freezing`, `rewriting`, `stand_ins`), compiles them (`entries`)
and compares the compiled code with Python on real rows (`trials`). If any step fails, the metric
runs as plain Python (`interpreter`), and a notice says why (`refusals`).
"""

from knnexp.engine.compiler.formula import NOISE, Formula, FormulaPart, is_by_column
from knnexp.engine.compiler.kernel import Kernel
from knnexp.engine.compiler.least_terms import box_entries
from knnexp.engine.compiler.scipy_bounds import known_bound
from knnexp.engine.compiler.trials import falling_term, not_monotone_error, sample_of

__all__ = [
    "NOISE",
    "Formula",
    "FormulaPart",
    "Kernel",
    "box_entries",
    "falling_term",
    "is_by_column",
    "known_bound",
    "not_monotone_error",
    "sample_of",
]
