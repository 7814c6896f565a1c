"""Warns about settings that the user chose. The choice is the user's, so nothing is changed."""

from collections.abc import Iterator

import numpy as np

from knnexp.data.duplicates import duplicate_groups
from knnexp.data.folds import Folds
from knnexp.data.schema import Column
from knnexp.data.table import Table
from knnexp.experiment.audit.finding import Evidence
from knnexp.messages import Notice
from knnexp.utils.arrays import Floats

MAX_SPREAD_RATIO = 10  # of the widest column's standard deviation to the median column's
# Held-out rows with a duplicate among the training rows pass without a warning up to either limit.
MAX_DUPLICATED_SHARE = 0.01
MAX_DUPLICATED_ROWS = 2


def _weighted_variance(column: Column, values: Floats) -> float:
    """Compute half of what a column adds, on average, to a squared Euclidean distance."""
    values = values[~np.isnan(values)]
    if not len(values):
        return 0
    if column.kind == "category":
        _, counts = np.unique(values, return_counts=True)
        shares = counts / len(values)
        return column.weight * float(1 - shares @ shares) / 2
    with np.errstate(over="ignore", invalid="ignore"):
        return column.weight * float(values.var())


def swamping(evidence: Evidence) -> Iterator[Notice]:
    """Warn if one column makes up most of the distance between unscaled rows."""
    variances = np.array(
        [_weighted_variance(column, values) for column, values in evidence.columns]
    )
    if len(variances) < 2:
        return
    widest = int(variances.argmax())
    other_variances = np.delete(variances, widest)
    if not other_variances.any():
        return
    usual_variance = np.median(other_variances[other_variances > 0])
    if variances[widest] > MAX_SPREAD_RATIO**2 * usual_variance:
        share = 1 / (1 + other_variances.sum() / variances[widest])
        if share > 0.5:
            column, _ = evidence.columns[widest]
            text = (
                f"Unscaled, '{column.name}' makes up {min(share, 0.99):.0%} "
                "of the squared distance, so most other columns hardly count."
            )
            yield Notice(text, "scalers: [standard]", warning=True)


def spanning_copies(table: Table, folds: Folds) -> Iterator[Notice]:
    """Warn if many held-out rows have an exact duplicate among their training rows."""
    if folds.method == "group":  # equal rows in different groups are different subjects
        return
    # These folds follow something other than the duplicates, so `validation: auto` is no remedy.
    has_fixed_folds = folds.method in ("time", "blocks")
    groups = duplicate_groups(table) if has_fixed_folds else folds.units
    fold_of_row = folds.assignment[0]
    # Note the fold of any one row of each group. A group is split if another row's fold differs.
    fold_of_group = np.zeros(groups.max() + 1, dtype=np.int64)
    fold_of_group[groups] = fold_of_row
    is_split = np.bincount(groups, fold_of_row != fold_of_group[groups]) > 0
    is_held_out = fold_of_row >= 0
    has_duplicate = is_split[groups][is_held_out]
    if has_duplicate.sum() <= max(MAX_DUPLICATED_ROWS, MAX_DUPLICATED_SHARE * len(has_duplicate)):
        return
    text = (
        f"{has_duplicate.mean():.0%} of the scored rows have an exact copy among the training "
        "rows, which gives them their answer and favours k = 1."
    )
    if has_fixed_folds:
        yield Notice(f"{text} Delete the copies, unless they are real.", warning=True)
    else:
        yield Notice(text, "validation: auto", warning=True)
