"""How the benchmarks take a time."""

import time
import warnings
from collections.abc import Callable
from typing import TypeVar

warnings.filterwarnings("ignore", "Accuracy hides|.* have an exact copy")  # no matter to a time

Result = TypeVar("Result")

LONG_ENOUGH = 0.7  # seconds of turns
MOST_TURNS = 25
SETTLE = 0.2  # seconds, for the last contender's threads to stop spinning


def once(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best(work: Callable[[], Result], turns: int = 2) -> tuple[float, Result]:
    """The shortest of at least so many turns, and of more where they are quick."""
    time.sleep(SETTLE)
    times: list[float] = []
    while len(times) < turns or (sum(times) < LONG_ENOUGH and len(times) < MOST_TURNS):
        seconds, result = once(work)
        times.append(seconds)
    return min(times), result
