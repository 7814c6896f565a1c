"""Every component on offer, and the way from a name in a config to one of them."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic

from knnexp.messages import KnnexpError, Notice, suggestion
from knnexp.plugins.adapters import as_component
from knnexp.plugins.choice import C, Choice, make_choice
from knnexp.plugins.components import Component
from knnexp.plugins.labels import read_label
from knnexp.plugins.providers import Provider

BUILTIN = "builtin"
MAX_SWEPT_SETTINGS = 10_000  # the most combinations of one component's swept options

Spec = str | Mapping[str, Any]


@dataclass(frozen=True)
class Entry(Generic[C]):
    """A component and the plugin that offers it."""

    component: C
    provider: Provider

    @property
    def full_name(self) -> str:
        """The name that stays unambiguous when two plugins claim the short one."""
        return f"{self.provider.name}/{self.component.name}"


class Registry:
    """Loads plugins, and finds their components by name.

    A broken plugin is an error if it is `required`, and otherwise a notice.
    """

    def __init__(self, required: Iterable[Provider], optional: Iterable[Provider] = ()) -> None:
        self.notices: list[Notice] = []  # a line for each broken plugin
        self.failures: list[str] = []  # the same plugins, with their tracebacks
        self._providers: dict[str, Provider] = {}
        self._entries: list[Entry[Component]] = []
        for provider in required:
            self._add(provider)
        for provider in optional:
            try:
                self._add(provider)
            except KnnexpError as error:
                self._note_failure(provider, str(error))

    def entries(self, kind: type[C]) -> list[Entry[C]]:
        """List the components of one kind, in the order of their plugins."""
        return [
            Entry(entry.component, entry.provider)
            for entry in self._entries
            if isinstance(entry.component, kind)
        ]

    def names(self, kind: type[Component]) -> list[str]:
        """Name each of `entries(kind)`, as `provider/name` where two plugins use the same name."""
        entries = self.entries(kind)
        name_counts = Counter(entry.component.name for entry in entries)
        names = []
        for entry in entries:
            is_unique = name_counts[entry.component.name] == 1
            names.append(entry.component.name if is_unique else entry.full_name)
        return names

    def versions(self) -> dict[str, str]:
        """Return each plugin's version, or the hash of a loose file."""
        return {name: provider.version for name, provider in self._providers.items()}

    def choose(self, kind: type[C], spec: Spec | C) -> Choice[C]:
        """Choose one component by a name, a label, a mapping of `name` and options, or itself."""
        spec = as_component(kind, spec)
        if isinstance(spec, kind):
            return make_choice(spec, {"name": spec.name}, None)
        mapping = _as_mapping(kind, spec)
        entry, name = self._find(kind, mapping["name"])
        swept_options = _swept_options(mapping)
        if swept_options:
            option = next(iter(swept_options))
            raise KnnexpError(f"Only one {kind.kind} can be used here. Give '{option}' one value.")
        return make_choice(entry.component, {**mapping, "name": name}, entry.provider)

    def expand(self, kind: type[C], spec: Spec | C) -> list[Choice[C]]:
        """Choose as `choose` does, once for each combination of the `{sweep: [...]}` options."""
        spec = as_component(kind, spec)
        if isinstance(spec, kind):
            return [self.choose(kind, spec)]
        mapping = _as_mapping(kind, spec)
        entry, name = self._find(kind, mapping["name"])
        swept_options = _swept_options(mapping)
        count = math.prod(len(values) for values in swept_options.values())
        if count > MAX_SWEPT_SETTINGS:
            raise KnnexpError(
                f"The options of the {kind.kind} '{name}' come to {count:,} settings, and the "
                f"limit is {MAX_SWEPT_SETTINGS:,}. Sweep fewer values."
            )
        choices_by_label = {}  # a value that is listed twice gives one choice
        for values in itertools.product(*swept_options.values()):
            combination = dict(zip(swept_options, values, strict=True))
            full_spec = {**mapping, **combination, "name": name}
            choice = make_choice(entry.component, full_spec, entry.provider)
            choices_by_label[choice.label] = choice
        return list(choices_by_label.values())

    def _add(self, provider: Provider) -> None:
        components = provider.components()
        if provider.name in self._providers:
            # Named after its code, so that the name does not depend on what else is loaded.
            provider = replace(provider, name=f"{provider.name}-{provider.fingerprint[:6]}")
        if components:
            self._providers[provider.name] = provider
            self._entries += [Entry(component, provider) for component in components]

    def _note_failure(self, provider: Provider, failure: str) -> None:
        self.failures.append(failure)
        cause = failure.splitlines()[-1].rstrip(".")
        self.notices.append(
            Notice(f"The installed plugin '{provider.name}' is broken and was left out: {cause}.")
        )

    def _find(self, kind: type[C], wanted: str) -> tuple[Entry[C], str]:
        """Find the one entry with this short or full name, and the name to show for it."""
        names = self.names(kind)
        matches = [
            (entry, name)
            for entry, name in zip(self.entries(kind), names, strict=True)
            if wanted in (entry.component.name, entry.full_name)
        ]
        if len(matches) > 1:
            alternatives = " or ".join(f"'{name}'" for _, name in matches)
            raise KnnexpError(
                f"Several plugins offer a {kind.kind} '{wanted}'. Write {alternatives}."
            )
        if not matches:
            lines = [f"There is no {kind.kind} '{wanted}'. {suggestion(wanted, names)}"]
            if self.failures:
                lines += ["It may belong to a plugin that is broken.", *self.failures]
            raise KnnexpError("\n".join(lines))
        return matches[0]


def _as_mapping(kind: type[Component], spec: object) -> Mapping[str, Any]:
    if isinstance(spec, str):
        return read_label(spec)
    if isinstance(spec, Mapping) and isinstance(spec.get("name"), str):
        return spec
    raise KnnexpError(
        f"A {kind.kind} is given by its name, as {{name: ..., option: value}}, or in Python as a "
        f"knnexp.{kind.__name__}; not as {spec!r}."
    )


def _swept_options(spec: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Collect the values of each option that is written as `{sweep: [...]}`."""
    swept_options = {}
    for key, option in spec.items():
        if not isinstance(option, Mapping) or "sweep" not in option:
            continue
        values = option["sweep"]
        if len(option) > 1 or not isinstance(values, list | tuple) or not values:
            raise KnnexpError(f"To sweep '{key}', list its values: {{sweep: [1, 2, 3]}}.")
        swept_options[key] = list(values)
    return swept_options
