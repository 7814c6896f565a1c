"""A global dict, as a type of numba's that carries the contents. It can only be read."""

import operator
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import types
from numba.extending import models, overload, overload_method, register_model

from knnexp.utils.hashing import digest


class _DictType(types.Dummy):  # type: ignore[misc]
    def __init__(self, contents: Mapping[Any, Any]) -> None:
        self.contents = contents
        super().__init__(f"dict_{digest(pickle.dumps(contents))}")

    def columns(self) -> tuple[Any, Any]:
        """The keys and the values, each in a form that a loop can index."""
        return _indexable(list(self.contents)), _indexable(list(self.contents.values()))


register_model(_DictType)(models.OpaqueModel)


class ConstantDict:
    def __init__(self, contents: Mapping[Any, Any]) -> None:
        self._numba_type_ = _DictType(dict(contents))


def _indexable(items: list[Any]) -> Any:
    return (
        np.array(items) if all(isinstance(i, int | float | np.number) for i in items) else (*items,)
    )


@overload(operator.getitem, prefer_literal=True, strict=False)  # type: ignore[untyped-decorator]
def _item(table: Any, key: Any) -> Any:
    if not isinstance(table, _DictType):
        return None
    if isinstance(key, types.Literal) and key.literal_value in table.contents:
        value = table.contents[key.literal_value]
        value = ConstantDict(value) if isinstance(value, dict) else value
        value = np.array(value) if isinstance(value, list) else value
        return lambda table, key: value
    keys, values = table.columns()

    def item(table: Any, key: Any) -> Any:
        for i in range(len(keys)):
            if keys[i] == key:
                return values[i]
        raise KeyError

    return item


@overload(operator.contains, strict=False)  # type: ignore[untyped-decorator]
def _contains(table: Any, key: Any) -> Any:
    return (lambda table, key: key in table.keys()) if isinstance(table, _DictType) else None  # noqa: SIM118


@overload_method(_DictType, "get", strict=False)  # type: ignore[untyped-decorator]
def _get(table: Any, key: Any, default: Any = None) -> Any:
    return lambda table, key, default=None: table[key] if key in table else default  # noqa: SIM401


@overload_method(_DictType, "keys", strict=False)  # type: ignore[untyped-decorator]
def _keys(table: Any) -> Any:
    keys, _ = table.columns()
    return lambda table: keys


@overload_method(_DictType, "values", strict=False)  # type: ignore[untyped-decorator]
def _values(table: Any) -> Any:
    _, values = table.columns()
    return lambda table: values


@overload_method(_DictType, "items", strict=False)  # type: ignore[untyped-decorator]
def _items(table: Any) -> Any:
    return lambda table: list(zip(table.keys(), table.values()))  # noqa: B905
