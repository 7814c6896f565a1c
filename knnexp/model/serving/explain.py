"""Works out why rows got their answers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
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
    shown_cells,
    target_name,
)
from knnexp.utils.arrays import Array, Floats, Ints, Mask, Rows

MIN_LAST_TRACED_K = 30  # the answer is followed this far, or to twice the k in use
MIN_NEIGHBOUR_LIMIT = 50  # a large last tie group is cut short after this many rows
MAX_BLEND_NEIGHBOURS = 15
MAX_SAMPLED_KS = 8
MAX_SHOWN_COLUMNS = 4
MAX_COMPARED_ROWS = 200


class Stretch(NamedTuple):
    """A run of consecutive values of k that give one answer."""

    first: int
    last: int
    answer: str
    tied: bool


class Interval(NamedTuple):
    """Bounds that hold a share of such rows."""

    level: float
    low: float
    high: float


@dataclass(frozen=True)
class Explanation:
    """One row's answer, which is None if the row has no feature, and the reasons for it."""

    name: str
    model: str
    answer: str | None
    tied: bool = False
    target: str = ""
    shown: dict[str, str] = field(default_factory=dict)  # its cells in the columns under `show`
    interval: Interval | None = None
    cells: dict[str, str] = field(default_factory=dict)  # the row's most important cells
    neighbours: list[Neighbour] = field(default_factory=list)
    unlisted: int = 0  # further rows that voted
    parts: dict[str, list[float]] = field(default_factory=dict)  # by column, for each neighbour
    tally: dict[str, float] = field(default_factory=dict)  # largest first; empty for regression
    stretches: list[Stretch] = field(default_factory=list)


def explain(
    predictor: Predictor, queries: Queries, count: int, level: float | None = None
) -> Iterator[Explanation]:
    """Explain the predictions for the first `count` rows, with an interval if `level` is given."""
    table = predictor.table.as_seen
    schema = table.schema
    fitted = predictor.fitted
    rows = queries.features[:count]
    is_blend = len(predictor.model.settings) > 1
    if is_blend:
        max_neighbours = MAX_BLEND_NEIGHBOURS
    else:
        max_neighbours = max(predictor.model.settings[0].k, MIN_NEIGHBOUR_LIMIT)
        if predictor.model.settings[0].vote.component.adjust:
            max_neighbours = MAX_BLEND_NEIGHBOURS
    ks = [] if is_blend or predictor.model.costs is not None else _traced_ks(predictor)

    with naming_rows(queries, table):
        predictions = fitted.predict(rows, shares=True)
        voters_by_row = fitted.explain(rows, max_neighbours)
        if ks:
            predicted_by_k, tied_by_k = fitted.predict_each_k(rows, ks)
    bounds = None if level is None else predictor.bounds(predictions.values, level)
    columns = _leading_columns(predictor, rows, voters_by_row)

    for row, voters in enumerate(voters_by_row):
        name = row_name(queries.names[row])
        if not predictions.answered[row]:
            yield Explanation(name=name, model=predictor.label, answer=None)
            continue
        neighbours = named_neighbours(table, voters, max_neighbours, columns)
        cells = {
            schema.features[column].name: cell_text(schema.features[column], rows[row, column])
            for column in columns
        }
        parts = {}
        if not is_blend:
            parts = _distance_shares(predictor, rows[row : row + 1], voters, max_neighbours)
        tally = {}
        if schema.classes:
            probabilities = predictions.dense_shares(slice(row, row + 1))[0]
            tally = named_shares(schema, probabilities)
        stretches = _stretches(predictor, ks, predicted_by_k[row], tied_by_k[row]) if ks else []
        interval = None
        if bounds and level:
            interval = Interval(level, float(bounds[0][row]), float(bounds[1][row]))
        yield Explanation(
            name=name,
            shown=shown_cells(queries.shown, row),
            interval=interval,
            model=predictor.label,
            answer=target_name(schema, predictions.values[row]),
            tied=bool(predictions.tied[row]),
            target=schema.target,
            cells=cells,
            neighbours=neighbours,
            unlisted=len(voters.rows) - len(neighbours) + voters.unlisted,
            parts=parts,
            tally=tally,
            stretches=stretches,
        )


def _traced_ks(predictor: Predictor) -> list[int]:
    """Choose the values of k at which to show what the prediction would be.

    A class changes at only a few values of k. A mean changes at each, so it is only sampled.
    """
    setting = predictor.model.settings[0]
    last_k = min(len(predictor.table), max(MIN_LAST_TRACED_K, 2 * setting.k))
    if predictor.table.classes and setting.vote.component.weights:
        ks = list(range(1, last_k + 1))
    else:
        ks = [round(k) for k in np.geomspace(1, last_k, MAX_SAMPLED_KS).tolist()]
    return sorted({setting.k, *ks})


def _stretches(predictor: Predictor, ks: list[int], predicted: Array, tied: Mask) -> list[Stretch]:
    """Group consecutive values of k that give the same prediction."""
    stretches: list[Stretch] = []
    for k, prediction, is_tied in zip(ks, predicted, tied, strict=True):
        answer = target_name(predictor.table.schema, prediction)
        if stretches:
            previous = stretches[-1]
            if previous.last == k - 1 and previous.answer == answer and previous.tied == is_tied:
                stretches[-1] = previous._replace(last=k)
                continue
        stretches.append(Stretch(first=k, last=k, answer=answer, tied=bool(is_tied)))
    return stretches


def _leading_columns(predictor: Predictor, rows: Rows, voters_by_row: list[Voters]) -> list[int]:
    """Choose the columns to show beside each neighbour.

    These are the most important ones, if importance was measured. Otherwise they are those in
    which the rows are closest to their neighbours, compared with training rows in general.
    """
    table = predictor.table.as_seen
    if table.kind == "text":
        return [0]
    is_unnamed = not table.schema.columns and table.features.shape[1] > MAX_SHOWN_COLUMNS
    if table.kind != "dense" or table.schema.image or is_unnamed:  # a few such values say nothing
        return []
    if predictor.leading_columns:
        index_of = {column.name: index for index, column in enumerate(table.schema.features)}
        return [index_of[name] for name in predictor.leading_columns[:MAX_SHOWN_COLUMNS]]

    def mean_difference(training_rows: Ints, row: Floats) -> Floats:
        differences = np.nan_to_num(np.abs(table.features[training_rows] - row))
        differences = np.where(table.schema.categorical, differences > 0, differences)
        return np.asarray(differences.sum(axis=0) / max(len(training_rows), 1))

    step = math.ceil(len(table) / MAX_COMPARED_ROWS)
    sample = np.arange(len(table))[::step]
    to_neighbours = sum(
        mean_difference(voters.rows[voters.rows >= 0][:MAX_COMPARED_ROWS], row)
        for voters, row in zip(voters_by_row, rows, strict=True)
    )
    to_sample = sum(mean_difference(sample, row) for row in rows)
    ratios = to_neighbours / np.where(to_sample > 0, to_sample, 1)
    is_informative = (to_sample > 0) & (table.schema.weights > 0)
    closest_first = np.argsort(np.where(is_informative, ratios, np.inf), kind="stable")
    return [int(column) for column in closest_first[:MAX_SHOWN_COLUMNS]]


def _distance_shares(
    predictor: Predictor, row: Rows, voters: Voters, max_neighbours: int
) -> dict[str, list[float]]:
    """Compute each column's share of the distance to each listed neighbour.

    The dict is empty unless the metric combines one term for each of the table's features.
    """
    table = predictor.table.as_seen
    searcher = predictor.fitted.leading
    index = searcher.index
    neighbour_rows = voters.rows[voters.largest_shares(max_neighbours)]
    has_synthetic_rows = (neighbour_rows < 0).any()
    if not isinstance(index, DenseIndex) or index.metric.origins is None or has_synthetic_rows:
        return {}
    formula = index.kernel.formula
    if "per_feature" not in formula.parts:
        return {}

    (query,) = searcher.transform(row)
    terms_between = index.kernel.in_python(terms=True)
    with np.errstate(all="ignore"):
        neighbours = searcher.transform(table.features[neighbour_rows])
        terms = np.array([terms_between(query, neighbour) for neighbour in neighbours])
    terms = np.nan_to_num(terms * formula.weights, posinf=1e300)
    if formula.combine == "max":
        is_largest = terms == terms.max(axis=1, keepdims=True)
        terms *= is_largest
    shares = np.zeros((len(table.schema.features), len(neighbour_rows)))
    np.add.at(shares, index.metric.origins, terms.T)
    shares /= np.where(shares.any(axis=0), shares.sum(axis=0), 1.0)
    names = [column.name for column in table.schema.features]
    return dict(zip(names, shares.tolist(), strict=True))
