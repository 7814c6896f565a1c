"""What each column is for: the target, the rows' names, the split, a feature, or nothing."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from knnexp.data.column_names import Names
from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Cells, is_filled, matches
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.identifiers import is_identifier, is_prose, never_repeats, wordiness
from knnexp.data.schema import LeftOut
from knnexp.messages import KnnexpError, Notice

KEYS_NAMING_ONE_COLUMN = ("target", "id", "text")
KEYS_LISTING_COLUMNS = ("ignore", "features", "categorical")
KEYS_GIVEN_BY_COLUMN = ("ordered", "weights", "missing", "date_format")
# The columns that name things, from the best to the worst for naming the rows.
IDENTIFIER_REASONS = (LeftOut.NAMES_ROWS, LeftOut.NEVER_REPEATS, LeftOut.IDENTIFIER)


@dataclass
class Roles:
    """Says what each column is for, by its name in the file."""

    split: str | None
    features: list[str]
    left_out: dict[str, LeftOut]
    text: str | None  # the only feature, if it is free text
    guessed: list[str] = field(default_factory=list)  # left out, though the config did not ask
    examples: dict[str, str] = field(default_factory=dict)  # a cell to show with the reason

    def leave_out(self, name: str, reason: LeftOut) -> None:
        """Leave out a column that the config did not ask to leave out."""
        self.left_out[name] = reason
        self.guessed.append(name)

    def explain(self, name: str) -> str:
        """Say in words why a column is left out."""
        words = self.left_out[name].words
        if name in self.examples:
            return f"{words}, such as {self.examples[name]!r}"
        return words


def identifier_columns(left_out: dict[str, LeftOut]) -> list[str]:
    """List the columns that name things, starting with the one that names the rows best."""
    names = [name for name, reason in left_out.items() if reason in IDENTIFIER_REASONS]
    return sorted(names, key=lambda name: IDENTIFIER_REASONS.index(left_out[name]))


def with_exact_names(options: TableOptions, cells: Cells, *, required: bool) -> TableOptions:
    """Respell the columns in the options as this table spells them.

    A column that the table lacks is an error if `required`, and is otherwise dropped.
    """
    names = Names(cells.columns, cells.source)

    def respell(name: str, key: str) -> str | None:
        return names.find(name, key) if required else names.get(name)

    changes: dict[str, Any] = {}
    for key in KEYS_NAMING_ONE_COLUMN:
        name = getattr(options, key)
        if name is not None:
            changes[key] = respell(name, key)
    for key in KEYS_LISTING_COLUMNS:
        listed = getattr(options, key)
        if listed is not None:
            exact_names = [respell(name, key) for name in dict.fromkeys(listed)]
            changes[key] = [name for name in exact_names if name]
    for key in KEYS_GIVEN_BY_COLUMN:
        by_column = getattr(options, key)
        if isinstance(by_column, dict):
            respelled = {respell(name, key): entry for name, entry in by_column.items()}
            changes[key] = {name: entry for name, entry in respelled.items() if name}
    return options.model_copy(update=changes)


def assign_roles(cells: Cells, split_column: str | None) -> Roles:
    """Give the columns the roles that the config asks for. All others are features."""
    options = cells.options
    split = None
    if split_column:
        split = Names(cells.columns, cells.source).find(split_column, "validation.column")
    _check_roles_agree(options, split)
    left_out = {}
    features = []
    reasons = _configured_reasons(cells, split)
    for name in cells.columns:
        if name == options.target:
            continue
        if name in reasons:
            left_out[name] = reasons[name]
        else:
            features.append(name)
    return Roles(split, features, left_out, options.text)


def _check_roles_agree(options: TableOptions, split: str | None) -> None:
    """Refuse a config that gives one column two roles."""
    if options.text and options.features not in (None, [options.text]):
        raise KnnexpError("With `text`, that column is the only feature. Remove `features`.")
    target = options.target
    features_key = "text" if options.text else "features"
    features = [options.text] if options.text else options.features or []
    id_columns = [options.id] if options.id else []
    by_key = {"id": id_columns, "ignore": options.ignore, features_key: features}
    keys_with_target = [key for key, names in by_key.items() if target in names]
    if keys_with_target:
        key = keys_with_target[0]
        raise KnnexpError(f"'{target}' is the target, so it cannot be under `{key}` too.")
    if split and split == target:
        raise KnnexpError(f"'{target}' is the target, so validation cannot split by it.")
    both = set(features) & {*options.ignore, *id_columns}
    if both:
        raise KnnexpError(
            f"'{min(both)}' is under `{features_key}`, and under `ignore` or `id` too."
        )


def _configured_reasons(cells: Cells, split: str | None) -> dict[str, LeftOut]:
    """Find the columns that the config leaves out. A later reason replaces an earlier one."""
    options = cells.options
    reasons: dict[str, LeftOut] = {}
    if options.text:
        reasons = dict.fromkeys(cells.columns.keys() - {options.text}, LeftOut.NOT_UNDER_TEXT)
    elif options.features is not None:
        unlisted = cells.columns.keys() - set(options.features)
        reasons = dict.fromkeys(unlisted, LeftOut.NOT_UNDER_FEATURES)
    reasons |= dict.fromkeys(options.ignore, LeftOut.IGNORED)
    if split:
        reasons[split] = LeftOut.SPLITS_FOLDS
    if options.id:
        reasons[options.id] = LeftOut.NAMES_ROWS
    return reasons


def leave_out_evident(reader: ColumnReader, roles: Roles) -> None:
    """Leave out the columns that measure nothing. Free text is used if nothing else is left."""
    cells = reader.cells
    unique_texts = []
    if reader.options.features is None and not roles.text:
        unique_texts = _leave_out_notes_and_identifiers(reader, roles)
    # Beside free text, an identifier such as the writer's still tells which rows belong together.
    for name, reason in roles.left_out.items():
        if reason is LeftOut.NOT_UNDER_TEXT and is_identifier(reader, name):
            roles.leave_out(name, LeftOut.IDENTIFIER)
    if not roles.text:
        roles.text = _find_free_text(reader, roles, unique_texts)
    if roles.text and not reader.options.text:
        text = f"'{roles.text}' is the only feature left, so it is used as free text."
        cells.notices.append(Notice(f"{cells.source}: {text} If not, list it under `categorical`."))
    for name in unique_texts:
        if name != roles.text:
            roles.leave_out(name, LeftOut.NEVER_REPEATS)
    for name in roles.guessed:
        column = cells.distinct(name)
        roles.examples[name] = column.first_text(is_filled(column.texts))
    roles.features = [name for name in roles.features if name not in roles.left_out]


def _leave_out_notes_and_identifiers(reader: ColumnReader, roles: Roles) -> list[str]:
    """Leave those out, and return the other columns that hold text which almost never repeats."""
    cells = reader.cells
    options = reader.options
    configured = {*options.categorical, *options.ordered, *options.weights}
    unique_texts = []
    for name in roles.features:
        if name not in configured and name in cells.detached and _is_side_notes(cells, name):
            roles.leave_out(name, LeftOut.SIDE_NOTES)
        elif name not in configured and is_identifier(reader, name):
            roles.leave_out(name, LeftOut.IDENTIFIER)
        elif never_repeats(reader, name):
            unique_texts.append(name)
    return unique_texts


def _find_free_text(reader: ColumnReader, roles: Roles, unique_texts: list[str]) -> str | None:
    """Find the column to use as free text, if no other feature is left."""
    others = [
        name for name in roles.features if name not in roles.left_out and name not in unique_texts
    ]
    if unique_texts and not others:
        return max(unique_texts, key=lambda name: wordiness(reader, name))
    if len(others) == 1 and not unique_texts:
        name = others[0]
        if is_prose(reader, name) or never_repeats(reader, name):
            return name
    return None


def _is_side_notes(cells: Cells, name: str) -> bool:
    """Tell whether a column stops above the table's foot: far above, or as unrepeated phrases."""
    filled_rows = np.flatnonzero(is_filled(cells.columns[name]))
    if not len(filled_rows) or filled_rows[-1] + 1 == len(cells):
        return False
    texts = cells.distinct(name).texts
    are_phrases = len(texts) > len(filled_rows) and matches(texts, r"|.*\S \S.*").all()
    ends_in_top_half = 2 * filled_rows[-1] < len(cells)
    return bool(ends_in_top_half or are_phrases)
