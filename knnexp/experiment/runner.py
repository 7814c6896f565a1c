"""Runs an experiment: for each dataset the sweep, the choice of a model, and the extras."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from knnexp.data.folds import TINY_ROWS, default_folds
from knnexp.experiment.build_result import Extras, dataset_result, run_result
from knnexp.experiment.config.experiment import Experiment, written
from knnexp.experiment.inspection.config_predictions import predict_config_rows
from knnexp.experiment.inspection.diagnostics import diagnose_model
from knnexp.experiment.inspection.inspected_model import InspectedModel
from knnexp.experiment.inspection.references import (
    compare_with_references,
    fitting_references,
    folds_to_fit,
)
from knnexp.experiment.prepare import PreparedDataset
from knnexp.experiment.selection.select_model import select_model
from knnexp.experiment.sweep.baseline import baseline
from knnexp.experiment.sweep.execute import run_sweep
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult
from knnexp.experiment.sweep.worker import MAX_CACHED_FITS
from knnexp.messages import joined
from knnexp.model.fitting.searcher import SharedCache
from knnexp.model.setting import Model
from knnexp.results.format.manifest import OtherFigure
from knnexp.results.result import DatasetResult, RunResult
from knnexp.utils.blas import one_blas_thread
from knnexp.utils.number_format import finite_or_none

Progress = Callable[[str, int, int], None]  # a dataset's name, its finished tasks, all its tasks

# What shuffled folds hold the score for, by the method that was used in their place.
SHUFFLING_ASSUMES = {
    "group": "the same subjects",
    "time": "the same period",
    "blocks": "the same runs or subjects",
}


@dataclass(frozen=True)
class Workers:
    """Where the tasks run. This changes no result."""

    jobs: int
    client: Any = None  # a Dask client, or a scheduler's address
    progress: Progress | None = None
    saved: Path | None = None  # a folder for finished tasks

    def sweep(self, name: str, plan: Plan) -> tuple[FoldFitter, SweepResult]:
        """Run a plan's sweep. The fitter that comes with the result remembers what was learnt."""
        fitter = FoldFitter(plan, self.jobs, SharedCache(MAX_CACHED_FITS))
        sweep = run_sweep(
            plan,
            jobs=self.jobs,
            client=self.client,
            saved=self.saved,
            fits=fitter.cache,
            progress=partial(self.progress, name) if self.progress else None,
        )
        return fitter, sweep


def run_experiment(
    experiment: Experiment, datasets: Sequence[PreparedDataset], workers: Workers, *, report: bool
) -> RunResult:
    """Run every dataset of an experiment. `report` adds what only the report shows."""
    with one_blas_thread():
        results = [_run_dataset(experiment, prepared, workers, report) for prepared in datasets]
    registry = experiment.registry
    config = _resolved_config(experiment, datasets)
    return run_result(config, results, registry.versions(), registry.notices)


def _run_dataset(
    experiment: Experiment, prepared: PreparedDataset, workers: Workers, report: bool
) -> DatasetResult:
    plan = prepared.plan
    data = prepared.data
    asked_references = experiment.config.references
    reference_folds = {}
    if asked_references != "auto" or (report and len(data.table) > TINY_ROWS):
        reference_folds = folds_to_fit(plan, asked_references)

    with fitting_references(plan, reference_folds, workers.jobs) as wait_for_references:
        fitter, sweep = workers.sweep(prepared.name, plan)
        selection = select_model(fitter, sweep, prepared.select)
        model = selection.used.model
        held_out = selection.used.held_out or []
        if not held_out and (report or reference_folds):
            n_folds = max([1, *reference_folds.values()])
            repeats = math.ceil(n_folds / plan.folds.per_repeat)
            held_out = fitter.held_out_predictions(model, repeats)
        baselines = baseline(plan)
        diagnostics = None
        if report:
            inspected = InspectedModel(fitter, model, held_out[0], baselines[plan.scores[0].name])
            diagnostics = diagnose_model(inspected, prepared, selection, sweep)
        config_predictions = predict_config_rows(fitter, model, prepared.queries)
        shuffled = _score_on_shuffled_folds(fitter, model) if data.dependence else None
        cautious = _score_without_suspects(prepared, workers)
        references, reference_notices = compare_with_references(
            plan, wait_for_references(), reference_folds, held_out, selection.used
        )

    extras = Extras(
        baselines=baselines,
        held_out=held_out[0] if held_out else None,
        diagnostics=diagnostics,
        config_predictions=config_predictions,
        shuffled=shuffled,
        cautious=cautious,
        references=references,
        notices=[*sweep.notices, *reference_notices],
    )
    return dataset_result(experiment, prepared, fitter, sweep, selection, extras)


def _score_on_shuffled_folds(fitter: FoldFitter, model: Model) -> OtherFigure | None:
    """Score the model on shuffled folds, where the run's own folds are of another kind."""
    plan = fitter.plan
    folds = default_folds(plan.table, plan.seed, leave_one_out=False)
    shuffled_fitter = FoldFitter(replace(plan, folds=folds), fitter.jobs)
    (predictions,) = shuffled_fitter.held_out_predictions(model, repeats=1)
    score = finite_or_none(plan.scores[0].of_rows(predictions))
    if score is None:
        return None
    assumed = SHUFFLING_ASSUMES[plan.folds.method]
    terms = f"on shuffled folds, which holds only for more rows of {assumed}"
    return OtherFigure(value=score, terms=terms)


def _score_without_suspects(prepared: PreparedDataset, workers: Workers) -> OtherFigure | None:
    """Run the sweep again without the columns that may give the target away, if there are any."""
    if not prepared.data.suspect:
        return None
    columns = prepared.data.suspect.columns
    table = prepared.plan.table.without_columns(columns)
    fitter, sweep = workers.sweep(prepared.name, replace(prepared.plan, table=table, train_rows=0))
    used = select_model(fitter, sweep, prepared.select).used
    terms = joined(map(repr, columns))
    return OtherFigure(value=used.expected, interval=used.correction.interval, terms=terms)


def _resolved_config(experiment: Experiment, datasets: Sequence[PreparedDataset]) -> dict[str, Any]:
    """Return the config, with the defaults that the tables settled if all of them agree."""
    first, *others = map(settled_keys, datasets)
    all_agree = all(other == first for other in others)
    return experiment.resolved() | (first if all_agree else {})


def settled_keys(prepared: PreparedDataset) -> dict[str, Any]:
    """Return the config keys whose defaults depend on the table."""
    plan = prepared.plan
    return {
        "metrics": written(plan.metrics),
        "scalers": written(plan.scalers),
        "votes": written(plan.votes),
        "scores": written([scorer.choice for scorer in plan.scores]),
        "select": prepared.select,
    }
