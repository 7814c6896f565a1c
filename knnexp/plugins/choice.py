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
    """The options that every vote takes, beside its own."""

    balanced: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Generic[C_co]):
    """A component, together with the values of its options and the plugin that it comes from.

    Two choices are equal when they have the same label, code and options.
    """

    component: C_co
    options: dict[str, Any]  # checked, with defaults filled in
    spec: dict[str, Any]  # the name and the options given, as JSON: enough to choose it again
    origin: Provider | None  # None for a component that was passed in as an object
    # A cache for `fit`. It takes a function that fits, and calls it or returns an earlier fit.
    recall: Callable[[Callable[[], dict[str, Any]]], dict[str, Any]] | None = None

    @cached_property
    def label(self) -> str:
        """The name with the options given, as in `minkowski(p=3)`."""
        options = dict(self.spec)
        name = options.pop("name")
        return write_label(name, options)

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
        """Whether this is a vote in which every class has the same total weight."""
        return isinstance(self.component, Vote) and bool(self.spec.get(BALANCED))

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes with the plugin's source, its version and the options."""
        code = self.origin.fingerprint if self.origin else self.component.identity
        return digest(code, self.component.kind, self.component.name, self.options, self.spec)

    def arguments(
        self, function: Callable[..., Any], skip: int, offered: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Look up what a function asks for by name, after its first `skip` parameters.

        A value comes from `offered`, or else from the options, or else is the parameter's default.
        """
        arguments = {}
        for name, default in _parameters(function)[skip:]:
            if name in offered:
                arguments[name] = offered[name]
            else:
                arguments[name] = self.options.get(name, default)
            if arguments[name] is inspect.Parameter.empty:
                function_name = getattr(function, "__name__", "a function")
                available = listing([*self.options, *offered]) or "nothing"
                raise KnnexpError(
                    f"In the {self.title}, {function_name}() asks for '{name}', "
                    f"which is no option or fitted value. It may ask for: {available}."
                )
        return arguments

    def call(self, function: Callable[..., R], /, *data: Any, **offered: Any) -> R:
        """Call one of the component's functions, filling its further parameters by name."""
        keywords = self.arguments(function, len(data), offered)
        try:
            return function(*data, **keywords)
        except MemoryError:
            raise
        except KnnexpError as error:
            raise Declined(f"The {self.title} cannot be used here. {error}") from None
        except (Exception, SystemExit) as error:
            raise plugin_error(f"The {self.title} failed", error) from None

    def fit(self, training: Training, **offered: Any) -> dict[str, Any]:
        """Fit a metric, scaler or vote, and return what it learnt: nothing, if it has no `fit`."""
        if self.recall:
            return self.recall(lambda: self._fit(training, offered))
        return self._fit(training, offered)

    def _fit(self, training: Training, offered: dict[str, Any]) -> dict[str, Any]:
        fit_function = getattr(self.component, "fit", None)
        if fit_function is None:
            return {}
        fitted = self.call(fit_function, training, **offered)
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
    """Tell whether a component's function has a parameter of this name."""
    return function is not None and name in asked_names(function)


def asked_names(function: Callable[..., Any]) -> list[str]:
    """List the names of a function's parameters, without `*args` and `**kwargs`."""
    return [name for name, _ in _parameters(function)]


# Pickles refer to `make_choice` and `choose_from` by name.
def make_choice(component: C, spec: Mapping[str, Any], origin: Provider | None) -> Choice[C]:
    """Check the options in `spec`, and bind them to the component.

    `spec["name"]` is the name to show, which may include the plugin's.
    """
    options = dict(spec)
    name = options.pop("name")
    title = f"{component.kind} '{name}'"
    models = option_models(component)
    _refuse_unknown_options(models, options, title)
    validated_models = [_validate_options(model, options, title) for model in models]
    json_spec = {"name": name}
    for validated in validated_models:
        json_spec |= validated.model_dump(mode="json", exclude_unset=True)
    component_options = dict(validated_models[0])
    return Choice(component, component_options, json_spec, origin)


def choose_from(origin: Provider, kind: str, name: str, spec: dict[str, Any]) -> Choice[Any]:
    """Load a plugin, and choose its component of this kind and name."""
    for component in origin.components():
        if component.kind == kind and component.name == name:
            return make_choice(component, spec, origin)
    raise KnnexpError(
        f"The plugin '{origin.name}' has no {kind} '{name}' here. Install version {origin.version}."
    )


def option_models(component: Component) -> list[type[BaseModel]]:
    """List the model of a component's own options, then any that its kind always takes."""
    models = [component.options or Options]
    if isinstance(component, Vote):
        models.append(VoteOptions)
    return models


def _refuse_unknown_options(
    models: list[type[BaseModel]], options: Mapping[str, Any], title: str
) -> None:
    known_keys = [key for model in models for key in model.model_fields]
    for key in options:
        if key not in known_keys:
            hint = suggestion(str(key), known_keys) if known_keys else "It takes none."
            raise KnnexpError(f"There is no option '{key}' for the {title}. {hint}").about(key)


def _validate_options(model: type[BaseModel], options: Mapping[str, Any], title: str) -> BaseModel:
    """Validate those of the options that belong to this model."""
    model_options = {key: options[key] for key in model.model_fields if key in options}
    try:
        return model.model_validate(model_options)
    except ValidationError as error:
        raise _option_error(error, options, title) from None
    except Exception as error:
        raise plugin_error(f"The options of the {title} could not be checked", error) from None


def _option_error(error: ValidationError, options: Mapping[str, Any], title: str) -> KnnexpError:
    """Put the first of pydantic's complaints into a sentence."""
    complaint = error.errors()[0]
    location = complaint["loc"]
    if not location:
        return KnnexpError(f"The options of the {title} clash: {complaint['msg']}.")
    key = str(location[0])
    if key not in options:
        return KnnexpError(f"The {title} needs the option '{key}'. Give it a value.")
    message = f"The option '{key}' of the {title} cannot be {options[key]!r}: {complaint['msg']}."
    if isinstance(complaint["input"], list) and len(location) == 1:
        message += f" To try each value, write {{sweep: {options[key]}}}."
    return KnnexpError(message).about(key)


def _parameters(function: Callable[..., Any]) -> tuple[tuple[str, Any], ...]:
    """Return the name and the default of each of a function's parameters."""
    if isinstance(function, Hashable):
        return _read_parameters_cached(function)
    # A callable object, such as a dataclass, may have no hash to be cached by.
    return _read_parameters(function)


def _read_parameters(function: Callable[..., Any]) -> tuple[tuple[str, Any], ...]:
    if isinstance(function, np.ufunc) or inspect.isbuiltin(function):
        return ()  # compiled functions such as `np.sqrt` take their data and no more
    return tuple(
        (parameter.name, parameter.default)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )


_read_parameters_cached = lru_cache(maxsize=1024)(_read_parameters)
