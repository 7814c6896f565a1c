"""Threads, and the flag that stops compiled loops when the user interrupts."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from threading import Lock
from typing import TypeVar

import numpy as np

from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Mask

Item = TypeVar("Item")
Result = TypeVar("Result")

# News that cannot wait for the end of a run. Silent unless the caller adds a handler.
log = logging.getLogger("knnexp")

_PATIENCE = 0.1  # seconds
_NEVER = np.zeros(1, dtype=np.bool_)
_stop: ContextVar[Mask] = ContextVar("stop", default=_NEVER)


@cache
def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def threads_for(jobs: object) -> int:
    """As in scikit-learn, -1 is every core and -2 all but one. So is None every core."""
    if jobs is not None and not (isinstance(jobs, Integral) and jobs != 0):
        raise KnnexpError(f"jobs (--jobs) must be 1 or more, or -1 for every core, not {jobs!r}.")
    count = -1 if jobs is None else int(jobs)
    return count if count > 0 else max(usable_cores() + 1 + count, 1)


def stop_flag() -> Mask:
    """One flag, raised when the work of the current thread is no longer wanted."""
    return _stop.get()


def check_stop() -> None:
    if stop_flag()[0]:
        raise CancelledError


def result_of(future: Future[Result]) -> Result:
    """`future.result()`, but open to Ctrl-C, which on Windows cannot end an untimed wait."""
    while not future.done():
        wait([future], _PATIENCE)
    return future.result()


@contextmanager
def holding(lock: Lock) -> Iterator[None]:
    """`with lock`, but open to Ctrl-C in the same way."""
    while not lock.acquire(timeout=_PATIENCE):
        pass
    try:
        yield
    finally:
        lock.release()


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Iterator[Result]:
    """The results in order. The caller only waits, so Ctrl-C reaches it at once."""
    inherited = stop_flag()
    stop = _NEVER.copy() if inherited is _NEVER else inherited
    pool = ThreadPoolExecutor(jobs, initializer=_stop.set, initargs=(stop,))
    try:
        waiting = deque(pool.submit(work, item) for item in items)
        while waiting:
            yield result_of(waiting.popleft())
    except BaseException:
        # An inherited flag is its owner's to raise, or this error would hide behind a cancellation.
        if stop is not inherited:
            stop[0] = True
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def block_slices(count: int, size: int) -> list[slice]:
    """`range(count)` in consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@cache
def _helpers(_process: int) -> ThreadPoolExecutor:
    """Kept, as a short job is over before a new thread gets going. A fork needs its own."""
    return ThreadPoolExecutor(usable_cores())


def map_parallel(work: Callable[[Item], Result], items: Sequence[Item], jobs: int) -> list[Result]:
    """Map over short pieces of work. The caller joins in, so it never waits for a free thread."""
    if jobs == 1 or len(items) <= 1:
        return [work(item) for item in items]
    waiting = iter(range(len(items)))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def drain() -> None:
        while not errors and (number := next(waiting, None)) is not None:
            try:
                results[number] = work(items[number])
            except BaseException as error:
                errors[number] = error

    pool = _helpers(os.getpid())
    helping = [pool.submit(copy_context().run, drain) for _ in range(min(jobs, len(items)) - 1)]
    drain()
    for helper in helping:
        if not helper.cancel():
            result_of(helper)
    if errors:
        raise errors[min(errors)]
    return [results[number] for number in range(len(items))]
