"""A component with its options settled: the form in which the rest of knnexp uses plugins."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from knnexp.messages import KnnexpError, listing, suggestion
from knnexp.plugins.components import BALANCED, Component, Options, Training, Vote
from knnexp.plugins.failures import Declined, plugin_error
from knnexp.plugins.labels import write_label
from knnexp.plugins.providers import Provider
from knnexp.utils.hashing import digest

C = TypeVar("C", bound=Component)
C_co = TypeVar("C_co", bound=Component, covariant=True)
R = TypeVar("R")


class VoteOptions(Options):
    """What every vote takes, beside its own options."""

    balanced: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Generic[C_co]):
    """Two choices are equal when they have the same label, code and options."""

    component: C_co
    options: dict[str, Any]  # checked, with defaults filled in
    spec: dict[str, Any]  # the name and the options given, as JSON: enough to choose it again
    origin: Provider | None  # None for a component that was passed in as an object
    # Given the means to fit, returns what was fitted: perhaps from an earlier time.
    recall: Callable[[Callable[[], dict[str, Any]]], dict[str, Any]] | None = None

    @cached_property
    def label(self) -> str:
        """The name with the options given, as in `minkowski(p=3)`."""
        given = dict(self.spec)
        return write_label(given.pop("name"), given)

    @property
    def title(self) -> str:
        """The way to name it in a message, as in `metric 'minkowski(p=3)'`."""
        return f"{self.component.kind} '{self.label}'"

    @property
    def provider(self) -> str:
        """The name of the plugin that it comes from."""
        return self.origin.name if self.origin else "python"

    @property
    def balanced(self) -> bool:
        """Whether this is a vote in which every class has the same total say."""
        return isinstance(self.component, Vote) and bool(self.spec.get(BALANCED))

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the plugin's source or version, or an option, does."""
        code = self.origin.fingerprint if self.origin else self.component.identity
        return digest(code, self.component.kind, self.component.name, self.options, self.spec)

    def arguments(
        self, function: Callable[..., Any], skip: int, offered: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The values that a function asks for by name, after its first `skip` parameters."""
        values = {}
        for name, default in _parameters(function)[skip:]:
            values[name] = offered[name] if name in offered else self.options.get(name, default)
            if values[name] is inspect.Parameter.empty:
                known = listing([*self.options, *offered]) or "nothing"
                raise KnnexpError(
                    f"In the {self.title}, {getattr(function, '__name__', 'a function')}() asks "
                    f"for '{name}', which is no option or fitted value. It may ask for: {known}."
                )
        return values

    def call(self, function: Callable[..., R], /, *data: Any, **offered: Any) -> R:
        """Call one of the component's functions, filling its further parameters by name."""
        named = self.arguments(function, len(data), offered)
        try:
            return function(*data, **named)
        except MemoryError:
            raise
        except KnnexpError as error:
            raise Declined(f"The {self.title} cannot be used here. {error}") from None
        except (Exception, SystemExit) as error:
            raise plugin_error(f"The {self.title} failed", error) from None

    def fit(self, training: Training) -> dict[str, Any]:
        """The values that a metric or scaler learns, or none if it has no fit step."""
        return self.recall(lambda: self._fit(training)) if self.recall else self._fit(training)

    def _fit(self, training: Training) -> dict[str, Any]:
        step = getattr(self.component, "fit", None)
        fitted = {} if step is None else self.call(step, training)
        if not isinstance(fitted, Mapping) or not all(isinstance(key, str) for key in fitted):
            raise KnnexpError(
                f"In the {self.title}, `fit` must return a dict of named values, not "
                f"{type(fitted).__name__}."
            )
        return dict(fitted)

    def __repr__(self) -> str:
        return f"<{self.title}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """Pickle by name: a loose file's functions cannot be imported in another process."""
        if self.origin is None:
            return make_choice, (self.component, self.spec, None)
        return choose_from, (self.origin, self.component.kind, self.component.name, self.spec)


def asks(function: Callable[..., Any] | None, name: str) -> bool:
    """Whether a component's function has a parameter of this name."""
    return function is not None and name in asked_names(function)


def asked_names(function: Callable[..., Any]) -> list[str]:
    return [name for name, _ in _parameters(function)]


def make_choice(component: C, spec: Mapping[str, Any], origin: Provider | None) -> Choice[C]:
    """Check the options in `spec`, whose `name` is the one to show."""
    given = dict(spec)
    name = given.pop("name")
    title = f"{component.kind} '{name}'"
    models = option_models(component)
    known = [key for model in models for key in model.model_fields]
    for key in given:
        if key not in known:
            hint = suggestion(str(key), known) if known else "It takes none."
            raise KnnexpError(f"There is no option '{key}' for the {title}. {hint}").about(key)
    checked = [_validated(model, given, title) for model in models]
    settled = {"name": name}
    for values in checked:
        settled |= values.model_dump(mode="json", exclude_unset=True)
    return Choice(component, dict(checked[0]), settled, origin)


def option_models(component: Component) -> list[type[BaseModel]]:
    """The component's own options, then any that its kind always takes."""
    own = component.options or Options
    return [own, VoteOptions] if isinstance(component, Vote) else [own]


def _validated(model: type[BaseModel], given: Mapping[str, Any], title: str) -> BaseModel:
    try:
        return model.model_validate({key: given[key] for key in model.model_fields if key in given})
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise KnnexpError(f"The options of the {title} clash: {first['msg']}.") from None
        key = str(first["loc"][0])
        if key not in given:
            raise KnnexpError(f"The {title} needs the option '{key}'. Give it a value.") from None
        problem = f"The option '{key}' of the {title} cannot be {given[key]!r}: {first['msg']}."
        if isinstance(first["input"], list) and len(first["loc"]) == 1:
            problem += f" To try each value, write {{sweep: {given[key]}}}."
        raise KnnexpError(problem).about(key) from None
    except Exception as error:
        raise plugin_error(f"The options of the {title} could not be checked", error) from None


def choose_from(origin: Provider, kind: str, name: str, spec: dict[str, Any]) -> Choice[Any]:
    for component in origin.components():
        if (component.kind, component.name) == (kind, name):
            return make_choice(component, spec, origin)
    raise KnnexpError(
        f"The plugin '{origin.name}' has no {kind} '{name}' here. Install version {origin.version}."
    )


def _parameters(function: Callable[..., Any]) -> tuple[tuple[str, Any], ...]:
    """A callable object, such as a dataclass, may have no hash to be cached by."""
    return (_signature if isinstance(function, Hashable) else _signature.__wrapped__)(function)


@lru_cache(maxsize=1024)
def _signature(function: Callable[..., Any]) -> tuple[tuple[str, Any], ...]:
    """Names and defaults. Compiled functions such as `np.sqrt` take their data and no more."""
    if isinstance(function, np.ufunc) or inspect.isbuiltin(function):
        return ()
    return tuple(
        (parameter.name, parameter.default)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )
