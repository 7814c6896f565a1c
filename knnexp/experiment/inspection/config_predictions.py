"""The model's answers: for the rows under the config's `predict:`, and for the held-out rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.table import Queries
from knnexp.experiment.inspection.subject import Subject
from knnexp.model.fitting.searcher import naming_rows
from knnexp.model.serving.row_names import named_neighbours, named_shares, row_name, target_name
from knnexp.results.format.manifest import Prediction
from knnexp.utils.threads import block_slices

ROWS = 100  # `knnexp predict` serves a longer table
CELLS = 8
CLASSES = 6
NEIGHBOURS = 10
EXPLAINED_ROWS = 20
SHARES_AT_ONCE, MOST_SHARES = 1 << 20, 50_000_000


def predict_asked(subject: Subject, queries: Queries) -> list[Prediction]:
    rows, schema = queries.features[:ROWS], subject.table.schema
    with naming_rows(queries, subject.table):
        found = subject.fitted.predict(rows, shares=True)
        heard = subject.fitted.explain(rows[:EXPLAINED_ROWS], NEIGHBOURS)
    predictions = []
    for number, value in enumerate(found.value):
        name, cells = row_name(queries.names[number]), _cells(subject, queries, number)
        predictions.append(prediction := Prediction(name=name, cells=cells, value=None))
        if not found.answered[number]:
            continue
        prediction.value = target_name(schema, value) if schema.classes else float(value)
        prediction.tied = bool(found.tied[number])
        if schema.classes:
            prediction.shares = named_shares(schema, found.shares[number], CLASSES)
        if number < EXPLAINED_ROWS:
            prediction.neighbours = named_neighbours(subject.table, heard[number], NEIGHBOURS)
            prediction.voters = len(heard[number].rows) + heard[number].unlisted
    return predictions


def _cells(subject: Subject, queries: Queries, number: int) -> dict[str, str]:
    not_features = {subject.table.schema.id, *subject.table.schema.left_out}
    cells = queries.frame.iloc[number].dropna()
    shown = [(str(name), str(cell)) for name, cell in cells.items() if name not in not_features]
    return dict(shown[:CELLS])


def held_out_frames(subject: Subject, labels: Sequence[Any] = ()) -> Iterator[pd.DataFrame]:
    """A row for each held-out row of the first repeat, in the table's order, in blocks."""
    table, answers = subject.table, subject.answers
    own, named = answers.predicted, np.array(labels or table.schema.classes, dtype=object)
    has_shares = 0 < len(answers.rows) * table.classes <= MOST_SHARES
    for span in block_slices(
        len(table), max(SHARES_AT_ONCE // (table.classes * has_shares + 1), 1)
    ):
        kept = (answers.rows >= span.start) & (answers.rows < span.stop)
        order = np.argsort(answers.rows[kept])
        rows, value = answers.rows[kept][order], answers.named[kept][order]
        frame = pd.DataFrame(
            {
                "row": table.names[rows],
                "fold": subject.plan.folds.assignment[0, rows],
                "actual": named[table.target[rows]] if table.classes else table.target[rows],
                "prediction": named[value] if table.classes else value,
            }
        ).infer_objects()
        if has_shares:
            names = [f"share_{label}" for label in table.schema.classes]
            frame = frame.join(pd.DataFrame(own.answers[kept].dense()[order], columns=names))
        yield (
            frame.assign(line=table.lines[rows])
            if table.schema.id and table.lines is not None
            else frame
        )
