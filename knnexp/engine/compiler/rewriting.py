"""One pass over a function's tree, which spells Python's idioms in the forms that numba knows.

Lines keep their numbers. What the pass gets wrong is caught when the compiled code is held to the
function itself.
"""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from knnexp.engine.compiler import stand_ins
from knnexp.engine.compiler.function_tree import codes_in, tree_of

_DTYPES = {float: np.float64, int: np.int64, bool: np.bool_}
_TAKE_TUPLES = {
    "concatenate",
    "stack",
    "hstack",
    "vstack",
    "column_stack",
    "zeros",
    "ones",
    "empty",
}
_TAKE_LISTS = {"array", "asarray"}
_CATCH_DIVISION = {"ZeroDivisionError", "ArithmeticError", "Exception", "BaseException"}


class Rewritten(NamedTuple):
    """Code with no closure: what it took from one, it takes from its globals."""

    code: CodeType
    helpers: list[CodeType]
    names: dict[str, Any]  # further globals


_rewritten: dict[tuple[CodeType, str, bool], Rewritten | None] = {}


def rewritten(function: FunctionType, scope: Mapping[str, Any], floats: bool) -> Rewritten | None:
    """With `floats`, a power of whole numbers and a list that starts as `[0]` hold floats."""
    key = function.__code__, function.__code__.co_filename, floats
    if key not in _rewritten:
        tree = tree_of(function.__code__)
        try:
            _rewritten[key] = _Rewriter(tree, scope, floats).compiled(key[1]) if tree else None
        except (SyntaxError, ImportError):  # `nonlocal`, or a relative import
            _rewritten[key] = None
    return _rewritten[key]


def _parsed(template: str, place: ast.AST, **holes: ast.AST) -> Any:
    """The template's statement at that place, with names replaced by trees."""

    class Filler(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.Name) and node.id in holes:
                return holes[node.id]
            return ast.copy_location(self.generic_visit(node), place)

    return Filler().visit(ast.parse(template).body[0])


def _names(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.FunctionDef, scope: Mapping[str, Any], floats: bool) -> None:
        self._tree, self._scope, self._floats = tree, scope, floats
        nodes = list(ast.walk(tree))
        self._locals = _names(tree, ast.Store) | {n.arg for n in nodes if isinstance(n, ast.arg)}
        self._closures = {n.name for n in nodes[1:] if isinstance(n, ast.FunctionDef)}
        for node in nodes:
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda):
                self._closures |= _names(node, ast.Store)
        self._helpers: list[ast.stmt] = []
        self._globals: dict[str, Any] = {}
        self._catching: set[str] = set()  # the errors that a `try` around this place handles

    def compiled(self, file: str) -> Rewritten:
        module = ast.Module([self.visit(self._tree), *self._helpers], [])
        whole = compile(ast.fix_missing_locations(module), file, "exec", dont_inherit=True)
        code, *helpers = (part for part in codes_in(whole) if part in whole.co_consts)
        return Rewritten(code, helpers, self._globals)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if node is self._tree:  # it has been decorated, and its defaults worked out
            node.decorator_list, node.args.defaults = [], []
            node.args.kw_defaults = [None] * len(node.args.kwonlyargs)
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> Any:
        exec(compile(ast.Module([node], []), "<import>", "exec"), {}, self._globals)
        return _parsed("pass", node)

    visit_ImportFrom = visit_Import

    def visit_Raise(self, node: ast.Raise) -> Any:
        """Python is asked for that pair, and has the message."""
        return _parsed("raise ValueError", node)

    def visit_With(self, node: ast.With) -> Any:
        self.generic_visit(node)
        calls = [item.context_expr for item in node.items]
        quiet = all(isinstance(c, ast.Call) and self._value(c.func) is np.errstate for c in calls)
        return node.body if quiet and "'raise'" not in "".join(map(ast.unparse, calls)) else node

    def visit_Try(self, node: ast.Try) -> ast.AST:
        """numba catches all errors or none, so only those that are meant are raised."""
        if len(node.handlers) != 1:
            return self.generic_visit(node)
        handler, outer = node.handlers[0], self._catching
        self._catching = outer | (_names(handler.type, ast.Load) if handler.type else {"Exception"})
        body = self.generic_visit(ast.Module(node.body, []))
        self._catching, node.body, handler.type, handler.name = outer, [], None, None
        self.generic_visit(node)
        node.body = body.body  # type: ignore[attr-defined]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        node.right = self._operand(node.op, node.right)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        node.value = self._operand(node.op, node.value)
        return node

    def visit_List(self, node: ast.List) -> ast.AST:
        """numba would cut every float that is later stored in it down to a whole number."""
        match node.elts:
            case [ast.Constant(int() as value) as first] if self._floats and type(value) is int:
                first.value = float(value)
        return self.generic_visit(node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp | ast.SetComp) -> ast.expr:
        listed = ast.copy_location(ast.ListComp(node.elt, node.generators), node)
        self.generic_visit(listed)
        return listed

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        return self._through(set, self.visit_GeneratorExp(node))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        callee = self._value(node.func)
        self.generic_visit(node)
        home = self._value(node.func.value) if isinstance(node.func, ast.Attribute) else None
        library = home.__name__ if isinstance(home, ModuleType) else stand_ins.library_of(callee)
        match node.args:
            case [ast.ListComp() as terms] if callee is sum and not node.keywords:
                return self._summed(terms) or node
            case [function, *rows] if callee is map:
                zipped = ", ".join(f"_{i}" for i in range(len(rows)))
                holes = {f"row{i}": row for i, row in enumerate(rows)}
                template = f"[f({zipped}) for {zipped}, in zip({', '.join(holes)})]"
                return self._expression(template, node, f=function, **holes)
            case [value] if callee is float and not isinstance(value, ast.Constant):
                return self._expression("1.0 * value", node, value=value)  # a flag too
        words = {word.arg: word.value for word in node.keywords}
        if isinstance(callee, np.ufunc) and "where" in words and type(words.get("out")) is ast.Call:
            node.keywords, where = [], self._global(np.where, node)
            choice = ast.Call(where, [words["where"], node, words["out"]], [])
            return ast.copy_location(choice, node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("std", "var") and not home:
            node.args.insert(0, node.func.value)
            node.func = self._global(getattr(np, node.func.attr), node)
        elif callee is zip or callee is enumerate:
            node.args += [word.value for word in node.keywords if word.arg == "start"]
            node.keywords = []
        elif library == "math" and self._catching:
            return self._through(stand_ins.defined, node)
        elif library.startswith("numpy") or getattr(node.func, "attr", "") == "astype":
            name = getattr(callee, "__name__", "asarray")
            node.args = [self._for_numpy(name, argument) for argument in node.args]
            for word in node.keywords:
                word.value = self._for_numpy("asarray", word.value)
        return node

    def _operand(self, operation: ast.operator, right: ast.expr) -> ast.expr:
        if isinstance(right, ast.Constant) and right.value:
            return right
        if isinstance(operation, ast.Pow) and (self._floats or type(right) is ast.UnaryOp):
            return self._expression("1.0 * power", right, power=right)
        if isinstance(operation, ast.Div | ast.FloorDiv | ast.Mod):
            if self._catching & _CATCH_DIVISION:
                return self._through(stand_ins.divisor, right)
            if not isinstance(operation, ast.Div):
                return self._through(stand_ins.whole_divisor, right)
        return right

    def _for_numpy(self, function: str, argument: ast.expr) -> ast.expr:
        """NumPy takes a list for an array or a tuple, and Python's types for its own."""
        value = self._value(argument)
        if isinstance(value, type):
            return self._global(_DTYPES[value], argument) if value in _DTYPES else argument
        if function in _TAKE_TUPLES and isinstance(argument, ast.List):
            return ast.copy_location(ast.Tuple(argument.elts, ast.Load()), argument)
        plain = isinstance(argument, ast.Constant | ast.BinOp | ast.Compare | ast.Starred)
        if plain or function in _TAKE_LISTS | _TAKE_TUPLES:
            return argument
        return self._through(stand_ins.unlisted, argument)

    def _summed(self, terms: ast.ListComp) -> ast.expr | None:
        """A call of a helper that adds the terms up as it goes, with no list."""
        used = _names(terms, ast.Load)
        if used & self._closures:
            return None
        free = ", ".join(sorted(used & self._locals - _names(terms, ast.Store)))
        body: ast.stmt = _parsed("_total += term", terms, term=terms.elt)
        for loop in reversed(terms.generators):
            for test in reversed(loop.ifs):
                body = ast.copy_location(ast.If(test, [body], []), terms)
            body = ast.copy_location(ast.For(loop.target, loop.iter, [body], []), terms)
        name = f"_sum_{len(self._helpers)}"
        helper = _parsed(f"def {name}({free}): _total = 0; return _total", terms)
        helper.body.insert(1, body)
        self._helpers.append(helper)
        return self._expression(f"{name}({free})", terms)

    def _through(self, function: Callable[..., Any], value: ast.expr) -> ast.expr:
        return self._expression("f(value)", value, f=self._global(function, value), value=value)

    def _global(self, value: Any, place: ast.AST) -> ast.expr:
        self._globals[name := f"_{value.__name__}_"] = value
        return self._expression(name, place)

    def _expression(self, template: str, place: ast.AST, **holes: ast.AST) -> ast.expr:
        expression: ast.expr = _parsed(template, place, **holes).value
        return expression

    def _value(self, node: ast.expr) -> Any:
        """What a global name stands for, or a path from one through modules."""
        path: list[str] = []
        while isinstance(node, ast.Attribute):
            path.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name) or node.id in self._locals | self._closures:
            return None
        return reduce(
            lambda owner, name: getattr(owner, name, None) if type(owner) is ModuleType else None,
            path,
            self._globals.get(node.id, self._scope.get(node.id)),
        )
