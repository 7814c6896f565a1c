"""The hooks, and the way to ask one plugin what it offers."""

from collections import Counter

import pluggy

from knnexp.messages import KnnexpError, suggestion
from knnexp.plugins.components import Component, Dataset, Metric, Sampler, Scaler, Score, Vote

PROJECT = "knnexp"
KINDS: tuple[type[Component], ...] = (Metric, Scaler, Vote, Sampler, Score, Dataset)

hookimpl = pluggy.HookimplMarker(PROJECT)
hookspec = pluggy.HookspecMarker(PROJECT)


class Hooks:
    """What a plugin may implement, under `@knnexp.hookimpl`."""

    @hookspec
    def knnexp_metrics(self) -> list[Metric] | None:
        """Distances between rows."""

    @hookspec
    def knnexp_scalers(self) -> list[Scaler] | None:
        """Maps of the numeric columns."""

    @hookspec
    def knnexp_votes(self) -> list[Vote] | None:
        """Rules from the neighbours to an answer."""

    @hookspec
    def knnexp_samplers(self) -> list[Sampler] | None:
        """Changes to a fold's training rows."""

    @hookspec
    def knnexp_scores(self) -> list[Score] | None:
        """Measures of how good the answers are."""

    @hookspec
    def knnexp_datasets(self) -> list[Dataset] | None:
        """Tables that a config can name."""


HOOKS = {f"{PROJECT}_{kind.kind}s": kind for kind in KINDS}


def kind_named(word: str) -> type[Component]:
    """The class behind a word such as `metric` or `metrics`."""
    kinds = {kind.kind: kind for kind in KINDS}
    if (kind := kinds.get(word.lower().removesuffix("s"))) is None:
        raise KnnexpError(f"There is no kind of plugin '{word}'. {suggestion(word, kinds)}")
    return kind


def components_of(plugin: object) -> list[Component]:
    """Call the hooks of one module.

    Each plugin gets a manager of its own, because pluggy's results do not say who gave them.
    """
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    _refuse_idle_hooks(manager, plugin)
    found: list[Component] = []
    for hook, kind in HOOKS.items():
        if (caller := getattr(manager.hook, hook)).get_hookimpls():
            for offered in caller() or [None]:  # pluggy drops the None of a forgotten `return`
                found += _checked(hook, kind, offered)
    return found


def _refuse_idle_hooks(manager: pluggy.PluginManager, plugin: object) -> None:
    """A misspelt or unmarked hook would never be called, and nothing would say so."""
    implemented = {caller.name for caller in manager.get_hookcallers(plugin) or []}
    for name in sorted(implemented - HOOKS.keys()):
        raise KnnexpError(f"There is no hook '{name}'. {suggestion(name, HOOKS)}")
    for name in sorted(HOOKS.keys() - implemented):
        if hasattr(plugin, name):
            raise KnnexpError(f"{name}() is not marked as a hook. Put @knnexp.hookimpl above it.")


def _checked(hook: str, kind: type[Component], offered: object) -> list[Component]:
    if not isinstance(offered, list | tuple) or not all(isinstance(c, kind) for c in offered):
        raise KnnexpError(f"{hook}() must return a list of knnexp.{kind.__name__}.")
    for name, count in Counter(component.name for component in offered).items():
        if count > 1:
            raise KnnexpError(f"{hook}() offers the name '{name}' {count} times. Rename one.")
    return list(offered)
