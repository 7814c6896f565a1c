"""Names the runs of a comparison, and matches their datasets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from knnexp.model.setting import Part
from knnexp.plugins.builtin import load_builtins
from knnexp.plugins.labels import read_label
from knnexp.plugins.registry import BUILTIN
from knnexp.results.compare.differences import ABSENT, config_values
from knnexp.results.result import DatasetResult, RunResult
from knnexp.results.store.folder import STAMP

SameDataset = dict[str, DatasetResult]  # one dataset, by the label of each run that has it
MAX_KEYS_IN_A_LABEL = 3


def run_labels(runs: Sequence[RunResult]) -> list[str]:
    """Label each run by its name, and runs of one name by what differs between them."""
    places_by_name = defaultdict(list)
    for place, run in enumerate(runs):
        places_by_name[run.name].append(place)
    labels = [run.name for run in runs]
    for name, places in places_by_name.items():
        if len(places) == 1:
            continue
        distinctions = _distinctions([runs[place] for place in places])
        for place, distinction in zip(places, distinctions, strict=True):
            if distinction:
                is_only_name = len(places_by_name) == 1
                labels[place] = distinction if is_only_name else f"{name} ({distinction})"
    return _numbered(labels)


def _distinctions(runs: list[RunResult]) -> list[str]:
    """Describe each run by the fewest keys that tell the runs apart, or else by its folder."""
    facts = [config_values(run) | _plugin_editions(run, runs) for run in runs]
    keys = list(dict.fromkeys(key for run_facts in facts for key in run_facts))

    def describe(some_keys: list[str]) -> list[str]:
        return [
            ", ".join(f"{key}={run_facts.get(key, ABSENT)}" for key in some_keys)
            for run_facts in facts
        ]

    def usefulness(some_keys: list[str]) -> tuple[int, int]:
        descriptions = describe(some_keys)
        return len(set(descriptions)), -max(map(len, descriptions))

    chosen_keys: list[str] = []
    for _ in range(MAX_KEYS_IN_A_LABEL):
        best_keys = max(([*chosen_keys, key] for key in keys), key=usefulness)
        if usefulness(best_keys)[0] > usefulness(chosen_keys)[0]:
            chosen_keys = best_keys
    descriptions = describe(chosen_keys)
    counts = Counter(descriptions)
    return [
        ", ".join(filter(None, [description, _folder_name(run)]))
        if counts[description] > 1
        else description
        for description, run in zip(descriptions, runs, strict=True)
    ]


def _plugin_editions(run: RunResult, runs: Sequence[RunResult]) -> dict[str, str]:
    return {name: _edition(name, run, runs) for name in run.manifest.plugins}


def _edition(plugin: str, run: RunResult, runs: Sequence[RunResult]) -> str:
    """Name the run's version of a plugin by its age among the runs' versions: v1, v2 and so on."""
    oldest_first = sorted((other.manifest for other in runs), key=lambda one: one.created)
    versions = list(dict.fromkeys(m.plugins[plugin] for m in oldest_first if plugin in m.plugins))
    return f"v{versions.index(run.manifest.plugins[plugin]) + 1}"


def versioned_label(label: str, part: Part, run: RunResult, runs: Sequence[RunResult]) -> str:
    """Add the version to a component's label, if the runs have several versions of its plugin."""
    plugin = _provider(label, part, run)
    if plugin is None or plugin == BUILTIN:
        return label
    users = [other for other in runs if _provider(label, part, other) == plugin]
    if len({other.manifest.plugins[plugin] for other in users}) == 1:
        return label
    return f"{label} {_edition(plugin, run, users)}"


def _provider(label: str, part: Part, run: RunResult) -> str | None:
    """Find the plugin that a component came from, as far as the run tells."""
    plugins = run.manifest.plugins
    for info in run.manifest.datasets:
        if provider := info.providers.get(part, {}).get(label):
            return provider if provider in plugins else None
    # Earlier releases did not store it. The names, or there being only one plugin, may tell.
    prefix, _, name = read_label(label)["name"].rpartition("/")
    if not prefix and (part, name) in load_builtins():
        return BUILTIN
    others = [plugin for plugin in plugins if plugin != BUILTIN]
    candidates = [plugin for plugin in others if plugin in (prefix, name)] or others
    return candidates[0] if len(candidates) == 1 else None


def _folder_name(run: RunResult) -> str:
    """Name a run's folder. One that is named after its time goes by the day and the time."""
    if run.folder is None:
        return ""
    name = run.folder.resolve().name
    try:
        return f"{datetime.strptime(name, STAMP):%m-%d_%H-%M-%S}"
    except ValueError:
        return name


def _numbered(labels: list[str]) -> list[str]:
    """Add its place to each label that is not unique."""
    counts = Counter(labels)
    return [f"{label} #{n}" if counts[label] > 1 else label for n, label in enumerate(labels, 1)]


def match_datasets(runs: dict[str, RunResult], by: Part | None) -> dict[str, SameDataset]:
    """Group the runs' datasets: those with the same name, or else the same labels, are one.

    Runs that have one dataset each are always set against each other, unless `by` is given.
    """
    groups: list[SameDataset] = []
    match_any = by is None and all(len(run.datasets) == 1 for run in runs.values())
    for label, run in runs.items():
        names_in_run = {dataset.name for dataset in run.datasets}
        for dataset in run.datasets:
            by_name = []
            by_labels = []
            for group in groups:
                first = next(iter(group.values()))
                has_same_labels = first.info.fingerprints.labels == dataset.info.fingerprints.labels
                if label in group:
                    continue
                if match_any or first.name == dataset.name:
                    by_name.append(group)
                elif has_same_labels and first.name not in names_in_run:
                    by_labels.append(group)
            if matches := by_name + by_labels:
                matches[0][label] = dataset
            else:
                groups.append({label: dataset})
    names = [" / ".join(dict.fromkeys(d.name for d in group.values())) for group in groups]
    return dict(zip(_numbered(names), groups, strict=True))
