"""The part of Python's syntax that is compiled. Anything else runs as Python."""

import ast
import linecache

# What each kind of syntax outside the subset is called in a notice.
_SYNTAX_WORDS: dict[type[ast.AST], str] = {
    ast.Try: "`try` is not compiled. Test the values with `if`, in place of `try`",
    ast.Dict: "a dict is not compiled",
    ast.Lambda: "a `lambda` inside a function is not compiled",
    ast.Starred: "unpacking with `*` is not compiled",
    ast.Global: "compiled code cannot change anything outside itself",
    ast.LShift: "`<<` is not compiled",
    ast.RShift: "`>>` is not compiled",
}
_SUBSET = (
    *(ast.FunctionDef, ast.Return, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Pass),
    *(ast.If, ast.For, ast.While, ast.Break, ast.Continue, ast.Raise, ast.With, ast.Assert),
    *(ast.Import, ast.ImportFrom, ast.alias, ast.withitem, ast.arguments, ast.arg, ast.keyword),
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List),
    *(ast.Call, ast.IfExp, ast.Compare, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.comprehension),
    *(ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.expr_context, ast.cmpop, ast.boolop),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.MatMult),
    *(ast.BitAnd, ast.BitOr, ast.BitXor, ast.unaryop),
)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp)


class NotCompiled(Exception):
    """Something in a metric is outside the subset. Its text names the author's line."""

    def __init__(self, cause: str, file: str = "", line: int = 0) -> None:
        code = linecache.getline(file, line).strip()
        if code:
            super().__init__(f"{file}, line {line}, `{code}`: {cause}.")
        else:
            super().__init__(f"{cause[0].upper()}{cause[1:]}.")


def check_syntax(function: ast.FunctionDef, file: str) -> None:
    """Raise `NotCompiled` unless all of a function's syntax is in the subset."""
    _check_nodes(function, file, function.lineno)
    _Flow(function, file).check_function(function, set())


def _check_nodes(node: ast.AST, file: str, line: int) -> None:
    line = getattr(node, "lineno", line)
    if not isinstance(node, _SUBSET):
        cause = _SYNTAX_WORDS.get(
            type(node), "this kind of statement or expression is not compiled"
        )
        raise NotCompiled(cause, file, line)
    if isinstance(node, ast.Raise):  # its message is Python's to build
        return
    for field, content in ast.iter_fields(node):
        if field in ("annotation", "returns", "decorator_list", "defaults", "kw_defaults"):
            continue
        for child in content if isinstance(content, list) else [content]:
            is_used_once = isinstance(node, ast.Call | ast.For) or (
                isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple)
            )
            if isinstance(child, ast.GeneratorExp) and not is_used_once:
                raise NotCompiled("a stored generator is not compiled. Make it a list", file, line)
            if isinstance(child, ast.AST):
                _check_nodes(child, file, line)


def assigned_names(node: ast.AST) -> set[str]:
    """Find the variables, parameters and inner functions that a piece of code defines."""
    names = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            names.add(part.id)
        elif isinstance(part, ast.arg):
            names.add(part.arg)
        elif isinstance(part, ast.FunctionDef) and part is not node:
            names.add(part.name)
    return names


class _Flow:
    """Finds what numba would let pass: a variable with no value yet, or a sum of truth values."""

    def __init__(self, function: ast.FunctionDef, file: str) -> None:
        self._file = file
        self._locals = assigned_names(function)
        self._truth_names: set[str] = set()
        assignments = [node for node in ast.walk(function) if isinstance(node, ast.Assign)]
        for assignment in assignments * 2:  # twice, as a name may copy a later one
            if self._may_be_truth(assignment.value):
                self._truth_names |= assigned_names(assignment)

    def check_function(self, function: ast.FunctionDef, outer: set[str]) -> None:
        """Check a function that can see the variables in `outer`."""
        if self._check_block(function.body, outer | assigned_names(function.args)) is not None:
            raise NotCompiled("it may end without a `return`", self._file, function.lineno)

    def _check_block(self, block: list[ast.stmt], defined: set[str]) -> set[str] | None:
        """Return the names that surely have a value after a block, or None if it never ends."""
        for statement in block:
            after = self._check_statement(statement, defined)
            if after is None:
                return None
            defined = after
        return defined

    def _check_statement(self, statement: ast.stmt, defined: set[str]) -> set[str] | None:
        match statement:
            case ast.FunctionDef():
                self.check_function(statement, defined)
                return defined | {statement.name}
            case ast.If(test, body, orelse):
                self._check_expression(test, defined)
                ends = [self._check_block(block, defined) for block in (body, orelse)]
                open_ends = [end for end in ends if end is not None]
                return set.intersection(*open_ends) if open_ends else None
            case ast.For() | ast.While():  # the body may not run at all
                is_for = isinstance(statement, ast.For)
                head = getattr(statement, "iter" if is_for else "test")
                self._check_expression(head, defined)
                targets = assigned_names(getattr(statement, "target", head))
                self._check_block(statement.body, defined | targets)
                self._check_block(statement.orelse, defined)
                return defined
            case ast.With():
                return self._check_block(statement.body, defined)
            case ast.AugAssign(target, operation, operand):
                as_read = ast.parse(ast.unparse(target), mode="eval").body
                sum_ = ast.copy_location(ast.BinOp(as_read, operation, operand), statement)
                self._check_expression(sum_, defined, statement.lineno)
            case ast.Raise() | ast.Break() | ast.Continue():
                return None
            case _:
                self._check_expression(statement, defined)
        return None if isinstance(statement, ast.Return) else defined | assigned_names(statement)

    def _check_expression(self, node: ast.AST, defined: set[str], line: int = 0) -> None:
        line = line or getattr(node, "lineno", 0)
        match node:
            case ast.Name(name, ast.Load()) if name in self._locals - defined:
                raise NotCompiled(f"`{name}` may have no value here", self._file, line)
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                if self._may_be_truth(left) and self._may_be_truth(right):
                    cause = "Python and NumPy add up truth values differently. Use `float(...)`"
                    raise NotCompiled(cause, self._file, line)
        if isinstance(node, _COMPREHENSIONS):
            defined = defined | assigned_names(node)
        for child in ast.iter_child_nodes(node):
            self._check_expression(child, defined, line)

    def _may_be_truth(self, node: ast.expr) -> bool:
        """Say whether an expression is True or False on some path, though numba may see a float."""
        match node:
            case ast.Compare() | ast.UnaryOp(ast.Not()) | ast.Constant(bool()):
                return True
            case ast.Name(name):
                return name in self._truth_names
            case ast.IfExp(_, first, second):
                return self._may_be_truth(first) or self._may_be_truth(second)
            case ast.BoolOp(_, choices) | ast.Call(ast.Name("min" | "max" | "abs"), choices):
                return any(map(self._may_be_truth, choices))
            case ast.BinOp(left, ast.Mult() | ast.BitAnd() | ast.BitOr(), right):
                return self._may_be_truth(left) and self._may_be_truth(right)
        return False
