"""Lists what is not the same in some runs' configs, data and plugins."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from knnexp.messages import listing
from knnexp.results.compare.format import Difference
from knnexp.results.result import DatasetResult, RunResult

ABSENT = "(not set)"


def differences(
    runs: Mapping[str, RunResult], datasets: Mapping[str, Mapping[str, DatasetResult]]
) -> list[Difference]:
    """Find the differences. `datasets` has, for each matched dataset, its result in each run."""
    listed = _differing("config", [config_values(run) for run in runs.values()])
    for name, by_run in datasets.items():
        if len(by_run) < len(runs):
            facts = [{"dataset": "present" if run in by_run else "absent"} for run in runs]
        else:
            columns = [{c.name for c in dataset.info.table.features} for dataset in by_run.values()]
            facts = [_facts(by_run[run], set.intersection(*columns)) for run in runs]
        prefix = f"{name}: " if len(datasets) > 1 else ""
        prefixed = [{prefix + key: text for key, text in one.items()} for one in facts]
        listed += _differing("data", prefixed)
    versions = [{"knnexp": run.manifest.version, **run.manifest.plugins} for run in runs.values()]
    return listed + _differing("plugins", versions)


def config_values(run: RunResult) -> dict[str, str]:
    """Flatten a run's config, apart from its name, into keys such as `validation.folds`."""
    return {key: text for key, text in _flattened(run.manifest.config) if key != "name"}


def _differing(section: str, facts_by_run: Sequence[Mapping[str, str]]) -> list[Difference]:
    keys = dict.fromkeys(key for facts in facts_by_run for key in facts)
    rows = {key: [facts.get(key, ABSENT) for facts in facts_by_run] for key in keys}
    return [
        Difference(section=section, key=key, values=values)
        for key, values in rows.items()
        if len(set(values)) > 1
    ]


def _facts(dataset: DatasetResult, shared_columns: set[str]) -> dict[str, str]:
    info = dataset.info
    extra_columns = [c.name for c in info.table.features if c.name not in shared_columns]
    return {
        "rows": f"{info.rows:,}",
        "target": info.table.target,
        "columns not in every run": listing(extra_columns) or "none",
        "validation": info.splits.description,
        **{f"{part} fingerprint": digest for part, digest in info.fingerprints},
    }


def _flattened(content: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(content, dict):
        for name, inner in content.items():
            yield from _flattened(inner, f"{key}.{name}" if key else name)
    elif key == "datasets" and isinstance(content, list):
        for number, inner in enumerate(content):
            yield from _flattened(inner, f"{key}.{number}")
    elif content not in (None, []):
        yield key, _spelled(content)


def _spelled(content: Any) -> str:
    """Write a value as a config would, with a run of whole numbers as `1..9`."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return json.dumps(content, ensure_ascii=False)
    are_integers = len(content) > 2 and all(type(entry) is int for entry in content)
    if are_integers and all(after == before + 1 for before, after in pairwise(content)):
        return f"{content[0]}..{content[-1]}"
    return ", ".join(map(_spelled, content))
