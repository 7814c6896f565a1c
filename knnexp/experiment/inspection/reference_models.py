"""scikit-learn's models, untuned. As a program, it fits those that standard input asks for.

A process of its own keeps their import and their Python loops from holding up the sweep.
"""

import pickle
import sys
import warnings
from typing import Any

import numpy as np

MOST_LEVELS = 255  # of a column, which is the most that boosting takes


def make_model(name: str, categorical: Any, kind: str, classes: int, seed: int) -> Any:
    from sklearn import compose, ensemble, impute, linear_model, pipeline, preprocessing

    if name == "linear":
        model = linear_model.LogisticRegression(max_iter=1000) if classes else linear_model.Ridge()
    elif name == "forest":
        forest = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
        model = forest(random_state=seed)
    else:
        boosting = (
            ensemble.HistGradientBoostingClassifier
            if classes
            else ensemble.HistGradientBoostingRegressor
        )
        model = boosting(random_state=seed, categorical_features=np.sort(categorical))
    if kind == "text":
        from sklearn.feature_extraction.text import TfidfVectorizer

        return pipeline.make_pipeline(
            preprocessing.FunctionTransformer(np.ravel), TfidfVectorizer(), model
        )
    if kind == "sparse":
        return model
    numbers: Any = "passthrough"
    if name == "linear":
        filled = impute.SimpleImputer(strategy="median")
        numbers = pipeline.make_pipeline(filled, preprocessing.StandardScaler())
        levels = preprocessing.OneHotEncoder(handle_unknown="ignore")
    else:
        unknown = {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}
        levels = preprocessing.OrdinalEncoder(**unknown, max_categories=MOST_LEVELS)
    columns = compose.make_column_transformer((numbers, ~categorical), (levels, categorical))
    return pipeline.make_pipeline(columns, model)


def held_out_answers(job: dict[str, Any], name: str, train: Any, held_out: Any) -> Any:
    """A regression's values, or rows × classes."""
    features, target, classes = job["features"], job["target"], job["classes"]
    model = make_model(name, job["categorical"], job["kind"], classes, job["seed"])
    if not classes:
        return model.fit(features[train], target[train]).predict(features[held_out])
    shares, seen = np.zeros((len(held_out), classes)), np.unique(target[train])
    fitted = len(seen) > 1 and model.fit(features[train], target[train])
    shares[:, seen] = fitted.predict_proba(features[held_out]) if fitted else 1
    return shares


def main() -> None:
    job = pickle.load(sys.stdin.buffer)
    answers: dict[str, Any] = {}
    warnings.simplefilter("ignore")
    for name, count in job["folds_of"].items():
        try:
            answers[name] = [held_out_answers(job, name, *fold) for fold in job["folds"][:count]]
        except (ValueError, TypeError) as error:
            answers[name] = str(error).splitlines()[0]
    pickle.dump(answers, sys.stdout.buffer)


if __name__ == "__main__":
    main()
