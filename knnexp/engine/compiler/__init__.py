"""The one compiler: built-in and plugin metrics alike become kernels here."""

from knnexp.engine.compiler.formula import Formula, FormulaPart, is_by_column
from knnexp.engine.compiler.kernel import Kernel
from knnexp.engine.compiler.stand_ins import known_bound
from knnexp.engine.compiler.trials import falling_term, sample_of

__all__ = [
    "Formula",
    "FormulaPart",
    "Kernel",
    "falling_term",
    "is_by_column",
    "known_bound",
    "sample_of",
]
