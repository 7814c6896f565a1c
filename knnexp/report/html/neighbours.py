"""The page of `predict --neighbours`: each new row beside the training rows that voted on it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.data.pictures import PictureDrawer
from knnexp.data.table import Queries
from knnexp.model.serving.neighbour_table import neighbour_table
from knnexp.model.serving.predictor import Predictor
from knnexp.model.serving.row_names import format_number, row_name, target_name
from knnexp.report.html.page import render
from knnexp.report.text import percent

MAX_ROWS = 200
MAX_NEIGHBOURS = 20
MAX_COLUMNS = 12
COLUMNS_ABOUT_THE_PAIR = 4  # row, neighbour, distance and share


class Line(NamedTuple):
    """One row of a card: the new row itself, or a neighbour."""

    name: str
    cells: list[str]
    picture: str | None


class Card(NamedTuple):
    """One new row, with its prediction and its neighbours."""

    itself: Line
    answer: str
    neighbours: list[Line]
    unlisted: int


def neighbours_html(predictor: Predictor, queries: Queries) -> str:
    """Render the first new rows, each with the neighbours that have the most say."""
    table = predictor.table
    listed = neighbour_table(predictor, queries, MAX_ROWS)
    predictions = predictor.fitted.predict(queries.features[:MAX_ROWS], shares=False)
    drawer = PictureDrawer(table) if table.schema.image else None
    own_columns = list(listed.frame.columns[COLUMNS_ABOUT_THE_PAIR:][:MAX_COLUMNS])
    shares = listed.frame["share"].to_numpy()

    def neighbour(line: int) -> Line:
        record = listed.frame.iloc[line]
        cells = [_text(record["distance"]), percent(shares[line])]
        cells += [_text(record[column]) for column in own_columns]
        row = listed.rows[line]
        if row < 0:
            return Line("(made up)", cells, None)
        picture = drawer.draw(table.features[row]) if drawer else None
        return Line(row_name(table.names[row]), cells, picture)

    cards = []
    for query, predicted in enumerate(predictions.values):
        lines = np.flatnonzero(listed.queries == query)
        by_say = np.argsort(-np.abs(shares[lines]).round(12), kind="stable")
        shown_lines = np.sort(lines[by_say[:MAX_NEIGHBOURS]])
        given = {str(name): cell for name, cell in queries.frame.iloc[query].items()}
        itself = Line(
            row_name(queries.names[query]),
            ["", "", *(_text(given.get(column)) for column in own_columns)],
            drawer.draw(queries.features[query]) if drawer else None,
        )
        answer = target_name(table.schema, predicted) if len(lines) else "no prediction"
        neighbours = [neighbour(line) for line in shown_lines]
        cards.append(Card(itself, answer, neighbours, len(lines) - len(shown_lines)))
    return render(
        "neighbours.html",
        cards=cards,
        headings=["distance", "share", *own_columns],
        model=predictor.label,
        n_rows=len(queries),
    )


def _text(cell: object) -> str:
    if cell is None or cell is pd.NaT or cell is pd.NA:
        return ""
    if isinstance(cell, float | np.floating):
        return format_number(float(cell)) if np.isfinite(cell) else ""
    return str(cell).removesuffix(" 00:00:00")
