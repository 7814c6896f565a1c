"""From a finished sweep to its record: the recommendation, the honest score and the extras."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from knnexp import __version__
from knnexp.analysis.bias_correction import Correction, correct
from knnexp.analysis.recommend import leading_settings, recommend
from knnexp.data.table import Queries, Table
from knnexp.engine.arrays import TIE_TOLERANCE
from knnexp.inspection.confusion import imbalance_notices
from knnexp.inspection.diagnostics import gather
from knnexp.inspection.predictions import predict_asked
from knnexp.inspection.winner import Winner
from knnexp.messages import Notice
from knnexp.results.manifest import (
    FORMAT,
    PARTS,
    DatasetInfo,
    Fingerprints,
    Manifest,
    Recommendation,
    Select,
    Setting,
    Splits,
)
from knnexp.results.numbers import finite
from knnexp.results.result import SCORE_COLUMNS, SETTING_COLUMNS, DatasetResult, RunResult
from knnexp.scoring.scores import SCORES
from knnexp.sweep.execute import score_test
from knnexp.sweep.plan import Plan
from knnexp.sweep.result import SweepResult


def record_dataset(
    name: str,
    source: Path | None,
    plan: Plan,
    sweep: SweepResult,
    *,
    test: Table | None = None,
    queries: Queries | None = None,
    select: Select = "best",
    notices: Iterable[Notice] = (),
    extras: bool = True,
    jobs: int = 1,
    origin: Mapping[str, Any] | None = None,
) -> DatasetResult:
    """`extras` adds the diagnostics, which only the report needs."""
    score, table = plan.scores[0], plan.table
    scores = _score_rows(name, plan.scores, sweep)
    results = scores[scores["score"] == score].reset_index(drop=True)
    chosen = recommend(results, score, select)
    row = results.iloc[chosen]
    winner = Winner(plan, Setting.model_validate(row[SETTING_COLUMNS].to_dict()), jobs)
    correction = correct(results, sweep.out_of_fold, score, chosen, select, plan.seed)
    leaders = leading_settings(results, score, chosen)
    own_outcomes = sweep.out_of_fold.take(np.array([chosen]))
    hidden = imbalance_notices(own_outcomes, table.schema.classes, score, sweep.baseline[score])
    dataset = DatasetResult(
        info=DatasetInfo(
            name=name,
            source=str(source.absolute()) if source else None,
            origin=dict(origin or {}),
            table=table.schema,
            rows=len(table),
            test_rows=len(test) if test else len(table) - len(winner.rows),
            class_counts=_class_counts(table),
            splits=_splits(plan),
            fingerprints=Fingerprints(**table.fingerprints(), folds=plan.folds.fingerprint),
            scores=list(plan.scores),
            baseline={key: _baseline(key, value) for key, value in sweep.baseline.items()},
            train_rows=sweep.train_rows,
            notices=list(dict.fromkeys([*notices, *sweep.notices, *hidden, *_idle(winner)])),
            predictions=predict_asked(winner, queries) if queries else [],
            asked=len(queries.features) if queries else 0,
        ),
        recommended=_recommendation(winner, row, select, correction, test),
        scores=scores,
        fold_scores={key: c.folds for key, c in sweep.curves.items() if c.folds is not None},
        like_winner=correction.like_winner,
        leaders=leaders,
        out_of_fold=sweep.out_of_fold.take(leaders),
    )
    if extras:
        dataset.diagnostics = gather(winner, dataset, sweep.out_of_fold, queries)
    return dataset


def build_record(
    config: dict[str, Any],
    datasets: list[DatasetResult],
    plugins: Mapping[str, str],
    notices: Iterable[Notice] = (),
) -> RunResult:
    """`config` is the resolved config as JSON, and names the run."""
    from numba import __version__ as numba_version

    manifest = Manifest(
        format=FORMAT,
        name=config.get("name") or datasets[0].name,
        created=datetime.now(UTC),
        version=__version__,
        plugins=dict(plugins),
        libraries={
            "python": python_version(),
            "numpy": np.__version__,
            "pandas": pd.__version__,
            "numba": numba_version,
        },
        config=config,
        notices=list(notices),
        recommended=[dataset.recommended for dataset in datasets],
        datasets=[dataset.info for dataset in datasets],
    )
    return RunResult(manifest, datasets)


def _idle(winner: Winner) -> list[Notice]:
    """The setting names a scaler even where it does nothing."""
    if not winner.metric.component.raw or winner.setting.scaler == "none":
        return []
    return [Notice(f"The {winner.metric.title} ignores the scaler, so any other scores the same.")]


def _score_rows(name: str, scores: Sequence[str], sweep: SweepResult) -> pd.DataFrame:
    """A row for each setting and score, with a setting's scores together."""
    settings = sweep.settings.iloc[np.arange(len(sweep.settings)).repeat(len(scores))]
    figures = {
        side: np.column_stack([getattr(sweep.curves[score], side) for score in scores]).ravel()
        for side in ("train", "validation", "se")
    }
    rows = settings.assign(dataset=name, score=list(scores) * len(sweep.settings), **figures)
    return rows[SCORE_COLUMNS].reset_index(drop=True)


def _baseline(score: str, value: float) -> float | None:
    """The mean's R² is 0, but comes out as rounding noise. An error may really be that small."""
    is_noise = abs(value) < TIE_TOLERANCE and not SCORES[score].lower_is_better
    return 0.0 if is_noise else finite(value)


def _class_counts(table: Table) -> list[int]:
    classes = len(table.schema.classes)
    return np.bincount(table.target, minlength=classes).tolist() if classes else []


def _splits(plan: Plan) -> Splits:
    folds, (train, held_out) = plan.folds, plan.fold_sizes
    return Splits(
        method=folds.method,
        description=folds.description,
        count=len(folds),
        repeats=folds.repeats,
        leave_one_out=folds.leave_one_out,
        train_size=train,
        held_out_size=held_out,
    )


def _recommendation(
    winner: Winner,
    row: "pd.Series[Any]",
    select: Select,
    correction: Correction,
    test: Table | None,
) -> Recommendation:
    tested = {} if test is None else _test_scores(winner, test)
    return Recommendation(
        **winner.setting.model_dump(),
        dataset=row["dataset"],
        score=row["score"],
        select=select,
        validation=row["validation"],
        se=finite(row["se"]),
        corrected=correction.corrected,
        interval=correction.interval,
        correction=correction.note,
        test=tested.get(row["score"]),
        test_scores=tested,
        specs={part: getattr(winner, part).spec for part in PARTS},
        providers={part: getattr(winner, part).provider for part in PARTS},
    )


def _test_scores(winner: Winner, test: Table) -> dict[str, float | None]:
    plan, parts = winner.plan, (winner.scaler, winner.metric, winner.vote, winner.setting.k)
    scores = score_test(plan.table, test, *parts, plan.scores, plan.ties, plan.seed, winner.jobs)
    return {name: finite(value) for name, value in scores.items()}
