"""Classifies and describes the objects that a metric's function refers to."""

import pickle
import uuid
from collections.abc import Container
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from types import FunctionType, MethodType, ModuleType
from typing import Any

from numba.np.ufunc.dufunc import DUFunc

from knnexp.engine.compiler.formula import as_numbers
from knnexp.engine.compiler.libraries import is_library

# By id. The object is held too, so that no other object takes its id.
_random_names: dict[int, tuple[str, object]] = {}


def is_authors_function(candidate: Any) -> bool:
    """Say whether this is a Python function that belongs to no library."""
    return isinstance(candidate, FunctionType) and not is_library(candidate.__module__)


def is_authors_method(candidate: Any) -> bool:
    """Say whether this is a bound method that belongs to no library."""
    return isinstance(candidate, MethodType) and is_authors_function(candidate.__func__)


def is_authors_object(candidate: Any) -> bool:
    """Say whether this is an author's class, or an instance of one, that just holds attributes."""
    its_class = candidate if isinstance(candidate, type) else type(candidate)
    if issubclass(its_class, tuple | Enum | BaseException | int | float | dict | list):
        return False  # these mean more than their attributes, so they are left to numba
    return not is_library(its_class.__module__)


def attribute_names(owner: Any) -> Container[str]:
    """Return the names of the attributes that can be read without causing a warning."""
    if not isinstance(owner, ModuleType):
        return dir(owner)
    # A package may import its parts on demand, but a deprecated module would warn if asked.
    namespace = vars(owner)
    if "__path__" in namespace and "__getattr__" in namespace:
        return _lazy_package_names(owner)
    return namespace


@lru_cache(maxsize=64)
def _lazy_package_names(package: ModuleType) -> frozenset[str]:
    return frozenset([*vars(package), *getattr(package, "__all__", ())])


def as_constant_sequence(collection: Any) -> Any:
    """Turn a list, set or tuple into an array or a tuple, which numba takes as a constant."""
    if isinstance(collection, tuple):
        # A loop can index a tuple only if its elements have one type.
        if type(collection) is tuple and set(map(type, collection)) == {int, float}:
            return tuple(map(float, collection))
        return collection
    elements = list(collection)
    if elements and all(isinstance(element, tuple) for element in elements):
        return tuple(elements)
    numbers = as_numbers(elements)
    return tuple(elements) if numbers is None else numbers


def describe_constant(constant: object) -> bytes | str:
    """Return the constant's pickle, or else a random name that no other process will have."""
    module_name = getattr(constant, "__module__", None) or type(constant).__module__
    # An author's class or callable pickles as its name, which an edit would not change.
    pickles_as_name = callable(constant) and not is_library(module_name)
    if not pickles_as_name and not isinstance(constant, DUFunc):
        with suppress(Exception):  # pickle refuses with errors of many kinds
            return pickle.dumps(constant)
    random_name, _ = _random_names.setdefault(id(constant), (uuid.uuid4().hex, constant))
    return random_name
