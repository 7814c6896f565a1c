"""The fair figure of a contender: its score on rows that did not choose its setting.

The held-out rows are cut into pieces: the folds, or where there are none, lots of rows. Each piece
is scored with the setting that the other pieces choose. A contender with many settings then gains
nothing from being the luckiest of them.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import among_best, as_merit
from knnexp.model.scoring.scorer import ScoreInfo, Scorer
from knnexp.model.scoring.uncertainty import linearised
from knnexp.utils.arrays import Floats, Ints

MAX_LOTS = 200
LOT_GROUPS = 5  # lots stand in for so many folds, each of which the others choose a setting for


class Basis(StrEnum):
    """What a fair figure is measured on."""

    TEST_TABLE = "test table"
    FOLDS = "folds"
    ROWS = "rows"
    # A run of an earlier release, with no folds, kept too little to choose again on other rows.
    WHOLE_RUN_CORRECTION = "whole-run correction"


@dataclass(frozen=True)
class Estimate:
    """A fair figure, as the mean of its scores on some pieces of the held-out rows."""

    basis: Basis
    piece_scores: Floats

    @property
    def expected(self) -> float:
        """The fair figure, or NaN if the score is undefined on every piece."""
        defined = self.piece_scores[np.isfinite(self.piece_scores)]
        return float(defined.mean()) if len(defined) else np.nan


def chosen_by_other_folds(fold_scores: Floats, repeats: int, score: ScoreInfo) -> Floats:
    """Score each fold with the setting that the other folds of its repeat choose.

    `fold_scores` is settings × folds.
    """
    by_repeat = np.split(fold_scores, repeats, axis=1)
    folds = np.arange(by_repeat[0].shape[1])
    return np.concatenate([_chosen_by_others(scores, folds, score) for scores in by_repeat])


def chosen_by_other_lots(lot_scores: Floats, score: ScoreInfo) -> Floats:
    """Score each fifth of the lots with the setting that the rest choose.

    `lot_scores` is settings × lots.
    """
    return _chosen_by_others(lot_scores, np.arange(lot_scores.shape[1]) % LOT_GROUPS, score)


def _chosen_by_others(scores: Floats, group_of_piece: Ints, score: ScoreInfo) -> Floats:
    """Score each group of pieces with the setting that is best on the others. Ties are averaged."""
    is_defined = np.isfinite(scores)
    defined_scores = np.where(is_defined, scores, 0.0)
    fair_scores = np.empty(scores.shape[1])
    with np.errstate(invalid="ignore"):
        for group in np.unique(group_of_piece):
            is_inside = group_of_piece == group
            totals = defined_scores[:, ~is_inside].sum(axis=1)
            means = totals / is_defined[:, ~is_inside].sum(axis=1)
            chosen = np.ix_(among_best(as_merit(means, score)), is_inside)
            fair_scores[is_inside] = defined_scores[chosen].sum(0) / is_defined[chosen].sum(0)
    return fair_scores


def scores_by_lot(outcomes: OutOfFold, score: ScoreInfo, overall: Floats) -> Floats:
    """Deal the held-out rows into lots, and return settings × lots whose means are `overall`.

    Duplicates and groups stay in one lot. A lot's score is the overall score plus its rows'
    influence on it, which is defined even for a lot of one row.
    """
    if score.name in outcomes.by_row:
        row_scores = outcomes.by_row[score.name].astype(np.float64)
    else:
        assert isinstance(score, Scorer)
        row_scores = linearised(outcomes, score)
    _, first_entries, unit_of_entry = np.unique(
        outcomes.units, return_index=True, return_inverse=True
    )
    n_lots = min(len(first_entries), MAX_LOTS)
    # Units go by their first row, so that two runs on the same rows deal them alike.
    unit_ranks = np.argsort(np.argsort(outcomes.rows[first_entries]))
    lot_of_unit = np.random.default_rng(0).permutation(len(first_entries))[unit_ranks] % n_lots
    lot_of_entry = lot_of_unit[unit_of_entry]
    influences = row_scores - row_scores.mean(axis=1, keepdims=True)
    lot_sums = np.array([np.bincount(lot_of_entry, row, n_lots) for row in influences])
    # A sample of the rows varies more than all of them would, by 1/√coverage.
    scale = n_lots / len(lot_of_entry) * np.sqrt(outcomes.coverage)
    return np.asarray(np.asarray(overall)[:, None] + scale * lot_sums)
