"""Compiled control tasks that DynaLSVI's rules were developed on, beside the built-in ones."""

import math

import numba
import numpy as np
from gymnasium.spaces import Box, Discrete
from scipy.linalg import solve_discrete_are

import rankone
from rankone.kernels import clip, normal, uniform, wrap


def box(*high):
    """A space that is symmetric about zero."""
    return Box(-np.array(high, float), np.array(high, float), dtype=np.float64)


def reset_within(state, params, rng):
    """Start anywhere within `params.start` of zero."""
    for i in range(len(params.start)):
        state[i] = uniform(rng, -params.start[i], params.start[i])


def _regulate(state, action, plant, rng):
    cost, size = 0.0, len(state) // 2
    for j in range(size):
        x, v, u = state[2 * j], state[2 * j + 1], action[j]
        cost += plant.q[0] * x * x + plant.q[1] * v * v + plant.r * u * u
        for i in range(2):
            state[2 * j + i] = plant.a[i, 0] * x + plant.a[i, 1] * v + plant.b[i] * u
            state[2 * j + i] += plant.noise * normal(rng)
    failed = abs(state[0]) > plant.edge
    return -cost - plant.penalty * failed, failed


def regulator(a, b, q, r, start, top, copies=1, noise=0.0, edge=1e99, penalty=0.0):
    """`copies` of a linear plant with two states and one input, and a quadratic cost."""
    params = {"a": a, "b": b, "q": q, "r": r, "start": np.tile(start, copies)}
    params |= {"noise": noise, "edge": edge, "penalty": penalty}
    return rankone.Task(
        name="regulator",
        reset=reset_within,
        step=_regulate,
        observation_space=box(*[np.inf] * (2 * copies)),
        action_space=box(*[top] * copies),
        params={name: np.asarray(value, float) for name, value in params.items()},
        limit=100,
    )


def motor():
    """A DC motor."""
    return regulator([[1, 0.0049], [0, 0.954]], [0.0021, 0.8505], [5, 0.01], 0.01, [0.5, 5], 10)


def integrator(copies=1):
    """Double integrators."""
    return regulator([[1, 0.1], [0, 1]], [0.005, 0.1], [1, 1], 1, [1, 1], 3, copies)


def unstable():
    """An inverted pendulum, made linear, that pays 100 if it falls."""
    a = [[1.02, 0.1], [0.4, 1.02]]
    return regulator(a, [0.005, 0.1], [1, 0.1], 0.1, [0.3, 0.3], 5, edge=1.0, penalty=100.0)


def lqr_cost(task, starts):
    """The least cost of a noise-free regulator from these `starts`, on average."""
    p = task.params
    best = solve_discrete_are(p["a"], p["b"][:, None], np.diag(p["q"]), p["r"])
    pairs = np.reshape(starts, (-1, 2))
    return np.einsum("ni,ij,nj", pairs, best, pairs) / len(starts)


def _swing(state, action, params, rng):
    angle, rate, torque = state[0], state[1], clip(action[0], -2.0, 2.0)
    state[1] = clip(rate + 0.05 * (15 * math.sin(angle) + 3 * torque), -8.0, 8.0)
    state[0] = wrap(angle + 0.05 * state[1])
    return -(angle**2 + 0.1 * rate**2 + 0.001 * torque**2), False


def _see_angles(state, params, out):
    count = len(state) // 2
    for i in range(count):
        out[2 * i], out[2 * i + 1] = math.cos(state[i]), math.sin(state[i])
        out[2 * count + i] = state[count + i]


def gymnasium_pendulum():
    """Gymnasium's Pendulum-v1, compiled."""
    spaces = {"observation_space": box(1, 1, 8), "action_space": box(2), "state_size": 2}
    parts = {"reset": reset_within, "step": _swing, "observe": _see_angles}
    return rankone.Task(**spaces, **parts, params={"start": [math.pi, 1.0]}, limit=200)


@numba.njit
def _acrobot_slope(s, k, h, torque):
    a, b, p, q = s[0] + h * k[0], s[1] + h * k[1], s[2] + h * k[2], s[3] + h * k[3]
    d1, d2, lower = 3.5 + math.cos(b), 1.25 + 0.5 * math.cos(b), 4.9 * math.sin(a + b)
    upper = -(0.5 * q + p) * q * math.sin(b) + 14.7 * math.sin(a) + lower
    second = (torque + d2 / d1 * upper - 0.5 * p * p * math.sin(b) - lower) / (1.25 - d2 * d2 / d1)
    return p, q, -(d2 * second + upper) / d1, second


def _acrobot(state, action, params, rng):
    k1 = _acrobot_slope(state, (0.0, 0.0, 0.0, 0.0), 0.0, action[0] - 1)
    k2 = _acrobot_slope(state, k1, 0.1, action[0] - 1)
    k3 = _acrobot_slope(state, k2, 0.1, action[0] - 1)
    k4 = _acrobot_slope(state, k3, 0.2, action[0] - 1)
    for i in range(4):
        state[i] += 0.2 / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i])
    state[2] = clip(state[2], -4 * math.pi, 4 * math.pi)
    state[3] = clip(state[3], -9 * math.pi, 9 * math.pi)
    done = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1
    return done - 1.0, done


def acrobot():
    """Gymnasium's Acrobot-v1, compiled."""
    seen = box(1, 1, 1, 1, 4 * math.pi, 9 * math.pi)
    spaces = {"observation_space": seen, "action_space": Discrete(3), "state_size": 4}
    parts = {"reset": reset_within, "step": _acrobot, "observe": _see_angles}
    return rankone.Task(**spaces, **parts, params={"start": [0.1] * 4}, limit=500)


def _set_out(state, params, rng):
    state[0], state[1] = -0.8, -0.8


def _walk(state, action, params, rng):
    for i in range(2):
        state[i] = clip(state[i] + 0.1 * action[i] + 0.02 * normal(rng), -1.0, 1.0)
    wet = state[0] ** 2 + state[1] ** 2 < 0.4**2
    return -1.0 - 20.0 * wet, (state[0] - 0.7) ** 2 + (state[1] - 0.7) ** 2 < 0.12**2


def puddle():
    """A noisy walk to a small goal, past a costly region. Going round takes about 21 steps."""
    spaces = {"observation_space": box(1, 1), "action_space": box(1, 1)}
    return rankone.Task(**spaces, reset=_set_out, step=_walk, limit=200)
