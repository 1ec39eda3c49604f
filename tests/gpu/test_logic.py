"""The GPU form's logic, in steps few enough for the simulator. It also runs on a card."""

import csv
import json
import sys

import numpy as np
import pytest
from gpus import SERVED, SIMULATED, TASKS, assert_agree, own_features, own_task
from numpy.testing import assert_allclose, assert_array_equal
from toys import assert_same_state, assert_unchanged, snapshot

import rankone
from rankone.experiments.cli import main

pytestmark = pytest.mark.card
if SIMULATED:
    sys.setswitchinterval(1e-4)  # The simulator's barriers wait on a thread that spins.


def pair(learner, task, **keywords):
    return (learner(task, **{"runs": 2, "seed": 4} | keywords) for _ in "ab")


@pytest.fixture
def teams(monkeypatch):
    """Choose the threads for each run, and the shared memory that there is."""

    def choose(threads, room=48 * 1024):
        monkeypatch.setattr("rankone.kernels.cuda.program.team_for", lambda job: threads)
        monkeypatch.setattr("rankone.kernels.cuda.card.shared_bytes", lambda: room)

    return choose


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("learner", SERVED)
def test_each_learner_goes_on_from_the_cpu_as_the_cpu_would(learner, task):
    gpu, cpu = pair(learner, rankone.make(task, limit=51), runs=1)
    gpu.learn(steps=49)
    gpu.learn(steps=3, device="cuda")
    cpu.learn(steps=52)
    assert_agree(gpu, cpu, 1e-11)


@pytest.mark.parametrize("learner", SERVED)
def test_a_users_task_agrees_for_200_steps(learner):
    gpu, cpu = pair(learner, own_task(), gamma=[0.5, 0.9])
    ours, theirs = (
        gpu.learn(steps=200, device="cuda", record=True),
        cpu.learn(steps=200, record=True),
    )
    assert_agree(gpu, cpu)
    assert_array_equal(ours.lengths, theirs.lengths)
    assert_allclose(ours.returns, theirs.returns, atol=1e-9)
    assert_allclose(ours.transitions[1].actions, theirs.transitions[1].actions, atol=1e-9)


@pytest.mark.parametrize(
    ("learner", "features", "settings", "threads", "room"),
    [
        (rankone.DynaLSTDPA, rankone.RBFGrid.over([-1, -2], [1, 2], [3, 7]), {}, 32, 48 * 1024),
        (rankone.DynaLSTDPA, rankone.RBFGrid.over([-1, -2], [1, 2], [2, 5]), {}, 64, 4096),
        (rankone.OnlineLSPI, own_features(5), {"interval": 2}, 32, 0),
        (rankone.OnlineLSPI, own_features(3), {"evaluator": "lspe"}, 32, 48 * 1024),
        (rankone.CACLA, rankone.RBF(np.linspace([-1, -2], [1, 2], 11), 1.0), {}, 64, 48 * 1024),
    ],
)
def test_a_team_shares_a_run(teams, learner, features, settings, threads, room):
    teams(threads, room)
    gpu, cpu = pair(learner, "pole", runs=1, features=features, **settings)
    gpu.learn(steps=30)
    gpu.learn(steps=2, device="cuda")
    cpu.learn(steps=32)
    assert_agree(gpu, cpu, 1e-11)


def test_a_run_does_not_depend_on_the_batch_or_on_how_it_is_split(monkeypatch):
    from rankone.algorithms.gpu import GPUDriver

    whole, split = pair(rankone.CACLA, own_task(), runs=5)
    alone, shares = rankone.CACLA(own_task(), runs=[3], seed=4), []
    together = whole.learn(episodes=3, device="cuda")
    alone.learn(episodes=1, device="cuda")
    alone.learn(episodes=2, device="cuda")
    monkeypatch.setattr("rankone.kernels.cuda.card.free_bytes", lambda: 9000)
    parts, visit = [], GPUDriver._visit
    monkeypatch.setattr(GPUDriver, "_visit", lambda *given: parts.append(given[2]) or visit(*given))
    apart = split.learn(episodes=3, device="cuda", progress=shares.append)
    assert_same_state(whole.select(3), alone)
    assert_same_state(whole, split)
    assert_array_equal(together.returns, apart.returns)
    assert shares == sorted(shares)
    assert len(parts) > 1
    monkeypatch.setattr("rankone.kernels.cuda.card.free_bytes", lambda: 100)
    with pytest.raises(MemoryError, match="one run takes"):
        split.learn(steps=1, device="cuda")


def test_the_log_grows_while_the_runs_are_away():
    gpu, cpu = pair(rankone.CACLA, own_task(limit=2))
    ours, theirs = gpu.learn(steps=150, device="cuda"), cpu.learn(steps=150)
    assert ours.episodes.min() > 64
    assert_allclose(ours.returns, theirs.returns, atol=1e-9)


def test_it_saves_and_goes_on_with_the_cpu(tmp_path):
    gpu, cpu = pair(rankone.CACLA, "pole")
    gpu.learn(steps=20, device="cuda")
    gpu.save(tmp_path / "agent.npz")
    loaded = rankone.load(tmp_path / "agent.npz")
    loaded.learn(steps=20)
    cpu.learn(steps=40)
    assert_agree(loaded, cpu)
    assert_allclose(loaded.predict([[0.1, 0.2]]), cpu.predict([[0.1, 0.2]]), atol=1e-9)


def test_evaluations_run_there_too_and_change_nothing():
    gpu, cpu = pair(rankone.CACLA, own_task())
    how = {"steps": 20, "evaluate_every": 10, "evaluate_episodes": 2}
    ours, theirs = gpu.learn(**how, device="cuda"), cpu.learn(**how)
    assert_allclose(ours.evaluations.returns, theirs.evaluations.returns, atol=1e-9)
    before, starts = snapshot(gpu), [[0.5], [-0.9]]
    scores = gpu.evaluate(starts=starts, device="cuda").returns
    assert_allclose(scores, cpu.evaluate(starts=starts).returns, atol=1e-9)
    assert_unchanged(gpu, before)


def test_ctrl_c_keeps_what_was_learned():
    def interrupt(share):
        if share:
            raise KeyboardInterrupt

    gpu, cpu = pair(rankone.CACLA, own_task())
    with pytest.raises(KeyboardInterrupt):
        gpu.learn(steps=10**9, device="cuda", progress=interrupt)
    assert gpu.history.steps.tolist() == gpu.samples.tolist() != [0, 0]
    cpu.learn(steps=int(gpu.samples[0]))
    assert_agree(gpu, cpu)


def test_an_error_in_the_task_leaves_the_agent_as_it_was():
    agent = rankone.CACLA(own_task(risk=0.01), runs=3)
    before = snapshot(agent)
    # The simulator passes the task's own error on.
    with pytest.raises(ValueError if SIMULATED else rankone.DeviceError):
        agent.learn(steps=5000, device="cuda")
    assert_unchanged(agent, before)
    assert not agent.history.episodes.any()


def test_a_run_with_bad_input_stops_alone():
    gpu, cpu = pair(rankone.CACLA, own_task(loss=0.02), runs=4)
    for agent, device in (gpu, "cuda"), (cpu, "cpu"):
        with pytest.warns(RuntimeWarning, match="not finite"):
            agent.learn(steps=30, device=device)
    assert 0 < gpu.diverged.sum() < 4
    assert_agree(gpu, cpu)


def test_the_train_command(tmp_path):
    for device in "cpu", "cuda":
        words = f"train pole --algorithm cacla --runs 2 --episodes 2 --limit 4 --device {device}"
        assert main([*words.split(), "--out", str(tmp_path / device)]) == 0
    cpu, gpu = (
        json.loads((tmp_path / name / "summary.json").read_text()) for name in ("cpu", "cuda")
    )
    assert (gpu["device"], gpu["steps"]) == ("cuda", cpu["steps"])
    assert gpu["noise_free_return"] == cpu["noise_free_return"]


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_sweep_gives_each_run_its_own_settings_and_task(tmp_path, monkeypatch, on_dask):
    from distributed import Client

    from rankone.algorithms.gpu import GPUDriver

    def returns(name):
        with (tmp_path / name / "episodes.csv").open() as file:
            return [float(row["return"]) for row in csv.DictReader(file)]

    visits, run = [], GPUDriver.run
    monkeypatch.setattr(
        GPUDriver, "run", lambda *given: visits.append(given[1].runs) or run(*given)
    )
    grid = {"algorithm": ["cacla"], "gamma": [0.5, 0.9], "dt": [0.005, 0.02]}
    spec = {"task": "pendulum", "runs": 1, "episodes": 1, "settings": {"limit": 4}, "grid": grid}
    rankone.sweep(spec, tmp_path / "cpu", report=False)
    if on_dask:
        with Client(
            processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None
        ) as dask:
            rankone.sweep(spec, tmp_path / "gpu", device="cuda", scheduler=dask, report=False)
    else:
        rankone.sweep(spec, tmp_path / "gpu", device="cuda", report=False)
    assert set(visits) == {4}
    assert_allclose(returns("gpu"), returns("cpu"), rtol=1e-9)
    with pytest.raises(FileExistsError, match="device was cpu, not cuda"):
        rankone.sweep(spec, tmp_path / "cpu", device="cuda")
