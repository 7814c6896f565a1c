"""Where k overfits and underfits, read from the curves and only where they show it.

A k *falls short* when its validation score is below the curve's best by more than their standard
error, and by enough to matter. Overfitting is a stretch that falls short from the smallest k on,
while training is further ahead of validation than at the best k. Underfitting is a stretch that
falls short up to the largest k, where training does no better than at the best k.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.model.scoring.ranking import among_best, as_merit, tolerance
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import PARTS
from knnexp.results.best_settings import best_setting, longest_run, plain_settings
from knnexp.results.format.manifest import CurveLabels
from knnexp.results.result import DatasetResult
from knnexp.utils.arrays import Floats, Ints, Mask
from knnexp.utils.number_format import figure

SIGNIFICANT_STANDARD_ERRORS = 2.0
# On a large table any drop beats the noise, so it must also be this share of the best k's lead
# over the baseline.
MIN_DROP_SHARE = 0.02
MIN_ERROR_GROWTH = 0.5  # or it must add this share to the errors, however few they are


class Verdict(StrEnum):
    """What is wrong with a value of k. Runs store these values, as the captions of their maps."""

    OVERFITS = "overfits"
    UNDERFITS = "underfits"


@dataclass(frozen=True)
class KCurve:
    """One score over ascending k, for one scaler, metric, vote and sampler."""

    labels: CurveLabels
    score: ScoreInfo
    k: Ints
    train: Floats  # NaN where the training rows were not scored
    validation: Floats
    se: Floats
    baseline: float | None

    def at(self, k: int) -> float:
        """Return the validation score at one of the curve's values of k."""
        return float(self.validation[np.searchsorted(self.k, k)])

    def gain(self, index: int) -> float | None:
        """Return how far the validation score at an index is ahead of the baseline, if any."""
        if self.baseline is None:
            return None
        return float(self.score.sign * (self.validation[index] - self.baseline))


@dataclass(frozen=True)
class Diagnosis:
    """Where a curve is best, where it overfits and where it underfits."""

    best_k: int
    overfits_to: int | None  # the curve overfits from its first k up to this one
    underfits_from: int | None  # and underfits from this k to its last
    sentence: str
    brief_sentence: str  # the same, without the scores that support it

    def verdict(self, k: int) -> Verdict | None:
        """Say whether the curve overfits or underfits at one of its k. None means neither."""
        if self.overfits_to and k <= self.overfits_to:
            return Verdict.OVERFITS
        if self.underfits_from and k >= self.underfits_from:
            return Verdict.UNDERFITS
        return None


class _Shortfall(NamedTuple):
    """The values of k that fall short at one end of a curve."""

    length: int
    is_significant: bool  # at the outermost k


class _Shape(NamedTuple):
    overfitting: _Shortfall
    underfitting: _Shortfall
    beats_baseline: bool


class _Clause(NamedTuple):
    claim: str
    evidence: str = ""

    def with_evidence(self) -> str:
        return f"{self.claim} ({self.evidence})" if self.evidence else self.claim


def curves_of(dataset: DatasetResult, score: str | None = None) -> list[KCurve]:
    """List a dataset's curves on one score (by default the first), in the order of the sweep."""
    score_info = dataset.info.score(score)
    baseline = dataset.info.baseline.get(score_info.name)
    info = dataset.info
    averages = not info.table.classes
    return split_into_curves(dataset.results(score), score_info, baseline, info.unscaled, averages)


def split_into_curves(
    results: pd.DataFrame,
    score_info: ScoreInfo,
    baseline: float | None,
    unscaled: list[str],
    averages: bool,
) -> list[KCurve]:
    """Split a table with a row for each setting into curves. `unscaled` metrics take no scaler."""
    k = results["k"].to_numpy()
    train, validation, se = results[["train", "validation", "se"]].to_numpy().T

    rows_by_parts: dict[tuple[str, ...], list[int]] = {}
    for row, parts in enumerate(results[list(PARTS)].to_numpy().tolist()):
        rows_by_parts.setdefault(tuple(parts), []).append(row)

    curves = []
    for parts, rows in rows_by_parts.items():
        rows.sort(key=lambda row: k[row])
        labels = CurveLabels.of(parts, unscaled, averages)
        curves.append(
            KCurve(labels, score_info, k[rows], train[rows], validation[rows], se[rows], baseline)
        )
    return curves


def curve_of(dataset: DatasetResult, labels: CurveLabels, score: str | None = None) -> KCurve:
    """Return the dataset's curve that has these labels."""
    return next(curve for curve in curves_of(dataset, score) if curve.labels.parts == labels.parts)


def lesson_setting(dataset: DatasetResult) -> int:
    """Find the number of the setting that answers "which k?".

    In a tuned run that is the best plain setting, and in any other the recommended one.
    """
    recommended = dataset.recommended
    if recommended.plain:
        return dataset.number_of(recommended.plain)
    results = dataset.results()
    if recommended.blend and len(plain := plain_settings(results)):  # as 0.2.0 stored it
        return best_setting(results.iloc[plain], dataset.score)
    return dataset.chosen


def lesson_curve(dataset: DatasetResult, score: str | None = None) -> KCurve:
    """Return the curve of the setting that answers "which k?"."""
    return curve_of(dataset, dataset.labels(lesson_setting(dataset)), score)


def diagnose(curve: KCurve, like: float | None = None) -> Diagnosis:
    """Find where a curve overfits and underfits, and say so in a sentence.

    The scores in the sentence have the precision of `like`, by default that of the best score.
    """
    merits = as_merit(curve.validation, curve.score)
    _, best_index = longest_run(among_best(merits))
    best_k = int(curve.k[best_index])
    if len(merits) == 1:
        return _inconclusive(best_k, f"Only k = {curve.k[0]} was tried")
    if not np.isfinite(merits).all():
        return _inconclusive(best_k, "The score is undefined")

    overfitting, underfitting, beats_baseline = _measure_shape(curve, merits, best_index)
    like = like or float(curve.validation[best_index])
    clauses = [
        _overfitting_clause(curve, overfitting, like),
        _best_clause(curve, best_index, beats_baseline, like),
        _underfitting_clause(curve, underfitting, like),
    ]
    return Diagnosis(
        best_k=best_k,
        overfits_to=int(curve.k[overfitting.length - 1]) if overfitting.length else None,
        underfits_from=int(curve.k[-underfitting.length]) if underfitting.length else None,
        sentence=_as_sentence([clause.with_evidence() for clause in clauses]),
        brief_sentence=_as_sentence([clause.claim for clause in clauses]),
    )


def _inconclusive(best_k: int, reason: str) -> Diagnosis:
    sentence = f"{reason}, so the curve shows no over- or underfitting."
    return Diagnosis(best_k, None, None, sentence=sentence, brief_sentence=sentence)


def _measure_shape(curve: KCurve, merits: Floats, best_index: int) -> _Shape:
    """Apply the rules in the module's docstring. `merits` are the scores, with higher better."""
    rounding = tolerance(merits)
    se = np.nan_to_num(curve.se)
    noise = np.hypot(se, se[best_index]) / np.sqrt(2)
    drop = merits[best_index] - merits - rounding
    gain = curve.gain(best_index)
    best_score = curve.validation[best_index]
    remaining_error = abs(1 - best_score if curve.score.higher_is_better else best_score)
    least_drop = min(MIN_DROP_SHARE * max(gain or 0.0, 0.0), MIN_ERROR_GROWTH * remaining_error)
    drop_matters = drop > least_drop
    falls_short = drop_matters & (drop > noise)
    is_significant = drop_matters & (drop > SIGNIFICANT_STANDARD_ERRORS * noise)

    # Both tests of the training score are negated, so that one not scored (NaN) is no objection.
    train_merits = curve.score.sign * curve.train
    train_gap = train_merits - merits
    gap_is_wider = ~(train_gap <= np.maximum(train_gap[best_index], 0) + rounding)
    train_is_no_better = ~(train_merits > train_merits[best_index] + noise + rounding)

    overfit_count = _count_leading_true(falls_short & gap_is_wider)
    if overfit_count == 0 and drop[0] > noise[0] and gap_is_wider[0]:
        overfit_count = 1  # at the smallest k, being one standard error worse is enough

    underfit_count = _count_leading_true((falls_short & train_is_no_better)[::-1])
    beats_baseline = gain is None or gain > SIGNIFICANT_STANDARD_ERRORS * se[best_index] + rounding
    if not beats_baseline and not is_significant[-1]:
        underfit_count = 0  # there is nothing to fit, and the best k is only the luckiest

    return _Shape(
        overfitting=_Shortfall(overfit_count, bool(is_significant[0])),
        underfitting=_Shortfall(underfit_count, bool(is_significant[-1])),
        beats_baseline=beats_baseline,
    )


def _count_leading_true(flags: Mask) -> int:
    return int(np.logical_and.accumulate(flags).sum())


def _as_sentence(clauses: list[str]) -> str:
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def _overfitting_clause(curve: KCurve, shortfall: _Shortfall, like: float) -> _Clause:
    if shortfall.length == 0:
        return _Clause("no overfitting shows")
    verb = "overfits" if shortfall.is_significant else "overfits slightly"
    evidence = f"{figure(curve.validation[0], like)} on unseen rows"
    if not np.isnan(curve.train[0]):
        evidence = f"{figure(curve.train[0], like)} on the training rows but {evidence}"
    if shortfall.length == 1:
        return _Clause(f"it {verb} at k = {curve.k[0]}", evidence)
    last_k = curve.k[shortfall.length - 1]
    return _Clause(f"it {verb} up to k = {last_k}", f"at k = {curve.k[0]}, {evidence}")


def _best_clause(curve: KCurve, best_index: int, beats_baseline: bool, like: float) -> _Clause:
    title = curve.score.title
    if not beats_baseline and curve.baseline is not None:
        baseline = figure(curve.baseline, like)
        return _Clause(f"no k clearly beats the baseline's {title} of {baseline}")
    claim = f"{title} is best at k = {curve.k[best_index]}"
    if best_index == len(curve.k) - 1:
        claim += ", the largest tried"
    return _Clause(claim, figure(curve.validation[best_index], like))


def _underfitting_clause(curve: KCurve, shortfall: _Shortfall, like: float) -> _Clause:
    largest_k = curve.k[-1]
    if shortfall.length == 0:
        return _Clause(f"no underfitting shows up to k = {largest_k}")
    verb = "underfits" if shortfall.is_significant else "underfits slightly"
    evidence = figure(curve.validation[-1], like)
    if shortfall.length == 1:
        return _Clause(f"it {verb} at k = {largest_k}", evidence)
    first_k = curve.k[-shortfall.length]
    return _Clause(f"it {verb} from k = {first_k}", f"reaching {evidence} at k = {largest_k}")
