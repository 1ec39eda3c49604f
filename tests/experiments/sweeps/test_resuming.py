import errno
import subprocess
import sys

import numpy as np
import pytest
from sweeping import OWN_TASK, tables, wait_for

import rankone
from rankone.experiments.sweeps import plan, store

SPEC = {"task": "maze", "runs": 3, "steps": 400, "grid": {"lam": [0.1, 0.5]}}


def sweep(folder, overwrite=False, **changes):
    return rankone.sweep(SPEC | changes, folder, report=False, overwrite=overwrite)


def test_more_runs_and_values_run_only_what_is_new(tmp_path):
    grown = {"runs": 4, "grid": {"lam": [0.9, 0.5, 0.1], "task.stride": [0.2, 0.3]}}
    assert [sweep(tmp_path / "a", **spec).ran for spec in ({}, {}, grown)] == [6, 0, 18]
    assert sweep(tmp_path / "b", **grown).ran == 24
    assert tables(tmp_path / "a") == tables(tmp_path / "b")
    assert sweep(tmp_path / "a", **grown, score="final", threshold=-90).ran == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0, not 1"),
        ({"steps": 401}, "steps was 400, not 401"),
        ({"task": "pole"}, "task was maze, not pole"),
        ({"runs": 2}, "3 runs"),
        ({"settings": {"gamma": 0.5}}, "gamma was 0.9.*, not 0.5"),
        ({"settings": {"task.stride": 0.3}}, "stride was 0.2, not 0.3"),
        ({"grid": {"lam": [0.1]}}, "lam was 0.5"),
    ],
)
def test_another_spec_is_refused_unless_asked_for(tmp_path, change, message):
    sweep(tmp_path / "a")
    before = tables(tmp_path / "a")
    with pytest.raises(FileExistsError, match=message):
        sweep(tmp_path / "a", **change)
    assert tables(tmp_path / "a") == before
    sweep(tmp_path / "a", overwrite=True, **change)
    sweep(tmp_path / "b", **change)
    assert tables(tmp_path / "a") == tables(tmp_path / "b")


def test_runs_of_other_code_are_not_mixed(tmp_path, monkeypatch):
    sweep(tmp_path)
    changed = plan.versions() | {"source": "other"}
    monkeypatch.setattr(plan, "versions", lambda: changed)
    with pytest.raises(FileExistsError, match="source was"):
        sweep(tmp_path)
    assert sweep(tmp_path, overwrite=True).ran == 6


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="not empty"):
        sweep(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_edited_task_is_not_mixed_with_its_earlier_runs(tmp_path):
    def task(source):
        exec(source, space := {"__name__": "own"})
        return space["task"]

    assert sweep(tmp_path, task=task(OWN_TASK)).ran == 6
    assert sweep(tmp_path, task=task("# A comment.\n" + OWN_TASK)).ran == 0
    with pytest.raises(FileExistsError, match="edited"):
        sweep(tmp_path, task=task(OWN_TASK.replace("COST = 1.0", "COST = 2.0")))


def test_it_goes_on_after_a_full_disk_and_after_damage(tmp_path, monkeypatch):
    sweep(tmp_path / "whole")
    savez, files = np.savez, []

    def fill_up(file, **arrays):
        if files:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        files.append(savez(file, **arrays))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "savez", fill_up)
        patch.setattr(store, "_SAVE_EVERY", -1.0)
        sweep(tmp_path / "a")
    (saved,) = (tmp_path / "a/runs").iterdir()
    assert 0 < sweep(tmp_path / "a").ran < 6
    assert tables(tmp_path / "a") == tables(tmp_path / "whole")
    saved.write_bytes(b"rot")
    with pytest.warns(UserWarning, match="damaged"):
        assert 0 < sweep(tmp_path / "a").ran < 6
    assert tables(tmp_path / "a") == tables(tmp_path / "whole")


def test_one_writer_at_a_time_and_a_killed_one_loses_nothing(tmp_path):
    # It hangs once it has saved something, so that the kill comes in mid-sweep on any machine.
    code = f"""
import pathlib, time, rankone
from rankone.experiments.sweeps import store
add = store.Store.add
store.Store.add = lambda self, *a: (add(self, *a), self.save(now=True), time.sleep(600))
rankone.sweep({SPEC}, "a", threads=1)
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as first:
        try:
            wait_for(lambda: list(tmp_path.glob("a/runs/[!.]*.npz")))
            with pytest.raises(OSError, match="another sweep"):
                sweep(tmp_path / "a")
        finally:
            first.kill()
    assert sweep(tmp_path / "a").ran == 5
    sweep(tmp_path / "whole")
    assert tables(tmp_path / "a") == tables(tmp_path / "whole")


def test_ctrl_c_stops_runs_that_would_take_hours(tmp_path):
    def interrupt(done):
        if done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rankone.sweep(SPEC | {"steps": 10**11}, tmp_path, progress=interrupt)
    assert sweep(tmp_path).ran == 6  # Nothing had finished, so the folder is free.
