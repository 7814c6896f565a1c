"""What each setting made of each held-out row, and any score of that under any row weights."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from knnexp.model.scoring.scorer import ScoreInfo, Scorer
from knnexp.model.scoring.totals import error_totals, power_of_two_scale, target_totals
from knnexp.utils.arrays import Array, Floats, Ints, Mask
from knnexp.utils.threads import block_slices

MAX_BLOCK_CELLS = 1 << 21  # of one array of totals
# A recipe is handed the totals: to hold them would make a cycle, which keeps arrays alive.
Recipe = Callable[["WeightedTotals"], Any]


@dataclass(frozen=True)
class OutOfFold:
    """Holds outcomes as settings × entries. An entry is a held-out row in one repeat."""

    rows: Ints  # in the table
    units: Ints  # what a bootstrap keeps together
    repeats: Ints
    truth: Array
    classes: int  # 0 for regression
    value: Array  # the true class's credit from 0 to 1, or a regression's prediction
    guess: Array | None = None  # where credit is lacking, a wrong class that stands for the rest
    tied: Mask | None = None
    # Each row's value, for the scores that are means over the rows.
    by_row: dict[str, Array] = field(default_factory=dict)
    coverage: float = 1.0  # the share of the held-out rows that are here
    shares: Array | None = None  # × classes; kept only to choose a blend or a threshold

    def take(self, settings: Ints | slice) -> "OutOfFold":
        """Select the outcomes of some settings."""
        return _combine([self], lambda values: values[0][settings])

    @staticmethod
    def stack(parts: Sequence["OutOfFold"]) -> "OutOfFold":
        """Join the settings of several parts that have the same entries."""
        return _combine(parts, np.concatenate)

    def score(self, score: ScoreInfo, weights: Floats) -> Floats:
        """Compute a score as weightings × settings: pooled in each repeat, then averaged."""
        repeats = np.unique(self.repeats)
        cells_per_setting = max(len(weights) * self.classes, len(self.rows))
        settings_per_block = max(MAX_BLOCK_CELLS // cells_per_setting, 1)
        scores = np.zeros((len(weights), len(self.value)))
        for repeat in repeats:
            entries = np.flatnonzero(self.repeats == repeat)
            repeat_weights = np.take(weights, entries, axis=1)
            for span in block_slices(len(self.value), settings_per_block):
                block = self.take(span)._take_entries(entries)
                scores[:, span] += block._pooled_score(score, repeat_weights)
        return scores / len(repeats)

    def _pooled_score(self, score: ScoreInfo, weights: Floats) -> Floats:
        if score.name in self.by_row:
            with np.errstate(all="ignore"):
                weighted_sums = weights @ self.by_row[score.name].T
                return np.asarray(weighted_sums / weights.sum(axis=1)[:, None])
        assert isinstance(score, Scorer)
        return score.of_totals(WeightedTotals(self, weights))

    def to_arrays(self) -> dict[str, Array]:
        """Convert to named arrays for storage, without the class probabilities."""
        arrays = {
            name: np.asarray(content)
            for name, content in vars(self).items()
            if name not in ("by_row", "shares") and content is not None
        }
        for name, row_values in self.by_row.items():
            arrays[f"by_row_{name}"] = np.asarray(row_values)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "OutOfFold":
        """Rebuild the outcomes from what `to_arrays` gave."""
        by_row = {
            key.removeprefix("by_row_"): array
            for key, array in arrays.items()
            if key.startswith("by_row_")
        }
        return cls(
            rows=arrays["rows"],
            units=arrays["units"],
            repeats=arrays["repeats"],
            truth=arrays["truth"],
            classes=int(arrays["classes"]),
            value=arrays["value"],
            guess=arrays.get("guess"),
            tied=arrays.get("tied"),
            by_row=by_row,
            coverage=float(arrays["coverage"]),
        )

    def _take_entries(self, entries: Ints) -> "OutOfFold":
        """Select some entries under all the settings, and drop the class probabilities."""
        relabelled = replace(
            self,
            rows=self.rows[entries],
            units=self.units[entries],
            repeats=self.repeats[entries],
            truth=self.truth[entries],
            shares=None,
        )
        return _combine([relabelled], lambda arrays: arrays[0].take(entries, axis=1))


def _combine(parts: Sequence[OutOfFold], change: Callable[[list[Any]], Array]) -> OutOfFold:
    """Copy the first part, making each per-setting array from that array of all the parts."""
    first = parts[0]
    return replace(
        first,
        value=change([part.value for part in parts]),
        guess=None if first.guess is None else change([part.guess for part in parts]),
        tied=None if first.tied is None else change([part.tied for part in parts]),
        shares=None if first.shares is None else change([part.shares for part in parts]),
        by_row={name: change([part.by_row[name] for part in parts]) for name in first.by_row},
    )


class WeightedTotals(Mapping[str, Any]):
    """Maps names to the totals of some outcomes, computing the costly ones on first use."""

    def __init__(self, outcomes: OutOfFold, weights: Floats) -> None:
        self._outcomes = outcomes
        self._weights = weights
        truth = outcomes.truth
        unit = power_of_two_scale(truth)
        self._computed: dict[str, Any] = {"unit": unit}
        self._computed |= target_totals(truth, weights, outcomes.classes, float(truth.mean()), unit)
        if not outcomes.classes:
            self._computed |= error_totals(outcomes.value, truth, weights, unit)
        self._recipes: dict[str, Recipe] = {
            "class_correct": WeightedTotals._by_true_class,
            "class_predicted": lambda totals: totals["class_correct"] + totals._by_wrong_class(),
            "share_error": lambda _: weights @ outcomes.by_row["share_error"].T,
        }

    def offer(self, **recipes: Recipe) -> None:
        """Add names that can be looked up, each with the function that computes it."""
        self._recipes |= recipes

    def __getitem__(self, name: str) -> Any:
        if name not in self._computed:
            self._computed[name] = self._recipes[name](self)
        return self._computed[name]

    def __contains__(self, name: object) -> bool:
        return name in self._computed or name in self._recipes

    def __iter__(self) -> Iterator[str]:
        return iter(self._computed | self._recipes)

    def __len__(self) -> int:
        return len(self._computed | self._recipes)

    def _by_true_class(self) -> Floats:
        """Total the credit for correct predictions, as weightings × settings × true classes."""
        truth = self._outcomes.truth
        class_sizes = np.bincount(truth, minlength=self._outcomes.classes)
        entries_by_class = np.split(np.argsort(truth), class_sizes.cumsum()[:-1])
        weights = self._weights.T
        credit = self._outcomes.value.T
        class_totals = [weights[entries].T @ credit[entries] for entries in entries_by_class]
        return np.stack(class_totals, axis=2)

    def _by_wrong_class(self) -> Floats:
        """Total the wrong predictions, as weightings × settings × predicted classes."""
        from scipy.sparse import csr_array

        credit = self._outcomes.value
        guess = self._outcomes.guess
        assert guess is not None
        n_classes = self._outcomes.classes
        n_settings, n_entries = credit.shape
        settings, entries = np.nonzero(credit < 1)
        lost_credit = 1 - credit[settings, entries]
        # The matrix has a row for each pair of a setting and a predicted class.
        matrix_rows = settings * n_classes + guess[settings, entries]
        shape = (n_settings * n_classes, n_entries)
        misses = csr_array((lost_credit, (matrix_rows, entries)), shape=shape)
        return np.asarray(misses @ self._weights.T).T.reshape(-1, n_settings, n_classes)
