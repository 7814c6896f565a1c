"""From a finished sweep to the model to use, and what to expect of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnexp.experiment.selection.bias_correction import Correction, allow_for_drift, correct
from knnexp.experiment.selection.blend import Chooser
from knnexp.experiment.sweep.held_out import Answered, FoldModels
from knnexp.experiment.sweep.result import SweepResult, score_table
from knnexp.model.scoring.evaluation import Evaluation
from knnexp.model.setting import Model
from knnexp.results.best_settings import recommend
from knnexp.results.format.manifest import Select
from knnexp.utils.arrays import Mask


@dataclass(frozen=True)
class Candidate:
    model: Model
    correction: Correction
    # Only where the sweep does not already tell all: for a blend, and with a threshold.
    evaluation: Evaluation | None = None
    answers: list[Answered] | None = None  # for each repeat


@dataclass(frozen=True)
class ChosenModel:
    results: pd.DataFrame  # of every setting, on the first score
    setting: int  # the best single one
    like_winner: Mask
    single: Candidate
    blend: Candidate | None

    @property
    def used(self) -> Candidate:
        return self.blend or self.single


def choose_model(models: FoldModels, sweep: SweepResult, select: Select) -> ChosenModel:
    plan, outcomes = models.plan, sweep.out_of_fold
    scorer, chooser = plan.scores[0], Chooser(plan, outcomes, models.jobs)
    results, curve = score_table(plan, sweep, scorer.name), sweep.curves[scorer.name]
    best = recommend(results, scorer, select)
    correction, like_winner = correct(results, outcomes, scorer, best, select, plan.seed)
    if plan.tunes_threshold:
        correction = chooser.correct(curve.validation[best], blends=False)
    if curve.folds is not None:
        correction = allow_for_drift(correction, curve.folds[best], scorer, plan.folds.method)

    def evaluated(weights: dict[int, float]) -> tuple[Model, Evaluation, list[Answered]]:
        answers = models.answers(plan.model(weights), plan.folds.repeats)
        evaluation = models.evaluate(answers)
        return (
            plan.model(weights, evaluation.costs),
            evaluation,
            [a.under(evaluation.costs) for a in answers],
        )

    single, blend = Candidate(plan.model({best: 1.0}), correction), None
    if select == "blend":
        model, evaluation, answers = evaluated(chooser.blend())
        validation = evaluation.validation[scorer.name]
        # A blend is chosen by squared error, which need not be what the first score rewards.
        if scorer.sign * (curve.validation[best] - validation) <= np.nan_to_num(curve.se[best]):
            own = chooser.correct(validation, blends=True)
            if scorer.name in evaluation.folds:
                own = allow_for_drift(own, evaluation.folds[scorer.name], scorer, plan.folds.method)
            blend = Candidate(model, own, evaluation, answers)
    if plan.tunes_threshold or (select == "blend" and not blend):
        model, *figures = evaluated({best: 1.0})
        single = Candidate(model, correction, *figures)  # type: ignore[arg-type]
    return ChosenModel(
        results, best, like_winner, single, blend or (single if select == "blend" else None)
    )
