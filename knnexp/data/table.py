"""A typed table: the rows that the engine sees, with their targets and names."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from knnexp.data.schema import Column, Kind, Schema
from knnexp.messages import Notice
from knnexp.utils.arrays import Array, Floats, Ints, RowKind, Rows, is_sparse, take_rows
from knnexp.utils.hashing import fingerprint

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Table:
    """Labelled rows, ready for an experiment."""

    schema: Schema
    features: Rows  # rows × columns, C order; NaN is a gap, in a column of categories too
    target: Array  # class numbers (int64), or a regression's values (float64)
    names: Array  # the id column's text, or else line numbers (int64)
    split: Floats | None = None  # the column that validation names: values in order, or codes
    split_kind: Kind | None = None
    notices: list[Notice] = field(default_factory=list)
    lines: Ints | None = None  # where each row stands in its file, counted from 1
    positions: Ints | None = None  # among the source's rows of data, before any was left out
    # The columns that name things and are no features: equal cells have equal numbers, gaps -1.
    identifiers: dict[str, Ints] = field(default_factory=dict)
    of_distances: bool = False  # a row holds its distances to every row of the source

    @classmethod
    def from_arrays(cls, features: Rows, target: Array, classes: list[str] | None = None) -> Self:
        """Columns go by their numbers. With `classes`, the target holds class numbers."""
        names = ["sparse rows"] if is_sparse(features) else map(str, range(features.shape[1]))
        schema = Schema(
            features=[Column(name=name, kind="number") for name in names],
            target="y",
            task="classification" if classes else "regression",
            classes=classes or [],
        )
        positions = np.arange(len(target))
        return cls(schema, features, target, positions, positions=positions)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def kind(self) -> RowKind:
        if self.of_distances:
            return "distances"
        if is_sparse(self.features):
            return "sparse"
        return "text" if self.features.dtype == object else "dense"

    @property
    def classes(self) -> int:
        """0 for regression."""
        return len(self.schema.classes)

    def take(self, rows: Ints) -> Self:
        def taken(values: Any) -> Any:
            return None if values is None else take_rows(values, rows)

        by_row = ("features", "target", "names", "split", "lines", "positions")
        identifiers = {name: values[rows] for name, values in self.identifiers.items()}
        return replace(
            self, identifiers=identifiers, **{name: taken(getattr(self, name)) for name in by_row}
        )

    def without_columns(self, names: list[str]) -> Self:
        kept = [j for j, column in enumerate(self.schema.features) if column.name not in names]
        columns = [self.schema.features[j] for j in kept]
        schema = self.schema.model_copy(update={"features": columns})
        return replace(self, schema=schema, features=self.features.take(kept, axis=1))

    def fingerprints(self) -> dict[str, str]:
        """Hashes of the values as read, so that saving the file another way changes neither."""
        rows = self.features
        columns: list[Any] = [
            (c.name, c.kind, c.categories, c.weight) for c in self.schema.features
        ]
        if self.kind == "text":
            features = fingerprint([columns, rows.tolist()])
        elif self.kind == "sparse":
            places = (part.astype(np.int64) for part in (rows.indices, rows.indptr))
            features = fingerprint([columns, list(map(int, rows.shape))], rows.data, *places)
        else:
            features = fingerprint(columns, rows)
        labels = fingerprint([self.schema.task, self.schema.classes], self.target)
        return {"features": features, "labels": labels}


@dataclass
class Queries:
    """Rows to predict, read with a training table's schema."""

    frame: "pd.DataFrame"  # the input's columns, as written
    features: Rows  # an unseen category has a code that no training row has
    names: Array
    notices: list[Notice] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.names)
