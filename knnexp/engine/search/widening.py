"""Lets a kernel, which reads float64, measure rows that are kept as float32."""

import numpy as np

from knnexp.engine.compiler import Kernel
from knnexp.engine.jit.decorators import entry_of
from knnexp.engine.jit.intrinsics import call, readable, writable
from knnexp.utils.arrays import Ints


def widened(kernel: Kernel, width: int) -> tuple[int, Ints]:
    """An address and a frame for one thread. The frame ends with room for a row."""
    frame = np.zeros(3 + width, np.int64)
    frame[:2] = kernel.address, kernel.frame.ctypes.data
    return entry_of(_entry).address, frame


def _entry(query: int, rows: int, width: int, picks: int, count: int, out: int, frame: int) -> int:
    words, picked = readable(frame, (2,), np.int64), readable(picks, (count,), np.int32)
    first, wide = frame + 16, writable(frame + 24, (width,), np.float64)  # `first` points at a 0
    doubtful = 0
    for i in range(count):
        row = readable(rows + 4 * width * picked[i], (width,), np.float32)
        for j in range(width):
            wide[j] = row[j]
        doubtful |= call(words[0], (query, wide, width, first, 1, out + 8 * i, words[1]))
    return doubtful
