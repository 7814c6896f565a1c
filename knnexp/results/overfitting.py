"""Where k overfits and underfits, read from the curves and only where they show it.

A k *falls short* when its validation score is below the curve's best by more than their standard
error, and by enough to matter. Overfitting is a stretch that falls short from the smallest k on,
while training is further ahead of validation than at the best k. Underfitting is a stretch that
falls short up to the largest k, where training does no better than at the best k.
"""

from dataclasses import dataclass

import numpy as np

from knnexp.model.scoring.ranking import among_best, as_merit, tolerance
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import PARTS
from knnexp.results.best_settings import longest_run
from knnexp.results.format.manifest import CurveLabels
from knnexp.results.result import FIGURES, DatasetResult
from knnexp.utils.arrays import Floats, Ints, Mask
from knnexp.utils.number_format import figure

CLEAR = 2.0  # standard errors
MATTERS = 0.02  # of the best k's lead over the baseline: on a large table any drop beats the noise


@dataclass(frozen=True)
class KCurve:
    """One choice of all the other parts, on one score, over ascending k."""

    labels: CurveLabels
    score: ScoreInfo
    k: Ints
    train: Floats  # NaN where the training rows were not scored
    validation: Floats
    se: Floats
    baseline: float | None

    def at(self, k: int) -> float:
        return float(self.validation[np.searchsorted(self.k, k)])

    def gain(self, place: int) -> float | None:
        """How far one k's validation score is ahead of the baseline, if there is one."""
        if self.baseline is None:
            return None
        return float(self.score.sign * (self.validation[place] - self.baseline))


@dataclass(frozen=True)
class Diagnosis:
    best_k: int
    overfits_to: int | None  # the curve overfits from its first k up to this one
    underfits_from: int | None  # and underfits from this k to its last
    sentence: str

    def verdict(self, k: int) -> str | None:
        """Whether the curve `overfits` or `underfits` at one of its k, or neither."""
        if self.overfits_to and k <= self.overfits_to:
            return "overfits"
        return "underfits" if self.underfits_from and k >= self.underfits_from else None


def curves_of(dataset: DatasetResult, score: str | None = None) -> list[KCurve]:
    """Every curve of a dataset on one score (by default the first), in the order of the sweep."""
    info, results = dataset.info.score(score), dataset.results(score)
    k, (train, held, se) = results["k"].to_numpy(), results[FIGURES].to_numpy().T
    members: dict[tuple[str, ...], list[int]] = {}
    for number, parts in enumerate(results[list(PARTS)].to_numpy().tolist()):
        members.setdefault(tuple(parts), []).append(number)
    baseline = dataset.info.baseline.get(info.name)
    return [
        KCurve(
            dataset.info.curve_labels(*parts),
            info,
            k[rows],
            train[rows],
            held[rows],
            se[rows],
            baseline,
        )
        for parts, own in members.items()
        for rows in [sorted(own, key=k.__getitem__)]
    ]


def curve_of(dataset: DatasetResult, labels: CurveLabels, score: str | None = None) -> KCurve:
    return next(c for c in curves_of(dataset, score) if c.labels.parts == labels.parts)


def plain_curve(dataset: DatasetResult, score: str | None = None) -> KCurve:
    """The curve that shows best how k behaves.

    It has the majority vote where the sweep does, as other votes pin training at the top. The rest
    is as recommended, but a blend has no one metric, and gets the usual one.
    """
    chosen = dataset.recommended
    metric = "euclidean" if chosen.blend else chosen.metric

    def oddness(curve: KCurve) -> tuple[object, ...]:
        own = curve.labels
        differs = (mine != theirs for mine, theirs in zip(own.parts, chosen.parts, strict=True))
        return own.metric != metric, own.vote.partition("(")[0] != "majority", *differs, own.parts

    return min(curves_of(dataset, score), key=oddness)


def diagnose(curve: KCurve, like: float | None = None) -> Diagnosis:
    """The sentence's figures have the precision of `like`."""
    merits = as_merit(curve.validation, curve.score)
    best = longest_run(among_best(merits))[1]
    if len(merits) == 1 or not np.isfinite(merits).all():
        why = f"Only k = {curve.k[0]} was tried" if len(merits) == 1 else "The score is undefined"
        return Diagnosis(
            int(curve.k[best]), None, None, f"{why}, so the curve shows no over- or underfitting."
        )
    equal = tolerance(merits)
    se = np.nan_to_num(curve.se)
    noise = np.hypot(se, se[best]) / np.sqrt(2)
    drop = merits[best] - merits - equal
    gain = curve.gain(best)
    matters = drop > MATTERS * max(gain or 0.0, 0.0)
    short, clearly_short = matters & (drop > noise), matters & (drop > CLEAR * noise)
    train = curve.score.sign * curve.train
    lead = train - merits
    # Negated, so that a training curve that was not scored (NaN) is no objection.
    memorises = ~(lead <= np.maximum(lead[best], 0) + equal)
    over = _leading(short & memorises) or int(drop[0] > noise[0] and memorises[0])
    under = _leading((short & ~(train > train[best] + noise + equal))[::-1])
    learns = gain is None or gain > CLEAR * se[best] + equal
    if not learns and not clearly_short[-1]:
        under = 0  # there is nothing to fit, and the best k is only the luckiest
    like = like or float(curve.validation[best])
    clauses = [
        _overfitting(curve, over, bool(clearly_short[0]), like),
        _best(curve, best, learns, like),
        _underfitting(curve, under, bool(clearly_short[-1]), like),
    ]
    sentence = "; ".join(clauses)
    return Diagnosis(
        best_k=int(curve.k[best]),
        overfits_to=int(curve.k[over - 1]) if over else None,
        underfits_from=int(curve.k[-under]) if under else None,
        sentence=f"{sentence[0].upper()}{sentence[1:]}.",
    )


def _leading(flags: Mask) -> int:
    """How many are True before the first False."""
    return int(np.logical_and.accumulate(flags).sum())


def _overfitting(curve: KCurve, count: int, clearly: bool, like: float) -> str:
    if not count:
        return "no overfitting shows"
    where = f"at k = {curve.k[0]}" if count == 1 else f"up to k = {curve.k[count - 1]}"
    at = "" if count == 1 else f"at k = {curve.k[0]}, "
    train = "" if np.isnan(curve.train[0]) else f"{figure(curve.train[0], like)} in training but "
    evidence = f"{at}{train}{figure(curve.validation[0], like)} in validation"
    return f"it overfits {'' if clearly else 'slightly '}{where} ({evidence})"


def _best(curve: KCurve, best: int, learns: bool, like: float) -> str:
    title, value = curve.score.title, figure(curve.validation[best], like)
    if not learns and curve.baseline is not None:
        return f"no k clearly beats the baseline's {title} of {figure(curve.baseline, like)}"
    largest = ", the largest tried" if best == len(curve.k) - 1 else ""
    return f"{title} is best at k = {curve.k[best]}{largest} ({value})"


def _underfitting(curve: KCurve, count: int, clearly: bool, like: float) -> str:
    if not count:
        return f"no underfitting shows up to k = {curve.k[-1]}"
    where = f"at k = {curve.k[-1]}" if count == 1 else f"from k = {curve.k[-count]}"
    at = "" if count == 1 else f" at k = {curve.k[-1]}"
    evidence = f"{figure(curve.validation[-1], like)}{at}"
    return f"it underfits {'' if clearly else 'slightly '}{where} ({evidence})"
