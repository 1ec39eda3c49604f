"""What the tests of sweeps share."""

import time

OWN_TASK = """
import numba
import numpy as np
from gymnasium.spaces import Box

import rankone

COST = 1.0


@numba.njit
def cost(x):
    return COST * abs(x)


def reset(state, params, rng):
    state[0] = rankone.kernels.uniform(rng, -1.0, 1.0)


def step(state, action, params, rng):
    state[0] = min(1.0, max(-1.0, state[0] + params.gain * action[0]))
    broken = rankone.kernels.uniform(rng, 0.0, 1.0) < params.risk
    return (np.nan if broken else -cost(state[0])), False


line = Box(-1.0, 1.0, (1,))
task = rankone.Task(
    reset=reset,
    step=step,
    observation_space=line,
    action_space=line,
    params={"gain": 0.2, "risk": 0.0},
    limit=20,
)
"""


def tables(folder):
    return [(folder / name).read_bytes() for name in ("summary.csv", "episodes.csv")]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
