"""On a machine's first run, a second process compiles the votes while this one compiles the search.

numba compiles one function at a time in a process. Both processes write to the same cache on disk.
"""

from contextlib import suppress
from functools import cache
from subprocess import DEVNULL
from threading import Thread

import numpy as np

from knnexp.engine.count_votes import NeighbourLabels, count_votes
from knnexp.engine.interpolation import interpolate
from knnexp.engine.jit.code_cache import is_writable
from knnexp.engine.jit.decorators import is_compiled
from knnexp.engine.matrix_product import product
from knnexp.engine.small_systems import solve_symmetric
from knnexp.model.voting.voter import Voter
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Vote
from knnexp.utils.child_process import start_module


@cache
def start_warm_up() -> None:
    """Start the second process, unless the votes are compiled or the cache cannot be written."""
    if is_compiled(count_votes) or not is_writable():
        return
    with suppress(OSError):  # then this process compiles them itself
        child = start_module(__name__, 1, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
        Thread(target=child.wait, daemon=True).start()  # so that it leaves no zombie


def _compile_votes() -> None:
    """Call each compiled function that the votes use, on the smallest input."""
    one = np.ones((1, 1))
    voter = Voter(class_counts=np.ones(1), dimension=1, ties="share")
    labels = NeighbourLabels(
        distances=one,
        columns=np.zeros((1, 1), np.int64),
        amounts=one,
        tail_sizes=np.ones(1, np.int64),
        tail_totals=one,
    )
    voter.count(labels, builtin(Vote, "majority"), [1], None, voter.empty_answers(1, 1))
    interpolate(one, one, one)
    product(one, one)
    solve_symmetric(one[None], one[None])


if __name__ == "__main__":
    _compile_votes()
