"""Where k overfits and underfits, read from the curves and only where they show it.

A k *falls short* when its validation score is below the curve's best by more than their standard
error, and by enough to matter. Overfitting is a stretch that falls short from the smallest k on,
while training is further ahead of validation than at the best k. Underfitting is a stretch that
falls short up to the largest k, where training does no better than at the best k.
"""

from dataclasses import dataclass

import numpy as np

from knnexp.analysis.recommend import among_best, as_merit, longest_run, tolerance
from knnexp.engine.arrays import Flags, Floats, Ints
from knnexp.results.manifest import PARTS
from knnexp.results.numbers import figure
from knnexp.results.result import DatasetResult
from knnexp.scoring.scores import SCORES

CLEAR = 2.0  # standard errors
MATTERS = 0.02  # of the best k's lead over the baseline: on a large table any drop beats the noise


@dataclass(frozen=True)
class KCurve:
    """One scaler, metric and vote on one score, over ascending k."""

    scaler: str
    metric: str
    vote: str
    score: str
    k: Ints
    train: Floats  # NaN where the training rows were not scored
    validation: Floats
    se: Floats
    baseline: float | None

    def gain(self, place: int) -> float | None:
        """How far one k's validation score is ahead of the baseline, if there is one."""
        if self.baseline is None:
            return None
        return float(SCORES[self.score].sign * (self.validation[place] - self.baseline))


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
    score = score or dataset.recommended.score
    results = dataset.results(score)
    k = results["k"].to_numpy()
    train, validation, se = results[["train", "validation", "se"]].to_numpy().T
    baseline = dataset.info.baseline.get(score)
    members: dict[tuple[str, str, str], list[int]] = {}
    for number, (scaler, metric, vote) in enumerate(results[list(PARTS)].to_numpy().tolist()):
        members.setdefault((scaler, metric, vote), []).append(number)
    ordered = {parts: sorted(rows, key=lambda row: k[row]) for parts, rows in members.items()}
    return [
        KCurve(*parts, score, k[rows], train[rows], validation[rows], se[rows], baseline)
        for parts, rows in ordered.items()
    ]


def curve_of(
    dataset: DatasetResult, scaler: str, metric: str, vote: str, score: str | None = None
) -> KCurve:
    curves = curves_of(dataset, score)
    return next(c for c in curves if (c.scaler, c.metric, c.vote) == (scaler, metric, vote))


def headline(dataset: DatasetResult, score: str | None = None, metric: str | None = None) -> KCurve:
    """The curve to show first, for one metric (by default the recommended one).

    It has the majority vote where the sweep does, as distance votes pin training at the top.
    """
    chosen = dataset.recommended
    return min(
        (c for c in curves_of(dataset, score) if c.metric == (metric or chosen.metric)),
        key=lambda c: (
            c.vote.partition("(")[0] != "majority",
            c.vote != chosen.vote,
            c.scaler != chosen.scaler,
            c.vote,
            c.scaler,
        ),
    )


def diagnose(curve: KCurve) -> Diagnosis:
    merits = as_merit(curve.validation, curve.score)
    best = longest_run(among_best(merits, curve.score))[1]
    if len(merits) == 1 or not np.isfinite(merits).all():
        why = f"Only k = {curve.k[0]} was tried" if len(merits) == 1 else "The score is undefined"
        return Diagnosis(
            int(curve.k[best]), None, None, f"{why}, so the curve shows no over- or underfitting."
        )
    equal = tolerance(merits, curve.score)
    se = np.nan_to_num(curve.se)
    noise = np.sqrt((se**2 + se[best] ** 2) / 2)
    drop = merits[best] - merits - equal
    gain = curve.gain(best)
    matters = drop > MATTERS * max(gain or 0.0, 0.0)
    short, clearly_short = matters & (drop > noise), matters & (drop > CLEAR * noise)
    train = SCORES[curve.score].sign * curve.train
    lead = train - merits
    # Negated, so that a training curve that was not scored (NaN) is no objection.
    memorises = ~(lead <= np.maximum(lead[best], 0) + equal)
    over = _leading(short & memorises) or int(drop[0] > noise[0] and memorises[0])
    under = _leading((short & ~(train > train[best] + noise + equal))[::-1])
    learns = gain is None or gain > CLEAR * se[best] + equal
    if not learns and not clearly_short[-1]:
        under = 0  # there is nothing to fit, and the best k is only the luckiest
    clauses = [
        _overfitting(curve, over, bool(clearly_short[0])),
        _best(curve, best, learns),
        _underfitting(curve, under, bool(clearly_short[-1])),
    ]
    sentence = "; ".join(clauses)
    return Diagnosis(
        best_k=int(curve.k[best]),
        overfits_to=int(curve.k[over - 1]) if over else None,
        underfits_from=int(curve.k[-under]) if under else None,
        sentence=f"{sentence[0].upper()}{sentence[1:]}.",
    )


def _leading(flags: Flags) -> int:
    """How many are True before the first False."""
    return int(np.logical_and.accumulate(flags).sum())


def _overfitting(curve: KCurve, count: int, clearly: bool) -> str:
    if not count:
        return "no overfitting shows"
    where = f"at k = {curve.k[0]}" if count == 1 else f"up to k = {curve.k[count - 1]}"
    at = "" if count == 1 else f"at k = {curve.k[0]}, "
    train = "" if np.isnan(curve.train[0]) else f"{figure(curve.train[0])} in training but "
    evidence = f"{at}{train}{figure(curve.validation[0])} in validation"
    return f"it overfits {'' if clearly else 'slightly '}{where} ({evidence})"


def _best(curve: KCurve, best: int, learns: bool) -> str:
    title, value = SCORES[curve.score].title, figure(curve.validation[best])
    if not learns and curve.baseline is not None:
        return f"no k clearly beats the baseline's {title} of {figure(curve.baseline)}"
    largest = ", the largest tried" if best == len(curve.k) - 1 else ""
    return f"{title} is best at k = {curve.k[best]}{largest} ({value})"


def _underfitting(curve: KCurve, count: int, clearly: bool) -> str:
    if not count:
        return f"no underfitting shows up to k = {curve.k[-1]}"
    where = f"at k = {curve.k[-1]}" if count == 1 else f"from k = {curve.k[-count]}"
    at = "" if count == 1 else f" at k = {curve.k[-1]}"
    evidence = f"{figure(curve.validation[-1])}{at}"
    return f"it underfits {'' if clearly else 'slightly '}{where} ({evidence})"
