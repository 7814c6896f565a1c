"""The values of k that a sweep tries."""

import math
from collections.abc import Sequence

from knnexp.messages import KnnexpError, Notice, listing

DENSE_UNTIL = 10
GROWTH = 1.25
WHOLE_FOLD_ROWS, WHOLE_FOLD_WORK = 1000, 1e9  # training rows, and their square × the columns


def runs_to_whole_fold(rows: int, columns: int) -> bool:
    """At k = n every pair of rows is measured, which only a small table can afford."""
    return rows <= WHOLE_FOLD_ROWS and rows**2 * columns <= WHOLE_FOLD_WORK


def k_grid(largest: int, root: int) -> list[int]:
    """Every small k, then steps of a quarter, with √n and the largest."""
    ks, k = {min(root, largest), largest}, 1
    while k < largest:
        ks.add(k)
        # Odd steps spare a two-class vote its ties.
        k = k + 1 if k < DENSE_UNTIL else math.floor(k * GROWTH) | 1
    return sorted(ks)


def within_fold(asked: Sequence[int], limit: int) -> tuple[list[int], list[Notice]]:
    """Those of the asked values that the smallest training fold can answer."""
    ks, dropped = sorted({k for k in asked if k <= limit}), sorted({k for k in asked if k > limit})
    reason = f"k can be at most {limit:,}, the number of rows in the smallest training fold"
    if not ks:
        raise KnnexpError(
            f"No k is left to try: {reason}. Ask for a smaller k than {dropped[0]:,}."
        ).about("k")
    return ks, [Notice(f"Dropped k = {listing(dropped)}: {reason}.")] if dropped else []
