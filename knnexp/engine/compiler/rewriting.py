"""Rewrites one function's syntax tree, so that each operator and call has Python's meaning.

Lines keep their numbers, so that a notice can name the author's line.
"""

import ast
import copy
import sys
from collections.abc import Callable, Hashable
from functools import reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from knnexp.engine.compiler import arithmetic, library
from knnexp.engine.compiler.library import LIBRARY
from knnexp.engine.compiler.subset import NotCompiled, assigned_names
from knnexp.engine.jit.intrinsics import add_in_any_order

if TYPE_CHECKING:
    from knnexp.engine.compiler.translation import Translation

_VARIABLE = object()  # what a name stands for if only the running function knows
_REDUCTIONS = {"sum": np.sum, "mean": np.mean, "max": np.max}


class Rewriter(ast.NodeTransformer):
    """Replaces operators by `arithmetic`, calls by `library`, and globals by constants."""

    def __init__(
        self,
        translation: "Translation",
        function: ast.FunctionDef,
        file: str,
        find_name: Callable[[str], Any],
        fuses_rows: bool,
    ) -> None:
        self._translation = translation
        self._file = file
        self._find_name = find_name
        self._variables = assigned_names(function)
        self._imported: dict[str, Any] = {}
        self._line = function.lineno
        parameters = [parameter.arg for parameter in function.args.args]
        reassigned = set().union(*map(assigned_names, function.body))
        self._rows = parameters[:2] if fuses_rows and not reassigned & set(parameters[:2]) else []

    def statements(self, statement: ast.stmt) -> list[ast.stmt]:
        """Rewrite a statement, which may become several."""
        rewritten = self.visit(statement)
        return rewritten if isinstance(rewritten, list) else [rewritten]

    def visit(self, node: ast.AST) -> Any:
        self._line = getattr(node, "lineno", self._line)
        return super().visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if node.decorator_list or node.args.defaults:
            self._refuse("an inner function with decorators or defaults is not compiled")
        node.returns = None
        node.args.args = [ast.arg(parameter.arg) for parameter in node.args.args]
        return self.generic_visit(node)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> ast.AST:
        """Import now, and look at the module again whenever the metric is used."""
        try:
            for alias in node.names:
                if isinstance(node, ast.Import):
                    import_module(alias.name)
                    module_name = alias.name if alias.asname else alias.name.partition(".")[0]
                    imported = self._translation.look_up(sys.modules.get, module_name)
                    self._imported[alias.asname or module_name] = imported
                else:
                    module_name = f".{node.module}" if node.level else str(node.module)
                    module = self._translation.look_up(import_module, module_name)
                    imported = self._translation.look_up(getattr, module, alias.name)
                    self._imported[alias.asname or alias.name] = imported
        except (ImportError, AttributeError, TypeError):
            self._refuse("this import is not compiled")
        return ast.Pass()

    visit_ImportFrom = visit_Import

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        """Raise a bare error. Python is then asked for that pair, and gives the real message."""
        return ast.Raise(ast.Name("ValueError", ast.Load()))

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Assert(self.visit(node.test))

    def visit_With(self, node: ast.With) -> list[ast.stmt]:
        """Drop a `with np.errstate(...)` that only silences warnings: compiled code gives none."""
        manager = node.items[0].context_expr
        is_errstate = isinstance(manager, ast.Call) and self._resolve(manager.func) is np.errstate
        if len(node.items) > 1 or not is_errstate or "'raise'" in ast.unparse(manager):
            self._refuse("`with` is not compiled")
        return [rewritten for part in node.body for rewritten in self.statements(part)]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            self._refuse("a variable with no value is not compiled")
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        target = node.targets[0]
        if len(node.targets) == 1 and isinstance(target, ast.Subscript):
            node.value = self._call(arithmetic.storable, "storable", target.value, node.value)
        elif any(isinstance(p, ast.Subscript) for one in node.targets for p in ast.walk(one)):
            self._refuse("store each element in a statement of its own")
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        """Turn `x += y` into an assignment of the checked in-place operator's result."""
        current = copy.deepcopy(node.target)
        current.ctx = ast.Load()
        operation = arithmetic.IN_PLACE_OPERATORS.get(type(node.op))
        if isinstance(node.op, ast.Pow | ast.MatMult):
            self._refuse("`**=` and `@=` are not compiled")
        if operation is None or (
            isinstance(node.target, ast.Name) and _is_small_step(node.op, node.value)
        ):
            return self.generic_visit(node)
        name = f"in_place_{type(node.op).__name__}"
        changed = self._call(operation, name, self.visit(current), self.visit(node.value))
        target = self.visit(node.target)
        if isinstance(target, ast.Subscript):
            changed = self._call(arithmetic.storable, "storable", target.value, changed)
        return ast.copy_location(ast.Assign([target], changed), node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        operation = arithmetic.OPERATORS.get(type(node.op))
        if operation is None or _is_small_step(node.op, node.right):
            return node
        return self._call(operation, type(node.op).__name__, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and not isinstance(node.operand, ast.Constant):
            return self._call(arithmetic.negative, "negative", node.operand)
        if isinstance(node.op, ast.Invert | ast.UAdd):
            self._refuse("`~` and a leading `+` are not compiled. Use `not` or `np.logical_not`")
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        is_large = isinstance(node.value, int) and node.value > arithmetic.MAX_INTEGER
        if is_large or isinstance(node.value, complex):
            self._refuse("this number is too large for compiled code, or is complex")
        return node

    def visit_List(self, node: ast.List) -> ast.AST:
        """Turn `[0]` into `[0.0]`, so that the list can take fractions later."""
        match node.elts:
            case [ast.Constant(int(number)) as element] if not isinstance(number, bool):
                element.value = float(number)
        return self.generic_visit(node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp | ast.SetComp) -> ast.expr:
        as_list = ast.copy_location(ast.ListComp(node.elt, node.generators), node)
        self.generic_visit(as_list)
        return as_list

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        return self._call(LIBRARY[set].compiled, "set", self.visit_GeneratorExp(node))

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        """Replace a global, or an attribute of one, by its present value."""
        content = self._resolve(node)
        if content is _VARIABLE:
            if isinstance(node, ast.Attribute) and node.attr not in library.ATTRIBUTES:
                self._refuse(f"`.{node.attr}` is not compiled")
            return self.generic_visit(node)
        name = self._translation.add_constant(content)
        if name is None or not isinstance(node.ctx, ast.Load):
            self._refuse(f"`{ast.unparse(node)}` is not a number, or an array or list of numbers")
        return ast.Name(name, ast.Load())

    visit_Attribute = visit_Name

    def visit_Call(self, node: ast.Call) -> ast.expr:
        """Replace a call by a loop, a library stand-in or a compiled helper, or refuse it."""
        if fused := self._reduction_as_loop(node):
            return fused
        callee = self._resolve(node.func)
        if isinstance(callee, Hashable) and callee in LIBRARY:
            return self._library_call(callee, node)
        if isinstance(node.func, ast.Attribute) and self._is_data(node.func.value):
            return self._method_call(node.func, node)
        if callee is not _VARIABLE:
            name = self._translation.add_function(callee)
            if name is None:
                self._refuse(
                    f"`{ast.unparse(node.func)}` is not among the functions that are compiled. "
                    "Write it out with NumPy or `math`, or call it in `fit` or `prepare`"
                )
            node.func = ast.Name(name, ast.Load())
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def _library_call(self, callee: Any, node: ast.Call) -> ast.expr:
        function = LIBRARY[callee]
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        match node.args:
            case [ast.GeneratorExp() | ast.ListComp() as terms] if callee is sum and not keywords:
                return self._sum_as_loop(terms)
            case [ast.List(parts)] if callee is np.concatenate:
                node.args = [ast.Tuple(parts, ast.Load())]
            case [ast.Constant(str(text))] if callee is float and text in ("inf", "-inf", "nan"):
                return ast.Name(self._translation.add_global(float(text)), ast.Load())
        arguments = [self.visit(argument) for argument in node.args]
        if callee in (min, max) and len(arguments) > 1 and not keywords:
            pick = library.smaller if callee is min else library.larger
            return reduce(lambda a, b: self._call(pick, pick.__name__, a, b), arguments)  # type: ignore[no-any-return]
        if callee is enumerate and "start" in keywords:
            arguments.append(self.visit(keywords.pop("start")))
        if callee is zip and ast.unparse(keywords.pop("strict", ast.Constant(False))) != "False":
            first, *others = arguments
            arguments[1:] = [self._call(library.as_long_as, "as_long_as", first, o) for o in others]
        if len(arguments) > function.max_positional or not set(keywords) <= set(function.keywords):
            self._refuse(f"`{ast.unparse(node.func)}` is not compiled with these arguments")
        if function.convert:
            name = f"for_{unique_name(callee)}"
            arguments = [self._call(function.convert, name, argument) for argument in arguments]
        call = self._call(function.compiled, unique_name(callee), *arguments)
        call.keywords = [
            ast.keyword(name, self._dtype(given) if name == "dtype" else self.visit(given))
            for name, given in keywords.items()
        ]
        return call

    def _method_call(self, method: ast.Attribute, node: ast.Call) -> ast.expr:
        name = method.attr
        if name in ("std", "var"):
            node.args.insert(0, method.value)
            return self._library_call(getattr(np, name), node)
        if library.METHODS.get(name) != len(node.args) or node.keywords:
            self._refuse(f"`.{name}(...)` is not compiled, or not with these arguments")
        method.value = self.visit(method.value)
        if name == "astype":
            node.args = [self._dtype(node.args[0])]
        elif name == "append":
            element = self.visit(node.args[0])
            node.args = [self._call(arithmetic.storable, "storable", method.value, element)]
        return node

    def _dtype(self, node: ast.expr) -> ast.expr:
        given = self._resolve(node)
        if not isinstance(given, type) or given not in library.DTYPES:
            self._refuse("only arrays of `float` and `bool` can be asked for in compiled code")
        dtype = library.DTYPES[given]
        return ast.Name(self._translation.add_global(dtype, dtype.__name__), ast.Load())

    def _sum_as_loop(self, terms: ast.GeneratorExp | ast.ListComp) -> ast.expr:
        """Add up a comprehension's terms in a new inner loop, which needs no list."""
        total = ast.Name("_total", ast.Store())
        loop: ast.stmt = ast.AugAssign(total, ast.Add(), terms.elt)
        for generator in reversed(terms.generators):
            for condition in reversed(generator.ifs):
                loop = ast.If(condition, [loop], [])
            loop = ast.For(generator.target, generator.iter, [loop], [])
        read = {part.id for part in ast.walk(terms) if isinstance(part, ast.Name)}
        inputs = sorted(read & self._variables - assigned_names(terms))
        self._variables.add("_total")
        return self._helper_call(inputs, "_total = 0", self.visit(loop), "return _total")

    def _reduction_as_loop(self, node: ast.Call) -> ast.expr | None:
        """Turn a sum, mean or maximum of a formula of the two rows into a loop with no arrays."""
        callee = self._resolve(node.func)
        match node:
            case ast.Call(ast.Attribute(formula, name), [], []) if name in _REDUCTIONS:
                callee = _REDUCTIONS[name]
            case ast.Call(_, [formula], []) if any(callee is f for f in _REDUCTIONS.values()):
                pass
            case _:
                return None
        names = {part.id for part in ast.walk(formula) if isinstance(part, ast.Name)}
        if not names & set(self._rows) or not self._is_elementwise(formula):
            return None
        a, b = self._rows
        add = self._translation.add_global(add_in_any_order, "add_in_any_order")
        pick = self._translation.add_global(np.maximum, "maximum")
        step = f"{pick}(_total, _term)" if callee is np.max else f"{add}(_total, _term)"
        loop: Any = ast.parse(
            f"for _j in range(len(_a)):\n {a} = _a[_j]\n {b} = _b[_j]\n _term = 0\n _total = {step}"
        ).body[0]
        loop.body[2].value = self._call(LIBRARY[float].compiled, "float", self.visit(formula))
        start = f"_a = {a}_; _b = {b}_; _total = {'-1e999' if callee is np.max else '0.0'}"
        end = "return _total / len(_a)" if callee is np.mean else "return _total"
        call = self._helper_call([f"{a}_", f"{b}_"], start, loop, end)
        call.args = [ast.Name(a, ast.Load()), ast.Name(b, ast.Load())]
        return call

    def _is_elementwise(self, node: ast.expr) -> bool:
        """Say whether a formula of the rows and plain numbers works value by value."""
        match node:
            case ast.Name(name) if name in self._rows:
                return True
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
                # A division by zero hands the pair back to Python, which gives NumPy's value.
                return self._is_elementwise(left) and self._is_elementwise(right)
            case ast.BinOp(left, ast.Pow(), ast.Constant(int() | float())):
                return self._is_elementwise(left)
            case ast.Call(function, arguments, []):
                is_listed = any(self._resolve(function) is f for f in library.ELEMENTWISE)
                return is_listed and all(map(self._is_elementwise, arguments))
        return isinstance(node, ast.Constant) and isinstance(node.value, int | float)

    def _helper_call(self, inputs: list[str], start: str, loop: ast.stmt, end: str) -> ast.Call:
        """Define a function of the inputs around a loop, and return a call of it."""
        helper: Any = ast.parse(f"def helper({', '.join(inputs)}):\n {start}\n {end}").body[0]
        helper.body.insert(-1, loop)
        for part in ast.walk(helper):
            if "lineno" in part._attributes:
                part.lineno = part.end_lineno = self._line  # type: ignore[attr-defined]
                part.col_offset = part.end_col_offset = 0  # type: ignore[attr-defined]
        name = self._translation.add_tree(helper, self._file)
        arguments: list[ast.expr] = [ast.Name(variable, ast.Load()) for variable in inputs]
        return ast.Call(ast.Name(name, ast.Load()), arguments, [])

    def _call(self, function: Any, name: str, *arguments: ast.expr) -> ast.Call:
        global_name = ast.Name(self._translation.add_global(function, name), ast.Load())
        return ast.Call(global_name, [copy.deepcopy(argument) for argument in arguments], [])

    def _is_data(self, node: ast.expr) -> bool:
        """Say whether an expression is a variable's value, or a global array."""
        content = self._resolve(node)
        return content is _VARIABLE or isinstance(content, np.ndarray)

    def _resolve(self, node: ast.expr) -> Any:
        """Return what a global name or a dotted path stands for, and else `_VARIABLE`."""
        if isinstance(node, ast.Name) and node.id not in self._variables:
            is_imported = node.id in self._imported
            return self._imported[node.id] if is_imported else self._find_name(node.id)
        if not isinstance(node, ast.Attribute) or self._is_data(node.value):
            return _VARIABLE
        try:
            return self._translation.look_up(getattr, self._resolve(node.value), node.attr)
        except Exception:  # an author's property may raise anything
            self._refuse(f"`{ast.unparse(node)}` cannot be read")

    def _refuse(self, cause: str) -> NoReturn:
        raise NotCompiled(cause, self._file, self._line)


def _is_small_step(operation: ast.operator, operand: ast.expr) -> bool:
    """Say whether this is as in `i + 1`, which needs no check: no loop can count to an overflow."""
    is_sum = isinstance(operation, ast.Add | ast.Sub)
    return is_sum and isinstance(operand, ast.Constant) and repr(operand.value) in ("1", "2")


def unique_name(function: Any) -> str:
    """Name a library's function uniquely, as in `math_sqrt`."""
    module = getattr(function, "__module__", None) or "numpy"
    return f"{module}_{function.__name__}".replace(".", "_")
