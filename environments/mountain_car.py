"""Moore's (1990) mountain car, step for step as Gymnasium's two versions of it.

The observation is (position, speed). The discrete car pushes left, not at all or right, and
pays -1 a step. The continuous one pays -0.1 times its squared push, and 100 at the goal.
"""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from rankone.environments import checks
from rankone.environments.canvas import BLUE, GREEN, GREY, Canvas
from rankone.environments.task import Task
from rankone.kernels.elementary import clip, sincos
from rankone.kernels.jit import Vector, kernel
from rankone.kernels.random import Stream, uniform

_LEFT, _RIGHT, _TOP_SPEED = -1.2, 0.6, 0.07


@kernel
def _reset(state: Vector, car: Any, rng: Stream) -> None:
    state[0] = uniform(rng, -0.6, -0.4)


@kernel
def _drive(state: Vector, push: float, car: Any) -> bool:
    """Move the car, and say whether it has arrived."""
    speed = state[1] + push * car.power - car.gravity * sincos(3 * state[0])[1]
    speed = clip(speed, -_TOP_SPEED, _TOP_SPEED)
    position = clip(state[0] + speed, _LEFT, _RIGHT)
    state[0], state[1] = position, 0.0 if (position == _LEFT) & (speed < 0) else speed
    return bool((position >= car.goal) & (speed >= 0))


@kernel
def _step(state: Vector, action: Vector, car: Any, rng: Stream) -> tuple[float, bool]:
    return -1.0, _drive(state, action[0] - 1, car)


@kernel
def _step_continuous(state: Vector, action: Vector, car: Any, rng: Stream) -> tuple[float, bool]:
    arrived = _drive(state, clip(action[0], -1.0, 1.0), car)
    return 100.0 * arrived - 0.1 * action[0] ** 2, arrived


def _draw(canvas: Canvas, state: Vector, car: Any) -> None:
    def road(x: float, lift: float = 0.0) -> tuple[float, float]:
        return x, 0.45 * np.sin(3 * x) + lift

    canvas.frame(((_LEFT + _RIGHT) / 2, 0.0), 2.0)
    canvas.line([road(x) for x in np.linspace(_LEFT, _RIGHT, 60)], 0.01, GREY)
    canvas.line([road(car.goal), road(car.goal, 0.2)], 0.02, GREEN)
    canvas.disc(road(state[0], 0.05), 0.05, BLUE)


def _task(name: str, step: Any, actions: Space[Any], limit: int | None, **params: float) -> Task:
    low, high = np.array([_LEFT, -_TOP_SPEED]), np.array([_RIGHT, _TOP_SPEED])
    return Task(
        name=name,
        reset=_reset,
        step=step,
        observation_space=Box(low, high, dtype=np.float64),
        action_space=actions,
        params={key: checks.positive(key, value) for key, value in params.items()},
        limit=limit,
        labels=("position", "speed", "push"),
        draw=_draw,
    )


def mountain_car(*, power: float = 0.001, gravity: float = 0.0025, limit: int | None = 200) -> Task:
    """Gymnasium's MountainCar-v0, compiled."""
    return _task("mountain-car", _step, Discrete(3), limit, power=power, gravity=gravity, goal=0.5)


def mountain_car_continuous(
    *, power: float = 0.0015, gravity: float = 0.0025, limit: int | None = 999
) -> Task:
    """Gymnasium's MountainCarContinuous-v0, compiled."""
    name, actions = "mountain-car-continuous", Box(-1.0, 1.0, (1,), np.float64)
    return _task(name, _step_continuous, actions, limit, power=power, gravity=gravity, goal=0.45)
