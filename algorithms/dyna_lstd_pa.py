"""Dyna-LSTD-PA (Zhong, Liu, Zhang and Fu 2018)."""

from typing import Any, ClassVar

import numpy as np

from rankone.algorithms.agent import Agent
from rankone.algorithms.settings import AVERAGING, EXPLORATION, GAMMA, Setting
from rankone.kernels import dyna_lstd_pa as kernels


class DynaLSTDPA(Agent):
    """An actor-critic in which the critic, the actor and a model are all recursive least squares.

    `DynaLSTDPA(env, runs=1, seed=0, features=None, **settings)`; `SETTINGS` lists the settings.
    """

    name = "dyna-lstd-pa"
    ON_GPU = True
    KERNEL_SETTINGS = kernels.Settings
    SETTINGS: ClassVar[dict[str, Setting]] = {
        "gamma": GAMMA,
        "lam": Setting(0.25, "The decay of the critic's trace, beside gamma.", high=1.0),
        "ridge": Setting(0.1, "The critic's and the model's first diagonal.", 1e-12, scales=1),
        "relaxation": Setting(1e-4, "How far their inverses fall back, each step.", high=0.5),
        "actor_ridge": Setting(0.5, "The actor's first diagonal.", 1e-12, scales=1),
        "actor_relaxation": Setting(4e-3, "How far its inverse falls back, each step.", high=0.5),
        **EXPLORATION,
        "stall_weight": Setting(8.0, "The actor's weight on a step that changed nothing.", 1.0),
        "stall_sigma": Setting(0.2, "More noise for each such step in a row, up to three."),
        "averaging": AVERAGING,
        "planning": Setting(1, "K: sweeps or rollouts of the model, each step. 0 is no model."),
        "planner": Setting("sweeps", "How to plan.", choices=("sweeps", "rollouts"), shaping=True),
        "horizon": Setting(10, "Steps in a rollout of the model.", 1),
        "memory": Setting(64, "States kept for rollouts to start from.", 1, shaping=True),
        "learned_weight": Setting(0.5, "The critic's first weight in the blend.", high=1.0),
        "planned_weight": Setting(0.3, "The model's first weight in the blend.", high=1.0),
        "final_learned_weight": Setting(0.3, "The critic's weight in the end.", high=1.0),
        "final_planned_weight": Setting(0.5, "The model's weight in the end.", high=1.0),
        "blend_rate": Setting(1e-4, "How fast the weights move. 0 holds the first pair.", high=1.0),
    }

    def _check_settings(self) -> None:
        for prefix in "", "final_":
            learned, planned = f"{prefix}learned_weight", f"{prefix}planned_weight"
            total = np.add(self.settings[learned], self.settings[planned])
            if not np.all((total > 0) & (total <= 1 + 1e-12)):
                raise ValueError(
                    f"{learned} + {planned} must be above 0 and at most 1, not {total}"
                )

    def _initial(self) -> Any:
        memory = self.settings["memory"] if self.settings["planner"] == "rollouts" else 0
        return kernels.initial(self.features.size, self.problem.actions.outputs, memory)

    def _prepare(self) -> None:
        kernels.set_priors(self.state, self.kernel_settings)
