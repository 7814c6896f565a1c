"""What runs on Dask's side. It imports the engine only in a task, so no event loop waits for it."""

import pickle
import threading
from functools import cached_property
from typing import TYPE_CHECKING

from distributed import Scheduler, SchedulerPlugin, WorkerPlugin, get_worker
from distributed import Worker as DaskWorker

from knnexp.messages import KnnexpError, listing

if TYPE_CHECKING:
    from knnexp.experiment.sweep.batch_scorer import TaskResult
    from knnexp.experiment.sweep.plan import Plan
    from knnexp.experiment.sweep.worker import Worker
    from knnexp.utils.arrays import Mask

SAME_CODE = "Install the same everywhere, and restart whatever was started before the change."


class PlanPlugin(WorkerPlugin):
    """Carries a plan to each worker once, also to those that join later."""

    def __init__(self, plan: bytes, versions: dict[str, str]) -> None:
        self._plan, self._versions = plan, versions

    def setup(self, worker: DaskWorker) -> None:
        self._address = worker.address
        self._opening = threading.Lock()
        self._stop_flags: list[Mask] = []
        self._wanted = True

    def teardown(self, worker: DaskWorker) -> None:
        """Dask cannot interrupt a running task, but the engine can."""
        self._wanted = False
        for flag in self._stop_flags:
            flag[0] = True

    def run(self, number: int) -> "TaskResult":
        from threadpoolctl import threadpool_limits

        from knnexp.utils.threads import in_threads, stop_flag

        with self._opening:
            plan, worker = self._opened
        # As in a local run. It is not undone, since another run's task may be under way here.
        threadpool_limits(1)

        def stoppable(number: int) -> "TaskResult":
            self._stop_flags.append(stop_flag())
            stop_flag()[0] |= not self._wanted
            return worker.run(plan.tasks[number])

        (result,) = in_threads(stoppable, [number], 1)
        return result

    @cached_property
    def _opened(self) -> tuple["Plan", "Worker"]:
        from knnexp.experiment.sweep.code_version import code_versions
        from knnexp.experiment.sweep.worker import Worker

        try:
            plan = pickle.loads(self._plan)
        except Exception as error:
            raise KnnexpError(
                f"The Dask worker {self._address} cannot load the experiment. {error}\n"
                "Plugin files travel with a run, but what they import must be on each worker."
            ) from None
        here = code_versions(plan)
        if differing := dict(sorted(here.items() ^ self._versions.items())):
            raise KnnexpError(
                f"The Dask worker {self._address} has another version of {listing(differing)} "
                f"than this process. {SAME_CODE}"
            )
        self._plan = b""
        return plan, Worker(plan)


class CleanupPlugin(SchedulerPlugin):
    """Takes a parcel back when its client goes, since a killed client cannot ask for that."""

    def __init__(self, parcel: str, client: str) -> None:
        self._parcel, self._client = parcel, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            take_back(self._parcel, scheduler)


def take_back(parcel: str, dask_scheduler: Scheduler) -> None:
    """Remove a parcel and its janitor, without waiting for the workers to answer."""
    if parcel in dask_scheduler.plugins:
        dask_scheduler.remove_plugin(parcel)
    if parcel in dask_scheduler.worker_plugins:
        dask_scheduler.loop.add_callback(dask_scheduler.unregister_worker_plugin, None, parcel)


def run_task(number: int, parcel: str) -> "TaskResult":
    carried = get_worker().plugins[parcel]
    assert isinstance(carried, PlanPlugin)
    return carried.run(number)
