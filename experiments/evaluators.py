"""Policy-evaluation methods side by side: the same trajectories, and exact errors."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rankone.algorithms import memory
from rankone.algorithms.evaluation.base import Estimator
from rankone.algorithms.evaluation.custom import CustomEstimator
from rankone.algorithms.evaluation.direct import BRM, LSPE, LSTD
from rankone.algorithms.evaluation.stepwise import ILSTD, TD, RecursiveLSTD
from rankone.algorithms.finite.chains import evaluation_problem
from rankone.algorithms.finite.problem import EvaluationProblem, Samples
from rankone.algorithms.linear import DivergenceError
from rankone.algorithms.storage import PathLike
from rankone.environments import checks
from rankone.kernels.jit import Array, Matrix

METHODS: dict[str, type[Estimator]] = {
    "LSTD": LSTD,
    "RecursiveLSTD": RecursiveLSTD,
    "ILSTD": ILSTD,
    "LSPE": LSPE,
    "BRM": BRM,
    "BRM, double": BRM,
    "TD": TD,
}
Method = type[Estimator] | Estimator | Callable[..., None]


@dataclasses.dataclass(frozen=True)
class EvaluatorComparison:
    """Errors (runs, points) for each method, after `samples` (points,). Divergence is infinity."""

    samples: Array
    value_error: dict[str, Matrix]
    mspbe: dict[str, Matrix]

    def __str__(self) -> str:
        width = max(map(len, self.value_error))
        lines = [f"{'':{width}}  value error (median, worst)  MSPBE (median)"]
        for name, errors in self.value_error.items():
            median, projected = np.median(errors[:, -1]), np.median(self.mspbe[name][:, -1])
            figures = f"{median:>13.3g} {errors[:, -1].max():>13.3g} {projected:>15.3g}"
            lines.append(f"{name:{width}}  {figures}")
        return "\n".join(lines)

    def plot(self, path: PathLike | None = None) -> Any:
        """A figure of the medians, with bands from 10% to 90% of the runs. It is saved at `path`."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 4), layout="constrained")
        panels = {"value error (RMS)": self.value_error, "MSPBE": self.mspbe}
        for axes, (label, curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            lines = []
            for errors in curves.values():
                bands = np.quantile(errors, [0.1, 0.5, 0.9], axis=0, method="nearest")
                low, median, high = np.where(np.isfinite(bands), bands.clip(1e-32), np.nan)
                lines += axes.plot(self.samples, median)
                axes.fill_between(self.samples, low, high, color=lines[-1].get_color(), alpha=0.15)
            axes.set(xscale="log", yscale="log", xlabel="samples", ylabel=label)
        for text in figure.legend(lines, list(self.mspbe), loc="outside right upper").get_texts():
            text.set_parse_math(False)
        if path is not None:
            figure.savefig(path, dpi=120)
        return figure


def compare_evaluators(
    problem: EvaluationProblem | str,
    methods: Mapping[str, Method] | None = None,
    *,
    steps: int = 10_000,
    runs: int = 200,
    points: int = 16,
    seed: int = 0,
) -> EvaluatorComparison:
    """Run each method on the same `runs` trajectories, and measure it at about `points` lengths.

    A method is an estimator's class, an estimator with your settings, or an update function as
    `CustomEstimator` takes it. A `BRM` whose name ends in "double" gets two samples of each next
    state. Methods learn the change from the problem's `initial` weights.
    """
    task = evaluation_problem(problem) if isinstance(problem, str) else problem
    steps, runs = checks.whole("steps", steps), checks.whole("runs", runs)
    spaced = np.geomspace(steps, min(10, steps), checks.whole("points", points))
    marks = np.unique(spaced.round().astype(np.int64))
    chosen = METHODS if methods is None else methods
    if not isinstance(chosen, Mapping) or not chosen:
        raise ValueError('methods must map names to methods, such as {"LSTD": rankone.LSTD}')
    estimators = {name: _estimator(name, method, task) for name, method in chosen.items()}
    widest = max(task.n_features * len(chosen), 4 * len(task.features))
    memory.require(8.0 * runs * len(marks) * widest, f"the results of {runs:,} runs")
    weights = {name: np.full((runs, len(marks), task.n_features), np.nan) for name in chosen}
    for run in range(runs):
        samples = task.sample(steps, seed, run)
        explained = (samples.features - task.gamma * samples.next_features) @ task.initial
        samples = samples._replace(rewards=samples.rewards - explained)
        for name, estimator in estimators.items():
            _trace(estimator.reset(), name.endswith("double"), samples, marks, weights[name][run])

    def errors(measure: Callable[[Array], Array]) -> dict[str, Matrix]:
        sound = {name: (np.abs(found) < 1e90).all(axis=2) for name, found in weights.items()}
        return {
            name: np.where(
                ok, measure(np.where(ok[..., None], weights[name], 0) + task.initial), np.inf
            )
            for name, ok in sound.items()
        }

    return EvaluatorComparison(marks, errors(task.value_error), errors(task.mspbe))


def _estimator(name: str, method: Method, problem: EvaluationProblem) -> Estimator:
    size, gamma = problem.n_features, problem.gamma
    if isinstance(method, type):
        made: Estimator = method(size, gamma, action_values=problem.action_values)
        return made
    if not isinstance(method, Estimator):
        return CustomEstimator(method, size, gamma)
    if (method.n_features, method.gamma) != (size, gamma):
        raise ValueError(
            f"{name} is {method}, but the problem has {size} features and gamma={gamma}"
        )
    if method.action_values != problem.action_values and not isinstance(method, CustomEstimator):
        raise ValueError(f"{name} needs action_values={problem.action_values} for this problem")
    return copy.copy(method)


def _trace(estimator: Estimator, double: bool, samples: Samples, marks: Array, out: Matrix) -> None:
    """out[i] <- the weights after marks[i] samples, unless they diverged."""
    for i, (start, stop) in enumerate(zip([0, *marks], marks, strict=False)):
        now, rewards, then, ended, ratios, second, second_ended = (x[start:stop] for x in samples)
        try:
            if double and isinstance(estimator, BRM):
                given = now, rewards, then, second, ended, second_ended
                estimator.fit_double(*given, ratios=ratios, partial=True)
            else:
                estimator.partial_fit(now, rewards, then, ended, ratios=ratios)
        except DivergenceError:
            return
        with contextlib.suppress(DivergenceError):  # LSPE may settle once it has more samples.
            out[i] = estimator.weights
