"""What the model got wrong on the held-out rows."""

from pathlib import Path

import numpy as np

from knnexp.data.pictures import PictureDrawer
from knnexp.experiment.inspection.inspected_model import InspectedModel
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.serving.row_names import row_name, shown_cells, target_name
from knnexp.results.format.diagnostics import Contradiction, Contradictions, Residuals, TiedVotes

MAX_RESIDUALS = 1500
MAX_CONTRADICTIONS = 50


def tied_votes(held_out: Predictions) -> TiedVotes:
    """Count the held-out rows whose vote was tied."""
    tied = held_out.tied
    return TiedVotes(note=f"All {len(tied):,} scored rows.", tied=tied.sum(), rows=len(tied))


def residuals(inspected: InspectedModel) -> Residuals:
    """Pair actual with predicted values, for all held-out rows or a sample of them."""
    held_out = inspected.held_out
    shown = inspected.sample(np.arange(len(held_out.truth)), MAX_RESIDUALS)
    extent = "All" if len(shown) == len(held_out.truth) else "A sample of"
    note = f"{extent} {len(shown):,} scored rows."
    return Residuals(
        note=note, actual=held_out.truth[shown].tolist(), predicted=held_out.values[shown].tolist()
    )


def contradictions(
    inspected: InspectedModel, everyone: OutOfFold, file: Path | None
) -> Contradictions:
    """List the held-out rows whose prediction disagrees most with their target.

    At k = 1 every mistake is unanimous, so equally strong mistakes are ranked by how many of
    the settings in `everyone` get the row wrong.
    """
    table = inspected.table
    held_out = inspected.held_out
    error_rate = np.zeros(len(table))
    if table.classes:
        strength = held_out.label_doubts()
        wrong = np.flatnonzero((held_out.values != held_out.truth) & (strength > 0.5))
        error_rate[everyone.rows] = 1 - everyone.value.mean(axis=0, dtype=np.float64)
        note = "These rows were predicted wrongly, so their labels are worth a look."
    else:
        strength = np.abs(held_out.values - held_out.truth)
        wrong = np.flatnonzero(strength)
        note = "These rows lie furthest from their predictions."
    wrong_rows = held_out.rows[wrong]
    rounded_strength = (strength / power_of_two_scale(strength)).round(6)
    order = np.lexsort((wrong_rows, -error_rate[wrong_rows], -rounded_strength[wrong]))
    drawer = PictureDrawer(table) if table.schema.image else None
    listed = [
        Contradiction(
            name=row_name(table.names[held_out.rows[mistake]]),
            line=None if table.lines is None else table.lines[held_out.rows[mistake]],
            actual=target_name(table.schema, held_out.truth[mistake]),
            predicted=target_name(table.schema, held_out.values[mistake]),
            strength=strength[mistake],
            shown=shown_cells(table.shown, held_out.rows[mistake]),
            picture=drawer.draw(table.features[held_out.rows[mistake]]) if drawer else None,
        )
        for mistake in wrong[order[:MAX_CONTRADICTIONS]]
    ]
    if file:
        note += f" Lines are those of {file.name}."
    return Contradictions(note=note, rows=listed, total=len(wrong))
