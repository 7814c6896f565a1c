"""A metric fitted to scaled training rows: how it wants its rows, and its formula."""

from dataclasses import replace
from typing import Any

import numpy as np

from knnexp.engine.compiler import Formula, FormulaPart, is_by_column, known_bound, sample_of
from knnexp.engine.search.bounds import Bound
from knnexp.messages import KnnexpError
from knnexp.model.fitting.preprocess import Preprocessor, checked_rows, mapped, uneven_rows
from knnexp.plugins.choice import Choice, asks
from knnexp.plugins.components import Metric, Training
from knnexp.utils.arrays import Array, Floats, Ints, Mask, read_only

_DATA_PARAMETERS = {"distance": 2, "per_feature": 2, "fallback": 2, "finish": 1}
_IN_CACHE = 1 << 17  # values


def category_rule(metric: Metric) -> str:
    return metric.categories or ("one_hot" if metric.distance else "differ")


class OneHot:
    """A column for each category of the training rows. An unseen category is all zeros."""

    def __init__(self, training: Training) -> None:
        columns = np.flatnonzero(training.categorical)
        self._codes = {j: np.unique(training.rows[:, j]) for j in columns}
        self._codes = {j: codes[~np.isnan(codes)] for j, codes in self._codes.items()}
        self.widths = np.ones(len(training.categorical), dtype=np.int64)
        self.widths[columns] = [len(codes) for codes in self._codes.values()]

    def apply(self, rows: Floats) -> Floats:
        wide = rows.repeat(self.widths, axis=1)
        for j, start in zip(
            self._codes, (self.widths.cumsum() - self.widths)[list(self._codes)], strict=True
        ):
            own = wide[:, start : start + self.widths[j]]
            own[:] = np.where(np.isnan(own), np.nan, own == self._codes[j])
        return wide


class FittedMetric:
    """Rows may be float32. They stay so where nothing changes them, and a plugin sees float64."""

    def __init__(
        self, training: Training, metric: Choice[Metric], origins: Ints | None, jobs: int = 1
    ) -> None:
        self._metric, self._jobs, component = metric, jobs, metric.component
        rule, self.symmetric = category_rule(component), component.symmetric
        self._one_hot = (
            OneHot(training) if rule == "one_hot" and training.categorical.any() else None
        )
        self.categorical: Mask = training.categorical
        self.weights: Floats = training.weights
        self.origins = origins  # the table's column for each of the metric's, where there is one
        if self._one_hot:
            self.weights = self.weights.repeat(self._one_hot.widths)
            self.categorical = np.zeros(len(self.weights), dtype=np.bool_)
            self.origins = None if origins is None else origins.repeat(self._one_hot.widths)

        # A metric that sees whole rows and does not ask for the weights gets them multiplied in.
        whole_rows = component.distance or (component.prepare and rule != "differ")
        prepare_weighs = rule != "differ" and asks(component.prepare, "weights")
        self._stretch: Floats | None = None
        if whole_rows and not (prepare_weighs or asks(component.distance, "weights")):
            if (self.weights != 1).any():
                self._stretch = np.where(self.categorical, 1.0, np.sqrt(self.weights))
            self.weights = np.ones(len(self.weights))

        encoded = read_only(self._encoded(training.rows))
        self._columns: dict[str, Any] = {
            "categorical": read_only(self.categorical),
            "weights": read_only(self.weights),
        }
        self.fitted: dict[str, Any] = {}
        if component.fit:
            encoded = read_only(encoded, np.float64)
            self.fitted = metric.fit(replace(training, rows=encoded, **self._columns))
        self.rows = self._prepared(encoded)
        if prepare_weighs or self.rows.shape != encoded.shape:
            if not prepare_weighs and (self.categorical.any() or (self.weights != 1).any()):
                raise KnnexpError(
                    f"In the {metric.title}, `prepare` changed the number of columns, which loses "
                    "the table's categories or weights. Declare `categories='one_hot'`."
                )
            self.weights = np.ones(self.rows.shape[1])
            self.categorical = np.zeros(self.rows.shape[1], dtype=np.bool_)
        if component.prepare and (rule != "differ" or self.rows.shape != encoded.shape):
            self.origins = None
        offered = {"categorical": self.categorical, "weights": self.weights, **self.fitted}
        self.formula = self._formula(offered, differ=self.categorical & (rule == "differ"))
        bound = component.bound
        if component.distance and not (bound or component.gaps):
            bound = known_bound(self.formula.parts["distance"])
        self.bound: Bound | None = metric.call(bound, **offered) if callable(bound) else bound

    @classmethod
    def after(cls, scaling: Preprocessor, metric: Choice[Metric], jobs: int = 1) -> "FittedMetric":
        """Fitted to the scaled training rows, of which it makes no whole copy unless it must."""
        head, component = scaling.head, metric.component
        needs_all = component.fit or head.categorical.any()
        if needs_all or not (component.prepare and scaling.is_large):
            return cls(scaling.scaled_training(), metric, scaling.origins, jobs)
        fitted = cls(head, metric, scaling.origins, jobs)
        fitted.rows = scaling.scaled_training(fitted.apply).rows
        fitted.formula = replace(fitted.formula, sample=sample_of(fitted.rows))
        return fitted

    def apply(self, rows: Array) -> Array:
        prepared = self._prepared(read_only(self._encoded(rows)))
        if prepared.shape[1] != self.rows.shape[1]:
            raise uneven_rows(self._metric, prepared.shape[1], self.rows.shape[1])
        return prepared

    def _encoded(self, rows: Array) -> Array:
        rows = self._one_hot.apply(rows) if self._one_hot else rows
        return rows if self._stretch is None else rows * self._stretch

    def _prepared(self, rows: Array) -> Array:
        metric, prepare = self._metric, self._metric.component.prepare
        if not prepare:
            return rows

        def step(block: Floats) -> Floats:
            result = metric.call(prepare, block, **{**self._columns, **self.fitted})
            return checked_rows(metric, result, block, metric.component.gaps)

        return mapped(metric, step, rows, max(_IN_CACHE // rows.shape[1], 128), self._jobs)

    def _formula(self, offered: dict[str, Any], differ: Mask) -> Formula:
        metric, component = self._metric, self._metric.component
        parts = {
            role: FormulaPart(function, metric.arguments(function, data, offered))
            for role, data in _DATA_PARAMETERS.items()
            if (function := getattr(component, role))
        }
        for name, value in parts["per_feature"].values.items() if component.per_feature else ():
            if is_by_column(value) and len(value) != len(differ):
                raise KnnexpError(
                    f"In the {metric.title}, `per_feature` asks for '{name}', which must then have "
                    f"a value for each of the {len(differ)} columns, but has {len(value)}."
                )
        return Formula(
            parts,
            self.weights,
            differ,
            component.combine,
            component.gaps,
            component.reorder_sums,
            component.monotone,
            metric.title,
            sample_of(self.rows),
        )
