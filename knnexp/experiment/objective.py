"""The positive class, the costs and the scores of an experiment, for one table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from knnexp.data.table import Table
from knnexp.messages import KnnexpError, suggestion
from knnexp.model.scoring.costs import balanced_costs
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.setting import check_compatible
from knnexp.plugins.builtin import builtin
from knnexp.plugins.builtin.scores import COST, DEFAULT_SCORES, POSITIVE_CLASS_SCORES
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Score
from knnexp.utils.arrays import Floats

MIN_IMBALANCE_RATIO = 2  # the largest class over the smallest


def class_number(table: Table, label: Any, key: str) -> int:
    """Find the number of the class that the config's `key` names.

    The label is matched exactly, then ignoring case, and then as a number, so that 1.0 finds 1.
    """
    classes = table.schema.classes
    if not classes:
        raise KnnexpError(f"`{key}` is for classes, and the target was read as values.").about(key)
    for normalise in (str, _ignoring_case, float):
        with suppress(ValueError):  # there is no match, or a name is not a number
            names = [normalise(name) for name in classes]
            return names.index(normalise(label))
    raise KnnexpError(f"There is no class '{label}'. {suggestion(str(label), classes)}").about(key)


def _ignoring_case(label: object) -> str:
    return str(label).casefold()


def cost_matrix(table: Table, costs: dict[Any, dict[Any, float]] | None) -> Floats | None:
    """Turn the config's `costs` into a matrix of actual × predicted. Other mistakes cost 1."""
    if costs is None:
        return None
    matrix = 1 - np.eye(table.classes)
    for actual, cost_by_prediction in costs.items():
        for predicted, cost in cost_by_prediction.items():
            row = class_number(table, actual, "costs")
            column = class_number(table, predicted, "costs")
            matrix[row, column] = cost
    return matrix


def positive_class(table: Table, label: str | None) -> int | None:
    """Find the number of the positive class, if there is one.

    With no `label` it is the rarer of two classes, or the second if they are equally common.
    """
    if label is not None:
        return class_number(table, label, "positive")
    if table.classes != 2:
        return None
    class_sizes = np.bincount(table.target, minlength=2)
    return 1 if class_sizes[1] <= class_sizes[0] else 0


def scorers(
    table: Table,
    requested: Sequence[Choice[Score]],
    positive: int | None,
    costs: Floats | None,
    named: bool = False,
) -> list[Scorer]:
    """Make the scorers for the requested scores, or for the task's default scores.

    `named` says that the config speaks of a positive class or of costs, which adds the scores
    of that class to the defaults. With `costs`, the cost comes first and so chooses the model.
    """
    choices = list(requested)
    if not choices:
        names = list(DEFAULT_SCORES[table.schema.task])
        if named and positive is not None:
            names.extend(POSITIVE_CLASS_SCORES)
        choices = [builtin(Score, name) for name in names]
    if costs is not None:
        other_choices = [choice for choice in choices if choice.label != COST]
        choices = [builtin(Score, COST), *other_choices]
    check_compatible(table, choices)
    table_scorers = [Scorer.of(choice, table.classes, positive, costs) for choice in choices]
    for scorer in table_scorers:
        if "positive" in scorer.needs and positive is None:
            raise KnnexpError(
                f"The {scorer.choice.title} is about one class. Name it with `positive`."
            ).about("scores")
    return table_scorers


def classwise_costs(table: Table, score: Scorer) -> Floats | None:
    """Return the costs that a class-wise score stands for, where the classes differ in size.

    Naming the class by such costs serves the score, and leaves the shares as probabilities.
    """
    if not (table.classes and score.choice.component.classwise):
        return None
    class_sizes = np.bincount(table.target)
    if class_sizes.max() < MIN_IMBALANCE_RATIO * class_sizes[class_sizes > 0].min():
        return None
    return balanced_costs(table.target, table.classes)


def threshold_scorer(score: Scorer) -> Scorer | None:
    """Return a class-wise score if it can choose its own threshold. Otherwise its costs do."""
    is_one_sided = score.choice.component.name in POSITIVE_CLASS_SCORES  # best at 0 or at 1
    return score if score.streams and not score.of_shares and not is_one_sided else None
