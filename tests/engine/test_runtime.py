import _thread
import multiprocessing
import signal
import threading
import time

import pytest

from knnexp.utils.threads import holding, in_threads, map_parallel, stop_flag


def meet(jobs):
    """Returns only if so many threads work at once."""
    together = threading.Barrier(jobs, timeout=20)
    return sorted(map_parallel(lambda _: together.wait(), range(jobs), jobs))


def test_results_keep_their_order_however_deeply_the_work_is_nested():
    def row(i):
        return map_parallel(lambda j: map_parallel(lambda k: (i, j, k), range(3), 4), range(5), 4)

    expected = [[[(i, j, k) for k in range(3)] for j in range(5)] for i in range(20)]
    assert map_parallel(row, range(20), 4) == expected


def test_the_first_error_is_raised_and_the_rest_of_the_work_dropped():
    started = []

    def work(number):
        started.append(number)
        time.sleep(0.05 * (number == 0))
        raise ValueError(number)

    with pytest.raises(ValueError, match=r"^0$"):
        map_parallel(work, range(100), 2)
    assert len(started) <= 2


def test_helpers_see_their_callers_stop_flag():
    def task(_):
        together = threading.Barrier(2, timeout=20)
        flags = map_parallel(lambda _: (together.wait(), stop_flag())[1], range(2), 2)
        return [flag is stop_flag() for flag in flags]

    assert list(in_threads(task, [0], 1)) == [[True, True]]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_helpers_of_its_own():
    assert meet(2) == [0, 1]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(meet, [2]) == [0, 1]


@pytest.fixture
def interruptible():
    """A process that a script starts in the background ignores Ctrl-C, unless it is told not to."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("waiting_for", ["a result", "a lock"])
def test_an_interrupt_that_cannot_break_a_wait_is_still_prompt(waiting_for):
    """Like Ctrl-C on Windows, `interrupt_main` is only noticed when a wait returns."""
    over, lock, timed_out = threading.Event(), threading.Lock(), []

    def work(_):
        with lock:
            time.sleep(0.1)
            _thread.interrupt_main()
            timed_out.append(not over.wait(20))

    with pytest.raises(KeyboardInterrupt):
        if waiting_for == "a result":
            list(in_threads(work, [0], 1))
        threading.Thread(target=work, args=[0]).start()
        while not timed_out:
            with holding(lock):
                pass
    assert not timed_out
    over.set()
