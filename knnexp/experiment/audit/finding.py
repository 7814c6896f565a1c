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
MIN_SAMPLED_ROWS = 500
MAX_SAMPLED_ROWS = 10_000
MIN_ROWS_FOR_PATTERN = 20  # fewer show a pattern by chance


@dataclass(frozen=True)
class Finding:
    """A problem in a table. The remedy is to leave out `columns`."""

    text: str
    columns: list[str] = field(default_factory=list)


@dataclass
class Evidence:
    """A dense table to check, with the options that its user gave."""

    table: Table
    options: TableOptions

    @cached_property
    def _sampled_rows(self) -> Ints:
        n_rows = len(self.table)
        n_columns = self.table.features.shape[1]
        size = np.clip(SAMPLED_CELLS // n_columns, MIN_SAMPLED_ROWS, MAX_SAMPLED_ROWS)
        return np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False)

    @cached_property
    def target(self) -> Array:
        """The target in a random sample of rows."""
        return self.table.target[self._sampled_rows]

    @cached_property
    def columns(self) -> list[tuple[Column, Floats]]:
        """The file's columns that have a weight, each with its values in the same sample."""
        sample = np.array(self.table.features[self._sampled_rows].T, np.float64, order="C")
        pairs = zip(self.table.schema.features, sample, strict=True)
        return [(column, values) for column, values in pairs if column.weight and not column.source]

    def is_declared_feature(self, column: Column) -> bool:
        """Say whether the config names a column as a feature, which no guess overrules."""
        return self.options.features is not None or name_key(column.name) in self._declared_names

    @cached_property
    def _declared_names(self) -> set[str]:
        options = self.options
        names = [*options.weights, *options.categorical, *options.ordered]
        return {name_key(name) for name in names}
