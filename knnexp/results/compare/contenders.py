"""Who is compared with whom: the contenders on one dataset, and each one's fair figure."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import Part
from knnexp.results.best_settings import best_setting
from knnexp.results.compare.expected import (
    Basis,
    Estimate,
    chosen_by_other_folds,
    chosen_by_other_lots,
    scores_by_lot,
)
from knnexp.results.result import SETTING_COLUMNS, DatasetResult
from knnexp.utils.arrays import Floats, Ints


@dataclass(frozen=True)
class Contender:
    """A run, or one metric (or scaler, vote or sampler) in it, with the settings that it tried."""

    label: str
    run: str
    dataset: DatasetResult
    settings: Ints  # rows of `dataset.results()`
    is_whole_run: bool  # it stands for the run's own model, which may be a blend

    @property
    def is_blend(self) -> bool:
        """Whether its model is the run's blend."""
        return self.is_whole_run and self.dataset.recommended.blend is not None

    @property
    def chosen_setting(self) -> int:
        """Its best single setting, by the score that the run chose its settings on."""
        if self.is_whole_run:
            return self.dataset.chosen
        return best_setting(self.dataset.results().iloc[self.settings], self.dataset.score)

    def has_score(self, score: str) -> bool:
        """Say whether its run stored that score."""
        return score in self.dataset.info.scores

    def validation(self, score: str) -> float:
        """Return its chosen model's validation score, which the choice has flattered."""
        blend = self.dataset.recommended.blend
        if blend and self.is_whole_run:
            return float(np.float64(blend.scores[score]))
        return float(self.dataset.results(score)["validation"].to_numpy()[self.chosen_setting])

    def on_test_table(self, score: str) -> Estimate | None:
        """Return its chosen model's score on the test table, if the run stored that."""
        dataset = self.dataset
        lot_scores = (dataset.blend_test_lots if self.is_blend else dataset.test_lots).get(score)
        if lot_scores is not None and self.is_blend:
            return Estimate(Basis.TEST_TABLE, lot_scores)
        if lot_scores is not None:
            (place,) = np.flatnonzero(dataset.leaders == self.chosen_setting)
            return Estimate(Basis.TEST_TABLE, lot_scores[place])
        # Earlier releases stored one figure, for the run's own model.
        test_score = dataset.recommended.model.test_scores.get(score)
        if self.is_whole_run and test_score is not None:
            return Estimate(Basis.TEST_TABLE, np.array([test_score]))
        return None

    def on_held_out_rows(self, score: str) -> Estimate:
        """Return its score on held-out rows that did not choose its setting."""
        estimate = self._tuned_single_setting(score)
        if not self.is_blend:
            return estimate
        # A blend cannot be chosen again from stored scores, so its own optimism is taken off.
        dataset = self.dataset
        blend = dataset.recommended.model
        if score == dataset.recommended.score and blend.corrected is not None:
            optimism = blend.validation - blend.corrected
        else:
            optimism = self._luckiest_mean(score) - estimate.expected
        if estimate.basis is Basis.FOLDS:
            return Estimate(Basis.FOLDS, dataset.blend_folds[score] - optimism)
        return Estimate(estimate.basis, self._stored_rows_by_lot(score, None) - optimism)

    def _tuned_single_setting(self, score: str) -> Estimate:
        dataset = self.dataset
        score_info = dataset.info.score(score)
        splits = dataset.info.splits
        if splits.has_several_folds:
            fold_scores = dataset.fold_scores[score][self.settings]
            return Estimate(
                Basis.FOLDS, chosen_by_other_folds(fold_scores, splits.repeats, score_info)
            )
        if score in dataset.lot_scores:
            lot_scores = dataset.lot_scores[score][self.settings]
            return Estimate(Basis.ROWS, chosen_by_other_lots(lot_scores, score_info))
        # An earlier release kept the rows of some leading settings, and one correction.
        if self.chosen_setting not in dataset.leaders:
            return Estimate(Basis.WHOLE_RUN_CORRECTION, np.array([self.validation(score)]))
        lot_scores = self._stored_rows_by_lot(score, self.chosen_setting)
        if len(self.settings) == 1:
            return Estimate(Basis.ROWS, lot_scores)
        recommended = dataset.recommended
        if score == recommended.score and recommended.corrected is not None:
            lot_scores = lot_scores - (recommended.validation - recommended.corrected)
        return Estimate(Basis.WHOLE_RUN_CORRECTION, lot_scores)

    def _luckiest_mean(self, score: str) -> float:
        """Return the best of its settings' scores, averaged as the fair figure is."""
        dataset = self.dataset
        means = dataset.results(score)["validation"].to_numpy()
        if dataset.info.splits.has_several_folds:
            means = np.ma.masked_invalid(dataset.fold_scores[score]).mean(axis=1).filled(np.nan)
        sign = dataset.info.score(score).sign
        return float(sign * np.fmax.reduce(sign * means[self.settings]))

    def _stored_rows_by_lot(self, score: str, setting: int | None) -> Floats:
        """Score the lots of one leading setting, or with None those of the blend."""
        info = self.dataset.info
        outcomes = self.dataset.outcomes(setting)
        scorer: ScoreInfo = info.score(score)
        if score not in outcomes.by_row:
            scorer = info.builtin_scorer(score)
        overall = self.validation(score)
        if setting is not None:
            overall = self.dataset.results(score)["validation"].to_numpy()[setting]
        return np.asarray(scores_by_lot(outcomes, scorer, np.array([overall]))[0])


def contenders_of(
    run: str, dataset: DatasetResult, by: Part | None, level: Ints
) -> list[Contender]:
    """List one run's contenders among the settings of one level of a swept condition."""
    if by is None:
        return [Contender(run, run, dataset, level, len(level) == len(dataset.results()))]
    labels = dataset.results()[by].to_numpy()[level]
    return [
        Contender(label, run, dataset, level[labels == label], is_whole_run=False)
        for label in dict.fromkeys(labels)
    ]


def told_apart_by_run(contenders: list[Contender]) -> tuple[list[Contender], list[str]]:
    """Give contenders of one label the names of their runs, unless their results are the same.

    The second list has a sentence for each contender that counts once for several runs.
    """
    by_label: dict[str, list[Contender]] = defaultdict(list)
    notes = []
    for contender in contenders:
        namesakes = by_label[contender.label]
        twin = next((other for other in namesakes if _same_results(contender, other)), None)
        if twin:
            notes.append(
                f"{contender.label} has the same settings and scores in {twin.run} and "
                f"{contender.run}, so it counts once."
            )
        else:
            namesakes.append(contender)
    distinct = []
    for label, namesakes in by_label.items():
        for contender in namesakes:
            full_label = f"{label} ({contender.run})" if len(namesakes) > 1 else label
            distinct.append(replace(contender, label=full_label))
    return distinct, notes


def _same_results(a: Contender, b: Contender) -> bool:
    if a.dataset.info.fingerprints != b.dataset.info.fingerprints:
        return False
    columns = [*SETTING_COLUMNS, "score", "validation"]
    a_rows = a.dataset.results().iloc[a.settings][columns].reset_index(drop=True)
    b_rows = b.dataset.results().iloc[b.settings][columns].reset_index(drop=True)
    return a_rows.equals(b_rows)
