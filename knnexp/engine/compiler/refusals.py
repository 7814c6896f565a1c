"""Says why a metric runs as Python: the author's line, the cause, and any known rewrite."""

import linecache
import re

from knnexp.engine.compiler.formula import Formula
from knnexp.engine.compiler.freezing import Freezer, Reading
from knnexp.engine.compiler.function_tree import SourceLine

_COLOUR_CODE = r"\x1b\[[0-9;]*m"
_FILE_AND_LINE = r'File "([^"]+)", line (\d+)|\bat (\S.*) \((\d+)\)'

# The first pattern that matches the author's line or numba's complaint gives the advice.
_ADVICE = {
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


def compile_refusal(error: Exception, definitions: list[SourceLine]) -> str:
    """Explain an error of numba's. `definitions` says where the author's functions start."""
    message = re.sub(_COLOUR_CODE, "", str(error))
    cause, unsupported_name = _cause_in(message)
    location = getattr(error, "loc", "")
    blamed_lines = _authors_lines_in(f"{message} at {location}", definitions)
    if unsupported_name and not blamed_lines:
        blamed_lines = _calls_of(unsupported_name, definitions)
    return _refusal([*blamed_lines, *definitions], cause or "numba cannot compile it")


def try_refusal(handler: SourceLine) -> str:
    """Explain that a function with `try` is not compiled."""
    return _refusal([handler], "compiled code cannot catch Python's errors")


def difference_refusal(formula: Formula, difference: str) -> str:
    """Explain that the compiled code did not give Python's distances."""
    return _refusal(_definitions_of(formula), f"compiled, {difference}")


def argument_refusal(formula: Formula, parameter: str) -> str:
    """Explain that the value of a parameter cannot be passed to compiled code."""
    cause = f"'{parameter}' is not a number or an array of numbers. Let `fit` return those"
    return _refusal(_definitions_of(formula), cause)


def _cause_in(message: str) -> tuple[str, str | None]:
    """Return the cause in numba's message, and the name that numba lacks, if it gives one."""
    if match := re.search(r">>> (\w+)\((.*)\)", message):
        argument_types = match[2] or "no arguments"
        return f"numba has no `{match[1]}` for {argument_types}", match[1]
    lines = [line.strip() for line in message.splitlines()]
    headline = next((line for line in lines if line and not line.startswith("Failed in")), "")
    if match := re.match(r"(?:Untyped global name|Unknown attribute) '(\w+)'", headline):
        return f"numba does not know `{match[1]}` there", match[1]
    if match := re.search(r"<(?:built-in function|function|ufunc) '?(\w+)", headline):
        return f"numba cannot call `{match[1]}` in that way", match[1]
    return headline, None


def _authors_lines_in(message: str, definitions: list[SourceLine]) -> list[SourceLine]:
    """List the lines of the author's files that numba's message mentions."""
    lines = []
    for quoted_file, quoted_number, bare_file, bare_number in re.findall(_FILE_AND_LINE, message):
        # numba shortens a path to one relative to the working folder.
        path_ending = (quoted_file or bare_file).lstrip("./\\")
        number = int(quoted_number or bare_number)
        for definition in definitions:
            if definition.file.endswith(path_ending):
                lines.append(SourceLine(definition.file, number))
    return lines


def _calls_of(name: str, definitions: list[SourceLine]) -> list[SourceLine]:
    """List the lines that seem to call `name`, from each definition to the end of its file."""
    calls = []
    for definition in definitions:
        rest_of_file = linecache.getlines(definition.file)[definition.number - 1 :]
        for number, text in enumerate(rest_of_file, start=definition.number):
            if f"{name}(" in text:
                calls.append(SourceLine(definition.file, number))
    return calls


def _definitions_of(formula: Formula) -> list[SourceLine]:
    freezer = Freezer(Reading.AS_WRITTEN)
    for part in formula.parts.values():
        freezer.freeze(part.function)
    return freezer.definitions


def _refusal(lines: list[SourceLine], cause: str) -> str:
    """Join the first of the lines, if there is one, with the cause and any advice."""
    refusal = cause.rstrip(".:") + "."
    line_text = ""
    if lines:
        line = lines[0]
        line_text = linecache.getline(line.file, line.number).strip()
        location = f"{line.file}, line {line.number}"
        if line_text:
            location += f", `{line_text}`"
        refusal = f"{location}: {refusal}"
    for pattern, advice in _ADVICE.items():
        if re.search(pattern, f"{line_text} {cause}"):
            return f"{refusal} {advice}"
    return refusal
