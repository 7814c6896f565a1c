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
    """The hooks that a plugin may implement, under `@knnexp.hookimpl`."""

    @hookspec
    def knnexp_metrics(self) -> list[Metric] | None:
        """Offer distances between rows."""

    @hookspec
    def knnexp_scalers(self) -> list[Scaler] | None:
        """Offer maps of the numeric columns."""

    @hookspec
    def knnexp_votes(self) -> list[Vote] | None:
        """Offer rules from the neighbours to an answer."""

    @hookspec
    def knnexp_samplers(self) -> list[Sampler] | None:
        """Offer changes to a fold's training rows."""

    @hookspec
    def knnexp_scores(self) -> list[Score] | None:
        """Offer measures of how good the predictions are."""

    @hookspec
    def knnexp_datasets(self) -> list[Dataset] | None:
        """Offer tables that a config can name."""


HOOKS = {f"{PROJECT}_{kind.kind}s": kind for kind in KINDS}


def kind_named(word: str) -> type[Component]:
    """Find the component class that a word such as `metric` or `metrics` stands for."""
    kinds = {kind.kind: kind for kind in KINDS}
    singular = word.lower().removesuffix("s")
    if singular not in kinds:
        raise KnnexpError(f"There is no kind of plugin '{word}'. {suggestion(word, kinds)}")
    return kinds[singular]


def components_of(plugin: object) -> list[Component]:
    """Call the hooks of one plugin, and return the components that they offer.

    Each plugin gets a manager of its own, because pluggy's results do not say who gave them.
    """
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    _refuse_idle_hooks(manager, plugin)
    components: list[Component] = []
    for hook, kind in HOOKS.items():
        caller = getattr(manager.hook, hook)
        if not caller.get_hookimpls():
            continue
        # pluggy drops the None of a forgotten `return`. Put it back, so that it is refused.
        hook_results = caller() or [None]
        for offered in hook_results:
            components += _check_components(hook, kind, offered)
    return components


def _refuse_idle_hooks(manager: pluggy.PluginManager, plugin: object) -> None:
    """Refuse a misspelt or unmarked hook, which pluggy would silently never call."""
    callers = manager.get_hookcallers(plugin) or []
    marked_hooks = {caller.name for caller in callers}
    unknown_hooks = marked_hooks - HOOKS.keys()
    if unknown_hooks:
        name = min(unknown_hooks)
        raise KnnexpError(f"There is no hook '{name}'. {suggestion(name, HOOKS)}")
    unmarked_hooks = [name for name in HOOKS.keys() - marked_hooks if hasattr(plugin, name)]
    if unmarked_hooks:
        name = min(unmarked_hooks)
        raise KnnexpError(f"{name}() is not marked as a hook. Put @knnexp.hookimpl above it.")


def _check_components(hook: str, kind: type[Component], offered: object) -> list[Component]:
    """Check that a hook returned a list of its kind of component, with no name twice."""
    wrong_type = f"{hook}() must return a list of knnexp.{kind.__name__}."
    if not isinstance(offered, list | tuple):
        raise KnnexpError(wrong_type)
    if not all(isinstance(component, kind) for component in offered):
        raise KnnexpError(wrong_type)
    name_counts = Counter(component.name for component in offered)
    for name, count in name_counts.items():
        if count > 1:
            raise KnnexpError(f"{hook}() offers the name '{name}' {count} times. Rename one.")
    return list(offered)
