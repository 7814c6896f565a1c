"""Doubts about the settings that the user chose. They are hers, so these are only warnings."""

from collections.abc import Iterator

import numpy as np

from knnexp.data.duplicates import duplicate_groups
from knnexp.data.folds import Folds
from knnexp.data.schema import Column
from knnexp.data.table import Table
from knnexp.experiment.audit.finding import Evidence
from knnexp.messages import Notice
from knnexp.utils.arrays import Floats

SWAMPING_SPREAD = 10  # times the usual column's
NOTABLE_SHARE = 0.01


def _variance(column: Column, values: Floats) -> float:
    """Half of the column's mean term in a squared Euclidean distance."""
    values = values[~np.isnan(values)]
    if not len(values):
        return 0
    if column.kind == "category":
        shares = np.unique(values, return_counts=True)[1] / len(values)
        return column.weight * float(1 - shares @ shares) / 2
    with np.errstate(over="ignore", invalid="ignore"):
        return column.weight * float(values.var())


def swamping(evidence: Evidence) -> Iterator[Notice]:
    """For distances on the raw values."""
    variances = np.array([_variance(*pair) for pair in evidence.columns])
    widest = int(variances.argmax())
    others = np.delete(variances, widest)
    if others.any() and variances[widest] > SWAMPING_SPREAD**2 * np.median(others[others > 0]):
        share = 1 / (1 + others.sum() / variances[widest])
        if share > 0.5:
            text = (
                f"Unscaled, '{evidence.columns[widest][0].name}' makes up {min(share, 0.99):.0%} "
                "of the squared distance, so most other columns hardly count."
            )
            yield Notice(text, "scalers: [standard]", warning=True)


def spanning_copies(table: Table, folds: Folds) -> Iterator[Notice]:
    by_design = folds.method in ("group", "time", "blocks")  # which `auto` could not keep
    assignment, units = folds.assignment[0], duplicate_groups(table) if by_design else folds.units
    one_fold = np.zeros(units.max() + 1, dtype=np.int64)
    one_fold[units] = assignment
    spans = np.bincount(units, assignment != one_fold[units]) > 0
    helped = spans[units][assignment >= 0]
    if helped.sum() > max(2, NOTABLE_SHARE * len(helped)):
        text = (
            f"{helped.mean():.0%} of the held-out rows have an exact copy among the training rows,"
            " which gives them their answer and favours k = 1."
            + " Delete the copies, unless they are real."
            * by_design
        )
        yield Notice(text, None if by_design else "validation: auto", warning=True)
