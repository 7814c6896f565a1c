"""Compiles an entry: generated source that calls a metric's functions, and has an address.

Fitted values are not compiled in. They come through a frame, which is an array of their addresses
and shapes, so one compilation serves every fold.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from knnexp.engine.compiler.formula import Formula, denoised
from knnexp.engine.compiler.subset import NotCompiled
from knnexp.engine.compiler.translation import Translation
from knnexp.engine.jit import intrinsics
from knnexp.engine.jit.decorators import compile_entry, inlined, step
from knnexp.utils.arrays import Array, Ints
from knnexp.utils.hashing import digest

_MAX_REMEMBERED_METRICS = 256
_UNCLEAR_TYPES = (
    "compiled code needs each variable, list and `return` to keep one kind of value, and cannot "
    "change the rows. A list that takes fractions must start with floats"
)

# What generated source may use, besides the metric's functions.
_SOURCE_GLOBALS = {
    "np": np,
    "add": intrinsics.add_in_any_order,
    "larger": intrinsics.larger_or_invalid,
    "call": intrinsics.call,
    "call_or_nan": intrinsics.call_or_nan,
    "call_or_failure": intrinsics.call_or_minus_infinity,
    "has_failed": step(lambda total: not total > -np.inf),
    "denoised": step(denoised),
    "readable": intrinsics.readable,
    "writable": intrinsics.writable,
}


@dataclass
class Compilation:
    """Holds the compiled entry for one source and one metric, or the reason why there is none."""

    entry: Any = None
    refusal: str | None = None
    definition: tuple[str, int] = ("", 0)  # the file and the line of the author's function
    was_tried: bool = False  # on real rows


_compilations: dict[tuple[object, ...], Compilation] = {}
# By the functions' ids. The functions are held too, so that no other object takes those ids.
_translations: dict[tuple[object, ...], tuple[Translation, object]] = {}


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
    try:
        translation = _translation_of(formula)
    except NotCompiled as refusal:
        return Compilation(refusal=str(refusal))
    # A refusal names the author's line, so the same code elsewhere is tried afresh.
    key = (source, translation.identity, formula.reorder_sums, *translation.definitions)
    if key not in _compilations:
        _compilations.setdefault(key, _compile(source, translation, formula.reorder_sums))
    return _compilations[key]


def _translation_of(formula: Formula) -> Translation:
    """Translate the formula's functions, or reuse their last translation if it still holds."""
    functions = {role: part.function for role, part in formula.parts.items()}
    if formula.only_compares:  # then `per_feature` is never called
        del functions["per_feature"]
    key = (*functions, *map(id, functions.values()))
    translation, _ = _translations.get(key, (None, None))
    if translation is None or not translation.is_current():
        translation = Translation(functions)
        if len(_translations) > _MAX_REMEMBERED_METRICS:
            _translations.clear()
        _translations[key] = (translation, functions)
    return translation


def _compile(source: str, translation: Translation, reorder_sums: bool) -> Compilation:
    definition = next(iter(translation.definitions), ("", 0))
    tag = digest(source, translation.identity, reorder_sums)
    try:
        names = translation.numba_functions(reorder_sums) | _SOURCE_GLOBALS
        entry = compile_entry(source, names | {"inlined": partial(inlined, tag=tag)}, tag)
    except Exception as error:  # numba refuses with errors of many kinds
        place = _blamed_line(str(error), translation.definitions) or definition
        return Compilation(refusal=str(NotCompiled(_UNCLEAR_TYPES, *place)))
    return Compilation(entry, None, definition)


def _blamed_line(message: str, definitions: list[tuple[str, int]]) -> tuple[str, int] | None:
    """Find the first line of the author's files that an error of numba's mentions."""
    for mentioned_file, line in re.findall(r'File "([^"]+)", line (\d+)', message):
        for file, _ in definitions:
            if file.endswith(mentioned_file.lstrip("./\\")):  # numba shortens the path
                return file, int(line)
    return None
