"""What is not the same in some runs' configs, data and plugins."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from knnexp.messages import listing
from knnexp.results.compare.compare_format import Difference
from knnexp.results.compare.contenders import Group
from knnexp.results.result import DatasetResult, RunResult

ABSENT = "(not set)"


def differences(runs: Mapping[str, RunResult], groups: Mapping[str, Group]) -> list[Difference]:
    manifests = [record.manifest for record in runs.values()]
    configs = [{k: v for k, v in _flat(m.config) if k != "name"} for m in manifests]
    found = _differing("config", configs)
    for name, group in groups.items():
        prefix = f"{name}: " if len(groups) > 1 else ""
        columns = [{column.name for column in d.info.table.features} for d in group.values()]
        in_all = set.intersection(*columns)
        facts = [_facts(group[run], in_all) if run in group else {} for run in runs]
        if len(group) < len(runs):
            facts = [{"dataset": "present" if own else "absent"} for own in facts]
        found += _differing("data", [{prefix + k: v for k, v in own.items()} for own in facts])
    return found + _differing("plugins", [{"knnexp": m.version, **m.plugins} for m in manifests])


def _differing(section: str, runs: Sequence[Mapping[str, str]]) -> list[Difference]:
    keys = dict.fromkeys(key for run in runs for key in run)
    rows = {key: [run.get(key, ABSENT) for run in runs] for key in keys}
    return [
        Difference(section=section, key=key, values=values)
        for key, values in rows.items()
        if len(set(values)) > 1
    ]


def _facts(dataset: DatasetResult, in_all: set[str]) -> dict[str, str]:
    info = dataset.info
    own = [column.name for column in info.table.features if column.name not in in_all]
    return {
        "rows": f"{info.rows:,}",
        "target": info.table.target,
        "columns not in every run": listing(own) or "none",
        "validation": info.splits.description,
        **{f"{part} fingerprint": value for part, value in info.fingerprints},
    }


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Nested keys as `validation.folds`, each with its value in the config's own spelling."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flat(inner, f"{key}.{name}" if key else name)
    elif key == "datasets" and isinstance(value, list):
        for number, inner in enumerate(value):
            yield from _flat(inner, f"{key}.{number}")
    elif value not in (None, []):
        yield key, _spelled(value)


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return value
    if not isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    whole = len(value) > 2 and all(type(item) is int for item in value)
    if whole and all(after == before + 1 for before, after in pairwise(value)):
        return f"{value[0]}..{value[-1]}"
    return ", ".join(map(_spelled, value))
