"""Rewrites Python's idioms in a function's syntax tree into the forms that numba knows.

Lines keep their numbers. What the rewriting gets wrong is caught when the compiled code is compared
with the function itself.
"""

import ast
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from knnexp.engine.compiler import stand_ins
from knnexp.engine.compiler.function_tree import tree_of
from knnexp.engine.compiler.libraries import package_of

_NUMPY_DTYPES = {float: np.float64, int: np.int64, bool: np.bool_}
# NumPy functions whose numba versions take a tuple where people write a list, and those that take
# the list itself. All others need an array.
_FUNCTIONS_TAKING_TUPLES = {
    "concatenate",
    "stack",
    "hstack",
    "vstack",
    "column_stack",
    "zeros",
    "ones",
    "empty",
}
_FUNCTIONS_TAKING_LISTS = {"array", "asarray"}


class Rewritten(NamedTuple):
    """Holds a function's new code, which reads what was in its closure from its globals."""

    code: CodeType
    helpers: list[CodeType]  # new functions that the code calls
    added_globals: dict[str, Any]


_rewritten: dict[tuple[CodeType, str, bool], Rewritten | None] = {}


def rewrite(
    function: FunctionType, scope: Mapping[str, Any], prefer_floats: bool
) -> Rewritten | None:
    """Rewrite a function for numba, or return None if that cannot be done.

    With `prefer_floats`, a power of integers and a list that starts as `[0]` hold floats.
    """
    code = function.__code__
    key = (code, code.co_filename, prefer_floats)
    if key not in _rewritten:
        _rewritten[key] = _rewrite_code(code, scope, prefer_floats)
    return _rewritten[key]


def _rewrite_code(
    code: CodeType, scope: Mapping[str, Any], prefer_floats: bool
) -> Rewritten | None:
    tree = tree_of(code)
    if tree is None:
        return None
    try:
        return _Rewriter(tree, scope, prefer_floats).rewrite(code.co_filename)
    except (SyntaxError, ImportError):  # `nonlocal`, or a relative import
        return None


def _statement(template: str, location: ast.AST, **holes: ast.AST) -> Any:
    """Parse a statement, give it the location's line, and put trees in place of the named holes."""

    class HoleFiller(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.Name) and node.id in holes:
                return holes[node.id]
            return ast.copy_location(self.generic_visit(node), location)

    return HoleFiller().visit(ast.parse(template).body[0])


def _expression(template: str, location: ast.AST, **holes: ast.AST) -> ast.expr:
    """Parse an expression, as `_statement` parses a statement."""
    expression: ast.expr = _statement(template, location, **holes).value
    return expression


def _variables(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    """Collect the names that a tree reads (`ast.Load`) or assigns (`ast.Store`)."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, context)}


def _map_as_list(call: ast.Call) -> ast.expr:
    """Turn `map(f, a, b)` into `[f(x, y) for x, y in zip(a, b)]`."""
    function, *iterables = call.args
    elements = ", ".join(f"_{i}" for i in range(len(iterables)))
    holes = {f"iterable{i}": iterable for i, iterable in enumerate(iterables)}
    template = f"[function({elements}) for {elements}, in zip({', '.join(holes)})]"
    return _expression(template, call, function=function, **holes)


class _Rewriter(ast.NodeTransformer):
    """Rewrites one function, in a single pass over its tree."""

    def __init__(
        self, tree: ast.FunctionDef, scope: Mapping[str, Any], prefer_floats: bool
    ) -> None:
        self._tree = tree
        self._scope = scope
        self._prefer_floats = prefer_floats
        self._helpers: list[ast.stmt] = []
        self._added_globals: dict[str, Any] = {}
        self._locals = _variables(tree, ast.Store)
        self._inner_functions: set[str] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.arg):
                self._locals.add(node.arg)
            elif isinstance(node, ast.FunctionDef) and node is not tree:
                self._inner_functions.add(node.name)
            elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda):
                self._inner_functions |= _variables(node, ast.Store)

    def rewrite(self, file: str) -> Rewritten:
        """Rewrite the tree, and compile it to bytecode as if it stood in that file."""
        definition = self.visit(self._tree)
        module = ast.fix_missing_locations(ast.Module([definition, *self._helpers], []))
        constants = compile(module, file, "exec", dont_inherit=True).co_consts
        code, *helpers = (constant for constant in constants if isinstance(constant, CodeType))
        return Rewritten(code, helpers, self._added_globals)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Drop the return annotation, and the decorators and defaults that have run already."""
        if node is self._tree:
            node.decorator_list = []
            node.args.defaults = []
            node.args.kw_defaults = [None] * len(node.args.kwonlyargs)
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        """Drop a parameter's annotation."""
        node.annotation = None
        return node

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> Any:
        """Run an import now, and make what it imports global."""
        exec(compile(ast.Module([node], []), "<import>", "exec"), {}, self._added_globals)
        return _statement("pass", node)

    visit_ImportFrom = visit_Import

    def visit_Raise(self, node: ast.Raise) -> Any:
        """Raise a bare error. Python is then asked for that pair, and gives the real message."""
        return _statement("raise ValueError", node)

    def visit_With(self, node: ast.With) -> Any:
        """Drop a `with np.errstate(...)` that only silences warnings: compiled code gives none."""
        self.generic_visit(node)
        for with_item in node.items:
            manager = with_item.context_expr
            if not isinstance(manager, ast.Call) or self._resolve(manager.func) is not np.errstate:
                return node
            if "'raise'" in ast.unparse(manager):
                return node
        return node.body

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """Give `**`, `//` and `%` their meaning in Python."""
        self.generic_visit(node)
        node.right = self._right_operand(node.op, node.right)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        """Give `**=`, `//=` and `%=` their meaning in Python."""
        self.generic_visit(node)
        node.value = self._right_operand(node.op, node.value)
        return node

    def visit_List(self, node: ast.List) -> ast.AST:
        """Turn `[0]` into `[0.0]`, or numba would truncate every float later stored in it."""
        match node.elts:
            case [ast.Constant(number) as element] if self._prefer_floats and type(number) is int:
                element.value = float(number)
        return self.generic_visit(node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp | ast.SetComp) -> ast.expr:
        """Turn a generator expression into a list comprehension."""
        comprehension = ast.copy_location(ast.ListComp(node.elt, node.generators), node)
        self.generic_visit(comprehension)
        return comprehension

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        """Turn a set comprehension into `set([...])`."""
        return self._wrap_in(set, self.visit_GeneratorExp(node))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Rewrite the calls of built-in and NumPy functions that numba does not take as written."""
        callee = self._resolve(node.func)
        self.generic_visit(node)
        match node.args:
            case [ast.ListComp() as terms] if callee is sum and not node.keywords:
                return self._sum_as_loop(terms) or node
            case [_, *_] if callee is map:
                return _map_as_list(node)
            case [number] if callee is float and not isinstance(number, ast.Constant):
                return _expression("1.0 * number", node, number=number)  # this takes a bool too
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        has_fresh_out = isinstance(keywords.get("out"), ast.Call)
        if isinstance(callee, np.ufunc) and "where" in keywords and has_fresh_out:
            return self._masked_ufunc_as_where(node, keywords["where"], keywords["out"])
        self._adapt_arguments(node, callee)
        return node

    def _masked_ufunc_as_where(self, call: ast.Call, mask: ast.expr, out: ast.expr) -> ast.expr:
        """Turn `ufunc(a, b, out=out, where=mask)` into `np.where(mask, ufunc(a, b), out)`."""
        call.keywords = []
        where = self._add_global(np.where, call)
        return ast.copy_location(ast.Call(where, [mask, call, out], []), call)

    def _adapt_arguments(self, call: ast.Call, callee: Any) -> None:
        """Change a call, in place, so that its arguments have forms that numba takes."""
        owner = None
        method_name = None
        if isinstance(call.func, ast.Attribute):
            owner = self._resolve(call.func.value)
            method_name = call.func.attr
            if method_name in ("std", "var") and not owner:  # only the stand-ins take `ddof`
                call.args.insert(0, call.func.value)
                call.func = self._add_global(getattr(np, method_name), call)
                return
        if callee is zip or callee is enumerate:
            call.args += [keyword.value for keyword in call.keywords if keyword.arg == "start"]
            call.keywords = []
            return
        package = owner.__name__ if isinstance(owner, ModuleType) else package_of(callee)
        if package.startswith("numpy") or method_name == "astype":
            function_name = getattr(callee, "__name__", "asarray")
            call.args = [self._numpy_argument(function_name, argument) for argument in call.args]
            for keyword in call.keywords:
                keyword.value = self._numpy_argument("asarray", keyword.value)

    def _right_operand(self, operator: ast.operator, operand: ast.expr) -> ast.expr:
        """Make an exponent a float, so that `2**-1` is not 0, and check an integer divisor."""
        if isinstance(operand, ast.Constant) and operand.value:
            return operand
        may_be_negated = isinstance(operand, ast.UnaryOp)
        if isinstance(operator, ast.Pow) and (self._prefer_floats or may_be_negated):
            return _expression("1.0 * exponent", operand, exponent=operand)
        if isinstance(operator, ast.FloorDiv | ast.Mod):
            return self._wrap_in(stand_ins.checked_divisor, operand)
        return operand

    def _numpy_argument(self, function_name: str, argument: ast.expr) -> ast.expr:
        """Convert a list to an array or a tuple, and a Python type to a dtype, as NumPy would."""
        resolved = self._resolve(argument)
        if isinstance(resolved, type):
            if resolved in _NUMPY_DTYPES:
                return self._add_global(_NUMPY_DTYPES[resolved], argument)
            return argument
        if function_name in _FUNCTIONS_TAKING_TUPLES and isinstance(argument, ast.List):
            return ast.copy_location(ast.Tuple(argument.elts, ast.Load()), argument)
        if function_name in _FUNCTIONS_TAKING_TUPLES | _FUNCTIONS_TAKING_LISTS:
            return argument
        if isinstance(argument, ast.Constant | ast.BinOp | ast.Compare | ast.Starred):
            return argument
        return self._wrap_in(stand_ins.array_if_list, argument)

    def _sum_as_loop(self, terms: ast.ListComp) -> ast.expr | None:
        """Replace `sum([...])` with a call of a new helper that adds up the terms with no list.

        Returns None if the terms use an inner function, which the helper could not reach.
        """
        read_names = _variables(terms, ast.Load)
        if read_names & self._inner_functions:
            return None
        outer_locals = self._locals - _variables(terms, ast.Store)
        parameters = ", ".join(sorted(read_names & outer_locals))

        loop: ast.stmt = _statement("_total += term", terms, term=terms.elt)
        for generator in reversed(terms.generators):
            for condition in reversed(generator.ifs):
                loop = ast.copy_location(ast.If(condition, [loop], []), terms)
            loop = ast.copy_location(ast.For(generator.target, generator.iter, [loop], []), terms)

        name = f"_sum_{len(self._helpers)}"
        helper = _statement(f"def {name}({parameters}): _total = 0; return _total", terms)
        helper.body.insert(1, loop)
        self._helpers.append(helper)
        return _expression(f"{name}({parameters})", terms)

    def _wrap_in(self, function: Callable[..., Any], argument: ast.expr) -> ast.expr:
        """Return the tree of `function(argument)`."""
        name = self._add_global(function, argument)
        return _expression("function(argument)", argument, function=name, argument=argument)

    def _add_global(self, function_or_type: Any, location: ast.AST) -> ast.expr:
        """Make a function or a type a global of the new code, and return the tree of its name."""
        name = f"_{function_or_type.__name__}_"
        self._added_globals[name] = function_or_type
        return _expression(name, location)

    def _resolve(self, node: ast.expr) -> Any:
        """Return what a global name, or a dotted path through modules, stands for, or None."""
        if isinstance(node, ast.Attribute):
            owner = self._resolve(node.value)
            return getattr(owner, node.attr, None) if type(owner) is ModuleType else None
        if not isinstance(node, ast.Name) or node.id in self._locals | self._inner_functions:
            return None
        return self._added_globals.get(node.id, self._scope.get(node.id))
