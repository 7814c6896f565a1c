"""Settles the table and the setting to predict with, from a run or from a config."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from knnexp.config.experiment import Experiment
from knnexp.config.sources import Data
from knnexp.data.read.loading import load_queries
from knnexp.experiment.prepare import Study, prepare, read_tables
from knnexp.experiment.reload import choose_again, read_again, stored_origin
from knnexp.experiment.runner import Workers, run_experiment
from knnexp.messages import KnnexpError, Notice, listing, suggestion
from knnexp.model.predictor import Predictor
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Component, Metric, Scaler, Vote
from knnexp.plugin.registry import Registry, Spec
from knnexp.results.manifest import Part
from knnexp.results.result import DatasetResult, RunResult

KINDS: dict[Part, type[Component]] = {"scaler": Scaler, "metric": Metric, "vote": Vote}


@dataclass(frozen=True)
class Wanted:
    """What the user asks for. The rest of the setting is the recommended one."""

    dataset: str | None = None
    k: int | None = None
    scaler: Spec | Scaler | None = None
    metric: Spec | Metric | None = None
    vote: Spec | Vote | None = None

    def choices(self, registry: Registry) -> dict[str, Any]:
        given = {part: getattr(self, part) for part in KINDS}
        return {part: registry.choose(KINDS[part], spec) for part, spec in given.items() if spec}

    def among(self, datasets: Sequence[str]) -> int:
        """The number of the dataset that is meant."""
        if self.dataset is None and len(datasets) > 1:
            raise KnnexpError(
                f"There are several datasets: {listing(datasets)}. "
                "Name one with --dataset (in Python, dataset=)."
            )
        if self.dataset is not None and self.dataset not in datasets:
            hint = suggestion(self.dataset, datasets)
            raise KnnexpError(f"There is no dataset '{self.dataset}'. {hint}")
        return 0 if self.dataset is None else datasets.index(self.dataset)


def predictor_from_run(
    record: RunResult,
    wanted: Wanted,
    registry: Registry,
    *,
    studies: Sequence[Study] = (),
    data: Data | None = None,
    jobs: int | None = None,
) -> Predictor:
    """Without the run's `studies`, its table is read again and its components are found by name."""
    number = wanted.among([dataset.name for dataset in record.datasets])
    dataset = record.datasets[number]
    study = studies[number] if studies else None
    choices = wanted.choices(registry)
    notices = []
    for part in KINDS.keys() - choices.keys():
        if study:
            label = getattr(dataset.recommended, part)
            choices[part] = next(c for c in getattr(study.plan, f"{part}s") if c.label == label)
        else:
            choices[part] = _stored_choice(dataset, part, registry)
            notices += _change_of_code(record, dataset.recommended.providers[part], choices[part])
    origin = stored_origin(dataset.info)
    return Predictor(
        study.table if study else read_again(dataset.info, registry, data),
        origin.options,
        k=dataset.recommended.k if wanted.k is None else wanted.k,
        ties=origin.ties,
        seed=origin.seed,
        jobs=jobs,
        notices=list(dict.fromkeys(notices)),
        **choices,
    )


def _stored_choice(dataset: DatasetResult, part: Part, registry: Registry) -> Choice[Any]:
    best = dataset.recommended
    return choose_again(registry, KINDS[part], best.specs[part], best.providers[part])


def _change_of_code(record: RunResult, provider: str, choice: Choice[Any]) -> list[Notice]:
    if choice.origin is None or choice.origin.version == record.manifest.plugins.get(provider):
        return []
    text = (
        f"The plugin '{choice.provider}' has changed since the run, so the run's scores may not "
        "describe these predictions. Run the experiment again to renew them."
    )
    return [Notice(text, warning=True)]


def predictor_from_config(
    experiment: Experiment, wanted: Wanted, rows: Data, workers: Workers
) -> Predictor:
    """Sweeps, writing nothing, unless the config and `wanted` together come to one setting."""
    config = experiment.config
    source = experiment.sources[wanted.among([source.name for source in experiment.sources])]
    listed = {part: getattr(experiment, f"{part}s") for part in KINDS}
    choices: dict[str, Any] = {part: only[0] for part, only in listed.items() if len(only) == 1}
    choices |= wanted.choices(experiment.registry)
    k = wanted.k
    if k is None and config.k != "auto" and len(config.k) == 1:
        k = config.k[0]
    if k is not None and len(choices) == len(KINDS):
        table, _ = read_tables(experiment, source)
        return Predictor(
            table,
            source.options,
            k=k,
            ties=config.ties,
            seed=config.seed,
            jobs=workers.jobs,
            notices=table.notices,
            **choices,
        )
    (study,) = prepare(experiment, [source])
    load_queries(rows, study.table.schema, source.options)  # a bad file must not cost a sweep
    record = run_experiment(experiment, [study], workers, extras=False)
    predictor = predictor_from_run(
        record, wanted, experiment.registry, studies=[study], jobs=workers.jobs
    )
    predictor.notices += record.datasets[0].info.notices
    return predictor
