"""The one compiler: built-in and plugin metrics alike become kernels here."""

from knnexp.engine.compiler.formula import NOISE, Formula, FormulaPart, is_by_column
from knnexp.engine.compiler.kernel import Kernel
from knnexp.engine.compiler.least_terms import box_entries
from knnexp.engine.compiler.stand_ins import known_bound
from knnexp.engine.compiler.trials import falling_term, false_promise, sample_of

__all__ = [
    "NOISE",
    "Formula",
    "FormulaPart",
    "Kernel",
    "box_entries",
    "falling_term",
    "false_promise",
    "is_by_column",
    "known_bound",
    "sample_of",
]
