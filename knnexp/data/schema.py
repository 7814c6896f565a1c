"""How a table was read. This is part of every stored format: add keys, and never change one."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from knnexp.utils.arrays import Floats, Mask, Task

Kind = Literal["number", "date", "ordered", "category", "text"]
# Which spellings are one category: all that differ in case or in zeros, a typist's slips, or none.
Merging = Literal["alike", "slips", "nothing"]

FIRST_RULES, PRESENT_RULES = 1, 2


class Extensible(BaseModel):
    """A model whose older pickles get the defaults of the keys that were added since."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state | {"__dict__": vars(self.model_construct()) | state["__dict__"]})


class Column(Extensible):
    """One feature, with all that is needed to read it the same way from another file."""

    name: str
    kind: Kind
    categories: list[str] = []  # as spelled; a cell's value is its place in this list
    weight: float = 1.0
    gaps: int = 0
    decimal: str | None = None  # the decimal mark, where the cells showed one
    unit: str | None = None  # such as $, % or kg
    date_format: str | None = None  # a date's value is in days since 1970
    last_year: int = 2039  # the latest year that two digits stand for
    merging: Merging = "alike"


class Schema(Extensible):
    """How a table was read."""

    features: list[Column]
    target: str
    task: Task
    classes: list[str] = []  # as spelled; the lowest label first
    id: str | None = None  # the column that names the rows
    left_out: dict[str, str] = {}  # column name to reason
    columns: list[str] = []  # every column of the file, in order
    rules: int = FIRST_RULES  # the edition of the reader's rules, by which it is read again

    @property
    def categorical(self) -> Mask:
        return np.array([column.kind == "category" for column in self.features], dtype=bool)

    @property
    def weights(self) -> Floats:
        return np.array([column.weight for column in self.features], dtype=np.float64)
