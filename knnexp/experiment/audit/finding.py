"""What a check found, and the sample of the table that the checks look at."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from knnexp.data.column_names import name_key
from knnexp.data.options import TableOptions
from knnexp.data.schema import Column
from knnexp.data.table import Table
from knnexp.utils.arrays import Array, Floats, Ints

SAMPLED_CELLS = 1_000_000
SAMPLED_ROWS = (500, 10_000)
FEWEST_ROWS = 20  # fewer show a pattern by chance


@dataclass(frozen=True)
class Finding:
    """Its remedy is to leave out `columns`, or to take `codes` for gaps."""

    text: str
    columns: list[str] = field(default_factory=list)
    codes: dict[str, str] = field(default_factory=dict)
    elsewhere: dict[str, str] = field(default_factory=dict)  # where only new rows may have one


@dataclass
class Evidence:
    """A dense table, with what its user has said of it."""

    table: Table
    options: TableOptions

    @cached_property
    def _rows(self) -> Ints:
        size = np.clip(SAMPLED_CELLS // self.table.features.shape[1], *SAMPLED_ROWS)
        count = len(self.table)
        return np.random.default_rng(0).choice(count, min(size, count), replace=False)

    @cached_property
    def target(self) -> Array:
        return self.table.target[self._rows]

    @cached_property
    def columns(self) -> list[tuple[Column, Floats]]:
        """Those that count in the distance, each with its values in a random sample of rows."""
        sample = np.array(self.table.features[self._rows].T, np.float64, order="C")
        pairs = zip(self.table.schema.features, sample, strict=True)
        return [(column, values) for column, values in pairs if column.weight]

    def is_meant(self, column: Column) -> bool:
        """Whether the config names it as a feature, which no guess overrules."""
        return self.options.features is not None or name_key(column.name) in self._meant

    @cached_property
    def _meant(self) -> set[str]:
        options = self.options
        return set(map(name_key, [*options.weights, *options.categorical, *options.ordered]))
