"""The positive class, the costs and the scores of an experiment, for one table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from knnexp.data.table import Table
from knnexp.messages import KnnexpError, suggestion
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.setting import check_compatible
from knnexp.plugins.builtin import builtin
from knnexp.plugins.builtin.scores import COST, DEFAULT_SCORES, WITH_POSITIVE
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Score
from knnexp.utils.arrays import Floats


def class_number(table: Table, label: Any, key: str) -> int:
    classes = table.schema.classes
    if not classes:
        raise KnnexpError(f"`{key}` is for classes, and the target was read as values.").about(key)
    for spelling in (str, lambda text: str(text).casefold(), float):
        with suppress(ValueError):
            return [spelling(name) for name in classes].index(spelling(label))
    raise KnnexpError(f"There is no class '{label}'. {suggestion(str(label), classes)}").about(key)


def cost_matrix(table: Table, costs: dict[Any, dict[Any, float]] | None) -> Floats | None:
    if costs is None:
        return None
    matrix = 1 - np.eye(table.classes)
    for actual, row in costs.items():
        for predicted, cost in row.items():
            matrix[
                class_number(table, actual, "costs"), class_number(table, predicted, "costs")
            ] = cost
    return matrix


def positive_class(table: Table, label: str | None) -> int | None:
    """By default the rarer of two, and of equals the second."""
    if label is not None:
        return class_number(table, label, "positive")
    sizes = np.bincount(table.target, minlength=2) if table.classes == 2 else None
    return None if sizes is None else int(sizes[1] <= sizes[0])


def scorers(
    table: Table,
    asked: Sequence[Choice[Score]],
    positive: int | None,
    costs: Floats | None,
    named: bool = False,
) -> list[Scorer]:
    """`named` says that the config speaks of a positive class or of costs."""
    extra = WITH_POSITIVE if named and positive is not None else ()
    choices = list(asked) or [
        builtin(Score, name) for name in (*DEFAULT_SCORES[table.schema.task], *extra)
    ]
    if costs is not None:
        choices = [builtin(Score, COST), *(choice for choice in choices if choice.label != COST)]
    check_compatible(table, choices)
    found = [Scorer.of(choice, table.classes, positive, costs) for choice in choices]
    for scorer in found:
        if "positive" in scorer.needs and positive is None:
            raise KnnexpError(
                f"The {scorer.choice.title} is about one class. Name it with `positive`."
            ).about("scores")
    return found
