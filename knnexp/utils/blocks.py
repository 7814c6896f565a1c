"""Mapping a large matrix block by block, so that the result is the only copy."""

import threading
from collections.abc import Callable

import numpy as np

from knnexp.utils.arrays import Array, Floats, read_only
from knnexp.utils.threads import block_slices, check_stop, map_parallel

MAX_UNSPLIT_VALUES = 1 << 20  # a matrix of up to this many values is mapped in one piece


class UnevenBlocksError(Exception):
    """Two blocks were mapped to different numbers of columns. The arguments are those numbers."""


def map_rows(step: Callable[[Floats], Floats], rows: Array, size: int, jobs: int) -> Array:
    """Apply `step` to a matrix, `size` rows at a time.

    `step` gets read-only float64 rows, and must map each row independently of the others.
    If it returns every block unchanged, `rows` itself is returned and nothing is copied.
    """
    if rows.size <= MAX_UNSPLIT_VALUES or len(rows) <= size:
        whole = read_only(rows, np.float64)
        mapped = step(whole)
        return rows if mapped is whole else mapped
    return _map_blocks(step, rows, block_slices(len(rows), size), jobs)


def _map_blocks(
    step: Callable[[Floats], Floats], rows: Array, spans: list[slice], jobs: int
) -> Array:
    """Map the blocks in parallel. The output is allocated only when the first block changes."""
    output: Floats | None = None
    allocation_lock = threading.Lock()

    def store(span: slice, block: Array) -> None:
        nonlocal output
        with allocation_lock:
            if output is None:
                output = np.empty((len(rows), block.shape[1]))
        if block.shape[1] != output.shape[1]:
            raise UnevenBlocksError(block.shape[1], output.shape[1])
        output[span] = block

    def store_if_changed(span: slice) -> bool:
        check_stop()
        block = read_only(rows[span], np.float64)
        mapped = step(block)
        is_changed = mapped.__array_interface__ != block.__array_interface__
        if is_changed:
            store(span, mapped)
        return is_changed

    stored_flags = map_parallel(store_if_changed, spans, jobs)
    if output is None:
        return rows
    for span, is_stored in zip(spans, stored_flags, strict=True):
        if not is_stored:
            store(span, rows[span])
    return output
