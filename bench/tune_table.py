"""The search that gives each learner its settings for Table 1 of the reproduction.

    python -m bench.tune_table cacla

The defaults are tuned for short runs at 15 N. Here each learner gets the same evolution strategy,
for long runs over the table's nine cells, on seeds from 100. Reported results use 1000.
"""

import warnings

import cyclopts
import numpy as np

import rankone
from bench.tune import FROZEN
from rankone.algorithms.registry import LEARNERS
from rankone.experiments.paper.pole import FLOORS, NOISES

STEPS, PAIRS, SPREAD = 300_000, 3, 0.5
IDLE = {"blend_rate", "hold", "stall_sigma", "stall_weight"}


def tune(algorithm: str, generations: int = 12) -> None:
    learner, rng = LEARNERS[algorithm], np.random.default_rng(0)
    defaults = learner("pole").settings
    floors = {key: np.repeat(FLOORS[key], 2 * PAIRS) for key in FLOORS if key in defaults}
    table = {
        name: setting
        for name, setting in learner.SETTINGS.items()
        if not (setting.shaping or name in FROZEN | IDLE | set(floors) or name.endswith("_weight"))
    }
    centre = np.log([1 - defaults[name] if name == "gamma" else defaults[name] for name in table])

    def settings(logs):
        values = dict(zip(table, np.exp(logs).T, strict=True))
        values["gamma"] = np.clip(1 - values["gamma"], 0.5, 0.999)
        return {name: np.clip(values[name], s.low, s.high) for name, s in table.items()}

    warnings.simplefilter("ignore", RuntimeWarning)
    for generation in range(generations):
        step, rates = 0.0, []
        for noise in NOISES:
            # Opposite changes share a seed and a cell, so their difference is the slope.
            changes = np.repeat(rng.normal(size=(3 * PAIRS, len(table))), 2, axis=0)
            changes[1::2] *= -1
            runs = np.arange(len(changes)) // 2
            tried = settings(centre + SPREAD * changes) | floors
            agent = learner(
                rankone.make("pole", noise=noise), runs=runs, seed=100 + generation, **tried
            )
            history = agent.learn(steps=STEPS, threads=1, progress=False)
            rate = np.where(history.diverged, 1e-3, STEPS / 3000 / history.episodes.clip(1))
            step += np.tanh(np.log(rate[::2] / rate[1::2]) / 0.3) @ changes[::2]
            rates.append(round(float(rate.mean()), 2))
        centre += 0.04 * step
        found = {name: float(f"{value:.3g}") for name, value in settings(centre).items()}
        print(algorithm, generation, rates, found, flush=True)


if __name__ == "__main__":
    cyclopts.run(tune)
