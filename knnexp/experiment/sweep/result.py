"""Turns a sweep's finished tasks into curves and held-out outcomes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.experiment.sweep.plan import Plan, SweepTask
from knnexp.experiment.sweep.task_result import HELD_OUT, TRAIN, TaskResult
from knnexp.messages import Notice
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.evaluation import evaluate, standard_error_of_folds
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.scoring.uncertainty import standard_error
from knnexp.model.setting import Space
from knnexp.utils.arrays import Array, Floats, Mask
from knnexp.utils.threads import block_slices


class Curve(NamedTuple):
    """One score, with an entry for each setting."""

    train: Floats  # NaN where no training row was scored
    validation: Floats
    se: Floats
    folds: Floats | None  # settings × folds; None under leave-one-out


@dataclass(frozen=True)
class SweepResult:
    """The results of a whole plan, or of the votes and k that one search serves."""

    curves: dict[str, Curve]  # by the score's name
    out_of_fold: OutOfFold
    notices: Sequence[Notice] = ()


def summarise(plan: Plan, finished: Sequence[tuple[SweepTask, TaskResult]]) -> SweepResult:
    """Merge the tasks of one search, given in the plan's order, and compute its curves."""
    space = plan.searches[finished[0][0].search]
    has_train_score = _has_train_score(plan, space)
    parts_by_fold = defaultdict(list)
    for task, task_result in finished:
        parts_by_fold[0 if plan.folds.leave_one_out else task.folds.start].append(task_result)
    folds = [TaskResult.over_rows(parts) for parts in parts_by_fold.values()]
    repeat_slices = block_slices(len(folds), len(folds) // plan.folds.repeats)
    repeats = [TaskResult.over_rows(folds[repeat]) for repeat in repeat_slices]
    outcomes = _outcomes(plan, repeats)
    curves: dict[str, Curve] = {}
    # With costs, the answers are not those that the engine counted.
    row_scorers = [scorer for scorer in plan.scores if plan.costs is not None or not scorer.streams]
    if row_scorers:
        curves, outcomes = _curves_from_answers(
            plan, row_scorers, repeats, outcomes, has_train_score
        )
    for scorer in plan.scores:
        if scorer not in row_scorers:
            curves[scorer.name] = _curve_from_totals(plan, scorer, folds, repeats, outcomes)
    for curve in curves.values():
        curve.train[~has_train_score] = np.nan
    return SweepResult(curves, outcomes)


def _has_train_score(plan: Plan, space: Space) -> Mask:
    """Say for each setting of one search whether training rows were scored."""
    vote_ks = plan.vote_ks(space)
    return np.array([plan.has_train_curve(space, vote) for vote, ks in vote_ks for _ in ks])


def _curve_from_totals(
    plan: Plan,
    scorer: Scorer,
    folds: list[TaskResult],
    repeats: list[TaskResult],
    outcomes: OutOfFold,
) -> Curve:
    unit = {"unit": power_of_two_scale(plan.table.target)}
    pooled = np.mean([scorer.of_totals(repeat.totals | unit) for repeat in repeats], axis=0)
    by_fold = np.stack([scorer.of_totals(fold.totals | unit)[HELD_OUT] for fold in folds], axis=1)
    if len(folds) > 1:
        se = standard_error_of_folds(by_fold, len(repeats))
    else:
        se = standard_error(outcomes, scorer)
    return Curve(pooled[TRAIN], pooled[HELD_OUT], se, None if plan.folds.leave_one_out else by_fold)


def _curves_from_answers(
    plan: Plan,
    scorers: list[Scorer],
    repeats: list[TaskResult],
    counted: OutOfFold,
    has_train_score: Mask,
) -> tuple[dict[str, Curve], OutOfFold]:
    """Score each setting's predictions in turn, so that only its own shares are spelt out."""
    held_out_answers = [_Answers(plan, repeat, is_held_out=True) for repeat in repeats]
    training_answers = [_Answers(plan, repeat, is_held_out=False) for repeat in repeats]
    evaluations = []
    train_scores = {scorer.name: np.full(len(has_train_score), np.nan) for scorer in scorers}
    for setting, is_trained in enumerate(has_train_score):
        held_out = [answers.predictions(setting) for answers in held_out_answers]
        evaluation = evaluate(held_out, scorers, plan.folds, plan.kept, plan.threshold_rule)
        evaluations.append(evaluation)
        if is_trained:
            trained = [answers.predictions(setting) for answers in training_answers]
            trained = [replace(repeat, costs=evaluation.costs) for repeat in trained]
            for scorer in scorers:
                train_scores[scorer.name][setting] = np.mean(list(map(scorer.of_rows, trained)))
    curves = {}
    for name, train in train_scores.items():
        validation = np.array([evaluation.validation[name] for evaluation in evaluations])
        se = np.array([evaluation.se[name] for evaluation in evaluations])
        by_fold = None
        if not plan.folds.leave_one_out:
            by_fold = np.array([evaluation.fold_scores[name] for evaluation in evaluations])
        curves[name] = Curve(train, validation, se, by_fold)
    outcomes = OutOfFold.stack([evaluation.outcomes for evaluation in evaluations])
    return curves, replace(outcomes, by_row=counted.by_row | outcomes.by_row, shares=counted.shares)


class _Answers:
    """Every setting's answers in one repeat, for the held-out rows or for the training rows."""

    def __init__(self, plan: Plan, repeat: TaskResult, is_held_out: bool) -> None:
        answers = repeat.answers
        is_wanted = answers["is_held_out"] == is_held_out
        self._plan = plan
        self._outputs = answers["outputs"]
        self._rows = answers["rows"][is_wanted]
        self._cells = np.flatnonzero(is_wanted.repeat(answers.get("counts", 1)))
        if plan.table.classes:
            self._row_starts = np.append(0, answers["counts"][is_wanted].cumsum())
            self._cell_classes = answers["classes"][self._cells]

    def predictions(self, setting: int) -> Predictions:
        """Return one setting's answers."""
        from scipy.sparse import csr_array

        plan = self._plan
        outputs = self._outputs[setting, self._cells]
        truth = plan.table.target[self._rows]
        if not plan.table.classes:
            return Predictions(values=outputs, truth=truth, rows=self._rows)
        cells = (outputs, self._cell_classes, self._row_starts)
        shares = csr_array(cells, shape=(len(self._rows), plan.table.classes), copy=True)
        shares.eliminate_zeros()
        return Predictions(
            shares=shares, truth=truth, rows=self._rows, ties=plan.ties, costs=plan.costs
        )


def _outcomes(plan: Plan, repeats: list[TaskResult]) -> OutOfFold:
    """Gather the kept outcomes of all repeats, sorted by repeat and row."""
    rows_by_repeat = [repeat.outcomes["rows"] for repeat in repeats]
    rows = np.concatenate(rows_by_repeat)
    repeat_numbers = np.repeat(np.arange(len(repeats)), list(map(len, rows_by_repeat)))
    order = np.lexsort([rows, repeat_numbers])

    def gathered(name: str, *trailing_shape: int) -> Array | None:
        if name not in repeats[0].outcomes:
            return None
        values = np.concatenate([repeat.outcomes[name] for repeat in repeats], axis=1)
        return values.reshape(len(values), len(rows), *trailing_shape).take(order, axis=1)

    values = gathered("value")
    assert values is not None
    share_errors = gathered("share_error")
    return OutOfFold(
        rows=rows[order],
        units=plan.folds.units[rows[order]],
        repeats=repeat_numbers[order],
        truth=plan.table.target[rows[order]],
        classes=plan.table.classes,
        value=values,
        guess=gathered("guess"),
        tied=gathered("tied"),
        by_row={} if share_errors is None else {"share_error": share_errors},
        coverage=len(rows) / np.count_nonzero(plan.folds.assignment >= 0),
        shares=gathered("shares", plan.table.classes),
    )


def assemble(plan: Plan, by_search: Sequence[SweepResult]) -> SweepResult:
    """Join the results of all searches. One that serves several scalers is listed under each."""
    by_space = dict(zip(plan.searches, by_search, strict=True))
    parts = [by_space[space] for space in plan.spaces]
    curves = {}
    for scorer in plan.scores:
        pieces = [part.curves[scorer.name] for part in parts]
        by_fold = [piece.folds for piece in pieces if piece.folds is not None]
        curves[scorer.name] = Curve(
            train=np.concatenate([piece.train for piece in pieces]),
            validation=np.concatenate([piece.validation for piece in pieces]),
            se=np.concatenate([piece.se for piece in pieces]),
            folds=np.concatenate(by_fold) if by_fold else None,
        )
    return SweepResult(curves, OutOfFold.stack([part.out_of_fold for part in parts]))


def score_table(plan: Plan, sweep: SweepResult, score: str) -> pd.DataFrame:
    """Tabulate one score, with a row for each setting."""
    settings = [
        (scaler.label, metric.label, vote.label, k, sampler.label)
        for (scaler, metric, sampler), space in zip(plan.grid, plan.spaces, strict=True)
        for vote, ks in plan.vote_ks(space)
        for k in ks
    ]
    rows_by_space = [plan.held_out_rows(space) for space in plan.spaces]
    rows = np.repeat(rows_by_space, [plan.settings_of(space) for space in plan.spaces])
    curve = sweep.curves[score]
    return pd.DataFrame(settings, columns=["scaler", "metric", "vote", "k", "sampler"]).assign(
        rows=rows, score=score, train=curve.train, validation=curve.validation, se=curve.se
    )
