"""Sweeps an experiment's datasets, and stores the run."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from knnexp.data.folds import TINY_ROWS, shuffled_auto
from knnexp.experiment.build_result import dataset_result, run_result
from knnexp.experiment.config.experiment import Experiment, written
from knnexp.experiment.config.yaml_writer import to_yaml
from knnexp.experiment.inspection.config_predictions import held_out_frames, predict_asked
from knnexp.experiment.inspection.diagnostics import diagnostics
from knnexp.experiment.inspection.references import fitting_references, folds_to_fit, judge
from knnexp.experiment.inspection.subject import Subject
from knnexp.experiment.prepare import Prepared
from knnexp.experiment.selection.select_model import choose_model
from knnexp.experiment.sweep.execute import run_sweep
from knnexp.experiment.sweep.held_out import FoldModels
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult
from knnexp.experiment.sweep.worker import FITS_KEPT
from knnexp.messages import joined
from knnexp.model.fitting.searcher import SharedCache
from knnexp.model.setting import Model
from knnexp.results.format.manifest import OtherFigure
from knnexp.results.result import DatasetResult, RunResult
from knnexp.results.store.folder import CONFIG_FILE, experiment_folder, new_run_folder, save
from knnexp.results.store.spreadsheet import save_csv
from knnexp.results.store.storage import PREDICTIONS_FILE, prediction_frames
from knnexp.utils.blas import one_blas_thread
from knnexp.utils.hashing import fingerprint
from knnexp.utils.number_format import finite_or_none

Progress = Callable[[str, int, int], None]  # a dataset's name, its finished tasks, all its tasks


@dataclass(frozen=True)
class Workers:
    """Where the tasks run. This changes no result."""

    jobs: int
    client: Any = None  # a Dask client, or a scheduler's address
    progress: Progress | None = None
    saved: Path | None = None  # a folder for finished tasks

    def sweep(self, name: str, plan: Plan) -> tuple[FoldModels, SweepResult]:
        models = FoldModels(plan, SharedCache(FITS_KEPT), self.jobs)
        progress = partial(self.progress, name) if self.progress else None
        keys = {"jobs": self.jobs, "client": self.client, "saved": self.saved, "fits": models.fits}
        return models, run_sweep(plan, progress=progress, **keys)


def run_experiment(
    experiment: Experiment, prepared: Sequence[Prepared], workers: Workers, *, report: bool
) -> RunResult:
    """`report` adds what only the report shows."""
    with one_blas_thread():
        datasets = [_run_dataset(experiment, own, workers, report) for own in prepared]
    registry = experiment.registry
    return run_result(
        _resolved(experiment, prepared), datasets, registry.versions(), registry.notices
    )


def run_and_store(
    experiment: Experiment,
    prepared: Sequence[Prepared],
    workers: Workers,
    out: Path | None,
    *,
    report: bool,
) -> RunResult:
    """Into a run folder. The same call after an interruption goes on from there."""
    folder = new_run_folder(experiment.name, out)
    # Named after the config, so that a run that ends removes no other run's saved work.
    key = fingerprint(experiment.resolved())
    saved = (out or experiment_folder(experiment.name)) / f".unfinished-{key}"
    # matplotlib is slow to import, and the sweep's kernels leave Python free for that.
    Thread(target=import_module, args=["knnexp.report.write"]).start()
    result = run_experiment(experiment, prepared, replace(workers, saved=saved), report=report)
    save(result, folder, partial(_write_extras, result, report=report))
    shutil.rmtree(saved, ignore_errors=True)
    return result


def _run_dataset(
    experiment: Experiment, prepared: Prepared, workers: Workers, report: bool
) -> DatasetResult:
    plan, data, asked = prepared.plan, prepared.data, experiment.config.references
    wants_others = asked != "auto" or (report and len(data.table) > TINY_ROWS)
    folds_of = folds_to_fit(plan, asked) if wants_others else {}
    with fitting_references(plan, folds_of, workers.jobs) as other_models:
        models, sweep = workers.sweep(prepared.name, plan)
        chosen = choose_model(models, sweep, prepared.select)
        dataset = dataset_result(experiment, prepared, models, sweep, chosen)
        info, model, answers = dataset.info, chosen.used.model, chosen.used.answers
        if folds_of and not answers:
            answers = models.answers(model, -(-max(*folds_of.values(), 1) // plan.folds.per_repeat))
        subject = Subject(models, model, answers[0] if answers else None)
        if prepared.queries:
            info.predictions = predict_asked(subject, prepared.queries)
        if data.dependence:
            info.shuffled = _on_shuffled_folds(models, model)
        if data.suspect:
            info.cautious = _without(prepared, data.suspect.columns, workers)
        if report:
            held_out = data.source.test if plan.folds.method == "test" else data.source.path
            file = held_out if isinstance(held_out, Path) else None
            dataset.diagnostics = diagnostics(
                subject, dataset, sweep.out_of_fold, prepared.queries, file
            )
        if answers and folds_of:
            found = judge(plan, other_models(), folds_of, answers, dataset.recommended, info.splits)
            info.reference_tests, notices = found
            info.references = {reference.name: reference.score for reference in found[0]}
            info.notices += notices
    dataset.predictions = partial(held_out_frames, subject.without_fits())
    return dataset


def _on_shuffled_folds(models: FoldModels, model: Model) -> OtherFigure | None:
    plan = models.plan
    shuffled = models.on(shuffled_auto(plan.table, plan.seed, leave_one_out=False))
    (answers,) = shuffled.answers(model, 1)
    same = {
        "group": "the same subjects",
        "time": "the same period",
        "blocks": "the same runs or subjects",
    }
    terms = f"on shuffled folds, which holds only for more rows of {same[plan.folds.method]}"
    value = finite_or_none(plan.scores[0].of_rows(answers.predicted))
    return None if value is None else OtherFigure(value=value, terms=terms)


def _without(prepared: Prepared, columns: list[str], workers: Workers) -> OtherFigure:
    """What the same experiment would promise if those columns were left out."""
    plan = prepared.plan
    lesser = replace(plan, table=plan.table.without_columns(columns), train_rows=0)
    models, sweep = workers.sweep(prepared.name, lesser)
    chosen = choose_model(models, sweep, prepared.select)
    corrected, interval, _ = vars(chosen.used.correction).values()
    value = chosen.results["validation"].iat[chosen.setting] if corrected is None else corrected
    return OtherFigure(value=value, interval=interval, terms=joined(map(repr, columns)))


def _resolved(experiment: Experiment, prepared: Sequence[Prepared]) -> dict[str, Any]:
    """The config, with the defaults that the tables settled if all of them agree."""
    first, *others = (settled(own) for own in prepared)
    return experiment.resolved() | (first if all(other == first for other in others) else {})


def settled(prepared: Prepared) -> dict[str, Any]:
    plan = prepared.plan
    grid = {key: written(getattr(plan, key)) for key in ("metrics", "scalers", "votes")}
    return grid | {"scores": written([s.choice for s in plan.scores]), "select": prepared.select}


def _write_extras(result: RunResult, folder: Path, *, report: bool) -> None:
    from knnexp.report.write import write_report

    if report:
        save_csv(prediction_frames(result), folder / PREDICTIONS_FILE)
    write_report(result, folder, page=report)
    (folder / CONFIG_FILE).write_text(to_yaml(result.manifest.config), encoding="utf-8")
