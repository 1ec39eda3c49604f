"""Loops that are fitted to a layout must give the general loop's bits."""

import dataclasses

import numpy as np
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_array_equal
from toys import assert_same_state

import rankone
from rankone.algorithms import loops
from rankone.experiments.sweeps.batches import _MixedTask
from rankone.kernels import uniform


def assert_same_learning(fitted, general):
    assert fitted._driver.loops._fitted
    for goal in {"steps": 333}, {"episodes": 3}:
        ours, theirs = (agent.learn(**goal, threads=1, record=True) for agent in (fitted, general))
        assert_array_equal(ours.returns, theirs.returns)
        assert_array_equal(ours.transitions[-1].actions, theirs.transitions[-1].actions)
    assert not general._driver.loops._fitted
    assert_same_state(fitted, general)


@pytest.mark.parametrize(
    ("learner", "task", "runs", "grain"),
    [
        (rankone.DynaLSTDPA, "pole", 2, 1),
        (rankone.DynaLSTDPA, "robot", 2, 1),
        (rankone.OnlineLSPI, "pole", 2, 1),
        (rankone.DynaLFAPS, "maze", 2, 1),
        (rankone.CACLA, "pole", 11, loops.GROUP),
        (rankone.CACLA, "maze", 5, loops.GROUP),
        (rankone.DynaQ, "pole", 9, loops.GROUP),
    ],
)
def test_a_fitted_loop_changes_no_bit(learner, task, runs, grain):
    gamma = np.linspace(0.8, 0.95, runs).tolist()
    fitted, general = (learner(rankone.make(task, limit=60), runs=runs, gamma=gamma) for _ in "ab")
    assert_same_learning(fitted.compile(threads=1), general)
    assert fitted._driver.loops.grain == grain


def test_runs_in_a_group_keep_their_own_task_parameters():
    records = np.hstack([rankone.make("pole", noise=5.0 * i).record for i in range(6)])
    task = _MixedTask(**rankone.make("pole", limit=60).__getstate__(), records=records)
    assert_same_learning(rankone.CACLA(task, runs=6).compile(1), rankone.CACLA(task, runs=6))


def test_an_error_in_one_run_leaves_its_group_between_steps():
    def reset(state, params, rng):
        state[0] = 0.0

    def step(state, action, params, rng):
        if uniform(rng, 0.0, 1.0) < 0.01:
            raise ValueError("jammed")
        state[0] += 1.0
        return 0.0, False

    spaces = {"observation_space": Box(0.0, 1e3, (1,)), "action_space": Box(-1.0, 1.0, (1,))}
    agent = rankone.CACLA(rankone.Task(reset=reset, step=step, **spaces), runs=8).compile(1)
    with pytest.raises(ValueError, match="jammed"):
        agent.learn(steps=900, threads=1)
    assert agent._driver.loops.grain == loops.GROUP
    assert agent.samples.any()
    assert_array_equal(agent.world.state[:, 0], agent.samples)


def test_a_run_with_bad_input_stops_alone_in_its_group():
    def step(state, action, params, rng):
        return (np.nan if uniform(rng, 0.0, 1.0) < 0.002 else 1.0), False

    task = dataclasses.replace(rankone.make("pole", limit=60), step=step)
    fitted, general = rankone.CACLA(task, runs=8).compile(1), rankone.CACLA(task, runs=8)
    with pytest.warns(RuntimeWarning, match="not finite"):
        assert_same_learning(fitted, general)
    assert 0 < fitted.diverged.sum() < 8


def test_enough_work_brings_the_fitted_loop_in_the_middle_of_a_call(monkeypatch):
    general, fitted, later = (rankone.DynaLSTDPA("pole", runs=2) for _ in range(3))
    general.learn(steps=5000)
    monkeypatch.setattr(loops, "WORTH_LOADING", 0.0)
    monkeypatch.setattr(loops, "WORTH_COMPILING", 0.0)
    fitted.learn(steps=5000, threads=1)
    assert fitted._driver.loops._fitted
    assert_same_state(fitted, general)
    monkeypatch.setattr(loops, "WORTH_COMPILING", np.inf)
    later.learn(steps=50, threads=1)  # It is on disk by now.
    assert later._driver.loops._fitted
