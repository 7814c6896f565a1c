"""Builds what a run stores, once, from its finished parts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.table import Table
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.inspection.confusion import imbalance_notices
from knnexp.experiment.origin import origin_of
from knnexp.experiment.prepare import PreparedDataset
from knnexp.experiment.selection.select_model import Candidate, Selection
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult, score_table
from knnexp.messages import Notice
from knnexp.model.fitted_model import FittedModel
from knnexp.model.fitting.searcher import naming_rows
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.uncertainty import linearised
from knnexp.plugins.registry import BUILTIN
from knnexp.results.best_settings import leading_settings
from knnexp.results.format.diagnostics import Diagnostics
from knnexp.results.format.manifest import (
    FORMAT,
    Blend,
    ConfigPrediction,
    DatasetInfo,
    Fingerprints,
    Manifest,
    Member,
    OtherFigure,
    Recommendation,
    Reference,
    Splits,
    StoredSetting,
)
from knnexp.results.held_out_rows import HeldOutRows
from knnexp.results.result import SCORE_COLUMNS, DatasetResult, RunResult
from knnexp.utils.arrays import Floats
from knnexp.utils.number_format import finite_or_none
from knnexp.utils.version import VERSION


@dataclass(frozen=True)
class Extras:
    """What was worked out about the chosen model, after it was chosen."""

    baselines: dict[str, float | None]
    held_out: Predictions | None  # of the first repeat
    diagnostics: Diagnostics | None
    config_predictions: list[ConfigPrediction]
    shuffled: OtherFigure | None
    cautious: OtherFigure | None
    references: list[Reference]
    notices: list[Notice]


def dataset_result(
    experiment: Experiment,
    prepared: PreparedDataset,
    fitter: FoldFitter,
    sweep: SweepResult,
    selection: Selection,
    extras: Extras,
) -> DatasetResult:
    """Gather one dataset's results."""
    plan = prepared.plan
    tables = [score_table(plan, sweep, scorer.name) for scorer in plan.scores]
    scores = pd.concat(tables).sort_index(kind="stable").assign(dataset=prepared.name)
    leaders = leading_settings(selection.results, plan.scores[0], selection.best_setting)
    blend = selection.blend.evaluation if selection.blend else None
    best_outcomes = sweep.out_of_fold.take(np.array([selection.best_setting]))
    fold_of_row = plan.folds.assignment[0]
    held_out = None
    if extras.held_out:
        held_out = HeldOutRows.of(extras.held_out, plan.table, fold_of_row)
    return DatasetResult(
        info=_info(experiment, prepared, blend.outcomes if blend else best_outcomes, extras),
        recommended=_recommendation(prepared, fitter, selection),
        scores=scores[SCORE_COLUMNS].reset_index(drop=True),
        fold_scores={
            name: curve.folds for name, curve in sweep.curves.items() if curve.folds is not None
        },
        like_winner=selection.like_winner,
        leaders=leaders,
        out_of_fold=_storable(plan, sweep.out_of_fold.take(leaders)),
        diagnostics=extras.diagnostics,
        blend_folds=blend.fold_scores if blend else {},
        blend_outcomes=_storable(plan, blend.outcomes) if blend else None,
        held_out=held_out,
        fold_of_row=fold_of_row[: len(prepared.data.table)].astype(np.int32),
    )


def _storable(plan: Plan, outcomes: OutOfFold) -> OutOfFold:
    """Drop the shares, and add plugins' scores row by row, so that `compare` needs no plugin."""
    row_scores = {
        scorer.name: linearised(outcomes, scorer)
        for scorer in plan.scores
        if scorer.choice.provider != BUILTIN and scorer.streams
    }
    return replace(outcomes, shares=None, by_row=outcomes.by_row | row_scores)


def _info(
    experiment: Experiment, prepared: PreparedDataset, model_outcomes: OutOfFold, extras: Extras
) -> DatasetInfo:
    plan = prepared.plan
    data = prepared.data
    table = plan.table
    main_score = plan.scores[0].name
    baselines = extras.baselines
    imbalance = imbalance_notices(
        model_outcomes, table.schema.classes, main_score, baselines[main_score] or 0.0
    )
    class_counts = []
    if table.classes:
        class_counts = np.bincount(table.target, minlength=table.classes).tolist()
    origin = origin_of(experiment, data.source, data.table)
    return DatasetInfo(
        name=prepared.name,
        source=str(data.source.path.absolute()) if data.source.path else None,
        origin=origin.model_dump(mode="json", exclude_unset=True),
        table=table.schema,
        rows=len(table),
        columns=table.features.shape[1],
        test_rows=len(data.test) if data.test else 0,
        class_counts=class_counts,
        splits=plan_splits(plan, data.dependence.reason if data.dependence else None),
        fingerprints=Fingerprints(**table.fingerprints(), folds=plan.folds.fingerprint),
        scores=[scorer.name for scorer in plan.scores],
        score_info={scorer.name: scorer.info for scorer in plan.scores},
        unscaled=plan.unscaled_metrics,
        positive=plan.positive,
        costs=None if plan.costs is None else plan.costs.tolist(),
        baseline=baselines,
        train_rows=_describe_train_rows(plan),
        notices=[*prepared.notices, *imbalance, *extras.notices],
        asked=len(prepared.queries) if prepared.queries else 0,
        predictions=extras.config_predictions,
        shuffled=extras.shuffled,
        cautious=extras.cautious,
        references={reference.name: reference.score for reference in extras.references},
        reference_tests=extras.references,
    )


def plan_splits(plan: Plan, reason: str | None) -> Splits:
    """Describe a plan's folds. `reason` says why they are not shuffled."""
    train_size, held_out_size = plan.fold_sizes
    return Splits(
        method=plan.folds.method,
        description=plan.folds.description,
        count=len(plan.folds),
        repeats=plan.folds.repeats,
        leave_one_out=plan.folds.leave_one_out,
        train_size=train_size,
        held_out_size=held_out_size,
        reason=reason,
    )


def _describe_train_rows(plan: Plan) -> str:
    if plan.train_sample is None:
        return "all training rows"
    if not plan.train_sample:
        return "no training rows"
    return f"a seeded sample of {plan.train_sample:,} training rows, spread over the folds"


def _recommendation(
    prepared: PreparedDataset, fitter: FoldFitter, selection: Selection
) -> Recommendation:
    plan = prepared.plan
    main_score = plan.scores[0].name
    test_table = None if plan.folds.method == "test" else prepared.data.test

    def figures(candidate: Candidate) -> dict[str, Any]:
        test_scores = {}
        if test_table:
            test_scores = _test_scores(plan, fitter.fit(candidate.model, None), test_table)
        return {
            "validation": candidate.validation,
            "corrected": candidate.correction.corrected,
            "interval": candidate.correction.interval,
            "correction": candidate.correction.note,
            "test": test_scores.get(main_score),
            "test_scores": test_scores,
        }

    blend = None
    if selection.blend and (evaluation := selection.blend.evaluation):
        model = selection.blend.model
        blend = Blend(
            members=[
                Member(**StoredSetting.keys_of(setting, plan.table), weight=weight)
                for setting, weight in zip(model.settings, model.weights, strict=True)
            ],
            se=finite_or_none(evaluation.se[main_score]),
            scores={name: finite_or_none(score) for name, score in evaluation.validation.items()},
            **figures(selection.blend),
        )
    used_evaluation = selection.used.evaluation
    return Recommendation(
        **StoredSetting.keys_of(selection.single.model.settings[0], plan.table),
        **figures(selection.single),
        dataset=prepared.name,
        score=main_score,
        select=prepared.select,
        se=finite_or_none(selection.results["se"].to_numpy()[selection.best_setting]),
        blend=blend,
        threshold=used_evaluation.threshold if used_evaluation else None,
    )


def _test_scores(plan: Plan, fitted: FittedModel, test: Table) -> dict[str, float | None]:
    """Score a fitted model on the test table, which may have classes that training lacks."""
    with naming_rows(test, plan.table):
        predictions = replace(fitted.predict(test.features), truth=test.target)
    scorers = plan.scores
    if n_unseen := test.classes - plan.table.classes:
        shares: Any = predictions.sparse_shares.copy()
        shares.resize((len(test), test.classes))
        decision_costs = _with_more_classes(predictions.costs, n_unseen)
        predictions = replace(predictions, shares=shares, costs=decision_costs)
        offered = {
            "classes": test.classes,
            "positive": plan.positive,
            "costs": _with_more_classes(plan.costs, n_unseen),
        }
        scorers = [replace(scorer, offered=offered) for scorer in scorers]
    return {scorer.name: finite_or_none(scorer.of_rows(predictions)) for scorer in scorers}


def _with_more_classes(costs: Floats | None, n_more: int) -> Floats | None:
    return None if costs is None else np.pad(costs, (0, n_more), constant_values=costs.max())


def run_result(
    config: dict[str, Any],
    datasets: list[DatasetResult],
    plugins: dict[str, str],
    notices: Iterable[Notice] = (),
) -> RunResult:
    """Gather a whole run. `config` is the resolved config as JSON, and names the run."""
    from numba import __version__ as numba_version

    libraries = {"numpy": np.__version__, "pandas": pd.__version__, "numba": numba_version}
    manifest = Manifest(
        format=FORMAT,
        name=config.get("name") or datasets[0].name,
        created=datetime.now(UTC),
        version=VERSION,
        plugins=plugins,
        libraries={"python": python_version(), **libraries},
        config=config,
        notices=list(notices),
        recommended=[dataset.recommended for dataset in datasets],
        datasets=[dataset.info for dataset in datasets],
    )
    return RunResult(manifest, datasets)
