"""A vote that uses neighbours as a valuer uses comparable houses.

Each neighbour's value is corrected by what the additive model says that its differences from the
query are worth. That comes to the model's answer for the query, plus the model's error on the
neighbour. At a large k the errors cancel, and the vote becomes the additive model.
"""

from typing import Any

import numpy as np

from knnexp.plugins.builtin.additive import fit_additive, weighted_terms
from knnexp.plugins.builtin.votes.local_fits import MAX_TIED_ROWS
from knnexp.plugins.components import Training, Vote
from knnexp.utils.arrays import Floats, Ints

AUTO_K = (3, 8, 20, 50, 120)
MAX_LOG_ADJUSTMENT = 30


def fit_adjustments(training: Training) -> dict[str, Any]:
    """Fit the additive model, and measure its error on each training row with that row left out."""
    assert training.target is not None
    additive = fit_additive(training)
    ridge = additive.ridge
    coefficients = ridge.coefficients
    intercept = ridge.intercept
    left_out = ridge.left_out
    if training.classes:
        to_class_numbers = np.eye(training.classes)[additive.classes]
        coefficients = coefficients @ to_class_numbers
        intercept = intercept @ to_class_numbers
        left_out = left_out @ to_class_numbers
        outputs = np.eye(training.classes)[training.target]
    else:
        outputs = training.target[:, None] / additive.unit
        if additive.is_log:
            outputs = np.log(outputs)
    model = {
        "terms": additive.terms,
        "coefficients": coefficients,
        "intercept": intercept,
        "is_log": additive.is_log,
        "unit": additive.unit,
    }
    predictions = np.empty(outputs.shape)
    predictions[additive.sample] = left_out
    unsampled = np.setdiff1d(np.arange(len(outputs)), additive.sample)
    predictions[unsampled] = _predict(training.rows[unsampled], model)
    return {"model": model, "errors": outputs - predictions}


def _predict(rows: Floats, model: dict[str, Any]) -> Floats:
    sums = weighted_terms(rows, model["terms"], model["coefficients"])
    return np.asarray(sums + model["intercept"])


def falling_weights(distances: Floats, membership: Floats, k: int) -> Floats:
    """Weight the places in a straight line from k down to 1. Equally far rows weigh the same."""
    places = np.arange(distances.shape[1])
    is_further = np.diff(distances, axis=1, prepend=-1) > 0
    n_nearer = np.maximum.accumulate(places * is_further, axis=1)
    return np.asarray((k - n_nearer).clip(min=0) * membership)


def adjusted_targets(
    query_row: Floats, indices: Ints, model: dict[str, Any], errors: Floats
) -> Floats:
    """Return what each neighbour says of the query, as queries × places × outputs."""
    adjusted = errors[indices]
    adjusted += _predict(query_row, model)[:, None]
    if model["is_log"]:
        adjusted = np.exp(adjusted.clip(max=MAX_LOG_ADJUSTMENT))
    adjusted *= model["unit"]
    return adjusted


ADJUSTED = Vote(
    "adjusted",
    description="Each neighbour's answer is first corrected for how it differs from the new row.",
    fit=fit_adjustments,
    decide=falling_weights,
    returns_weights=True,
    adjust=adjusted_targets,
    most_tied=MAX_TIED_ROWS,
    auto_k=AUTO_K,
)
