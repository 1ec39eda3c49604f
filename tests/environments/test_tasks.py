import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import rankone

IDS = [name for name in gym.registry if name.startswith("rankone/")]


def step_from(name, state, action, **params):
    env = rankone.TaskEnv(rankone.make(name, **params))
    env.reset(seed=0)
    env.state = state
    return env.step(action)[:3]


def integrate(acceleration, state, seconds):
    return solve_ivp(
        lambda _, y: [y[1], acceleration(*y)], (0, seconds), state, rtol=1e-11, atol=1e-12
    ).y[:, -1]


def test_the_pole_follows_equation_50():
    def acceleration(a, w):
        return (9.8 * np.sin(a) - 0.05 * w**2 * np.sin(2 * a) - 0.1 * np.cos(a) * 7) / (
            2 / 3 - 0.1 * np.cos(a) ** 2
        )

    state, reward, fell = step_from("pole", [0.2, -0.5], [7.0], noise=0)
    assert_allclose(state, integrate(acceleration, [0.2, -0.5], 0.1), atol=2e-4)
    assert (reward, fell) == (1, False)
    state, reward, fell = step_from("pole", [0.7, 1.9], [-500.0], noise=0)
    assert (state[1], reward, fell) == (2, -1, True)
    assert_array_equal(state, step_from("pole", [0.7, 1.9], [-50.0], noise=0)[0])


def test_the_poles_noise_is_uniform_and_added_after_clipping():
    envs = gym.make_vec("rankone/Pole-v0", 4000, noise=30.0)
    envs.reset(seed=0)
    rates = envs.step(np.full((4000, 1), 999.0))[0][:, 1]
    ends = [
        step_from("pole", [0, 0], [force], noise=0, max_force=100)[0][1]
        for force in (80.0, 50.0, 20.0)
    ]
    assert_allclose(np.percentile(rates, [0, 50, 100]), ends, rtol=0.03)


def test_the_pendulum_follows_equations_53_and_54():
    def acceleration(a, w):
        return (
            0.055 * 9.81 * 0.042 * np.sin(a) - (3e-6 + 0.0536**2 / 9.5) * w + 0.0536 / 9.5 * 3
        ) / 1.91e-4

    state, reward, ended = step_from("pendulum", [3.1, 20.0], [5.0])
    assert_allclose(state, integrate(acceleration, [3.1, 20.0], 0.005) - [2 * np.pi, 0], atol=1e-6)
    assert (reward, ended) == (pytest.approx(-5 * 3.1**2 - 40 - 9), False)


@pytest.mark.parametrize(
    ("start", "heading", "end", "reward"),
    [
        ([1, 1], math.pi / 2, [1, 1.2], -1),
        ([1.9, 3], 0, [1.9, 3], -1),
        ([5, 0.9], math.pi / 2, [5, 0.9], -1),
        ([6, 5.1], -math.pi / 2, [6, 5.1], -1),
        ([0.1, 4], math.pi, [0.1, 4], -1),
        ([6.9, 7.5], 0, [7.1, 7.5], 1),
    ],
)
def test_the_maze(start, heading, end, reward):
    state, paid, arrived = step_from("maze", start, [heading])
    assert_allclose(state, end)
    assert (paid, arrived) == (reward, reward == 1)


def test_the_grid_mazes_shortest_way_is_14_steps():
    frontier, steps = {18}, 0
    while 8 not in frontier:
        frontier = {
            step_from("grid-maze", [cell], move)[0] for cell in frontier for move in range(4)
        }
        steps += 1
    assert steps == 14


def head_for_the_nearest(env, seed):
    (x, y, station, near), total, ended = env.reset(seed=seed)[0], 0.0, False
    while not ended:
        (x, y, station, near), reward, ended, _, _ = env.step(
            [near * (1 + station), math.atan2(y, x)]
        )
        total += reward
    return total


def test_a_robot_that_heads_for_the_nearest_target_earns_23():
    assert head_for_the_nearest(gym.make("rankone/Robot-v0"), 0) == 23
    env = gym.make("rankone/Robot-v0", layout="random")
    assert len({head_for_the_nearest(env, seed) for seed in range(20)}) > 3
    places = np.delete(env.unwrapped.state, np.s_[4::3])
    assert places.min() >= 0.1
    assert places.max() <= 0.9


def test_the_robot_is_paid_once_for_each_place():
    env = rankone.TaskEnv("robot", cans=[[0.5, 0.5]], station=[0.5, 0.45], start=[0.5, 0.52])
    assert_allclose(env.reset(seed=0)[0], [0, -0.02, 0, 1])
    outcomes = [env.step([mode, 0.0])[1:3] for mode in (2, 2, 1)]
    assert outcomes == [(1, False), (-1, False), (5, True)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("cart-pole", "CartPole-v1"),
        ("mountain-car", "MountainCar-v0"),
        ("mountain-car-continuous", "MountainCarContinuous-v0"),
    ],
)
def test_classic_tasks_match_gymnasium_step_for_step(ours, theirs):
    reference, env, endings = gym.make(theirs), rankone.TaskEnv(ours), 0
    assert rankone.make(ours).limit == reference.spec.max_episode_steps
    assert_allclose(env.observation_space.high, reference.observation_space.high, rtol=1e-6)
    reference.action_space.seed(0)
    for episode in range(5):
        observation, ended = reference.reset(seed=episode)[0], False
        env.reset(seed=0)
        while not ended:
            action = reference.action_space.sample()
            if ours != "cart-pole":  # Push with the motion, to reach the wall and the goal.
                action = action * 0 + (
                    np.sign(observation[1]) * 1.5 if action.ndim else 2 * (observation[1] > 0)
                )
            env.state = reference.unwrapped.state
            observation, reward, terminated, truncated, _ = reference.step(action)
            result = env.step(action)
            assert_allclose(result[0], observation, rtol=1e-6, atol=1e-7)
            assert result[1:3] == (pytest.approx(reward), terminated)
            ended, endings = terminated or truncated, endings + terminated
    assert endings == 5


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", IDS)
def test_each_id_passes_gymnasiums_checks_and_renders(name):
    env = gym.make(name, render_mode="rgb_array")
    check_env(env.unwrapped)
    env.reset(seed=0)
    assert len(np.unique(env.render().reshape(-1, 3), axis=0)) > 2


@pytest.mark.parametrize("name", IDS)
def test_the_native_vector_form_equals_single_environments(name):
    params = {"max_episode_steps": 12} | ({"layout": "random"} if "Robot" in name else {})
    native, separate = gym.make_vec(name, 9, **params), gym.make_vec(name, 9, "sync", **params)
    assert isinstance(native, rankone.TaskVectorEnv)
    assert_array_equal(native.reset(seed=3)[0], separate.reset(seed=3)[0])
    native.action_space.seed(0)
    for _ in range(40):
        actions = native.action_space.sample()
        for ours, theirs in zip(native.step(actions)[:4], separate.step(actions)[:4], strict=True):
            assert_allclose(ours, theirs, atol=1e-12)


def test_bad_actions_and_parameters_are_named():
    envs = gym.make_vec("rankone/CartPole-v0", 2)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    for actions, message in (
        ([0, 2], "not in Discrete"),
        ([0, np.nan], "not finite"),
        ([0], "size 1, but size 2"),
    ):
        with pytest.raises(ValueError, match=message):
            envs.step(actions)
    for name, params, message in [
        ("pol", {}, "Did you mean 'pole'"),
        ("pole", {"nosie": 1}, "Did you mean 'noise'"),
        ("pole", {"noise": -1}, "noise must be"),
        ("pole", {"limit": 0}, "limit must be"),
        ("robot", {"layout": "spiral"}, "fixed, random"),
        ("maze", {"start": (2.5, 3)}, "in a wall"),
    ]:
        with pytest.raises(ValueError, match=message):
            rankone.make(name, **params)
