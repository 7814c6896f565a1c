"""What `predict` returns: the new rows' own columns, followed by the answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knnexp.messages import Notice
from knnexp.model.predictions import Predictions
from knnexp.utils.arrays import Floats, Mask
from knnexp.utils.threads import block_slices

CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class PredictionTable:
    """The finished predictions for new rows, and the doubts about them."""

    inputs: pd.DataFrame
    predictions: Predictions
    classes: list[str]
    labels: Sequence[Any]  # the classes as pandas holds them
    bounds: tuple[Floats, Floats] | None
    unfamiliar: Mask
    notices: list[Notice]

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the table in blocks, so that the shares of many classes never fill the memory."""
        rows_at_once = max(CELLS_AT_ONCE // (len(self.classes) + 1), 1)
        for block in block_slices(len(self.inputs), rows_at_once):
            answers = self._answers(block)
            inputs = self.inputs.iloc[block]
            inputs = inputs.rename(columns=_clashes_renamed(inputs.columns, answers.columns))
            yield pd.concat([inputs, answers.set_axis(inputs.index)], axis=1)

    def _answers(self, block: slice) -> pd.DataFrame:
        predictions = self.predictions
        answers = pd.DataFrame({"prediction": predictions.values[block]})
        if self.classes:
            labels = np.array(self.labels or self.classes, dtype=object)
            named = labels[predictions.values[block]]
            answers = pd.DataFrame({"prediction": named, "tied": predictions.tied[block]})
            share_names = [f"share_{label}" for label in self.classes]
            shares = pd.DataFrame(predictions.dense_shares(block), columns=share_names)
            answers = answers.join(shares)
        if self.bounds:
            low, high = self.bounds
            answers = answers.assign(low=low[block], high=high[block])
        is_blank = ~predictions.answered[block]
        if is_blank.any():
            answers.loc[is_blank, answers.columns != "tied"] = np.nan
            answers.loc[is_blank, answers.columns == "tied"] = False
        return answers.infer_objects().assign(unfamiliar=self.unfamiliar[block])


def _clashes_renamed(given: "pd.Index[Any]", added: "pd.Index[Any]") -> dict[str, str]:
    """Find new names for the input columns that an answer would clash with, so none is lost."""
    new_names = {}
    for column in given.intersection(added):
        name = column
        while name in given or name in added:
            name = f"input_{name}"
        new_names[column] = name
    return new_names
