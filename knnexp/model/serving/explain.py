"""Works out why rows got their answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from knnexp.data.table import Queries
from knnexp.model.fitted_model import Voters
from knnexp.model.fitting.index import DenseIndex
from knnexp.model.fitting.searcher import naming_rows
from knnexp.model.serving.neighbour import Neighbour
from knnexp.model.serving.predictor import Predictor
from knnexp.model.serving.row_names import (
    cell_text,
    named_neighbours,
    named_shares,
    row_name,
    target_name,
)
from knnexp.utils.arrays import Array, Floats, Ints, Mask, Rows

TRACED_AT_LEAST = 30  # the answer is followed this far, or to twice the k in use
LISTED_AT_LEAST = 50  # a large last tie group is cut short after this many rows
LISTED_OF_A_BLEND = 15
SAMPLED_KS = 8
SHOWN_COLUMNS = 4
COMPARED_ROWS = 200


class Stretch(NamedTuple):
    """Neighbouring values of k that give one answer."""

    first: int
    last: int
    answer: str
    tied: bool


@dataclass(frozen=True)
class Explanation:
    """One row's answer, which is None if the row has no feature, and the reasons for it."""

    name: str
    model: str
    answer: str | None
    tied: bool = False
    target: str = ""
    cells: dict[str, str] = field(default_factory=dict)  # its own, in the columns that matter most
    neighbours: list[Neighbour] = field(default_factory=list)
    unlisted: int = 0  # further rows that voted
    parts: dict[str, list[float]] = field(default_factory=dict)  # by column, for each neighbour
    tally: dict[str, float] = field(default_factory=dict)  # largest first; empty for regression
    stretches: list[Stretch] = field(default_factory=list)


def explain(predictor: Predictor, queries: Queries, count: int) -> Iterator[Explanation]:
    """For the first rows."""
    table, fitted, rows = predictor.table, predictor.fitted, queries.features[:count]
    schema, (setting, *others) = table.schema, predictor.model.settings
    listed = LISTED_OF_A_BLEND if others else max(setting.k, LISTED_AT_LEAST)
    ks = [] if others or predictor.model.costs is not None else _traced_ks(predictor)
    with naming_rows(queries, table):
        found, heard = fitted.predict(rows, shares=True), fitted.explain(rows, listed)
        values, tied = fitted.predict_each_k(rows, ks) if ks else np.empty((2, len(heard), 0))
    columns = _leading_columns(predictor, rows, heard)
    for number, voters in enumerate(heard):
        name = row_name(queries.names[number])
        if not found.answered[number]:
            yield Explanation(name, predictor.label, None)
            continue
        neighbours = named_neighbours(table, voters, listed, columns)
        yield Explanation(
            name,
            predictor.label,
            target_name(schema, found.values[number]),
            bool(found.tied[number]),
            schema.target,
            {
                schema.features[j].name: cell_text(schema.features[j], rows[number, j])
                for j in columns
            },
            neighbours,
            len(voters.rows) - len(neighbours) + voters.unlisted,
            {} if others else _parts(predictor, rows[number : number + 1], voters, listed),
            named_shares(schema, found.dense_shares(slice(number, number + 1))[0])
            if schema.classes
            else {},
            _stretches(predictor, ks, values[number], tied[number]),
        )


def _traced_ks(predictor: Predictor) -> list[int]:
    """A class changes at a few values of k. A mean changes at each, so it is only sampled."""
    setting = predictor.model.settings[0]
    last = min(len(predictor.table), max(TRACED_AT_LEAST, 2 * setting.k))
    every = predictor.table.classes and setting.vote.component.weights
    sample = map(round, np.geomspace(1, last, SAMPLED_KS).tolist())
    return sorted({setting.k, *(range(1, last + 1) if every else sample)})


def _stretches(predictor: Predictor, ks: list[int], values: Array, tied: Mask) -> list[Stretch]:
    schema = predictor.table.schema
    answers = [
        (target_name(schema, value), bool(own)) for value, own in zip(values, tied, strict=True)
    ]
    stretches = []
    # Only values of k that follow each other make a stretch.
    for _, places in groupby(range(len(ks)), key=lambda at: (answers[at], ks[at] - at)):
        first, *rest = places
        stretches.append(Stretch(ks[first], ks[rest[-1] if rest else first], *answers[first]))
    return stretches


def _leading_columns(predictor: Predictor, rows: Rows, heard: list[Voters]) -> list[int]:
    """Without a measured importance, those in which neighbours are closest, as against any row."""
    table = predictor.table
    if table.kind != "dense":
        return [0] * (table.kind == "text")
    places = {column.name: place for place, column in enumerate(table.schema.features)}
    if predictor.leading_columns:
        return [places[name] for name in predictor.leading_columns[:SHOWN_COLUMNS]]

    def apart(others: Ints, row: Floats) -> Floats:
        gaps = np.nan_to_num(np.abs(table.features[others] - row))
        return np.asarray(
            np.where(table.schema.categorical, gaps > 0, gaps).sum(axis=0) / max(len(others), 1)
        )

    anyone = np.arange(len(table))[:: -(-len(table) // COMPARED_ROWS)]
    near = sum(
        apart(own.rows[own.rows >= 0][:COMPARED_ROWS], row)
        for own, row in zip(heard, rows, strict=True)
    )
    far = sum(apart(anyone, row) for row in rows)
    closeness = np.where(
        (far > 0) & (table.schema.weights > 0), near / np.where(far > 0, far, 1), np.inf
    )
    return [int(place) for place in np.argsort(closeness, kind="stable")[:SHOWN_COLUMNS]]


def _parts(predictor: Predictor, row: Rows, voters: Voters, listed: int) -> dict[str, list[float]]:
    """Each column's share of the distance, where the metric adds up the table's own columns."""
    searcher, table = predictor.fitted.leading, predictor.table
    index, rows = searcher.index, voters.rows[voters.largest_shares(listed)]
    if not isinstance(index, DenseIndex) or index.metric.origins is None or (rows < 0).any():
        return {}
    formula = index.kernel.formula
    if "per_feature" not in formula.parts:
        return {}
    (query,), terms_of = searcher.transform(row), index.kernel.in_python(terms=True)
    with np.errstate(all="ignore"):
        terms = np.array([terms_of(query, own) for own in searcher.transform(table.features[rows])])
    terms = np.nan_to_num(terms * formula.weights, posinf=1e300)
    if formula.combine == "max":
        terms *= terms == terms.max(axis=1, keepdims=True)
    parts = np.zeros((len(table.schema.features), len(rows)))
    np.add.at(parts, index.metric.origins, terms.T)
    parts /= np.where(parts.any(axis=0), parts.sum(axis=0), 1.0)
    return {
        column.name: own for column, own in zip(table.schema.features, parts.tolist(), strict=True)
    }
