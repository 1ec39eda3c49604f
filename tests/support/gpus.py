"""What the tests of the GPU form share."""

import importlib.util
import os

import numba
import numpy as np
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_allclose, assert_array_equal

import rankone

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
SERVED = rankone.DynaLSTDPA, rankone.CACLA, rankone.OnlineLSPI
TASKS = "pole", "maze", "pendulum", "robot"
needs_extra = pytest.mark.skipif(
    importlib.util.find_spec("numba_cuda") is None, reason="needs rankone[cuda]"
)


def assert_agree(gpu, cpu, tolerance=1e-9):
    """Whole numbers and random streams must be equal. Each other array is judged by its own size."""
    for (name, ours), (_, theirs) in zip(gpu.arrays(), cpu.arrays(), strict=True):
        if theirs.dtype.kind != "f":
            assert_array_equal(ours, theirs, err_msg=name)
        elif not name.endswith((".work", ".row", ".gain", ".left", ".right")):  # Scratch.
            size = np.abs(theirs[np.isfinite(theirs)]).max(initial=1.0)
            assert_allclose(ours, theirs, rtol=0, atol=tolerance * size, err_msg=name)


def _helper(gain):
    @numba.njit
    def pull(x):
        return gain * np.sign(x) * np.sqrt(np.abs(x))

    return pull


_pull = _helper(0.1)


@numba.njit
def _reset(state, params, rng):
    state[0] = rankone.kernels.uniform(rng, -1.0, 1.0)


@numba.njit
def _step(state, action, params, rng):
    if rankone.kernels.uniform(rng, 0.0, 1.0) < params.risk:
        raise ValueError("jammed")
    push = params.gains[1] * action[0] + 0.01 * rankone.kernels.normal(rng)
    state[0] += push - _pull(state[0])
    lost = rankone.kernels.uniform(rng, 0.0, 1.0) < params.loss
    return (np.nan if lost else -abs(state[0])), abs(state[0]) > 1.2


def own_task(**changes):
    """A user's task, with a helper that is a closure, an array parameter and NumPy's functions."""
    return rankone.Task(
        reset=_reset,
        step=_step,
        observation_space=Box(-2.0, 2.0, (1,)),
        action_space=Box(-1.0, 1.0, (1,)),
        params={"gains": [0.0, 0.3], "risk": 0.0, "loss": 0.0},
        limit=9,
        features=rankone.RBFGrid.over([-1.0], [1.0], 3),
    ).with_params(**changes)


def _running_sums(x, out):
    for i in range(len(out)):
        out[i] += 0.1 / (1.0 + (i * x[0]) ** 2) + (0.5 * out[i - 1] if i else 0.0)


def own_features(size):
    """A map that reads what it has written, as a team's threads could not all do."""
    return rankone.CustomFeatures(_running_sums, size)
