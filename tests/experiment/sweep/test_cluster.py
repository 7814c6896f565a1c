"""A real Dask scheduler and worker processes, every port on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

import knnexp
from knnexp.experiment.sweep.dask import client as cluster_module
from tests.experiment.sweep.commands import (
    FOLDS,
    arguments,
    ending,
    fits,
    forget_fits,
    lay_out,
    saved_tasks,
    scores,
    start,
    table,
    unbroken_scores,
    until,
)

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
PLAIN = {
    "dataset": {"target": "y"},
    "k": "1..9",
    "metrics": "euclidean",
    "scalers": "standard",
    "votes": "majority",
    "validation": "kfold",
}
SOFT = """
import knnexp

def soft_gap(a, b):
    return abs(a - b) / (1 + abs(a) + abs(b))

@knnexp.hookimpl
def knnexp_metrics():
    return [knnexp.Metric("soft_gap", per_feature=soft_gap)]
"""


class Cluster(ExitStack):
    """Its processes run in a folder of their own, from which no plugin can be imported."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, {}

    def __enter__(self):
        card = self.folder / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", card)
        until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        self.address = json.loads(card.read_text())["address"]
        self.client = self.enter_context(Client(self.address, set_as_default=False, timeout=4))
        return self

    def add_workers(self, count):
        for _ in range(count):
            worker = self._dask("worker", self.address, "--nthreads", "1", "--no-nanny")
            self.workers[worker.pid] = worker
        until(lambda: len(self.client.nthreads()) == len(self.workers))

    def kill_worker(self, pid):
        self.workers.pop(pid).kill()

    def parcels(self):
        def names(dask_scheduler):
            return [*dask_scheduler.plugins, *dask_scheduler.worker_plugins]

        on_workers = self.client.run(lambda dask_worker: list(dask_worker.plugins)).values()
        lists = [self.client.run_on_scheduler(names), *on_workers]
        return [name for names in lists for name in names if name.startswith("knnexp")]

    def _dask(self, *words):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *LOOPBACK],
            cwd=self.folder,
            env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)},
            stderr=subprocess.DEVNULL,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        running.add_workers(2)
        yield running


@pytest.fixture
def local(write):
    lay_out(write)
    yield unbroken_scores()
    Path("hold").unlink(missing_ok=True)


def test_a_run_outlives_a_worker_and_a_late_one_joins_in(cluster, local, cli, write):
    write("soft.py", SOFT)
    soft = "--plugin", "soft.py", "--set", "metrics=soft_gap"
    cli(*arguments("local-soft", *soft))
    forget_fits()
    write("hold", "4")
    process = start(*arguments("out", "--scheduler", cluster.address, *soft))
    until(lambda: len(fits()) == 5)  # both workers are held up in a task
    assert set(fits()) - {process.pid} == set(cluster.workers)
    Path("soft.py").unlink()
    Path("watched.py").unlink()
    cluster.kill_worker(fits()[-1])
    cluster.add_workers(1)
    until(lambda: set(cluster.workers) <= set(fits()))
    Path("hold").unlink()
    assert ending(process)[0] == 0
    assert scores("out") == scores("local-soft") != local
    until(lambda: not cluster.parcels())


def test_a_killed_client_leaves_nothing_behind_and_threads_can_go_on(cluster, local, cli, write):
    write("hold", "5")
    process = start(*arguments("out", "--scheduler", cluster.address))
    until(lambda: len(fits()) == 6 and len(saved_tasks("out")) >= 3)
    assert cluster.parcels()
    process.kill()
    ending(process)
    until(lambda: not cluster.parcels())
    Path("hold").unlink()
    done = len(saved_tasks("out"))
    cli(*arguments("out"))
    assert fits().count(os.getpid()) == FOLDS - done
    assert scores("out") == local


def test_a_client_takes_components_as_objects_and_stays_open(cluster):
    config = PLAIN | {"votes": knnexp.Vote("soft", weights=lambda distances: np.exp(-distances))}
    there = knnexp.run(config, data=table(), client=cluster.client)
    assert there.scores.equals(knnexp.run(config, data=table()).scores)
    until(lambda: not cluster.parcels())
    assert not cluster.client.futures


def test_one_search_is_shared_out_in_blocks(cluster):
    config, totals = PLAIN | {"validation": "holdout", "scalers": "pca"}, []
    data = table(4000, 300)
    there = knnexp.run(
        config, data=data, client=cluster.client, progress=lambda *told: totals.append(told[2])
    )
    assert totals[0] > 1
    assert there.scores.equals(knnexp.run(config, data=data).scores)


def test_a_plugins_error_reads_as_it_does_locally(cluster, cli, write):
    lay_out(write)
    write("watched.py", Path("watched.py").read_text().replace("rows / spread", "1 / 0"))
    here = cli(*arguments("out"), status=2).err
    there = cli(*arguments("out", "--scheduler", cluster.address), status=2).err
    assert "ZeroDivisionError" in here
    assert there.partition("Error: ")[2] == here.partition("Error: ")[2]


def test_a_module_that_the_workers_lack_is_named(cluster, write, monkeypatch):
    write("only_here.py", "")
    monkeypatch.syspath_prepend(Path.cwd())
    plugin = write("soft.py", "import only_here\n" + SOFT)
    with pytest.raises(knnexp.KnnexpError, match=r"(?s)'only_here'.*must be on each worker"):
        knnexp.run(
            PLAIN | {"metrics": "soft_gap"}, data=table(), plugins=plugin, client=cluster.client
        )


@pytest.mark.parametrize(
    ("name", "other", "message"),
    [
        ("VERSION", "99.0", f"has knnexp {knnexp.__version__}, and this .* knnexp 99.0"),
        ("code_versions", lambda _: {"knnexp": "edited"}, "has another version of knnexp"),
    ],
)
def test_another_version_is_refused(name, other, message, cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, name, other)
    with pytest.raises(knnexp.KnnexpError, match=message):
        knnexp.run(PLAIN, data=table(), client=cluster.address)


def test_a_scheduler_with_no_worker_or_that_dies_is_named(tmp_path_factory, write, monkeypatch):
    monkeypatch.setattr(cluster_module, "FIRST_WORKER_SECONDS", 0.2)
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 2)
    with Cluster(tmp_path_factory.mktemp("doomed")) as doomed:
        with pytest.raises(knnexp.KnnexpError, match=f"dask worker {doomed.address}"):
            knnexp.run(PLAIN, data=table(), client=doomed.client)
        doomed.add_workers(1)
        doomed.client.close()
        with pytest.raises(knnexp.KnnexpError, match="client is closed"):
            knnexp.run(PLAIN, data=table(), client=doomed.client)

        def kill_it_midway(_name, done, _all):
            if done:
                doomed.scheduler.kill()
                doomed.scheduler.wait()

        with pytest.raises(knnexp.KnnexpError, match=f"{doomed.address} is gone"):
            knnexp.run(PLAIN, data=table(), client=doomed.address, progress=kill_it_midway)


@pytest.mark.parametrize("listens", [False, True], ids=["nothing listens", "nothing is said"])
def test_an_address_with_no_scheduler_is_named(listens, cli, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        if listens:
            unused.listen()
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        said = cli("run", "foods", "--scheduler", address, status=2).err
    assert f"No Dask scheduler answers at {address}" in said


def test_the_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "knnexp.experiment.sweep.dask.client")
    assert "knnexp[dask]" in cli("run", "foods", "--scheduler", "unused", status=2).err
