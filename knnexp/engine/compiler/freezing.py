"""A plugin's callable, with its helpers and constants, made ready for numba.

numba bakes globals into the code it makes. So the function is copied along with all that it
refers to, and named by a digest of the same: an edit anywhere gives new code, never a stale cache.
"""

import builtins
import inspect
import pickle
import uuid
from collections import ChainMap
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, Literal

from numba.extending import is_jitted
from numba.np.ufunc.dufunc import DUFunc

from knnexp.engine.compiler import stand_ins
from knnexp.engine.compiler.constant_dict import ConstantDict
from knnexp.engine.compiler.formula import as_numbers
from knnexp.engine.compiler.function_tree import code_digest, codes_in
from knnexp.engine.compiler.rewriting import Rewritten, rewritten
from knnexp.engine.compiler.stand_ins import is_library, stand_in
from knnexp.engine.jit.decorators import inlined

# How a function is read, in the order of trying: a float cannot serve as an index, and numba may
# take a form of a library function that its stand-in does not.
Reading = Literal["floats", "integers", "as written"]

# What cannot be described gets a name that no other process has, and is kept so that its id lasts.
_nameless: dict[int, tuple[str, object]] = {}


@dataclass
class Freezer:
    """Walks callables to describe them. Given a `tag` from that description, it copies them."""

    reading: Reading
    tag: str = ""
    reorder_sums: bool = False
    description: list[object] = field(default_factory=list)
    places: list[tuple[str, int]] = field(default_factory=list)  # of the author's functions
    _copies: dict[object, Any] = field(default_factory=dict)
    _lookups: list[tuple[Callable[[], object], object]] = field(default_factory=list)
    _changeable: bool = False  # some value can change while it stays the same object

    def is_current(self) -> bool:
        """Whether the description surely still holds. This is far quicker than another walk."""
        return not self._changeable and all(look() is seen for look, seen in self._lookups)

    def freeze(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        """`names` are the attributes that the code around it may ask for."""
        if getattr(value, "__module__", None) == stand_ins.__name__:
            self.description.append(value.__name__)
            return value
        if self.reading != "as written" and (other := stand_in(value)) is not value:
            self.description.append(("stand-in", other.__name__))
            return other
        if is_jitted(value):
            value = value.py_func
        if isinstance(value, FunctionType) and not is_library(value.__module__):
            return self._function(value)
        if isinstance(value, partial) or _is_authors_method(value):
            return self._bound(value)
        if _is_authors_method(method := getattr(value, "__call__", None)):  # noqa: B004
            return self._bound(method)
        if isinstance(value, ModuleType | SimpleNamespace) or _is_authors_object(value):
            return self._namespace(value, names)
        self._changeable |= not (isinstance(value, int | float | str | None) or callable(value))
        if isinstance(value, list | set | frozenset | tuple):
            value = _sequence(value)
        self.description.append(_describe(value))
        return ConstantDict(value) if self.tag and type(value) is dict else value

    def _look_up(self, look: Callable[..., Any], *arguments: Any) -> Any:
        self._lookups.append((partial(look, *arguments), value := look(*arguments)))
        return value

    def _once(self, key: object, copy: Any) -> bool:
        """Whether this is the first meeting."""
        if key in self._copies:
            self.description.append(list(self._copies).index(key))
            return False
        self._copies[key] = copy
        return True

    def _namespace(self, owner: Any, names: tuple[str, ...]) -> Any:
        """A module with the attributes in use, which numba takes for constants."""
        key = id(owner), names
        if self._once(key, ModuleType(f"frozen_{self.tag}_{len(self._copies)}")):
            self.description.append(getattr(owner, "__version__", None))
            known = _attributes(owner)
            for name in names:
                if name in known:
                    with suppress(Exception):  # a property of the author's
                        self.description.append(name)
                        value = self.freeze(self._look_up(getattr, owner, name, None), names)
                        setattr(self._copies[key], name, value)
        return self._copies[key]

    def _bound(self, value: Any) -> Any:
        """A plain function that makes the call which a method or a `partial` stands for."""
        method = isinstance(value, MethodType)
        key = (id(value.__self__), value.__func__) if method else id(value)
        if not self._once(key, None):
            return self._copies[key]
        self._changeable = True
        inner, given = (value.__func__, [value.__self__]) if method else (value.func, value.args)
        parameters = inspect.signature(value).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        keywords = {} if method else value.keywords
        if stand_in(inner) is not inner:  # which has fewer parameters
            named = [p for p in named if p.default is not None or p.name in keywords]
        space = {"__name__": __name__, "_inner": self.freeze(inner)}
        names = _names_in(inner.__code__) if hasattr(inner, "__code__") else ()
        for i, argument in enumerate(given):
            space[f"_{i}"] = self._namespace(argument, names) if method else self.freeze(argument)
        passed = [f"{p.name}={p.name}" if p.kind is p.KEYWORD_ONLY else p.name for p in named]
        code = _forwarding(tuple(p.name for p in named), (*list(space)[2:], *passed))
        self.description.append(code_digest(code))
        defaults = {p.name: p.default for p in named if p.default is not p.empty}
        self._copies[key] = self._copy(code, space, defaults)
        return self._copies[key]

    def _function(self, function: FunctionType) -> Any:
        if not self._once(function, None):
            return self._copies[function]
        code = self._look_up(getattr, function, "__code__")
        self.places.append((code.co_filename, code.co_firstlineno))
        closure = {
            name: self._look_up(getattr, cell, "cell_contents")
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
        }
        scope = ChainMap(closure, function.__globals__, vars(builtins))
        floats, plain = self.reading == "floats", self.reading == "as written"
        own = (not plain and rewritten(function, scope, floats)) or Rewritten(code, [], {})
        names = tuple(name for part in (own.code, *own.helpers) for name in _names_in(part))
        self.description += [code_digest(part) for part in (own.code, *own.helpers)]

        space: dict[str, Any] = {"__name__": __name__}  # cached code loads only if this imports
        cells = tuple(CellType() for _ in own.code.co_freevars)
        positional = code.co_varnames[: code.co_argcount]
        last = self._look_up(getattr, function, "__defaults__") or ()
        defaults = dict(zip(positional[::-1], last[::-1], strict=False))
        self._changeable |= bool(function.__kwdefaults__)
        defaults |= function.__kwdefaults__ or {}
        self._copies[function] = self._copy(own.code, space, defaults, cells)
        space |= {part.co_name: self._copy(part, space, {}) for part in own.helpers}
        for name in names:
            self._look_up(function.__globals__.get, name)
        scope = scope.new_child(own.names)
        space |= {name: self.freeze(scope[name], names) for name in names if name in scope}
        for cell, name in zip(cells, own.code.co_freevars, strict=True):
            cell.cell_contents = self.freeze(closure[name], names)
        return self._copies[function]

    def _copy(
        self, code: CodeType, space: dict[str, Any], defaults: Mapping[str, Any], cells: Any = ()
    ) -> Any:
        """numba is at home only with positional parameters, so keyword-only ones become such."""
        count = code.co_argcount + code.co_kwonlyargcount
        frozen = {name: self.freeze(value, _names_in(code)) for name, value in defaults.items()}
        self.description.append(list(frozen))
        if not self.tag:
            return None
        parameters = code.co_varnames[:count]
        first = min(map(parameters.index, frozen), default=count)
        code = code.replace(co_argcount=count, co_kwonlyargcount=0, co_posonlyargcount=0)
        copy = FunctionType(code, space, None, tuple(map(frozen.get, parameters[first:])), cells)
        fastmath = {"reassoc", "nsz"} if self.reorder_sums else False
        return inlined(
            copy, f"{self.tag}_{len(self.description)}", boundscheck=True, fastmath=fastmath
        )


@lru_cache(maxsize=1024)
def _names_in(function: CodeType) -> tuple[str, ...]:
    """The global names and attributes that some code uses."""
    return tuple(dict.fromkeys(name for code in codes_in(function) for name in code.co_names))


@lru_cache(maxsize=256)
def _forwarding(parameters: tuple[str, ...], arguments: tuple[str, ...]) -> CodeType:
    source = f"lambda {', '.join(parameters)}: _inner({', '.join(arguments)})"
    code: CodeType = eval(source).__code__
    return code


def _attributes(owner: Any) -> Container[str]:
    """A package imports its parts when asked for them, but a deprecated module would warn."""
    if not isinstance(owner, ModuleType):
        return dir(owner)
    space = vars(owner)
    return _offered(owner) if "__path__" in space and "__getattr__" in space else space


@lru_cache(maxsize=64)
def _offered(package: ModuleType) -> frozenset[str]:
    return frozenset([*vars(package), *getattr(package, "__all__", ())])


def _is_authors_method(value: Any) -> bool:
    inner = value.__func__ if isinstance(value, MethodType) else None
    return isinstance(inner, FunctionType) and not is_library(inner.__module__)


def _is_authors_object(value: Any) -> bool:
    """An instance or a class that only holds attributes. numba knows tuples and enums itself."""
    kind = value if isinstance(value, type) else type(value)
    special = issubclass(kind, tuple | Enum | BaseException | int | float | dict | list)
    return not (special or is_library(kind.__module__))


def _sequence(values: Any) -> Any:
    """Numbers as an array. A tuple stays one, with one type of number so that it can be indexed."""
    if isinstance(values, tuple):
        mixed = type(values) is tuple and set(map(type, values)) == {int, float}
        return tuple(map(float, values)) if mixed else values
    items = values if isinstance(values, list) else list(values)
    if items and all(isinstance(item, tuple) for item in items):
        return tuple(items)
    numbers = as_numbers(items)
    return tuple(items) if numbers is None else numbers


def _describe(value: object) -> object:
    # An author's class or callable pickles as its name, which an edit would not change.
    home = getattr(value, "__module__", None) or type(value).__module__
    if not isinstance(value, DUFunc) and (is_library(home) or not callable(value)):
        with suppress(Exception):  # pickle refuses with errors of many kinds
            return pickle.dumps(value)
    return _nameless.setdefault(id(value), (uuid.uuid4().hex, value))[0]
