"""Finds columns that may leak the target. They may also be honest, so they are only reported.

Sorted by such a column, adjacent rows agree on the target. How much they disagree is called the
column's disorder.
"""

from itertools import combinations

import numpy as np

from knnexp.data.table import Table
from knnexp.experiment.audit.finding import MIN_ROWS_FOR_PATTERN, Evidence, Finding
from knnexp.experiment.audit.probe import Probe, flatters
from knnexp.messages import joined
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.utils.arrays import Array, Floats, Ints

# The most disorder that a leaking column leaves, as a share of what a random order leaves.
MAX_CLASS_DISORDER = 0.03
MAX_REGRESSION_DISORDER = 0.002
# If the other columns' error is below this share of the baseline's, the task is simply easy.
EASY_TASK_ERROR = 0.05

# Limits on the search for two columns that give the class together.
MAX_PAIRED_LEVELS = 50
MAX_PAIRED_COLUMNS = 10
MAX_PAIRED_ROWS = 2000

# Limits on the search for columns that add up to the target.
MAX_TERMS = 4
MAX_UNEXPLAINED_VARIANCE = 1e-4
MIN_SQUARED_NORM = 1e-9  # below this, a column adds nothing to those already chosen


def giveaways(evidence: Evidence, jobs: int) -> Finding | None:
    """Find columns that predict the target almost perfectly, alone or together.

    They are reported only if other columns remain, and those do clearly worse.
    """
    table = evidence.table
    if len(evidence.target) < MIN_ROWS_FOR_PATTERN:
        return None
    names = _single_giveaways(evidence)
    how = "alone"
    if not names:
        names = _giveaway_pair(evidence) if table.classes else _terms_of_target(evidence)
        how = "together"
    if not names:
        return _telling_row_numbers(evidence, jobs)
    if not _leaves_a_feature(table, names):
        return None
    if Probe(table.without_columns(names), jobs).errors_when_left_out().mean() < EASY_TASK_ERROR:
        return None
    verb = "gives" if len(names) == 1 else "give"
    subject = "it is" if len(names) == 1 else "they are"
    text = (
        f"{joined(map(repr, names))} {how} {verb} '{table.schema.target}' away. If {subject} not "
        "known before the answer is, the higher score is too good."
    )
    return Finding(text, names)


def _leaves_a_feature(table: Table, names: list[str]) -> bool:
    return bool(table.without_columns(names).schema.weights.any())


def _telling_row_numbers(evidence: Evidence, jobs: int) -> Finding | None:
    """Find a column of the whole numbers 1 to n, in no order, that the score depends on.

    It is either a true rank, or the row's place in a file that was once sorted by the target.
    """
    table = evidence.table
    for column, sample in evidence.columns:
        if column.kind != "number" or evidence.is_declared_feature(column) or (sample % 1).any():
            continue
        values = table.column(column.name)
        is_numbering = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
        if not is_numbering or len(np.unique(values)) < len(values):
            continue
        if not _leaves_a_feature(table, [column.name]):
            return None
        errors_with = Probe(table, jobs).errors_when_left_out()
        errors_without = Probe(table.without_columns([column.name]), jobs).errors_when_left_out()
        if flatters(errors_with, errors_without, times=1):
            text = (
                f"'{column.name}' holds each whole number up to {len(values):,} once, and the "
                "score depends on it. If it only numbers the rows, the higher score is too good."
            )
            return Finding(text, [column.name])
    return None


def _disorder(values: Array, target: Array, has_classes: bool, is_category: bool) -> float:
    """Add up how adjacent rows differ in target, when sorted by `values`.

    Rows with equal values stay in the sample's order, which is random.
    """
    values = np.where(np.isnan(values), np.inf, values)
    order = np.argsort(values, kind="stable")
    steps = np.diff(target[order])
    differences = steps != 0 if has_classes else steps**2
    if not is_category:
        unavoidable_changes = len(np.unique(target)) - 1 if has_classes else 0
        return float(differences.sum() - unavoidable_changes)
    # Categories have no order, so only adjacent rows of one category are compared.
    sorted_values = values[order]
    same_category = sorted_values[1:] == sorted_values[:-1]
    share_compared = same_category.mean()
    if share_compared > 0.5:
        return float(differences[same_category].sum() / share_compared)
    return np.inf


def _target_and_max_disorder(target: Array, has_classes: bool) -> tuple[Array, float]:
    """Return the classes or the target's ranks, and the most disorder a giveaway leaves in them."""
    _, codes, counts = np.unique(target, return_inverse=True, return_counts=True)
    if not has_classes:
        ranks = (np.cumsum(counts) - counts / 2)[codes]
        return ranks, MAX_REGRESSION_DISORDER * 2 * len(ranks) * ranks.var()
    changes_by_chance = len(target) - counts @ counts / len(target)
    if changes_by_chance < MIN_ROWS_FOR_PATTERN / 2 - 1:  # too few to tell a leak from luck
        return target, -np.inf
    return target, MAX_CLASS_DISORDER * changes_by_chance


def _single_giveaways(evidence: Evidence) -> list[str]:
    has_classes = bool(evidence.table.classes)
    target, max_disorder = _target_and_max_disorder(evidence.target, has_classes)
    return [
        column.name
        for column, values in evidence.columns
        if _disorder(values, target, has_classes, column.kind == "category") <= max_disorder
    ]


def _giveaway_pair(evidence: Evidence) -> list[str]:
    """Find two columns with few different values, whose combination gives the class."""
    labels = evidence.target[:MAX_PAIRED_ROWS]
    labels, max_disorder = _target_and_max_disorder(labels, has_classes=True)

    def disorder_of(codes: Ints) -> float:
        return _disorder(codes.astype(np.float64), labels, has_classes=True, is_category=True)

    codes_by_name = {}
    for column, values in evidence.columns:
        _, codes = np.unique(values[:MAX_PAIRED_ROWS], return_inverse=True)
        if 0 < codes.max() < MAX_PAIRED_LEVELS:
            codes_by_name[column.name] = codes
    best_first = sorted(codes_by_name, key=lambda name: disorder_of(codes_by_name[name]))
    for first, second in combinations(best_first[:MAX_PAIRED_COLUMNS], 2):
        combined_codes = MAX_PAIRED_LEVELS * codes_by_name[first] + codes_by_name[second]
        if disorder_of(combined_codes) <= max_disorder:
            return [name for name in codes_by_name if name in (first, second)]
    return []


def _terms_of_target(evidence: Evidence) -> list[str]:
    """Find a few columns of which the target is a weighted sum, or a product."""
    numeric = {
        column.name: values
        for column, values in evidence.columns
        if column.kind != "category" and np.isfinite(values).all()
    }
    summands = _summands(numeric, evidence.target)
    if summands or evidence.target.min() <= 0:
        return summands
    logarithms = {name: np.log(values) for name, values in numeric.items() if values.min() > 0}
    return _summands(logarithms, np.log(evidence.target))


def _summands(columns: dict[str, Floats], target: Floats) -> list[str]:
    """Find at most `MAX_TERMS` columns from which a linear regression gets the target."""
    if not columns:
        return []
    predictors = np.array([_centred_unit_vector(values) for values in columns.values()])
    response = _centred_unit_vector(target)
    chosen = _select_forward(predictors, response)
    if chosen is None:
        return []
    # A column that was chosen early may be needless beside those that were chosen later.
    coefficients, *_ = np.linalg.lstsq(predictors[chosen].T, response)
    is_needed = np.abs(coefficients) > MAX_UNEXPLAINED_VARIANCE**0.5
    needed = np.sort(np.array(chosen, dtype=int)[is_needed])
    if len(needed) > MAX_TERMS:
        return []
    names = list(columns)
    return [names[position] for position in needed]


def _select_forward(predictors: Floats, response: Floats) -> list[int] | None:
    """Choose predictors one by one until they explain the response. Return None if none do."""
    max_chosen = min(2 * MAX_TERMS, len(response) // 4)
    # Both hold what the chosen predictors do not explain.
    remainders = predictors.copy()
    residual = response.copy()
    chosen: list[int] = []
    while residual @ residual > MAX_UNEXPLAINED_VARIANCE:
        squared_norms = np.einsum("ij,ij->i", remainders, remainders)
        if len(chosen) == max_chosen or squared_norms.max() < MIN_SQUARED_NORM:
            return None
        gains = (remainders @ residual) ** 2 / squared_norms.clip(min=MIN_SQUARED_NORM)
        best = int(np.argmax(gains))
        chosen.append(best)
        direction = _centred_unit_vector(remainders[best])
        residual -= (residual @ direction) * direction
        remainders -= np.outer(remainders @ direction, direction)
    return chosen


def _centred_unit_vector(values: Floats) -> Floats:
    scaled = values / power_of_two_scale(values)  # so that huge values do not overflow
    centred = scaled - scaled.mean()
    return np.asarray(centred / (np.linalg.norm(centred) or 1.0))
