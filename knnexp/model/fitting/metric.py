"""Fits a metric to scaled training rows, and builds the formula that the engine compiles."""

from dataclasses import replace
from typing import Any

import numpy as np

from knnexp.engine.compiler import Formula, FormulaPart, is_by_column, known_bound, sample_of
from knnexp.engine.search.bounds import Bound
from knnexp.messages import KnnexpError
from knnexp.model.fitting.preprocess import (
    Preprocessor,
    checked_rows,
    map_in_blocks,
    uneven_rows_error,
)
from knnexp.plugins.choice import Choice, asks
from knnexp.plugins.components import Metric, Training
from knnexp.plugins.registry import BUILTIN
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only

# For each function of a metric, how many leading parameters take data. The rest are filled by name.
_N_DATA_PARAMETERS = {"distance": 2, "per_feature": 2, "fallback": 2, "finish": 1}
_MAX_VALUES_PER_BLOCK = 1 << 17  # so that a block stays in the processor's cache
_MIN_ROWS_PER_BLOCK = 128


def category_rule(metric: Metric) -> str:
    """Say how a metric treats categorical columns: as it declares, or else by default."""
    if metric.categories:
        return metric.categories
    return "differ" if metric.per_feature else "one_hot"


class OneHot:
    """Gives each category of the training rows a column. An unseen category is all zeros."""

    def __init__(self, training: Training) -> None:
        self._codes_by_column: dict[int, Floats] = {}
        # How many encoded columns each of the given columns becomes.
        self.widths = np.ones(len(training.categorical), dtype=np.int64)
        for column in np.flatnonzero(training.categorical).tolist():
            codes = np.unique(training.rows[:, column])
            codes = codes[~np.isnan(codes)]
            self._codes_by_column[column] = codes
            self.widths[column] = len(codes)

    def apply(self, rows: Floats) -> Floats:
        """Encode rows. A missing category is NaN in all of its columns."""
        encoded = rows.repeat(self.widths, axis=1)
        starts = self.widths.cumsum() - self.widths
        for column, codes in self._codes_by_column.items():
            start = starts[column]
            indicators = encoded[:, start : start + len(codes)]
            indicators[:] = np.where(np.isnan(indicators), np.nan, indicators == codes)
        return encoded


class FittedMetric:
    """Fits a metric, and turns scaled rows into those that it measures.

    The steps are one-hot encoding, multiplying in the column weights, and the metric's `prepare`.
    Each is taken only if the metric needs it. Rows of float32 stay so where no step changes them,
    but a plugin always sees float64.

    Attributes:
        rows: The training rows after those steps.
        categorical: For each of their columns, whether it holds category codes.
        weights: For each of their columns, the weight that is still to be applied.
        origins: For each of their columns, the table's column. None if they do not correspond.
        fitted: What the metric's `fit` learnt.
    """

    def __init__(
        self, training: Training, metric: Choice[Metric], origins: Ints | None, jobs: int = 1
    ) -> None:
        component = metric.component
        self._metric = metric
        self._jobs = jobs
        self.symmetric = component.symmetric
        self.categorical: Mask = training.categorical
        self.weights: Floats = training.weights
        self.origins = origins

        rule = category_rule(component)
        self._one_hot: OneHot | None = None
        if rule == "one_hot" and training.categorical.any():
            self._use_one_hot(OneHot(training))

        prepare_may_mix = bool(component.prepare) and rule != "differ"
        prepare_weighs = prepare_may_mix and asks(component.prepare, "weights")
        sees_whole_rows = not component.per_feature or prepare_may_mix
        applies_weights = prepare_weighs or asks(component.distance, "weights")
        self._column_factors: Floats | None = None
        if sees_whole_rows and not applies_weights:
            self._move_weights_into_rows()

        encoded = read_only(self._encode(training.rows))
        self._column_arguments: dict[str, Any] = {
            "categorical": read_only(self.categorical),
            "weights": read_only(self.weights),
        }
        self.fitted: dict[str, Any] = {}
        if component.fit:
            encoded = read_only(encoded, np.float64)
            self.fitted = metric.fit(replace(training, rows=encoded, **self._column_arguments))

        self.rows = self._prepare(encoded)
        width_changed = self.rows.shape != encoded.shape
        if width_changed and not prepare_weighs:
            self._check_columns_are_plain()
        if width_changed or prepare_weighs:
            self.weights = np.ones(self.rows.shape[1])
            self.categorical = np.zeros(self.rows.shape[1], dtype=np.bool_)
        if width_changed or prepare_may_mix:
            self.origins = None

        offered = {"categorical": self.categorical, "weights": self.weights, **self.fitted}
        self.formula = self._make_formula(offered, differ=self.categorical & (rule == "differ"))
        self.bound = self._find_bound(offered)

    @classmethod
    def after(cls, scaling: Preprocessor, metric: Choice[Metric], jobs: int = 1) -> "FittedMetric":
        """Fit a metric to a preprocessor's training rows, without a needless copy of them."""
        component = metric.component
        needs_all_rows = component.fit or scaling.head.categorical.any()
        if needs_all_rows or not component.prepare or not scaling.is_large:
            return cls(scaling.scaled_training(), metric, scaling.origins, jobs)
        # Nothing is learnt from the rows, so each block is scaled and prepared in one pass.
        fitted = cls(scaling.head, metric, scaling.origins, jobs)
        fitted.rows = scaling.scaled_training(fitted.apply).rows
        fitted.formula = replace(fitted.formula, sample=fitted._sample())
        return fitted

    def apply(self, rows: Array) -> Array:
        """Take scaled rows through the same steps as the training rows."""
        prepared = self._prepare(read_only(self._encode(rows)))
        if prepared.shape[1] != self.rows.shape[1]:
            raise uneven_rows_error(self._metric, prepared.shape[1], self.rows.shape[1])
        return prepared

    def _use_one_hot(self, one_hot: OneHot) -> None:
        self._one_hot = one_hot
        self.weights = self.weights.repeat(one_hot.widths)
        self.categorical = np.zeros(len(self.weights), dtype=np.bool_)
        if self.origins is not None:
            self.origins = self.origins.repeat(one_hot.widths)

    def _move_weights_into_rows(self) -> None:
        """Have each numeric column multiplied by the square root of its weight."""
        if (self.weights != 1).any():
            self._column_factors = np.where(self.categorical, 1.0, np.sqrt(self.weights))
        self.weights = np.ones(len(self.weights))

    def _check_columns_are_plain(self) -> None:
        """Refuse categories and weights, which are lost when `prepare` makes new columns."""
        if self.categorical.any() or (self.weights != 1).any():
            raise KnnexpError(
                f"In the {self._metric.title}, `prepare` changed the number of columns, which "
                "loses the table's categories or weights. Declare `categories='one_hot'`."
            )

    def _encode(self, rows: Array) -> Array:
        if self._one_hot:
            rows = self._one_hot.apply(rows)
        if self._column_factors is not None:
            rows = rows * self._column_factors
        return rows

    def _prepare(self, rows: Array) -> Array:
        metric = self._metric
        prepare = metric.component.prepare
        if not prepare:
            return rows
        offered = self._column_arguments | self.fitted

        def prepare_block(block: Floats) -> Floats:
            returned = metric.call(prepare, block, **offered)
            return checked_rows(metric, returned, block, allow_nan=metric.component.gaps)

        block_size = max(_MAX_VALUES_PER_BLOCK // rows.shape[1], _MIN_ROWS_PER_BLOCK)
        return map_in_blocks(metric, prepare_block, rows, block_size, self._jobs)

    def _make_formula(self, offered: dict[str, Any], differ: Mask) -> Formula:
        """Bind the metric's functions to their arguments. `differ` marks columns of categories."""
        metric = self._metric
        component = metric.component
        parts = {}
        for role, n_data_parameters in _N_DATA_PARAMETERS.items():
            if function := getattr(component, role):
                arguments = metric.arguments(function, n_data_parameters, offered)
                parts[role] = FormulaPart(function, arguments)
        if component.per_feature:
            self._check_one_value_per_column(parts["per_feature"], n_columns=len(differ))
        return Formula(
            parts,
            self.weights,
            differ,
            component.combine,
            component.gaps,
            component.reorder_sums,
            component.monotone,
            metric.title,
            is_trusted=metric.provider == BUILTIN,
            sample=self._sample(),
        )

    def _sample(self) -> Floats:
        """Pick the rows to try the metric on. A built-in one needs no extreme rows."""
        return sample_of(self.rows, with_extremes=self._metric.provider != BUILTIN)

    def _check_one_value_per_column(self, per_feature: FormulaPart, n_columns: int) -> None:
        for name, argument in per_feature.values.items():
            if is_by_column(argument) and len(argument) != n_columns:
                raise KnnexpError(
                    f"In the {self._metric.title}, `per_feature` asks for '{name}', which must "
                    f"then have a value for each of the {n_columns} columns, but has "
                    f"{len(argument)}."
                )

    def _find_bound(self, offered: dict[str, Any]) -> Bound | None:
        """Find the bound that lets a search skip rows: as declared, or known for the function."""
        component = self._metric.component
        bound = component.bound
        if component.distance and not bound and not component.gaps:
            bound = known_bound(self.formula.parts["distance"])
        return self._metric.call(bound, **offered) if callable(bound) else bound
