"""The paper's tasks as benchmarks: what counts as passing, and the best that can be done."""

import dataclasses
from typing import Any

from rankone.algorithms.history import History
from rankone.environments.registry import make
from rankone.kernels.jit import Array

STREAK = 5  # A run has converged at the first of this many passing episodes in a row.


@dataclasses.dataclass(frozen=True)
class Goal:
    """An episode passes if its return is at least `threshold`."""

    task: str
    params: dict[str, Any]
    threshold: float
    passing: str  # The threshold, in the task's own terms.

    def make(self, **changes: Any) -> Any:
        return make(self.task, **self.params | changes)

    def samples(self, history: History) -> Array:
        """Each run's real steps before it converged, or infinity."""
        return history.samples_to(history.returns >= self.threshold, STREAK)


# A maze episode of n steps returns 2 - n.
GOALS = {
    "pole": Goal("pole", {}, 3000, "3,000 steps"),
    "maze": Goal("maze", {}, 2 - 80, "80 steps"),
    "grid-maze": Goal("grid-maze", {}, 2 - 20, "20 steps"),
    "pendulum": Goal("pendulum", {}, -10_000, "return -10,000"),
    "robot": Goal("robot", {"layout": "fixed"}, 15, "return 15"),
    "robot-random": Goal("robot", {"layout": "random"}, 10, "return 10"),
}
