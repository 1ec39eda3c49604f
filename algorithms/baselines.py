"""The learners that Zhong et al. (2018) compare with. Each has the common interface of `Agent`."""

from typing import Any, ClassVar

import numpy as np

from rankone.algorithms.agent import Agent
from rankone.algorithms.candidates import ChoosingAgent
from rankone.algorithms.settings import AVERAGING, EPSILON_GREEDY, EXPLORATION, GAMMA, Setting
from rankone.kernels import cacla, dyna_lfa_ps, dyna_q


class CACLA(Agent):
    """An actor-critic by gradient steps, whose actor follows actions that did better than expected."""

    name = "cacla"
    ON_GPU = True
    KERNEL_SETTINGS = cacla.Settings
    SETTINGS: ClassVar[dict[str, Setting]] = {
        "gamma": GAMMA,
        "lam": Setting(0.5, "The decay of the critic's trace, beside gamma.", high=1.0),
        "critic_rate": Setting(0.1, "The critic's step size.", above=True, scales=-1),
        "actor_rate": Setting(0.05, "The actor's step size.", above=True, scales=-1),
        "variance_rate": Setting(
            0.01, "Of the TD error's running variance. 0 is plain CACLA.", high=1.0
        ),
        **EXPLORATION,
        "averaging": AVERAGING,
    }

    def _check_settings(self) -> None:
        if any(0 < rate < 1e-6 for rate in np.atleast_1d(self.settings["variance_rate"])):
            raise ValueError("variance_rate must be 0, or at least 1e-6")

    def _initial(self) -> Any:
        return cacla.initial(self.features.size, self.problem.actions.outputs)


class DynaLFAPS(ChoosingAgent):
    """Linear Dyna with prioritised sweeping, and a model for each of a finite set of actions."""

    name = "dyna-lfa-ps"
    KERNEL_SETTINGS = dyna_lfa_ps.Settings
    SETTINGS: ClassVar[dict[str, Setting]] = {
        "gamma": GAMMA,
        "value_rate": Setting(0.1, "The values' step size on real steps.", above=True, scales=-1),
        "model_rate": Setting(0.3, "The models' step size.", above=True, scales=-1),
        "planning_rate": Setting(0.05, "The values' step size in planning.", high=1.0),
        "planning": Setting(1, "Features taken from the queue, each step."),
        "threshold": Setting(1e-3, "A feature or a model's entry this small counts as zero."),
        **EPSILON_GREEDY,
    }

    def _initial(self) -> Any:
        return dyna_lfa_ps.initial(self.features.size, self.candidates)


class DynaQ(ChoosingAgent):
    """Tabular Dyna-Q. Its state is the largest feature, so with RBFs it is the nearest centre."""

    name = "dyna-q"
    KERNEL_SETTINGS = dyna_q.Settings
    SETTINGS: ClassVar[dict[str, Setting]] = {
        "gamma": GAMMA,
        "value_rate": Setting(0.5, "The step size.", high=1.0, above=True),
        "planning": Setting(10, "Remembered steps that are backed up, each step."),
        **EPSILON_GREEDY,
    }

    def _initial(self) -> Any:
        return dyna_q.initial(self.features.size, self.candidates)
