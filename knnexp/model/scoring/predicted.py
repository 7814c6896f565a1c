"""One model's answers for labelled rows: all that a score can ask about."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from knnexp.model.scoring.shares import ShareCells
from knnexp.model.scoring.totals import error_totals, power_of_two_scale, target_totals
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, Mask, TieRule

MOST_TURNS = 40


@dataclass(frozen=True)
class Predicted:
    truth: Array
    answers: Any  # a regression's values, or `ShareCells`
    ties: TieRule = "share"
    costs: Floats | None = None  # actual × predicted: the class that costs least then wins

    @property
    def classes(self) -> int:
        return self.answers.shape[1] if isinstance(self.answers, ShareCells) else 0

    def __getitem__(self, kept: Mask) -> "Predicted":
        if kept.all():
            return self
        return replace(self, truth=self.truth[kept], answers=self.answers[kept])

    @cached_property
    def winners(self) -> ShareCells:
        """A tied vote is a fair draw: 1/m of the row goes to each of the m classes."""
        votes: ShareCells = self.answers
        tolerance = max(TIE_TOLERANCE, 4 * np.finfo(votes.values.dtype).eps)
        if self.costs is not None:
            votes = ShareCells.of(savings(votes.dense(), self.costs))
        won = votes.values >= np.maximum.reduceat(votes.values, votes.starts)[votes.rows] * (
            1 - tolerance
        )
        if self.ties == "first":
            won[won] = np.diff(votes.rows[won], prepend=-1) > 0
        rows = votes.rows[won]
        return ShareCells(rows, votes.classes[won], 1 / np.bincount(rows)[rows], votes.shape)

    @cached_property
    def _draw(self) -> tuple[Ints, Ints, Ints]:
        """Each row's winners with the true class first, where they start, and their number."""
        won = self.winners
        starts = won.starts
        if len(starts) == len(won.rows):
            return won.classes, starts, np.ones(len(starts), np.int64)
        sizes = np.bincount(self.truth, minlength=self.classes)[won.classes]
        order = np.lexsort((sizes, won.classes != self.truth[won.rows], won.rows))
        return won.classes[order], starts, np.bincount(won.rows)

    @cached_property
    def turns(self) -> list[tuple[float, Array]]:
        """Plain predictions, with weights under which each tied class has its fair turn."""
        if not self.classes:
            return [(1.0, self.answers)]
        winners, starts, counts = self._draw
        edges = np.unique([j / m for m in np.unique(counts) for j in range(m + 1)])
        if len(edges) > MOST_TURNS:
            edges = np.linspace(0, 1, MOST_TURNS + 1)
        return [
            (float(width), winners[starts + (middle * counts).astype(np.int64)])
            for width, middle in zip(np.diff(edges), (edges[1:] + edges[:-1]) / 2, strict=True)
        ]

    def outcomes(self) -> dict[str, Array]:
        """For each row, the fields of `OutOfFold`."""
        if not self.classes:
            return {"value": self.answers}
        winners, starts, counts = self._draw
        credit = (winners[starts] == self.truth) / counts
        return {"value": credit, "guess": winners[starts + counts - 1], "tied": counts > 1}

    def share_errors(self) -> Floats:
        """Each row's squared distance from its true class; halved for two, as is the custom."""
        shares: ShareCells = self.answers
        squares = shares.row_sums(shares.values**2) + 1 - 2 * shares.of_class(self.truth)
        return np.asarray(squares.clip(min=0) / (1 + (self.classes == 2)))

    @cached_property
    def totals(self) -> dict[str, Any]:
        """As those of one weighting and one setting."""
        ones, truth = np.ones((1, len(self.truth))), self.truth
        unit = power_of_two_scale(truth)
        totals = target_totals(truth, ones, self.classes, float(truth.mean()), unit)
        if not self.classes:
            return totals | error_totals(self.answers[None], truth, ones, unit) | {"unit": unit}
        won = self.winners
        right = won.values * (won.classes == truth[won.rows])
        return totals | {
            "class_correct": np.bincount(won.classes, right, self.classes)[None, None],
            "class_predicted": np.bincount(won.classes, won.values, self.classes)[None, None],
            "share_error": self.share_errors().sum()[None, None],
        }


def savings(shares: Floats, costs: Floats) -> Floats:
    """Rows × classes, above 0 and largest for the answer whose expected cost is least."""
    return np.asarray(shares @ (2 * np.abs(costs).max() - costs + (not costs.any())))
