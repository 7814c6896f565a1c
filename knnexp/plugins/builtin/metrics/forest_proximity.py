"""The number of trees in which two rows fall into different leaves (Breiman 2001).

The trees are extremely randomised (Geurts et al. 2006). They split on the numbers and on the
columns' effects, which puts each column's categories in order.
"""

from typing import Any

import numpy as np
from pydantic import Field

from knnexp.engine.search.bounds import Bound
from knnexp.plugins.builtin.additive import fit_additive, weighted_terms
from knnexp.plugins.builtin.additive_terms import Terms
from knnexp.plugins.builtin.metrics.encoding import sketch
from knnexp.plugins.builtin.metrics.learned_effects import effect_matrix
from knnexp.plugins.builtin.metrics.norms import differs
from knnexp.plugins.components import Metric, Options, Training
from knnexp.utils.arrays import Floats, Ints
from knnexp.utils.threads import check_stop

MAX_OUTPUTS = 8
MAX_TRIED_COLUMNS = 10  # at each split
SHARE_OF_TRIED_COLUMNS = 0.5


class ForestOptions(Options):
    """The options of the `forest_proximity` metric."""

    trees: int = Field(40, ge=1, le=1000, description="The number of trees.")
    leaf: int = Field(3, ge=1, description="The fewest training rows in a leaf.")


def fit_forest(training: Training, trees: int, leaf: int) -> dict[str, Any]:
    """Grow the trees, and return them as plain arrays with all that their inputs need."""
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    additive = fit_additive(training)
    inputs: dict[str, Any] = {
        "terms": additive.terms,
        "matrix": effect_matrix(additive, training),
        "numbers": additive.columns[~training.categorical[additive.columns]],
    }
    features = _tree_inputs(training.rows[additive.sample], **inputs).astype(np.float32, order="F")
    outputs = sketch(additive.outputs, MAX_OUTPUTS)
    if training.classes == 2:
        outputs = outputs[:, :1]  # the other says the same
    outputs = (outputs - outputs.mean(axis=0)) / (outputs.std() or 1.0)
    n_tried = int(np.clip(SHARE_OF_TRIED_COLUMNS * features.shape[1], 1, MAX_TRIED_COLUMNS))
    grown = []
    random = np.random.RandomState(training.seed)
    with config_context(skip_parameter_validation=True):  # it takes as long as a small tree
        for _ in range(trees):
            check_stop()
            tree = ExtraTreeRegressor(
                min_samples_leaf=leaf, max_features=n_tried, random_state=random
            )
            grown.append(tree.fit(features, outputs, check_input=False).tree_)
    return {"inputs": inputs, "forest": _as_arrays(grown)}


def _as_arrays(trees: list[Any]) -> dict[str, Any]:
    """Join scikit-learn's trees in the form that `find_leaves` takes."""
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = []
    for tree, root in zip(trees, roots, strict=True):
        own_children = np.column_stack([tree.children_left, tree.children_right])
        children.append(np.where(own_children < 0, own_children, own_children + root))
    return {
        "roots": roots,
        "columns": np.concatenate([tree.feature for tree in trees]),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "children": np.concatenate(children),
    }


def _tree_inputs(rows: Floats, terms: Terms, matrix: Floats, numbers: Ints) -> Floats:
    """Put the rows' numbers beside their effects, each on a scale that single precision keeps."""
    with np.errstate(over="ignore"):
        centred = (rows * terms["units"] - terms["medians"]).take(numbers, axis=1)
    inputs = np.hstack([np.nan_to_num(centred).clip(-2, 2), weighted_terms(rows, terms, matrix)])
    return inputs if inputs.size else np.zeros((len(rows), 1))


def leaves(rows: Floats, weights: Floats, inputs: dict[str, Any], forest: dict[str, Any]) -> Floats:
    """Replace each row by its leaf in each tree.

    The trees decide how much a column counts. Asking for `weights` stops knnexp applying them.
    """
    from knnexp.engine.forest import find_leaves  # numba is slow to import

    return find_leaves(_tree_inputs(rows, **inputs), **forest)


FOREST_PROXIMITY = Metric(
    "forest_proximity",
    description="The number of decision trees, of 40, that put two rows in different leaves.",
    options=ForestOptions,
    fit=fit_forest,
    prepare=leaves,
    per_feature=differs,
    categories="codes",
    gaps=True,
    raw=True,
    bound=Bound("l0"),
)
