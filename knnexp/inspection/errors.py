"""What the recommended setting got wrong on the held-out rows."""

import numpy as np

from knnexp.engine.arrays import TIE_TOLERANCE, Floats, Ints
from knnexp.inspection.confusion import Flows, confusion, flows_of
from knnexp.inspection.row_names import row_name, target_name
from knnexp.inspection.winner import Winner
from knnexp.results.diagnostics import (
    Confusion,
    Contradiction,
    Contradictions,
    Residuals,
    TiedVotes,
)
from knnexp.scoring.out_of_fold import OutOfFold

RESIDUALS = 1500
SUSPECTS = 300
LISTED = 10
WITNESSES = 10  # at k = 1 every mistake is unanimous, so more neighbours are asked
REFITS = 40
TIED_SHARES = 5_000_000  # rows × classes
LARGE_TABLE = 50_000  # cells


def _scope(outcomes: OutOfFold) -> str:
    repeats, rows = len(np.unique(outcomes.repeats)), len(np.unique(outcomes.rows))
    scope = f"{'A sample of' if outcomes.coverage < 1 else 'All'} {rows:,} held-out rows"
    return scope + (f", averaged over {repeats} repeats." if repeats > 1 else ".")


def confusion_of(winner: Winner, own: OutOfFold) -> Confusion:
    """`own` holds the recommended setting's outcomes alone, here and below."""
    assert own.tied is not None
    entries, note = np.arange(len(own.rows)), _scope(own)
    parts = [flows_of(own, entries)]
    tied = np.flatnonzero(own.tied[0])
    if len(tied) and winner.plan.ties == "share":
        note += " A tied vote splits its row among the classes."
        if own.classes > 2 and (exact := _tied_flows(winner, own, tied)):
            parts = [flows_of(own, np.setdiff1d(entries, tied)), *exact]
        elif own.classes > 2:
            note += " Where several wrong classes tie, one of them stands for all."
    flows = Flows(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    return confusion(flows, winner.table.schema.classes, len(np.unique(own.repeats)), note)


def _tied_flows(winner: Winner, own: OutOfFold, tied: Ints) -> list[Flows]:
    """The sweep keeps one wrong class for a row, so tied rows vote again, unless that is costly."""
    folds, table = winner.plan.folds, winner.table
    repeats, rows = own.repeats[tied].astype(np.int64), own.rows[tied]
    fold_of = repeats * folds.per_repeat + folds.assignment[repeats, rows]
    learns_slowly = winner.scaler.component.mixes_columns and table.features.size > LARGE_TABLE
    if learns_slowly or len(np.unique(fold_of)) > REFITS or len(tied) * own.classes > TIED_SHARES:
        return []
    parts = []
    for fold in np.unique(fold_of):
        asked, model = rows[fold_of == fold], winner.fit(folds[fold].train)
        found = model.predict(
            table.features[asked], [winner.setting.k], winner.vote, "share", shares=True
        )
        assert found.shares is not None
        shares = found.shares[:, 0]
        top = shares >= shares.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
        row, predicted = np.nonzero(top)
        parts.append(Flows(table.target[asked[row]], predicted, 1 / top.sum(axis=1)[row]))
    return parts


def tied_votes(own: OutOfFold) -> TiedVotes:
    assert own.tied is not None
    repeats = len(np.unique(own.repeats))
    return TiedVotes(note=_scope(own), tied=own.tied.sum() / repeats, rows=len(own.rows) // repeats)


def residuals(winner: Winner, own: OutOfFold) -> Residuals:
    entries = winner.sample(np.flatnonzero(own.repeats == own.repeats.min()), RESIDUALS)
    whole = own.coverage == 1 and len(entries) == len(np.unique(own.rows))
    note = f"{'All' if whole else 'A sample of'} {len(entries):,} held-out rows"
    return Residuals(
        note=note + (", in the first repeat." if winner.plan.folds.repeats > 1 else "."),
        actual=own.truth[entries].tolist(),
        predicted=own.value[0, entries].tolist(),
    )


def contradictions(winner: Winner, own: OutOfFold, everyone: OutOfFold) -> Contradictions:
    """Of the rows that went most wrong when held out, those that their neighbours most oppose."""
    rows, table = _suspects(own, everyone), winner.table
    typical_class = len(winner.rows) // (2 * own.classes) if own.classes else 0
    k = min(max(winner.setting.k, min(WITNESSES, typical_class)), len(winner.rows) - 1)
    note = (
        f"Rows that were predicted wrongly when held out, by how much of the vote of their {k:,} "
        "nearest other rows goes against their label."
        if own.classes
        else f"The rows whose value is furthest from that of their {k:,} nearest other rows."
    )
    if own.coverage < 1:
        note += f" They come from a sample of {len(np.unique(own.rows)):,} rows."
    if not len(rows) or k < 1:
        return Contradictions(note=note, rows=[])
    skip = None if winner.plan.folds.method == "test" else rows
    found = winner.model.predict(
        table.features[rows], [k], winner.vote, winner.plan.ties, shares=True, skip=skip
    )
    actual, predicted = table.target[rows], found.value[:, 0]
    if found.shares is None:
        strength = np.abs(predicted - actual)
    else:
        strength = 1 - found.shares[np.arange(len(rows)), 0, actual]
    opposed = np.flatnonzero((predicted != actual) & found.answered)
    worst = opposed[np.argsort(-strength[opposed].round(12), kind="stable")[:LISTED]]
    listed = [
        Contradiction(
            name=row_name(table.names[rows[i]]),
            actual=target_name(table.schema, actual[i]),
            predicted=target_name(table.schema, predicted[i]),
            strength=strength[i],
        )
        for i in worst
    ]
    return Contradictions(note=note, rows=listed)


def _suspects(own: OutOfFold, everyone: OutOfFold) -> Ints:
    """Worst first. Among wrong rows, the worst are those that other settings get wrong too."""
    rows, row_of_entry = np.unique(own.rows, return_inverse=True)

    def by_row(values: Floats) -> Floats:
        return np.bincount(row_of_entry, values) / np.bincount(row_of_entry)

    if own.classes:
        wrong = by_row(1 - own.value[0]) > 0.5
        badness = wrong * by_row(1 - everyone.value.mean(axis=0, dtype=np.float64))
    else:
        badness = by_row(np.abs(own.value[0] - own.truth))
    order = np.argsort(-badness, kind="stable")[:SUSPECTS]
    return rows[order[badness[order] > 0]].astype(np.int64)
