"""Works out why a row got its answer."""

from itertools import groupby

import numpy as np

from knnexp.data.table import Queries, Table
from knnexp.engine.arrays import Floats
from knnexp.inspection.row_names import named_neighbours, named_shares, row_name, target_name
from knnexp.model.predictor import Predictor
from knnexp.model.searcher import Explanation
from knnexp.report.terminal.explanation import Explained, Stretch

TRACED_AT_LEAST = 30  # the answer is followed this far, or to twice the k in use
LISTED_AT_LEAST = 50  # a large last tie group is cut short after this many rows
REGRESSION_STEPS = 8


def explain(predictor: Predictor, queries: Queries, number: int) -> Explained:
    """The neighbours, the tally and the answer at other values of k, for one of the queries."""
    table, model, k = predictor.table, predictor.model, predictor.k
    classes = table.schema.classes
    name, row = row_name(queries.names[number]), queries.features[number]
    ks = _traced_ks(predictor)
    found = predictor.poll(queries, slice(number, number + 1), ks)
    if not found.answered[0]:
        return Explained(name, predictor.setting, answer=None)
    answers = [
        (target_name(table.schema, value), bool(classes and tied))
        for value, tied in zip(found.value[0], found.tied[0], strict=True)
    ]
    voters = model.explain(row, k, predictor.vote, predictor.ties)
    listed = max(k, LISTED_AT_LEAST)
    neighbours = named_neighbours(table, voters, listed)
    answer, tied = answers[ks.index(k)]
    return Explained(
        name,
        predictor.setting,
        answer,
        tied=tied,
        target=table.schema.target,
        neighbours=neighbours,
        unlisted=len(voters.rows) - len(neighbours),
        parts={} if voters.parts is None else _by_column(predictor, voters.parts[:listed]),
        tally=_tally(table, voters) if classes else {},
        stretches=_stretches(ks, answers)
        if classes
        else [Stretch(k, k, *answer) for k, answer in zip(ks, answers, strict=True)],
    )


def _traced_ks(predictor: Predictor) -> list[int]:
    """A class changes at a few values of k. A mean changes at each, so it is only sampled."""
    last = min(len(predictor.table), max(TRACED_AT_LEAST, 2 * predictor.k))
    sample = map(round, np.geomspace(1, last, REGRESSION_STEPS).tolist())
    return sorted(
        {predictor.k, *(range(1, last + 1) if predictor.table.schema.classes else sample)}
    )


def _by_column(predictor: Predictor, parts: Floats) -> dict[str, list[float]]:
    columns = predictor.table.schema.features
    return {column.name: part for column, part in zip(columns, parts.T.tolist(), strict=True)}


def _tally(table: Table, voters: Explanation) -> dict[str, float]:
    totals = np.bincount(table.target[voters.rows], voters.shares).astype(np.float64)
    return named_shares(table.schema, totals)


def _stretches(ks: list[int], answers: list[tuple[str, bool]]) -> list[Stretch]:
    stretches = []
    for answer, places in groupby(range(len(ks)), key=answers.__getitem__):
        first, *rest = places
        stretches.append(Stretch(ks[first], ks[rest[-1] if rest else first], *answer))
    return stretches
