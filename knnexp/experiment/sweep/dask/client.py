"""A plan's tasks on a Dask cluster, which does all the scheduling and retrying."""

import asyncio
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
        SAME_CODE,
        CleanupPlugin,
        PlanPlugin,
        run_task,
        take_back,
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
    """Each task's number and result, as it ends. `cluster` is a client or an address."""
    if not numbers:
        return
    with _connected(cluster) as client, _in_plain_words(client):
        _await_worker(client, FIRST_WORKER_SECONDS)
        _check_installed(client)
        with _delivered(plan, client) as parcel:
            for number, result in _results(client, parcel, numbers):
                save(number, result)
                yield number, result


@contextmanager
def _connected(cluster: Any) -> Iterator[Client]:
    """The caller's own client stays open."""
    if isinstance(cluster, Client):
        if cluster.status != "running":
            raise KnnexpError(f"The Dask client is {cluster.status}. Pass one that is connected.")
        yield cluster
        return
    if not isinstance(cluster, str):
        raise KnnexpError(f"`client` is a Dask client or a scheduler's address, not {cluster!r}.")
    with ThreadPoolExecutor(1) as apart:  # a notebook's own thread already has an event loop
        is_scheduler = apart.submit(asyncio.run, _is_scheduler(cluster)).result()
    if not is_scheduler:
        raise KnnexpError(
            f"No Dask scheduler answers at {cluster}. Start one with `dask scheduler`, and give "
            "the address that it prints, such as tcp://127.0.0.1:8786, not its dashboard's."
        )
    with Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        yield client


async def _is_scheduler(address: str) -> bool:
    """A client would wait for ever on a port that accepts it and says nothing."""
    credentials = Security().get_connection_args("client")
    with suppress(Exception):  # another kind of server may answer with anything
        async with (
            asyncio.timeout(CONNECT_SECONDS),
            rpc(address, connection_args=credentials) as at,
        ):
            return "workers" in await at.identity()
    return False


@contextmanager
def _in_plain_words(client: Client) -> Iterator[None]:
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


def _await_worker(client: Client, seconds: float) -> None:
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
    def installed() -> str:  # a local function is sent whole, so it runs where knnexp is absent
        try:
            import knnexp
        except ImportError:
            return "no knnexp"
        return f"knnexp {knnexp.__version__}"

    found = {f"worker {at}": has for at, has in client.run(installed, on_error="ignore").items()}
    for host, has in {"scheduler": client.run_on_scheduler(installed), **found}.items():
        if has != f"knnexp {VERSION}":
            raise KnnexpError(
                f"The Dask {host} has {has}, and this process has knnexp {VERSION}. {SAME_CODE}"
            )


@contextmanager
def _delivered(plan: Plan, client: Client) -> Iterator[str]:
    """The name under which every worker holds the plan."""
    name = f"knnexp-{uuid.uuid4().hex}"
    try:
        parcel = PlanPlugin(dumps(plan), code_versions(plan))
    except (TypeError, PicklingError) as error:
        raise KnnexpError(
            f"A component cannot be sent to Dask: {error}. Put it in a plugin file."
        ) from None
    try:
        client.register_plugin(CleanupPlugin(name, client.id), name=name)
        client.register_plugin(parcel, name=name)
        yield name
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.run_on_scheduler(take_back, name)


def _results(
    client: Client, parcel: str, numbers: Sequence[int]
) -> Iterator[tuple[int, TaskResult]]:
    futures = client.map(run_task, numbers, key=[(parcel, n) for n in numbers], parcel=parcel)
    left = dict(zip(futures, numbers, strict=True))
    ended: SimpleQueue[Future[TaskResult]] = SimpleQueue()
    try:
        for future in futures:
            future.add_done_callback(ended.put)
        while left:
            try:
                future = ended.get(timeout=1)
            except Empty:
                _await_worker(client, NEXT_WORKER_SECONDS)
                continue
            result = future.result()
            future.release()
            yield left.pop(future), result
    finally:
        for future in left:
            future.release()
