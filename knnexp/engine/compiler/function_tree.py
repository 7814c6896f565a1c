"""Reads a function's code object, and finds the syntax tree behind it."""

import ast
import copy
import linecache
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

from knnexp.utils.hashing import digest


def is_library(module_name: str | None) -> bool:
    """Say whether a module belongs to an installed numeric library, or to the standard one."""
    package = (module_name or "").partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in ("numpy", "numba", "scipy", "sklearn", "pandas")
    # An author's file may have the name of a standard module, such as `statistics.py`.
    file = getattr(sys.modules.get(package), "__file__", None)
    return not file or file.startswith(sys.base_prefix)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Yield the code itself, and that of every function or comprehension nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@lru_cache(maxsize=1024)
def code_digest(function_code: CodeType) -> str:
    """Digest a function's code, leaving out the file and the line at which it stands."""
    parts: list[object] = []
    for code in codes_in(function_code):
        constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        parts += [code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, constants]
    return digest(parts)


def tree_of(code: CodeType) -> ast.FunctionDef | None:
    """Return a copy of a function's syntax tree, or None if its source is gone or was edited."""
    module = _parse_module("".join(linecache.getlines(code.co_filename)))
    for statement in module.body:
        definitions = [node for node in ast.walk(statement) if _defines(node, code)]
        if not definitions:
            continue
        # A notebook compiles each statement apart, which gives other bytecode than a file.
        if _compiles_to(ast.Module([statement], []), code) or _compiles_to(module, code):
            definition = copy.deepcopy(definitions[-1])
            if isinstance(definition, ast.Lambda):
                return _lambda_as_def(definition)
            assert isinstance(definition, ast.FunctionDef)
            return definition
    return None


def _lambda_as_def(node: ast.Lambda) -> ast.FunctionDef:
    definition = ast.parse("def _lambda(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.args = node.args
    definition.body = [ast.copy_location(ast.Return(node.body), node)]
    return ast.copy_location(definition, node)


@lru_cache(maxsize=16)
def _parse_module(source: str) -> ast.Module:
    """Parse a file's text. One that is not valid Python counts as empty."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _defines(node: ast.AST, code: CodeType) -> bool:
    """Say whether a node is a `def` or a `lambda` that stands where the code came from."""
    if isinstance(node, ast.FunctionDef):
        first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return node.name == code.co_name and first_line == code.co_firstlineno
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    if node.lineno != code.co_firstlineno:
        return False
    # Several lambdas may share a line, so look at where the code ends.
    code_ends = [(line, column) for _, line, _, column in code.co_positions() if line and column]
    if not code_ends:
        return False
    node_start = (node.lineno, node.col_offset)
    node_end = (node.end_lineno or 0, node.end_col_offset or 0)
    return node_start < max(code_ends) <= node_end


def _compiles_to(module: ast.Module, code: CodeType) -> bool:
    """Say whether compiling the module gives this same code, on the same line."""
    try:
        module_code = compile(module, code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return False
    return any(
        other.co_firstlineno == code.co_firstlineno and code_digest(other) == code_digest(code)
        for other in codes_in(module_code)
    )
