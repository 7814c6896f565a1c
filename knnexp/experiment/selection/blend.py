"""Choices that go by the held-out answers themselves: a blend's members, and a threshold.

A blend grows by adding, again and again, the setting that most lowers the squared error of the
mean answer (Caruana et al. 2004). That needs only the inner products of the settings' errors.
They are kept for each of some lots of rows, so that a bootstrap can repeat the choice at no cost.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnexp.experiment.selection.bias_correction import (
    FEWEST_UNITS,
    TOO_FEW,
    UNDEFINED,
    Correction,
    conclude,
)
from knnexp.experiment.sweep.plan import Plan
from knnexp.model.scoring.costs import cheapest, costs_at, summed_costs
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.predicted import Predicted
from knnexp.model.scoring.shares import ShareCells
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.setting import MOST_MEMBERS
from knnexp.utils.arrays import Array, Floats, Ints
from knnexp.utils.threads import block_slices, map_parallel

STEPS = 10
MOST_CANDIDATES = 256
LOTS = 64
FEWEST_DRAWS, MOST_DRAWS, SHARES_IN_ALL_DRAWS = 50, 200, 6_000_000
EQUAL = 1e-6  # shares are kept in single precision


@dataclass
class Chooser:
    plan: Plan
    outcomes: OutOfFold  # of every setting, with shares
    jobs: int = 1

    def blend(self) -> dict[int, float]:
        """Each member's weight, by the number of its setting."""
        (weights,) = self._blends(np.ones((1, len(self._members))))
        return {int(number): float(weights[number]) for number in np.flatnonzero(weights)}

    def correct(self, validation: float, *, blends: bool) -> Correction:
        """Repeat the whole choice on bootstrap draws, and score it on the rows that each left."""
        outcomes, scorer, lots = self.outcomes, self.plan.scores[0], len(self._members)
        if lots < FEWEST_UNITS:
            return TOO_FEW
        count = np.clip(SHARES_IN_ALL_DRAWS // self._answers[0].size, FEWEST_DRAWS, MOST_DRAWS)
        drawn = np.random.default_rng(self.plan.seed).multinomial(lots, [1 / lots] * lots, count)
        times = np.vstack([np.ones(lots), drawn[(drawn == 0).any(axis=1)]])
        weights = self._blends(times) if blends else self._cheapest_settings(times)
        own = self._predicted(weights[0], times[0])

        def merits(draw: int) -> tuple[float, float]:
            left = times[draw][self._lots] == 0
            fresh = self._predicted(weights[draw], times[draw], left)
            return scorer.sign * scorer.of_rows(own[left]), scorer.sign * scorer.of_rows(fresh)

        pairs = np.array(
            map_parallel(merits, range(1, len(times)), self.jobs if own.truth.size > 5000 else 1)
        )
        pairs = pairs[np.isfinite(pairs).all(axis=1)]
        if len(pairs) < count / 4:
            return UNDEFINED
        choice = f"choosing {'a blend' if blends else 'the best'} from {len(weights[0]):,} settings"
        choice += " and a threshold" * self.plan.tunes_threshold
        return conclude(
            scorer.sign * validation, pairs[:, 0], pairs[:, 1], outcomes, scorer, choice
        )

    @cached_property
    def _answers(self) -> Array:
        """Settings × entries × classes, or × 1."""
        return (
            self.outcomes.value[:, :, None]
            if self.outcomes.shares is None
            else self.outcomes.shares
        )

    @cached_property
    def _lots(self) -> Ints:
        units = np.unique(self.outcomes.units, return_inverse=True)[1]
        return np.asarray(
            np.random.default_rng(self.plan.seed).permutation(units.max() + 1)[units] % LOTS
        )

    @cached_property
    def _members(self) -> list[Ints]:
        return [np.flatnonzero(self._lots == lot) for lot in range(self._lots.max() + 1)]

    def _errors(self, settings: Ints | slice, entries: Ints) -> Floats:
        truth, answers = self.outcomes.truth, self._answers[settings].take(entries, axis=1)
        if not self.outcomes.classes:
            return np.asarray((answers[:, :, 0] - truth[entries]) / power_of_two_scale(truth))
        errors = answers.astype(np.float64)
        errors[:, np.arange(len(entries)), truth[entries]] -= 1
        if self.plan.scores[0].choice.component.classwise:
            errors /= np.sqrt(np.bincount(truth)[truth[entries]])[:, None]
        return errors.reshape(len(errors), -1)

    @cached_property
    def _candidates(self) -> Ints:
        count, entries = self._answers.shape[:2]
        if count <= MOST_CANDIDATES:
            return np.arange(count)
        errors = (self._errors(span, np.arange(entries)) for span in block_slices(count, 16))
        sizes = np.concatenate([np.square(own).sum(axis=1) for own in errors])
        return np.sort(np.argsort(sizes, kind="stable")[:MOST_CANDIDATES])

    @cached_property
    def _products(self) -> Floats:
        """Candidates × lots × candidates."""
        every = len(self._candidates) == len(self._answers)

        def of_lot(entries: Ints) -> Floats:
            errors = self._errors(slice(None), entries)
            errors = errors if every else errors[self._candidates]
            return errors @ errors.T

        return np.stack(map_parallel(of_lot, self._members, self.jobs), axis=1)

    def _blends(self, times: Floats) -> Floats:
        """Draws × settings, given how often each draw takes each lot."""
        products, draws = self._products, np.arange(len(times))
        added = times @ np.einsum("ili->li", products)  # the growth of the sum's squared error
        counts = np.zeros(added.shape)
        for _ in range(STEPS):
            is_full = np.count_nonzero(counts, axis=1)[:, None] == MOST_MEMBERS
            allowed = np.where(is_full & (counts == 0), np.inf, added)
            least = allowed.min(axis=1, keepdims=True)
            best = (allowed <= least + EQUAL * np.abs(least)).argmax(axis=1)
            counts[draws, best] += 1
            added += 2 * (times[:, None] @ products[best])[:, 0]
        weights = np.zeros((len(times), len(self._answers)))
        weights[:, self._candidates] = counts / STEPS
        return weights

    def _summed_costs(self, shares: Array) -> Floats:
        costs, positive = self.plan.costs, self.plan.positive
        assert costs is not None and positive is not None
        return summed_costs(shares[:, positive], self.outcomes.truth, costs, positive, self._lots)

    def _cheapest_settings(self, times: Floats) -> Floats:
        least = [(times @ self._summed_costs(shares)).min(axis=1) for shares in self._answers]
        return np.asarray(1.0 * (np.argmin(least, axis=0)[:, None] == np.arange(len(least))))

    def _predicted(
        self, weights: Floats, times: Floats, rows: Array | slice = slice(None)
    ) -> Predicted:
        plan, costs = self.plan, self.plan.costs
        members = np.flatnonzero(weights)
        mean = np.tensordot(weights[members], self._answers[members], 1)
        if plan.tunes_threshold:
            assert plan.positive is not None
            costs = costs_at(cheapest(times @ self._summed_costs(mean)), plan.positive)
        answers = (
            ShareCells.of(mean[rows].astype(np.float32)) if self.outcomes.classes else mean[rows, 0]
        )
        return Predicted(self.outcomes.truth[rows], answers, plan.ties, costs)
