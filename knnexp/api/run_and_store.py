"""Runs an experiment into a run folder, with its report."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.paths import relative_path, with_paths_changed
from knnexp.experiment.config.yaml_writer import to_yaml
from knnexp.experiment.prepare import PreparedDataset
from knnexp.experiment.runner import run_experiment
from knnexp.experiment.workers import Workers
from knnexp.results.result import RunResult
from knnexp.results.store.folder import CONFIG_FILE, experiment_folder, new_run_folder, save
from knnexp.results.store.spreadsheet import save_csv
from knnexp.results.store.storage import PREDICTIONS_FILE, prediction_frames
from knnexp.utils.hashing import fingerprint


def run_and_store(
    experiment: Experiment,
    datasets: Sequence[PreparedDataset],
    workers: Workers,
    out: Path | None,
    *,
    report: bool,
) -> RunResult:
    """Run an experiment and store it. After an interruption, the same call goes on from there."""
    folder = new_run_folder(experiment.name, out)
    # Named after the config, so that a run that ends removes no other run's saved work.
    config_hash = fingerprint(experiment.resolved())
    saved_tasks = (out or experiment_folder(experiment.name)) / f".unfinished-{config_hash}"
    workers = replace(workers, saved=saved_tasks)
    result = run_experiment(experiment, datasets, workers, report=report)
    save(result, folder, partial(_write_extras, result, folder.resolve(), report=report))
    shutil.rmtree(saved_tasks, ignore_errors=True)
    return result


def _write_extras(result: RunResult, destination: Path, folder: Path, *, report: bool) -> None:
    """Write the files of a run folder that are for people, and are never read back as data.

    They are written into `folder`, which then becomes `destination`.
    """
    from knnexp.report.write import write_report

    if report:
        held_out = {d.name: d.held_out for d in result.datasets if d.held_out}
        save_csv(prediction_frames(held_out), folder / PREDICTIONS_FILE)
    write_report(result, folder, page=report)
    config = with_paths_changed(result.manifest.config, partial(relative_path, destination))
    (folder / CONFIG_FILE).write_text(to_yaml(config), encoding="utf-8")
