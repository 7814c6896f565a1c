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
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.setting import Model
from knnexp.results.best_settings import plain_settings, recommend
from knnexp.results.format.manifest import Select
from knnexp.utils.arrays import TIE_TOLERANCE, Floats, Ints, Mask

MIN_SHARE_GAIN = 0.02  # of the squared error; a blend that was fitted to it gains so much by luck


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
    # In a tuned run, the best plain setting. If tuning gains nothing, it is the single one too.
    plain_setting: int | None = None
    plain: Candidate | None = None

    @property
    def used(self) -> Candidate:
        """The model that `predict` uses."""
        return self.blend or self.single


def select_model(
    fitter: FoldFitter, sweep: SweepResult, select: Select, *, is_tuned: bool
) -> Selection:
    """Choose the best single setting, under `select: blend` a blend, and any best plain setting."""
    chooser = _Chooser(fitter, sweep, select)
    results = chooser.results
    best, single, like_winner = chooser.best_among(np.arange(len(results)))
    weights = {best: 1.0}
    blend = None
    if select == "blend" and (blended := chooser.blend_unless_behind(best)):
        weights, blend = blended

    plain_setting = None
    plain = None
    if is_tuned and len(candidates := plain_settings(results)):
        plain_setting, plain, _ = chooser.best_among(candidates)
        if not chooser.gains(blend or single, weights, plain, plain_setting):
            best, single, blend = plain_setting, plain, None

    falls_back = select == "blend" and blend is None
    if fitter.plan.tunes_threshold or falls_back:
        model, evaluation, held_out = cross_validated(fitter, single.model)
        single = replace(single, model=model, evaluation=evaluation, held_out=held_out)
    used_as_blend = single if falls_back else blend
    return Selection(results, best, like_winner, single, used_as_blend, plain_setting, plain)


class _Chooser:
    """Makes candidates from one finished sweep."""

    def __init__(self, fitter: FoldFitter, sweep: SweepResult, select: Select) -> None:
        self._fitter = fitter
        self._plan = fitter.plan
        self._sweep = sweep
        self._select = select
        self._scorer = fitter.plan.scores[0]
        self._curve = sweep.curves[self._scorer.name]
        self._blender = Blender(fitter.plan, sweep.out_of_fold, fitter.jobs)
        self.results = score_table(fitter.plan, sweep, self._scorer.name)

    def best_among(self, settings: Ints) -> tuple[int, Candidate, Mask]:
        """Choose among some settings, and correct the winner's score for that choice.

        Returns its number, it as a candidate, and which of those settings are as good.
        """
        plan = self._plan
        results = self.results.iloc[settings].reset_index(drop=True)
        outcomes = self._sweep.out_of_fold
        if len(settings) < len(self.results):
            outcomes = outcomes.take(settings)
        place = recommend(results, self._scorer, self._select)
        choice, like_winner = repeat_single_choice(
            results, outcomes, self._scorer, place, self._select, plan.seed
        )
        if plan.tunes_threshold:
            choice = Blender(plan, outcomes, self._fitter.jobs).repeat_choice(blends=False)
        best = int(settings[place])
        model = plan.model({best: 1.0})
        if plan.is_raced(model.settings[0].space(plan.table)):
            outcomes = replace(outcomes, coverage=1.0)  # its score is from the sample alone
        validation = float(self._curve.validation[best])
        fold_scores = None if self._curve.folds is None else self._curve.folds[best]
        correction = _corrected(plan, outcomes, validation, fold_scores, choice)
        return best, Candidate(model, validation, correction), like_winner

    def blend_unless_behind(self, best: int) -> tuple[dict[int, float], Candidate] | None:
        """Build the blend, unless it trails the best single setting by over one standard error.

        A blend is chosen by squared error, which need not be what the first score rewards.
        """
        plan = self._plan
        scorer = self._scorer
        weights = self._blender.blend()
        known = self._blender.held_out_predictions(weights)
        model, evaluation, held_out = cross_validated(self._fitter, plan.model(weights), known)
        validation = evaluation.validation[scorer.name]
        comparable = validation
        if plan.is_raced(plan.setting(best).space(plan.table)):
            on_sample = [repeat.subset(plan.kept[repeat.rows]) for repeat in held_out]
            comparable = float(np.mean([scorer.of_rows(repeat) for repeat in on_sample]))
        shortfall = scorer.sign * (self._curve.validation[best] - comparable)
        if not shortfall <= np.nan_to_num(self._curve.se[best]):
            return None
        fold_scores = evaluation.fold_scores.get(scorer.name)
        choice = self._blender.repeat_choice(blends=True)
        correction = _corrected(plan, self._sweep.out_of_fold, validation, fold_scores, choice)
        return weights, Candidate(model, validation, correction, evaluation, held_out)

    def gains(
        self, tuned: Candidate, weights: dict[int, float], plain: Candidate, plain_setting: int
    ) -> bool:
        """Tell whether the tuned model beats the plain one on the first score or squared error."""
        gains = [tuned.expected - plain.expected, tuned.validation - plain.validation]
        if min(self._scorer.sign * gain for gain in gains) > TIE_TOLERANCE * abs(plain.expected):
            return True
        if "squared_error" in self._scorer.needs:  # the first score has answered that already
            return False
        if self._plan.table.classes and not self._plan.keeps_shares:
            return False
        plain_error = self._blender.squared_error({plain_setting: 1.0})
        return self._blender.squared_error(weights) < (1 - MIN_SHARE_GAIN) * plain_error


def cross_validated(
    fitter: FoldFitter, model: Model, held_out: list[Predictions] | None = None
) -> tuple[Model, Evaluation, list[Predictions]]:
    """Evaluate a model. It comes back, as its predictions do, with any threshold built in.

    `held_out` are its predictions for each repeat, if those are known already.
    """
    held_out = held_out or fitter.held_out_predictions(model, fitter.plan.folds.repeats)
    evaluation = fitter.evaluate(held_out)
    held_out = [repeat.with_costs(evaluation.costs) for repeat in held_out]
    return replace(model, costs=evaluation.costs), evaluation, held_out


def _corrected(
    plan: Plan,
    outcomes: OutOfFold,
    validation: float,
    fold_scores: Floats | None,
    choice: RepeatedChoice,
) -> Correction:
    """Correct a score for the choice, and widen its interval for any drift."""
    scorer = plan.scores[0]
    correction = correct(validation, choice, outcomes, scorer)
    if fold_scores is None:
        return correction
    return allow_for_drift(correction, fold_scores, scorer, plan.folds.method)
