"""A plan's tasks on a Dask cluster, which does all the scheduling and retrying."""

import asyncio
import importlib
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pickle import PicklingError
from queue import Empty, SimpleQueue
from typing import Any

from knnexp.experiment.sweep.code_version import code_versions
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.task_result import TaskResult
from knnexp.messages import KnnexpError
from knnexp.utils.version import VERSION

try:
    from distributed import Client, Future, KilledWorker, Security, rpc
    from distributed.protocol.pickle import dumps

    from knnexp.experiment.sweep.dask.plugins import (
        SAME_CODE_HINT,
        CleanupPlugin,
        PlanPlugin,
        remove_plan,
        run_task,
    )
except ModuleNotFoundError as error:
    raise KnnexpError(
        f"Running on a cluster needs Dask, and '{error.name}' is not installed. "
        "Install it with `pip install 'knnexp[dask]'`."
    ) from None

CONNECT_SECONDS = 4
FIRST_WORKER_SECONDS = 5
NEXT_WORKER_SECONDS = 30  # time for the last worker to be restarted


def on_cluster(
    plan: Plan, numbers: Sequence[int], cluster: Any, save: Callable[[int, TaskResult], None]
) -> Iterator[tuple[int, TaskResult]]:
    """Run a plan's tasks on a cluster, and yield each one's number and result as it ends.

    `cluster` is a Dask client or a scheduler's address.
    """
    if not numbers:
        return
    with _connected(cluster) as client, _explaining_errors(client):
        _wait_for_worker(client, FIRST_WORKER_SECONDS)
        _check_installed(client)
        with _plan_on_workers(plan, client) as plan_name:
            for number, task_result in _run_tasks(client, plan_name, numbers):
                save(number, task_result)
                yield number, task_result


@contextmanager
def _connected(cluster: Any) -> Iterator[Client]:
    """Yield a connected client. One that the caller passed in is left open afterwards."""
    if isinstance(cluster, Client):
        if cluster.status != "running":
            raise KnnexpError(f"The Dask client is {cluster.status}. Pass one that is connected.")
        yield cluster
        return
    if not isinstance(cluster, str):
        raise KnnexpError(f"`client` is a Dask client or a scheduler's address, not {cluster!r}.")
    with ThreadPoolExecutor(1) as other_thread:  # a notebook's thread already has an event loop
        is_scheduler = other_thread.submit(asyncio.run, _is_scheduler(cluster)).result()
    if not is_scheduler:
        raise KnnexpError(
            f"No Dask scheduler answers at {cluster}. Start one with `dask scheduler`, and give "
            "the address that it prints, such as tcp://127.0.0.1:8786, not its dashboard's."
        )
    with Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        yield client


async def _is_scheduler(address: str) -> bool:
    """Ask whether a Dask scheduler listens at the address, with a time limit.

    A client would wait for ever on a port that accepts it and then says nothing.
    """
    credentials = Security().get_connection_args("client")
    with suppress(Exception):  # another kind of server may answer with anything
        async with (
            asyncio.timeout(CONNECT_SECONDS),
            rpc(address, connection_args=credentials) as server,
        ):
            return "workers" in await server.identity()
    return False


@contextmanager
def _explaining_errors(client: Client) -> Iterator[None]:
    """Turn Dask's errors into messages that say what to do."""
    address = client.scheduler.address  # type: ignore[union-attr]
    try:
        yield
    except KilledWorker:
        raise KnnexpError(
            "One task ended every Dask worker that tried it. Give the workers more memory "
            "(--dry-run has an estimate), or look in their logs for a plugin that crashes."
        ) from None
    except (OSError, CancelledError):
        raise KnnexpError(
            f"The Dask scheduler at {address} is gone, or has dropped the run. Once it is back, "
            "run the experiment again."
        ) from None


def _wait_for_worker(client: Client, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while client.status == "running" and not client.nthreads():
        if time.monotonic() > deadline:
            address = client.scheduler.address  # type: ignore[union-attr]
            raise KnnexpError(
                f"The Dask scheduler at {address} has had no worker for {seconds:g} seconds. "
                f"Start one with `dask worker {address}`, and run the experiment again."
            )
        time.sleep(0.1)


def _check_installed(client: Client) -> None:
    """Check that the scheduler and every worker have this version of knnexp."""

    # A local function is sent with its code, so it runs even where knnexp is not installed.
    def installed_version() -> str:
        try:
            package = importlib.import_module("knnexp")
        except ImportError:
            return "no knnexp"
        return f"knnexp {package.__version__}"

    worker_versions = client.run(installed_version, on_error="ignore")
    version_by_host = {"scheduler": client.run_on_scheduler(installed_version)}
    for address, version in worker_versions.items():
        version_by_host[f"worker {address}"] = version
    for host, version in version_by_host.items():
        if version != f"knnexp {VERSION}":
            raise KnnexpError(
                f"The Dask {host} has {version}, and this process has knnexp {VERSION}. "
                f"{SAME_CODE_HINT}"
            )


@contextmanager
def _plan_on_workers(plan: Plan, client: Client) -> Iterator[str]:
    """Send the plan to every worker, yield the name that they hold it under, and then remove it."""
    name = f"knnexp-{uuid.uuid4().hex}"
    try:
        plan_plugin = PlanPlugin(dumps(plan), code_versions(plan))
    except (TypeError, PicklingError) as error:
        raise KnnexpError(
            f"A component cannot be sent to Dask: {error}. Put it in a plugin file."
        ) from None
    try:
        client.register_plugin(CleanupPlugin(name, client.id), name=name)
        client.register_plugin(plan_plugin, name=name)
        yield name
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.run_on_scheduler(remove_plan, name)


def _run_tasks(
    client: Client, plan_name: str, numbers: Sequence[int]
) -> Iterator[tuple[int, TaskResult]]:
    """Submit the tasks, and yield their numbers and results in the order in which they end."""
    task_keys = [(plan_name, number) for number in numbers]
    futures = client.map(run_task, numbers, key=task_keys, plan_name=plan_name)
    pending = dict(zip(futures, numbers, strict=True))
    finished: SimpleQueue[Future[TaskResult]] = SimpleQueue()
    try:
        for future in futures:
            future.add_done_callback(finished.put)
        while pending:
            try:
                future = finished.get(timeout=1)
            except Empty:
                _wait_for_worker(client, NEXT_WORKER_SECONDS)
                continue
            task_result = future.result()
            future.release()
            yield pending.pop(future), task_result
    finally:
        for future in pending:
            future.release()
