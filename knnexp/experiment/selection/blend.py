"""Choices that go by the held-out shares themselves: a blend's members, and a threshold.

A blend grows by adding, again and again, the setting that most lowers the squared error of the
mean answer (Caruana et al. 2004). That needs only the inner products of the settings' errors.
They are kept for each lot of rows, so that a bootstrap can repeat the choice at little cost.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from knnexp.experiment.selection.bias_correction import RepeatedChoice
from knnexp.experiment.selection.bootstrap import Bootstrap
from knnexp.experiment.sweep.plan import Plan
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.costs import costs_at, expected_savings
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.setting import MAX_BLEND_MEMBERS
from knnexp.utils.arrays import Array, Floats, Ints, Mask
from knnexp.utils.threads import block_slices, map_parallel

GREEDY_STEPS = 10
MAX_CANDIDATES = 256
MAX_LOTS = 64
MIN_DRAWS = 50
MAX_DRAWS = 200
MAX_SHARES_IN_ALL_DRAWS = 6_000_000
MIN_ROWS_FOR_THREADS = 5000
SHARE_DECIMALS = 7
EQUAL_ERRORS = 1e-6  # relative; shares are kept in single precision


@dataclass
class Blender:
    """Chooses a blend or a threshold from the held-out outcomes of every setting."""

    plan: Plan
    outcomes: OutOfFold  # with shares
    jobs: int = 1

    def blend(self) -> dict[int, float]:
        """Choose the blend, and return each member's weight by the number of its setting."""
        (weights,) = self._greedy_weights(np.ones((1, self._bootstrap.n_lots)))
        return {int(number): float(weights[number]) for number in np.flatnonzero(weights)}

    def squared_error(self, weights: dict[int, float]) -> float:
        """Return a blend's summed squared error on the kept rows."""
        entries = np.arange(len(self.outcomes.rows))
        residuals = self._residuals(np.array(list(weights)), entries)
        return float(np.square(np.array(list(weights.values())) @ residuals).sum())

    def held_out_predictions(self, weights: dict[int, float]) -> list[Predictions] | None:
        """Return a blend's predictions for each repeat, if the sweep has kept all that they need.

        It has not if it kept only a sample of the rows, or if a vote is tied, since the nearest
        row then names the winner.
        """
        outcomes = self.outcomes
        if outcomes.coverage < 1:
            return None
        mean = np.tensordot(list(weights.values()), self._outputs[list(weights)], 1)
        predictions = Predictions(
            values=mean[:, 0],
            tied=np.zeros(len(mean), np.bool_),
            truth=outcomes.truth,
            rows=outcomes.rows,
            repeats=outcomes.repeats,
            ties=self.plan.ties,
            costs=self.plan.costs,
        )
        if outcomes.classes:
            shares = mean.round(SHARE_DECIMALS)
            shares /= shares.sum(axis=1, keepdims=True)
            costs = self.plan.costs
            merits = shares if costs is None else expected_savings(shares, costs)
            is_near_top = merits >= merits.max(axis=1, keepdims=True) * (1 - EQUAL_ERRORS)
            if is_near_top.sum() > len(merits):
                return None
            predictions = replace(predictions, values=merits.argmax(axis=1), shares=shares)
        return predictions.compacted().by_repeat()

    def repeat_choice(self, *, blends: bool) -> RepeatedChoice:
        """Choose the blend, or else the cheapest setting, and any threshold again on each draw."""
        scorer = self.plan.scores[0]
        bootstrap = self._bootstrap
        n_draws = np.clip(MAX_SHARES_IN_ALL_DRAWS // self._outputs[0].size, MIN_DRAWS, MAX_DRAWS)
        # The first "draw" takes every lot once, and so makes the real choice.
        lot_counts = np.vstack([np.ones(bootstrap.n_lots), bootstrap.draw(int(n_draws))])
        choose = self._greedy_weights if blends else self._cheapest_setting_weights
        weights = choose(lot_counts)
        all_rows = np.ones(len(self.outcomes.rows), dtype=np.bool_)
        chosen = self._predictions(weights[0], lot_counts[0], all_rows)

        def merits_on_rows_left(draw: int) -> tuple[float, float]:
            is_left = lot_counts[draw][bootstrap.lot_of_row] == 0
            repeated = self._predictions(weights[draw], lot_counts[draw], is_left)
            chosen_score = scorer.of_rows(chosen.subset(is_left))
            return scorer.sign * chosen_score, scorer.sign * scorer.of_rows(repeated)

        jobs = self.jobs if len(all_rows) > MIN_ROWS_FOR_THREADS else 1
        merits = np.array(map_parallel(merits_on_rows_left, range(1, len(lot_counts)), jobs))
        winner = "a blend" if blends else "the best"
        description = f"choosing {winner} from {len(self._outputs):,} settings"
        if self.plan.tunes_threshold:
            description += " and a threshold"
        return RepeatedChoice(merits[:, 0], merits[:, 1], description)

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.outcomes.units, self.plan.seed, MAX_LOTS)

    @cached_property
    def _outputs(self) -> Array:
        """The shares as settings × entries × classes, or the values as settings × entries × 1."""
        if self.outcomes.shares is None:
            return self.outcomes.value[:, :, None]
        return self.outcomes.shares

    def _residuals(self, settings: Ints | slice, entries: Ints) -> Floats:
        """Return a flat row of residuals for each setting."""
        truth = self.outcomes.truth
        outputs = self._outputs[settings].take(entries, axis=1)
        if not self.outcomes.classes:
            return np.asarray((outputs[:, :, 0] - truth[entries]) / power_of_two_scale(truth))
        residuals = outputs.astype(np.float64)
        residuals[:, np.arange(len(entries)), truth[entries]] -= 1
        # With no costs to name the rare classes, the blend itself must count all classes alike.
        if self.plan.scores[0].choice.component.classwise and self.plan.costs is None:
            residuals /= np.sqrt(np.bincount(truth)[truth[entries]])[:, None]
        return residuals.reshape(len(residuals), -1)

    @cached_property
    def _candidates(self) -> Ints:
        """The settings that may join a blend: those with the least squared error."""
        n_settings, n_entries = self._outputs.shape[:2]
        if n_settings <= MAX_CANDIDATES:
            return np.arange(n_settings)
        squared_errors = [
            np.square(self._residuals(block, np.arange(n_entries))).sum(axis=1)
            for block in block_slices(n_settings, 16)
        ]
        best_first = np.argsort(np.concatenate(squared_errors), kind="stable")
        return np.sort(best_first[:MAX_CANDIDATES])

    @cached_property
    def _inner_products(self) -> Floats:
        """The inner products of the residuals, as candidates × lots × candidates."""

        def of_lot(lot: int) -> Floats:
            entries = np.flatnonzero(self._bootstrap.lot_of_row == lot)
            residuals = self._residuals(slice(None), entries)
            if len(self._candidates) < len(residuals):
                residuals = residuals[self._candidates]
            return residuals @ residuals.T

        return np.stack(map_parallel(of_lot, range(self._bootstrap.n_lots), self.jobs), axis=1)

    def _greedy_weights(self, lot_counts: Floats) -> Floats:
        """Grow a blend on each draw, and return the weights as draws × settings."""
        products = self._inner_products
        draws = np.arange(len(lot_counts))
        # How much each candidate would add to the squared error of the members' summed residuals.
        error_growth = lot_counts @ np.einsum("ili->li", products)
        times_added = np.zeros(error_growth.shape)
        for _ in range(GREEDY_STEPS):
            is_full = np.count_nonzero(times_added, axis=1)[:, None] == MAX_BLEND_MEMBERS
            allowed_growth = np.where(is_full & (times_added == 0), np.inf, error_growth)
            least = allowed_growth.min(axis=1, keepdims=True)
            best = (allowed_growth <= least + EQUAL_ERRORS * np.abs(least)).argmax(axis=1)
            times_added[draws, best] += 1
            error_growth += 2 * (lot_counts[:, None] @ products[best])[:, 0]
        weights = np.zeros((len(lot_counts), len(self._outputs)))
        weights[:, self._candidates] = times_added / GREEDY_STEPS
        return weights

    def _cheapest_setting_weights(self, lot_counts: Floats) -> Floats:
        """Return draws × settings, with 1 for the one that is best at its own threshold."""
        rule = self.plan.threshold_rule
        assert rule
        least_losses = [
            rule.losses(self._calls_by_draw(shares, lot_counts)).min(axis=1)
            for shares in self._outputs
        ]
        best = np.argmin(least_losses, axis=0)
        return np.asarray(1.0 * (best[:, None] == np.arange(len(least_losses))))

    def _calls_by_draw(self, shares: Array, lot_counts: Floats) -> Floats:
        """Count the rows that each threshold calls positive, in each draw."""
        rule = self.plan.threshold_rule
        assert rule
        lots = self._bootstrap.lot_of_row
        by_lot = rule.count(shares[:, rule.positive], self.outcomes.truth, lots)
        return np.tensordot(lot_counts, by_lot, 1)

    def _predictions(self, weights: Floats, lot_counts: Floats, is_asked: Mask) -> Predictions:
        """Blend the settings' answers for some entries, with a threshold chosen on a draw."""
        plan = self.plan
        members = np.flatnonzero(weights)
        mean = np.tensordot(weights[members], self._outputs[members], 1)
        truth = self.outcomes.truth[is_asked]
        if not self.outcomes.classes:
            return Predictions(values=mean[is_asked, 0], truth=truth)
        costs = plan.costs
        if rule := plan.threshold_rule:
            costs = costs_at(rule.best(self._calls_by_draw(mean, lot_counts[None])), rule.positive)
        shares = mean[is_asked].astype(np.float32)
        return Predictions(shares=shares, truth=truth, ties=plan.ties, costs=costs)
