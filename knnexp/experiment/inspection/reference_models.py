"""scikit-learn's models, untuned. As a program, this fits those that standard input asks for.

A process of its own keeps their import and their Python loops from holding up the sweep.
"""

import pickle
import sys
import warnings
from typing import Any

import numpy as np

from knnexp.data.folds import Fold
from knnexp.data.table import Table
from knnexp.model.cross_validation import Learner, Predict, cross_validate
from knnexp.model.predictions import Predictions
from knnexp.plugins.builtin.metrics.tfidf import vectorizer_options
from knnexp.utils.arrays import Rows

MAX_CATEGORIES = 255  # of a column, which is the most that boosting takes

# Each model's held-out predictions by its name, or else why it has none.
ReferencePredictions = dict[str, Predictions | str]
# The options of each `tfidf` that kNN gets, so that both models see the same terms.
Tokenisations = list[dict[str, Any]]


def make_pipeline(name: str, table: Table, seed: int, tokenisations: Tokenisations) -> Any:
    """Make the named model, behind the encoding that the table's kind of row needs."""
    from sklearn import compose, impute, pipeline, preprocessing
    from sklearn.feature_extraction.text import TfidfVectorizer

    estimator = _make_estimator(name, table, seed)
    if table.kind == "text":
        to_texts = preprocessing.FunctionTransformer(np.ravel)
        vectorizers = [TfidfVectorizer(**vectorizer_options(**one)) for one in tokenisations]
        return pipeline.make_pipeline(to_texts, pipeline.make_union(*vectorizers), estimator)
    if table.kind == "sparse":
        return estimator
    if name == "linear":
        imputer = impute.SimpleImputer(strategy="median")
        numbers = pipeline.make_pipeline(imputer, preprocessing.StandardScaler())
        categories = preprocessing.OneHotEncoder(handle_unknown="ignore")
    else:
        numbers = "passthrough"
        categories = preprocessing.OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=MAX_CATEGORIES
        )
    categorical = table.schema.categorical
    encoder = compose.make_column_transformer((numbers, ~categorical), (categories, categorical))
    return pipeline.make_pipeline(encoder, estimator)


def _make_estimator(name: str, table: Table, seed: int) -> Any:
    from sklearn import ensemble, linear_model

    if name == "linear" and table.classes:
        return linear_model.LogisticRegression(max_iter=100 if table.is_large else 1000)
    if name == "linear":
        return linear_model.Ridge()
    if name == "forest" and table.classes:
        return ensemble.RandomForestClassifier(random_state=seed)
    if name == "forest":
        return ensemble.RandomForestRegressor(random_state=seed)
    categorical = np.sort(table.schema.categorical)  # the encoder puts the categories last
    boosting = ensemble.HistGradientBoostingRegressor
    if table.classes:
        boosting = ensemble.HistGradientBoostingClassifier
    return boosting(random_state=seed, categorical_features=categorical)


def reference_learner(name: str, table: Table, seed: int, tokenisations: Tokenisations) -> Learner:
    """Make the named model into what `cross_validate` takes."""

    def fit(fold: Fold) -> Predict:
        """Fit the model to a fold's training rows, and return the function that predicts."""
        pipeline = make_pipeline(name, table, seed, tokenisations)
        target = table.target[fold.train]
        seen_classes = np.unique(target)
        if len(seen_classes) > 1 or not table.classes:
            rows = table.features_for(fold.train)[fold.train]
            if table.has_columns:  # boosting cannot bin a column that has no value
                rows[:, np.isnan(rows).all(axis=0)] = 0
            pipeline.fit(rows, target)

        def predict(features: Rows) -> Predictions:
            if not table.classes:
                return Predictions(values=pipeline.predict(features))
            shares = np.zeros((features.shape[0], table.classes))
            is_trivial = len(seen_classes) == 1
            shares[:, seen_classes] = 1 if is_trivial else pipeline.predict_proba(features)
            return Predictions(shares=shares)

        return predict

    return fit


def main() -> None:
    """Read a pickled job from standard input, and write the predictions to standard output."""
    table, folds, n_folds, seed, tokenisations = pickle.load(sys.stdin.buffer)
    predictions: ReferencePredictions = {}
    warnings.simplefilter("ignore")
    for name, count in n_folds.items():
        try:
            learner = reference_learner(name, table, seed, tokenisations)
            predictions[name] = cross_validate(learner, table, folds, max_folds=count)
        except (ValueError, TypeError) as error:
            predictions[name] = str(error).splitlines()[0]
    pickle.dump(predictions, sys.stdout.buffer)


if __name__ == "__main__":
    main()
