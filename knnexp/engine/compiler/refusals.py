"""Why a metric runs as Python: the author's line, the cause, and a rewrite where one is known."""

import linecache
import re

from knnexp.engine.compiler.formula import Formula
from knnexp.engine.compiler.freezing import Freezer

# By what the line or numba's complaint holds.
_REWRITES = {
    r"\b(mahalanobis|seuclidean)\(": "The built-in 'mahalanobis', or 'euclidean' with the scaler "
    "'standard', measures the same.",
    r"\b(rankdata|spearmanr)\(": "Rank the rows once, in `prepare`, which may use anything.",
    r"\b(stats|special|distance|scipy|sklearn)[./]": "Write the formula out with NumPy or `math`, "
    "or move the call to `fit` or `prepare`, which may use anything.",
    r"\bfft\b": "Transform the rows once, in `prepare`, which may use anything.",
    r"\breduce\(": "Write it as a loop.",
    r"\b(pd|pandas)\.": "Use NumPy on the rows, or move this to `fit` or `prepare`.",
    r"\b(Fraction|Decimal)\b": "Use floats.",
    r"\b(Counter|defaultdict)\b": "Count in an array, as `np.bincount` does.",
    r"\bkey=": "Work out the keys as an array, and use `np.argmin`, `np.argmax` or `np.argsort`.",
    r"\bdefault=": "Test for the empty case with `if`.",
    r"\b(axis|keepdims|where|out|initial)=": "Leave out that keyword, and loop instead.",
    r"\bexcept\b|\btry:": "Test the values with `if`, in place of `try`.",
    r"\byield\b": "Return a list.",
    r"\bglobal\b|STORE_GLOBAL|STORE_ATTR|setattr|setitem|immutable": "Compiled code cannot change "
    "its rows or anything outside itself. Work on a copy, as in `a.copy()`.",
    r"\*\*\w+\)|\(\*\w+": "Name each argument, in place of `*` and `**`.",
    r"Cannot unify|Can't unify": "Give the variable, and every `return`, one type of value.",
    r"Cannot infer the type of variable": "Start the list with a value, or use `np.zeros`.",
}


def compile_refusal(error: Exception, places: list[tuple[str, int]]) -> str:
    """`places` holds the file and first line of each of the author's functions."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines()]
    cause = next((s for s in lines if s and not s.startswith("Failed in")), "")
    if unknown := re.search(r">>> (\w+)\((.*)\)", text):
        cause = f"numba has no `{unknown[1]}` for {unknown[2] or 'no arguments'}"
    elif unknown := re.match(r"(?:Untyped global name|Unknown attribute) '(\w+)'", cause):
        cause = f"numba does not know `{unknown[1]}` there"
    elif unknown := re.search(r"<(?:built-in function|function|ufunc) '?(\w+)", cause):
        cause = f"numba cannot call `{unknown[1]}` in that way"
    text += f" at {getattr(error, 'loc', '')}"
    named = re.findall(r'File "([^"]+)", line (\d+)|\bat (\S.*) \((\d+)\)', text)
    found = [(quoted or bare, int(line or other)) for quoted, line, bare, other in named]
    # numba shortens a path to one relative to the working folder.
    own = [(f, line) for file, line in found for f, _ in places if f.endswith(file.lstrip("./\\"))]
    if unknown and not own:
        own = _calls_of(unknown[1], places)
    return _at([*own, *places], cause or "numba cannot compile it")


def difference_refusal(formula: Formula, difference: str) -> str:
    return _at(_places(formula), f"compiled, {difference}")


def value_refusal(formula: Formula, name: str) -> str:
    cause = f"'{name}' is not a number or an array of numbers. Let `fit` return those"
    return _at(_places(formula), cause)


def _calls_of(name: str, places: list[tuple[str, int]]) -> list[tuple[str, int]]:
    return [
        (file, number)
        for file, first in places
        for number, line in enumerate(linecache.getlines(file)[first - 1 :], first)
        if f"{name}(" in line
    ]


def _places(formula: Formula) -> list[tuple[str, int]]:
    describer = Freezer("as written")
    for part in formula.parts.values():
        describer.freeze(part.function)
    return describer.places


def _at(places: list[tuple[str, int]], cause: str) -> str:
    where = line = ""
    for file, number in places[:1]:
        line = linecache.getline(file, number).strip()
        where = f"{file}, line {number}{f', `{line}`' * bool(line)}: "
    rewrites = (f" {fix}" for sign, fix in _REWRITES.items() if re.search(sign, f"{line} {cause}"))
    return f"{where}{cause.rstrip('.:')}.{next(rewrites, '')}"
