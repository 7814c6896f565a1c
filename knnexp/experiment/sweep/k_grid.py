"""The values of k that a sweep tries."""

import math
from collections.abc import Sequence

from knnexp.messages import KnnexpError, Notice, listing

MAX_CONSECUTIVE_K = 10
K_GROWTH_FACTOR = 1.25

# The largest training fold for which k goes all the way up to its number of rows.
MAX_WHOLE_FOLD_ROWS = 1000
MAX_WHOLE_FOLD_WORK = 1e9  # rows × rows × columns


def runs_to_whole_fold(rows: int, columns: int) -> bool:
    """Tell whether a table is small enough to try k = n, which measures every pair of rows."""
    return rows <= MAX_WHOLE_FOLD_ROWS and rows**2 * columns <= MAX_WHOLE_FOLD_WORK


def k_grid(largest: int, root: int) -> list[int]:
    """List the default values of k: every small one, and then steps of about a quarter.

    The list includes `largest`, and also `root` (the square root of n) unless that is larger.
    """
    ks = {min(root, largest), largest}
    k = 1
    while k < largest:
        ks.add(k)
        k = _next_k(k)
    return sorted(ks)


def _next_k(k: int) -> int:
    if k < MAX_CONSECUTIVE_K:
        return k + 1
    larger_k = math.floor(k * K_GROWTH_FACTOR)
    if larger_k % 2 == 0:
        larger_k += 1  # with an odd k, a vote between two classes cannot tie
    return larger_k


def within_fold(requested_ks: Sequence[int], limit: int) -> tuple[list[int], list[Notice]]:
    """Keep the values of k that fit the smallest training fold, with a notice of any others."""
    ks = sorted({k for k in requested_ks if k <= limit})
    dropped = sorted({k for k in requested_ks if k > limit})
    reason = f"k can be at most {limit:,}, the number of rows in the smallest training fold"
    if not ks:
        raise KnnexpError(
            f"No k is left to try: {reason}. Ask for a smaller k than {dropped[0]:,}."
        ).about("k")
    if dropped:
        return ks, [Notice(f"Dropped k = {listing(dropped)}: {reason}.")]
    return ks, []
