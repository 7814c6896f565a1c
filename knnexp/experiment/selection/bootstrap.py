"""Bootstrap draws of held-out results, which keep a row's repeats, copies and group together."""

import numpy as np

from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import as_merit
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.uncertainty import influence_of_rows
from knnexp.utils.arrays import Floats, Ints
from knnexp.utils.threads import block_slices

MANY_ROWS = 2000
BLOCKS = 1000
CELLS_AT_ONCE = 1_000_000


class Draws:
    """Each draw is scored in full, as a weighting of the rows."""

    def __init__(self, outcomes: OutOfFold, score: Scorer, seed: int) -> None:
        self.outcomes, self.score = outcomes, score
        self.random = np.random.default_rng(seed)
        distinct, self._lot_of_row = np.unique(outcomes.units, return_inverse=True)
        self.units = self._lots = len(distinct)
        self.width = len(outcomes.rows)  # the weights in one draw

    def whole(self, settings: Ints) -> Floats:
        """The merits on every row once, as one draw."""
        weights = np.ones((1, len(self._lot_of_row)))
        return as_merit(self.outcomes.take(settings).score(self.score, weights), self.score)

    def merits(self, settings: Ints, count: int, *, others: bool = False) -> Floats:
        """Draws × settings on the drawn rows, and then, if asked for, on the others."""
        picks = self.random.integers(self._lots, size=(count, self._lots))
        times = np.array([np.bincount(row, minlength=self._lots) for row in picks], np.float64)
        sides = np.concatenate([times, times == 0]) if others else times
        scores = np.full((len(sides), len(settings)), np.nan)
        some = sides.any(axis=1)
        scores[some] = self._scores(settings, sides[some])
        return as_merit(scores.reshape(-1, count, len(settings)), self.score)

    def _scores(self, settings: Ints, times: Floats) -> Floats:
        return self.outcomes.take(settings).score(self.score, times.take(self._lot_of_row, axis=1))


class BlockDraws(Draws):
    """For many rows: the units are dealt into blocks, and a draw is scored to first order.

    Each row moves the score by its influence, so a block's sum stands for its rows in every draw.
    """

    def __init__(self, outcomes: OutOfFold, score: Scorer, seed: int) -> None:
        super().__init__(outcomes, score, seed)
        self.width = self._lots = min(self.units, BLOCKS)
        self._lot_of_row = self.random.permutation(self.units)[self._lot_of_row] % self._lots
        self._sizes = np.bincount(self._lot_of_row)
        self._sums = np.empty((len(outcomes.value), self._lots))
        rows = len(outcomes.rows)
        for span in block_slices(len(outcomes.value), max(CELLS_AT_ONCE // rows, 1)):
            with np.errstate(all="ignore"):
                influence = influence_of_rows(outcomes.take(span), score)
            self._sums[span] = [np.bincount(self._lot_of_row, own) for own in influence]
        self._sums -= self._sums.sum(axis=1, keepdims=True) * (self._sizes / rows)
        self._whole = score.sign * self.whole(np.arange(len(outcomes.value)))

    def _scores(self, settings: Ints, times: Floats) -> Floats:
        shifts = times @ self._sums[settings].T / (times @ self._sizes)[:, None]
        return np.asarray(self._whole[:, settings] + shifts)


def resample(outcomes: OutOfFold, score: Scorer, seed: int) -> Draws:
    return (BlockDraws if len(outcomes.rows) > MANY_ROWS else Draws)(outcomes, score, seed)
