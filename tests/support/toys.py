"""Small environments with known answers, and helpers that several test files use."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


def assert_same_state(first, second):
    for (name, ours), (_, theirs) in zip(first.arrays(), second.arrays(), strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=name)


def snapshot(agent):
    return {name: array.copy() for name, array in agent.arrays()}


def assert_unchanged(agent, before):
    for name, array in agent.arrays():
        np.testing.assert_array_equal(array, before[name], err_msg=name)


class Counter(gym.Env):
    """Observes 0, 1, 2, ... and ends at `length`, by termination or truncation. Each step pays 1."""

    observation_space, action_space = Discrete(8), Discrete(2)

    def __init__(self, length=3, terminates=True):
        self.length, self.terminates = length, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        over = self.count == self.length
        return self.count, 1.0, over and self.terminates, over and not self.terminates, {}


class Sampler(gym.Env):
    """Random observations from any space, for five steps. It insists on valid actions."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.count = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.count += 1
        return (
            self.observation_space.sample(),
            float(np.sum(action) > 0),
            False,
            self.count == 5,
            {},
        )


class Drift(gym.Env):
    """A point to hold at zero, for ever: it never ends. `unit` scales its unbounded observation."""

    action_space = Box(-1.0, 1.0, (1,), np.float64)
    observation_space = Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, unit=1.0):
        self.unit = unit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 1.0
        return np.array([self.x * self.unit]), {}

    def step(self, action):
        self.x = 0.95 * self.x + 0.3 * action[0] + 0.1 * self.np_random.normal() + 0.1
        return np.array([self.x * self.unit]), -abs(self.x), False, False, {}
