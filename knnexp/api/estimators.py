"""scikit-learn estimators, on the same fitted path as a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from knnexp.api.estimator_pickles import as_plain, from_pickled
from knnexp.api.estimator_rows import checked_input, new_rows, training_table
from knnexp.api.estimator_tuning import Parameters, parameters_of
from knnexp.data.table import Table
from knnexp.messages import KnnexpError, listing, warn
from knnexp.model.predictions import Predictions
from knnexp.model.serving.predictor import Predictor
from knnexp.plugins.components import Sampler, Vote
from knnexp.plugins.registry import Spec
from knnexp.utils.arrays import Array, Floats, Ints, Mask, Rows, TieRule
from knnexp.utils.threads import threads_for


class _KNN(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        k: int | str | Iterable[int] = 5,
        *,
        metric: Any = "euclidean",
        scaler: Any = "none",
        vote: Spec | Vote = "majority",
        sampler: Spec | Sampler = "none",
        blend: Sequence[Mapping[str, Any]] | None = None,
        costs: Mapping[Any, Mapping[Any, float]] | None = None,
        ties: TieRule = "share",
        dataset: Mapping[str, Any] | None = None,
        plugins: str | Path | Sequence[str | Path] = (),
        validation: Any = "auto",
        scoring: Any = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        """
        Args:
            k: A number; or `"auto"`, a list or a range, from which `fit` chooses in one sweep.
            metric: A name such as `"minkowski(p=3)"`, a mapping with `name`, a `knnexp.Metric`,
                or a function of two rows.
            scaler: Likewise, or a scikit-learn transformer. It is fitted on the training rows.
            vote: Likewise.
            sampler: Likewise.
            blend: Settings to average, each a dict of `weight` and any of the five above.
            costs: `{actual: {predicted: cost}}`. `predict` then names the class that costs least.
            ties: `"share"`, or `"first"` for the textbook rule.
            dataset: A config's dataset keys about columns, such as `{"categorical": ["zip"]}`.
            plugins: Plugin files, or folders of them.
            validation: The folds that choose k: as in a config, or a scikit-learn splitter.
            scoring: The score that chooses k; by default, a run's first.
            seed: Seeds those folds, and any component that draws samples.
            jobs: Threads; by default, and with -1, one for each usable core.
        """
        self.k = k
        self.metric = metric
        self.scaler = scaler
        self.vote = vote
        self.sampler = sampler
        self.blend = blend
        self.costs = costs
        self.ties = ties
        self.dataset = dataset
        self.plugins = plugins
        self.validation = validation
        self.scoring = scoring
        self.seed = seed
        self.jobs = jobs

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from an array, a sparse matrix or a DataFrame, which may hold text and gaps."""
        checked, jobs = Parameters(self.get_params(deep=False)), threads_for(self.jobs)
        rows = checked_input(X, checked.row_kinds)
        if y is None:
            raise KnnexpError("The estimator requires y to be passed, but the target y is None.")
        target = column_or_1d(y, warn=True)
        check_consistent_length(rows, target)
        if (absent := pd.isna(target) | pd.isna(np.asarray(y, dtype=object)).ravel()).any():
            raise KnnexpError(f"y contains NaN or None in {_named(absent)}. Leave those out.")
        table = training_table(
            rows, checked.row_kinds, checked.options, checked.config.validation.column
        )
        table, labels = self._labelled(table, target[table.positions])
        model, curve, notices = checked.model(table, jobs)
        predictor = Predictor(
            table, checked.options, model, jobs, notices=[*table.notices, *notices]
        )
        names = list(map(str, rows.columns)) if isinstance(rows, pd.DataFrame) else None
        self._adopt(predictor, names, rows.shape[1], labels, curve)
        warn(self.notices_)
        return self

    def kneighbors(self, X: Any = None, k: int | None = None) -> tuple[Floats, Ints]:
        """The distances to each row's nearest training rows, and their positions in `fit`'s X.

        With no X, those of each training row, which is not its own neighbour.
        """
        rows, fitted = None if X is None else self._read(X), self._fitted().fitted
        if rows is not None:
            _refuse_blank(fitted.leading.has_a_feature(rows))
        distances, found = fitted.kneighbors(rows, self.k_ if k is None else k)
        assert fitted.table.positions is not None
        return distances, np.where(found >= 0, fitted.table.positions[found], -1)

    def _adopt(
        self,
        predictor: Predictor,
        names: list[str] | None,
        width: int,
        labels: Array | None,
        curve: pd.DataFrame | None,
    ) -> Self:
        """Nothing is set until all has worked, so a failed `fit` leaves the last one whole."""
        fitted = predictor.fitted
        fitted.build()
        self._predictor, self.k_, self.curve_ = predictor, predictor.model.settings[0].k, curve
        self._columns = names or list(map(str, range(width * (predictor.table.kind != "sparse"))))
        self.notices_, self.n_features_in_ = [*predictor.notices, *fitted.notices], width
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        if labels is not None:
            self.classes_ = labels
        return self

    def _labelled(self, table: Table, target: Array) -> tuple[Table, Array | None]:
        """The table with its target, and the classes if it has any."""
        raise NotImplementedError

    def _fitted(self) -> Predictor:
        if not hasattr(self, "k_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return self._predictor

    def _read(self, X: Any) -> Rows:
        predictor = self._fitted()
        rows = checked_input(X, (predictor.table.kind,))
        by_name = hasattr(self, "feature_names_in_") and isinstance(rows, pd.DataFrame)
        if rows.shape[1] != self.n_features_in_ and not by_name:
            raise KnnexpError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return new_rows(rows, predictor.table, predictor.options, self._columns, by_name)

    def _predict(self, X: Any, *, shares: bool = False) -> Predictions:
        found = self._fitted().fitted.predict(self._read(X), shares=shares)
        _refuse_blank(found.answered)
        return found

    def __getstate__(self) -> dict[str, Any]:
        return as_plain(dict(super().__getstate__()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(from_pickled(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


class KNNClassifier(ClassifierMixin, _KNN):  # type: ignore[misc]
    """Exact k-nearest-neighbour classification, with any metric, scaler and vote."""

    def predict(self, X: Any) -> Array:
        """A tied vote goes to the class with the nearest row, then to the one with more rows."""
        winners = self._predict(X).values
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the vote, in the order of `classes_`."""
        found = self._predict(X, shares=True)
        shares, winners = np.array(found.dense_shares()), found.values
        # scikit-learn wants `predict` to be the argmax, so a tie's winner gains the last bit.
        behind = np.flatnonzero((shares.argmax(axis=1) != winners) & (self.costs is None))
        shares[behind, winners[behind]] = np.nextafter(shares[behind].max(axis=1), 1.0)
        return shares

    def _labelled(self, table: Table, target: Array) -> tuple[Table, Array]:
        check_classification_targets(target)
        labels, numbers = np.unique(target, return_inverse=True)
        changes = {"task": "classification", "classes": list(map(str, labels))}
        return replace(
            table, schema=table.schema.model_copy(update=changes), target=numbers
        ), labels


class KNNRegressor(RegressorMixin, _KNN):  # type: ignore[misc]
    """Exact k-nearest-neighbour regression, with any metric, scaler and vote."""

    def predict(self, X: Any) -> Floats:
        """The mean of the neighbours' targets, weighted by the vote."""
        return np.asarray(self._predict(X).values)

    def _labelled(self, table: Table, target: Array) -> tuple[Table, None]:
        values = check_array(target, dtype=np.float64, ensure_2d=False, input_name="y")
        return replace(table, target=values.copy()), None


def estimator_of(predictor: Predictor) -> KNNClassifier | KNNRegressor:
    """A run's model, fitted, with the parameters that would fit it again."""
    table = predictor.table
    estimator = (KNNClassifier if table.classes else KNNRegressor)(**parameters_of(predictor))
    labels = pd.Series(predictor.labels).to_numpy() if table.classes else None
    is_named = table.schema.columns and not table.of_distances
    names = [column.name for column in table.schema.features] if is_named else None
    return estimator._adopt(predictor, names, table.features.shape[1], labels, None)


def _refuse_blank(answered: Mask) -> None:
    if not answered.all():
        raise KnnexpError(
            f"X has nothing to compare with the training rows in {_named(~answered)}. "
            "Fill in a feature there, or leave those out."
        )


def _named(rows: Mask) -> str:
    numbers = np.flatnonzero(rows)
    return f"row{'s' * (len(numbers) > 1)} {listing(numbers)} (from 0)"
