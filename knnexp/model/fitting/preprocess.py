"""The first steps on a table's rows: drop unused columns, fill missing values, scale numbers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Component, Scaler, Training
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only
from knnexp.utils.blocks import MAX_UNSPLIT_VALUES, UnevenBlocksError, map_rows
from knnexp.utils.row_text import row_text
from knnexp.utils.threads import block_slices, map_parallel

MISSING_CATEGORY = -1.0  # no table has this code
_MAX_VALUES_PER_CHECK = 1 << 19
# A scaler gets large blocks, because it may go through the columns one by one.
_MAX_VALUES_PER_SCALED_BLOCK = 1 << 21
_MIN_ROWS_PER_SCALED_BLOCK = 2048


def all_finite(rows: Array, jobs: int = 1) -> bool:
    """Say whether no value is NaN or infinite. A large matrix is checked in blocks."""
    if rows.size <= _MAX_VALUES_PER_CHECK:
        return bool(np.isfinite(rows).all())
    block_size = max(_MAX_VALUES_PER_CHECK // rows.shape[1], 1)
    blocks = [rows[span] for span in block_slices(len(rows), block_size)]
    threads = jobs if len(blocks) > 2 else 1
    return all(map_parallel(lambda block: np.isfinite(block).all(), blocks, threads))


def checked_rows(
    choice: Choice[Component], returned: Any, given: Floats, allow_nan: bool
) -> Floats:
    """Check that a plugin returned a row of finite numbers for each row that it was given."""
    try:
        rows = np.asarray(returned, dtype=np.float64)
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.ndim != 2 or len(rows) != len(given) or not rows.shape[1]:
        raise KnnexpError(
            f"The {choice.title} must return a matrix of numbers with {len(given):,} rows, "
            f"one for each that it was given, not {type(returned).__name__} of shape {rows.shape}."
        )
    if returned is given or all_finite(rows):
        return rows
    is_invalid = np.isinf(rows) if allow_nan else ~np.isfinite(rows)
    invalid_rows = np.flatnonzero(is_invalid.any(axis=1))
    if len(invalid_rows):
        first = invalid_rows[0]
        raise KnnexpError(
            f"The {choice.title} turned the row {row_text(given[first])} into "
            f"{row_text(rows[first])}. Every value must be finite."
        )
    return rows


def map_in_blocks(
    choice: Choice[Component],
    step: Callable[[Floats], Floats],
    rows: Array,
    block_size: int,
    jobs: int,
) -> Array:
    """Apply a plugin's step to a matrix, `block_size` rows at a time if it is large."""
    try:
        return map_rows(step, rows, block_size, jobs)
    except UnevenBlocksError as error:
        raise uneven_rows_error(choice, *error.args) from None


def uneven_rows_error(choice: Choice[Component], n_columns: int, n_expected: int) -> KnnexpError:
    """Make the error for a plugin that gave different rows different numbers of columns."""
    return KnnexpError(
        f"With the {choice.title}, some rows came to {n_columns} columns and others to "
        f"{n_expected}. Each row must be mapped on its own."
    )


class Preprocessor:
    """Drops unused columns, fills missing values and scales, as learnt from the training rows.

    With `keep_gaps`, missing values stay NaN for the metric. Rows of float32 stay so where nothing
    changes them, but a plugin always sees float64.

    Attributes:
        complete: Whether the training rows have no missing value.
        empty: For each of the table's columns, whether it is missing in every training row.
        fitted: What the scaler's `fit` learnt.
        origins: For each scaled column, the table's column. None if the scaler mixes columns.
        head: The scaled training rows. Of a large table it holds only the first, which is enough
            to describe the columns.
    """

    def __init__(
        self,
        training: Training,
        scaler: Choice[Scaler] | None,
        keep_gaps: bool,
        jobs: int,
    ) -> None:
        self._keep_gaps = keep_gaps
        self._jobs = jobs
        self.complete = self._is_complete(training.rows)
        self.empty: Mask = np.zeros(training.rows.shape[1], dtype=np.bool_)
        if not self.complete:
            self.empty |= np.isnan(training.rows).all(axis=0)
        self._is_used: Mask = ~self.empty & (training.weights > 0)
        if not self._is_used.any():
            raise KnnexpError("No column has a value in the training rows, or a weight above 0.")

        self._rows = self._used_columns(training.rows)
        self._categorical = training.categorical[self._is_used]
        self._weights = training.weights[self._is_used]
        self._numeric_positions = np.flatnonzero(~self._categorical)
        self._scaler = scaler if len(self._numeric_positions) else None
        self.fitted: dict[str, Any] = {}
        if self._scaler and self._scaler.component.fit:
            self.fitted = self._scaler.fit(self._training_for_scaler(training))

        first_rows = self._rows if self._rows.size <= MAX_UNSPLIT_VALUES else self._rows[:1]
        scaled = self._scale(np.asarray(first_rows, np.float64), self.complete)
        self.head = replace(
            training, rows=scaled, categorical=self._categorical, weights=self._weights
        )
        self.origins: Ints | None = np.flatnonzero(self._is_used)
        if self._scaler and self._scaler.component.mixes_columns:
            self.head = self._with_mixed_columns(self.head, self._scaler)
            self.origins = None

    @cached_property
    def training(self) -> Training:
        """All the training rows, scaled."""
        return self.scaled_training()

    @property
    def is_large(self) -> bool:
        """Whether `head` lacks some of the training rows."""
        return len(self.head.rows) < len(self._rows)

    def scaled_training(self, next_step: Callable[[Floats], Array] | None = None) -> Training:
        """Scale all the training rows without keeping them. `next_step` maps each block further."""
        if not self.is_large and not next_step:
            return self.head
        return replace(self.head, rows=self._scale_in_blocks(self._rows, self.complete, next_step))

    def apply(self, rows: Array) -> Array:
        """Take new rows through the same steps as the training rows."""
        return self._scale_in_blocks(self._used_columns(rows), self._is_complete(rows))

    def has_a_feature(self, rows: Array) -> Mask:
        """Say for each row whether it has a value in any column that is used."""
        return np.asarray(~np.isnan(self._used_columns(rows)).all(axis=1))

    def _with_mixed_columns(self, scaled: Training, scaler: Choice[Scaler]) -> Training:
        """Describe the columns after a scaler that mixes them: its own, and then the categories."""
        if (self._weights[self._numeric_positions] != 1).any():
            raise KnnexpError(
                f"The {scaler.title} mixes the numeric columns, so their `weights` "
                "would be lost. Leave out the weights or that scaler."
            )
        n_columns = scaled.rows.shape[1]
        n_mixed = n_columns - self._categorical.sum()
        weights = np.concatenate([np.ones(n_mixed), self._weights[self._categorical]])
        return replace(scaled, categorical=np.arange(n_columns) >= n_mixed, weights=weights)

    @cached_property
    def _fill_values(self) -> Floats:
        """For each column, what replaces a missing value: its median, or a category of its own."""
        sorted_columns = np.sort(self._numeric_columns(self._rows).T)  # NaN goes last
        n_present = np.count_nonzero(~np.isnan(sorted_columns), axis=1)
        columns = np.arange(len(sorted_columns))
        upper_middle = sorted_columns[columns, n_present // 2].astype(np.float64)
        lower_middle = sorted_columns[columns, (n_present - 1) // 2].astype(np.float64)
        # Halving first avoids overflow, and starting from 0.0 avoids a median of -0.0.
        medians = 0.0 + upper_middle / 2 + lower_middle / 2
        fill_values = np.full(len(self._categorical), MISSING_CATEGORY)
        fill_values[self._numeric_positions] = medians
        return fill_values

    def _training_for_scaler(self, training: Training) -> Training:
        """Keep only the numeric columns, with their missing values filled."""
        filled = self._fill(self._rows, self.complete)
        return replace(
            training,
            rows=read_only(self._numeric_columns(filled), np.float64),
            categorical=np.zeros(len(self._numeric_positions), dtype=np.bool_),
            weights=self._weights[self._numeric_positions],
        )

    def _scale_in_blocks(
        self, rows: Array, complete: bool, next_step: Callable[[Floats], Array] | None = None
    ) -> Array:
        def scale_block(block: Floats) -> Floats:
            scaled = self._scale(block, complete)
            return next_step(scaled) if next_step else scaled

        if not self._scaler:
            return scale_block(rows)
        block_size = max(_MAX_VALUES_PER_SCALED_BLOCK // rows.shape[1], _MIN_ROWS_PER_SCALED_BLOCK)
        return map_in_blocks(self._scaler, scale_block, rows, block_size, self._jobs)

    def _is_complete(self, rows: Array) -> bool:
        """Say whether no value is missing. An infinite value is an error."""
        complete = all_finite(rows, self._jobs)
        if not complete and np.isinf(rows).any():
            row, column = np.argwhere(np.isinf(rows))[0]
            raise KnnexpError(f"Row {row} has an infinite value in column {column} (both from 0).")
        return complete

    def _used_columns(self, rows: Array) -> Floats:
        return rows if self._is_used.all() else rows.compress(self._is_used, axis=1)

    def _numeric_columns(self, rows: Array) -> Floats:
        return rows.take(self._numeric_positions, axis=1) if self._categorical.any() else rows

    def _fill(self, rows: Array, complete: bool) -> Floats:
        return rows if complete else np.where(np.isnan(rows), self._fill_values, rows)

    def _scale(self, rows: Floats, complete: bool) -> Floats:
        """Fill and scale one block of rows. The scaler never sees NaN or a category."""
        scaler = self._scaler
        if not scaler or not len(rows):
            return rows if self._keep_gaps else self._fill(rows, complete)
        filled = self._fill(rows, complete)
        numeric = read_only(self._numeric_columns(filled))
        returned = scaler.call(scaler.component.transform, numeric, **self.fitted)
        scaled = checked_rows(scaler, returned, numeric, allow_nan=False)

        unscaled = rows if self._keep_gaps else filled
        if scaler.component.mixes_columns:
            return np.hstack([scaled, unscaled.compress(self._categorical, axis=1)])
        if scaled.shape != numeric.shape:
            raise KnnexpError(
                f"The {scaler.title} changed the number of columns. Declare `mixes_columns=True`."
            )
        if returned is numeric:
            return unscaled
        if self._categorical.any():
            with_categories = unscaled.copy()
            with_categories[:, self._numeric_positions] = scaled
            scaled = with_categories
        return np.where(np.isnan(rows), np.nan, scaled) if self._keep_gaps else scaled
