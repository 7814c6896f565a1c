"""What each setting made of each held-out row, and any score of that under any row weights."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from knnexp.engine.arrays import Array, Flags, Floats, Ints
from knnexp.engine.threads import spans
from knnexp.scoring.scores import SCORES

_CELLS = 1 << 21  # of one array of totals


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
    tied: Flags | None = None
    by_row: dict[str, Array] = field(default_factory=dict)  # scores that are means over the rows
    coverage: float = 1.0  # the share of the held-out rows that are here

    def take(self, settings: Ints | slice) -> "OutOfFold":
        return _mapped([self], lambda values: values[0][settings])

    @staticmethod
    def stack(parts: Sequence["OutOfFold"]) -> "OutOfFold":
        """The settings of all the parts, which have the same entries."""
        return _mapped(parts, np.concatenate)

    def score(self, name: str, weights: Floats) -> Floats:
        """Weightings × settings: pooled within each repeat, then averaged."""
        repeats = np.unique(self.repeats)
        size = max(_CELLS // max(len(weights) * self.classes, len(self.rows)), 1)
        scores = np.zeros((len(weights), len(self.value)))
        for repeat in repeats:
            entries = np.flatnonzero(self.repeats == repeat)
            own, own_weights = self._entries(entries), np.take(weights, entries, axis=1)
            for span in spans(len(self.value), size):
                scores[:, span] += SCORES[name].of(WeightedTotals(own.take(span), own_weights))
        return scores / len(repeats)

    def to_arrays(self) -> dict[str, Array]:
        arrays = {name: value for name, value in vars(self).items() if name != "by_row"}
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
            {name: arrays[f"by_row_{name}"] for name in SCORES if f"by_row_{name}" in arrays},
            float(arrays["coverage"]),
        )

    def _entries(self, entries: Ints) -> "OutOfFold":
        labels: dict[str, Any] = {
            name: getattr(self, name)[entries] for name in ("rows", "units", "repeats", "truth")
        }
        return replace(_mapped([self], lambda values: values[0].take(entries, axis=1)), **labels)


def _mapped(parts: Sequence[OutOfFold], change: Callable[[list[Any]], Array]) -> OutOfFold:
    """The first part, with each array by setting made from that array of all the parts."""
    first = parts[0]
    return replace(
        first,
        value=change([part.value for part in parts]),
        guess=None if first.guess is None else change([part.guess for part in parts]),
        tied=None if first.tied is None else change([part.tied for part in parts]),
        by_row={name: change([part.by_row[name] for part in parts]) for name in first.by_row},
    )


def error_totals(predicted: Floats, truth: Floats, weights: Floats) -> dict[str, Floats]:
    errors = (predicted - truth).T
    return {"absolute": weights @ np.abs(errors), "squared": weights @ errors**2}


def target_totals(truth: Array, weights: Floats, classes: int, centre: float) -> dict[str, Floats]:
    """The totals that no setting changes. Taken from a `centre`, large values lose no digits."""
    totals = {"count": weights.sum(axis=1, keepdims=True)}
    if classes:
        return totals | {"rows": np.array([[np.bincount(truth, w, classes)] for w in weights])}
    targets = (truth - centre)[:, None]
    return totals | {"target": weights @ targets, "target_squares": weights @ targets**2}


class WeightedTotals(Mapping[str, Floats]):
    """The totals of some outcomes, each worked out when a score first asks for it."""

    def __init__(self, outcomes: OutOfFold, weights: Floats) -> None:
        self._outcomes, self._weights = outcomes, weights
        truth = outcomes.truth
        self._known = target_totals(truth, weights, outcomes.classes, float(truth.mean()))
        if not outcomes.classes:
            self._known |= error_totals(outcomes.value, truth, weights)

    def __getitem__(self, name: str) -> Floats:
        if name not in self._known:
            self._known[name] = self._work_out(name)
        return self._known[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)

    def _work_out(self, name: str) -> Floats:
        outcomes = self._outcomes
        if name == "correct":
            return self._by_true_class()
        if name == "predicted":
            return self["correct"] + self._by_wrong_class()
        return np.asarray(self._weights @ outcomes.by_row[name].T)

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
