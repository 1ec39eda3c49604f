"""What the rollout loop asks of a learner. A learner's module `implements` each role.

Compiled code picks the implementation by the class of the learner's state, so a loop is
compiled once for each learner.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from rankone.kernels.jit import Array, F, Vector, Wide, overload
from rankone.kernels.random import Stream


class Step(NamedTuple):
    """The step in progress. `act` may write to it, and to nothing else."""

    observation: Vector
    features: Wide
    mean: Vector  # The policy's outputs without noise,
    outputs: Vector  # and with it (see `actions`).
    values: Vector  # Scratch, for a learner that compares actions.
    action: Vector
    held: Array  # (1,) For how many more steps the choice to explore is kept.
    next_observation: Vector
    next_features: Wide  # Zero after a terminal step, but not at a time limit.
    age: Array  # (1,) Steps before this one in its episode.
    stream: Stream  # The policy's own.


def cut(learner: Any) -> None:
    """The next step does not follow from the last: drop traces."""


def act(learner: Any, settings: Any, actions: Array, step: Step, exploring: bool) -> None:
    """Choose `step.action` for `step.features`. The learner's state does not change."""


def update(
    learner: Any, settings: Any, actions: Array, step: Step, reward: float, terminated: bool
) -> bool:
    """Learn from a finished step. Returns False if the learner has diverged."""
    raise NotImplementedError


def value(learner: Any, settings: Any, actions: Array, step: Step) -> float:
    """The estimated value of `step.features`."""
    raise NotImplementedError


IMPLEMENTATIONS: dict[Any, dict[Any, Any]] = {}  # By the class of the state, then by the role.


def implements(role: Callable[..., Any], state_class: type) -> Callable[[F], F]:
    """Make a function the `role` of learners whose state is a `state_class`."""

    def decorate(function: F) -> F:
        def choose(learner: Any, *rest: Any) -> Any:
            return function if learner.instance_class is state_class else None

        overload(role)(choose)
        IMPLEMENTATIONS.setdefault(state_class, {})[role] = function
        return function

    return decorate


def has_no_traces(state_class: type) -> None:
    """Declare that `cut` has nothing to do for these learners."""
    implements(cut, state_class)(lambda state: None)
