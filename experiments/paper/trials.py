"""What the paper's experiments share: their size, their sweeps, and the measures of a run."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms.history import History
from rankone.algorithms.registry import LEARNERS
from rankone.experiments.goals import GOALS
from rankone.experiments.pages import COLOURS
from rankone.experiments.paper.findings import Claim, Row, Table, verdict
from rankone.experiments.sweeps.report import draw_curve
from rankone.experiments.sweeps.running import sweep
from rankone.experiments.sweeps.summary import SweepResults
from rankone.kernels.jit import Array

# The paper's own three come first, and its figures are listed in this order.
NAMES = {
    "dyna-lstd-pa": "Dyna-LSTD-PA",
    "cacla": "CACLA",
    "dyna-lfa-ps": "Dyna-LFA-PS",
    "online-lspi": "Online LSPI",
    "dyna-lsvi": "Dyna-LSVI",
    "dyna-q": "Dyna-Q",
}
THEIRS = list(NAMES)[:3]
COMPARED = [name for name in list(NAMES)[:5] if name in LEARNERS]


@dataclasses.dataclass(frozen=True)
class Runs:
    """One setting's runs on a benchmark."""

    label: str
    goal: str
    results: SweepResults
    setting: int = 0

    @property
    def history(self) -> History:
        return self.results.history(self.setting)

    def score(self, name: str) -> Array:
        return np.asarray(self.results.scores(name)[self.setting])

    def converged_at(self) -> Array:
        """Each run's first episode of those that pass in a row, counted from 1, or infinity."""
        history = self.history
        ones = dataclasses.replace(history, lengths=np.sign(history.lengths))
        return np.where(history.diverged, np.inf, GOALS[self.goal].samples(ones) + 1)


@dataclasses.dataclass(frozen=True)
class Lab:
    """Where and how experiments run."""

    folder: Path
    quick: bool = False
    seed: int = 1000
    threads: int | None = None
    scheduler: str | None = None
    overwrite: bool = False

    @property
    def runs(self) -> int:
        return self.size(20, 4)

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def sweep(self, name: str, goal: str, **spec: Any) -> SweepResults:
        """Run a spec on a benchmark, in the folder `name`, unless it is there already."""
        task = GOALS[goal]
        params = {f"task.{key}": value for key, value in task.params.items()}
        spec["settings"] = params | spec.get("settings", {})
        common = {"runs": self.runs, "seed": self.seed, "threshold": task.threshold}
        return sweep(
            {"task": task.task} | common | spec,
            self.folder / name,
            threads=self.threads,
            scheduler=self.scheduler,
            overwrite=self.overwrite,
            report=False,
        )

    def compare(
        self, goal: str, episodes: int, planner_episodes: int, learners: Sequence[str] = COMPARED
    ) -> list[Runs]:
        """Each learner with its defaults. Dyna-LSVI, whose steps cost far more, has fewer episodes."""
        found = []
        for name in learners:
            length, label = episodes, NAMES[name]
            if name == "dyna-lsvi":
                length, label = planner_episodes, f"{label} ({planner_episodes} episodes)"
            results = self.sweep(f"{goal}/{name}", goal, algorithm=name, episodes=length)
            found.append(Runs(label, goal, results))
        return found

    def early(self, goal: str, optimum: float | None) -> Table:
        """What each learner could deploy after a few samples. Dyna-LSVI is made for this."""
        steps, values = self.size(1000, 50), {}
        spec = {"steps": steps, "score": "evaluation", "evaluate_episodes": self.size(5, 1)}
        for name in COMPARED:
            results = self.sweep(f"{goal}/{name}-early", goal, algorithm=name, **spec)
            values[NAMES[name]] = results.scores()[0]
        quantity = f"Noise-free return after {steps:,} samples"
        return tabulate(quantity, values, (), optimum, more_is_better=True)


def tabulate(
    quantity: str,
    values: Mapping[str, Array],
    paper: Sequence[float | None] = (),
    optimum: float | None = None,
    **how: Any,
) -> Table:
    """A row for each label. `paper` has the figures of the first few."""
    theirs = [*paper, *[None] * len(values)]
    rows = [Row.of(label, theirs[i], values[label], **how) for i, label in enumerate(values)]
    return Table(quantity, rows, optimum)


def episodes_table(found: Sequence[Runs], paper: Sequence[float] = ()) -> Table:
    values = {runs.label: runs.converged_at() for runs in found}
    return tabulate("Episode of convergence", values, paper)


def samples_table(found: Sequence[Runs], paper: Sequence[float] = ()) -> Table:
    values = {runs.label: runs.score("samples") for runs in found}
    return tabulate("Samples to converge", values, paper)


def returns_table(found: Sequence[Runs], paper: Sequence[float], optimum: float | None) -> Table:
    values = {runs.label: runs.score("final") for runs in found}
    return tabulate("Return, last 10 episodes", values, paper, optimum, more_is_better=True)


def leads(text: str, table: Table, more_is_better: bool = False) -> Claim:
    """The claim that Dyna-LSTD-PA, in the first row, beats the paper's two baselines."""
    return Claim(text, *verdict(table.rows[0], table.rows[1 : len(THEIRS)], more_is_better))


def draw_curves(axes: Any, found: Sequence[Runs], title: str) -> None:
    """Returns by episode, on a logarithmic axis: most of the learning is in the first few."""
    for runs, colour in zip(found, COLOURS, strict=False):
        draw_curve(axes, runs.history, runs.label, colour)
    axes.set(title=title, xscale="log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(frameon=False, fontsize="small", loc="lower right")


def draw_samples(axes: Any, table: Table, title: str) -> None:
    """Ours with its interval, and the paper's figure."""
    for place, (row, colour) in enumerate(zip(table.rows, COLOURS, strict=False)):
        if np.isfinite(row.ours):
            axes.plot([row.low, min(row.high, 10 * row.ours)], [place] * 2, color=colour)
            axes.plot(row.ours, place, "o", color=colour)
        else:
            axes.text(0.98, place, "never", ha="right", transform=axes.get_yaxis_transform())
    papers = [row.paper or np.nan for row in table.rows]
    axes.plot(papers, range(len(papers)), "kx", label="the paper")
    axes.set_yticks(range(len(papers)), [row.label.partition(" (")[0] for row in table.rows])
    axes.set(title=title, xlabel="samples to converge", ylim=(len(papers) - 0.5, -0.9))
    axes.set_xscale("log")
    axes.set_xlim(
        10 ** np.floor(np.log10(axes.get_xlim()[0])), 10 ** np.ceil(np.log10(axes.get_xlim()[1]))
    )
    axes.xaxis.set_minor_formatter("")
    if table.rows[0].paper:
        axes.legend(fontsize="small", loc="upper right")
