"""Logs of the built-in tasks under simple policies, and scores of policies on those tasks."""

import functools
import math

import numba
import numpy as np

from rankone.algorithms.transitions import Transitions
from rankone.environments.registry import make
from rankone.kernels import streams

FORCES = np.array([-50.0, 0.0, 50.0])


def lagoudakis_pole():
    """The pole of Lagoudakis and Parr (2003)."""
    return make(
        "pole",
        noise=10.0,
        fall_angle=math.pi / 2,
        max_rate=100.0,
        step_reward=0.0,
        start_spread=0.1,
    )


@functools.cache
def _loops(reset, step):
    @numba.njit
    def play(params, stream, actions, limit, rows):
        """Rows of (observation, next observation, reward, terminated, truncated)."""
        state, age = np.zeros(2), 0
        for t in range(len(actions)):
            if age == 0:
                reset(state, params[0], stream)
            rows[t, 0], rows[t, 1] = state[0], state[1]
            reward, ended = step(state, actions[t : t + 1], params[0], stream)
            age += 1
            rows[t, 2], rows[t, 3], rows[t, 4] = state[0], state[1], reward
            rows[t, 5], rows[t, 6] = ended, age == limit and not ended
            age = 0 if ended or age == limit else age

    @numba.njit
    def advance(params, stream, states, actions, fresh, rewards, ended):
        for i in range(len(states)):
            if fresh:
                reset(states[i], params[0], stream)
            elif not ended[i]:
                reward, ended[i] = step(states[i], actions[i : i + 1], params[0], stream)
                rewards[i] += reward

    return play, advance


def play(task, actions, seed, limit=None):
    """The transitions of a task with two state variables, under a fixed sequence of actions."""
    rows = np.zeros((len(actions), 7))
    loop = _loops(task.parts["reset"], task.parts["step"])[0]
    loop(task.record, streams(seed, [0])[0], actions, limit or task.limit, rows)
    return Transitions(rows[:, :2], actions, rows[:, 4], rows[:, 2:4], rows[:, 5], rows[:, 6])


def random_steps(task, steps, seed):
    """`steps` steps of a pole, under forces drawn from -50, 0 and 50."""
    return play(task, np.random.default_rng(seed).choice(FORCES, steps), seed)


def random_episodes(task, episodes, seed):
    """`episodes` whole episodes of `random_steps`."""
    data = random_steps(task, 30 * episodes + 100, seed)
    return data[: np.flatnonzero(data.terminated)[episodes - 1] + 1]


def score(task, policy, episodes, seed, steps=None):
    """(lengths, returns) of `episodes` episodes under policy(observations) -> actions."""
    advance = _loops(task.parts["reset"], task.parts["step"])[1]
    stream, states = streams(seed, [1])[0], np.zeros((episodes, 2))
    lengths, returns, ended = np.zeros(episodes), np.zeros(episodes), np.zeros(episodes, bool)
    advance(task.record, stream, states, np.zeros(episodes), True, returns, ended)
    for _ in range(steps or task.limit):
        lengths += ~ended
        advance(task.record, stream, states, policy(states).astype(float), False, returns, ended)
        if ended.all():
            break
    return lengths, returns


def lagoudakis_features(observations):
    """A constant, and Gaussians of width 1 on a 3 x 3 grid."""
    centres = np.array([(angle * math.pi / 4, rate) for angle in (-1, 0, 1) for rate in (-1, 0, 1)])
    bumps = np.exp(-0.5 * ((observations[:, None] - centres) ** 2).sum(axis=2))
    return np.column_stack([np.ones(len(bumps)), bumps])


def sluggish(observations):
    """A stable, badly tuned controller for the regulator."""
    return observations @ [-0.7, -0.5]


def regulator_log(policy, dither, seed, episodes=200, steps=50):
    """A noisy double integrator with quadratic costs, under `policy` plus Gaussian `dither`."""
    generator, rows = np.random.default_rng(seed), []
    states = generator.uniform(-1, 1, (episodes, 2))
    for _ in range(steps):
        forces = policy(states) + dither * generator.normal(size=episodes)
        following = states @ [[1, 0], [0.1, 1]] + np.outer(forces, [0.005, 0.1])
        following += 0.01 * generator.normal(size=states.shape)
        rows.append((states, forces, -(states**2) @ [1, 0.1] - 0.1 * forces**2, following))
        states = following
    columns = (np.stack(column, axis=1) for column in zip(*rows, strict=True))
    return Transitions(*(x.reshape(episodes * steps, -1) for x in columns), None)


def regulator_cost(policy):
    """The mean cost of 100 steps under `policy`."""
    return -regulator_log(policy, 0.0, seed=999, episodes=100, steps=100).rewards.sum() / 100
