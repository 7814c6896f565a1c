"""Paired tests of two settings that were scored on the same rows and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import tolerance
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.scoring.uncertainty import nan_std
from knnexp.results.format.manifest import Splits
from knnexp.results.result import DatasetResult
from knnexp.utils.arrays import Floats, Ints

LEVEL = 0.05
JACKKNIFE_GROUPS = 200
WEIGHTS_AT_ONCE = 2_000_000
ON_FOLDS = "corrected t-test on the folds"
ON_ROWS = "paired test on the rows (approximate)"


@dataclass(frozen=True)
class PairedGap:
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


class Contestant(NamedTuple):
    """One model's results on one score."""

    validation: float
    folds: Floats | None
    outcomes: OutOfFold
    score: ScoreInfo  # a `Scorer`, unless the outcomes hold the score row by row


def paired_gap(a: Contestant, b: Contestant, splits: Splits) -> PairedGap | None:
    """The test that suits the folds, or None where too little was held out for any."""
    equal = tolerance(np.array([a.validation, b.validation]))
    if a.folds is not None and b.folds is not None:
        gaps = (b.folds - a.folds)[np.isfinite(b.folds - a.folds)]
        # Folds that agree exactly have no spread to go by, so the rows are asked instead.
        if len(gaps) > 1 and np.ptp(gaps) > equal:
            overlap = splits.held_out_size / splits.train_size
            se = np.sqrt(1 / len(gaps) + overlap) * nan_std(gaps)
            return PairedGap(snapped(gaps.mean(), equal), float(se), len(gaps) - 1, ON_FOLDS)
    return gap_on_rows(a, b, splits)


def gap_on_rows(a: Contestant, b: Contestant, splits: Splits) -> PairedGap | None:
    error, groups = _jackknife_error(a, b)
    if groups < 2:
        return None
    # Nadeau and Bengio's allowance for the training rows: (1/J + held out/train) against 1/J.
    per_repeat = splits.count / splits.repeats
    se = error * np.sqrt(1 + per_repeat * splits.held_out_size / splits.train_size)
    equal = tolerance(np.array([a.validation, b.validation]))
    gap = snapped(b.validation - a.validation, equal)
    return PairedGap(gap, snapped(se, equal), groups - 1, ON_ROWS)


def snapped(value: float, equal: float) -> float:
    """A gap of rounding noise is no gap."""
    return 0.0 if abs(value) <= equal else float(value)


def _jackknife_error(a: Contestant, b: Contestant) -> tuple[float, int]:
    """The standard error of the gap over the held-out rows, by leaving out whole units in turn.

    For a mean of per-row results this is the paired t-test's; it also serves F1, AUC and the rest.
    """
    # The same choice of units whichever run is named first: the coarser.
    fine, coarse = sorted((a.outcomes, b.outcomes), key=lambda own: -len(np.unique(own.units)))
    shared = np.isin(coarse.rows, fine.rows)
    units, numbers = np.unique(coarse.units[shared], return_inverse=True)
    groups = min(len(units), JACKKNIFE_GROUPS)
    if groups < 2:
        return np.nan, groups
    group_of_row = np.full(max(fine.rows.max(), coarse.rows.max()) + 1, -1)
    shuffled = np.random.default_rng(0).permutation(len(units))
    group_of_row[coarse.rows[shared]] = shuffled[numbers] % groups
    without_a, without_b = (_without_each(c, group_of_row[c.outcomes.rows], groups) for c in (a, b))
    gaps = (without_b - without_a)[np.isfinite(without_b - without_a)]
    if len(gaps) < 2:
        return np.nan, len(gaps)
    scale = (len(gaps) - 1) * np.sqrt(coarse.coverage * shared.mean() / len(gaps))
    return float(scale * nan_std(gaps)), len(gaps)


def _without_each(own: Contestant, group: Ints, groups: int) -> Floats:
    batches = np.array_split(
        np.arange(groups), min(groups, groups * len(group) // WEIGHTS_AT_ONCE + 1)
    )
    kept = (1.0 * ((group >= 0) & (group != batch[:, None])) for batch in batches)
    return np.concatenate([own.outcomes.score(own.score, rows)[:, 0] for rows in kept])


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which holds the chance of any false alarm at the level."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return [float(p) for p in adjusted]
