"""All that can be checked of the GPU form on any machine: the simulator, the compiler, the refusals."""

import importlib.util
import itertools
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from gpus import SERVED, TASKS, needs_extra, own_features, own_task
from gymnasium.spaces import Box
from toys import assert_unchanged, snapshot

import rankone
from rankone.experiments.cli import main
from rankone.experiments.sweeps.gpus import claim

H100_SHARED = 232_448


@needs_extra
@pytest.mark.parametrize("words", ["team", "not team"])
def test_the_logic_holds_in_the_simulator(words):
    command = sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("test_logic.py")
    done = subprocess.run(
        [*command, "-k", words],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]
    assert "skipped" not in done.stdout


@pytest.fixture
def compiled(monkeypatch):
    """compiled(agent) -> (its program, the PTX for an H100)."""
    from numba import cuda

    from rankone.algorithms.gpu import program_for
    from rankone.kernels.cuda.source import SIGNATURE

    device = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)

    def compile_for(agent):
        job = agent.rollout(steps=1).pinned.job
        program = program_for(job, agent.problem.task, agent.features, H100_SHARED)
        options = {"cc": (9, 0), "launch_bounds": program.block}
        return program, cuda.compile_ptx(program.function, SIGNATURE, **options)[0]

    return compile_for


@needs_extra
@pytest.mark.parametrize(
    ("learner", "task"), [*itertools.product(SERVED, TASKS), (rankone.CACLA, "own")]
)
def test_every_kernel_compiles_to_ptx(compiled, learner, task):
    agent = learner(own_task(), features=own_features(70)) if task == "own" else learner(task)
    program, ptx = compiled(agent)
    assert ".entry" in ptx
    assert ".func" not in ptx  # All of it is inlined, so small arrays can be registers.
    assert ("shfl.sync" in ptx) == ("ld.shared" in ptx) == (program.threads > 1)
    assert ("bar.sync" in ptx) == (program.threads > 32)
    assert program.shared <= H100_SHARED


@needs_extra
@pytest.mark.parametrize(
    ("learner", "task", "threads", "all_inside"),
    [
        (rankone.CACLA, "pole", 1, True),
        (rankone.DynaLSTDPA, "pole", 32, True),
        (rankone.DynaLSTDPA, "robot", 128, True),
        (rankone.DynaLSTDPA, "pendulum", 256, False),
    ],
)
def test_the_team_and_the_memory_follow_from_the_size_alone(learner, task, threads, all_inside):
    from rankone.algorithms.gpu import program_for

    one, many = (
        program_for(a.rollout(steps=n).pinned.job, a.problem.task, a.features, H100_SHARED)
        for n, a in ((1, learner(task)), (999, learner(task, runs=7, gamma=0.5)))
    )
    assert one is many
    assert (one.threads, one.outside == 0) == (threads, all_inside)


@needs_extra
def test_a_task_that_a_gpu_cannot_compile_is_refused_with_the_cause(compiled, monkeypatch):
    def step(state, action, params, rng):
        return np.sort(state)[0], False

    line = Box(-1.0, 1.0, (1,))
    task = rankone.Task(
        reset=lambda s, p, r: None, step=step, observation_space=line, action_space=line
    )
    monkeypatch.setattr("rankone.kernels.cuda.card.trouble", lambda: None)
    monkeypatch.setattr("rankone.kernels.cuda.card.shared_bytes", lambda: H100_SHARED)
    with pytest.raises(rankone.CompileError, match="compile for a GPU: numba cannot do sort"):
        rankone.CACLA(task).learn(steps=1, device="cuda")


def assert_refused(agent, error, message):
    history, before = agent.learn(steps=5), snapshot(agent)
    for call in agent.learn, agent.evaluate:
        with pytest.raises(error, match=message):
            call(1, device="cuda")
    assert_unchanged(agent, before)
    assert agent.history is history


@pytest.mark.parametrize("learner", [rankone.DynaLFAPS, rankone.DynaQ, rankone.DynaLSVI])
def test_other_learners_are_refused(learner):
    assert_refused(learner("pole"), ValueError, f"{learner.__name__} has no GPU form")


def test_a_gymnasium_environment_is_refused():
    assert_refused(rankone.CACLA("CartPole-v1"), ValueError, "CartPole-v1 is not one")


def test_without_the_extra_the_error_names_it(monkeypatch, tmp_path, capsys):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *a: None if name == "numba_cuda" else find(name, *a),
    )
    assert_refused(rankone.CACLA("pole"), rankone.DeviceError, r"not installed.*rankone\[cuda\]")
    spec = tmp_path / "spec.toml"
    spec.write_text('task = "pole"\nruns = 1\nepisodes = 1\n')
    for words in ["train", "pole"], ["sweep", str(spec)]:
        assert main([*words, "--device", "cuda", "--out", str(tmp_path / "out")]) != 0
        assert "rankone[cuda]" in capsys.readouterr().err
        assert not (tmp_path / "out").exists()


@needs_extra
def test_without_a_card_the_error_says_so():
    code = "import rankone; rankone.CACLA('pole').learn(1, device='cuda')"
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert 'DeviceError: device="cuda" found no NVIDIA GPU. rankone[cuda] is' in done.stderr


def test_a_sweep_of_a_learner_without_a_gpu_form_is_refused_before_any_work(tmp_path):
    spec = {"task": "pole", "runs": 1, "episodes": 1, "grid": {"algorithm": ["cacla", "dyna-q"]}}
    with pytest.raises(ValueError, match="DynaQ has no GPU form"):
        rankone.sweep(spec, tmp_path / "out", device="cuda")
    assert not (tmp_path / "out").exists()


def test_each_worker_claims_a_gpu_of_its_own(tmp_path):
    claims = [
        claim(names, tmp_path) for names in (["a", "b", "c"], ["a", "b", "c"], ["b", "c", "a"])
    ]
    assert [index for index, _ in claims] == [0, 1, 1]
    assert claim(["a", "b", "c"], tmp_path)[1] is None  # A fourth worker shares.
    claims[1][1].release()
    assert claim(["a", "b", "c"], tmp_path)[0] == 1
