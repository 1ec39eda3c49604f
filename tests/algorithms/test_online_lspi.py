import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_allclose

import rankone
from rankone import OnlineLSPI

FEATURES = rankone.RBFGrid.over([0], [1], 5)


def twin(steps, evaluator, blocks, interval, ridge=0.3, gamma=0.8, step_size=0.5):
    """Algorithms 1 and 2 as printed, with direct solves. Returns the policy's weights."""
    size = 5 * blocks.shape[1]
    a, b, returns = ridge * np.eye(size), np.zeros((size, size)), np.zeros(size)
    weights = policy = np.zeros(size)
    for t, (x, action, reward, following, terminated) in enumerate(steps, 1):
        ahead = np.kron(blocks, FEATURES(following)[0]) * (not terminated)
        pair = np.kron(blocks[action], FEATURES(x)[0])
        a, b = a + np.outer(pair, pair), b + np.outer(pair, ahead[np.argmax(ahead @ policy)])
        returns = returns + reward * pair
        if evaluator == "lstd":
            weights = np.linalg.solve(a - gamma * b, returns)
        else:
            weights = weights + step_size * (
                np.linalg.solve(a, gamma * b @ weights + returns) - weights
            )
        policy = weights if t % interval == 0 else policy
    return policy


@pytest.mark.parametrize("evaluator", ["lstd", "lspe"])
@pytest.mark.parametrize("action_features", ["grid", "rbf"])
def test_it_agrees_with_the_papers_algorithms(evaluator, action_features):
    settings = {"evaluator": evaluator, "action_features": action_features, "interval": 20}
    line = Box(0.0, 1.0, (1,), np.float64)
    agent = OnlineLSPI.from_spaces(line, line, features=FEATURES, gamma=0.8, ridge=0.3, **settings)
    values = agent.candidates[:, 0]
    bumps = np.exp(-0.5 * ((values[:, None] - [0, 0.5, 1]) / 0.36) ** 2)
    blocks = np.eye(3) if action_features == "grid" else bumps / bumps.sum(1, keepdims=True)
    rng = np.random.default_rng(0)
    # Until the first improvement all actions tie, so those steps terminate: the next is not asked.
    steps = [
        (rng.random(), rng.integers(len(values)), rng.normal(), rng.random(), t < 20 or t % 7 == 0)
        for t in range(210)
    ]
    for x, action, reward, following, terminated in steps:
        agent.observe(x, values[action], reward, following, terminated)
    points = np.linspace(0, 1, 9)
    expected = FEATURES(points) @ twin(steps, evaluator, blocks, 20).reshape(3, 5).T @ blocks.T
    assert_allclose(agent.value(points)[0], expected.max(1), atol=1e-9)
    assert_allclose(agent.predict(points)[0, :, 0], values[expected.argmax(1)])


@pytest.mark.parametrize("offset", [0.0, 1000.0])
def test_it_swings_the_pendulum_up(offset):
    """Busoniu et al. (2010) needed about 24,000 steps."""
    agent = OnlineLSPI(rankone.make("pendulum", reward_offset=offset), runs=6)
    agent.learn(steps=12_000)
    for log in agent.evaluate(1, record=True).transitions:
        assert abs(log.observations[-200:, 0]).max() < 0.5


@pytest.mark.parametrize("learner", [OnlineLSPI, rankone.DynaLFAPS, rankone.DynaQ])
def test_ties_are_broken_at_random_while_learning_and_one_way_in_predict(learner):
    agent = learner.from_spaces(Discrete(2), Discrete(3), epsilon=0, epsilon_floor=0)
    counts = np.bincount([agent.act(0) for _ in range(600)])
    assert counts.min() > 150
    assert set(agent.predict([0, 1] * 20).ravel()) == {0}


def test_an_exploratory_action_is_held():
    agent = OnlineLSPI("pendulum", epsilon_floor=1.0, hold=16)
    actions = agent.learn(steps=800, record=True).transitions[0].actions.reshape(-1, 16)
    assert (actions == actions[:, :1]).all()
    assert set(actions.ravel()) == {-3, 0, 3}


def test_too_many_actions_or_features_are_refused():
    with pytest.raises(ValueError, match="the limit is 4,096"):
        OnlineLSPI.from_spaces(Discrete(2), Box(-1.0, 1.0, (17,)))
    with pytest.raises(ValueError, match="the limit is 8,192"):
        OnlineLSPI.from_spaces(Discrete(500), Discrete(20))


def test_values_that_differ_only_by_rounding_are_tied():
    chosen = set()
    for seed in range(20):
        agent = rankone.OnlineLSPI("pole", seed=seed, epsilon=0.0, epsilon_floor=0.0)
        agent.state.policy[0, :75] = np.repeat([1.0, 1.0 + 1e-14, 1.0 - 1e-6], 25)
        chosen.add(agent.predict([[0.0, 0.0]], deterministic=False).item())
    assert chosen == {-50.0, 0.0}
