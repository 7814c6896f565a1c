"""How much each column matters: the loss of score when it is shuffled among held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from knnexp.analysis.bootstrap import Draws
from knnexp.data.folds import Fold
from knnexp.engine.arrays import Array, Floats, Ints
from knnexp.engine.count_votes import Answers, Truth
from knnexp.inspection.winner import Winner
from knnexp.messages import KnnexpError
from knnexp.model.searcher import Searcher, block_size
from knnexp.results.diagnostics import ColumnImportance, Importance
from knnexp.results.numbers import finite
from knnexp.scoring.auc import Shares, auc_by_row
from knnexp.scoring.out_of_fold import OutOfFold
from knnexp.scoring.scores import SCORES

SHARE_OF_SWEEP = 0.25  # of its held-out queries
FREE_WORK = 2e8  # queries × training cells that take too little time to matter
MOST_QUERIES, MOST_PLACES = 20_000, 1_000_000
FEWEST_ROWS, MOST_ROWS = 100, 1000
FEWEST_COLUMNS, MOST_COLUMNS = 5, 100
MOST_SHUFFLES = 5
MOST_FOLDS = 30
SCREENING_ROWS = 1000
SE_DRAWS = 50


@dataclass(frozen=True)
class Trial:
    """The held-out rows, and the ways to spoil them. The first way leaves them as they are."""

    rows: Ints
    features: Floats
    column: Ints  # for each way, the column that it shuffles
    donor: Ints  # ways × rows: the row that gives its value

    def spoiled(self, ways: Ints, places: Ints) -> Floats:
        features, column = self.features[places], self.column[ways]
        features[np.arange(len(places)), column] = self.features[self.donor[ways, places], column]
        return features


def importance(winner: Winner) -> Importance:
    plan, table = winner.plan, winner.table
    score, width = plan.scores[0], table.features.shape[1]
    queries = _affordable_queries(winner)
    held_out = int((plan.folds.assignment[0] >= 0).sum())
    count = min(width, max(queries // min(held_out, FEWEST_ROWS), FEWEST_COLUMNS), MOST_COLUMNS)
    folds = _folds(winner, min(max(queries // (count + 1), FEWEST_ROWS), MOST_ROWS))
    columns = _most_promising(winner, folds[0].train, count)
    rows = np.concatenate([fold.held_out for fold in folds])
    shuffles = min(max(queries // (count * len(rows)), 1), MOST_SHUFFLES)
    random = np.random.default_rng(plan.seed)
    donors = [np.arange(len(rows)), *(random.permutation(len(rows)) for _ in range(shuffles))]
    # Every column gets the same shuffles, so that the order of the columns plays no part.
    donor = np.array([donors[0], *donors[1:] * count])
    trial = Trial(rows, table.features[rows], np.append(0, columns.repeat(shuffles)), donor)

    draws, ways = Draws(_outcomes(winner, trial, folds), score, plan.seed), np.arange(len(donor))
    merits = np.concatenate([draws.whole(ways), draws.merits(ways, SE_DRAWS)[0]])
    defined = np.isfinite(merits).all(axis=1)
    if not defined[0]:
        raise KnnexpError(f"The {SCORES[score].title} is undefined on {len(rows):,} rows.")
    merits = merits[defined]
    losses = merits[:, :1] - merits[:, 1:].reshape(len(merits), count, shuffles).mean(axis=2)
    found = [
        ColumnImportance(
            name=table.schema.features[column].name,
            loss=own[0],
            se=finite(own[1:].std(ddof=1)) if len(own) > 2 else None,
        )
        for column, own in zip(columns, losses.T, strict=True)
    ]
    return Importance(
        note=_note(len(rows), held_out, count, width, shuffles),
        score=score,
        columns=sorted(found, key=lambda column: (-column.loss, column.name)),
    )


def _affordable_queries(winner: Winner) -> int:
    """Set by the size of the sweep and never by a clock, so that a run repeats exactly."""
    plan = winner.plan
    share = SHARE_OF_SWEEP * plan.fold_sizes[1] * len(plan.folds) * len(plan.searches)
    free = FREE_WORK / winner.table.features.size if winner.model.compiled else 0
    return int(min(max(share, free), MOST_QUERIES, MOST_PLACES / winner.setting.k))


def _folds(winner: Winner, wanted: int) -> list[Fold]:
    """As few of the run's folds as give that many rows: each one needs its model fitted again."""
    folds = []
    for fold in _every_fold(winner):
        held_out = winner.sample(fold.held_out, wanted)
        folds.append(Fold(fold.train, held_out, 0))
        wanted -= len(held_out)
        if not wanted or len(folds) == MOST_FOLDS:
            break
    return folds


def _every_fold(winner: Winner) -> Iterator[Fold]:
    folds = winner.plan.folds
    if folds.leave_one_out and len(folds) > MOST_FOLDS:
        part = np.random.default_rng(winner.plan.seed).permutation(len(folds)) % 10
        return (Fold(np.flatnonzero(part != p), np.flatnonzero(part == p), 0) for p in range(10))
    return (folds[index] for index in reversed(range(folds.per_repeat)))  # by time, the fullest


def _most_promising(winner: Winner, train: Ints, count: int) -> Ints:
    """The columns whose means differ most between the classes, or between bands of the target."""
    table = winner.table
    if count == table.features.shape[1]:
        return np.arange(count)
    rows = winner.sample(train, SCREENING_ROWS)
    values, band = table.features[rows], table.target[rows]
    for column in np.flatnonzero(table.schema.categorical):  # codes have no order
        codes = np.nan_to_num(values[:, column], nan=-1).astype(np.int64) + 1
        values[:, column] = codes == np.bincount(codes).argmax()
    if not table.schema.classes:
        band = np.searchsorted(np.quantile(band, [0.2, 0.4, 0.6, 0.8]), band)
    present = ~np.isnan(values)
    values = np.where(present, values - np.nansum(values, axis=0) / present.sum(axis=0).clip(1), 0)
    between = sum(values[band == b].sum(axis=0) ** 2 / (band == b).sum() for b in np.unique(band))
    total = (values**2).sum(axis=0)
    return np.sort(np.argsort(-between / np.where(total > 0, total, 1), kind="stable")[:count])


def _outcomes(winner: Winner, trial: Trial, folds: list[Fold]) -> OutOfFold:
    """With each way of spoiling the rows in the place of a setting."""
    table, score = winner.table, winner.plan.scores[0]
    ends = np.cumsum([len(fold.held_out) for fold in folds])
    parts = [
        _answers(winner, winner.fit(fold.train), trial, np.arange(end - len(fold.held_out), end))
        for fold, end in zip(folds, ends, strict=True)
    ]
    found = {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}
    truth = table.target[trial.rows]
    if score == "roc_auc":
        found[score] = np.array([auc_by_row(Shares.of(s), truth, True) for s in found["shares"]])
    return OutOfFold(
        rows=trial.rows,
        units=winner.plan.folds.units[trial.rows],
        repeats=np.zeros(len(truth), np.int64),
        truth=truth,
        classes=len(table.schema.classes),
        value=found["value"],
        guess=found["guess"],
        by_row={score: found[score]} if score in found else {},
    )


def _answers(winner: Winner, model: Searcher, trial: Trial, places: Ints) -> dict[str, Array]:
    """Ways × `places`, for the fields of `Answers` that the score needs."""
    wanted = {"brier": ["brier"], "roc_auc": ["shares"]}.get(winner.plan.scores[0], [])
    k, voter = min(winner.setting.k, model.size), model.voter(winner.plan.ties)
    ways, at = (a.ravel() for a in np.meshgrid(range(len(trial.donor)), places, indexing="ij"))
    classes = winner.table.target[trial.rows[at]] if model.classes else np.full(len(at), -1)
    blocks: list[Answers] = []
    size = block_size(k, trial.features.shape[1] + model.classes)
    for start in range(0, len(at), size):
        span = slice(start, start + size)
        ballots = model.ballots(trial.spoiled(ways[span], at[span]), k)
        truth = Truth(classes[span], np.empty((0, len(classes[span]))))
        blocks.append(voter.poll(ballots, winner.vote, [k], truth, wanted))
    joined = {
        name: np.concatenate([getattr(block, name)[:, 0] for block in blocks])
        for name in ("value", "guess", *wanted)
    }
    return {name: a.reshape(-1, len(places), *a.shape[1:]) for name, a in joined.items()}


def _note(rows: int, held_out: int, columns: int, width: int, shuffles: int) -> str:
    note = (
        f"Each column was shuffled {'once' if shuffles == 1 else f'{shuffles} times'} among "
        f"{'all' if rows == held_out else 'a sample of'} {rows:,} held-out rows. "
        "Columns that carry the same information cover for each other, and so look less important."
    )
    if columns < width:
        note += (
            f" Of the {width:,} columns, only the {columns} that go most with the target on "
            "their own were tried."
        )
    return note
