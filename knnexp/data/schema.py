"""How a table was read. This is part of every stored format: add keys, and never change one."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from knnexp.engine.arrays import Flags, Floats, Task

Kind = Literal["number", "date", "ordered", "category"]


class Column(BaseModel):
    """One feature, with all that is needed to read it the same way from another file."""

    name: str
    kind: Kind
    categories: list[str] = []  # as spelled; a cell's value is its place in this list
    weight: float = 1.0
    gaps: int = 0
    decimal: str | None = None  # the decimal mark, where the cells showed one
    unit: str | None = None  # the currency or percent sign that the cells carried
    date_format: str | None = None  # a date's value is in days since 1970


class Schema(BaseModel):
    """How a table was read."""

    features: list[Column]
    target: str
    task: Task
    classes: list[str] = []  # as spelled; the lowest label first
    id: str | None = None  # the column that names the rows
    left_out: dict[str, str] = {}  # column name to reason
    columns: list[str] = []  # every column of the file, in order

    @property
    def categorical(self) -> Flags:
        return np.array([column.kind == "category" for column in self.features], dtype=bool)

    @property
    def weights(self) -> Floats:
        return np.array([column.weight for column in self.features], dtype=np.float64)
