"""How well the learners learn with default settings, on a seed that was not tuned on.

    python -m bench.learning [pole] [paper] [stuck] [gymnasium] [lspi]

Each figure is the median of the runs, then the worst run.
"""

import sys

import numpy as np

import rankone
from rankone.experiments.goals import GOALS

SEED, RUNS = 1000, 20


def show(label, values, worst):
    print(f"{label:58} {np.median(values):>10,.4f} {worst(values):>12,.4f}", flush=True)


def pole():
    for noise in 0, 15, 30:
        history = rankone.DynaLSTDPA(rankone.make("pole", noise=noise), runs=RUNS, seed=SEED).learn(
            1000
        )
        show(
            f"pole, {noise} N: success rate over 1,000 episodes",
            history.lengths.mean(1) / 3000,
            min,
        )


def scripted_robot(episodes=2000):
    """The mean return of always heading for the nearest target, on random layouts."""
    envs = rankone.TaskVectorEnv(GOALS["robot-random"].make(), episodes)
    seen, total, going = envs.reset(seed=SEED)[0], 0.0, np.ones(episodes, bool)
    while going.any():
        x, y, station, near = seen.T
        seen, rewards, ended, _, _ = envs.step(
            np.column_stack([near * (1 + station), np.arctan2(y, x)])
        )
        total, going = total + rewards[going].sum(), going & ~ended
    return total / episodes


def paper():
    for name, episodes in ("maze", 100), ("pendulum", 25), ("robot", 100), ("robot-random", 100):
        goal = GOALS[name]
        agent = rankone.DynaLSTDPA(goal.make(), runs=RUNS, seed=SEED)
        show(f"{name}: samples to {goal.passing}", goal.samples(agent.learn(episodes)), max)
        final = agent.evaluate(500 if name == "robot-random" else 1)
        scores, unit, worst = (
            (final.lengths, "steps", max) if name == "maze" else (final.returns, "return", min)
        )
        show(f"{name}: noise-free {unit} after {episodes} episodes", scores.mean(1), worst)
    print(f"robot-random: the scripted policy's mean return is {scripted_robot():.2f}")


def stuck():
    for name in "maze", "robot", "robot-random":
        agent = rankone.DynaLSTDPA(GOALS[name].make(), runs=1000, seed=SEED)
        agent.learn(100)
        never = agent.evaluate(20 if name == "robot-random" else 1, max_steps=500).lengths == 500
        print(
            f"{name}: {never.mean():.2%} of noise-free episodes never end, over 1,000 runs",
            flush=True,
        )


def gymnasium():
    for name, passing in ("CartPole-v1", 475), ("Pendulum-v1", -200):
        agent = rankone.DynaLSTDPA(name, runs=10, seed=SEED)
        scores = agent.learn(steps=15_000, evaluate_every=1000, evaluate_episodes=20).evaluations
        show(
            f"{name}: steps to first reach {passing}",
            np.where(scores.returns >= passing, scores.samples, np.inf).min(1),
            max,
        )
        show(f"{name}: return after 15,000 steps", agent.evaluate(100, seed=1).returns.mean(1), min)


def lspi():
    agent, upright = rankone.OnlineLSPI("pendulum", runs=RUNS, seed=SEED), []
    for _ in range(20):
        agent.learn(steps=1000)
        logs = agent.evaluate(1, record=True).transitions
        upright.append([abs(log.observations[-200:, 0]).max() < 0.5 for log in logs])
    steps = np.arange(1000, 21_000, 1000)[:, None]
    show(
        "online LSPI, pendulum: steps to the first swing-up",
        np.where(upright, steps, np.inf).min(0),
        max,
    )
    show(
        "online LSPI, pendulum: steps until it always does",
        np.where(upright, 0, steps).max(0) + 1000,
        max,
    )
    print(f"online LSPI, pendulum: {sum(upright[-1])} of {RUNS} runs swing up after 20,000 steps")


if __name__ == "__main__":
    for part in pole, paper, stuck, gymnasium, lspi:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
