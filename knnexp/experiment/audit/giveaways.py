"""Columns that nearly or jointly give the target away. They may be honest, so they stay."""

from itertools import combinations

import numpy as np

from knnexp.experiment.audit.finding import FEWEST_ROWS, Evidence, Finding
from knnexp.experiment.audit.probe import Probe
from knnexp.messages import joined
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.utils.arrays import Array, Floats

# The share of the disorder that chance would leave, under which the target is given away.
LEFT_OF_CLASSES, LEFT_OF_VALUES = 0.03, 0.002
LEFT_OF_A_SUM = 1e-4
MOST_TERMS = 4
MOST_LEVELS, PAIRED_COLUMNS, PAIRED_ROWS = 50, 10, 2000
STILL_EASY = 0.05  # the error without them, as a share of that of knowing nothing


def giveaways(evidence: Evidence, jobs: int) -> Finding | None:
    """Only where other columns remain, and do clearly worse."""
    table, target = evidence.table, evidence.target
    if len(target) < FEWEST_ROWS:
        return None
    names = _alone(evidence)
    how = "alone" if names else "together"
    names = names or (_pair(evidence) if table.classes else _terms(evidence))
    if not 0 < len(names) < len(evidence.columns):
        return None
    if Probe(table.without_columns(names), jobs).error_when_left_out() < STILL_EASY:
        return None
    verb, subject = ("gives", "it is") if len(names) == 1 else ("give", "they are")
    text = (
        f"{joined(map(repr, names))} {how} {verb} '{table.schema.target}' away. If {subject} not "
        "known before the answer is, the higher score is too good."
    )
    return Finding(text, names)


def _disorder(values: Array, truth: Array, of_classes: bool, is_category: bool) -> float:
    """Sorted by a giveaway, neighbouring rows agree on the target. Ties stay in random order."""
    values = np.where(np.isnan(values), np.inf, values)
    order = np.argsort(values, kind="stable")
    steps = np.diff(truth[order])
    disorder = steps != 0 if of_classes else steps**2
    if not is_category:
        return float(disorder.sum() - of_classes * (len(np.unique(truth)) - 1))
    within = values[order][1:] == values[order][:-1]
    return float(disorder[within].sum() / within.mean()) if within.mean() > 0.5 else np.inf


def _allowed(target: Array, of_classes: bool) -> tuple[Array, float]:
    """What to sort, and the most disorder that a giveaway leaves in it."""
    _, ranks, counts = np.unique(target, return_inverse=True, return_counts=True)
    if not of_classes:
        truth = (np.cumsum(counts) - counts / 2)[ranks]
        return truth, LEFT_OF_VALUES * 2 * len(truth) * truth.var()
    chance = len(target) - counts @ counts / len(target)
    return target, LEFT_OF_CLASSES * chance if chance >= FEWEST_ROWS / 2 - 1 else -np.inf


def _alone(evidence: Evidence) -> list[str]:
    of_classes = bool(evidence.table.classes)
    truth, most = _allowed(evidence.target, of_classes)
    return [
        column.name
        for column, values in evidence.columns
        if _disorder(values, truth, of_classes, column.kind == "category") <= most
    ]


def _pair(evidence: Evidence) -> list[str]:
    """Two columns of few levels, of which the label is made."""
    truth, most = _allowed(evidence.target[:PAIRED_ROWS], True)
    coded = {
        c.name: np.unique(v[:PAIRED_ROWS], return_inverse=True)[1] for c, v in evidence.columns
    }
    few = {name: codes for name, codes in coded.items() if 0 < codes.max() < MOST_LEVELS}
    telling = sorted(few, key=lambda name: _disorder(1.0 * few[name], truth, True, True))
    for first, second in combinations(telling[:PAIRED_COLUMNS], 2):
        if _disorder(1.0 * MOST_LEVELS * few[first] + few[second], truth, True, True) <= most:
            return [name for name in few if name in (first, second)]
    return []


def _terms(evidence: Evidence) -> list[str]:
    """A few columns of which the target is a sum, or a product."""
    numbers = {
        c.name: v for c, v in evidence.columns if c.kind != "category" and np.isfinite(v).all()
    }
    found = _summands(numbers, evidence.target)
    if found or evidence.target.min() <= 0:
        return found
    logs = {name: np.log(values) for name, values in numbers.items() if values.min() > 0}
    return _summands(logs, np.log(evidence.target))


def _summands(columns: dict[str, Floats], target: Floats) -> list[str]:
    """Forward selection, and then those that turn out to be needless go."""

    def standard(values: Floats) -> Floats:
        centred = values / power_of_two_scale(values) - (values / power_of_two_scale(values)).mean()
        return np.asarray(centred / (np.linalg.norm(centred) or 1.0))

    if not columns:
        return []
    table, goal = np.array([standard(values) for values in columns.values()]), standard(target)
    rest, left = table.copy(), goal.copy()
    chosen: list[int] = []
    while left @ left > LEFT_OF_A_SUM:
        sizes = np.einsum("ij,ij->i", rest, rest)
        if len(chosen) == min(2 * MOST_TERMS, len(goal) // 4) or sizes.max() < 1e-9:
            return []
        chosen.append(int(np.argmax((rest @ left) ** 2 / sizes.clip(min=1e-9))))
        axis = standard(rest[chosen[-1]])
        left -= (left @ axis) * axis
        rest -= np.outer(rest @ axis, axis)
    needed = np.abs(np.linalg.lstsq(table[chosen].T, goal)[0]) > LEFT_OF_A_SUM**0.5
    names = [list(columns)[place] for place in np.sort(np.array(chosen, dtype=int)[needed])]
    return names if len(names) <= MOST_TERMS else []
