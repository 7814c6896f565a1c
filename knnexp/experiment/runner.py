"""Runs an experiment: for each dataset the sweep, the choice of a model, and the extras."""

import math
from collections.abc import Sequence
from typing import Any

from knnexp.data.folds import TINY_ROWS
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
from knnexp.experiment.other_figures import score_other_splits, score_without_suspects
from knnexp.experiment.prepare import PreparedDataset
from knnexp.experiment.selection.select_model import select_model
from knnexp.experiment.sweep.baseline import baseline
from knnexp.experiment.workers import Workers
from knnexp.results.result import DatasetResult, RunResult
from knnexp.utils.blas import one_blas_thread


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
        selection = select_model(fitter, sweep, prepared.select, is_tuned=prepared.is_tuned)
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
        other_splits = score_other_splits(prepared, model, workers)
        cautious = score_without_suspects(prepared, workers)
        references, reference_notices = compare_with_references(
            plan, wait_for_references(), reference_folds, held_out, selection.used
        )

    extras = Extras(
        baselines=baselines,
        held_out=held_out[0] if held_out else None,
        diagnostics=diagnostics,
        config_predictions=config_predictions,
        other_splits=other_splits,
        cautious=cautious,
        references=references,
        notices=[*sweep.notices, *reference_notices],
    )
    return dataset_result(experiment, prepared, fitter, sweep, selection, extras)


def _resolved_config(experiment: Experiment, datasets: Sequence[PreparedDataset]) -> dict[str, Any]:
    """Return the config, with the defaults that the tables settled if all of them agree."""
    first, *others = map(settled_keys, datasets)
    all_agree = all(other == first for other in others)
    return experiment.resolved() | (first if all_agree else {})


def settled_keys(prepared: PreparedDataset) -> dict[str, Any]:
    """Return the config keys whose defaults depend on the table."""
    plan = prepared.plan
    keys = {
        "metrics": written(plan.metrics),
        "scalers": written(plan.scalers),
        "votes": written(plan.votes),
        "scores": written([scorer.choice for scorer in plan.scores]),
        "select": prepared.select,
    }
    return {key: setting for key, setting in keys.items() if key not in prepared.unsettled_keys}
