"""What sweeps cost beyond learning: asv benchmarks, and two reports.

python -m bench.sweeps throughput small --threads 2
python -m bench.sweeps scale 100000
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cyclopts
import numpy as np
import psutil

import rankone

# Each has runs that fall at once beside runs that balance for 3,000 steps, or the like.
CASES = {
    "small": {"task": "pole", "runs": 2, "episodes": 12, "trials": 1000},
    "large": {"task": "pole", "runs": 50, "episodes": 18, "trials": 20},
    "tiny": {"task": "maze", "runs": 1, "episodes": 5, "trials": 10_000},
}
RANGES = {"lam": {"low": 0.0, "high": 1.0}, "sigma_floor": {"low": 0.02, "high": 0.3}}


def short_runs(runs):
    grid = {"lam": np.linspace(0, 1, runs // 100).tolist()}
    return {"task": "pole", "runs": 100, "episodes": 2, "settings": {"limit": 100}, "grid": grid}


def timed_sweep(spec, **keywords):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        results = rankone.sweep(spec, folder, progress=False, **keywords)
        return results, time.perf_counter() - began


class ShortRuns:
    params = (1000, 10_000)
    param_names = ("runs",)

    def setup(self, runs):
        timed_sweep(short_runs(100))

    def time_sweep(self, runs):
        timed_sweep(short_runs(runs), threads=1)

    def peakmem_sweep(self, runs):
        timed_sweep(short_runs(runs), threads=1)


class Resume:
    """Finding that nothing is left to run, and writing the tables again."""

    def setup(self):
        self.folder = tempfile.TemporaryDirectory()
        self.time_resume()

    def teardown(self):
        self.folder.cleanup()

    def time_resume(self):
        rankone.sweep(short_runs(2000), self.folder.name, report=False, progress=False)


def throughput(case: str, threads: int = 1) -> None:
    """A whole sweep, files and report included, against one `learn` call for the same runs."""
    spec = CASES[case] | {"random": RANGES}
    env = rankone.make(spec["task"])
    rankone.DynaLSTDPA(env).learn(steps=1)
    results, seconds = timed_sweep(spec, threads=threads)
    points, runs = results.plan.points, spec["runs"]
    settings = {key: np.repeat([p.settings[key] for p in points], runs) for key in RANGES}
    agent = rankone.DynaLSTDPA(env, runs=list(range(runs)) * len(points), **settings)
    began = time.perf_counter()
    steps = agent.learn(spec["episodes"], threads=threads, progress=False).steps
    alone = time.perf_counter() - began
    assert np.array_equal(steps, results.outcome.steps)
    print(f"{steps.sum():,} steps; runs of {steps.min():,} to {steps.max():,}")
    print(f"sweep {seconds:.2f} s, learn {alone:.2f} s: {alone / seconds:.1%}")


def scale(runs: int, threads: int = 1) -> None:
    """The time and the peak memory of so many short runs, in a process of their own."""
    code = (
        f"from bench.sweeps import *; timed_sweep(short_runs(100));"
        f"print(f'{{timed_sweep(short_runs({runs}), threads={threads})[1]:.1f}} s')"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parent.parent) as child:
        process, peak = psutil.Process(child.pid), 0
        while child.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    print(f"{peak / 1e6:.0f} MB")


if __name__ == "__main__":
    app = cyclopts.App()
    app.command(throughput)
    app.command(scale)
    app()
