"""Bootstrap draws of held-out results. A row's repeats, duplicates and group stay together."""

import numpy as np

from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import as_merit
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.uncertainty import influence_of_rows
from knnexp.utils.arrays import Floats, Ints
from knnexp.utils.threads import block_slices

MAX_ROWS_SCORED_IN_FULL = 2000
MAX_LOTS = 1000
INFLUENCES_AT_ONCE = 1_000_000


class Bootstrap:
    """Deals the independent units of held-out rows into lots, and draws lots with replacement."""

    def __init__(self, units: Ints, seed: int, max_lots: int | None = None) -> None:
        """Without `max_lots`, each unit is a lot of its own."""
        self._random = np.random.default_rng(seed)
        distinct_units, self.lot_of_row = np.unique(units, return_inverse=True)
        self.n_units = len(distinct_units)
        self.n_lots = self.n_units
        if max_lots:
            self.n_lots = min(self.n_units, max_lots)
            self.lot_of_row = self._random.permutation(self.n_units)[self.lot_of_row] % self.n_lots

    def draw(self, n_draws: int) -> Floats:
        """Return how often each draw takes each lot."""
        picks = self._random.integers(self.n_lots, size=(n_draws, self.n_lots))
        return np.array([np.bincount(draw, minlength=self.n_lots) for draw in picks], np.float64)


class DrawScorer:
    """Scores a sweep's settings on bootstrap draws.

    On few rows each draw is scored in full. On many, it is scored to first order: each row moves
    the score by its influence, so a lot's sum stands for its rows in every draw.
    """

    def __init__(self, outcomes: OutOfFold, scorer: Scorer, seed: int) -> None:
        self._outcomes = outcomes
        self._scorer = scorer
        self._in_full = len(outcomes.rows) <= MAX_ROWS_SCORED_IN_FULL
        self.bootstrap = Bootstrap(outcomes.units, seed, None if self._in_full else MAX_LOTS)
        self.weights_per_draw = len(outcomes.rows) if self._in_full else self.bootstrap.n_lots
        if not self._in_full:
            self._lot_sizes = np.bincount(self.bootstrap.lot_of_row)
            self._lot_influences = self._influence_of_lots()
            self._scores = scorer.sign * self.merits_on_all_rows(np.arange(len(outcomes.value)))

    def merits_on_all_rows(self, settings: Ints) -> Floats:
        """Return 1 × settings: the merits with every row taken once."""
        weights = np.ones((1, len(self._outcomes.rows)))
        return as_merit(self._outcomes.take(settings).score(self._scorer, weights), self._scorer)

    def merits(self, settings: Ints, lot_weights: Floats) -> Floats:
        """Return draws × settings, given how often each draw takes each lot."""
        scores = np.full((len(lot_weights), len(settings)), np.nan)
        has_rows = lot_weights.any(axis=1)
        lot_weights = lot_weights[has_rows]
        if self._in_full:
            row_weights = lot_weights.take(self.bootstrap.lot_of_row, axis=1)
            scores[has_rows] = self._outcomes.take(settings).score(self._scorer, row_weights)
        else:
            n_rows = lot_weights @ self._lot_sizes
            shifts = lot_weights @ self._lot_influences[settings].T / n_rows[:, None]
            scores[has_rows] = self._scores[:, settings] + shifts
        return as_merit(scores, self._scorer)

    def _influence_of_lots(self) -> Floats:
        """Return settings × lots: the summed influence of each lot's rows, centred."""
        n_settings, n_rows = self._outcomes.value.shape
        sums = np.empty((n_settings, self.bootstrap.n_lots))
        for block in block_slices(n_settings, max(INFLUENCES_AT_ONCE // n_rows, 1)):
            with np.errstate(all="ignore"):
                influences = influence_of_rows(self._outcomes.take(block), self._scorer)
            sums[block] = [np.bincount(self.bootstrap.lot_of_row, row) for row in influences]
        return np.asarray(sums - sums.sum(axis=1, keepdims=True) * (self._lot_sizes / n_rows))
