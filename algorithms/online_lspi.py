"""Online least-squares policy iteration."""

from typing import Any, ClassVar

from rankone.algorithms.candidates import ChoosingAgent
from rankone.algorithms.settings import EPSILON_GREEDY, GAMMA, Setting
from rankone.kernels import online_lspi as kernels

MOST_FEATURES = 8192  # Of a state and an action together. A step then takes several milliseconds.


class OnlineLSPI(ChoosingAgent):
    """Least-squares policy iteration that improves its policy every few steps, as it acts.

    `OnlineLSPI(env, runs=1, seed=0, features=None, **settings)`; `SETTINGS` lists the settings.
    """

    name = "online-lspi"
    ON_GPU = True
    KERNEL_SETTINGS = kernels.Settings
    SETTINGS: ClassVar[dict[str, Setting]] = {
        "gamma": GAMMA,
        "ridge": Setting(0.1, "The system's first diagonal.", 1e-12, scales=1),
        "interval": Setting(50, "L: steps between improvements of the policy.", 1),
        "evaluator": Setting("lstd", "Algorithm 1 or 2.", choices=("lstd", "lspe"), shaping=True),
        "step_size": Setting(0.5, "LSPE's step toward each solution.", high=1.0, above=True),
        "action_features": Setting(
            "grid",
            "A feature for each action, or RBFs over them.",
            choices=("grid", "rbf"),
            shaping=True,
        ),
        **EPSILON_GREEDY,
    }

    def _initial(self) -> Any:
        blocks, lspe = self._action_features(), self.settings["evaluator"] == "lspe"
        if (size := self.features.size * blocks.shape[1]) > MOST_FEATURES:
            raise ValueError(
                f"{self.features.size} features for each of {blocks.shape[1]} actions make {size:,}, "
                f"and the limit is {MOST_FEATURES:,}. Use fewer of either, or DynaLSTDPA"
            )
        return kernels.initial(self.features.size, self.candidates, blocks, lspe)

    def _prepare(self) -> None:
        kernels.set_prior(self.state, self.kernel_settings)
