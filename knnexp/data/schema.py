"""How a table was read. This is part of every stored format: add keys, and never change one."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from knnexp.utils.arrays import Floats, Mask, Task

Kind = Literal["number", "date", "ordered", "category", "text"]
# Which spellings are one category: all that differ in case or in zeros, a typist's slips, or none.
Merging = Literal["alike", "slips", "nothing"]

FIRST_RULES = 1  # the reader of knnexp 0.1.0
SECOND_RULES = 2  # of 0.2.0
PRESENT_RULES = 3


class LeftOut(StrEnum):
    """The reason why a column is not a feature."""

    IGNORED = "ignored"
    NOT_UNDER_FEATURES = "not_under_features"
    NOT_UNDER_TEXT = "not_under_text"
    NAMES_ROWS = "names_rows"
    IDENTIFIER = "identifier"
    INDEX = "index"
    SHOWN = "shown"
    NEVER_REPEATS = "never_repeats"
    SIDE_NOTES = "side_notes"
    EMPTY = "empty"
    ROW_COUNTER = "row_counter"
    RESTATES_TARGET = "restates_target"
    SPLITS_FOLDS = "splits_folds"

    @property
    def words(self) -> str:
        """The reason as messages and reports give it."""
        return _LEFT_OUT_WORDS[self]


_LEFT_OUT_WORDS = {
    LeftOut.IGNORED: "ignored",
    LeftOut.NOT_UNDER_FEATURES: "not under `features`",
    LeftOut.NOT_UNDER_TEXT: "not under `text`",
    LeftOut.NAMES_ROWS: "names the rows",
    LeftOut.IDENTIFIER: "an identifier",
    LeftOut.SHOWN: "only shown",
    LeftOut.INDEX: "the DataFrame's index",
    LeftOut.NEVER_REPEATS: "text that almost never repeats",
    LeftOut.SIDE_NOTES: "notes beside the table",
    LeftOut.EMPTY: "empty",
    LeftOut.ROW_COUNTER: "a row counter",
    LeftOut.RESTATES_TARGET: "restates the target",
    LeftOut.SPLITS_FOLDS: "splits the folds",
}


class Extensible(BaseModel):
    """A model whose older pickles get the defaults of the keys that were added since."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        defaults = vars(self.model_construct())
        super().__setstate__(state | {"__dict__": defaults | state["__dict__"]})


class NumberRules(Extensible):
    """The rules by which a column's cells become numbers."""

    model_config = ConfigDict(frozen=True)

    dash_is_minus: bool = False  # otherwise 3.- is a price with no cents, and 1- may be a grade
    doubts_points: bool = True  # beside 980, the point in 1.110 may mark thousands
    guesses_units: bool = True  # otherwise a word is a unit after the number, and never before it
    decimals_as_text: bool = False  # a Decimal object is read from its spelling
    durations_as_seconds: bool = False  # a column of timedeltas is plain numbers, with no unit


class FileRules(Extensible):
    """The rules by which a file becomes rows of cells."""

    model_config = ConfigDict(frozen=True)

    checks_windows_text: bool = True  # text that is nonsense in Windows-1252 is refused
    reads_arff: bool = True  # otherwise an ARFF file is delimited text with lines above the table
    skips_descriptions: bool = True  # the questions below the header of a survey's export
    checks_totals: bool = True  # a last row called Total is dropped only if it adds up
    # Otherwise one value label makes a column categorical, and ARFF's `integer` cuts fractions off.
    follows_declarations: bool = True


class Column(Extensible):
    """One feature, with all that is needed to read it the same way from another file."""

    name: str
    kind: Kind
    categories: list[str] = []  # as spelled; a cell's value is its place in this list
    weight: float = 1.0
    gaps: int = 0  # the number of missing values
    decimal: str | None = None  # the decimal mark, where the cells showed one
    unit: str | None = None  # such as $, % or kg
    date_format: str | None = None  # a date's value is in days since 1970
    last_year: int = 2039  # the latest year that two digits stand for
    merging: Merging = "alike"
    number_rules: NumberRules = NumberRules()
    odd_values: list[str] = []  # codes and words among numbers, which are read as missing
    # A derived column is not in the file. It is a part of its source: see `data/derived/`.
    source: str | None = None
    part: str | None = None
    guessed_class: int | None = None  # whose share a text's guess is; None in a regression


class Schema(Extensible):
    """How a table was read."""

    features: list[Column]
    texts: list[Column] = []  # free text beside other columns; its guesses are among the features
    target: str
    task: Task
    classes: list[str] = []  # as spelled; the lowest label first
    id: str | None = None  # the column that names the rows
    left_out: dict[str, str] = {}  # by column, the reason in words, which are only for showing
    left_out_reasons: dict[str, LeftOut] = {}  # by column, the reason for code to test
    columns: list[str] = []  # every column of the file, in order
    image: list[int] | None = None  # the height, the width and any colours, if rows are pictures
    keeps_sign: bool = False  # a regression answers with no sign that no training row has
    rules: int = FIRST_RULES  # the edition of the reader that wrote this; only `_migrate` asks
    file_rules: FileRules = FileRules()
    # These two are for the target and the column that splits the folds, which have no `Column`.
    label_number_rules: NumberRules = NumberRules()
    label_merging: Merging | None = None  # None leaves it to the config and the column's type

    @property
    def inputs(self) -> list[Column]:
        """The columns that new rows must have: the features that are not derived, and the texts."""
        columns = [column for column in self.features if column.source is None]
        names = {column.name for column in columns}  # a text that often repeats is a category too
        return columns + [column for column in self.texts if column.name not in names]

    @property
    def categorical(self) -> Mask:
        """For each feature, whether it holds unordered categories."""
        return np.array([column.kind == "category" for column in self.features], dtype=bool)

    @property
    def weights(self) -> Floats:
        """Each feature's weight in the distance."""
        return np.array([column.weight for column in self.features], dtype=np.float64)

    def leaving_out(self, names: Iterable[str], reason: LeftOut) -> "Schema":
        """Return a copy that records why these columns are left out. `features` is unchanged."""
        reasons = dict.fromkeys(names, reason)
        changes = {
            "left_out": self.left_out | dict.fromkeys(reasons, reason.words),
            "left_out_reasons": self.left_out_reasons | reasons,
        }
        return self.model_copy(update=changes)

    @model_validator(mode="after")
    def _migrate(self) -> Self:
        """Fill in the keys that the release which stored this schema did not write."""
        _add_left_out_reasons(self)
        # The schema of an array has no `columns`, and no file was read for it.
        if self.rules == FIRST_RULES and self.columns:
            _add_first_release_rules(self)
        if self.rules <= SECOND_RULES and self.columns:
            self.file_rules = self.file_rules.model_copy(update={"follows_declarations": False})
        return self

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        self._migrate()  # type: ignore[operator]  # unpickling runs no validator


# How the words stored by 0.1.0 and 0.2.0 begin. These stay as they are if a message is reworded.
_RELEASED_WORDS = {
    "ignored": LeftOut.IGNORED,
    "not under `features`": LeftOut.NOT_UNDER_FEATURES,
    "not under `text`": LeftOut.NOT_UNDER_TEXT,
    "names the rows": LeftOut.NAMES_ROWS,
    "an identifier: text that almost never repeats": LeftOut.NEVER_REPEATS,
    "an identifier": LeftOut.IDENTIFIER,
    "text that almost never repeats": LeftOut.NEVER_REPEATS,
    "notes beside the table": LeftOut.SIDE_NOTES,
    "empty": LeftOut.EMPTY,
    "a row counter": LeftOut.ROW_COUNTER,
    "restates the target": LeftOut.RESTATES_TARGET,
    "splits the folds": LeftOut.SPLITS_FOLDS,
}


def _add_left_out_reasons(schema: Schema) -> None:
    """Give a reason to each left-out column that has only words."""
    for name, words in schema.left_out.items():
        for beginning, reason in _RELEASED_WORDS.items():
            if words.startswith(beginning):
                schema.left_out_reasons.setdefault(name, reason)
                break


def _add_first_release_rules(schema: Schema) -> None:
    """Write down how 0.1.0 read every table, where later releases guess differently."""
    number_rules = NumberRules(
        dash_is_minus=True,
        doubts_points=False,
        guesses_units=False,
        decimals_as_text=True,
        durations_as_seconds=True,
    )
    schema.features = [
        column.model_copy(update={"number_rules": number_rules}) for column in schema.features
    ]
    schema.label_number_rules = number_rules
    schema.label_merging = "alike"
    schema.file_rules = FileRules(
        checks_windows_text=False, reads_arff=False, skips_descriptions=False, checks_totals=False
    )
