"""Whether a target's numbers are classes or amounts. Tables and arrays follow this one rule."""

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Floats, Task

MAX_NUMBERED_CLASSES = 20
MAX_SPREAD_OUT_CLASSES = 10
MAX_CLASS_SPAN = 100  # from the lowest of more class numbers than that to the highest
MIN_UNIQUE_SHARE_OF_AMOUNTS = 0.25  # of the rows have a value that no other row has
MAX_CLASS_SIZE_RATIO = 3  # of the largest to the smallest, among many classes that are numbered


def are_scattered(values: Floats) -> bool:
    """Tell whether many of the values occur only once, as amounts do and classes do not."""
    _, counts = np.unique(values, return_counts=True)
    return bool(np.count_nonzero(counts == 1) >= MIN_UNIQUE_SHARE_OF_AMOUNTS * len(values))


def infer_task(values: Floats, target_name: str, has_unit: bool = False) -> Task:
    """Decide whether numbers are classes or amounts, and ask if that is unclear."""
    unique, counts = np.unique(values, return_counts=True)
    span = float(unique[-1]) - float(unique[0]) + 1
    if np.isnan(span):  # a cell such as None or -, which was kept as a label
        return "classification"
    if not np.isfinite(span) or (unique % 1).any():
        return "regression"
    if span <= MAX_NUMBERED_CLASSES or len(unique) == 2:
        return "classification"
    are_few = len(unique) <= MAX_NUMBERED_CLASSES
    skip_numbers = span > len(unique)
    if has_unit or (skip_numbers and (are_scattered(values) or not are_few)):
        return "regression"
    if are_few and (len(unique) <= MAX_SPREAD_OUT_CLASSES or span <= MAX_CLASS_SPAN):
        return "classification"
    is_balanced = counts.min() > 1 and counts.max() <= MAX_CLASS_SIZE_RATIO * counts.min()
    counts_from_the_start = unique[0] in (0, 1)
    if counts_from_the_start and not skip_numbers and is_balanced:
        return "classification"
    if not are_few and (not counts_from_the_start or counts.max() == 1):
        return "regression"
    raise KnnexpError(
        f"{target_name} holds {len(unique)} whole numbers from"
        f" {unique[0]:.0f} to {unique[-1]:.0f}, which could be classes or amounts. Set"
        " `task: classification` or `task: regression` (--task on the command line)."
    )
