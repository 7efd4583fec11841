"""A real Dask cluster on loopback."""

import contextlib
import io
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from rich_models import KEYS

import binomia as bn
from binomia import workers


@pytest.fixture(scope="module")
def client():
    bn.simulate("sir", runs=1)  # so that the workers find the kernel compiled
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_the_command_line_gives_the_local_result(client, cli):
    command = ["sweep", "sir", "--vary", "b=0.1:0.5:0.1", "--set", "a=beta(50, 1e5)", "--runs", 5000, "--seed", 1]
    status, out, _ = cli(*command, "--scheduler", client.scheduler.address)
    assert (status, out) == cli(*command)[:2]
    assert len(pd.read_csv(io.StringIO(out))) == 30


@pytest.mark.filterwarnings("ignore:.*still going")
def test_noise_series_and_delays_reach_the_workers(client):
    model = bn.Model(**KEYS).replace(walk="half_normal(R / 50)")
    call = {"model": model, "vary": {"lag": [2, 4], "R": [1, 2]}, "until": "2020-03-12", "runs": 50, "rng": 1}
    assert bn.sweep(**call, executor=client.get_executor()).identical(bn.sweep(**call))


def test_a_bad_value_on_a_worker_is_the_same_input_error(client):
    model = bn.Model(compartments={"A": 5}, flows={"x": {"from": "A", "probability": "t / 2"}})
    with pytest.raises(bn.InputError, match="flow 'x' at time 3"):
        bn.sweep(model, {}, executor=client.get_executor())


@pytest.mark.filterwarnings("ignore:.*still going")
def test_one_cell_spreads_over_workers_and_survives_the_death_of_one(client):
    call = {"model": "sis", "vary": {}, "until": 300, "runs": 130_000, "rng": 1}
    victim, executor, finished, killed = (
        min(client.run(os.getpid).values()),
        client.get_executor(),
        [],
        threading.Event(),
    )
    submit = executor.submit

    def kill_after_five(_):
        finished.append(killed.is_set())
        if len(finished) == 5:
            os.kill(victim, signal.SIGKILL)
            killed.set()

    def watched(*arguments):
        (future := submit(*arguments)).add_done_callback(kill_after_five)
        return future

    executor.submit = watched
    assert bn.sweep(**call, executor=executor).identical(bn.sweep(**call))
    assert sum(finished) > 20


SCHEDULER_AND_WORKER = """
import time, distributed
cluster = distributed.LocalCluster(
    n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1",
    dashboard_address="127.0.0.1:0",
)
print(cluster.scheduler_address, flush=True)
time.sleep(120)
"""
# Dask tries to reconnect for as long as it would try to connect.
IMPATIENT_CLI = """
import runpy, binomia.cli.cluster
binomia.cli.cluster._SECONDS_TO_CONNECT = 3
runpy.run_module("binomia", run_name="__main__")
"""


def saved_pieces(path):
    if not path.exists():
        return 0
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM pieces").fetchone()[0]


@pytest.mark.slow
def test_a_lost_scheduler_gets_one_message_and_finished_work_is_kept(tmp_path, cli):
    command = ["sweep", "sis", "--vary", "I=1:60:1", "--until", "300", "--runs", "10000", "--seed", "1"]
    saving, pipes = ["--checkpoint", path := tmp_path / "work"], {"stdout": subprocess.PIPE, "text": True}
    expected = cli(*command)[1]
    with contextlib.ExitStack() as running:
        cluster = running.enter_context(subprocess.Popen([sys.executable, "-c", SCHEDULER_AND_WORKER], **pipes))
        running.callback(cluster.kill)
        address = cluster.stdout.readline().strip()
        remote = [sys.executable, "-c", IMPATIENT_CLI, *command, *saving, "--scheduler", address]
        sweep = running.enter_context(subprocess.Popen(remote, stderr=subprocess.PIPE, **pipes))
        running.callback(sweep.kill)
        while sweep.poll() is None and not saved_pieces(path):
            time.sleep(0.02)
        cluster.kill()
        out, err = sweep.communicate(timeout=60)
    assert (sweep.returncode, out, err.count("\n")) == (1, "", 1), err
    assert "the scheduler or its workers were lost" in err
    assert saved_pieces(path)
    assert cli(*command, *saving)[1] == expected


def test_a_result_forgotten_by_a_closed_client_is_not_awaited_for_ever():
    def submit(*_):
        executor._client.status = "closed"
        return Future()

    executor = SimpleNamespace(_client=SimpleNamespace(status="running"), submit=submit)
    with pytest.raises(ConnectionError), workers.on_executor(abs, [1], executor) as results:
        list(results)


def test_a_process_pool_that_dies_is_the_same_error():
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with pool, pytest.raises(ConnectionError, match="were lost"), workers.on_executor(os._exit, [1], pool) as results:
        list(results)


def test_a_worker_with_another_version_is_refused(monkeypatch):
    monkeypatch.setattr(workers, "_version", lambda: "2" if threading.current_thread().name == "MainThread" else "1")
    with ThreadPoolExecutor(1) as executor, pytest.raises(bn.InputError, match="a worker has binomia 1, not 2"):
        bn.sweep("sir", {}, executor=executor)
