"""Lets a kernel, which reads float64, measure rows that are kept as float32."""

import numpy as np

from knnexp.engine.compiler import Kernel
from knnexp.engine.jit.decorators import entry_of
from knnexp.engine.jit.intrinsics import call, readable, writable
from knnexp.utils.arrays import Ints


def widened(kernel: Kernel, width: int) -> tuple[int, Ints]:
    """Wrap a kernel for float32 rows. Return the wrapper's address, and a frame for one thread.

    The frame's words are the kernel's address, the kernel's frame, a zero, and room for one row.
    """
    frame = np.zeros(3 + width, np.int64)
    frame[0] = kernel.address
    frame[1] = kernel.frame.ctypes.data
    return entry_of(_measure_widened).address, frame


def _measure_widened(
    query: int, rows: int, width: int, picks: int, count: int, out: int, frame: int
) -> int:
    """Copy each picked row into the frame as float64, and measure it there."""
    words = readable(frame, (2,), np.int64)
    picked = readable(picks, (count,), np.int32)
    only_row_zero = frame + 16  # the frame's zero serves as the kernel's list of picks
    wide_row = writable(frame + 24, (width,), np.float64)
    doubtful = 0
    for i in range(count):
        row = readable(rows + 4 * width * picked[i], (width,), np.float32)
        for j in range(width):
            wide_row[j] = row[j]
        arguments = (query, wide_row, width, only_row_zero, 1, out + 8 * i, words[1])
        doubtful |= call(words[0], arguments)
    return doubtful
