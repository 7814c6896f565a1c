"""From a finished sweep and its chosen model to what a run stores."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.table import Table
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.inspection.confusion import imbalance_notices
from knnexp.experiment.origin import origin_of
from knnexp.experiment.prepare import Prepared
from knnexp.experiment.selection.select_model import Candidate, ChosenModel
from knnexp.experiment.sweep.baseline import baseline
from knnexp.experiment.sweep.held_out import Answered, FoldModels
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult, score_table
from knnexp.messages import Notice
from knnexp.model.fitted_model import FittedModel
from knnexp.model.fitting.searcher import naming_rows
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.uncertainty import linearised
from knnexp.plugins.registry import BUILTIN
from knnexp.results.best_settings import leading_settings
from knnexp.results.format.manifest import (
    FORMAT,
    Blend,
    DatasetInfo,
    Fingerprints,
    Manifest,
    Member,
    Recommendation,
    Splits,
    StoredSetting,
)
from knnexp.results.result import SCORE_COLUMNS, DatasetResult, RunResult
from knnexp.utils.number_format import finite_or_none
from knnexp.utils.version import VERSION


def dataset_result(
    experiment: Experiment,
    prepared: Prepared,
    models: FoldModels,
    sweep: SweepResult,
    chosen: ChosenModel,
) -> DatasetResult:
    plan, first = prepared.plan, prepared.plan.scores[0]
    tables = [score_table(plan, sweep, scorer.name) for scorer in plan.scores]
    scores = pd.concat(tables).sort_index(kind="stable").assign(dataset=prepared.name)
    leaders = leading_settings(chosen.results, first, chosen.setting)
    blend = chosen.blend and chosen.blend.evaluation
    dataset = DatasetResult(
        info=_info(experiment, prepared),
        recommended=_recommendation(prepared, models, chosen),
        scores=scores[SCORE_COLUMNS].reset_index(drop=True),
        fold_scores={key: c.folds for key, c in sweep.curves.items() if c.folds is not None},
        like_winner=chosen.like_winner,
        leaders=leaders,
        out_of_fold=_storable(plan, sweep.out_of_fold.take(leaders)),
        blend_folds=blend.folds if blend else {},
        blend_outcomes=_storable(plan, blend.outcomes) if blend else None,
        fold_of_row=plan.folds.assignment[0, : len(prepared.data.table)].astype(np.int32),
    )
    guess = dataset.info.baseline[first.name] or 0.0
    dataset.info.notices += imbalance_notices(
        dataset.outcomes(), plan.table.schema.classes, first.name, guess
    )
    return dataset


def _storable(plan: Plan, outcomes: OutOfFold) -> OutOfFold:
    """A plugin's score goes along row by row, so that `compare` does not need the plugin."""
    foreign = [scorer for scorer in plan.scores if scorer.choice.provider != BUILTIN]
    by_row = {scorer.name: linearised(outcomes, scorer) for scorer in foreign if scorer.streams}
    return replace(outcomes, shares=None, by_row=outcomes.by_row | by_row)


def _info(experiment: Experiment, prepared: Prepared) -> DatasetInfo:
    plan, data = prepared.plan, prepared.data
    table, folds, path = plan.table, plan.folds, data.source.path
    scaled = {space.metric for space in plan.searches if space.scaler and not space.sampler}
    return DatasetInfo(
        name=prepared.name,
        source=str(path.absolute()) if path else None,
        origin=origin_of(experiment, data.source, data.table).model_dump(
            mode="json", exclude_unset=True
        ),
        table=table.schema,
        rows=len(table),
        columns=table.features.shape[1],
        test_rows=len(data.test) if data.test else 0,
        class_counts=np.bincount(table.target, minlength=table.classes).tolist()
        if table.classes
        else [],
        splits=Splits(
            method=folds.method,
            description=folds.description,
            count=len(folds),
            repeats=folds.repeats,
            leave_one_out=folds.leave_one_out,
            train_size=plan.fold_sizes[0],
            held_out_size=plan.fold_sizes[1],
            reason=data.dependence.reason if data.dependence else None,
        ),
        fingerprints=Fingerprints(**table.fingerprints(), folds=folds.fingerprint),
        scores=[scorer.name for scorer in plan.scores],
        score_info={scorer.name: scorer.info for scorer in plan.scores},
        unscaled=[metric.label for metric in plan.metrics if metric not in scaled],
        positive=plan.positive,
        costs=None if plan.costs is None else plan.costs.tolist(),
        baseline={name: finite_or_none(value) for name, value in baseline(plan).items()},
        train_rows=_train_rows(plan),
        notices=prepared.notices,
        asked=len(prepared.queries) if prepared.queries else 0,
    )


def _train_rows(plan: Plan) -> str:
    if plan.train_sample is None:
        return "all training rows"
    if not plan.train_sample:
        return "no training rows"
    return f"a seeded sample of {plan.train_sample:,} training rows, spread over the folds"


def _recommendation(prepared: Prepared, models: FoldModels, chosen: ChosenModel) -> Recommendation:
    plan, row = prepared.plan, chosen.results.iloc[chosen.setting]
    first, test = plan.scores[0].name, None if plan.folds.method == "test" else prepared.data.test

    def figures(candidate: Candidate) -> dict[str, Any]:
        tested = _test_scores(plan, models.fit(candidate.model, None), test) if test else {}
        corrected, interval, note = vars(candidate.correction).values()
        return {
            "corrected": corrected,
            "interval": interval,
            "correction": note,
            "test": tested.get(first),
            "test_scores": tested,
        }

    blend = None
    if chosen.blend and (evaluation := chosen.blend.evaluation):
        model = chosen.blend.model
        blend = Blend(
            members=[
                Member(**StoredSetting.keys_of(setting, plan.table), weight=weight)
                for setting, weight in zip(model.settings, model.weights, strict=True)
            ],
            validation=evaluation.validation[first],
            se=finite_or_none(evaluation.se[first]),
            scores={name: finite_or_none(value) for name, value in evaluation.validation.items()},
            **figures(chosen.blend),
        )
    return Recommendation(
        **StoredSetting.keys_of(chosen.single.model.settings[0], plan.table),
        **figures(chosen.single),
        dataset=prepared.name,
        score=first,
        select=prepared.select,
        validation=row["validation"],
        se=finite_or_none(row["se"]),
        blend=blend,
        threshold=chosen.used.evaluation and chosen.used.evaluation.threshold,  # type: ignore[arg-type]
    )


def _test_scores(plan: Plan, fitted: FittedModel, test: Table) -> dict[str, float | None]:
    with naming_rows(test, plan.table):
        predicted = Answered.of(fitted, test.features, test.target, np.arange(len(test))).predicted
    scorers = plan.scores
    if unseen := test.classes - plan.table.classes:  # labels of the test table alone

        def widened(costs: Any) -> Any:
            return (
                None if costs is None else np.pad(costs, (0, unseen), constant_values=costs.max())
            )

        shares = replace(predicted.answers, shape=(len(test), test.classes))
        predicted = replace(predicted, answers=shares, costs=widened(predicted.costs))
        offered = {"classes": test.classes, "positive": plan.positive, "costs": widened(plan.costs)}
        scorers = [replace(scorer, offered=offered) for scorer in scorers]
    return {scorer.name: finite_or_none(scorer.of_rows(predicted)) for scorer in scorers}


def run_result(
    config: dict[str, Any],
    datasets: list[DatasetResult],
    plugins: dict[str, str],
    notices: Iterable[Notice] = (),
) -> RunResult:
    """`config` is the resolved config as JSON, and names the run."""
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
