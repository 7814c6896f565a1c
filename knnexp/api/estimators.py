"""scikit-learn estimators, on the same fitted path as a run."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from knnexp.api.inputs import Reader, as_rows, read_training
from knnexp.api.tuning import column_keys, settle, tune
from knnexp.data.table import Table
from knnexp.engine.arrays import Array, Flags, Floats, Ints, TieRule
from knnexp.messages import KnnexpError, listing
from knnexp.model.predictor import Predictor
from knnexp.model.searcher import Predictions
from knnexp.plugin.components import Metric, Scaler, Vote
from knnexp.plugin.registry import Spec

sys.modules["knnexp.api.prediction"] = sys.modules[
    Predictor.__module__
]  # where the first release's pickles look
Data = ArrayLike | pd.DataFrame


class _KNN(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        k: int | str | Iterable[int] = 5,
        *,
        metric: Spec | Metric = "euclidean",
        scaler: Spec | Scaler = "none",
        vote: Spec | Vote = "majority",
        ties: TieRule = "share",
        dataset: Mapping[str, Any] | None = None,
        plugins: str | Path | Sequence[str | Path] = (),
        validation: str | Mapping[str, Any] = "auto",
        scoring: str | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        """
        Args:
            k: A number; or `"auto"`, a list or a range, from which `fit` chooses in one sweep.
            metric: A name such as `"minkowski(p=3)"`, a mapping with `name`, or a `knnexp.Metric`.
            scaler: Likewise. It is fitted on the training rows alone.
            vote: Likewise.
            ties: `"share"`, or `"first"` for the textbook rule.
            dataset: A config's dataset keys about columns, such as `{"categorical": ["zip"]}`.
            plugins: Plugin files, or folders of them.
            validation: How rows are held out to choose k, as in a config.
            scoring: The score that chooses k; by default, a run's first.
            seed: Seeds those folds, and any scaler or metric that draws samples.
            jobs: Threads; by default, one for each usable core.
        """
        self.k = k
        self.metric = metric
        self.scaler = scaler
        self.vote = vote
        self.ties = ties
        self.dataset = dataset
        self.plugins = plugins
        self.validation = validation
        self.scoring = scoring
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Data, y: ArrayLike) -> Self:
        """Learn from an array or a DataFrame, which may hold text and gaps."""
        settled = settle(self.get_params(deep=False))
        rows = as_rows(X)
        if y is None:
            raise KnnexpError("The estimator requires y to be passed, but the target y is None.")
        target = column_or_1d(y, warn=True)
        check_consistent_length(rows, target)
        if (absent := pd.isna(target) | pd.isna(np.asarray(y, dtype=object)).ravel()).any():
            raise KnnexpError(f"y contains NaN or None in {_named(absent)}. Leave those out.")
        table = read_training(rows, settled.options, settled.config.validation.column)
        positions = table.target.astype(np.int64)
        table, labels = self._labelled(table, target[positions])
        predictor, curve = tune(table, settled)
        by_name = isinstance(rows, pd.DataFrame)
        columns = rows.columns if isinstance(rows, pd.DataFrame) else range(rows.shape[1])
        reader = Reader(table.schema, settled.options, list(map(str, columns)), by_name)
        return self._adopt(predictor, reader, positions, labels, curve)

    def kneighbors(self, X: Data, k: int | None = None) -> tuple[Floats, Ints]:
        """The distances to each row's nearest training rows, and their positions in `fit`'s X."""
        rows, model = self._read(X), self._predictor.model
        k = self.k_ if k is None else k
        if not 1 <= k <= model.size:
            raise KnnexpError(f"k runs from 1 to the {model.size:,} training rows, not {k}.")
        _refuse_blank(model.scaling.has_a_feature(rows))
        found = model.search(rows, k)
        return found.distances, self._positions[found.rows]

    @classmethod
    def _of(cls, predictor: Predictor, labels: Array | None) -> Self:
        """A run's setting, fitted, with the parameters that would fit it again."""
        schema = predictor.table.schema
        choices = {"scaler": predictor.scaler, "metric": predictor.metric, "vote": predictor.vote}
        origins = [choice.origin for choice in choices.values() if choice.origin]
        parts: dict[str, Any] = {
            name: choice.label if choice.origin else choice.component
            for name, choice in choices.items()
        }
        estimator = cls(
            predictor.k,
            ties=predictor.ties,
            dataset=column_keys(schema, predictor.options),
            plugins=tuple({one.location: 0 for one in origins if one.source is not None}),
            seed=predictor.seed,
            jobs=predictor.jobs,
            **parts,
        )
        reader = Reader(schema, predictor.options, [c.name for c in schema.features], by_name=True)
        return estimator._adopt(predictor, reader, np.arange(len(predictor.table)), labels, None)

    def _adopt(
        self,
        predictor: Predictor,
        reader: Reader,
        positions: Ints,
        labels: Array | None,
        curve: pd.DataFrame | None,
    ) -> Self:
        """Nothing is set until all has worked, so a failed `fit` leaves the last one whole."""
        model = predictor.model
        model.index.build(model.jobs)
        for notice in [*model.notices, *(n for n in predictor.notices if n.warning)]:
            warnings.warn(notice.text, RuntimeWarning, stacklevel=3)
        self._predictor, self._reader, self._positions = predictor, reader, positions
        self.k_, self.curve_ = predictor.k, curve
        self.notices_ = [*predictor.notices, *model.notices]
        self.n_features_in_ = len(reader.columns)
        self.__dict__.pop("feature_names_in_", None)
        if reader.by_name:
            self.feature_names_in_ = np.array(reader.columns, dtype=object)
        if labels is not None:
            self.classes_ = labels
        return self

    def _labelled(self, table: Table, target: Array) -> tuple[Table, Array | None]:
        """The table with its true target, and the classes if it has any."""
        raise NotImplementedError

    def _read(self, X: Data) -> Floats:
        if not hasattr(self, "k_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        rows = as_rows(X)
        if rows.shape[1] != self.n_features_in_ and not self._reader.matches_by_name(rows):
            raise KnnexpError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._reader.read(rows)

    def _poll(self, X: Data, *, shares: bool = False) -> Predictions:
        rows, fitted = self._read(X), self._predictor
        found = fitted.model.predict(rows, [fitted.k], fitted.vote, fitted.ties, shares=shares)
        _refuse_blank(found.answered)
        return found

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code cannot be pickled. A predictor's copy fits its model again when asked."""
        state = dict(super().__getstate__())
        if "_predictor" in state:
            state["_predictor"] = replace(self._predictor)
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class KNNClassifier(ClassifierMixin, _KNN):  # type: ignore[misc]
    """Exact k-nearest-neighbour classification, with any metric, scaler and vote."""

    def predict(self, X: Data) -> Array:
        """A tied vote goes to the class with the nearest row, then to the one with more rows."""
        winners = self._poll(X).value[:, 0]
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Data) -> Floats:
        """Each class's share of the vote, in the order of `classes_`."""
        found = self._poll(X, shares=True)
        assert found.shares is not None
        shares, winners = found.shares[:, 0], found.value[:, 0]
        # A tied vote's winner is lifted by the last bit, so that `predict` is the argmax.
        behind = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[behind, winners[behind]] = np.nextafter(shares[behind].max(axis=1), 1.0)
        return shares

    def _labelled(self, table: Table, target: Array) -> tuple[Table, Array]:
        check_classification_targets(target)
        labels, numbers = np.unique(target, return_inverse=True)
        changes = {"target": "y", "task": "classification", "classes": list(map(str, labels))}
        return replace(
            table, schema=table.schema.model_copy(update=changes), target=numbers
        ), labels


class KNNRegressor(RegressorMixin, _KNN):  # type: ignore[misc]
    """Exact k-nearest-neighbour regression, with any metric, scaler and vote."""

    def predict(self, X: Data) -> Floats:
        """The mean of the neighbours' targets, weighted by the vote."""
        return self._poll(X).value[:, 0]

    def _labelled(self, table: Table, target: Array) -> tuple[Table, None]:
        values = check_array(target, dtype=np.float64, ensure_2d=False, input_name="y")
        schema = table.schema.model_copy(update={"target": "y"})
        return replace(table, schema=schema, target=values.copy()), None


def estimator_of(predictor: Predictor, labels: Sequence[Any]) -> KNNClassifier | KNNRegressor:
    """`labels` stand in for the classes' text."""
    if labels:
        return KNNClassifier._of(predictor, pd.Series(labels).to_numpy())
    return KNNRegressor._of(predictor, None)


def _refuse_blank(answered: Flags) -> None:
    if not answered.all():
        raise KnnexpError(
            f"X has nothing to compare with the training rows in {_named(~answered)}. "
            "Fill in a feature there, or leave those out."
        )


def _named(rows: Flags) -> str:
    numbers = np.flatnonzero(rows)
    return f"row{'s' * (len(numbers) > 1)} {listing(numbers)} (from 0)"
