"""Copies a plugin's callable, with its helpers and constants, into a form that numba compiles.

numba bakes globals into the code it makes. So the function is copied along with all that it
refers to, and named by a digest of the same: an edit anywhere gives new code, never a stale cache.
"""

import builtins
import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from numba.extending import is_jitted

from knnexp.engine.compiler import captured, stand_ins
from knnexp.engine.compiler.function_tree import (
    SourceLine,
    code_digest,
    error_handlers_in,
    names_in,
)
from knnexp.engine.compiler.rewriting import Rewritten, rewrite
from knnexp.engine.compiler.stand_ins import stand_in_for
from knnexp.engine.jit.decorators import inlined


class Reading(Enum):
    """Lists the ways to prepare a function for numba, in the order in which they are tried."""

    FLOATS = auto()  # rewritten, with floats wherever an integer might lose a fraction
    INTEGERS = auto()  # rewritten, with integers left alone, since a float cannot be an index
    AS_WRITTEN = auto()  # numba may take a form of a library function that its stand-in does not


@dataclass
class Freezer:
    """Walks through callables and all that they refer to, and describes what it meets.

    Given a `tag`, which is a digest of an earlier description, it also makes the copies for numba.
    """

    reading: Reading
    tag: str = ""
    reorder_sums: bool = False
    description: list[object] = field(default_factory=list)
    definitions: list[SourceLine] = field(default_factory=list)  # of the author's functions
    error_handlers: list[SourceLine] = field(default_factory=list)  # of each `try` in them
    _copies: dict[object, Any] = field(default_factory=dict)
    _lookups: list[tuple[Callable[[], object], object]] = field(default_factory=list)
    _met_mutable: bool = False  # something can change while it stays the same object

    def is_current(self) -> bool:
        """Say whether the description surely still holds. This is far quicker than another walk."""
        if self._met_mutable:
            return False
        return all(look_up() is seen for look_up, seen in self._lookups)

    def freeze(self, original: Any, used_names: tuple[str, ...] = ()) -> Any:
        """Describe an object, and return what compiled code should use in its place.

        `used_names` are the attributes that the code around it may ask for.
        """
        if getattr(original, "__module__", None) == stand_ins.__name__:
            self.description.append(original.__name__)
            return original
        if self.reading is not Reading.AS_WRITTEN:
            stand_in = stand_in_for(original)
            if stand_in is not None:
                self.description.append(("stand-in", stand_in.__name__))
                return stand_in
        if is_jitted(original):
            original = original.py_func
        if captured.is_authors_function(original):
            return self._freeze_function(original)
        if isinstance(original, partial) or captured.is_authors_method(original):
            return self._freeze_bound(original)
        call_method = getattr(original, "__call__", None)  # noqa: B004
        if captured.is_authors_method(call_method):
            return self._freeze_bound(call_method)
        is_namespace = isinstance(original, ModuleType | SimpleNamespace)
        if is_namespace or captured.is_authors_object(original):
            return self._freeze_namespace(original, used_names)
        return self._freeze_constant(original)

    def _look_up(self, getter: Callable[..., Any], *arguments: Any) -> Any:
        """Call a getter, and remember the call so that `is_current` can repeat it."""
        look_up = partial(getter, *arguments)
        seen = look_up()
        self._lookups.append((look_up, seen))
        return seen

    def _earlier_copy(self, key: object) -> Any:
        """Return the copy of something met before, and describe it by its place in the walk."""
        self.description.append(list(self._copies).index(key))
        return self._copies[key]

    def _freeze_constant(self, constant: Any) -> Any:
        if not (isinstance(constant, int | float | str | None) or callable(constant)):
            self._met_mutable = True
        if isinstance(constant, list | set | frozenset | tuple):
            constant = captured.as_constant_sequence(constant)
        self.description.append(captured.describe_constant(constant))
        return constant

    def _freeze_namespace(self, owner: Any, used_names: tuple[str, ...]) -> Any:
        """Copy the attributes in use to a new module, where numba takes them for constants."""
        key = (id(owner), used_names)
        if key in self._copies:
            return self._earlier_copy(key)
        module = ModuleType(f"frozen_{self.tag}_{len(self._copies)}")
        self._copies[key] = module
        self.description.append(getattr(owner, "__version__", None))
        available_names = captured.attribute_names(owner)
        for name in used_names:
            if name not in available_names:
                continue
            with suppress(Exception):  # an author's property may raise anything
                self.description.append(name)
                attribute = self._look_up(getattr, owner, name, None)
                setattr(module, name, self.freeze(attribute, used_names))
        return module

    def _freeze_bound(self, bound: Any) -> Any:
        """Make a plain function that makes the call which a method or a `partial` stands for."""
        is_method = isinstance(bound, MethodType)
        key = (id(bound.__self__), bound.__func__) if is_method else id(bound)
        if key in self._copies:
            return self._earlier_copy(key)
        self._copies[key] = None
        self._met_mutable = True

        inner = bound.__func__ if is_method else bound.func
        parameters = _open_parameters(bound, inner)
        namespace = {"__name__": __name__, "_inner": self.freeze(inner)}
        if is_method:
            given = [self._freeze_namespace(bound.__self__, names_in(inner.__code__))]
        else:
            given = [self.freeze(argument) for argument in bound.args]
        given_by_name = {f"_{i}": argument for i, argument in enumerate(given)}
        namespace |= given_by_name

        parameter_names = tuple(parameter.name for parameter in parameters)
        arguments = (*given_by_name, *map(_argument_source, parameters))
        code = _forwarding_code(parameter_names, arguments)
        self.description.append(code_digest(code))
        defaults = {
            parameter.name: parameter.default
            for parameter in parameters
            if parameter.default is not parameter.empty
        }
        self._copies[key] = self._jitted_copy(code, namespace, defaults)
        return self._copies[key]

    def _freeze_function(self, function: FunctionType) -> Any:
        """Copy an author's function, and give the copy frozen globals and a frozen closure."""
        if function in self._copies:
            return self._earlier_copy(function)
        self._copies[function] = None
        code = self._look_up(getattr, function, "__code__")
        self.definitions.append(SourceLine(code.co_filename, code.co_firstlineno))
        for line_number in error_handlers_in(code):
            self.error_handlers.append(SourceLine(code.co_filename, line_number))

        closure = self._closure_of(function)
        scope = ChainMap(closure, function.__globals__, vars(builtins))
        rewritten = self._rewrite(function, scope)
        used_names: tuple[str, ...] = ()
        for part in (rewritten.code, *rewritten.helpers):
            used_names += names_in(part)
            self.description.append(code_digest(part))

        # The copy is made before its globals and cells are filled, because they may refer to it.
        namespace: dict[str, Any] = {"__name__": __name__}  # cached code loads only if this imports
        cells = tuple(CellType() for _ in rewritten.code.co_freevars)
        copy = self._jitted_copy(rewritten.code, namespace, self._defaults_of(function), cells)
        self._copies[function] = copy
        for helper in rewritten.helpers:
            namespace[helper.co_name] = self._jitted_copy(helper, namespace, {})

        scope = scope.new_child(rewritten.added_globals)
        for name in used_names:
            self._look_up(function.__globals__.get, name)  # even an absent one may be defined later
            if name in scope:
                namespace[name] = self.freeze(scope[name], used_names)
        for cell, name in zip(cells, rewritten.code.co_freevars, strict=True):
            cell.cell_contents = self.freeze(closure[name], used_names)
        return copy

    def _rewrite(self, function: FunctionType, scope: Mapping[str, Any]) -> Rewritten:
        """Return the function's code for this reading, or as written if it cannot be rewritten."""
        if self.reading is not Reading.AS_WRITTEN:
            rewritten = rewrite(function, scope, prefer_floats=self.reading is Reading.FLOATS)
            if rewritten is not None:
                return rewritten
        return Rewritten(function.__code__, helpers=[], added_globals={})

    def _closure_of(self, function: FunctionType) -> dict[str, Any]:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        return {name: self._look_up(getattr, cell, "cell_contents") for name, cell in cells}

    def _defaults_of(self, function: FunctionType) -> dict[str, Any]:
        code = function.__code__
        positional_names = code.co_varnames[: code.co_argcount]
        trailing_defaults = self._look_up(getattr, function, "__defaults__") or ()
        defaults = dict(zip(positional_names[::-1], trailing_defaults[::-1], strict=False))
        if function.__kwdefaults__:
            self._met_mutable = True
            defaults |= function.__kwdefaults__
        return defaults

    def _jitted_copy(
        self,
        code: CodeType,
        namespace: dict[str, Any],
        defaults: Mapping[str, Any],
        cells: tuple[CellType, ...] = (),
    ) -> Any:
        """Make a numba function of the code. With no `tag`, only describe its defaults."""
        frozen = {name: self.freeze(default, names_in(code)) for name, default in defaults.items()}
        self.description.append(list(frozen))
        if not self.tag:
            return None
        # numba handles only ordinary parameters well, so keyword-only ones become ordinary.
        parameter_count = code.co_argcount + code.co_kwonlyargcount
        code = code.replace(co_argcount=parameter_count, co_kwonlyargcount=0, co_posonlyargcount=0)
        parameters = code.co_varnames[:parameter_count]
        first_optional = min(map(parameters.index, frozen), default=parameter_count)
        trailing_defaults = tuple(frozen.get(name) for name in parameters[first_optional:])
        copy = FunctionType(code, namespace, None, trailing_defaults, cells)
        fastmath = {"reassoc", "nsz"} if self.reorder_sums else False
        unique_tag = f"{self.tag}_{len(self.description)}"
        return inlined(copy, unique_tag, boundscheck=True, fastmath=fastmath)


def _open_parameters(bound: Any, inner: Any) -> list[inspect.Parameter]:
    """List the named parameters that a method or a `partial` of `inner` still takes."""
    parameters = [
        parameter
        for parameter in inspect.signature(bound).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    if stand_in_for(inner) is None:
        return parameters
    # A stand-in lacks most of the optional parameters of the library's function.
    return [
        parameter
        for parameter in parameters
        if parameter.default is not None or parameter.name in bound.keywords
    ]


def _argument_source(parameter: inspect.Parameter) -> str:
    if parameter.kind is parameter.KEYWORD_ONLY:
        return f"{parameter.name}={parameter.name}"
    return parameter.name


@lru_cache(maxsize=256)
def _forwarding_code(parameters: tuple[str, ...], arguments: tuple[str, ...]) -> CodeType:
    """Compile a function that takes these parameters, and calls `_inner` with these arguments."""
    source = f"lambda {', '.join(parameters)}: _inner({', '.join(arguments)})"
    code: CodeType = eval(source).__code__
    return code
