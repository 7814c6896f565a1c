"""Sends rows down decision trees that are held as plain arrays."""

import numpy as np

from knnexp.engine.jit.decorators import kernel
from knnexp.utils.arrays import Floats, Ints, read_only

LEAF = -1  # in place of a node's child


def find_leaves(
    rows: Floats, roots: Ints, columns: Ints, thresholds: Floats, children: Ints
) -> Floats:
    """Return the leaf that each row reaches in each tree, as rows × trees.

    The nodes of all trees are numbered together, and a child comes after its parent. A row goes
    to the first of a node's two `children` unless its value is above the node's threshold.
    """
    is_split = children[:, 0] != LEAF
    parents = np.flatnonzero(is_split)[:, None]
    is_sound = (
        len(columns) == len(thresholds) == len(children) > roots.max() >= roots.min() >= 0
        and ((parents < children[is_split]) & (children[is_split] < len(children))).all()
        and ((columns[is_split] >= 0) & (columns[is_split] < rows.shape[1])).all()
    )
    if not is_sound:  # the kernel checks no index, and a model file may have been edited
        raise ValueError("the trees do not fit these rows")
    leaves = np.empty((len(rows), len(roots)))
    _descend(
        read_only(rows, np.float64),
        read_only(roots, np.int64),
        read_only(columns, np.int64),
        read_only(thresholds, np.float64),
        read_only(children, np.int64),
        leaves,
    )
    return leaves


@kernel
def _descend(
    rows: Floats, roots: Ints, columns: Ints, thresholds: Floats, children: Ints, leaves: Floats
) -> None:
    for tree in range(len(roots)):
        for i in range(len(rows)):
            node = roots[tree]
            while children[node, 0] != LEAF:
                goes_right = rows[i, columns[node]] > thresholds[node]
                node = children[node, np.int64(goes_right)]
            leaves[i, tree] = node - roots[tree]
