"""The printed algorithm's failure, and what each repair is worth."""

import dataclasses
import functools
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from rankone.algorithms.storage import read_archive, write_archive
from rankone.environments.as_gymnasium import TaskVectorEnv
from rankone.environments.task import Task
from rankone.experiments.goals import GOALS
from rankone.experiments.pages import COLOURS, png
from rankone.experiments.paper.findings import FAILS, HOLDS, Claim, Findings, Table
from rankone.experiments.paper.printed import REPAIRS, Reference
from rankone.experiments.paper.trials import Lab, tabulate
from rankone.experiments.plots import panels
from rankone.experiments.sweeps.fingerprint import digest, versions
from rankone.kernels.jit import Array

_TASKS: dict[str, dict[str, float]] = {
    "pole": {"noise": 30.0},
    "maze": {"limit": 1000},
    "pendulum": {},
    "robot": {},
}
_TRIALS = 3  # Episodes that a frozen policy is scored on.
# What the tuned learner adds to the reference, and the settings that turn each off.
_EXTRAS = {
    "With its defaults": {},
    "No answer to steps that change nothing": {"stall_weight": 1.0, "stall_sigma": 0.0},
    "The policy is not averaged": {"averaging": 0.0},
}


class Fate(NamedTuple):
    """For each run."""

    returns: Array  # Of the final policy, with its exploration; minus infinity if it overflowed.
    overflowed_at: Array  # The step, or infinity.


def train(task: Task, repairs: Collection[str], runs: int, steps: int, seed: int) -> Fate:
    """Learn for `steps` steps with the reference, and then score the frozen policy."""
    learner, env = Reference(task, repairs, runs, seed), TaskVectorEnv(task, runs)
    phi, ended = learner.features(env.reset(seed=seed)[0]), np.zeros(runs, bool)
    overflowed_at, totals = np.full(runs, np.inf), np.zeros(runs)
    with np.errstate(all="ignore"):
        for step in range(1, steps + 1):
            observations, rewards, terminated, truncated, _ = env.step(learner.act(phi))
            # The call after an episode's end only resets, so its features are zeroed.
            next_phi, real = learner.features(observations), ~ended[:, None]
            learner.begin(ended)
            learner.update(
                phi * real, rewards[:, None] * real, next_phi * real * ~terminated[:, None]
            )
            learner.begin(ended)
            phi, ended = next_phi, terminated | truncated
            sound = np.isfinite(learner.theta.sum(axis=1) + learner.beta.sum(axis=(1, 2)))
            overflowed_at[~sound & np.isinf(overflowed_at)] = step
            if not sound.any():
                break
        for _ in range(_TRIALS):
            observations, going = env.reset()[0], np.isinf(overflowed_at)
            learner.begin(going)
            while going.any():
                actions = learner.act(learner.features(observations))
                observations, rewards, terminated, truncated, _ = env.step(actions)
                totals += rewards * going
                going &= ~(terminated | truncated)
                learner.age += 1
    return Fate(np.where(np.isinf(overflowed_at), totals / _TRIALS, -np.inf), overflowed_at)


def _fate(lab: Lab, name: str, steps: int, repairs: Collection[str]) -> Fate:
    """`train`, unless its result is on file."""
    task = GOALS[name].make(**_TASKS[name])
    what = [task.recipe, sorted(repairs), lab.runs, steps, lab.seed, versions()]
    path = lab.folder / "printed" / f"{digest(what)}.npz"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        fate = train(task, repairs, lab.runs, steps, lab.seed)
        write_archive(path, "reference", {"of": what}, fate._asdict())
    return Fate(**read_archive(path)[1])


def _extras(lab: Lab, goal: str) -> Table:
    values, episodes = {}, lab.size(100, 20)
    for number, (label, changes) in enumerate(_EXTRAS.items()):
        spec = {"episodes": episodes, "score": "evaluation", "settings": changes | {"limit": 1000}}
        values[label] = lab.sweep(f"printed/{goal}-{number}", goal, **spec).scores()[0]
    quantity = f"DynaLSTDPA on {goal}: mean noise-free return after {episodes} episodes"
    return tabulate(quantity, values, more_is_better=True, trim=0.0)


def repairs(lab: Lab) -> Findings:
    steps = lab.size(6000, 400)
    printed = {name: _fate(lab, name, steps, ()) for name in _TASKS}
    returns = {name: fate.returns for name, fate in printed.items()}
    overflows = {name: fate.overflowed_at for name, fate in printed.items()}
    as_printed = tabulate("As printed: final return", returns, more_is_better=True)
    lost = tabulate(
        "As printed: the step at which a run overflows (on the pole, episodes are too short)",
        overflows,
        more_is_better=True,
    )
    tables = [
        as_printed,
        Table(lost.quantity, [dataclasses.replace(r, failed=0) for r in lost.rows]),
    ]
    figure, every = panels(2)
    figure.set_size_inches(9.2, 4.2)
    for name, axes in zip(("pole", "maze"), every, strict=True):
        fate = functools.partial(_fate, lab, name, steps)
        values = {"All repaired": fate(REPAIRS).returns}
        for repair, text in REPAIRS.items():
            if repair != "heading" or name == "maze":
                values[text] = fate(REPAIRS.keys() - {repair}).returns
        quantity = f"{name.title()}: final return, with all repairs but one"
        tables.append(tabulate(quantity, values, more_is_better=True))
        for place, runs in enumerate(values.values()):
            heights = place + np.linspace(-0.25, 0.25, len(runs))
            axes.plot(runs, heights, ".", color=COLOURS[bool(place)], alpha=0.6)
            if np.isinf(runs).any():
                text = f"{np.isinf(runs).sum()} overflowed"
                axes.text(
                    0.5, place, text, va="center", ha="center", transform=axes.get_yaxis_transform()
                )
        axes.set(
            title=name.title(), xlabel="final return of each run", ylim=(len(REPAIRS) + 0.5, -0.5)
        )
        axes.set_yticks(range(len(REPAIRS) + 1), ["All repaired", *REPAIRS.values()])
        axes.tick_params(labelleft=name == "pole", labelsize="small")
    passed = sum(int((returns[name] >= GOALS[name].threshold).sum()) for name in _TASKS)
    overflowed = sum(row.failed for row in as_printed.rows)
    total = len(_TASKS) * lab.runs
    return Findings(
        "The algorithm as printed, and each repair",
        "These runs use a plain NumPy form of Algorithm 1 (rankone.experiments.paper.printed) that "
        f"has a switch for each repair. It learns for {steps:,} steps; the final return is the mean "
        f"of {_TRIALS} episodes of the frozen policy, with its exploration. The pole has 30 N of noise, "
        "and maze episodes stop at 1,000 steps. Each row below the first undoes one repair. The last "
        "two tables do the same for what DynaLSTDPA adds, for the sake of its noise-free policy.",
        [*tables, _extras(lab, "maze"), _extras(lab, "robot-random")],
        [
            Claim(
                "Algorithm 1, as printed, learns the four tasks",
                HOLDS if passed > total / 2 else FAILS,
                f"Of {total} runs, {passed} pass and {overflowed} overflow. The other claims "
                "are judged with the repaired algorithm.",
            )
        ],
        png(figure),
    )
