"""Paired tests of two settings that were scored on the same rows and folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnexp.analysis.recommend import as_merit, tolerance
from knnexp.engine.arrays import Floats, Ints
from knnexp.results.result import DatasetResult
from knnexp.scoring.out_of_fold import OutOfFold

LEVEL = 0.05
JACKKNIFE_GROUPS = 200
WEIGHTS_AT_ONCE = 2_000_000
ON_FOLDS = "corrected t-test on the folds"
ON_ROWS = "paired test on the rows (approximate)"


@dataclass(frozen=True)
class Gap:
    """An estimate of b minus a, which over its standard error follows Student's t."""

    mean: float
    se: float
    degrees: int
    test: str

    def p_value(self, allowance: float = 0.0) -> float:
        """Two-sided. `allowance` is a part of the gap that is put down to bias."""
        from scipy.special import stdtr

        size = max(abs(self.mean) - allowance, 0.0)
        if size == 0:
            return 1.0
        if self.se == 0:  # every unit differs by the same amount: the sign test
            return 0.5**self.degrees
        return float(2 * stdtr(self.degrees, -size / self.se))

    @property
    def interval(self) -> tuple[float, float]:
        from scipy.special import stdtrit

        half = float(stdtrit(self.degrees, 1 - LEVEL / 2)) * self.se
        return self.mean - half, self.mean + half


def why_unpaired(a: DatasetResult, b: DatasetResult) -> str | None:
    """Their features may differ; their rows, labels and folds may not."""
    if a.info.rows != b.info.rows:
        return f"they have different rows ({a.info.rows:,} and {b.info.rows:,})"
    if a.info.fingerprints.labels != b.info.fingerprints.labels:
        return "their labels differ, or their rows are in another order"
    if a.info.fingerprints.folds != b.info.fingerprints.folds:
        return "they were split into different folds (give both the same `validation` and `seed`)"
    return None


def paired_gap(
    a: DatasetResult, setting_a: int, b: DatasetResult, setting_b: int, score: str
) -> Gap | None:
    """The test that suits the folds, or None where too little was held out for any."""
    pooled = np.array(
        [a.results(score)["validation"][setting_a], b.results(score)["validation"][setting_b]]
    )
    equal = tolerance(as_merit(pooled, score), score)
    splits = a.info.splits
    if score in a.fold_scores and score in b.fold_scores:
        gaps = b.fold_scores[score][setting_b] - a.fold_scores[score][setting_a]
        gaps = gaps[np.isfinite(gaps)]
        # Folds that agree exactly have no spread to go by, so the rows are asked instead.
        if len(gaps) > 1 and np.ptp(gaps) > equal:
            overlap = splits.held_out_size / splits.train_size
            se = np.sqrt((1 / len(gaps) + overlap) * gaps.var(ddof=1))
            return Gap(snapped(gaps.mean(), equal), float(se), len(gaps) - 1, ON_FOLDS)
    outcomes = _outcomes(a, setting_a), _outcomes(b, setting_b)
    variance, groups = _jackknife_variance(*outcomes, score)
    if groups < 2:
        return None
    # Nadeau and Bengio's allowance for the training rows: (1/J + held out/train) against 1/J.
    per_repeat = splits.count / splits.repeats
    se = np.sqrt(variance * (1 + per_repeat * splits.held_out_size / splits.train_size))
    return Gap(snapped(pooled[1] - pooled[0], equal), snapped(se, equal), groups - 1, ON_ROWS)


def snapped(value: float, equal: float) -> float:
    """A gap of rounding noise is no gap."""
    return 0.0 if abs(value) <= equal else float(value)


def _outcomes(dataset: DatasetResult, setting: int) -> OutOfFold:
    return dataset.out_of_fold.take(np.flatnonzero(dataset.leaders == setting))


def _jackknife_variance(a: OutOfFold, b: OutOfFold, score: str) -> tuple[float, int]:
    """The variance of the gap over the held-out rows, by leaving out whole units in turn.

    For a mean of per-row results this is the paired t-test's; it also serves F1, AUC and the rest.
    """
    # The same choice of units whichever run is named first: the coarser.
    fine, coarse = sorted((a, b), key=lambda outcomes: -len(np.unique(outcomes.units)))
    shared = np.isin(coarse.rows, fine.rows)
    units, numbers = np.unique(coarse.units[shared], return_inverse=True)
    groups = min(len(units), JACKKNIFE_GROUPS)
    if groups < 2:
        return np.nan, groups
    group_of_row = np.full(max(a.rows.max(), b.rows.max()) + 1, -1)
    shuffled = np.random.default_rng(0).permutation(len(units))
    group_of_row[coarse.rows[shared]] = shuffled[numbers] % groups
    without_a, without_b = (_without_each(o, group_of_row[o.rows], groups, score) for o in (a, b))
    gaps = (without_b - without_a)[np.isfinite(without_b - without_a)]
    if len(gaps) < 2:
        return np.nan, len(gaps)
    return float((len(gaps) - 1) * gaps.var() * coarse.coverage * shared.mean()), len(gaps)


def _without_each(outcomes: OutOfFold, group: Ints, groups: int, score: str) -> Floats:
    batches = np.array_split(
        np.arange(groups), min(groups, groups * len(group) // WEIGHTS_AT_ONCE + 1)
    )
    kept = ((group >= 0) & (group != batch[:, None]) for batch in batches)
    return np.concatenate([outcomes.score(score, rows.astype(np.float64))[:, 0] for rows in kept])


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which holds the chance of any false alarm at the level."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return [float(p) for p in adjusted]
