"""A real scheduler and worker processes, on the loopback address."""

import contextlib
import json
import subprocess
import sys

import distributed
import pytest
from sweeping import OWN_TASK, tables, wait_for

import rankone
from rankone.experiments.cli import main
from rankone.experiments.sweeps import cluster


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """(a client, each worker's process by name). The workers cannot import the tests' files."""
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"
    with contextlib.ExitStack() as stack:

        def start(role, *arguments):
            line = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--no-dashboard"]
            line += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file, *arguments]
            process = stack.enter_context(subprocess.Popen(line, cwd=folder))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        own = "--no-nanny", "--nthreads", "1", "--local-directory", folder
        workers = {name: start("worker", *own, "--name", name) for name in "ab"}
        address = json.loads(file.read_text())["address"]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client, workers


def test_a_users_task_runs_on_workers_that_lack_its_module(dask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "only_here.py").write_text(OWN_TASK)
    text = "task = 'only_here:task'\nepisodes = 9\n[grid]\ntask.gain = [0.1, 0.3]\nlam = [0, 1]"
    (tmp_path / "spec.toml").write_text(text)
    address = dask[0].scheduler.address
    assert main(["sweep", "spec.toml", "--out", "there", "--scheduler", address]) == 0
    rankone.sweep("spec.toml", "here", report=False)
    assert tables(tmp_path / "there") == tables(tmp_path / "here")


def test_workers_with_other_versions_are_refused(dask, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "versions", lambda: {"rankone": "0.0.0"})
    with pytest.raises(ValueError, match="a worker has"):
        rankone.sweep({"task": "pole", "steps": 5}, tmp_path, scheduler=dask[0])


def test_a_worker_is_killed_in_mid_sweep(dask, tmp_path):
    client, workers = dask
    spec = {"task": "pole", "runs": 40, "steps": 8000, "grid": {"lam": [0, 0.3, 0.6, 0.9]}}
    killed_at = []

    def kill_a_busy_worker(done):
        if not killed_at and (busy := [at for at, tasks in client.processing().items() if tasks]):
            workers[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
            killed_at.append(done)

    there = rankone.sweep(
        spec, tmp_path / "there", scheduler=client, report=False, progress=kill_a_busy_worker
    )
    assert killed_at[0] < 1
    assert len(client.nthreads()) == 1
    assert tables(there.folder) == tables(
        rankone.sweep(spec, tmp_path / "here", report=False).folder
    )
