"""How well offline learning does: `python -m bench.offline_quality [NAME ...]`.

The seeds here were not used to choose the defaults.
"""

import concurrent.futures
import sys
import threading
import time

import numpy as np
import psutil

from bench import logs
from rankone.algorithms import offline
from rankone.environments.features import RBFGrid
from rankone.environments.registry import make
from rankone.experiments.evaluators import compare_evaluators

SEEDS = range(1000, 1020)


def pole():
    """Steps balanced, of 3,000, after 1,000 random episodes."""
    published = logs.lagoudakis_pole()
    for name, task, features in [
        ("Lagoudakis and Parr's pole, default features", published, None),
        ("Lagoudakis and Parr's pole, their features", published, logs.lagoudakis_features),
        ("the default pole, default features", make("pole"), None),
    ]:
        agents = [
            offline.LSPI(0.95, features).fit(logs.random_episodes(task, 1000, s)) for s in SEEDS
        ]
        steps = [logs.score(task, a.predict, 20, seed=1)[0].mean() for a in agents]
        print(
            f"{name}: mean {np.mean(steps):.0f}, median {np.median(steps):.0f}, worst {min(steps):.0f}"
        )


def regulator():
    """The cost of the learned policy, over that of the controller that made the log."""
    logged = logs.regulator_cost(logs.sluggish)
    for dither in 0.05, 0.1, 0.3, 1.0:
        data = [logs.regulator_log(logs.sluggish, dither, seed) for seed in SEEDS]
        costs = [
            logs.regulator_cost(offline.LSPI(check_actions=False).fit(log).predict) / logged
            for log in data
        ]
        share = np.median([offline.action_variation(log) for log in data])
        print(
            f"dither {dither} (variation {share:.2f}): median {np.median(costs):.2f}, worst {max(costs):.2f}"
        )


def evaluators():
    """Each method's value error after 10,000 samples, over 200 runs."""
    for name in "boyan", "chain-20", "chain-50", "random-off-policy", "baird":
        print(name, compare_evaluators(name, seed=SEEDS[0]), sep="\n")


def bounds():
    """The error of the model's values on the 4-state chain, where one-hot features are exact."""
    problem = offline.EvaluationProblem(offline.chain_walk(4, [1, 2], 0.9), np.eye(4))
    terms = offline.BoundTerms.of(problem)
    # Under random moves the distance from the stationary distribution shrinks by this each step.
    rate = np.sort(np.abs(np.linalg.eigvals(problem.moves)))[-2]
    for steps in 100, 10_000, 1_000_000:
        samples = (problem.sample(steps, seed)[:4] for seed in SEEDS)
        errors = problem.value_error([offline.LSTD(4, 0.9).fit(*rows).weights for rows in samples])
        first = offline.model_error_bound(terms, steps)
        second = offline.global_error_bound(terms, steps, beta=1, b=-np.log(rate), kappa=1)
        print(
            f"n={steps:,}: median error {np.median(errors):.2g}; Theorem 1 {first:.2g}, held in "
            f"{np.sum(errors <= first)} of {len(errors)}; Theorem 2 {second:,.0f}, held in "
            f"{np.sum(errors <= second)}"
        )


def scale():
    """Time, and the whole process's memory with the log in it, for 300 features per action."""
    process, features = psutil.Process(), RBFGrid.over([-1.6, -7], [1.6, 7], [20, 15])
    offline.LSPI(0.95, features).fit(logs.random_steps(logs.lagoudakis_pole(), 1000, 0))  # Compile.
    for steps in 1_000_000, 3_000_000, 10_000_000:
        data = logs.random_steps(logs.lagoudakis_pole(), steps, SEEDS[0])
        start, peak, done = time.perf_counter(), 0, threading.Event()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            fitting = pool.submit(offline.LSPI(0.95, features).fit, data)
            fitting.add_done_callback(lambda _, done=done: done.set())
            while not done.wait(0.01):
                peak = max(peak, process.memory_info().rss)
        seconds = time.perf_counter() - start
        print(
            f"{steps:,} steps: {seconds:.1f} s, {peak / 1e9:.2f} GB; {fitting.result().convergence}"
        )


if __name__ == "__main__":
    for measure in pole, regulator, evaluators, bounds, scale:
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            measure()
