"""What each column is for: the target, the rows' names, the split, a feature, or nothing."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from knnexp.data.column_names import Names
from knnexp.data.options import TableOptions
from knnexp.data.read.cells import Cells, is_filled, matches
from knnexp.data.read.columns import ColumnReader
from knnexp.data.read.identifiers import (
    has_telling_words,
    is_identifier,
    is_prose,
    is_repeating_code,
    is_row_index,
    never_repeats,
    often_repeats,
    wordiness,
)
from knnexp.data.schema import LeftOut
from knnexp.data.validation import Validation
from knnexp.messages import KnnexpError, Notice

KEYS_NAMING_ONE_COLUMN = ("target", "id", "text")
KEYS_LISTING_COLUMNS = ("ignore", "show", "features", "categorical")
KEYS_GIVEN_BY_COLUMN = ("ordered", "weights", "missing", "date_format")


@dataclass
class Roles:
    """Says what each column is for, by its name in the file."""

    split: list[str]  # several columns may make up one time, as a year and a month do
    features: list[str]
    left_out: dict[str, LeftOut]
    text: str | None  # the only feature, if it is free text
    texts_beside: list[str] = field(default_factory=list)  # free text beside other features
    guessed: list[str] = field(default_factory=list)  # left out, though the config did not ask

    def leave_out(self, name: str, reason: LeftOut) -> None:
        """Leave out a column that the config did not ask to leave out."""
        self.left_out[name] = reason
        self.guessed.append(name)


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


def split_columns(cells: Cells, validation: Validation | None) -> list[str]:
    """Find the columns that `validation` names. Commas may part several."""
    if validation is None or validation.column is None:
        return []
    names = Names(cells.columns, cells.source)
    parts = [validation.column] if names.get(validation.column) else validation.column.split(",")
    return [names.find(part, "validation.column") for part in parts]


def assign_roles(cells: Cells, validation: Validation | None) -> Roles:
    """Give the columns the roles that the config asks for. All others are features."""
    options = cells.options
    split = split_columns(cells, validation)
    _check_roles_agree(options, split)
    left_out = {}
    features = []
    # A time stays a feature. A group cannot, since no held-out row has a known one.
    is_time = validation is not None and validation.method == "time"
    reasons = _configured_reasons(cells, [] if is_time else split)
    for name in cells.columns:
        if name == options.target:
            continue
        if name in reasons:
            left_out[name] = reasons[name]
        else:
            features.append(name)
    return Roles(split, features, left_out, options.text)


def _check_roles_agree(options: TableOptions, split: list[str]) -> None:
    """Refuse a config that gives one column two roles."""
    if options.text and options.features not in (None, [options.text]):
        raise KnnexpError("With `text`, that column is the only feature. Remove `features`.")
    target = options.target
    features_key = "text" if options.text else "features"
    features = [options.text] if options.text else options.features or []
    id_columns = [options.id] if options.id else []
    by_key = {
        "id": id_columns,
        "ignore": options.ignore,
        "show": options.show,
        features_key: features,
    }
    keys_with_target = [key for key, names in by_key.items() if target in names]
    if keys_with_target:
        key = keys_with_target[0]
        raise KnnexpError(f"'{target}' is the target, so it cannot be under `{key}` too.")
    if target in split:
        raise KnnexpError(f"'{target}' is the target, so validation cannot split by it.")
    both = set(features) & {*options.ignore, *options.show, *id_columns}
    if both:
        raise KnnexpError(
            f"'{min(both)}' is under `{features_key}`, and under `ignore`, `show` or `id` too."
        )


def _configured_reasons(cells: Cells, split: list[str]) -> dict[str, LeftOut]:
    """Find the columns that the config leaves out. A later reason replaces an earlier one."""
    options = cells.options
    reasons: dict[str, LeftOut] = {}
    listed = {options.text, *(options.features or [])}
    if options.text:
        reasons = dict.fromkeys(cells.columns.keys() - {options.text}, LeftOut.NOT_UNDER_TEXT)
    elif options.features is not None:
        unlisted = cells.columns.keys() - set(options.features)
        reasons = dict.fromkeys(unlisted, LeftOut.NOT_UNDER_FEATURES)
    reasons |= dict.fromkeys(options.ignore, LeftOut.IGNORED)
    reasons |= dict.fromkeys(cells.index_names - listed, LeftOut.INDEX)
    reasons |= dict.fromkeys(options.show, LeftOut.SHOWN)
    reasons |= dict.fromkeys(set(split) - listed, LeftOut.SPLITS_FOLDS)
    if options.id:
        reasons[options.id] = LeftOut.NAMES_ROWS
    return reasons


def leave_out_evident(reader: ColumnReader, roles: Roles) -> None:
    """Leave out the columns that measure nothing. Free text is used if nothing else is left."""
    cells = reader.cells
    for name in roles.features:
        if name not in roles.split and is_repeating_code(reader, name):
            reader.take_as_category(name)
    unique_texts = []
    if reader.options.features is None and not roles.text:
        unique_texts = _leave_out_notes_and_identifiers(reader, roles)
    if not roles.text:
        roles.text = _find_free_text(reader, roles, unique_texts)
    if roles.text and not reader.options.text:
        for name in roles.features:
            if name not in (roles.text, *roles.left_out, *unique_texts):
                roles.leave_out(name, LeftOut.IDENTIFIER)
        text = f"'{roles.text}' is the only feature left, so it is used as free text."
        cells.notices.append(Notice(f"{cells.source}: {text} If not, list it under `categorical`."))
    if not roles.text:
        _find_texts_beside(reader, roles)
    for name in unique_texts:
        if name != roles.text and name not in roles.texts_beside:
            roles.leave_out(name, LeftOut.NEVER_REPEATS)
    roles.features = [name for name in roles.features if name not in roles.left_out]


def _find_texts_beside(reader: ColumnReader, roles: Roles) -> None:
    """Find free text among the features. One whose cells often repeat stays a category too."""
    usable = [name for name in roles.features if name not in roles.left_out]
    roles.texts_beside = [name for name in usable if has_telling_words(reader, name)]
    for name in roles.texts_beside:
        is_last_feature = len(usable) == 1
        if not often_repeats(reader, name) and not is_last_feature:
            roles.features.remove(name)
            usable.remove(name)


def _leave_out_notes_and_identifiers(reader: ColumnReader, roles: Roles) -> list[str]:
    """Leave those out, and return the other columns that hold text which almost never repeats."""
    cells = reader.cells
    options = reader.options
    configured = {*options.categorical, *options.ordered, *options.weights, *roles.split}
    unique_texts = []
    for name in roles.features:
        if name not in configured and name in cells.detached and _is_side_notes(cells, name):
            roles.leave_out(name, LeftOut.SIDE_NOTES)
        elif name not in configured and is_identifier(reader, name):
            # Whether a repeating one may stay is settled with the folds.
            if not often_repeats(reader, name) or is_row_index(reader, name):
                roles.leave_out(name, LeftOut.IDENTIFIER)
        elif never_repeats(reader, name):
            unique_texts.append(name)
    return unique_texts


def _find_free_text(reader: ColumnReader, roles: Roles, unique_texts: list[str]) -> str | None:
    """Find the column to use as free text, if no other feature is left."""
    settled = {*roles.left_out, *unique_texts}
    others = [
        name for name in roles.features if name not in settled and not is_identifier(reader, name)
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
