"""Who is compared with whom: matching datasets, and the setting that stands for each side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from knnexp.model.scoring.ranking import as_merit
from knnexp.model.setting import Part
from knnexp.results.best_settings import best_of_each
from knnexp.results.compare.significance import Contestant
from knnexp.results.result import DatasetResult, RunResult
from knnexp.results.store.folder import STAMP


@dataclass(frozen=True)
class Entrant:
    """A setting, with the results that it came from."""

    label: str
    run: str
    dataset: DatasetResult
    setting: int | None  # None for the blend
    tried: int  # how many settings it is the best of

    def validation(self, score: str) -> float:
        if (blend := self.dataset.recommended.blend) and self.setting is None:
            return float(np.float64(blend.scores[score]))
        return float(self.dataset.results(score)["validation"].to_numpy()[self.setting])

    def merit(self, score: str) -> float:
        return float(as_merit(self.validation(score), self.dataset.info.score(score)))

    def contestant(self, score: str) -> Contestant:
        dataset, outcomes = self.dataset, self.dataset.outcomes(self.setting)
        folds = (dataset.blend_folds if self.setting is None else dataset.fold_scores).get(score)
        if folds is not None and self.setting is not None:
            folds = folds[self.setting]
        known = dataset.info.score if score in outcomes.by_row else dataset.info.builtin_scorer
        return Contestant(self.validation(score), folds, outcomes, known(score))


Group = dict[str, DatasetResult]  # one dataset, by the label of each run that has it


def run_labels(records: Sequence[RunResult]) -> list[str]:
    """Each run's name, with its folder's where names repeat, and a number if those do too."""
    names = Counter(record.name for record in records)
    labels = [
        f"{r.name} ({_brief(r.folder)})" if names[r.name] > 1 and r.folder else r.name
        for r in records
    ]
    return _numbered(labels)


def _brief(folder: Path) -> str:
    """A folder that is named after its time goes by the day and the time, to the second."""
    name = folder.resolve().name
    try:
        return f"{datetime.strptime(name, STAMP):%m-%d_%H-%M-%S}"
    except ValueError:
        return name


def _numbered(labels: list[str]) -> list[str]:
    counts = Counter(labels)
    return [f"{label} #{n}" if counts[label] > 1 else label for n, label in enumerate(labels, 1)]


def match_datasets(runs: dict[str, RunResult], by: Part | None) -> dict[str, Group]:
    """Datasets are the same where they have the same name, or else the same labels."""
    groups: list[Group] = []
    lone = by is None and all(len(record.datasets) == 1 for record in runs.values())
    for run, record in runs.items():
        own_names = {dataset.name for dataset in record.datasets}
        for dataset in record.datasets:
            free = [(_first(group), group) for group in groups if run not in group]
            matches = [group for first, group in free if first.name == dataset.name or lone] + [
                group
                for first, group in free
                if first.name not in own_names
                and first.info.fingerprints.labels == dataset.info.fingerprints.labels
            ]
            if matches:
                matches[0][run] = dataset
            else:
                groups.append({run: dataset})
    names = [" / ".join(dict.fromkeys(d.name for d in group.values())) for group in groups]
    return dict(zip(_numbered(names), groups, strict=True))


def _first(group: Group) -> DatasetResult:
    return next(iter(group.values()))


def shared_score(group: Group) -> str | None:
    """The first run's first score that every run has."""
    in_all = (
        s for s in _first(group).info.scores if all(s in d.info.scores for d in group.values())
    )
    return next(in_all, None)


def entrants(group: Group, by: Part | None, score: str) -> list[Entrant]:
    """Each run's model, or the best with each metric (or scaler, or vote)."""
    if by is None:
        return [
            Entrant(run, run, d, None if d.recommended.blend else d.chosen, len(d.like_winner))
            for run, d in group.items()
        ]
    rivals: dict[str, list[Entrant]] = {}
    for run, dataset in group.items():
        results = dataset.results()
        tried = Counter(results[by])
        for label, setting in best_of_each(results, dataset.score, by).items():
            rivals.setdefault(label, []).append(Entrant(label, run, dataset, setting, tried[label]))
    if all(d.info.fingerprints == _first(group).info.fingerprints for d in group.values()):
        return [max(same, key=lambda entrant: entrant.merit(score)) for same in rivals.values()]
    # On other features or folds, one metric is not one contender.
    return [
        replace(entrant, label=f"{label} ({entrant.run})") if len(same) > 1 else entrant
        for label, same in rivals.items()
        for entrant in same
    ]
