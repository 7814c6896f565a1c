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

from knnexp.api.estimator_pickles import state_from_pickle, state_to_plain
from knnexp.api.estimator_rows import checked_input, new_rows, training_table
from knnexp.api.estimator_search import tuned_search
from knnexp.api.estimator_tuning import CheckedParameters, parameters_of
from knnexp.data.table import Table
from knnexp.messages import KnnexpError, listing, warn
from knnexp.model.predictions import Predictions
from knnexp.model.serving.predictor import Predictor
from knnexp.plugins.components import Sampler, Vote
from knnexp.plugins.registry import Spec
from knnexp.utils.arrays import Array, Floats, Ints, Mask, Rows, TieRule
from knnexp.utils.threads import threads_for

UNTUNED_STAND_INS = {"metric": "euclidean", "scaler": "none", "vote": "majority"}


class _KNN(BaseEstimator):  # type: ignore[misc]
    """Hold the parameters and the fitting that the classifier and the regressor share."""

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
        """Store the parameters, which `fit` checks.

        Args:
            k: A number; or `"auto"`, a list or a range, from which `fit` chooses in one sweep.
            metric: A name such as `"minkowski(p=3)"`, a mapping with `name`, a `knnexp.Metric`,
                or a function of two rows. With `"auto"`, `fit` does the search of a default run,
                and chooses the scaler, the vote and a blend too.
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

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit on an array, a sparse matrix or a DataFrame. Text and missing values are allowed.

        The folds that choose the model keep rows with equal `groups` together.
        """
        given = self.get_params(deep=False)
        is_tuned = isinstance(self.metric, str) and self.metric == "auto"
        parameters = CheckedParameters(given | UNTUNED_STAND_INS if is_tuned else given)
        jobs = threads_for(self.jobs)
        rows = checked_input(X, parameters.row_kinds)
        target = _checked_target(y, rows)
        if groups is not None:
            groups = column_or_1d(groups)
            check_consistent_length(rows, groups)
        curve: pd.DataFrame | None
        if is_tuned:
            predictor, labels, curve = self._fit_tuned(given, rows, target, groups, jobs)
        else:
            predictor, labels, curve = self._fit_given(parameters, rows, target, groups, jobs)
        feature_names = None
        if isinstance(rows, pd.DataFrame):
            feature_names = [str(name) for name in rows.columns]
        self._set_fitted_state(predictor, feature_names, rows.shape[1], labels, curve)
        warn(self.notices_)
        return self

    def _fit_given(
        self, parameters: CheckedParameters, rows: Any, target: Array, groups: Any, jobs: int
    ) -> tuple[Predictor, Array | None, pd.DataFrame | None]:
        """Fit the parts that the parameters name, and choose k if they give several."""
        validation = parameters.config.validation
        table = training_table(rows, parameters.row_kinds, parameters.options, validation)
        table, labels = self._with_target(table, target[table.positions])
        row_groups = None if groups is None else groups[table.positions]
        model, curve, tuning_notices = parameters.choose_model(table, row_groups, jobs)
        notices = [*table.notices, *tuning_notices]
        return Predictor(table, parameters.options, model, jobs, notices=notices), labels, curve

    def _fit_tuned(
        self, parameters: dict[str, Any], rows: Any, target: Array, groups: Any, jobs: int
    ) -> tuple[Predictor, Array | None, pd.DataFrame]:
        """Do the search of a default run, which also reads and checks a DataFrame as a run does."""
        table, labels = self._with_target(Table.from_arrays(target[:, None], target), target)
        schema = table.schema
        if labels is not None:
            target = np.array(schema.classes, dtype=object)[table.target]
        else:
            target = table.target
        predictor, curve = tuned_search(parameters, rows, target, schema.task, groups, jobs)
        if labels is None:
            return predictor, None, curve
        # scikit-learn wants the classes in its own order, and a run sorts them as text.
        places = np.array([schema.classes.index(name) for name in predictor.table.schema.classes])
        return predictor.with_class_order(np.argsort(places)), labels[np.sort(places)], curve

    def kneighbors(self, X: Any = None, k: int | None = None) -> tuple[Floats, Ints]:
        """Find the distances to each row's nearest training rows, and their positions in `fit`'s X.

        With no X, find those of each training row, which is not its own neighbour.
        """
        rows = None if X is None else self._read_rows(X)
        fitted = self._fitted_predictor().fitted
        if rows is not None:
            _refuse_blank_rows(fitted.leading.has_a_feature(rows))
        if k is None:
            k = self.k_
        distances, neighbours = fitted.kneighbors(rows, k)
        assert fitted.table.positions is not None
        positions = np.where(neighbours >= 0, fitted.table.positions[neighbours], -1)
        return distances, positions

    def _set_fitted_state(
        self,
        predictor: Predictor,
        feature_names: list[str] | None,
        n_features: int,
        labels: Array | None,
        curve: pd.DataFrame | None,
    ) -> Self:
        """Build the model, and then set the fitted attributes.

        In that order, a failed `fit` leaves the previous one whole.
        """
        fitted = predictor.fitted
        fitted.build()
        self._predictor = predictor
        self.k_: int = predictor.model.settings[0].k
        self.curve_ = curve
        if feature_names:
            self._columns = feature_names
        elif predictor.table.kind == "sparse":
            self._columns = []
        else:
            self._columns = [str(number) for number in range(n_features)]
        self.notices_ = [*predictor.notices, *fitted.notices]
        self.n_features_in_ = n_features
        self.__dict__.pop("feature_names_in_", None)
        if feature_names:
            self.feature_names_in_ = np.array(feature_names, dtype=object)
        if labels is not None:
            self.classes_ = labels
        return self

    def _with_target(self, table: Table, target: Array) -> tuple[Table, Array | None]:
        """Return the table with its target, and the classes if it has any."""
        raise NotImplementedError

    def _fitted_predictor(self) -> Predictor:
        if not hasattr(self, "k_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return self._predictor

    def _read_rows(self, X: Any) -> Rows:
        """Check new rows, and read them as the training rows were read."""
        predictor = self._fitted_predictor()
        rows = checked_input(X, (predictor.table.kind,))
        by_name = hasattr(self, "feature_names_in_") and isinstance(rows, pd.DataFrame)
        if rows.shape[1] != self.n_features_in_ and not by_name:
            raise KnnexpError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return new_rows(rows, predictor.table, predictor.options, self._columns, by_name)

    def _predict(self, X: Any, *, shares: bool = False) -> Predictions:
        """Predict every row of X, and refuse rows that have no feature."""
        fitted = self._fitted_predictor().fitted
        predictions = fitted.predict(self._read_rows(X), shares=shares)
        _refuse_blank_rows(predictions.answered)
        return predictions

    def __getstate__(self) -> dict[str, Any]:
        return state_to_plain(dict(super().__getstate__()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state_from_pickle(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


class KNNClassifier(ClassifierMixin, _KNN):  # type: ignore[misc]
    """Classify by the exact k nearest neighbours, with any metric, scaler and vote."""

    def predict(self, X: Any) -> Array:
        """Predict each row's class.

        A tied vote goes to the class with the nearest row, then to the one with more rows.
        """
        winners = self._predict(X).values
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of the vote, in the order of `classes_`."""
        predictions = self._predict(X, shares=True)
        probabilities = np.array(predictions.dense_shares())
        if self.costs is None:
            # scikit-learn wants `predict` to be the argmax, so a tie's winner gains the last bit.
            winners = predictions.values
            tied_rows = np.flatnonzero(probabilities.argmax(axis=1) != winners)
            highest = probabilities[tied_rows].max(axis=1)
            probabilities[tied_rows, winners[tied_rows]] = np.nextafter(highest, 1.0)
        return probabilities

    def _with_target(self, table: Table, target: Array) -> tuple[Table, Array]:
        check_classification_targets(target)
        labels, class_numbers = np.unique(target, return_inverse=True)
        classes = [str(label) for label in labels]
        schema = table.schema.model_copy(update={"task": "classification", "classes": classes})
        return replace(table, schema=schema, target=class_numbers), labels


class KNNRegressor(RegressorMixin, _KNN):  # type: ignore[misc]
    """Predict a number from the exact k nearest neighbours, with any metric, scaler and vote."""

    def predict(self, X: Any) -> Floats:
        """Predict the mean of the neighbours' targets, weighted by the vote."""
        return np.asarray(self._predict(X).values)

    def _with_target(self, table: Table, target: Array) -> tuple[Table, None]:
        numeric_target = check_array(target, dtype=np.float64, ensure_2d=False, input_name="y")
        return replace(table, target=numeric_target.copy()), None


def estimator_of(predictor: Predictor) -> KNNClassifier | KNNRegressor:
    """Wrap a run's model as a fitted estimator, with the parameters that would fit it again."""
    table = predictor.table
    estimator_class = KNNClassifier if table.classes else KNNRegressor
    estimator = estimator_class(**parameters_of(predictor))
    labels = pd.Series(predictor.labels).to_numpy() if table.classes else None
    feature_names = None
    if table.schema.columns and not table.of_distances:
        feature_names = [column.name for column in table.schema.inputs]
    n_features = len(feature_names) if feature_names else table.features.shape[1]
    return estimator._set_fitted_state(predictor, feature_names, n_features, labels, curve=None)


def _checked_target(y: ArrayLike | None, rows: Any) -> Array:
    """Return y as a flat array, with one entry for each row and no missing value."""
    if y is None:
        raise KnnexpError("The estimator requires y to be passed, but the target y is None.")
    target: Array = column_or_1d(y, warn=True)
    check_consistent_length(rows, target)
    # In a list of strings, NumPy turns NaN into the text "nan", so look at the original too.
    original = np.asarray(y, dtype=object)
    is_missing = pd.isna(target) | pd.isna(original).ravel()
    if is_missing.any():
        raise KnnexpError(
            f"y contains NaN or None in {_describe_rows(is_missing)}. Leave those out."
        )
    return target


def _refuse_blank_rows(answered: Mask) -> None:
    if not answered.all():
        raise KnnexpError(
            f"X has nothing to compare with the training rows in {_describe_rows(~answered)}. "
            "Fill in a feature there, or leave those out."
        )


def _describe_rows(rows: Mask) -> str:
    """Name the marked rows for an error message."""
    row_numbers = np.flatnonzero(rows)
    noun = "rows" if len(row_numbers) > 1 else "row"
    return f"{noun} {listing(row_numbers)} (from 0)"
