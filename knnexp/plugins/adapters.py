"""Components from what scikit-learn users already have: functions and transformers."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from knnexp.plugins.components import Component, Metric, Scaler, Score, Training
from knnexp.utils.arrays import Floats, is_sparse


def as_component(kind: type[Component], given: Any) -> Any:
    """What cannot be adapted is returned as it is."""
    if isinstance(given, Component):
        return given
    if kind is Scaler and hasattr(given, "fit") and hasattr(given, "transform"):
        return scaler_from_transformer(_name_of(given), given)
    if kind in (Metric, Score) and callable(given) and not isinstance(given, type):
        return (_from_function if given.__hash__ else _from_function.__wrapped__)(kind, given)
    return given


@lru_cache(maxsize=64)  # so that one function is one component, whose fits can be shared
def _from_function(kind: type[Component], function: Callable[..., Any]) -> Component:
    name = _name_of(function)
    return Metric(name, distance=function) if kind is Metric else Score(name, function)


def scaler_from_transformer(name: str, transformer: Any, description: str = "") -> Scaler:
    """A clone is fitted in each fold."""
    from sklearn.base import OneToOneFeatureMixin

    return Scaler(
        name,
        description=description,
        fit=partial(_fit_clone, transformer),
        transform=_transform,
        mixes_columns=not isinstance(transformer, OneToOneFeatureMixin),
    )


def _fit_clone(transformer: Any, training: Training) -> dict[str, Any]:
    from sklearn.base import clone

    fresh = clone(transformer, safe=False)
    fresh.fit(training.rows.copy(), training.target)
    return {"fitted": fresh}


def _transform(rows: Floats, fitted: Any) -> Floats:
    result = fitted.transform(rows.copy())  # one with copy=False writes to its input
    return np.asarray(result.toarray() if is_sparse(result) else result)


def _name_of(given: Any) -> str:
    named = getattr(given, "func", given)  # of a functools.partial
    name = getattr(named, "__name__", type(named).__name__)
    return re.sub(r"\W", "", name) or "function"
