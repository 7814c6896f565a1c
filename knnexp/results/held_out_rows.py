"""The table behind predictions.csv: the model's answer for each held-out row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.table import Table
from knnexp.model.predictions import Predictions
from knnexp.utils.arrays import Array, Ints
from knnexp.utils.threads import block_slices

SHARES_AT_ONCE = 1 << 20
MAX_SHARES = 50_000_000  # with more, the table has no columns of shares


@dataclass(frozen=True)
class HeldOutRows:
    """The predictions of the first repeat, with what names each of their rows."""

    predictions: Predictions
    classes: list[str]
    names: Array
    folds: Ints
    lines: Ints | None  # where the names are not the lines already
    shown: dict[str, Array]

    @classmethod
    def of(cls, predictions: Predictions, table: Table, fold_of_row: Ints) -> "HeldOutRows":
        """Look up the names, folds and lines of the predicted rows."""
        rows = predictions.rows
        lines = table.lines[rows] if table.schema.id and table.lines is not None else None
        shown = {name: cells[rows] for name, cells in table.shown.items()}
        classes = table.schema.classes
        return cls(predictions, classes, table.names[rows], fold_of_row[rows], lines, shown)

    def frames(self, labels: Sequence[Any] = ()) -> Iterator[pd.DataFrame]:
        """Yield the table in blocks, in the order of the rows. `labels` spell the classes."""
        predictions = self.predictions
        class_labels = np.array(labels or self.classes, dtype=object)
        n_shares = len(self.classes)
        if len(self.names) * n_shares > MAX_SHARES:
            n_shares = 0
        doubts = predictions.label_doubts()
        table_order = np.argsort(predictions.rows)
        for block in block_slices(len(table_order), max(SHARES_AT_ONCE // (n_shares + 1), 1)):
            places = table_order[block]
            actual = predictions.truth[places]
            predicted = predictions.values[places]
            columns = {
                "row": self.names[places],
                "fold": self.folds[places],
                "actual": class_labels[actual] if self.classes else actual,
                "prediction": class_labels[predicted] if self.classes else predicted,
            }
            frame = pd.DataFrame(columns).infer_objects()
            if n_shares:
                names = [f"share_{label}" for label in self.classes]
                frame = frame.join(pd.DataFrame(predictions.dense_shares(places), columns=names))
            if self.lines is not None:
                frame = frame.assign(line=self.lines[places])
            frame = frame.assign(label_doubt=doubts[places])
            for name, cells in self.shown.items():
                while name in frame:
                    name = f"input_{name}"
                frame[name] = cells[places]
            yield frame
