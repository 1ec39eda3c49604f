"""The search that gives each learner its settings on the paper's tasks.

    python -m bench.tune cacla maze

It is an evolution strategy on the logarithms of the settings. Each candidate is one run of a
batch, ranked by its samples to converge, its training returns and its noise-free returns.
It uses seeds from 100 up to 999; reported results use 1000.
"""

import warnings

import cyclopts
import numpy as np
from scipy.stats import norm, rankdata

from rankone.algorithms.registry import LEARNERS
from rankone.experiments.goals import GOALS

STEPS = {"pole": 40_000, "pendulum": 20_000}
FROZEN = {"averaging", "threshold", "step_size", "variance_rate", "horizon", "planning"}
SPREAD = 0.4


def scores(costs):
    return norm.ppf(rankdata(np.nan_to_num(costs, nan=np.inf)) / (len(costs) + 1))


def tune(algorithm: str, task: str, generations: int = 14, population: int = 160) -> None:
    learner, goal, rng = LEARNERS[algorithm], GOALS[task], np.random.default_rng(0)
    env, steps = goal.make(), STEPS.get(task, 15_000)
    table = {k: s for k, s in learner.SETTINGS.items() if not s.shaping and k not in FROZEN}
    centre = {name: float(learner(env).settings[name]) for name in table}
    centre["gamma"] = 1 - centre["gamma"]  # The search is over the distance from 1.

    def settings(values):
        out = {k: np.clip(values[k], s.low, min(s.high, 1e9)) for k, s in table.items()}
        out = {
            k: v.round().astype(int) if isinstance(table[k].default, int) else v
            for k, v in out.items()
        }
        return out | {"gamma": np.clip(1 - out["gamma"], 0.5, 0.999)}

    warnings.simplefilter("ignore", RuntimeWarning)
    for generation in range(generations):
        noise = {name: rng.normal(size=population) for name in table}
        tried = settings({name: centre[name] * np.exp(SPREAD * noise[name]) for name in table})
        agent = learner(env, runs=population, seed=100 + generation, **tried)
        history = agent.learn(steps=steps, threads=1)
        samples, training = goal.samples(history), np.nanmean(history.returns, axis=1)
        final = agent.evaluate(3, max_steps=min(env.limit, 1000), threads=1).returns.mean(axis=1)
        cost = scores(samples) + scores(-training) + scores(-final) + 3 * history.diverged
        for name in table:
            centre[name] *= np.exp(
                -1.2 * np.mean(noise[name] * (cost - cost.mean())) / (cost.std() or 1)
            )
            centre[name] = np.clip(centre[name], table[name].low, table[name].high)
        found = {name: float(f"{value:.3g}") for name, value in settings(centre).items()}
        print(
            f"{algorithm} {task} {generation}: samples {np.median(samples):.0f},",
            f"final {np.median(final):.1f}",
            found,
            flush=True,
        )


if __name__ == "__main__":
    cyclopts.run(tune)
