"""Small plants in plain Python, for testing DynaLSVI."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from scipy.linalg import solve_discrete_are

from rankone import Transitions

A, B = np.array([[1.0, 0.1], [0.0, 1.0]]), np.array([[0.005], [0.1]])
RICCATI = solve_discrete_are(A, B, np.eye(2), np.eye(1))
GAIN = -np.linalg.solve(1 + B.T @ RICCATI @ B, B.T @ RICCATI @ A)
STARTS = np.random.default_rng(0).uniform(-1, 1, (10, 2))


class Plant(gym.Env):
    """`rule(state, action, rng)` gives (state, reward, terminated), and `start(rng)` a state."""

    def __init__(self, rule, start, observation_space, action_space, limit=100):
        self.rule, self.start, self.limit = rule, start, limit
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.age = np.array(self.start(self.np_random), float), 0
        return self.state.copy(), {}

    def step(self, action):
        state, reward, terminated = self.rule(self.state, action, self.np_random)
        self.state, self.age = np.array(state, float), self.age + 1
        return self.state.copy(), float(reward), bool(terminated), self.age == self.limit, {}


def box(*high):
    return Box(-np.array(high, float), np.array(high, float), dtype=np.float64)


def integrator(unit=1.0, scale=1.0, offset=0.0):
    """A double integrator with a quadratic cost, in any units."""

    def rule(x, u, rng):
        return A @ x + unit * B @ u, offset - scale * (x @ x / unit**2 + u @ u), False

    return Plant(rule, lambda rng: unit * rng.uniform(-1, 1, 2), box(np.inf, np.inf), box(3))


def cost_over_lqr(agent, unit=1.0):
    """What the agent's policy costs on the integrator, over the least possible."""
    x, cost = STARTS, 0.0
    for _ in range(100):
        u = agent.predict(unit * x)[0]
        x, cost = x @ A.T + u @ B.T, cost + (x**2).sum() + (u**2).sum()
    return cost / np.einsum("ni,ij,nj", STARTS, RICCATI, STARTS)


def controller_log(steps, dither, noise=0.0, length=50):
    """The integrator under a sluggish linear controller, in episodes of `length` steps."""
    rng, rows = np.random.default_rng(1), []
    for t in range(steps):
        x = rng.uniform(-1, 1, 2) if t % length == 0 else rows[-1][3]
        u = 0.4 * GAIN @ x + dither * rng.uniform(-3, 3, 1)
        following = A @ x + B @ u + noise * rng.standard_normal(2)
        rows.append((x, u, -(x @ x + u @ u), following, False))
    return Transitions(*map(np.array, zip(*rows, strict=True)))
