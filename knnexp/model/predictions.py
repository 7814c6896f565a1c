"""A model's answers for some rows. Every part of knnexp passes them on in this one form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from knnexp.model.scoring.costs import expected_savings
from knnexp.model.scoring.totals import error_totals, power_of_two_scale, target_totals
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, Mask, TieRule, is_sparse

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_TIE_DRAWS = 40
PER_ROW_FIELDS = ("values", "tied", "nearest_distance", "truth", "rows", "repeats")


@dataclass(frozen=True)
class Predictions:
    """What a model answered for some rows. A field is None where its source cannot tell.

    Attributes:
        values: A regression's predicted values, or the class numbers that `predict` names.
        shares: Rows × classes, dense or sparse: each class's share of the vote.
        tied: Whether the vote was tied.
        nearest_distance: How far the nearest training row is. It is infinite for a row that has
            nothing to compare.
        truth: The rows' targets.
        rows: The rows' numbers in their table.
        repeats: The repeat of the cross-validation in which each row was held out.
        ties: How a score counts a tied vote.
        costs: Actual × predicted. With costs, the class of least expected cost wins.
    """

    values: Any = None
    shares: Any = None
    tied: Any = None
    nearest_distance: Any = None
    truth: Any = None
    rows: Any = None
    repeats: Any = None
    ties: TieRule = "share"
    costs: Floats | None = None

    @classmethod
    def concatenate(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Join the predictions for several sets of rows, in the order given."""
        first = parts[0]
        if len(parts) == 1:
            return first
        fields: dict[str, Any] = {}
        for name in PER_ROW_FIELDS:
            if getattr(first, name) is not None:
                fields[name] = np.concatenate([getattr(part, name) for part in parts])
        if is_sparse(first.shares):
            from scipy.sparse import vstack

            fields["shares"] = vstack([part.shares for part in parts], format="csr")
        elif first.shares is not None:
            fields["shares"] = np.concatenate([part.shares for part in parts])
        return replace(first, **fields)

    def subset(self, mask: Mask) -> "Predictions":
        """Keep the rows that the mask marks."""
        if mask.all():
            return self
        places = np.flatnonzero(mask)
        present = [name for name in (*PER_ROW_FIELDS, "shares") if getattr(self, name) is not None]
        return replace(self, **{name: getattr(self, name)[places] for name in present})

    def by_repeat(self) -> list["Predictions"]:
        """Split held-out predictions into one set for each repeat of the cross-validation."""
        return [self.subset(self.repeats == repeat) for repeat in np.unique(self.repeats)]

    def compacted(self) -> "Predictions":
        """Store the shares sparsely. With many classes, nearly all of them are 0."""
        return self if self.shares is None else replace(self, shares=self.sparse_shares)

    def with_costs(self, costs: Floats | None) -> "Predictions":
        """Name each row's class again, under the costs that stand for a threshold."""
        if costs is self.costs:
            return self
        costed = replace(self, costs=costs)
        winners = costed.winners
        classes = winners.indices[winners.indptr[:-1]].astype(np.int64)
        return replace(costed, values=classes, tied=np.zeros(len(classes), dtype=np.bool_))

    @property
    def n_classes(self) -> int:
        """The number of classes, which is 0 for a regression."""
        return 0 if self.shares is None else int(self.shares.shape[1])

    @property
    def answered(self) -> Mask:
        """Whether each row had anything to compare with the training rows."""
        return np.asarray(self.nearest_distance < np.inf)

    @cached_property
    def sparse_shares(self) -> "csr_array":
        """The shares as a sparse array."""
        return self.shares if is_sparse(self.shares) else _to_sparse(self.shares)

    def dense_shares(self, places: Ints | slice | None = None) -> Floats:
        """Return the shares of some rows, or of all, as a dense array."""
        shares = self.shares if places is None else self.shares[places]
        return np.asarray(shares.toarray() if is_sparse(shares) else shares, dtype=np.float64)

    def share_of(self, classes: Ints | int) -> Floats:
        """Return each row's share of one class, or of a class that is given for each row."""
        shares = self.sparse_shares
        cell_rows = rows_of_cells(shares)
        wanted = classes if isinstance(classes, int) else classes[cell_rows]
        return _row_sums(shares, shares.data * (shares.indices == wanted))

    def squared_share_errors(self) -> Floats:
        """Return each row's Brier score. For two classes it is halved, as is the custom."""
        shares = self.sparse_shares
        squares = _row_sums(shares, shares.data**2) + 1 - 2 * self.share_of(self.truth)
        divisor = 2 if self.n_classes == 2 else 1
        return np.asarray(squares.clip(min=0) / divisor)

    def label_doubts(self) -> Floats:
        """Say how strongly the neighbours contradict each row's own target.

        For classes it is the share of the vote against it. In a regression it is the error, as a
        multiple of the root mean squared error.
        """
        if self.n_classes:
            return (1 - self.share_of(self.truth)).clip(0, 1)
        errors = np.abs(self.values - self.truth)
        errors /= power_of_two_scale(errors)
        return np.asarray(errors / (np.sqrt(np.mean(errors**2)) or 1.0))

    def squared_error(self) -> float:
        """Return the summed squared error of the shares, or of values in a unit of their size."""
        if self.n_classes:
            return float(self.squared_share_errors().sum())
        return float(self.totals["squared_error"].item())

    @cached_property
    def winners(self) -> "csr_array":
        """Rows × classes: the winner has 1, and each of m tied classes has 1/m."""
        from scipy.sparse import csr_array

        votes = self.sparse_shares
        tolerance = max(TIE_TOLERANCE, 4 * np.finfo(votes.dtype).eps)
        if self.costs is not None:
            votes = _to_sparse(expected_savings(self.dense_shares(), self.costs))
        cell_rows = rows_of_cells(votes)
        top_votes = np.maximum.reduceat(votes.data, votes.indptr[:-1])
        wins = votes.data >= top_votes[cell_rows] * (1 - tolerance)
        if self.ties == "first":
            wins[wins] = np.diff(cell_rows[wins], prepend=-1) > 0
        winner_counts = np.bincount(cell_rows[wins])
        credits = 1 / winner_counts[cell_rows[wins]]
        row_starts = np.append(0, winner_counts.cumsum())
        return csr_array((credits, votes.indices[wins], row_starts), shape=votes.shape)

    @cached_property
    def tie_draws(self) -> list[tuple[float, Array]]:
        """Plain predictions with weights, among which each tied class has its fair turn.

        A score that takes one predicted class for each row is averaged over these.
        """
        if not self.n_classes:
            return [(1.0, self.values)]
        classes, starts, counts = self._ordered_winners
        edges = np.unique([turn / m for m in np.unique(counts) for turn in range(m + 1)])
        if len(edges) > MAX_TIE_DRAWS:
            edges = np.linspace(0, 1, MAX_TIE_DRAWS + 1)
        middles = (edges[1:] + edges[:-1]) / 2
        return [
            (float(weight), classes[starts + (middle * counts).astype(np.int64)])
            for weight, middle in zip(np.diff(edges), middles, strict=True)
        ]

    def outcomes(self) -> dict[str, Array]:
        """Return each row's `value`, `guess` and `tied`, as `OutOfFold` defines them."""
        if not self.n_classes:
            return {"value": self.values}
        classes, starts, counts = self._ordered_winners
        credit = (classes[starts] == self.truth) / counts
        return {"value": credit, "guess": classes[starts + counts - 1], "tied": counts > 1}

    @cached_property
    def totals(self) -> dict[str, Any]:
        """The totals that scores are computed from, for one weighting and one setting."""
        truth = self.truth
        weights = np.ones((1, len(truth)))
        unit = power_of_two_scale(truth)
        totals = target_totals(truth, weights, self.n_classes, float(truth.mean()), unit)
        if not self.n_classes:
            return totals | error_totals(self.values[None], truth, weights, unit) | {"unit": unit}
        winners = self.winners
        correct = winners.data * (winners.indices == truth[rows_of_cells(winners)])
        return totals | {
            "class_correct": np.bincount(winners.indices, correct, self.n_classes)[None, None],
            "class_predicted": np.bincount(winners.indices, winners.data, self.n_classes)[
                None, None
            ],
            "share_error": self.squared_share_errors().sum()[None, None],
        }

    @cached_property
    def _ordered_winners(self) -> tuple[Ints, Ints, Ints]:
        """The winning classes of all rows, where each row's start, and how many each row has.

        Within a row the true class comes first and the rest go by size, so no name decides.
        """
        winners = self.winners
        classes = winners.indices.astype(np.int64)
        starts = winners.indptr[:-1].astype(np.int64)
        counts = np.diff(winners.indptr).astype(np.int64)
        if len(classes) == len(starts):
            return classes, starts, counts
        cell_rows = rows_of_cells(winners)
        class_sizes = np.bincount(self.truth, minlength=self.n_classes)
        order = np.lexsort((class_sizes[classes], classes != self.truth[cell_rows], cell_rows))
        return classes[order], starts, counts


def rows_of_cells(matrix: "csr_array") -> Ints:
    """Return the row of each stored cell."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def _row_sums(matrix: "csr_array", cell_values: Array) -> Floats:
    return np.asarray(np.bincount(rows_of_cells(matrix), cell_values, matrix.shape[0]), np.float64)


def _to_sparse(dense: Array) -> "csr_array":
    """Convert a matrix directly, which takes a third of the time of SciPy's way through COO."""
    from scipy.sparse import csr_array

    rows, columns = np.nonzero(dense)
    row_starts = np.searchsorted(rows, np.arange(len(dense) + 1))
    return csr_array((dense[rows, columns], columns, row_starts), shape=dense.shape)
