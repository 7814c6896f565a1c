"""Builds what a run stores, once, from its finished parts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.final_test import TestScores, score_on_test_table
from knnexp.experiment.inspection.confusion import imbalance_notices
from knnexp.experiment.origin import origin_of
from knnexp.experiment.prepare import PreparedDataset
from knnexp.experiment.score_doubts import score_doubts
from knnexp.experiment.selection.select_model import Candidate, Selection, cross_validated
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult, score_table
from knnexp.messages import Notice
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.uncertainty import linearised
from knnexp.model.setting import PARTS, Model
from knnexp.plugins.registry import BUILTIN
from knnexp.results.best_settings import leading_settings
from knnexp.results.compare.expected import scores_by_lot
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
    OtherSplit,
    PlainSetting,
    Recommendation,
    Reference,
    Splits,
    StoredSetting,
)
from knnexp.results.held_out_rows import HeldOutRows
from knnexp.results.result import ROWS_COLUMN, SCORE_COLUMNS, DatasetResult, RunResult
from knnexp.utils.arrays import Floats, Ints
from knnexp.utils.number_format import finite_or_none
from knnexp.utils.version import VERSION

MAX_CELLS_TO_TEST_LEADERS = 30_000
LIBRARIES = ("numpy", "pandas", "numba", "scikit-learn", "scipy")


@dataclass(frozen=True)
class Extras:
    """What was worked out about the chosen model, after it was chosen."""

    baselines: dict[str, float | None]
    held_out: Predictions | None  # of the first repeat
    diagnostics: Diagnostics | None
    config_predictions: list[ConfigPrediction]
    other_splits: list[OtherSplit]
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
    best = selection.best_setting
    leaders = leading_settings(selection.results, plan.scores[0], best, plan.conditions)
    on_test = _score_leaders_on_test(prepared, fitter, selection, leaders)
    test_lots = {}
    if set(leaders.tolist()) <= set(on_test):
        for name in on_test[best].by_lot:
            test_lots[name] = np.array([on_test[leader].by_lot[name] for leader in leaders])
    blend = selection.blend.evaluation if selection.blend else None
    best_outcomes = sweep.out_of_fold.take(np.array([best]))
    fold_of_row = plan.folds.assignment[0]
    held_out = None
    if extras.held_out:
        held_out = HeldOutRows.of(extras.held_out, plan.table, fold_of_row)
    recommended = _recommendation(prepared, selection, on_test)
    scorer = plan.scores[0]
    tested = on_test.get(None if blend else best)
    model_test_lots = tested.by_lot[scorer.name] if tested else None
    baseline = extras.baselines[scorer.name]
    model_outcomes = blend.outcomes if blend else best_outcomes
    doubts = [
        *score_doubts(recommended.model, scorer, baseline, model_test_lots),
        *imbalance_notices(model_outcomes, plan.table.schema.classes, scorer.name, baseline or 0.0),
    ]
    return DatasetResult(
        info=_info(experiment, prepared, doubts, extras),
        recommended=recommended,
        scores=scores[[*SCORE_COLUMNS, ROWS_COLUMN]].reset_index(drop=True),
        fold_scores={
            name: curve.folds for name, curve in sweep.curves.items() if curve.folds is not None
        },
        like_winner=selection.like_winner,
        leaders=leaders,
        out_of_fold=_storable(plan, sweep.out_of_fold.take(leaders)),
        diagnostics=extras.diagnostics,
        blend_folds=blend.fold_scores if blend else {},
        blend_outcomes=_storable(plan, blend.outcomes) if blend else None,
        lot_scores=_lot_scores(plan, sweep),
        test_lots=test_lots,
        blend_test_lots=on_test[None].by_lot if None in on_test else {},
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
    experiment: Experiment, prepared: PreparedDataset, doubts: list[Notice], extras: Extras
) -> DatasetInfo:
    plan = prepared.plan
    data = prepared.data
    table = plan.table
    class_counts = []
    if table.classes:
        class_counts = np.bincount(table.target, minlength=table.classes).tolist()
    costs = None if plan.costs is None else plan.costs.tolist()
    split_column = data.split.column if data.split else experiment.config.validation.column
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
        splits=plan_splits(plan, split_column, data.split.reason if data.split else None),
        fingerprints=Fingerprints(**table.fingerprints(), folds=plan.folds.fingerprint),
        scores=[scorer.name for scorer in plan.scores],
        score_info={scorer.name: scorer.info for scorer in plan.scores},
        unscaled=plan.unscaled_metrics,
        positive=plan.positive,
        costs=costs if experiment.config.costs is not None else None,
        decision_costs=costs if experiment.config.costs is None else None,
        conditions=plan.conditions,
        providers={
            part: {choice.label: choice.provider for choice in getattr(plan, f"{part}s")}
            for part in PARTS
        },
        test_fingerprint=data.test.fingerprints()["labels"] if data.test else None,
        baseline=extras.baselines,
        train_rows=_describe_train_rows(plan),
        notices=[*doubts, *prepared.notices, *extras.notices],
        asked=len(prepared.queries) if prepared.queries else 0,
        predictions=extras.config_predictions,
        other_splits=extras.other_splits,
        cautious=extras.cautious,
        references={reference.name: reference.score for reference in extras.references},
        reference_tests=extras.references,
    )


def plan_splits(plan: Plan, column: str | None = None, reason: str | None = None) -> Splits:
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
        column=column,
        reason=reason,
    )


def _describe_train_rows(plan: Plan) -> str:
    if plan.train_sample is None:
        return "all training rows"
    if not plan.train_sample:
        return "no training rows"
    return f"a seeded sample of {plan.train_sample:,} training rows, spread over the folds"


def _recommendation(
    prepared: PreparedDataset, selection: Selection, on_test: dict[int | None, TestScores]
) -> Recommendation:
    plan = prepared.plan
    main_score = plan.scores[0].name

    def figures(candidate: Candidate, tested: TestScores | None) -> dict[str, Any]:
        overall = tested.overall if tested else {}
        test_scores = {name: finite_or_none(score) for name, score in overall.items()}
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
            **figures(selection.blend, on_test.get(None)),
        )
    standard_errors = selection.results["se"].to_numpy()
    plain = None
    if selection.plain and selection.plain_setting is not None:
        plain = PlainSetting(
            **StoredSetting.keys_of(selection.plain.model.settings[0], plan.table),
            **figures(selection.plain, on_test.get(selection.plain_setting)),
            se=finite_or_none(standard_errors[selection.plain_setting]),
        )
    used_evaluation = selection.used.evaluation
    return Recommendation(
        **StoredSetting.keys_of(selection.single.model.settings[0], plan.table),
        **figures(selection.single, on_test.get(selection.best_setting)),
        dataset=prepared.name,
        score=main_score,
        select=prepared.select,
        se=finite_or_none(standard_errors[selection.best_setting]),
        blend=blend,
        plain=plain,
        threshold=used_evaluation.threshold if used_evaluation else None,
    )


def _lot_scores(plan: Plan, sweep: SweepResult) -> dict[str, Floats]:
    """Score every setting on lots of rows, where there are no folds for `compare` to go by."""
    if plan.folds.per_repeat > 1 and not plan.folds.leave_one_out:
        return {}
    return {
        scorer.name: scores_by_lot(sweep.out_of_fold, scorer, sweep.curves[scorer.name].validation)
        for scorer in plan.scores
    }


def _score_leaders_on_test(
    prepared: PreparedDataset, fitter: FoldFitter, selection: Selection, leaders: Ints
) -> dict[int | None, TestScores]:
    """Score the leading settings on the test table, by their numbers, and the blend under None.

    Each takes a search of its own, so a large tuned run scores only its best single settings.
    """
    plan = prepared.plan
    test = prepared.data.test
    if test is None or plan.folds.method == "test":
        return {}
    models: dict[int | None, Model] = {selection.best_setting: selection.single.model}
    if selection.blend:
        models[None] = selection.blend.model
    others = {selection.plain_setting} - {None}
    if not plan.blends or plan.table.features.size <= MAX_CELLS_TO_TEST_LEADERS:
        others |= set(leaders.tolist())
    for number in others - set(models):
        assert number is not None
        models[number] = plan.model({number: 1.0})
        if plan.tunes_threshold:
            models[number] = cross_validated(fitter, models[number])[0]
    return {key: score_on_test_table(fitter, model, test) for key, model in models.items()}


def run_result(
    config: dict[str, Any],
    datasets: list[DatasetResult],
    plugins: dict[str, str],
    notices: Iterable[Notice] = (),
) -> RunResult:
    """Gather a whole run. `config` is the resolved config as JSON, and names the run."""
    libraries = {name: version(name) for name in LIBRARIES}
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
