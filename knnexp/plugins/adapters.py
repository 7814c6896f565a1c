"""Turns what scikit-learn users already have, functions and transformers, into components."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from knnexp.plugins.components import Component, Metric, Scaler, Score, Training
from knnexp.utils.arrays import Floats, is_sparse


def as_component(kind: type[Component], spec: Any) -> Any:
    """Wrap a transformer as a scaler, or a function as a metric or a score.

    Anything else is returned as it is.
    """
    if isinstance(spec, Component):
        return spec
    if kind is Scaler and hasattr(spec, "fit") and hasattr(spec, "transform"):
        return scaler_from_transformer(_name_of(spec), spec)
    if kind in (Metric, Score) and callable(spec) and not isinstance(spec, type):
        if spec.__hash__ is None:
            return _wrap_function(kind, spec)
        return _wrap_function_cached(kind, spec)
    return spec


def _wrap_function(kind: type[Component], function: Callable[..., Any]) -> Component:
    name = _name_of(function)
    if kind is Metric:
        return Metric(name, distance=function)
    return Score(name, function)


# The same function then gives the same component, so that its fits can be shared.
_wrap_function_cached = lru_cache(maxsize=64)(_wrap_function)


def scaler_from_transformer(name: str, transformer: Any, description: str = "") -> Scaler:
    """Make a scaler that fits a clone of a scikit-learn transformer in each fold."""
    from sklearn.base import OneToOneFeatureMixin

    return Scaler(
        name,
        description=description,
        fit=partial(_fit_clone, transformer),
        transform=_transform,
        mixes_columns=not isinstance(transformer, OneToOneFeatureMixin),
    )


# Pickled estimators refer to `_fit_clone` and `_transform` by name.
def _fit_clone(transformer: Any, training: Training) -> dict[str, Any]:
    from sklearn.base import clone

    cloned = clone(transformer, safe=False)
    cloned.fit(training.rows.copy(), training.target)
    return {"fitted": cloned}


def _transform(rows: Floats, fitted: Any) -> Floats:
    # A transformer with copy=False writes to its input.
    transformed = fitted.transform(rows.copy())
    if is_sparse(transformed):
        transformed = transformed.toarray()
    return np.asarray(transformed)


def _name_of(adapted: Any) -> str:
    """Name a component after the function or the class that it wraps."""
    unwrapped = getattr(adapted, "func", adapted)  # a functools.partial has no name itself
    name = getattr(unwrapped, "__name__", type(unwrapped).__name__)
    return re.sub(r"\W", "", name) or "function"
