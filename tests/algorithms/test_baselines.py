import math

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_allclose, assert_array_equal

import rankone
from rankone import CACLA, DynaLFAPS, DynaQ
from rankone.algorithms.registry import LEARNERS

FEATURES, LINE = rankone.RBFGrid.over([0], [1], 5), Box(-1.0, 1.0, (1,), np.float64)
POINTS = np.linspace(0, 1, 9)


def walk(agent, actions):
    """Feed the agent a random walk, and yield each step as features."""
    rng, x = np.random.default_rng(0), 0.5
    for t in range(300):
        action, reward, following, terminated = (
            rng.choice(actions),
            rng.normal(),
            rng.random(),
            t % 9 == 0,
        )
        agent.observe(x, action, reward, following, terminated)
        yield FEATURES(x)[0], action, reward, FEATURES(following)[0] * (not terminated), terminated
        x = following


@pytest.mark.parametrize("variance_rate", [0.0, 0.05])
def test_cacla_agrees_with_its_numpy_twin(variance_rate):
    rates = {"critic_rate": 0.3, "actor_rate": 0.2, "variance_rate": variance_rate}
    agent = CACLA.from_spaces(
        LINE, LINE, features=FEATURES, gamma=0.9, lam=0.5, averaging=0, **rates
    )
    (trace, critic, actor), variance = np.zeros((3, 5)), None
    for phi, action, reward, following, terminated in walk(agent, np.linspace(-0.9, 0.9, 19)):
        trace, error = 0.45 * trace + phi, reward + critic @ (0.9 * following - phi)
        critic = critic + 0.3 * error * trace
        variance = (
            error**2 if variance is None else variance + variance_rate * (error**2 - variance)
        )
        for _ in range(math.ceil(error / math.sqrt(variance)) if variance_rate else int(error > 0)):
            actor = actor + 0.2 * (action - actor @ phi) * phi
        trace = trace * (not terminated)
    assert_allclose(agent.value(POINTS)[0], FEATURES(POINTS) @ critic, atol=1e-9)
    assert_allclose(agent.predict(POINTS)[0, :, 0], FEATURES(POINTS) @ actor, atol=1e-9)


def test_dyna_lfa_ps_agrees_with_its_numpy_twin():
    rates = {
        "value_rate": 0.3,
        "model_rate": 0.5,
        "planning_rate": 0.1,
        "planning": 2,
        "threshold": 0.01,
    }
    agent = DynaLFAPS.from_spaces(LINE, Discrete(2), features=FEATURES, gamma=0.9, **rates)
    (weights, priorities), models, rewards = np.zeros((2, 5)), np.zeros((2, 5, 5)), np.zeros((2, 5))
    for phi, action, reward, following, _ in walk(agent, [0, 1]):
        error, active = reward + weights @ (0.9 * following - phi), phi * (phi > 0.01)
        weights += 0.3 * error * phi
        models[action] += 0.5 * np.outer(following - models[action] @ active, active)
        rewards[action] += 0.5 * (reward - rewards[action] @ phi) * phi
        priorities[:] = np.maximum(priorities, abs(error * phi))
        for _ in range(2):
            i = priorities.argmax()
            priorities[i] = 0
            for j in np.flatnonzero(abs(models[:, i]).max(0) > 0.01):
                error = (rewards[:, j] + 0.9 * models[:, :, j] @ weights).max() - weights[j]
                weights[j] += 0.1 * error
                priorities[j] = max(priorities[j], abs(error))
    phi = FEATURES(POINTS)
    assert_allclose(agent.value(POINTS)[0], phi @ weights, atol=1e-9)
    choices = ((phi * (phi > 0.01)) @ (rewards + 0.9 * weights @ models).T).argmax(1)
    assert_array_equal(agent.predict(POINTS)[0, :, 0], choices)


def test_dyna_q_finds_the_mazes_optimal_value_and_planning_saves_samples():
    agent = DynaQ(
        "grid-maze",
        runs=20,
        gamma=0.95,
        epsilon=0,
        epsilon_floor=0.1,
        value_rate=0.5,
        planning=[0] * 10 + [50] * 10,
    )
    steps = agent.learn(30).steps
    assert np.median(steps[10:]) < 0.5 * np.median(steps[:10])
    agent.learn(200)
    assert_array_equal(agent.evaluate(1).lengths[10:], 14)
    assert_allclose(agent.value([18])[10:], 0.95**13 - (1 - 0.95**13) / 0.05, atol=1e-6)


@pytest.mark.parametrize("learner", [CACLA, DynaLFAPS, rankone.OnlineLSPI])
def test_it_learns_to_balance_the_pole(learner):
    agent = learner("pole", runs=10)
    agent.learn(steps=15_000)
    assert np.median(agent.evaluate(2).lengths) == 3000


@pytest.mark.parametrize("learner", [CACLA, DynaLFAPS, DynaQ, rankone.OnlineLSPI])
@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0.0), (1e-6, 0.0), (1.0, 1000.0)])
def test_rewards_in_other_units_are_learned_as_well(learner, scale, offset):
    """A ring of five states, where only the step from the last one pays. Action 1 moves on."""
    agent, state = learner.from_spaces(Discrete(5), Discrete(2), gamma=0.9), 0
    for _ in range(3000):
        action = agent.act(state)
        following = (state + 1) % 5 if action else 0
        agent.observe(state, action, offset + scale * (state == 4 and action == 1), following)
        state = following
    assert_array_equal(agent.predict(range(5)), 1)


def quadratic(x, out):
    angle, rate = x[0] / 0.8, x[1] / 2
    out[0], out[1], out[2] = 1.0, angle, rate
    out[3], out[4], out[5] = angle * angle, angle * rate, rate * rate


BOX = [-0.8, -2], [0.8, 2]


@pytest.mark.parametrize(
    "features",
    [
        lambda: rankone.RBF(np.random.default_rng(0).uniform(*BOX, (30, 2)), [0.25, 0.6]),
        lambda: rankone.Fourier(*BOX, 3),
        lambda: rankone.RandomFourier(2, 40, [0.4, 1.0]),
        lambda: rankone.Polynomial(*BOX, 3),
        lambda: rankone.TileCoding(*BOX, 5, 4),
        lambda: rankone.CustomFeatures(quadratic, 6),
    ],
)
def test_every_feature_map_works_in_every_learner_that_takes_one(features):
    with pytest.raises(ValueError, match="chooses its own features"):
        rankone.DynaLSVI("pole", features=features())
    for learner in set(LEARNERS.values()) - {rankone.DynaLSVI}:
        agent = learner("pole", runs=3, features=features())
        assert not agent.learn(steps=300).diverged.any()
        assert np.isfinite(values := agent.value([[0.0, 0.0]])).all()
        assert values.any()
    agent = rankone.DynaLSTDPA("pole", runs=10, features=features())
    agent.learn(steps=20_000)
    assert (
        np.median(agent.evaluate(2, max_steps=500).lengths) > 100
    )  # Doing nothing lasts about 10.
