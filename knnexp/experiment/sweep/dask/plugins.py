"""The code that runs on Dask's workers and scheduler.

It imports the engine only inside a task, so that no event loop waits for that slow import.
"""

import pickle
import threading
from functools import cached_property
from typing import TYPE_CHECKING

from distributed import Scheduler, SchedulerPlugin, WorkerPlugin, get_worker
from distributed import Worker as DaskWorker

from knnexp.messages import KnnexpError, listing

if TYPE_CHECKING:
    from knnexp.experiment.sweep.plan import Plan
    from knnexp.experiment.sweep.task_result import TaskResult
    from knnexp.experiment.sweep.worker import Worker
    from knnexp.utils.arrays import Mask

SAME_CODE_HINT = "Install the same everywhere, and restart whatever was started before the change."


class PlanPlugin(WorkerPlugin):
    """Carries a plan to each worker once, also to those that join later."""

    def __init__(self, plan: bytes, versions: dict[str, str]) -> None:
        self._pickled_plan = plan
        self._versions = versions

    def setup(self, worker: DaskWorker) -> None:
        """Create, on the worker, the state that cannot be pickled."""
        self._address = worker.address
        self._loading_lock = threading.Lock()
        self._stop_flags: list[Mask] = []
        self._is_wanted = True

    def teardown(self, worker: DaskWorker) -> None:
        """Stop the running tasks by their flags, since Dask itself cannot interrupt a task."""
        self._is_wanted = False
        for flag in self._stop_flags:
            flag[0] = True

    def run(self, number: int) -> "TaskResult":
        """Run one of the plan's tasks, in a thread that `teardown` can stop."""
        from threadpoolctl import threadpool_limits

        from knnexp.utils.threads import in_threads, stop_flag

        with self._loading_lock:
            plan, worker = self._plan_and_worker
        # As in a local run. It is not undone, since another run's task may be under way here.
        threadpool_limits(1)

        def run_stoppably(number: int) -> "TaskResult":
            flag = stop_flag()
            self._stop_flags.append(flag)
            if not self._is_wanted:  # `teardown` came before this flag was listed
                flag[0] = True
            return worker.run(plan.tasks[number])

        (task_result,) = in_threads(run_stoppably, [number], 1)
        return task_result

    @cached_property
    def _plan_and_worker(self) -> tuple["Plan", "Worker"]:
        """Unpickle the plan, and check that this worker has the same code as the client."""
        from knnexp.experiment.sweep.code_version import code_versions
        from knnexp.experiment.sweep.worker import Worker

        try:
            plan = pickle.loads(self._pickled_plan)
        except Exception as error:
            raise KnnexpError(
                f"The Dask worker {self._address} cannot load the experiment. {error}\n"
                "Plugin files travel with a run, but what they import must be on each worker."
            ) from None
        mismatches = code_versions(plan).items() ^ self._versions.items()
        differing = sorted({name for name, _ in mismatches})
        if differing:
            raise KnnexpError(
                f"The Dask worker {self._address} has another version of {listing(differing)} "
                f"than this process. {SAME_CODE_HINT}"
            )
        self._pickled_plan = b""  # it holds a copy of the table, which is no longer needed
        return plan, Worker(plan)


class CleanupPlugin(SchedulerPlugin):
    """Removes a plan when its client disconnects, since a killed client cannot ask for that."""

    def __init__(self, plan_name: str, client_id: str) -> None:
        self._plan_name = plan_name
        self._client_id = client_id

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        """Remove the plan if the client that has gone is the one that sent it."""
        if client == self._client_id:
            remove_plan(self._plan_name, scheduler)


def remove_plan(plan_name: str, dask_scheduler: Scheduler) -> None:
    """Remove a plan's two plugins, without waiting for the workers to answer."""
    if plan_name in dask_scheduler.plugins:
        dask_scheduler.remove_plugin(plan_name)
    if plan_name in dask_scheduler.worker_plugins:
        dask_scheduler.loop.add_callback(dask_scheduler.unregister_worker_plugin, None, plan_name)


def run_task(number: int, plan_name: str) -> "TaskResult":
    """Run one task of the plan that this worker holds under `plan_name`."""
    plan_plugin = get_worker().plugins[plan_name]
    assert isinstance(plan_plugin, PlanPlugin)
    return plan_plugin.run(number)
