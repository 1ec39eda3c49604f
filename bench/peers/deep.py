"""CPU time to solve a task, beside Stable-Baselines3's PPO and SAC with their defaults.

A task is solved when the noise-free policy passes. Evaluations and compilation are not counted.
Observations and actions are scaled to [-1, 1], and rewards to about 1, as that library advises.
"""

import time

import gymnasium as gym
import numpy as np

import rankone

SEEDS, PATIENCE = (1000, 1001, 1002), 300.0  # CPU seconds, after which a peer counts as that.
TASKS = {  # The task's parameters, and the mean return that passes.
    "pole": ({"noise": 30.0}, 2940),
    "maze": ({"limit": 1000}, 2 - 80),
    "pendulum": ({}, -10_000),
}


def _scaled(name):
    env = rankone.TaskEnv(rankone.make(name, **TASKS[name][0]))
    if name == "maze":  # A heading as a vector, because the angle wraps.
        env = gym.wrappers.TransformAction(
            env, lambda u: np.arctan2(u[1:], u[:1]), gym.spaces.Box(-1, 1, (2,))
        )
    else:
        env = gym.wrappers.RescaleAction(env, -1.0, 1.0)
    if name == "pendulum":
        around = gym.spaces.Box(-1.1, 1.1, (3,), np.float64)
        return gym.wrappers.TransformObservation(
            env, lambda x: np.array([np.cos(x[0]), np.sin(x[0]), x[1] / 25]), around
        )
    return gym.wrappers.RescaleObservation(env, -1.0, 1.0)


def _seconds(learn, score, passing, patience):
    spent = 0.0
    while spent < patience:
        began = time.process_time()
        learn()
        spent += time.process_time() - began
        if score() >= passing:
            break
    return spent


def _ours(name, seed):
    agent = rankone.DynaLSTDPA(rankone.make(name, **TASKS[name][0]), seed=seed)
    agent.learn(steps=0)
    return _seconds(
        lambda: agent.learn(steps=250),
        lambda: agent.evaluate(3).returns.mean(),
        TASKS[name][1],
        1.0,
    )


def _theirs(algorithm, name, seed, patience):
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    env = gym.wrappers.TransformReward(
        _scaled(name), lambda r: r / (50 if name == "pendulum" else 1)
    )
    model, judge = getattr(stable_baselines3, algorithm)("MlpPolicy", env, seed=seed), _scaled(name)

    def episode(seed):
        observation, total, over = judge.reset(seed=seed)[0], 0.0, False
        while not over:
            observation, reward, *ends, _ = judge.step(
                model.predict(observation, deterministic=True)[0]
            )
            total, over = total + reward, any(ends)
        return total

    return _seconds(
        lambda: model.learn(2048 if algorithm == "PPO" else 250, reset_num_timesteps=False),
        lambda: np.mean([episode(i) for i in range(3 if name == "pole" else 1)]),
        TASKS[name][1],
        patience,
    )


def time_to_solve(name):
    """Medians over the seeds. SAC is stopped once it has taken as long as PPO's median."""
    times = {"rankone": np.median([_ours(name, seed) for seed in SEEDS])}
    times["PPO"] = np.median([_theirs("PPO", name, seed, PATIENCE) for seed in SEEDS])
    times["SAC"] = np.median([_theirs("SAC", name, seed, times["PPO"]) for seed in SEEDS])
    return times


CASES = {time_to_solve: list(TASKS)}
