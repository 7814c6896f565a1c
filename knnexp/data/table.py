"""A typed table: the numbers that the engine sees, and how they were read."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from knnexp.data.schema import Column as Column
from knnexp.data.schema import Kind, Schema
from knnexp.engine.arrays import Array, Floats, Ints
from knnexp.messages import Notice

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Table:
    """Labelled rows, ready for an experiment."""

    schema: Schema
    features: Floats  # rows × columns, C order; NaN is a gap, in a column of categories too
    target: Array  # class numbers (int64), or a regression's values (float64)
    names: Array  # the id column's text, or else line numbers (int64)
    split: Floats | None = None  # the column that validation names: values in order, or codes
    split_kind: Kind | None = None
    notices: list[Notice] = field(default_factory=list)
    lines: Ints | None = None  # where each row stands in its file, counted from 1
    positions: Ints | None = None  # among the source's rows of data, before any was left out
    # The columns that name things and are no features: equal cells have equal numbers, gaps -1.
    identifiers: dict[str, Ints] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.target)

    def fingerprints(self) -> dict[str, str]:
        """Hashes of the values as read, so that saving the file another way changes neither."""
        columns = [(c.name, c.kind, c.categories, c.weight) for c in self.schema.features]
        return {
            "features": fingerprint(columns, self.features),
            "labels": fingerprint([self.schema.task, self.schema.classes], self.target),
        }


@dataclass
class Queries:
    """Rows to predict, read with a training table's schema."""

    frame: "pd.DataFrame"  # the input's columns, as written
    features: Floats  # an unseen category has a code that no training row has
    names: Array
    notices: list[Notice] = field(default_factory=list)


def fingerprint(description: object, *arrays: Array) -> str:
    """A short hash of some JSON data and the bytes of some arrays."""
    digest = hashlib.sha256(json.dumps(description).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
