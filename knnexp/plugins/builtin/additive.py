"""The additive model behind `learned_effects`, `forest_proximity` and `adjusted`.

It is one ridge regression, with a curve for each number and a level for each category. The penalty
is the one with the least leave-one-out error, which one eigendecomposition gives for all penalties.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from knnexp.data.content_order import content_order
from knnexp.messages import KnnexpError
from knnexp.plugins.builtin.additive_terms import Terms, fit_terms, term_values
from knnexp.plugins.components import Training
from knnexp.utils.arrays import Array, Floats, Ints, is_sparse
from knnexp.utils.hashing import fingerprint
from knnexp.utils.shared_cache import SharedCache
from knnexp.utils.threads import block_slices, check_stop

MAX_SAMPLE_ROWS = 20_000
MIN_SAMPLE_ROWS = 500
MAX_SAMPLE_CELLS = 2_000_000
MAX_COLUMNS = 2000
PENALTIES = np.geomspace(1e-3, 1e5, 17)
MAX_OUTPUTS_TO_TUNE = 8  # of many classes, the penalty is chosen on so many
MAX_LEVERAGE = 1 - 1e-9
TERMS_PER_BLOCK = 1 << 17
_RECENT_FITS = SharedCache(32)


class Ridge(NamedTuple):
    """A fitted ridge regression, with its prediction for each row when that row is left out."""

    coefficients: Floats  # terms × outputs
    intercept: Floats
    left_out: Floats


@dataclass(frozen=True)
class Additive:
    """The additive model, fitted to a sample of the training rows.

    Attributes:
        sample: The rows that it was fitted to, in an order drawn from their content.
        columns: The table's columns that have a weight, in such an order too.
        classes: The class of each output. A regression has one output, and none.
        is_log: Whether it predicts the logarithm of the target.
        unit: What a regression's target was divided by.
    """

    terms: Terms
    ridge: Ridge
    sample: Ints
    columns: Ints
    outputs: Floats  # the sample's one-hot classes, or its values on the model's scale
    classes: Ints
    is_log: bool
    unit: float


def fit_additive(training: Training) -> Additive:
    """Fit the model, or return it if it was lately fitted to the same rows.

    In a tuned run, two metrics and a vote each ask for the model of every fold.
    """
    target = _checked_target(training)
    arrays = (training.rows, target, training.categorical, training.weights)
    key = fingerprint([training.rows.shape, training.classes, training.seed], *arrays)
    additive: Additive = _RECENT_FITS.get(key, partial(_fit, training, target))
    return additive


def _fit(training: Training, target: Array) -> Additive:
    """Fit the model. A positive target is tried on the log scale too."""
    order = content_order(training.rows, target, training.classes, training.seed)
    columns = order.columns[training.weights[order.columns] > 0]
    n_rows = np.clip(MAX_SAMPLE_CELLS // len(columns), MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS)
    sample = order.rows[:n_rows]
    rows = training.rows[sample].astype(np.float64)
    is_positive = target.min() > 0
    target = target[sample]
    terms = fit_terms(rows, columns, training.categorical)
    solver = RidgeSolver(term_values(rows, terms))

    classes = np.empty(0, np.int64)
    unit = 1.0
    if training.classes:
        _, first_rows = np.unique(target, return_index=True)
        classes = target[np.sort(first_rows)]  # so that their names play no part
        outputs = (target[:, None] == classes).astype(np.float64)
    else:
        unit = float(np.abs(target).max()) or 1.0
        outputs = target[:, None] / unit
    ridge = solver.fit(outputs)
    is_log = False
    if not training.classes and is_positive:
        log_ridge = solver.fit(np.log(outputs))
        is_log = _log_error(log_ridge, outputs) < np.square(ridge.left_out - outputs).sum()
        if is_log:
            ridge = log_ridge
            outputs = np.log(outputs)
    return Additive(terms, ridge, sample, columns, outputs, classes, is_log, unit)


def _checked_target(training: Training) -> Array:
    if training.target is None:
        raise KnnexpError("It learns from labels, and there are none. Use 'euclidean'.")
    if is_sparse(training.rows) or training.rows.dtype == object:
        raise KnnexpError("It needs a table's columns, and these rows have none.")
    if training.rows.shape[1] > MAX_COLUMNS:
        raise KnnexpError(f"It takes {MAX_COLUMNS:,} columns at most. Try the scaler 'pca'.")
    return training.target


def _log_error(log_ridge: Ridge, values: Floats) -> float:
    """Compute the squared leave-one-out error of a fit to logarithms, in the values' own units."""
    with np.errstate(over="ignore", invalid="ignore"):
        predictions = np.exp(log_ridge.left_out)
        predictions *= np.mean(values / predictions)  # a mean of logarithms falls short
        return float(np.square(predictions - values).sum())


class RidgeSolver:
    """Fits ridge regressions on one set of terms, to any outputs."""

    def __init__(self, terms: Floats) -> None:
        self._means = terms.mean(axis=0)
        centred = terms - self._means
        eigenvalues, self._axes = np.linalg.eigh(centred.T @ centred)
        check_stop()
        self._rotated = centred @ self._axes
        self._inverses = 1 / (eigenvalues.clip(min=0)[:, None] + PENALTIES)  # axes × penalties
        leverages = np.square(self._rotated) @ self._inverses + 1 / len(terms)
        self._leverages = leverages.clip(max=MAX_LEVERAGE)  # rows × penalties

    def fit(self, outputs: Floats) -> Ridge:
        """Fit outputs, rows × outputs, with the penalty whose leave-one-out error is least."""
        mean_output = outputs.mean(axis=0)
        centred = outputs - mean_output
        projections = self._rotated.T @ centred
        errors = np.zeros(len(PENALTIES))
        for output in range(min(outputs.shape[1], MAX_OUTPUTS_TO_TUNE)):
            fitted = self._rotated @ (projections[:, [output]] * self._inverses)
            residuals = (centred[:, [output]] - fitted) / (1 - self._leverages)
            errors += np.square(residuals).sum(axis=0)
        best = [int(errors.argmin())]
        along_axes = projections * self._inverses[:, best]
        residuals = (centred - self._rotated @ along_axes) / (1 - self._leverages[:, best])
        coefficients = self._axes @ along_axes
        return Ridge(coefficients, mean_output - self._means @ coefficients, outputs - residuals)


def weighted_terms(rows: Floats, terms: dict[str, Any], weights: Floats) -> Floats:
    """Multiply the rows' terms by a matrix of terms × outputs, a block of rows at a time."""
    from knnexp.engine.matrix_product import product  # numba is slow to import

    sums = np.zeros((len(rows), weights.shape[1]))
    if weights.size:
        for block in block_slices(len(rows), max(TERMS_PER_BLOCK // len(weights), 1)):
            block_terms = term_values(np.asarray(rows[block], np.float64), terms)
            sums[block] = product(block_terms, weights)
    return sums
