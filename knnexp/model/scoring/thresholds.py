"""Between two classes, chooses the share from which the positive class is predicted.

A vote's shares are not calibrated probabilities, so the threshold is chosen on held-out shares.
"""

from dataclasses import dataclass

import numpy as np

from knnexp.model.scoring.costs import JUST_BELOW
from knnexp.model.scoring.scorer import Scorer
from knnexp.utils.arrays import Array, Floats, Ints

THRESHOLDS = np.array([0.001, 0.002, 0.005, *(np.arange(1, 100) / 100), 0.995, 0.998, 0.999])


@dataclass(frozen=True)
class ThresholdRule:
    """Chooses the threshold that costs least or, given a scorer, the one that scores best."""

    positive: int
    costs: Floats  # actual × predicted
    scorer: Scorer | None = None  # one that is computed from totals

    def count(self, shares: Array, truth: Ints, lots: Ints | int = 0) -> Floats:
        """Count the rows that are called positive, as lots × actual class × thresholds.

        `shares` are those of the positive class. A first threshold, below all, counts every row.
        """
        n_bins = len(THRESHOLDS) + 1
        n_lots = np.max(lots) + 1
        bins = np.searchsorted(THRESHOLDS - JUST_BELOW, shares)
        counts = np.bincount((2 * lots + truth) * n_bins + bins, minlength=2 * n_lots * n_bins)
        return np.asarray(
            counts.reshape(n_lots, 2, n_bins)[..., ::-1].cumsum(axis=2)[..., ::-1], float
        )

    def losses(self, counts: Floats) -> Floats:
        """Return weightings × thresholds, lower being better, from counts as `count` gives them."""
        class_rows = counts[:, :, :1]
        called = counts[:, :, 1:]
        by_answer = {self.positive: called, 1 - self.positive: class_rows - called}
        # Weightings × thresholds × actual × predicted.
        confusion = np.stack([by_answer[0], by_answer[1]], axis=-1).swapaxes(1, 2)
        if self.scorer is None:
            return np.asarray((confusion * self.costs).sum(axis=(2, 3)))
        totals = {
            "count": class_rows.sum(axis=1),
            "class_rows": class_rows.swapaxes(1, 2),
            "class_correct": np.einsum("wtcc->wtc", confusion),
            "class_predicted": confusion.sum(axis=2),
        }
        return np.nan_to_num(-self.scorer.sign * self.scorer.of_totals(totals), nan=np.inf)

    def best(self, counts: Floats) -> float:
        """Return the best threshold for one weighting's counts, and among equals the middle one."""
        (losses,) = self.losses(counts)
        noise = 1e-9 * np.abs(losses[np.isfinite(losses)]).max(initial=0.0)
        equals = THRESHOLDS[losses <= losses.min() + noise]
        return float(equals[len(equals) // 2])
