"""Manhattan between what each column adds to the target, by the additive model.

Two rows are near if their columns have like effects, however far apart the values are. A shop or a
region so becomes one number, and a column with no effect drops out.
"""

from typing import Any

import numpy as np

from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.additive import Additive, fit_additive, weighted_terms
from knnexp.plugins.builtin.additive_terms import Terms, column_of_term, term_values
from knnexp.plugins.builtin.metrics.norms import absolute
from knnexp.plugins.components import Metric, Training
from knnexp.utils.arrays import Floats

# With many classes an effect has many outputs. It is cut down to its leading directions.
MAX_AXES_PER_COLUMN = 2
MAX_AXES_OF_SUM = 8
MAX_ROWS_FOR_AXES = 1000
MIN_RELATIVE_VARIANCE = 1e-6


def fit_effects(training: Training) -> dict[str, Any]:
    """Fit the additive model, and return its terms with the matrix that gives their effects."""
    additive = fit_additive(training)
    return {"terms": additive.terms, "matrix": effect_matrix(additive, training)}


def effect_matrix(additive: Additive, training: Training) -> Floats:
    """Make the matrix that turns terms into effects: one for each column, and then their sum."""
    columns = column_of_term(additive.terms)
    coefficients = additive.ridge.coefficients * training.weights[columns, None]
    terms = term_values(training.rows[additive.sample[:MAX_ROWS_FOR_AXES]], additive.terms)
    blocks = []
    for column in additive.columns:
        is_own = columns == column
        axes = _leading_axes(terms[:, is_own] @ coefficients[is_own], MAX_AXES_PER_COLUMN)
        blocks.append(coefficients * is_own[:, None] @ axes)
    blocks.append(coefficients @ _leading_axes(terms @ coefficients, MAX_AXES_OF_SUM))
    return np.hstack(blocks)


def _leading_axes(effects: Floats, count: int) -> Floats:
    """Find the directions, among the outputs, in which an effect varies most."""
    centred = effects - effects.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    varies = variances > MIN_RELATIVE_VARIANCE * max(variances[-1], 0)
    return np.asarray(axes[:, varies][:, -count:])


def effects(rows: Floats, weights: Floats, terms: Terms, matrix: Floats) -> Floats:
    """Replace the rows by their effects.

    `matrix` includes the column weights. Asking for `weights` stops knnexp applying them again.
    """
    if not matrix.size:
        return np.zeros((len(rows), 1))
    return weighted_terms(rows, terms, matrix)


LEARNED_EFFECTS = Metric(
    "learned_effects",
    description="Two rows are near if each column has a like effect on the target in both.",
    fit=fit_effects,
    prepare=effects,
    per_feature=absolute,
    categories="codes",
    gaps=True,
    raw=True,
    bound=Bound("l1"),
)
