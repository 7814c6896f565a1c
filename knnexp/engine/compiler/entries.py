"""Generated source that calls a metric's functions, compiled to stand behind an address.

Fitted values are not compiled in. They come through a frame of addresses and shapes, so one
compilation serves every fold.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

import numpy as np

from knnexp.engine.compiler.formula import Formula, denoised
from knnexp.engine.compiler.freezing import Freezer, Reading
from knnexp.engine.compiler.refusals import compile_refusal
from knnexp.engine.jit import intrinsics
from knnexp.engine.jit.decorators import compile_entry, inlined, step
from knnexp.utils.arrays import Array, Ints
from knnexp.utils.hashing import digest

_NAMES = {
    "np": np,
    "add": intrinsics.add_in_any_order,
    "larger": intrinsics.larger_or_invalid,
    "call": intrinsics.call,
    "or_nan": intrinsics.or_nan,
    "denoised": step(denoised),
    "readable": intrinsics.readable,
    "writable": intrinsics.writable,
}


@dataclass
class Compilation:
    """What this process knows of one piece of source, with one metric's functions in it."""

    entry: Any = None
    refusal: str | None = None
    tried_on: set[object] = field(default_factory=set)  # kinds of table


_compilations: dict[tuple[object, ...], Compilation] = {}
# By the ids of a metric's functions, which are kept so that the ids last.
_described: dict[tuple[int, ...], tuple[Freezer, str, object]] = {}
_REMEMBERED = 256


def frame_of(first: int, arrays: Mapping[str, Array]) -> Ints:
    words = [word for array in arrays.values() for word in (array.ctypes.data, *array.shape)]
    return np.array([first, *words], dtype=np.int64)


def unpacking(arrays: Mapping[str, Array]) -> str:
    """One line that gives each value of a frame its name, and the whole the name `words`."""
    statements, word = [], 1
    for name, array in arrays.items():
        shape = "".join(f"words[{word + 1 + axis}], " for axis in range(array.ndim)) or "1,"
        kind = "bool_" if array.dtype.kind == "b" else array.dtype.type.__name__
        view = f"readable(words[{word}], ({shape}), np.{kind})"
        statements.append(f"{name} = {view}{'[0]' * (array.ndim == 0)}")
        word += 1 + array.ndim
    return "; ".join([f"words = readable(frame, ({word},), np.int64)", *statements])


def compilation_of(source: str, formula: Formula) -> Compilation:
    functions = [part.function for part in formula.parts.values()]
    ids = tuple(map(id, functions))
    if not (known := _described.get(ids)) or not known[0].is_current():
        describer = Freezer("floats")
        for function in functions:
            describer.freeze(function)
        if len(_described) > _REMEMBERED:
            _described.clear()
        known = _described[ids] = describer, digest(describer.description), functions
    describer, identity = known[0], known[1] + "r" * formula.reorder_sums
    # A refusal names the author's line, so the same code elsewhere is tried afresh.
    key = source, identity, *describer.places
    if key not in _compilations:
        _compilations.setdefault(key, _compile(source, formula, identity, describer.places))
    return _compilations[key]


def _compile(
    source: str, formula: Formula, identity: str, places: list[tuple[str, int]]
) -> Compilation:
    failures: list[Exception] = []
    tried: list[list[object]] = []
    for reading in get_args(Reading):
        tag = digest(identity, reading)
        freezer = Freezer(reading, tag, formula.reorder_sums)
        try:
            names = {role: freezer.freeze(part.function) for role, part in formula.parts.items()}
            if freezer.description not in tried:
                tried.append(freezer.description)
                names |= _NAMES | {"inlined": partial(inlined, tag=digest(source, tag))}
                return Compilation(compile_entry(source, names, tag))
        except Exception as error:  # numba refuses with errors of many kinds
            failures.append(error)
    return Compilation(refusal=compile_refusal(failures[0], places))
