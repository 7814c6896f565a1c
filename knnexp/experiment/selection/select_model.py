"""Chooses the model to use from a finished sweep, and works out what to expect of it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from knnexp.experiment.selection.bias_correction import (
    Correction,
    RepeatedChoice,
    allow_for_drift,
    correct,
)
from knnexp.experiment.selection.blend import Blender
from knnexp.experiment.selection.single_setting import repeat_single_choice
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.result import SweepResult, score_table
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.evaluation import Evaluation
from knnexp.model.setting import Model
from knnexp.results.best_settings import recommend
from knnexp.results.format.manifest import Select
from knnexp.utils.arrays import Floats, Mask


@dataclass(frozen=True)
class Candidate:
    """A model, with its validation score on the first score and the correction of that."""

    model: Model
    validation: float
    correction: Correction
    # These two are set only where the sweep does not tell all: for a blend, and with a threshold.
    evaluation: Evaluation | None = None
    held_out: list[Predictions] | None = None  # for each repeat

    @property
    def expected(self) -> float:
        """The score to expect on new data: the corrected one, if there is one."""
        corrected = self.correction.corrected
        return self.validation if corrected is None else corrected


@dataclass(frozen=True)
class Selection:
    """The best single setting, and the blend that is used in its place, if any."""

    results: pd.DataFrame  # of every setting, on the first score
    best_setting: int  # a row of `results`
    like_winner: Mask  # for each setting, whether it cannot be told from the best
    single: Candidate
    blend: Candidate | None

    @property
    def used(self) -> Candidate:
        """The model that `predict` uses."""
        return self.blend or self.single


def select_model(fitter: FoldFitter, sweep: SweepResult, select: Select) -> Selection:
    """Choose the best single setting and, under `select: blend`, a blend."""
    plan = fitter.plan
    scorer = plan.scores[0]
    curve = sweep.curves[scorer.name]
    blender = Blender(plan, sweep.out_of_fold, fitter.jobs)
    results = score_table(plan, sweep, scorer.name)
    best = recommend(results, scorer, select)
    choice, like_winner = repeat_single_choice(
        results, sweep.out_of_fold, scorer, best, select, plan.seed
    )
    if plan.tunes_threshold:
        choice = blender.repeat_choice(blends=False)
    validation = float(curve.validation[best])
    fold_scores = None if curve.folds is None else curve.folds[best]
    correction = _corrected(plan, sweep, validation, fold_scores, choice)
    single = Candidate(plan.model({best: 1.0}), validation, correction)

    blend = None
    if select == "blend":
        blend = _blend_unless_behind(fitter, sweep, blender, validation, curve.se[best])
    falls_back = select == "blend" and blend is None
    if plan.tunes_threshold or falls_back:
        model, evaluation, held_out = cross_validated(fitter, single.model)
        single = replace(single, model=model, evaluation=evaluation, held_out=held_out)
    return Selection(results, best, like_winner, single, single if falls_back else blend)


def _blend_unless_behind(
    fitter: FoldFitter, sweep: SweepResult, blender: Blender, best_score: float, best_se: float
) -> Candidate | None:
    """Build the blend, unless it trails the best single setting by over one standard error.

    A blend is chosen by squared error, which need not be what the first score rewards.
    """
    plan = fitter.plan
    scorer = plan.scores[0]
    model, evaluation, held_out = cross_validated(fitter, plan.model(blender.blend()))
    validation = evaluation.validation[scorer.name]
    shortfall = scorer.sign * (best_score - validation)
    if not shortfall <= np.nan_to_num(best_se):
        return None
    fold_scores = evaluation.fold_scores.get(scorer.name)
    choice = blender.repeat_choice(blends=True)
    correction = _corrected(plan, sweep, validation, fold_scores, choice)
    return Candidate(model, validation, correction, evaluation, held_out)


def cross_validated(
    fitter: FoldFitter, model: Model
) -> tuple[Model, Evaluation, list[Predictions]]:
    """Evaluate a model. It comes back, as its predictions do, with any threshold built in."""
    held_out = fitter.held_out_predictions(model, fitter.plan.folds.repeats)
    evaluation = fitter.evaluate(held_out)
    held_out = [repeat.with_costs(evaluation.costs) for repeat in held_out]
    return replace(model, costs=evaluation.costs), evaluation, held_out


def _corrected(
    plan: Plan,
    sweep: SweepResult,
    validation: float,
    fold_scores: Floats | None,
    choice: RepeatedChoice,
) -> Correction:
    """Correct a score for the choice, and widen its interval for any drift."""
    scorer = plan.scores[0]
    correction = correct(validation, choice, sweep.out_of_fold, scorer)
    if fold_scores is None:
        return correction
    return allow_for_drift(correction, fold_scores, scorer, plan.folds.method)
