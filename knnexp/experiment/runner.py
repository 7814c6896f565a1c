"""Sweeps an experiment's datasets, and stores the run."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from knnexp.config.experiment import Experiment, written
from knnexp.config.yaml_writer import to_yaml
from knnexp.data.table import fingerprint
from knnexp.engine.threads import usable_cores
from knnexp.experiment.build_result import build_record, record_dataset
from knnexp.experiment.prepare import Study
from knnexp.experiment.reload import origin_of
from knnexp.results.folder import CONFIG_FILE, experiment_folder, new_run_folder, save
from knnexp.results.result import DatasetResult, RunResult
from knnexp.sweep.execute import run_sweep

Progress = Callable[[str, int, int], None]  # a dataset's name, its finished tasks, all its tasks


@dataclass(frozen=True)
class Workers:
    """Where the tasks run. This changes no result."""

    jobs: int | None = None
    client: Any = None  # a Dask client, or a scheduler's address
    progress: Progress | None = None


def run_experiment(
    experiment: Experiment,
    studies: Sequence[Study],
    workers: Workers,
    *,
    extras: bool,
    saved: Path | None = None,
) -> RunResult:
    """Sweep each study. `extras` adds the diagnostics that the report draws."""
    datasets = [_sweep(experiment, study, workers, extras, saved) for study in studies]
    registry = experiment.registry
    config = _resolved(experiment, studies)
    return build_record(config, datasets, registry.versions(), registry.notices)


def run_and_store(
    experiment: Experiment,
    studies: Sequence[Study],
    workers: Workers,
    out: Path | None,
    *,
    report: bool,
) -> RunResult:
    """As `conduct`, into a run folder. The same call after an interruption goes on from there."""
    folder = new_run_folder(experiment.name, out)
    # Named after the config, so that a run that ends removes no other run's saved work.
    key = fingerprint(experiment.resolved())
    saved = (out or experiment_folder(experiment.name)) / f".unfinished-{key}"
    record = run_experiment(experiment, studies, workers, extras=report, saved=saved)
    save(record, folder, partial(_draw, record, page=report))
    shutil.rmtree(saved, ignore_errors=True)
    return record


def _sweep(
    experiment: Experiment, study: Study, workers: Workers, extras: bool, saved: Path | None
) -> DatasetResult:
    source = study.source
    sweep = run_sweep(
        study.plan,
        jobs=workers.jobs,
        client=workers.client,
        saved=saved,
        progress=partial(workers.progress, source.name) if workers.progress else None,
    )
    return record_dataset(
        source.name,
        source.path,
        study.plan,
        sweep,
        test=study.test,
        queries=study.queries,
        select=experiment.config.select,
        notices=study.notices,
        extras=extras,
        jobs=workers.jobs or usable_cores(),
        origin=origin_of(experiment, source, study.table).model_dump(
            mode="json", exclude_unset=True
        ),
    )


def _resolved(experiment: Experiment, studies: Sequence[Study]) -> dict[str, Any]:
    """The config, with the defaults that the tables settled wherever all of them agree."""
    config = experiment.resolved()
    for key in ("metrics", "scalers", "votes", "scores"):
        chosen = [getattr(study.plan, key) for study in studies]
        first, *others = [list(c) if key == "scores" else written(c) for c in chosen]
        if all(other == first for other in others):
            config[key] = first
    return config


def _draw(record: RunResult, folder: Path, *, page: bool) -> None:
    from knnexp.report.write import write_report  # matplotlib is slow to import

    write_report(record, folder, page=page)
    (folder / CONFIG_FILE).write_text(to_yaml(record.manifest.config), encoding="utf-8")
