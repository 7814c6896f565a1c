"""Many small linear systems at once. LAPACK would spend most of its time in starting on each."""

import numpy as np

from knnexp.engine.jit.decorators import kernel
from knnexp.utils.arrays import Floats

_LANES = 32  # systems that go through each step together, in vector registers


def solve_symmetric(matrices: Floats, sides: Floats) -> Floats:
    """Solve each symmetric system for each of its right-hand sides.

    `matrices` is systems × n × n, and `sides` is systems × sides × n. There is no pivoting, so a
    solution may be NaN.
    """
    solutions = np.array(sides, np.float64, order="C")
    size = matrices.shape[1]
    work = np.empty((size + 1, size + sides.shape[1], min(_LANES, len(sides))))
    _solve(np.ascontiguousarray(matrices), solutions, work)
    return solutions


@kernel
def _solve(matrices: Floats, sides: Floats, work: Floats) -> None:
    """Overwrite `sides` with the solutions, by Gaussian elimination on the upper triangle."""
    size = len(work) - 1
    width = work.shape[1]  # the sides are further columns of the matrix
    factors = work[-1, 0]
    for first in range(0, len(matrices), work.shape[2]):
        lanes = min(work.shape[2], len(matrices) - first)
        for lane in range(lanes):
            for i in range(size):
                for j in range(i, size):
                    work[i, j, lane] = matrices[first + lane, i, j]
                for j in range(size, width):
                    work[i, j, lane] = sides[first + lane, j - size, i]
        for pivot in range(size):
            for i in range(pivot + 1, size):
                for lane in range(lanes):
                    factors[lane] = work[pivot, i, lane] / work[pivot, pivot, lane]
                for j in range(i, width):
                    for lane in range(lanes):
                        work[i, j, lane] -= factors[lane] * work[pivot, j, lane]
        # Back substitution.
        for j in range(size, width):
            for pivot in range(size - 1, -1, -1):
                for lane in range(lanes):
                    factors[lane] = work[pivot, j, lane] / work[pivot, pivot, lane]
                    sides[first + lane, j - size, pivot] = factors[lane]
                for i in range(pivot):
                    for lane in range(lanes):
                        work[i, j, lane] -= factors[lane] * work[i, pivot, lane]
