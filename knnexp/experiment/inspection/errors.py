"""What the model got wrong on the held-out rows."""

from pathlib import Path

import numpy as np

from knnexp.experiment.inspection.inspected_model import InspectedModel
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.serving.row_names import row_name, target_name
from knnexp.results.format.diagnostics import Contradiction, Contradictions, Residuals, TiedVotes

RESIDUALS = 1500
LISTED = 50


def tied_votes(held_out: Predictions) -> TiedVotes:
    tied = held_out.tied
    return TiedVotes(note=f"All {len(tied):,} held-out rows.", tied=tied.sum(), rows=len(tied))


def residuals(inspected: InspectedModel) -> Residuals:
    own = inspected.held_out
    shown = inspected.sample(np.arange(len(own.truth)), RESIDUALS)
    note = (
        f"{'All' if len(shown) == len(own.truth) else 'A sample of'} {len(shown):,} held-out rows."
    )
    return Residuals(
        note=note, actual=own.truth[shown].tolist(), predicted=own.values[shown].tolist()
    )


def contradictions(
    inspected: InspectedModel, everyone: OutOfFold, file: Path | None
) -> Contradictions:
    """At k = 1 every mistake is unanimous, so the other settings' answers rank those."""
    table, answers = inspected.table, inspected.held_out
    own, doubted = answers, np.zeros(len(table))
    if table.classes:
        strength = 1 - own.share_of(own.truth)
        wrong = np.flatnonzero((answers.values != own.truth) & (strength > 0.5))
        doubted[everyone.rows] = 1 - everyone.value.mean(axis=0, dtype=np.float64)
        note = "Held-out rows that were predicted wrongly, by the vote against their label."
    else:
        strength = np.abs(own.values - own.truth)
        wrong = np.flatnonzero(strength)
        note = "The held-out rows whose value is furthest from its prediction."
    order = np.lexsort(
        (
            answers.rows[wrong],
            -doubted[answers.rows[wrong]],
            -(strength / power_of_two_scale(strength)).round(6)[wrong],
        )
    )
    listed = [
        Contradiction(
            name=row_name(table.names[answers.rows[at]]),
            line=None if table.lines is None else table.lines[answers.rows[at]],
            actual=target_name(table.schema, own.truth[at]),
            predicted=target_name(table.schema, answers.values[at]),
            strength=strength[at],
        )
        for at in wrong[order[:LISTED]]
    ]
    note += f" Lines are those of {file.name}." if file else ""
    return Contradictions(note=note, rows=listed, total=len(wrong))
