"""How many real steps DynaLSVI needs, with no settings.

    python -m bench.dyna_lsvi_table [TASK ...] [--runs 20] [--seed 1000]

Gymnasium tasks are learned in Gymnasium, and scored on compiled copies of it.
"""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import rankone
from bench import control_tasks as tasks
from bench import held_out_tasks

CHECKPOINTS = [*range(25, 200, 25), *range(200, 1000, 50), *range(1000, 3000, 250)]
CHECKPOINTS += range(3000, 10_001, 500)


class Row(NamedTuple):
    make: Callable  # The compiled task.
    passing: float  # The least score. A maze's is minus its steps; a regulator's, minus cost / LQR.
    target: int | None  # Steps.
    episodes: int = 20
    budget: int = 3000


def built_in(name, **params):
    return lambda: rankone.make(name, **params)


ROWS = {
    "pole": Row(built_in("pole", noise=30.0), 2940, 150, 10),
    "maze": Row(built_in("maze"), -52, 1000, 1),
    "pendulum": Row(built_in("pendulum"), -4571, 400, 1),
    "robot": Row(built_in("robot"), 22, 2000, 1),
    "CartPole-v1": Row(built_in("cart-pole"), 475, 400),
    "Pendulum-v1": Row(tasks.gymnasium_pendulum, -200, 100, 50),
    "MountainCar-v0": Row(built_in("mountain-car"), -110, 700),
    "MountainCarContinuous-v0": Row(built_in("mountain-car-continuous"), 90, 700),
    "Acrobot-v1": Row(tasks.acrobot, -100, 3000, 50, 10_000),
    "motor": Row(tasks.motor, -1.1, 1000),
    "integrator": Row(tasks.integrator, -1.1, 1000),
    "two-inputs": Row(lambda: tasks.integrator(2), -1.25, 3000, budget=10_000),
    "unstable": Row(tasks.unstable, -1.1, None),
    "puddle": Row(tasks.puddle, -30, None),
    # Held out. Each passes within a tenth of its tuned textbook controller.
    "inventory": Row(held_out_tasks.inventory, 470, None),
    "reactor": Row(held_out_tasks.reactor, -12.2, None),
    "lander": Row(held_out_tasks.lander, 81, None),
    "fishery": Row(held_out_tasks.fishery, 6480, None),
    "thermostat": Row(held_out_tasks.thermostat, -62.1, None),
    "magnet": Row(held_out_tasks.magnet, 179, None),
}


def score(name, agent, task, episodes):
    """Each run's frozen policy, on the same episodes at every checkpoint."""
    if task.name == "regulator":
        spread = task.params["start"]
        starts = np.random.default_rng(0).uniform(-spread, spread, (episodes, len(spread)))
        returns = agent.evaluate(starts=starts, threads=1, progress=False).returns
        return returns.mean(axis=1) / tasks.lqr_cost(task, starts)
    history = agent.evaluate(episodes, env=task, threads=1, progress=False)
    return {"pole": history.lengths, "maze": -history.lengths}.get(name, history.returns).mean(1)


def measure(name, row, runs, seed):
    """A line of the table."""
    task, scores, seconds = row.make(), [], 0.0
    env = name if "-v" in name else task
    rankone.DynaLSVI(env).learn(steps=300, progress=False)  # Compile before the clock starts.
    agent = rankone.DynaLSVI(env, runs=runs, seed=seed)
    at = [steps for steps in CHECKPOINTS if steps <= row.budget]
    for steps in np.diff(at, prepend=0):
        seconds -= time.process_time()
        agent.learn(steps=steps, threads=1, progress=False)
        seconds += time.process_time()
        scores.append(score(name, agent, task, row.episodes))
    for_good = np.logical_and.accumulate(np.array(scores)[::-1] >= row.passing)[::-1]
    needed = np.where(for_good[-1], np.take(at, for_good.argmax(axis=0)), np.inf)
    cells = [
        name,
        f"{row.passing:g}",
        row.target or "",
        f"{np.median(needed):.0f}, {needed.max():.0f}",
        f"{for_good[-1].sum()} of {runs}",
        f"{np.median(scores[-1]):.4g}, {scores[-1].min():.4g}",
        f"{seconds / runs:.2f}",
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    print(
        "| Task | Passing | Target | Steps: median, worst | Pass | Final: median, worst | s/run |"
    )
    for name in given.tasks or ROWS:
        print(measure(name, ROWS[name], given.runs, given.seed), flush=True)


if __name__ == "__main__":
    main()
