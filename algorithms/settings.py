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
    other may be given one value for each run.
    """

    default: Any
    help: str
    low: float = 0.0
    high: float = math.inf
    above: bool = False
    choices: tuple[str, ...] = ()
    shaping: bool = False

    def check(self, name: str, value: Any) -> Any:
        if self.choices:
            return checks.known(name, value, self.choices)
        if isinstance(self.default, int):
            value = checks.whole(name, value, int(self.low))
            checks.number(name, value, high=min(self.high, 1e18))
            return value
        return checks.number(name, value, self.low, self.high, above=self.above)


def resolve(
    table: Mapping[str, Setting], given: Mapping[str, Any], hints: Mapping[str, Any], runs: int
) -> dict[str, Any]:
    """Each setting's value, or list of values: as given, else as the task hints, else default."""
    for name in given:
        checks.known("setting", name, table, also=("runs", "seed", "features"))
    values = {}
    for name, setting in table.items():
        value = given.get(name)
        if value is None:
            value = hints.get(name, setting.default)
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
        1.3, "How far past its bounds the policy may aim, so that it saturates.", 1.0
    ),
}
