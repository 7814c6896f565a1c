"""The paired test of two models that were scored on the same pieces of the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnexp.model.scoring.ranking import tolerance
from knnexp.model.scoring.uncertainty import nan_std
from knnexp.results.compare.expected import LOT_GROUPS, Basis, Estimate
from knnexp.results.format.manifest import Splits
from knnexp.utils.arrays import Floats

LEVEL = 0.05
TEST_NAMES = {
    Basis.TEST_TABLE: "paired t-test on the test rows",
    Basis.FOLDS: "corrected t-test on the folds",
    Basis.ROWS: "paired test on the rows (approximate)",
    Basis.WHOLE_RUN_CORRECTION: "paired test on the rows (approximate)",
}


@dataclass(frozen=True)
class PairedGap:
    """An estimate of b minus a, which over its standard error follows Student's t."""

    mean: float
    se: float
    degrees: int  # of freedom

    def p_value(self, allowance: float = 0.0) -> float:
        """Return the two-sided p-value. `allowance` is a part of the gap that is due to bias."""
        from scipy.special import stdtr

        size = max(abs(self.mean) - allowance, 0.0)
        if size == 0:
            return 1.0
        if self.se == 0:  # every piece differs by the same amount, so this is the sign test
            return 0.5**self.degrees
        return float(2 * stdtr(self.degrees, -size / self.se))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the gap."""
        from scipy.special import stdtrit

        half_width = float(stdtrit(self.degrees, 1 - LEVEL / 2)) * self.se
        return self.mean - half_width, self.mean + half_width


def paired_gap(a: Estimate, b: Estimate, splits: Splits) -> PairedGap | None:
    """Test b against a, or return None where too little was held out for any test."""
    a_scores = a.piece_scores
    b_scores = b.piece_scores
    if len(a_scores) != len(b_scores):  # the runs found different duplicates, and so other lots
        a_scores = _means_of_lot_groups(a_scores)
        b_scores = _means_of_lot_groups(b_scores)
    gaps = b_scores - a_scores
    gaps = gaps[np.isfinite(gaps)]
    if len(gaps) < 2:
        return None
    noise = tolerance(np.array([a.expected, b.expected]))
    se = standard_error(Estimate(a.basis, gaps), splits)
    return PairedGap(without_noise(gaps.mean(), noise), without_noise(se, noise), len(gaps) - 1)


def standard_error(estimate: Estimate, splits: Splits) -> float:
    """Return the standard error of an estimate's mean.

    Folds share their training rows, and so vary less than new samples would. Nadeau and Bengio
    (2003) allow for that by adding held-out rows / training rows to the usual 1 / folds.
    """
    n_pieces = max(int(np.isfinite(estimate.piece_scores).sum()), 1)
    held_out_ratio = splits.held_out_size / splits.train_size
    variance_factor = 1 / n_pieces
    if estimate.basis is Basis.FOLDS:
        variance_factor += held_out_ratio
    elif estimate.basis is not Basis.TEST_TABLE:
        variance_factor *= 1 + held_out_ratio * splits.count / splits.repeats
    return float(nan_std(estimate.piece_scores) * np.sqrt(variance_factor))


def _means_of_lot_groups(lot_scores: Floats) -> Floats:
    groups = np.arange(len(lot_scores)) % LOT_GROUPS
    with np.errstate(invalid="ignore"):
        return np.asarray(
            np.bincount(groups, lot_scores, LOT_GROUPS) / np.bincount(groups, None, LOT_GROUPS)
        )


def without_noise(gap: float, noise: float) -> float:
    """Return 0 for a gap that is only rounding noise."""
    return 0.0 if abs(gap) <= noise else float(gap)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, which holds the chance of any false alarm at the level."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return [float(p_value) for p_value in adjusted]
