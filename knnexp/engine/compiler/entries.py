"""Compiles an entry: generated source that calls a metric's functions, and has an address.

Fitted values are not compiled in. They come through a frame, which is an array of their addresses
and shapes, so one compilation serves every fold.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from knnexp.engine.compiler.formula import Formula, denoised
from knnexp.engine.compiler.freezing import Freezer, Reading
from knnexp.engine.compiler.function_tree import SourceLine
from knnexp.engine.compiler.refusals import compile_refusal, try_refusal
from knnexp.engine.jit import intrinsics
from knnexp.engine.jit.decorators import compile_entry, inlined, step
from knnexp.utils.arrays import Array, Ints
from knnexp.utils.hashing import digest

_MAX_REMEMBERED_METRICS = 256

# What generated source may use, besides the metric's functions.
_SOURCE_GLOBALS = {
    "np": np,
    "add": intrinsics.add_in_any_order,
    "larger": intrinsics.larger_or_invalid,
    "call": intrinsics.call,
    "call_or_nan": intrinsics.call_or_nan,
    "denoised": step(denoised),
    "readable": intrinsics.readable,
    "writable": intrinsics.writable,
}


@dataclass
class Compilation:
    """Holds the compiled entry for one source and one metric, or the reason why there is none."""

    entry: Any = None
    refusal: str | None = None
    tried_table_kinds: set[object] = field(default_factory=set)


class _DescribedMetric(NamedTuple):
    freezer: Freezer
    digest: str
    functions: list[Callable[..., float]]  # held so that no other object takes their ids


_compilations: dict[tuple[object, ...], Compilation] = {}
_described_by_function_ids: dict[tuple[int, ...], _DescribedMetric] = {}


def frame_of(callback_address: int, arrays: Mapping[str, Array]) -> Ints:
    """Build a frame: the callback's address, and then the address and shape of each array."""
    words = [callback_address]
    for array in arrays.values():
        words += [array.ctypes.data, *array.shape]
    return np.array(words, dtype=np.int64)


def unpacking_source(arrays: Mapping[str, Array]) -> str:
    """Write one line of source that reads a frame as `words`, and each array under its name."""
    assignments = []
    position = 1
    for name, array in arrays.items():
        assignments.append(f"{name} = {_view_source(array, position)}")
        position += 1 + array.ndim
    return "; ".join([f"words = readable(frame, ({position},), np.int64)", *assignments])


def _view_source(array: Array, position: int) -> str:
    """Write the expression for the array, or the scalar, whose address is `words[position]`."""
    dtype = "bool_" if array.dtype.kind == "b" else array.dtype.type.__name__
    if array.ndim == 0:
        return f"readable(words[{position}], (1,), np.{dtype})[0]"
    shape = "".join(f"words[{position + 1 + axis}], " for axis in range(array.ndim))
    return f"readable(words[{position}], ({shape}), np.{dtype})"


def compilation_of(source: str, formula: Formula) -> Compilation:
    """Compile the source with the formula's functions, unless this process has done so before."""
    described = _describe(formula)
    identity = described.digest
    if formula.reorder_sums:
        identity += "r"
    # A refusal names the author's line, so the same code elsewhere is tried afresh.
    key = (source, identity, *described.freezer.definitions)
    if key not in _compilations:
        _compilations.setdefault(key, _compile(source, formula, identity, described.freezer))
    return _compilations[key]


def _describe(formula: Formula) -> _DescribedMetric:
    """Describe the formula's functions, or reuse their last description if it still holds."""
    functions = [part.function for part in formula.parts.values()]
    function_ids = tuple(map(id, functions))
    described = _described_by_function_ids.get(function_ids)
    if described is not None and described.freezer.is_current():
        return described

    freezer = Freezer(Reading.FLOATS)
    for function in functions:
        freezer.freeze(function)
    described = _DescribedMetric(freezer, digest(freezer.description), functions)
    if len(_described_by_function_ids) > _MAX_REMEMBERED_METRICS:
        _described_by_function_ids.clear()
    _described_by_function_ids[function_ids] = described
    return described


def _compile(source: str, formula: Formula, identity: str, describer: Freezer) -> Compilation:
    """Compile the source, unless one of the metric's functions uses `try`.

    numba accepts some forms of `try`, but compiled arithmetic gives NaN or infinity where Python
    raises an error. The handler would be skipped, and the distance would be wrong.
    """
    for handler in describer.error_handlers:
        if handler.file == describer.definitions[0].file:
            return Compilation(refusal=try_refusal(handler))
    # A `try` in another file may lie deep in a package. numba's own complaint then helps more.
    compilation = _compile_any_reading(source, formula, identity, describer.definitions)
    if describer.error_handlers and not compilation.refusal:
        return Compilation(refusal=try_refusal(describer.error_handlers[0]))
    return compilation


def _compile_any_reading(
    source: str, formula: Formula, identity: str, definitions: list[SourceLine]
) -> Compilation:
    """Compile the first reading of the functions that numba accepts."""
    errors: list[Exception] = []
    tried_descriptions: list[list[object]] = []
    for reading in Reading:
        tag = digest(identity, reading.name)
        freezer = Freezer(reading, tag, formula.reorder_sums)
        try:
            names = {role: freezer.freeze(part.function) for role, part in formula.parts.items()}
            if freezer.description in tried_descriptions:
                continue
            tried_descriptions.append(freezer.description)
            names |= _SOURCE_GLOBALS
            names["inlined"] = partial(inlined, tag=digest(source, tag))
            return Compilation(entry=compile_entry(source, names, tag))
        except Exception as error:  # numba refuses with errors of many kinds
            errors.append(error)
    return Compilation(refusal=compile_refusal(errors[0], definitions))
