"""What each column is for: the target, the rows' names, the split, a feature, or nothing."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from knnexp.data.column_names import Names
from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Cells, is_filled, matches
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.identifiers import is_identifier, is_prose, never_repeats, wordiness
from knnexp.messages import KnnexpError, Notice

NAMING_KEYS = ("target", "id", "text")
LISTING_KEYS = ("ignore", "features", "categorical")
BY_COLUMN_KEYS = ("ordered", "weights", "missing", "date_format")
NAMES_ROWS = "names the rows"
NEVER_REPEATS = "text that almost never repeats"
IDENTIFIER = "an identifier"
ASIDE = "notes beside the table"


@dataclass
class Roles:
    """Columns by their names in the file."""

    split: str | None
    features: list[str]
    left_out: dict[str, str]
    text: str | None  # the only feature, if it is free text
    guessed: list[str] = field(default_factory=list)  # left out, though the config did not ask

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out[name] = reason
        self.guessed.append(name)


def identifiers(left_out: dict[str, str]) -> list[str]:
    """The columns that name things, the one that names the rows best first."""
    kinds = (NAMES_ROWS, NEVER_REPEATS, IDENTIFIER)
    return [name for kind in kinds for name, reason in left_out.items() if reason.startswith(kind)]


def with_exact_names(options: TableOptions, cells: Cells, *, required: bool) -> TableOptions:
    """The options, with their columns spelled as in this table. Absent ones are dropped."""
    names = Names(cells.columns, cells.source)
    exact: dict[str, Any] = {}
    for key in (*NAMING_KEYS, *LISTING_KEYS, *BY_COLUMN_KEYS):
        value = getattr(options, key)
        if value is None or (key in BY_COLUMN_KEYS and not isinstance(value, dict)):
            continue
        given = [value] if key in NAMING_KEYS else value
        found = {name: names.find(name, key) if required else names.get(name) for name in given}
        if key in BY_COLUMN_KEYS:
            exact[key] = {found[name]: value[name] for name in given if found[name]}
        elif key in LISTING_KEYS:
            exact[key] = list(filter(None, found.values()))
        else:
            exact[key] = found[value]
    return options.model_copy(update=exact)


def assign_roles(cells: Cells, split_column: str | None) -> Roles:
    """As far as the config says."""
    options, target = cells.options, cells.options.target
    names = Names(cells.columns, cells.source)
    split = names.find(split_column, "validation.column") if split_column else None
    if options.text and options.features not in (None, [options.text]):
        raise KnnexpError("With `text`, that column is the only feature. Remove `features`.")
    key, chosen = ("text", [options.text]) if options.text else ("features", options.features)
    reasons = dict.fromkeys(options.ignore, "ignored")
    reasons |= dict.fromkeys(filter(None, [options.id]), NAMES_ROWS)
    if target in (*reasons, *(chosen or [])):
        listed = "id" if target == options.id else "ignore" if target in reasons else key
        raise KnnexpError(f"'{target}' is the target, so it cannot be under `{listed}` too.")
    if split and split == target:
        raise KnnexpError(f"'{target}' is the target, so validation cannot split by it.")
    if both := reasons.keys() & set(chosen or []):
        raise KnnexpError(f"'{min(both)}' is under `{key}`, and under `ignore` or `id` too.")
    if split and split != options.id:
        reasons[split] = "splits the folds"
    if chosen is not None:
        reasons = dict.fromkeys(cells.columns.keys() - set(chosen), f"not under `{key}`") | reasons
    others = [name for name in cells.columns if name != target]
    left_out = {name: reasons[name] for name in others if name in reasons}
    return Roles(split, [name for name in others if name not in reasons], left_out, options.text)


def leave_out_evident(reader: ColumnReader, roles: Roles) -> None:
    """Leave out the columns that measure nothing. Free text is used if nothing else is left."""
    cells, options = reader.cells, reader.options
    meant = {*options.categorical, *options.ordered, *options.weights}
    texts = []
    for name in roles.features if options.features is None and not roles.text else []:
        if name in cells.detached and name not in meant and _is_aside(cells, name):
            roles.leave_out(name, ASIDE)
        elif name not in meant and is_identifier(reader, name):
            roles.leave_out(name, IDENTIFIER)
        elif never_repeats(reader, name):
            texts.append(name)
    for name, reason in roles.left_out.items():  # a writer's id still tells which rows are akin
        if reason == "not under `text`" and is_identifier(reader, name):
            roles.leave_out(name, IDENTIFIER)
    left = [name for name in roles.features if name not in roles.left_out and name not in texts]
    if not left and texts:
        roles.text = max(texts, key=lambda name: wordiness(reader, name))
    elif len(left) == 1 and not texts and not roles.text:
        is_text = is_prose(reader, *left) or never_repeats(reader, *left)
        roles.text = left[0] if is_text else None
    if roles.text and not options.text:
        told = f"'{roles.text}' is the only feature left, so it is used as free text."
        cells.notices.append(Notice(f"{cells.source}: {told} If not, list it under `categorical`."))
    for name in texts:
        if name != roles.text:
            roles.leave_out(name, NEVER_REPEATS)
    for name in roles.guessed:
        column = cells.distinct(name)
        roles.left_out[name] += f", such as {column.first(is_filled(column.texts))!r}"
    roles.features = [name for name in roles.features if name not in roles.left_out]


def _is_aside(cells: Cells, name: str) -> bool:
    """Notes stop short of the table's foot: by far, or with no cell said twice."""
    rows = np.flatnonzero(is_filled(cells.columns[name]))
    if not len(rows) or rows[-1] + 1 == len(cells):
        return False
    texts = cells.distinct(name).texts
    are_notes = len(texts) > len(rows) and matches(texts, r"|.*\S \S.*").all()
    return bool(2 * rows[-1] < len(cells) or are_notes)
