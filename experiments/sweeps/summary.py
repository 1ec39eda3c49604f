"""What a finished sweep found: each run's scores, and each setting's statistics."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms.history import History
from rankone.environments import checks
from rankone.experiments.goals import GOALS
from rankone.experiments.statistics import estimate, iqm
from rankone.experiments.sweeps.batches import PER_EPISODE, Outcome
from rankone.experiments.sweeps.plan import Plan
from rankone.experiments.sweeps.spec import SCORES
from rankone.kernels.jit import Array

_LAST = 10  # Episodes that the final score is the mean of.
_CHUNK = 1 << 19  # Episodes to work on at once.


def threshold_of(plan: Plan) -> float | None:
    """The spec's threshold; or else the benchmark's, if every setting is on that task."""
    if plan.spec.threshold is not None:
        return plan.spec.threshold
    for goal in GOALS.values():
        if goal.task == plan.task:
            usual = goal.make().recipe[1] | {"noise": None}
            if all(point.params | {"noise": None} == usual for point in plan.points):
                return float(goal.threshold)
    if plan.spec.score == "samples":
        raise ValueError('score = "samples" needs a threshold: the return of a passing episode')
    return None


class SweepResults:
    """A finished sweep. Settings are numbered as in `summary.csv`.

    `summary` has that file's rows, best first. `ran` is how many runs this call had to make.
    """

    def __init__(self, plan: Plan, outcome: Outcome, folder: Path, ran: int) -> None:
        self.plan, self.outcome, self.folder, self.ran = plan, outcome, folder, ran
        self.threshold = threshold_of(plan)
        self._starts = np.concatenate([[0], outcome.episodes.cumsum()])

    def __repr__(self) -> str:
        return f"<SweepResults: {len(self.plan.points):,} settings of {self.plan.spec.runs:,} runs>"

    @property
    def best(self) -> dict[str, Any]:
        """The first row of `summary`."""
        return self.summary[0]

    def history(self, setting: int) -> History:
        """What `learn` gives for that setting."""
        if setting not in range(len(self.plan.points)):
            raise IndexError(f"there is no setting {setting!r}, of {len(self.plan.points):,}")
        runs = self.plan.spec.runs
        return self._history(slice(setting * runs, (setting + 1) * runs))

    def scores(self, name: str | None = None) -> Array:
        """Each run's score, (settings, runs). A run that diverged has the worst there is."""
        name = checks.known("score", name or self.plan.spec.score, SCORES)
        return self._scores[name].reshape(-1, self.plan.spec.runs)

    def _history(self, rows: slice) -> History:
        outcome, counts = self.outcome, self.outcome.episodes[rows]
        ended = np.arange(counts.max()) < counts[:, None]
        first, arrays = self._starts[rows.start], {}
        for name in PER_EPISODE:
            arrays[name] = np.full(ended.shape, 0 if name == "lengths" else np.nan)
            arrays[name][ended] = getattr(outcome, name)[first : first + counts.sum()]
        per_run = {name: getattr(outcome, name)[rows] for name in ("episodes", "steps", "diverged")}
        return History(**arrays, **per_run)  # type: ignore[arg-type]

    @functools.cached_property
    def _scores(self) -> dict[str, Array]:
        outcome = self.outcome
        total, last, samples = np.full((3, len(outcome.steps)), np.nan)
        size = max(1, _CHUNK // (outcome.episodes.max() + self.plan.spec.streak))
        for first in range(0, len(total), size):
            history = self._history(rows := slice(first, first + size))
            returns = np.nan_to_num(history.returns)
            recent = np.arange(returns.shape[1]) >= history.episodes[:, None] - _LAST
            # Sums in order, which the padding cannot change.
            total[rows], last[rows] = (
                np.pad(x, ((0, 0), (1, 0))).cumsum(axis=1)[:, -1]
                for x in (returns, returns * recent)
            )
            if self.threshold is not None:
                samples[rows] = history.samples_to(returns >= self.threshold, self.plan.spec.streak)
        # The best runs may be those whose episode has not ended, so that one counts too.
        begun = outcome.episodes + ~np.isnan(outcome.unfinished)
        final = last / outcome.episodes.clip(1, _LAST)
        scores = {
            "mean": (total + np.nan_to_num(outcome.unfinished)) / begun.clip(1),
            "final": np.where(outcome.episodes > 0, final, outcome.unfinished),
            "evaluation": outcome.evaluation,
            "samples": samples,
        }
        asked = {
            "evaluation": self.plan.spec.evaluate_episodes,
            "samples": self.threshold is not None,
        }
        for name, values in scores.items():
            if asked.get(name, True):
                worst = np.inf if name == "samples" else -np.inf
                scores[name] = np.where(outcome.diverged, worst, values)
        return scores

    @functools.cached_property
    def summary(self) -> list[dict[str, Any]]:
        spec, points = self.plan.spec, self.plan.points
        scores, samples = self.scores(), self.scores("samples")
        sign = -1 if spec.score == "samples" else 1
        columns = {
            "runs": np.full(len(points), spec.runs),
            "diverged": self.outcome.diverged.reshape(scores.shape).sum(axis=1),
            **dict(zip(("iqm", "iqm_low", "iqm_high"), estimate(scores), strict=True)),
            "worst": sign * (sign * scores).min(axis=1),
            "mean_iqm": iqm(self.scores("mean")),
            "final_iqm": iqm(self.scores("final")),
        }
        if spec.evaluate_episodes:
            columns["evaluation_iqm"] = iqm(self.scores("evaluation"))
        if self.threshold is not None:
            names = "samples_iqm", "samples_low", "samples_high"
            columns["never_reached"] = np.isinf(samples).sum(axis=1)
            columns |= dict(zip(names, estimate(samples), strict=True))
        order = np.lexsort((-sign * columns["worst"], columns["diverged"], -sign * columns["iqm"]))
        lists = {name: column.tolist() for name, column in columns.items()}
        varied = [key for key in spec.varied if key != "algorithm"]
        return [
            {"rank": rank, "setting": number, "algorithm": points[number].algorithm}
            | {key: points[number].chosen.get(key) for key in varied}
            | {name: column[number] for name, column in lists.items()}
            for rank, number in enumerate(order.tolist(), 1)
        ]
