"""The compiled copies that DynaLSVI's table is scored on are Gymnasium's tasks."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench import control_tasks


@pytest.mark.parametrize(
    ("name", "copy"),
    [("Pendulum-v1", control_tasks.gymnasium_pendulum), ("Acrobot-v1", control_tasks.acrobot)],
)
def test_a_copy_steps_as_gymnasium_does(name, copy):
    env, task, rng = gym.make(name).unwrapped, copy(), np.random.default_rng(0)
    env.action_space.seed(0)
    seen = np.zeros(task.observations.size)
    for _ in range(200):
        env.state = (state := rng.uniform(-3, 3, task.size)).copy()
        action = env.action_space.sample()
        expected, *outcome = env.step(action)[:3]
        assert_allclose(
            task.step(state, np.array(action, float, ndmin=1), None, None), outcome, 1e-6
        )
        task.observe(state, None, seen)
        assert_allclose(seen, expected, atol=1e-5)
