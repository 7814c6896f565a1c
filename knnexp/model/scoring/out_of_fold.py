"""What each setting made of each held-out row, and any score of that under any row weights."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from knnexp.model.scoring.scorer import ScoreInfo, Scorer
from knnexp.model.scoring.totals import error_totals, power_of_two_scale, target_totals
from knnexp.utils.arrays import Array, Floats, Ints, Mask
from knnexp.utils.threads import block_slices

_CELLS = 1 << 21  # of one array of totals
# It is handed the totals: to hold them would make a cycle, which keeps large arrays alive.
Recipe = Callable[["WeightedTotals"], Any]


@dataclass(frozen=True)
class OutOfFold:
    """Settings × entries. An entry is a held-out row in one repeat."""

    rows: Ints  # in the table
    units: Ints  # what a bootstrap keeps together
    repeats: Ints
    truth: Array
    classes: int  # 0 for regression
    value: Array  # the true class's credit from 0 to 1, or a regression's prediction
    guess: Array | None = None  # where credit is lacking, a wrong class that stands for the rest
    tied: Mask | None = None
    by_row: dict[str, Array] = field(
        default_factory=dict
    )  # for scores that are means over the rows
    coverage: float = 1.0  # the share of the held-out rows that are here
    shares: Array | None = None  # × classes; kept only to choose a blend or a threshold

    def take(self, settings: Ints | slice) -> "OutOfFold":
        return _mapped([self], lambda values: values[0][settings])

    @staticmethod
    def stack(parts: Sequence["OutOfFold"]) -> "OutOfFold":
        """The settings of all the parts, which have the same entries."""
        return _mapped(parts, np.concatenate)

    def score(self, score: ScoreInfo, weights: Floats) -> Floats:
        """Weightings × settings: pooled within each repeat, then averaged."""
        repeats = np.unique(self.repeats)
        size = max(_CELLS // max(len(weights) * self.classes, len(self.rows)), 1)
        scores = np.zeros((len(weights), len(self.value)))
        for repeat in repeats:
            entries = np.flatnonzero(self.repeats == repeat)
            own_weights = np.take(weights, entries, axis=1)
            for span in block_slices(len(self.value), size):
                scores[:, span] += self.take(span)._entries(entries)._pooled(score, own_weights)
        return scores / len(repeats)

    def _pooled(self, score: ScoreInfo, weights: Floats) -> Floats:
        if score.name in self.by_row:
            with np.errstate(all="ignore"):
                return np.asarray(
                    weights @ self.by_row[score.name].T / weights.sum(axis=1)[:, None]
                )
        assert isinstance(score, Scorer)
        return score.of_totals(WeightedTotals(self, weights))

    def to_arrays(self) -> dict[str, Array]:
        arrays = {
            name: value for name, value in vars(self).items() if name not in ("by_row", "shares")
        }
        arrays |= {f"by_row_{name}": values for name, values in self.by_row.items()}
        return {name: np.asarray(value) for name, value in arrays.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "OutOfFold":
        return cls(
            arrays["rows"],
            arrays["units"],
            arrays["repeats"],
            arrays["truth"],
            int(arrays["classes"]),
            arrays["value"],
            arrays.get("guess"),
            arrays.get("tied"),
            {key[len("by_row_") :]: a for key, a in arrays.items() if key.startswith("by_row_")},
            float(arrays["coverage"]),
        )

    def _entries(self, entries: Ints) -> "OutOfFold":
        labels: dict[str, Any] = {
            name: getattr(self, name)[entries] for name in ("rows", "units", "repeats", "truth")
        }
        bare = replace(self, shares=None)
        return replace(_mapped([bare], lambda values: values[0].take(entries, axis=1)), **labels)


def _mapped(parts: Sequence[OutOfFold], change: Callable[[list[Any]], Array]) -> OutOfFold:
    """The first part, with each array by setting made from that array of all the parts."""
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
    """The totals of some outcomes, each worked out when a score first asks for it."""

    def __init__(self, outcomes: OutOfFold, weights: Floats) -> None:
        self._outcomes, self._weights = outcomes, weights
        truth, unit = outcomes.truth, power_of_two_scale(outcomes.truth)
        self._known: dict[str, Any] = {"unit": unit}
        self._known |= target_totals(truth, weights, outcomes.classes, float(truth.mean()), unit)
        if not outcomes.classes:
            self._known |= error_totals(outcomes.value, truth, weights, unit)
        self._recipes: dict[str, Recipe] = {
            "class_correct": WeightedTotals._by_true_class,
            "class_predicted": lambda totals: totals["class_correct"] + totals._by_wrong_class(),
            "share_error": lambda _: weights @ outcomes.by_row["share_error"].T,
        }

    def offer(self, **recipes: Recipe) -> None:
        self._recipes |= recipes

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            self._known[name] = self._recipes[name](self)
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._known or name in self._recipes

    def __iter__(self) -> Iterator[str]:
        return iter(self._known | self._recipes)

    def __len__(self) -> int:
        return len(self._known | self._recipes)

    def _by_true_class(self) -> Floats:
        truth, classes = self._outcomes.truth, self._outcomes.classes
        members = np.split(np.argsort(truth), np.bincount(truth, minlength=classes).cumsum()[:-1])
        weights, values = self._weights.T, self._outcomes.value.T
        return np.stack([weights[own].T @ values[own] for own in members], axis=2)

    def _by_wrong_class(self) -> Floats:
        from scipy.sparse import csr_array

        value, guess, classes = self._outcomes.value, self._outcomes.guess, self._outcomes.classes
        assert guess is not None
        settings, entries = missed = np.nonzero(value < 1)
        cells = settings * classes + guess[missed], entries
        misses = csr_array((1 - value[missed], cells), shape=(len(value) * classes, value.shape[1]))
        return np.asarray(misses @ self._weights.T).T.reshape(-1, len(value), classes)
