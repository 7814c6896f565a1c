"""Signs that a score will mislead, each with the config line that mends it."""

import json
import re
from collections.abc import Iterator

import numpy as np

from knnexp.data.duplicates import copy_sets
from knnexp.data.folds import Folds
from knnexp.data.schema import Column
from knnexp.data.table import Table
from knnexp.engine.arrays import Floats
from knnexp.messages import Notice, listing

Finding = tuple[str, str | None]  # what is wrong, and the line that mends it

SAMPLED_CELLS = 2_000_000
SAMPLED_ROWS = (500, 20_000)
FEWEST_ROWS = 20  # fewer show a pattern by chance
# A column gives the target away if it leaves this share of the disorder that chance would.
LEFTOVER = {"classification": 0.03, "regression": 0.002}
SWAMPING_SPREAD = 10
NOTABLE_SHARE = 0.01
NINES = re.compile(r"-9+|9{3,}")
SHUFFLED = ("kfold", "loo", "holdout")


def audit(table: Table, folds: Folds, *, unscaled: bool) -> list[Notice]:
    """Warnings to show beside the score. `unscaled` says that distances use the raw values."""
    size = np.clip(SAMPLED_CELLS // table.features.shape[1], *SAMPLED_ROWS)
    rows = np.random.default_rng(0).choice(len(table), min(size, len(table)), replace=False)
    sample = np.ascontiguousarray(table.features[rows].T)
    with np.errstate(over="ignore", invalid="ignore"):
        found = [
            *_giveaways(table, sample, table.target[rows]),
            *_missing_codes(table, sample),
            *(_swamping(table, sample) if unscaled else ()),
            *_spanning_copies(table, folds),
            *(_date_order(table) if folds.method in SHUFFLED else ()),
        ]
    return [Notice(text, fix, warning=True) for text, fix in found]


def _yaml(name: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w -]*", name) and name.lower() not in ("null", "true", "false")
    return name if plain else json.dumps(name, ensure_ascii=False)


def _giveaways(table: Table, sample: Floats, target: Floats) -> Iterator[Finding]:
    schema = table.schema
    if len(schema.features) < 2 or len(target) < FEWEST_ROWS:
        return
    _, ranks, counts = np.unique(target, return_inverse=True, return_counts=True)
    is_regression = schema.task == "regression"
    truth = (np.cumsum(counts) - counts / 2)[ranks] if is_regression else target
    chance = len(truth) * (
        2 * truth.var() if is_regression else 1 - ((counts / len(truth)) ** 2).sum()
    )
    if chance < FEWEST_ROWS / 2 - 1:
        return
    names = []
    for column, values in zip(schema.features, sample, strict=True):
        # Sorted by a giveaway, neighbouring rows agree on the target. Ties stay in random order.
        values = np.where(np.isnan(values), np.inf, values)
        order = np.argsort(values, kind="stable")
        steps = np.diff(truth[order])
        disorder = steps**2 if is_regression else steps != 0
        if column.kind == "category":
            within = values[order][1:] == values[order][:-1]
            left = disorder[within].sum() / within.mean() if within.mean() > 0.5 else chance
        else:
            left = disorder.sum() - (0 if is_regression else len(counts) - 1)
        if left <= LEFTOVER[schema.task] * chance and column.weight:
            names.append(column.name)
    if names and len(names) < len(schema.features):
        ignored = [name for name, reason in schema.left_out.items() if reason == "ignored"]
        yield (
            f"{listing(map(repr, names))} alone gives '{schema.target}' away. If it is not known"
            " before the answer is, the score is too good.",
            f"ignore: [{', '.join(map(_yaml, ignored + names))}]",
        )


def _missing_codes(table: Table, sample: Floats) -> Iterator[Finding]:
    codes = {
        column.name: code
        for column, values in zip(table.schema.features, sample, strict=True)
        if column.kind == "number" and (code := _missing_code(values[~np.isnan(values)]))
    }
    if codes:
        places = listing(f"{code} in '{name}'" for name, code in codes.items())
        lists = ", ".join(f"{_yaml(name)}: [{code}]" for name, code in codes.items())
        yield (
            f"A value far from all the others may stand for 'missing': {places}."
            " It is being measured as a number.",
            f"missing: {{{lists}}}",
        )


def _missing_code(values: Floats) -> str | None:
    different, counts = np.unique(values, return_counts=True)
    if len(different) < 5:
        return None
    for end, beside, far_end in ((0, 1, -1), (-1, -2, 0)):
        code, count = different[end], counts[end]
        text = f"{code:.15g}"
        gap, span = abs(different[beside] - code), abs(different[far_end] - different[beside])
        repeats = count >= max(3, NOTABLE_SHARE * len(values))
        only_negative = code < 0 <= different[beside] and (gap > 1 or count > 3 * counts[beside])
        if code == 0:  # as in a blood pressure of 0, but not in an amount that is usually 0
            stands_out = repeats and 2 * count < len(values) and gap > 2 * values[values != 0].std()
        elif NINES.fullmatch(text):
            stands_out = gap > 2 * span or (only_negative and (repeats or code < -9))
        else:
            stands_out = repeats and (gap > 2 * span or (only_negative and code == -1))
        if stands_out:
            return text
    return None


def _variance(column: Column, values: Floats) -> float:
    """Half of the column's mean term in a squared Euclidean distance."""
    values = values[~np.isnan(values)]
    if not len(values):
        return 0
    if column.kind == "category":
        shares = np.unique(values, return_counts=True)[1] / len(values)
        return column.weight * float(1 - shares @ shares) / 2
    return column.weight * float(values.var())


def _swamping(table: Table, sample: Floats) -> Iterator[Finding]:
    columns = table.schema.features
    variances = np.array([_variance(*pair) for pair in zip(columns, sample, strict=True)])
    widest = int(variances.argmax())
    others = np.delete(variances, widest)
    if others.any() and variances[widest] > SWAMPING_SPREAD**2 * np.median(others[others > 0]):
        share = 1 / (1 + others.sum() / variances[widest])
        if share > 0.5:
            yield (
                f"Unscaled, '{columns[widest].name}' makes up {min(share, 0.99):.0%} of the squared"
                " distance, so most other columns hardly count.",
                "scalers: [standard]",
            )


def _spanning_copies(table: Table, folds: Folds) -> Iterator[Finding]:
    by_design = folds.method in ("group", "time")  # which `auto` could not keep
    assignment, units = folds.assignment[0], copy_sets(table) if by_design else folds.units
    one_fold = np.zeros(units.max() + 1, dtype=np.int64)
    one_fold[units] = assignment
    spans = np.bincount(units, assignment != one_fold[units]) > 0
    helped = spans[units][assignment >= 0]
    if helped.sum() > max(2, NOTABLE_SHARE * len(helped)):
        yield (
            f"{helped.mean():.0%} of the held-out rows have an exact copy among the training rows,"
            " which gives them their answer and favours k = 1."
            + " Delete the copies, unless they are real."
            * by_design,
            None if by_design else "validation: auto",
        )


def _date_order(table: Table) -> Iterator[Finding]:
    for place, column in enumerate(table.schema.features):
        if column.kind == "date":
            days = table.features[:, place]
            steps = np.diff(days[~np.isnan(days)])
            back, forth = sorted([np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)])
            if forth >= 9 and back <= 0.05 * forth:
                yield (
                    f"The rows are in order of '{column.name}', but the folds are shuffled, so the"
                    " future helps to predict the past.",
                    f"validation: {{method: time, column: {_yaml(column.name)}}}",
                )
                return
