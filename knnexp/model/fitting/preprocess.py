"""The first steps on a table's rows: leave out empty columns, fill the gaps, scale the numbers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Component, Scaler, Training
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only
from knnexp.utils.blocks import WHOLE_UNTIL, UnevenBlocksError, map_rows
from knnexp.utils.row_text import row_text
from knnexp.utils.threads import block_slices, map_parallel

MISSING_CATEGORY = -1.0  # no table has this code
_AT_ONCE = 1 << 19  # values


def all_finite(rows: Array, jobs: int = 1) -> bool:
    if rows.size <= _AT_ONCE:
        return bool(np.isfinite(rows).all())
    parts = [rows[span] for span in block_slices(len(rows), max(_AT_ONCE // rows.shape[1], 1))]
    return all(
        map_parallel(lambda part: np.isfinite(part).all(), parts, jobs if len(parts) > 2 else 1)
    )


def checked_rows(choice: Choice[Component], result: Any, given: Floats, gaps: bool) -> Floats:
    """The matrix that a plugin's step returned, if it is one."""
    try:
        rows = np.asarray(result, dtype=np.float64)
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.ndim != 2 or len(rows) != len(given) or not rows.shape[1]:
        raise KnnexpError(
            f"The {choice.title} must return a matrix of numbers with {len(given):,} rows, "
            f"one for each that it was given, not {type(result).__name__} of shape {rows.shape}."
        )
    if result is not given and not all_finite(rows):
        bad = np.flatnonzero((np.isinf(rows) if gaps else ~np.isfinite(rows)).any(axis=1))
        if len(bad):
            raise KnnexpError(
                f"The {choice.title} turned the row {row_text(given[bad[0]])} into "
                f"{row_text(rows[bad[0]])}. Every value must be finite."
            )
    return rows


def mapped(
    choice: Choice[Component], step: Callable[[Floats], Floats], rows: Array, size: int, jobs: int
) -> Array:
    """A plugin's step on a large matrix, `size` rows at a time."""
    try:
        return map_rows(step, rows, size, jobs)
    except UnevenBlocksError as error:
        raise uneven_rows(choice, *error.args) from None


def uneven_rows(choice: Choice[Component], columns: int, usual: int) -> KnnexpError:
    return KnnexpError(
        f"With the {choice.title}, some rows came to {columns} columns and others to {usual}. "
        "Each row must be mapped on its own."
    )


class Preprocessor:
    """Learnt from the training rows alone. With `keep_gaps`, gaps stay NaN for the metric.

    Rows may be float32. They stay so where nothing changes them, and a plugin sees float64.
    """

    def __init__(
        self,
        training: Training,
        scaler: Choice[Scaler] | None,
        keep_gaps: bool,
        jobs: int,
    ) -> None:
        self._scaler, self._keep_gaps, self._jobs = scaler, keep_gaps, jobs
        self.complete = self._is_complete(training.rows)
        self.empty: Mask = np.zeros(training.rows.shape[1], dtype=np.bool_)
        if not self.complete:
            self.empty |= np.isnan(training.rows).all(axis=0)
        self._kept: Mask = ~self.empty & (training.weights > 0)
        if not self._kept.any():
            raise KnnexpError("No column has a value in the training rows, or a weight above 0.")
        self._rows = self._keep(training.rows)
        self._categorical, weights = training.categorical[self._kept], training.weights[self._kept]
        self._numbers = np.flatnonzero(~self._categorical)
        self.fitted: dict[str, Any] = {}
        if scaler and scaler.component.fit and len(self._numbers):
            self.fitted = scaler.fit(self._for_scaler(training, weights))
        first = self._rows if self._rows.size <= WHOLE_UNTIL else self._rows[:1]
        rows = self._scaled(np.asarray(first, np.float64), self.complete)
        # The table's column behind each column of `training`, unless the scaler mixes them.
        self.origins: Ints | None = np.flatnonzero(self._kept)
        categorical = self._categorical
        if self._mixes:
            if (weights[self._numbers] != 1).any():
                raise KnnexpError(
                    f"The {scaler and scaler.title} mixes the numeric columns, so their `weights` "
                    "would be lost. Leave out the weights or that scaler."
                )
            width = rows.shape[1] - categorical.sum()
            weights = np.concatenate([np.ones(width), weights[categorical]])
            categorical, self.origins = np.arange(rows.shape[1]) >= width, None
        # `training`, but of a large table only the first row, which is enough to tell the columns.
        self.head = replace(training, rows=rows, categorical=categorical, weights=weights)

    @cached_property
    def training(self) -> Training:
        return self.scaled_training()

    @property
    def is_large(self) -> bool:
        return len(self.head.rows) < len(self._rows)

    def scaled_training(self, then: Callable[[Floats], Array] | None = None) -> Training:
        """The same, without keeping it. `then` maps each block of the rows further."""
        if not (self.is_large or then):
            return self.head
        return replace(self.head, rows=self._mapped(self._rows, self.complete, then))

    def apply(self, rows: Array) -> Array:
        return self._mapped(self._keep(rows), self._is_complete(rows))

    def has_a_feature(self, rows: Array) -> Mask:
        return np.asarray(~np.isnan(self._keep(rows)).all(axis=1))

    @property
    def _mixes(self) -> bool:
        return bool(self._scaler and self._scaler.component.mixes_columns and len(self._numbers))

    @cached_property
    def _fills(self) -> Floats:
        fills = np.full(len(self._categorical), MISSING_CATEGORY)
        ordered = np.sort(self._numeric(self._rows).T)  # gaps go last
        present = np.count_nonzero(~np.isnan(ordered), axis=1)
        middles = (ordered[np.arange(len(ordered)), (present - less) // 2] for less in (0, 1))
        fills[self._numbers] = sum(middle.astype(np.float64) / 2 for middle in middles)
        return fills

    def _for_scaler(self, training: Training, weights: Floats) -> Training:
        numbers = read_only(self._numeric(self._filled(self._rows, self.complete)), np.float64)
        plain = np.zeros(len(self._numbers), dtype=np.bool_)
        return replace(training, rows=numbers, categorical=plain, weights=weights[self._numbers])

    def _mapped(
        self, rows: Array, complete: bool, then: Callable[[Floats], Array] | None = None
    ) -> Array:
        if not self._scaler or not len(self._numbers):
            rows = self._filled(rows, complete or self._keep_gaps)
            return then(rows) if then else rows

        def step(block: Floats) -> Floats:
            scaled = self._scaled(block, complete)
            return then(scaled) if then else scaled

        # Large blocks, as a scaler may go through the columns one by one.
        size = max(4 * _AT_ONCE // rows.shape[1], 2048)
        return mapped(self._scaler, step, rows, size, self._jobs)

    def _is_complete(self, rows: Array) -> bool:
        complete = all_finite(rows, self._jobs)
        if not complete and np.isinf(rows).any():
            row, column = np.argwhere(np.isinf(rows))[0]
            raise KnnexpError(f"Row {row} has an infinite value in column {column} (both from 0).")
        return complete

    def _keep(self, rows: Array) -> Floats:
        return rows if self._kept.all() else rows.compress(self._kept, axis=1)

    def _numeric(self, rows: Array) -> Floats:
        return rows.take(self._numbers, axis=1) if self._categorical.any() else rows

    def _filled(self, rows: Array, complete: bool) -> Floats:
        return rows if complete else np.where(np.isnan(rows), self._fills, rows)

    def _scaled(self, rows: Floats, complete: bool) -> Floats:
        scaler = self._scaler
        if not scaler or not len(self._numbers) or not len(rows):
            return self._filled(rows, complete or self._keep_gaps)
        filled = self._filled(rows, complete)
        numbers = read_only(self._numeric(filled))
        result = scaler.call(scaler.component.transform, numbers, **self.fitted)
        scaled = checked_rows(scaler, result, numbers, gaps=False)
        rest = rows if self._keep_gaps else filled
        if self._mixes:
            return np.hstack([scaled, rest.compress(self._categorical, axis=1)])
        if scaled.shape != numbers.shape:
            raise KnnexpError(
                f"The {scaler.title} changed the number of columns. Declare `mixes_columns=True`."
            )
        if result is numbers:
            return rest
        if self._categorical.any():
            scaled, numbers = rest.copy(), scaled
            scaled[:, self._numbers] = numbers
        return np.where(np.isnan(rows), np.nan, scaled) if self._keep_gaps else scaled
