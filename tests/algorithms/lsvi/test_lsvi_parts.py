"""What DynaLSVI works out between steps."""

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from plants import Plant, box, integrator
from scipy.linalg import solve_discrete_are

import rankone
from rankone.algorithms.lsvi import deployment
from rankone.algorithms.lsvi.experience import find_axes, recall
from rankone.algorithms.lsvi.resting import riccati
from rankone.environments.spaces import Observations
from rankone.kernels.batch import mapped, take
from rankone.kernels.lsvi.state import initial


@given(st.integers(0, 2**32 - 1), st.integers(1, 5), st.integers(1, 3))
def test_riccati_agrees_with_scipy(seed, size, inputs):
    rng = np.random.default_rng(seed)
    a, b = 0.5 * rng.normal(size=(size, size)), rng.normal(size=(size, inputs))
    root = rng.normal(size=(size + inputs,) * 2)
    cost = root @ root.T + np.eye(size + inputs)
    q, r, cross = cost[:size, :size], cost[size:, size:], cost[:size, size:]
    total, gain = riccati(a, b, cost)
    assert_allclose(total, solve_discrete_are(a, b, q, r, s=cross), rtol=1e-6, atol=1e-8)
    both, closed = np.vstack([np.eye(size), gain]), a + b @ gain
    assert_allclose(total, both.T @ cost @ both + closed.T @ total @ closed, rtol=1e-6, atol=1e-8)


def axes_of(path, low, high):
    path = np.reshape(path, (len(path), -1))
    axes = initial(path.shape[1], np.zeros((1, 1)), np.zeros(1)).exploring.axes
    space = Observations.of(Box(low, high, path.shape[1:], np.float64))
    find_axes(space, path[:-1], path[1:], axes := mapped(np.copy, axes))
    return axes.columns[: axes.count[0]].tolist(), axes.turn[: axes.count[0]].tolist()


def test_an_axis_is_an_angle_only_if_it_is_seen_to_wrap():
    turning = np.arange(0, 20, 0.3)
    joint = np.clip(4 * np.sin(turning / 3), -np.pi, np.pi)
    assert axes_of(joint, -np.pi, np.pi)[1] == [0]
    assert axes_of(np.random.default_rng(0).uniform(-np.pi, np.pi, 200), -np.pi, np.pi)[1] == [0]
    assert axes_of((turning + np.pi) % (2 * np.pi) - np.pi, -np.pi, np.pi)[1] == [1]
    assert axes_of(turning % (2 * np.pi), -np.inf, np.inf)[1] == [1]
    assert axes_of(np.degrees(turning) % 360, 0, 360)[1] == [pytest.approx(np.pi / 180)]


def test_a_cosine_and_sine_are_one_axis_but_flags_and_constants_are_not():
    angle = np.arange(0, 3, 0.1)
    flag = (angle > 1) * 1.0
    path = np.c_[np.cos(angle), angle, np.sin(angle), flag, 1 - flag, 0 * angle + 0.7]
    assert axes_of(path, -5, 5) == ([[0, 2], [1, -1], [3, -1], [4, -1]], [1, 0, 0, 0])


def test_a_plan_that_does_worse_in_the_model_is_not_deployed():
    agent = rankone.DynaLSVI(integrator())
    agent.learn(steps=300)
    state, parts = take(agent.state, 0), agent.problem.actions.components
    good, bad = mapped(np.copy, state.deployed), mapped(np.copy, state.deployed)
    bad.rest.gain[:] *= 0.3
    data = recall(state.memory, agent.problem.observations, good.axes)
    trial = deployment.Trial(np.zeros(len(good.grid.values)), 100, 0.99, 0.0)
    deployment.consider(state, bad, parts, data, trial)
    assert_allclose(state.deployed.rest.gain, good.rest.gain)
    deployment.adopt(bad, state.deployed)
    deployment.consider(state, good, parts, data, trial)
    assert_allclose(state.deployed.rest.gain, good.rest.gain)


def corridor(noise):
    def rule(x, u, rng):
        x = np.clip(x + 0.1 * u + noise * rng.standard_normal(), -1, 1)
        return x, -1.0, x[0] > 0.75

    return Plant(rule, lambda rng: [0.0], box(1), box(1))


def test_auditions_go_on_only_where_the_task_repeats():
    exact, noisy = rankone.DynaLSVI(corridor(0.0)), rankone.DynaLSVI(corridor(0.01))
    for agent in exact, noisy:
        agent.learn(steps=500)
    assert exact.state.audition.record[0, 0] == exact.evaluate(1).returns[0, 0] == -8
    assert noisy.state.audition.closed.all() and not noisy.state.audition.held.any()


def test_an_episode_that_an_operator_steers_is_no_audition():
    env = corridor(0.0)
    agent = rankone.DynaLSVI(env)
    for episode in range(30):
        observation, terminated = env.reset()[0], False
        while not terminated:
            agent.act(observation)
            applied = np.array([0.3 + 0.01 * episode + 0.1 * observation[0]])
            following, reward, terminated, *_ = env.step(applied)
            agent.observe(observation, applied, reward, following, terminated)
            observation = following
    assert agent.state.memory.endings == 30 and not agent.state.audition.record.any()
