"""Learners' settings: declared once, checked at the door, and held as one value per run."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rankone.environments import checks


@dataclasses.dataclass(frozen=True)
class Setting:
    """A setting's default and its range. One with a whole-number default takes whole numbers.

    A `shaping` setting decides the shape of the state, so a batch has one value of it. Any
    other may be given one value for each run. If it `scales`, its default is multiplied by
    that power of the features' mean squared length.
    """

    default: Any
    help: str
    low: float = 0.0
    high: float = math.inf
    above: bool = False
    choices: tuple[str, ...] = ()
    shaping: bool = False
    scales: int = 0

    def check(self, name: str, value: Any) -> Any:
        if self.choices:
            return checks.known(name, value, self.choices)
        if isinstance(self.default, int):
            return checks.whole(name, value, int(self.low), min(self.high, 1e18))
        return checks.number(name, value, self.low, self.high, above=self.above)


def resolve(
    table: Mapping[str, Setting], given: Mapping[str, Any], hints: Mapping[str, Any], runs: int
) -> dict[str, Any]:
    """Each setting's value, or list of values: as given, else as hinted, else the default.

    A hint may be a function, which is called only if its value is needed.
    """
    for name in given:
        checks.known("setting", name, table, also=("runs", "seed", "features"))
    values = {}
    for name, setting in table.items():
        value = given.get(name)
        if value is None:
            value = hints.get(name, setting.default)
            value = value() if callable(value) else value
        if setting.shaping or np.ndim(value) == 0:
            values[name] = setting.check(
                name, value.item() if isinstance(value, np.ndarray) else value
            )
        elif len(value) == runs:
            values[name] = [setting.check(name, each) for each in value]
        else:
            raise ValueError(
                f"{name} needs one value, or one for each of {runs} runs, not {len(value)}"
            )
    return values


def per_run(kind: Any, values: Mapping[str, Any], runs: int) -> Any:
    """The NamedTuple `kind`, with an array (runs,) for each of its fields."""
    types = {
        name: np.int64 if hint is int else np.float64 for name, hint in kind.__annotations__.items()
    }
    return kind(
        *(np.broadcast_to(np.asarray(values[name], types[name]), runs) for name in kind._fields)
    )


GAMMA = Setting(0.99, "The discount.", high=1.0)
EXPLORATION = {
    "sigma": Setting(1.0, "Exploration noise above its floor at first, in half action ranges."),
    "sigma_floor": Setting(0.4, "Exploration noise in the end."),
    "sigma_steps": Setting(3000.0, "Steps over which that noise falls by 1/e.", above=True),
    "overshoot": Setting(
        2.0, "How far past its bounds the policy may aim, so that it saturates.", 1.0
    ),
}
AVERAGING = Setting(
    0.1, "The share of all steps that the noise-free policy is a mean over.", high=1.0
)
EPSILON_GREEDY = {
    "epsilon": Setting(0.9, "The chance of a random action above its floor, at first.", high=1.0),
    "epsilon_floor": Setting(0.1, "That chance in the end.", high=1.0),
    "epsilon_steps": Setting(3000.0, "Steps over which it falls by 1/e.", above=True),
    "hold": Setting(1, "Steps for which the choice to explore, and its action, are kept.", 1),
    "action_points": Setting(3, "Values tried on each continuous action axis.", 2, shaping=True),
    "heading_points": Setting(8, "Values tried for a heading.", 2, shaping=True),
}
