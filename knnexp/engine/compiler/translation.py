"""Copies a metric's functions, with their helpers and constants, into a form that numba compiles.

numba bakes globals into the code that it makes. So the copy is named by a digest of all that it
refers to: an edit anywhere gives new code, and never a stale cache.
"""

import ast
import builtins
import inspect
import pickle
from collections.abc import Callable, Hashable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from knnexp.engine.compiler.function_tree import is_library, tree_of
from knnexp.engine.compiler.library import LIBRARY
from knnexp.engine.compiler.rewriting import Rewriter, unique_name
from knnexp.engine.compiler.subset import NotCompiled, check_syntax
from knnexp.engine.jit.decorators import inlined
from knnexp.utils.hashing import digest

MAX_SEQUENCE_LENGTH = 1000  # of a list or a tuple that is compiled in
COMPILED_DTYPES = (np.float64, np.int64, np.bool_)  # others round or wrap in their own ways
ABSENT = object()


class Translation:
    """The rewritten functions of one metric, and all that they refer to.

    Attributes:
        definitions: The file and the first line of each of the author's functions.
    """

    def __init__(self, functions: dict[str, Callable[..., Any]]) -> None:
        """Translate the functions, by their roles. Raises `NotCompiled` outside the subset."""
        self.definitions: list[tuple[str, int]] = []
        self._trees: list[tuple[str, ast.FunctionDef]] = []  # with their files, callees first
        self._globals: dict[str, Any] = {}
        self._lookups: list[tuple[Callable[[], Any], Any]] = []
        self._mutable_constants: list[tuple[Any, bytes]] = []
        self._in_progress: list[FunctionType] = []
        self._name_of_role = {}
        name: str | None
        for role, function in functions.items():
            if isinstance(function, Hashable) and function in LIBRARY:
                name = self.add_global(LIBRARY[function].compiled, unique_name(function))
            else:
                name = self.add_function(function, has_rows=role in ("distance", "fallback"))
            if name is None:
                raise NotCompiled(f"`{getattr(function, '__name__', role)}` is not compiled")
            self._name_of_role[role] = name
        constants = {name: c for name, c in self._globals.items() if not callable(c)}
        sources = [ast.unparse(tree) for _, tree in self._trees]
        self.identity = digest(self._name_of_role, sources, pickle.dumps(constants))

    def is_current(self) -> bool:
        """Say whether nothing that the functions refer to has changed since."""
        return all(look_up() is seen for look_up, seen in self._lookups) and all(
            pickle.dumps(constant) == seen for constant, seen in self._mutable_constants
        )

    def numba_functions(self, reorder_sums: bool) -> dict[str, Any]:
        """Define the functions for numba, and return them by their roles."""
        namespace = dict(self._globals)
        namespace["__name__"] = __name__  # cached code needs a real module
        tag = digest(self.identity, reorder_sums)
        fastmath = {"reassoc", "nsz"} if reorder_sums else False
        for file, tree in self._trees:
            module = ast.fix_missing_locations(ast.Module([tree], []))
            exec(compile(module, file, "exec", dont_inherit=True), namespace)
            function = namespace[tree.name]
            namespace[tree.name] = inlined(function, tag, boundscheck=True, fastmath=fastmath)
        return {role: namespace[name] for role, name in self._name_of_role.items()}

    def look_up(self, getter: Callable[..., Any], *arguments: Any) -> Any:
        """Call a getter, and remember the call so that `is_current` can repeat it."""
        seen = getter(*arguments)
        if not isinstance(seen, MethodType):  # each lookup makes a new one
            self._lookups.append((partial(getter, *arguments), seen))
        return seen

    def add_global(self, content: Any, name: str = "") -> str:
        """Make something visible to the rewritten code, and return the name that it has there."""
        name = f"_{name or len(self._globals)}"
        self._globals[name] = content
        return name

    def add_constant(self, constant: Any) -> str | None:
        """Add a number, a text, an array or a short sequence. Return None for anything else."""
        if isinstance(constant, list | np.ndarray):
            self._mutable_constants.append((constant, pickle.dumps(constant)))
        if isinstance(constant, np.ndarray | np.generic):
            return self.add_global(constant.copy()) if constant.dtype in COMPILED_DTYPES else None
        if isinstance(constant, list | tuple):
            if len(constant) > MAX_SEQUENCE_LENGTH or not all(map(is_plain_number, constant)):
                return None
            # A loop can index a tuple only if its elements have one type.
            are_integers = all(isinstance(number, int) for number in constant)
            return self.add_global(tuple(map(int if are_integers else float, constant)))
        is_plain = is_plain_number(constant) or isinstance(constant, str | None)
        return self.add_global(constant) if is_plain else None

    def add_function(self, callable_: Any, has_rows: bool = False) -> str | None:
        """Translate an author's function, method, `partial` or callable object, and name it.

        Return None for anything else. With `has_rows`, its first two parameters are rows.
        """
        function, given, given_by_name = _unwrapped(callable_)
        if not isinstance(function, FunctionType) or is_library(function.__module__):
            return None
        code = self.look_up(getattr, function, "__code__")
        place = (code.co_filename, code.co_firstlineno)
        self.definitions.append(place)
        tree = tree_of(code)
        if tree is None:
            raise NotCompiled("its source code cannot be read, or was edited since it was loaded")
        if function in self._in_progress:
            raise NotCompiled("a function that calls itself is not compiled", *place)
        if tree.args.vararg or tree.args.kwarg:
            raise NotCompiled("name each parameter, in place of `*` and `**`", *place)
        check_syntax(tree, code.co_filename)
        fixed = self._settle_parameters(function, tree, given, given_by_name)
        self._in_progress.append(function)
        find = partial(self._find_name, function, fixed)
        rewriter = Rewriter(self, tree, code.co_filename, find, has_rows)
        tree.body = [rewritten for part in tree.body for rewritten in rewriter.statements(part)]
        self._in_progress.pop()
        return self.add_tree(tree, code.co_filename)

    def add_tree(self, tree: ast.FunctionDef, file: str) -> str:
        """Add a rewritten function, and return its new name."""
        tree.name = f"_function_{len(self._trees)}"
        self._trees.append((file, tree))
        return tree.name

    def _settle_parameters(
        self, function: FunctionType, tree: ast.FunctionDef, given: tuple[Any, ...], named: Any
    ) -> dict[str, Any]:
        """Make the parameters ordinary ones, and return those that are fixed beforehand."""
        self.look_up(getattr, function, "__defaults__")
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        fixed = dict(zip(parameters, given, strict=False))
        names = []
        defaults: list[ast.expr] = []
        for name in list(parameters)[len(given) :]:
            default = named.get(name, parameters[name].default)
            has_default = default is not inspect.Parameter.empty
            default_name = self.add_constant(default if has_default else None)
            if default_name is None:  # such as a function
                fixed[name] = default
                continue
            names.append(ast.arg(name))
            if has_default or defaults:
                defaults.append(ast.Name(default_name, ast.Load()))
        tree.args = ast.arguments([], names, None, [], [], None, defaults)
        tree.decorator_list = []
        tree.returns = None
        return fixed

    def _find_name(self, function: FunctionType, fixed: dict[str, Any], name: str) -> Any:
        """Look up a name that is not one of the function's variables, as Python would."""
        if name in fixed:
            return fixed[name]
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            return self.look_up(getattr, cells[name], "cell_contents")
        content = self.look_up(function.__globals__.get, name, ABSENT)
        return getattr(builtins, name, ABSENT) if content is ABSENT else content


def is_plain_number(candidate: Any) -> bool:
    """Say whether this is a float, or an integer that a float holds exactly."""
    return isinstance(candidate, float) or (isinstance(candidate, int) and abs(candidate) < 2**53)


def _unwrapped(callable_: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Return the plain function behind a callable, and the arguments that are fixed for it."""
    if is_jitted(callable_):
        return callable_.py_func, (), {}
    if isinstance(callable_, MethodType):
        return callable_.__func__, (callable_.__self__,), {}
    if isinstance(callable_, partial):
        function, given, named = _unwrapped(callable_.func)
        return function, (*given, *callable_.args), named | callable_.keywords
    call_method = getattr(callable_, "__call__", None)  # noqa: B004
    return _unwrapped(call_method) if isinstance(call_method, MethodType) else (callable_, (), {})
