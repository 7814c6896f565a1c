"""Finds the syntax tree behind a function's code."""

import ast
import copy
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

from knnexp.utils.hashing import digest


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@lru_cache(maxsize=1024)
def code_digest(function: CodeType) -> str:
    """The same for the same code, wherever it stands."""
    parts: list[object] = []
    for code in codes_in(function):
        constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
        parts += [code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, constants]
    return digest(parts)


def tree_of(code: CodeType) -> ast.FunctionDef | None:
    """A copy of its definition, unless the source is gone or has been edited since."""
    module = _module("".join(linecache.getlines(code.co_filename)))
    for statement in module.body:
        found = [node for node in ast.walk(statement) if _defines(node, code)]
        # A notebook compiles each statement apart, which gives other bytecode than a file.
        if found and any(_holds(part, code) for part in (ast.Module([statement], []), module)):
            node = copy.deepcopy(found[-1])
            if isinstance(node, ast.Lambda):
                named = ast.parse("def _lambda(): pass").body[0]
                assert isinstance(named, ast.FunctionDef)
                named.args, named.body = node.args, [ast.copy_location(ast.Return(node.body), node)]
                node = ast.copy_location(named, node)
            return node if isinstance(node, ast.FunctionDef) else None
    return None


@lru_cache(maxsize=16)
def _module(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _defines(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    # Several may share a line, so look at where the code ends.
    ends = [(line, column) for _, line, _, column in code.co_positions() if line and column]
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return node.lineno == code.co_firstlineno and bool(ends) and start < max(ends) <= end


def _holds(module: ast.Module, code: CodeType) -> bool:
    try:
        compiled = compile(module, code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return False
    return any(
        other.co_firstlineno == code.co_firstlineno and code_digest(other) == code_digest(code)
        for other in codes_in(compiled)
    )
