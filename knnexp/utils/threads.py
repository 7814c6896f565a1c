"""Threads, the flag that stops compiled loops when the user interrupts, and the logger."""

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

_POLL_SECONDS = 0.1
_NEVER_SET = np.zeros(1, dtype=np.bool_)
_current_stop_flag: ContextVar[Mask] = ContextVar("stop", default=_NEVER_SET)


@cache
def usable_cores() -> int:
    """Count the cores that this process may use, given its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def threads_for(jobs: object) -> int:
    """Turn `jobs` into a number of threads.

    As in scikit-learn, -1 means every core and -2 all but one. None also means every core.
    """
    if jobs is None:
        jobs = -1
    if not isinstance(jobs, Integral) or jobs == 0:
        raise KnnexpError(f"jobs (--jobs) must be 1 or more, or -1 for every core, not {jobs!r}.")
    count = int(jobs)
    if count > 0:
        return count
    return max(usable_cores() + 1 + count, 1)


def stop_flag() -> Mask:
    """Return an array of one flag, which is set when this thread's work is no longer wanted."""
    return _current_stop_flag.get()


def check_stop() -> None:
    """Raise `CancelledError` if this thread's work is no longer wanted."""
    if stop_flag()[0]:
        raise CancelledError


def result_of(future: Future[Result]) -> Result:
    """Wait for a future's result in short steps, as Ctrl-C cannot end a long wait on Windows."""
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()


@contextmanager
def holding(lock: Lock) -> Iterator[None]:
    """Hold a lock as `with lock` does, but wait in short steps so that Ctrl-C works."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        pass
    try:
        yield
    finally:
        lock.release()


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Iterator[Result]:
    """Map `work` over the items in new threads, and yield the results in order.

    The calling thread only waits, so Ctrl-C reaches it at once.
    """
    inherited_flag = stop_flag()
    stop = _NEVER_SET.copy() if inherited_flag is _NEVER_SET else inherited_flag
    pool = ThreadPoolExecutor(jobs, initializer=_current_stop_flag.set, initargs=(stop,))
    try:
        waiting = deque(pool.submit(work, piece) for piece in items)
        while waiting:
            yield result_of(waiting.popleft())
    except BaseException:
        # Only its owner may set an inherited flag, or a cancellation would hide this error.
        if stop is not inherited_flag:
            stop[0] = True
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def block_slices(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@cache
def _shared_pool(_process_id: int) -> ThreadPoolExecutor:
    """Return a pool that is reused, since a short job is over before a new thread gets going.

    It is cached by process id, because a forked process does not inherit the threads.
    """
    return ThreadPoolExecutor(usable_cores())


def map_parallel(work: Callable[[Item], Result], items: Sequence[Item], jobs: int) -> list[Result]:
    """Map `work` over short pieces of work in parallel, and return the results in order.

    The calling thread works too, so it never waits for a thread of the pool to become free.
    """
    if jobs == 1 or len(items) <= 1:
        return [work(piece) for piece in items]
    unclaimed_indices = iter(range(len(items)))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work_until_done() -> None:
        while not errors:
            index = next(unclaimed_indices, None)
            if index is None:
                return
            try:
                results[index] = work(items[index])
            except BaseException as error:
                errors[index] = error

    pool = _shared_pool(os.getpid())
    extra_threads = min(jobs, len(items)) - 1
    futures = [pool.submit(copy_context().run, work_until_done) for _ in range(extra_threads)]
    work_until_done()
    for future in futures:
        if not future.cancel():  # it has started, and may still be at work
            result_of(future)
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]
