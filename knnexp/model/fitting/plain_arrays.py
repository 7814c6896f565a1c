"""Checks the plain arrays and the k that a caller wants searched, outside any experiment."""

from typing import Any

import numpy as np

from knnexp.data.arrays import as_rows
from knnexp.messages import KnnexpError
from knnexp.model.setting import ROW_WORDS
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Metric
from knnexp.utils.arrays import Rows, is_sparse


def rows_for_metric(array: Any, name: str, metric: Choice[Metric]) -> Rows:
    """Convert an array to rows of a kind that the metric measures. Errors call it `name`."""
    row_kinds = metric.component.row_kinds
    if row_kinds == ("text",):
        return np.array([str(text) for text in array], dtype=object)[:, None]
    kind = "sparse" if is_sparse(array) else "dense"
    if kind not in row_kinds:
        raise KnnexpError(f"The {metric.title} does not measure {ROW_WORDS[kind]}.")
    return as_rows(array, name)


def check_queries_and_k(rows: Rows, queries: Rows, k: Any) -> None:
    """Refuse queries of another width than the rows, and a k that the rows cannot supply."""
    n_rows, n_columns = rows.shape
    if queries.shape[1] != n_columns:
        raise KnnexpError(f"`train` has {n_columns} columns and `queries` has {queries.shape[1]}.")
    is_whole_number = hasattr(k, "__index__") and not isinstance(k, bool)
    if not is_whole_number or not 1 <= k <= n_rows:
        raise KnnexpError(
            f"k must be a whole number from 1 to the {n_rows:,} training rows, not {k!r}."
        )
