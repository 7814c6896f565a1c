"""Mapping a large matrix block by block, so that the result is the only copy."""

import threading
from collections.abc import Callable

import numpy as np

from knnexp.utils.arrays import Array, Floats, read_only
from knnexp.utils.threads import block_slices, check_stop, map_parallel

WHOLE_UNTIL = 1 << 20  # values


class UnevenBlocksError(Exception):
    """Blocks of one matrix came to different numbers of columns, which are the arguments."""


def map_rows(step: Callable[[Floats], Floats], rows: Array, size: int, jobs: int) -> Array:
    """`step` gets `size` read-only float64 rows at a time, and must map each on its own.

    If it hands every block back as it is, the result is `rows` itself.
    """
    if rows.size <= WHOLE_UNTIL or len(rows) <= size:
        result = step(block := read_only(rows, np.float64))
        return rows if result is block else result
    out: list[Floats] = []
    lock = threading.Lock()

    def store(span: slice, result: Array) -> None:
        with lock:
            if not out:
                out.append(np.empty((len(rows), result.shape[1])))
        if result.shape[1] != out[0].shape[1]:
            raise UnevenBlocksError(result.shape[1], out[0].shape[1])
        out[0][span] = result

    def changes(span: slice) -> bool:
        check_stop()
        result = step(block := read_only(rows[span], np.float64))
        if changed := result.__array_interface__ != block.__array_interface__:
            store(span, result)
        return changed

    parts = block_slices(len(rows), size)
    changed = map_parallel(changes, parts, jobs)
    if not out:
        return rows
    for span, stored in zip(parts, changed, strict=True):
        if not stored:
            store(span, rows[span])
    return out[0]
