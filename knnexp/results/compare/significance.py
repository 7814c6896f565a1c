"""Paired tests of two settings that were scored on the same rows and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import tolerance
from knnexp.model.scoring.scorer import ScoreInfo, Scorer
from knnexp.model.scoring.uncertainty import linearised, nan_std
from knnexp.results.format.manifest import Splits
from knnexp.results.result import DatasetResult
from knnexp.utils.arrays import Floats

LEVEL = 0.05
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
    overlap = splits.count / splits.repeats * splits.held_out_size / splits.train_size
    return gap_on_rows((a.validation, b.validation), (a.outcomes, b.outcomes), a.score, overlap)


def gap_on_rows(
    scores: tuple[float, float],
    outcomes: tuple[OutOfFold, OutOfFold],
    score: ScoreInfo,
    overlap: float,
) -> PairedGap | None:
    """Test the gap between two models' scores by the differences on their held-out rows.

    `overlap` is the rows held out in one repeat over the training rows of one fold. It gives
    Nadeau and Bengio's allowance for folds that share their training rows.
    """
    se, n_units = _standard_error_of_gap(outcomes, score)
    if n_units < 2 or not np.isfinite(se):
        return None
    equal = tolerance(np.array(scores))
    gap = snapped(scores[1] - scores[0], equal)
    return PairedGap(gap, snapped(se * np.sqrt(1 + overlap), equal), n_units - 1, ON_ROWS)


def snapped(value: float, equal: float) -> float:
    """A gap of rounding noise is no gap."""
    return 0.0 if abs(value) <= equal else float(value)


def _standard_error_of_gap(
    outcomes: tuple[OutOfFold, OutOfFold], score: ScoreInfo
) -> tuple[float, int]:
    """Return the standard error of the gap, and the number of independent units behind it.

    For a mean of per-row results this is the paired t-test's. Other scores go by each row's
    influence on them.
    """
    first, second = (_mean_by_row(model, score) for model in outcomes)
    gaps = (second - first).dropna()
    # The coarser units count, so that it does not matter which model is named first.
    coarse = min(outcomes, key=lambda model: len(np.unique(model.units)))
    unit_of_row = pd.Series(coarse.units).groupby(coarse.rows).first()
    unit_sums = (gaps - gaps.mean()).groupby(unit_of_row).sum().to_numpy()
    n_units = len(unit_sums)
    if n_units < 2:
        return np.nan, n_units
    coverage = coarse.coverage * len(gaps) / len(unit_of_row)
    return float(nan_std(unit_sums) * np.sqrt(n_units * coverage) / len(gaps)), n_units


def _mean_by_row(outcomes: OutOfFold, score: ScoreInfo) -> "pd.Series[float]":
    """Return each held-out row's part in one model's score, averaged over the repeats."""
    if score.name in outcomes.by_row:
        row_scores = outcomes.by_row[score.name][0]
    else:
        assert isinstance(score, Scorer)
        row_scores = linearised(outcomes, score)[0]
    return pd.Series(row_scores, dtype=np.float64).groupby(outcomes.rows).mean()


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which holds the chance of any false alarm at the level."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return [float(p) for p in adjusted]
